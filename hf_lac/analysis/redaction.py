"""Replace names and identifiers with placeholders."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, count, groupby, pairwise, starmap, tee
from typing import NamedTuple

import numpy as np

from ..core.tags import get_confident_tag
from ..core.words import Analysis, Word
from .character_scores import NAME
from .decoding import Backend
from .entities import find_entities
from .identifiers import find_identifiers
from .lexicon import Lexicon
from .normalization import OffsetMap, Span, fold_characters, remove_spans
from .segmentation import NormalizedDecoding, decode_normalized, slice_text
from .text_patterns import MID_WORD

# A miss costs more than a false alarm, so these probabilities suffice for a name. In the order of the NAME columns.
_THRESHOLD_BY_NAME_TYPE = {"PER": 0.07, "LOC": 0.1, "ORG": 0.1}
REDACTION_TYPES = (*_THRESHOLD_BY_NAME_TYPE, "PHONE", "ID_CARD", "BANK_CARD", "EMAIL", "HOUSE_NUMBER", "ACCOUNT")

_NO_NAME = -1
_MAX_NAME_LENGTH = 64  # a longer name is not searched for, so that the search takes linear time
_PLACEHOLDER = re.compile(rf"\[(?:{'|'.join(REDACTION_TYPES)})_\d+\]")
_WHITESPACE = re.compile(r"[\s\xad\u200b\u2060\ufeff]+")
_NAME_PART_SEPARATOR = re.compile(r"[\s·•・‧]+")
_LINE_BREAK = re.compile(r"\r?\n")


class Mention(NamedTuple):
    """A span to redact, and its type."""

    start: int
    end: int
    type: str


def redact_texts(
    backend: Backend, lexicon: Lexicon, texts: Iterable[str], types: Collection[str] | None = None
) -> Iterator[str]:
    """Yield each text with its mentions of `types` replaced. None selects all of `REDACTION_TYPES`."""
    for text, mentions in find_mentions(backend, lexicon, texts, types):
        yield _replace_mentions(text, mentions)


def find_mentions(
    backend: Backend, lexicon: Lexicon, texts: Iterable[str], types: Collection[str] | None = None
) -> Iterator[tuple[str, list[Mention]]]:
    """Yield each text with the ordered, disjoint spans to redact."""
    types = validate_types(types)
    texts, originals = tee(texts)
    for decoding, original in zip(decode_normalized(backend, lexicon, texts, with_scores=True), originals, strict=True):
        text = decoding.text
        identifiers = [mention for mention in starmap(Mention, find_identifiers(text)) if mention.type in types]
        existing_placeholders = [match.span() for match in _PLACEHOLDER.finditer(text)]
        names = _find_names(decoding, types, [*existing_placeholders, *((start, end) for start, end, _ in identifiers)])
        mentions = _merge_overlaps([*identifiers, *names, *_find_repetitions(text, [*names, *identifiers])])
        if offset_map := decoding.offset_map:
            mentions = [Mention(*offset_map.restore_span(start, end), type_) for start, end, type_ in mentions]
        yield original, mentions


def validate_types(types: Collection[str] | None) -> Collection[str]:
    """Return the types that `types` selects."""
    if types is None:
        return REDACTION_TYPES
    types = [types] if isinstance(types, str) else list(types)
    if not types or not set(types) <= set(REDACTION_TYPES):
        raise ValueError(f"types must be one or more of {', '.join(REDACTION_TYPES)}, not {types!r}")
    return types


def _find_names(decoding: NormalizedDecoding, types: Collection[str], excluded_spans: list[Span]) -> list[Mention]:
    """Return the names of the best path and those that the marginals suggest, outside `excluded_spans`."""
    text, (ends, tags, scores), character_scores, _ = decoding
    thresholds = [threshold if name in types else np.inf for name, threshold in _THRESHOLD_BY_NAME_TYPE.items()]
    probabilities = character_scores[:, NAME] * (character_scores[:, NAME] >= thresholds)
    type_indices = np.where(probabilities.any(1), probabilities.argmax(1), _NO_NAME).tolist()
    entities = find_entities(Analysis(slice_text(text, ends), tags, scores))
    names = [entity for entity in entities if get_confident_tag(entity.tag) in types]
    for _, tag, start, end, _ in names:
        type_indices[start:end] = [REDACTION_TYPES.index(get_confident_tag(tag))] * (end - start)
    for start, end in excluded_spans:
        type_indices[start:end] = [_NO_NAME] * (end - start)

    type_changes = accumulate((len(list(run)) for _, run in groupby(type_indices)), initial=0)
    spans = pairwise(sorted({*type_changes, *_find_certain_boundaries(names)}))
    return [
        Mention(start, end, REDACTION_TYPES[type_indices[start]])
        for start, end in spans
        if type_indices[start] != _NO_NAME
    ]


def _find_certain_boundaries(names: list[Word]) -> Iterator[int]:
    """Yield the offsets between adjacent names and around repeated ones, which must get the same placeholder."""
    yield from (first.end for first, second in pairwise(names) if first.end == second.start)
    occurrence_counts = Counter(name.text for name in names)
    for name in names:
        if occurrence_counts[name.text] > 1:
            yield from (name.start, name.end)


def _find_repetitions(text: str, mentions: list[Mention]) -> Iterator[Mention]:
    """Yield every occurrence of the text of `mentions`, with any whitespace inside it."""
    type_by_name = {
        _WHITESPACE.sub("", name): mention.type for mention in mentions for name in _list_name_forms(text, mention)
    }
    lengths_by_prefix = defaultdict(set)
    for name in type_by_name:
        if 2 <= len(name) <= _MAX_NAME_LENGTH:
            lengths_by_prefix[name[:2]].add(len(name))
    if not lengths_by_prefix:
        return
    spaces = [match.span() for match in _WHITESPACE.finditer(text)]
    compact_text = remove_spans(text, spaces)
    offset_map = OffsetMap.from_removed_spans(len(text), spaces) if spaces else None
    for index in range(len(compact_text)):
        for length in lengths_by_prefix.get(compact_text[index : index + 2], ()):
            name = compact_text[index : index + length]
            if name in type_by_name:
                span = index, index + len(name)
                start, end = offset_map.restore_span(*span) if offset_map else span
                if not (MID_WORD.match(text, start) or MID_WORD.match(text, end)):
                    yield Mention(start, end, type_by_name[name])


def _list_name_forms(text: str, mention: Mention) -> list[str]:
    """A person is also referred to by one part of a foreign name, or by a given name of two characters."""
    name = text[mention.start : mention.end]
    if mention.type == "HOUSE_NUMBER":  # 3号 is also a date and a subway line
        return []
    if mention.type != "PER":
        return [name]
    is_full_chinese_name = len(name) == 3 and not name.isascii() and "某" not in name
    return [name, name[1:]] if is_full_chinese_name else [name, *_NAME_PART_SEPARATOR.split(name)]


def _merge_overlaps(mentions: list[Mention]) -> list[Mention]:
    """Overlapping mentions become one, with the type of the first and longest."""
    merged: list[Mention] = []
    for mention in sorted(mentions, key=lambda mention: (mention.start, -mention.end)):
        if merged and mention.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, mention.end))
        else:
            merged.append(mention)
    return merged


def _replace_mentions(text: str, mentions: list[Mention]) -> str:
    """Line breaks inside a mention follow its placeholder, so that line numbers do not change."""
    if not mentions:
        return text
    existing_placeholders = set(_PLACEHOLDER.findall(text))
    unused_placeholders = {type_: _generate_placeholders(type_, existing_placeholders) for type_ in REDACTION_TYPES}
    placeholder_by_key: dict[str, str] = {}
    parts, previous_end = [], 0
    for start, end, type_ in mentions:
        key = _compute_identity_key(text[start:end])
        if key not in placeholder_by_key:
            placeholder_by_key[key] = next(unused_placeholders[type_])
        parts += [text[previous_end:start], placeholder_by_key[key], *_LINE_BREAK.findall(text, start, end)]
        previous_end = end
    return "".join([*parts, text[previous_end:]])


def _generate_placeholders(type_: str, existing_placeholders: set[str]) -> Iterator[str]:
    placeholders = (f"[{type_}_{number}]" for number in count(1))
    return (placeholder for placeholder in placeholders if placeholder not in existing_placeholders)


def _compute_identity_key(mention_text: str) -> str:
    """Mentions that differ only in width, case, whitespace, hyphens or China's calling code have the same key."""
    folded = unicodedata.normalize("NFKC", fold_characters(mention_text)).casefold()
    return _WHITESPACE.sub("", folded).replace("-", "").removeprefix("+86")
