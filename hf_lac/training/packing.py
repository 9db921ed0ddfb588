"""Packing lines into rows of one width, with padding between them."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Indices = NDArray[np.int64]

_OPEN_ROW_COUNT = 32  # more fill the rows better, but move a line further from its turn


@njit(nogil=True)
def pack_lines(lengths: Indices, width: int, gap: int) -> tuple[Indices, Indices]:
    """Return each line's row and column. A line joins the fullest open row that has space, or opens a new row."""
    rows, columns = np.empty_like(lengths), np.empty_like(lengths)
    open_rows, next_columns = np.empty(_OPEN_ROW_COUNT, np.int64), np.full(_OPEN_ROW_COUNT, width + gap)
    row_count = 0
    for line, length in enumerate(lengths):
        best, fullest = -1, 0
        for slot, column in enumerate(next_columns):
            if column + length <= width and (best < 0 or column > next_columns[best]):
                best = slot
            if column > next_columns[fullest]:
                fullest = slot
        if best < 0:
            best, open_rows[fullest], next_columns[fullest] = fullest, row_count, 0
            row_count += 1
        rows[line], columns[line] = open_rows[best], next_columns[best]
        next_columns[best] += length + gap
    return rows, columns


def expand_ranges(starts: Indices, lengths: Indices, stride: int = 1) -> Indices:
    """Concatenate `start + stride * arange(length)` for all pairs."""
    return np.repeat(starts - stride * (lengths.cumsum() - lengths), lengths) + stride * np.arange(lengths.sum())
