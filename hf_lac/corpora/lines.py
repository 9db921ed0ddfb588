"""Formats with one sentence on each line."""

import re
from collections.abc import Callable

import regex

from .labels import decode_tokens, decode_words, parse_label
from .pku import parse_pku
from .sentence import Sentence
from .source import LocatedSentences, Source, add_error_location, read_nonblank_lines
from .tag_constraint import ANY_TAG, UNANNOTATED

BAIDU_HEADER = ["text_a", "label"]
BAIDU_SEPARATOR = "\x02"
UNSEGMENTED_TEXT = regex.compile(r"\p{Han}{2}[，。！？；,!?;]")
_MAX_PUNCTUATED_WORD_LENGTH = 20  # a title of a work may contain punctuation
_TAGGED_WORD = regex.compile(r"\p{Han}[/_][A-Za-z]+(?!\S)")
_TAG_SUFFIXES = {separator: re.compile(rf"{separator}([^\s{separator}]++)(?:\s|$)") for separator in "/_"}
_SPACE_BESIDE_NON_ASCII = re.compile(r"[^\x00-\x7f]\s|\s[^\x00-\x7f]")
_VISIBLE_CHARACTER = regex.compile(r"[^\p{Cc}\p{Cf}\p{M}\p{Emoji_Modifier}]")
_QUOTED_FIELD = re.compile(f'"([^{BAIDU_SEPARATOR}].*)"')  # CSV quoting, not a first token "
_TEXT_TOKEN = regex.compile(r"[0-9A-Za-z]{1,64}|\X")


def read_tagged(path: str, source: Source, separator: str = "/") -> LocatedSentences:
    return _parse_lines(path, source, lambda line: _parse_tagged(line, separator, is_detected=not source.format))


def read_words(path: str, source: Source) -> LocatedSentences:
    return _parse_lines(path, source, lambda line: _parse_words(line, is_detected=not source.format))


def read_pku(path: str, source: Source) -> LocatedSentences:
    return _parse_lines(path, source, parse_pku)


def read_baidu(path: str, source: Source) -> LocatedSentences:
    return _parse_lines(path, source, _parse_baidu)


def read_text(path: str, source: Source) -> LocatedSentences:
    return _parse_lines(path, source, parse_text)


def parse_text(line: str) -> Sentence:
    """Return raw text as unannotated tokens: graphemes, and runs of Latin letters and digits."""
    tokens = _TEXT_TOKEN.findall(line)
    return Sentence(tokens, [UNANNOTATED] * len(tokens))


def _parse_lines(path: str, source: Source, parse_line: Callable[[str], Sentence]) -> LocatedSentences:
    for location, line in read_nonblank_lines(path, source.encoding):
        with add_error_location(path, location):
            sentence = parse_line(line)
        yield location, sentence


def _parse_tagged(line: str, separator: str, *, is_detected: bool) -> Sentence:
    """Invert the command's output, in which a word may be whitespace or contain it."""
    *parts, remainder = _TAG_SUFFIXES[separator].split(line)
    if remainder.strip():
        raise ValueError(f"{remainder.strip()[:50]!r} is not word{separator}tag")
    words, tags = list(map(_trim_word, parts[::2])), parts[1::2]
    for word, tag in zip(words, tags, strict=True):
        if word.isspace() and tag not in ("w", "O", ANY_TAG) and is_detected:
            raise ValueError(f"{separator + tag!r} has no word")
        if is_detected and _SPACE_BESIDE_NON_ASCII.search(word.strip()):
            format_name = "tagged" if separator == "/" else "word_tag"
            raise ValueError(
                f"{word.split()[0]!r} is not word{separator}tag; "
                f"if {word[:50]!r} is one word with whitespace, set format={format_name!r}"
            )
    return decode_words(words, tags)


def _trim_word(word: str) -> str:
    """Whitespace before a visible character is a wide separator. An empty word is a space that an editor collapsed."""
    trimmed = word.lstrip()
    return trimmed if trimmed != word and _VISIBLE_CHARACTER.match(trimmed) else word or " "


def _parse_words(line: str, *, is_detected: bool) -> Sentence:
    """Detection reads only the first lines, so a detected format is checked again on each."""
    words = line.split()
    if is_detected:
        if 2 * len(_TAGGED_WORD.findall(line)) > len(words):
            raise ValueError("this line has tags, but most lines do not; set format='words' to keep them as text")
        for word in words:
            if len(word) > _MAX_PUNCTUATED_WORD_LENGTH and UNSEGMENTED_TEXT.search(word):
                raise ValueError(f"{word[:50]!r} is not segmented; set format='words' to read it as one word")
    return Sentence(words, [ANY_TAG] * len(words))


def _parse_baidu(line: str) -> Sentence:
    """Parse Baidu LAC's training data: characters, a tab, and a position label for each."""
    if line.lower().split() == BAIDU_HEADER:
        return Sentence([], [])
    text, tab, label_field = line.rstrip().rpartition("\t")
    labels = label_field.replace(BAIDU_SEPARATOR, " ").split()
    if not (tab and all(map(parse_label, labels))):
        raise ValueError(f"expected text, a tab and labels such as PER-B, but found {line[:50]!r}")
    if BAIDU_SEPARATOR in text:
        if quoted := _QUOTED_FIELD.fullmatch(text):
            text = quoted[1].replace('""', '"')
        tokens = list(filter(None, text.split(BAIDU_SEPARATOR)))
    else:
        tokens = list(text) if len(text) == len(labels) else text.split()
    if len(tokens) != len(labels):
        raise ValueError(f"{len(labels)} labels do not match the text {text.replace(BAIDU_SEPARATOR, '')[:50]!r}")
    return decode_tokens(tokens, labels)
