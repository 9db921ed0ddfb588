"""The kernel that splits a text into search terms.

Whole words are poor terms: a query misses a text that segments it differently, or has it inside a longer word. So the
terms are character n-grams, and the model removes those that certainly span two words.
"""

import numpy as np
from numpy.typing import NDArray

from .compilation import Bytes, Floats, Integers, compile_inline, compile_kernel, compile_subroutine

# Character classes. The last three are those of the scripts without spaces: Han and kana.
SEPARATOR, DIGIT, LETTER, UNCOMMON, COMMON, FUNCTION_WORD = range(6)
NO_POINT = -1
_CERTAIN_BOUNDARY = 0.997

Points = NDArray[np.uint32]


@compile_kernel
def find_terms(
    code_points: Points, boundary_probabilities: Floats, folding_table: NDArray[np.int32], class_table: Bytes
) -> tuple[Points, Integers]:
    """Return the terms, each followed by a space, and the (start, end) of each in `code_points`."""
    capacity = folding_table.shape[1] * len(code_points) + 1
    points, offsets = np.empty(capacity, np.uint32), np.empty(capacity, np.int64)
    point_count = _fold_text(code_points, folding_table, points, offsets)
    # The most terms, and the most text, that start at one point are a character and a bigram, each with a space.
    spans, joined_terms = np.empty((2 * point_count, 2), np.int64), np.empty(5 * point_count, np.uint32)
    spans = spans[: _find_spans(points[: point_count + 1], offsets, boundary_probabilities, class_table, spans)]
    joined_length = _join_terms(points, offsets, spans, joined_terms)
    return joined_terms[:joined_length], spans


@compile_subroutine
def _fold_text(code_points: Points, folding_table: NDArray[np.int32], points: Points, offsets: Integers) -> int:
    """Write the folded code points and a final space, and the offset in `code_points` of each. Return their count."""
    count = 0
    for offset, point in enumerate(code_points):
        for folded_point in folding_table[min(point, len(folding_table) - 1)]:
            if folded_point != NO_POINT:
                points[count], offsets[count] = folded_point, offset
                count += 1
    points[count], offsets[count] = ord(" "), len(code_points)
    return count


@compile_subroutine
def _find_spans(
    points: Points, offsets: Integers, boundary_probabilities: Floats, class_table: Bytes, spans: Integers
) -> int:
    """Write the (start, end) of each term in `points`, whose last entry is a separator. Return their count."""
    count = 0
    start, is_ascii = 0, True  # of the current word, or run of letters or digits
    for index in range(len(points) - 1):
        end = index + 1
        own_class, next_class = class_table[points[index]], class_table[points[end]]
        if own_class >= UNCOMMON:
            is_last = next_class < UNCOMMON or boundary_probabilities[offsets[end]] >= _CERTAIN_BOUNDARY
            if own_class == UNCOMMON or (own_class == COMMON and is_last and index == start):
                count = _append_span(spans, count, index, end)
            if not is_last:
                count = _append_span(spans, count, index, end + 1)
        else:
            is_last = next_class != own_class
            is_ascii &= points[index] < 128
            if is_last and own_class == LETTER and is_ascii and end - start > 3:
                # Pinyin and domain names have no spaces between their words.
                for trigram_start in range(start, end - 2):
                    count = _append_span(spans, count, trigram_start, trigram_start + 3)
            elif is_last and own_class != SEPARATOR:
                count = _append_span(spans, count, start, end)
        if is_last:
            start, is_ascii = end, True
    return count


@compile_inline
def _append_span(spans: Integers, count: int, start: int, end: int) -> int:
    spans[count, 0], spans[count, 1] = start, end
    return count + 1


@compile_subroutine
def _join_terms(points: Points, offsets: Integers, spans: Integers, joined_terms: Points) -> int:
    """Write the terms, and return their total length. Convert `spans` to offsets in the original text."""
    length = 0
    for span in spans:
        start, end = span[0], span[1]
        for point in points[start:end]:
            joined_terms[length] = point
            length += 1
        joined_terms[length] = ord(" ")
        length += 1
        span[0] = offsets[start]
        span[1] = max(offsets[end - 1] + 1, offsets[end])  # with any accents that were removed
    return length
