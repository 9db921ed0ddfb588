"""From texts to words: the steps around the backend, which the engine and the torch model share."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.words import Analysis, Segmentation
from .constraints import SYMBOL
from .decoding import Backend, build_batch, decode_texts, group_texts
from .layout import GAP_CHARACTERS, Gap, find_gaps, select_layout_gaps, split_words_at_gaps
from .lexicon import Lexicon
from .normalization import VARIANT_CHARACTERS, OffsetMap, Span, fold_characters, remove_spans
from .windows import Decoding

_MAY_NEED_NORMALIZATION = re.compile(f"[{GAP_CHARACTERS}{VARIANT_CHARACTERS}]")


class NormalizedDecoding(NamedTuple):
    """A text as the network read it, with offsets in that text. `offset_map` is None if nothing was removed."""

    text: str
    segmentation: Segmentation
    scores: NDArray[np.float32]
    offset_map: OffsetMap | None


def analyze_text(backend: Backend, lexicon: Lexicon, text: str) -> Analysis:
    (ends, tags, scores), _ = segment_texts(backend, lexicon, [text], with_scores=False)
    return Analysis(slice_text(text, ends), tags, scores)


def analyze_texts(backend: Backend, lexicon: Lexicon, texts: Iterable[str]) -> Iterator[Analysis]:
    for group in group_texts(backend, texts):
        segmentation, _ = segment_texts(backend, lexicon, group, with_scores=False)
        yield from split_segmentation(group, segmentation)


def analyze_with_scores(
    backend: Backend, lexicon: Lexicon, texts: Iterable[str]
) -> Iterator[tuple[Analysis, NDArray[np.float32]]]:
    """Yield each text's analysis, and the columns of `character_scores` for each of its characters.

    The characters that the network did not read, such as layout whitespace, have a row of zeros.
    """
    for group in group_texts(backend, texts):
        segmentation, scores = segment_texts(backend, lexicon, group, with_scores=True)
        end = 0
        for text, analysis in zip(group, split_segmentation(group, segmentation), strict=True):
            yield analysis, scores[end : (end := end + len(text))]


def decode_normalized(
    backend: Backend, lexicon: Lexicon, texts: Iterable[str], with_scores: bool
) -> Iterator[NormalizedDecoding]:
    """Yield each text's decoding without restoring its layout. Without `with_scores`, see `decode_texts`."""
    for group in group_texts(backend, texts):
        normalized_texts, gaps_by_index = _normalize_texts(backend, lexicon, group)
        segmentation, scores = decode_texts(backend, lexicon, normalized_texts, with_scores)
        start = 0
        for index, text in enumerate(normalized_texts):
            end = start + len(text)
            gaps = gaps_by_index.get(index)
            offset_map = OffsetMap.from_removed_spans(len(group[index]), gaps) if gaps else None
            own = segmentation if len(group) == 1 else segmentation.slice(start, end)
            yield NormalizedDecoding(text, own, scores[start:end], offset_map)
            start = end


def segment_texts(backend: Backend, lexicon: Lexicon, texts: list[str], with_scores: bool) -> Decoding:
    """Normalize and decode one of the groups of `group_texts`. The result has offsets in the concatenated `texts`."""
    normalized_texts, gaps_by_index = _normalize_texts(backend, lexicon, texts)
    decoding = decode_texts(backend, lexicon, normalized_texts, with_scores)
    if not gaps_by_index:
        return decoding
    offsets = list(accumulate(map(len, texts), initial=0))
    gaps = [(offsets[i] + start, offsets[i] + end) for i, spans in gaps_by_index.items() for start, end in spans]
    offset_map = OffsetMap.from_removed_spans(offsets[-1], gaps)
    segmentation, scores = decoding
    segmentation = segmentation._replace(ends=offset_map.restore_offsets(segmentation.ends))
    return split_words_at_gaps(segmentation, gaps), offset_map.restore_rows(scores)


def split_segmentation(texts: list[str], segmentation: Segmentation) -> list[Analysis]:
    """Return the analysis of each text, given the segmentation of the concatenated `texts`."""
    ends, tags, scores = segmentation
    words = slice_text("".join(texts), ends)
    if len(texts) == 1:
        return [Analysis(words, tags, scores)]
    counts = [0] + [bisect_right(ends, offset) for offset in accumulate(map(len, texts))]
    return [Analysis(words[start:end], tags[start:end], scores[start:end]) for start, end in pairwise(counts)]


def slice_text(text: str, ends: list[int]) -> list[str]:
    start = 0
    return [text[start : (start := end)] for end in ends]


def _normalize_texts(backend: Backend, lexicon: Lexicon, texts: list[str]) -> tuple[list[str], dict[int, list[Span]]]:
    """Return the texts folded and without layout gaps, and the removed gaps by the index of their text."""
    texts, candidates = texts.copy(), {}
    for index, text in enumerate(texts):
        if _MAY_NEED_NORMALIZATION.search(text):
            texts[index] = fold_characters(text)
            if gaps := _find_gaps_outside_entries(lexicon, texts[index]):
                candidates[index] = gaps
    if not candidates:
        return texts, {}
    gaps_by_index = select_layout_gaps(texts, candidates, partial(_estimate_boundaries, backend, lexicon))
    for index, spans in gaps_by_index.items():
        texts[index] = remove_spans(texts[index], spans)
    return texts, gaps_by_index


def _find_gaps_outside_entries(lexicon: Lexicon, text: str) -> list[Gap]:
    """Whitespace that a dictionary entry contains is not layout."""
    gaps = find_gaps(text)
    if not (gaps and lexicon.forced.items):
        return gaps
    batch = build_batch([text])
    lexicon.apply_forced_entries(batch)
    return [gap for gap in gaps if batch.constraints[gap.start] == SYMBOL]


def _estimate_boundaries(backend: Backend, lexicon: Lexicon, contexts: list[tuple[str, str]]) -> Iterator[float]:
    """Yield, for each pair of texts, the probability that a word boundary lies between them once they are joined."""
    left_lengths = (len(left) for left, _ in contexts)
    for group in group_texts(backend, map("".join, contexts)):
        _, probabilities = decode_texts(backend, lexicon, group, with_scores=False)
        for start in accumulate(map(len, group[:-1]), initial=0):
            yield probabilities[start + next(left_lengths)]
