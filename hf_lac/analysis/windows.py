"""Decode a long text in overlapping windows, and join them at word boundaries."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ..core.words import Segmentation
from .batch import TextBatch
from .constraints import INSIDE, JOINED
from .normalization import OffsetMap

WINDOW, OVERLAP = 1024, 64
_MAX_UNBROKEN_LENGTH = 32  # the network reads only this many characters of a word that the constraints keep whole
_WINDOWS_PER_BATCH = 16

Decoding = tuple[Segmentation, NDArray[np.float32]]  # with a row of scores for each character
Decode = Callable[[TextBatch], Decoding]


def decode_in_windows(decode: Decode, text: str, constraints: bytearray, window_size: int) -> Decoding:
    """Call `decode` on batches of windows of at most `window_size` characters, and join its results."""
    codes = np.frombuffer(constraints, np.uint8)
    may_begin_word = (codes != INSIDE) & (codes != JOINED)
    # Without the tails of very long words, there is a legal boundary near every offset.
    offsets = np.arange(len(text))
    is_kept = offsets - np.maximum.accumulate(offsets * may_begin_word) < _MAX_UNBROKEN_LENGTH
    offset_map = OffsetMap(is_kept)
    spans = _plan_windows(may_begin_word[is_kept], window_size)
    windows = _decode_windows(decode, offset_map.shorten_text(text), bytearray(codes[is_kept]), spans)

    _, (joined, rows) = next(windows)
    row_blocks = [rows]
    for start, (segmentation, rows) in windows:
        previous_end = joined.ends[-1]
        seam = _append_window(joined, segmentation, start)
        row_blocks[-1] = row_blocks[-1][: len(row_blocks[-1]) - (previous_end - seam)]
        row_blocks.append(rows[seam - start :])
    ends = offset_map.restore_offsets(joined.ends)
    return joined._replace(ends=ends), offset_map.restore_rows(np.concatenate(row_blocks))


def _plan_windows(may_begin_word: NDArray[np.bool], window_size: int) -> list[tuple[int, int]]:
    """Return overlapping spans that begin and end at legal word boundaries."""
    boundaries = np.append(np.flatnonzero(may_begin_word), len(may_begin_word))

    def find_boundary_before(offset: int) -> int:
        return int(boundaries[boundaries.searchsorted(offset, "right") - 1])

    spans = [(0, find_boundary_before(window_size))]
    while spans[-1][1] < len(may_begin_word):
        start = find_boundary_before(spans[-1][1] - OVERLAP)
        spans.append((start, find_boundary_before(start + window_size)))
    return spans


def _decode_windows(
    decode: Decode, text: str, constraints: bytearray, spans: list[tuple[int, int]]
) -> Iterator[tuple[int, Decoding]]:
    """Yield each window's start and its decoding, with word ends as offsets in `text`."""
    for index in range(0, len(spans), _WINDOWS_PER_BATCH):
        group = spans[index : index + _WINDOWS_PER_BATCH]
        batch = TextBatch(
            "".join(text[start:end] for start, end in group),
            list(accumulate(end - start for start, end in group)),
            bytearray().join(constraints[start:end] for start, end in group),
        )
        (ends, tags, scores), rows = decode(batch)
        batch_start = 0
        for (start, _), batch_end in zip(group, batch.end_offsets, strict=True):
            words = slice(bisect_right(ends, batch_start), bisect_right(ends, batch_end))
            shift = start - batch_start
            segmentation = Segmentation([end + shift for end in ends[words]], tags[words], scores[words])
            yield start, (segmentation, rows[batch_start:batch_end])
            batch_start = batch_end


def _append_window(joined: Segmentation, window: Segmentation, start: int) -> int:
    """Switch to `window` at the first boundary in the later half of the overlap, and return that offset.

    Both windows had context there.
    """
    kept_count = min(bisect_left(joined.ends, start + OVERLAP // 2) + 1, len(joined.ends))
    seam = joined.ends[kept_count - 1]
    skipped_count = bisect_right(window.ends, seam)
    joined.ends[kept_count:] = window.ends[skipped_count:]
    joined.tags[kept_count:] = window.tags[skipped_count:]
    joined.scores[kept_count:] = window.scores[skipped_count:]
    return seam
