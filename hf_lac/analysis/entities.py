"""The entities of an analysis, each one whole even if it spans whitespace."""

import regex

from ..core.tags import ENTITY_TAG_BY_LOW_CONFIDENCE_TAG, NAME_TAGS, get_confident_tag, is_entity
from ..core.words import Analysis, Word
from .text_patterns import LETTER

_MAX_NAME_LENGTH = 100  # bounds the time for which a name is copied as it grows
# The space in an alphabetic name. It may be a line break, after a line that is too long for an item of a list.
_NAME_SPACE = regex.compile(
    rf"""
      (?<={LETTER}\.?|\d) (?: [ \xa0] | (?<=[^\n]{{24}}) [ ]?\r?\n ) (?={LETTER})
    | (?<={LETTER}) [ \xa0] (?=\d)
    """,
    regex.VERBOSE | regex.V1,
)
_CAPITALIZED_WORD = regex.compile(r"\p{Lu}\p{Ll}+(?:['’\-]?\p{Lu}\p{Ll}+)?")


def find_entities(analysis: Analysis, *, low_confidence: bool = True) -> list[Word]:
    """Return names, times, titles and words with added tags; without `low_confidence`, no nr, ns, nt or t."""
    words = analysis.join_word_parts().with_offsets()
    text = "".join(analysis.words)
    if " " in text or "\n" in text or "\xa0" in text:
        words = _join_alphabetic_names(text, words)
    omitted_tags = () if low_confidence else ENTITY_TAG_BY_LOW_CONFIDENCE_TAG
    return [word for word in words if is_entity(word.tag) and word.tag not in omitted_tags]


def _join_alphabetic_names(text: str, words: list[Word]) -> list[Word]:
    joined = words[:2]
    for word in words[2:]:
        if len(joined) > 1 and joined[-1].tag == "w" and _is_one_name(text, joined[-2], word):
            first = joined[-2]
            score = min(first.score, word.score)
            joined[-2:] = [Word(text[first.start : word.end], first.tag, first.start, word.end, score)]
        else:
            joined.append(word)
    return joined


def _is_one_name(text: str, first: Word, second: Word) -> bool:
    """The parts have the same type, or a capitalized word outside the dictionaries follows a person."""
    name_type = get_confident_tag(first.tag)
    if name_type not in NAME_TAGS or second.end - first.start > _MAX_NAME_LENGTH:
        return False
    space = _NAME_SPACE.match(text, first.end)
    if not space or space.end() != second.start:
        return False
    is_surname = name_type == "PER" and second.score < 1 and bool(_CAPITALIZED_WORD.fullmatch(second.text))
    return is_surname or get_confident_tag(second.tag) == name_type
