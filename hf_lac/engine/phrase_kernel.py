"""Kernels that find the candidate phrases of a text, and select keywords among them that do not repeat each other.

A span is a run of up to MAX_PHRASE_WORDS words, numbered by `get_span`. The spans with the same text are the
occurrences of one phrase, which is identified by the first of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .compilation import Integers, compile_inline, compile_kernel, compile_subroutine

MAX_PHRASE_WORDS = 5
MAX_PHRASE_CHARACTERS = 32
NO_SPAN = -1
_ADDRESS_POINTS = (ord(":"), ord("@"))


class Document(NamedTuple):
    code_points: NDArray[np.uint32]
    offsets: Integers  # where each word starts, and then the length of the text
    tag_ids: bytes  # for each word
    is_content: bytes  # for each word, whether it can be part of a phrase


class Candidates(NamedTuple):
    phrases: Integers  # the first span of each phrase, in text order
    next_span: Integers  # for each span, the next occurrence of its phrase, or NO_SPAN
    counts: Integers  # for each span, the number of occurrences of its phrase; 0 if it is not a candidate


@compile_inline
def get_span(first: int, last: int) -> int:
    return first * MAX_PHRASE_WORDS + last - first


@compile_inline
def get_word_range(span: int) -> tuple[int, int]:
    """Return the index of the first and of the last word of `span`."""
    first = span // MAX_PHRASE_WORDS
    return first, first + span % MAX_PHRASE_WORDS


@compile_inline
def combine_hash(seed: int, value: int) -> int:
    mixed = (seed + value + 1) * 0x2545F4914F6CDD1D  # wraps around at 64 bits
    return mixed ^ (mixed >> 29)


@compile_inline
def hash_text(code_points: NDArray[np.uint32], start: int, end: int) -> int:
    """Hash the characters from `start` to `end`, ignoring the case of ASCII letters."""
    result = 0
    for point in code_points[start:end]:
        result = combine_hash(result, point + 32 * (ord("A") <= point <= ord("Z")))
    return result


@compile_inline
def _is_space_in_latin_text(document: Document, word: int) -> bool:
    start, points = document.offsets[word], document.code_points
    if points[start] != ord(" ") or not 0 < start < len(points) - 1:
        return False
    return ord("A") <= points[start - 1] <= ord("z") and ord("A") <= points[start + 1] <= ord("z")


@compile_inline
def _has_address(code_points: NDArray[np.uint32]) -> bool:
    """URLs and email addresses are tagged as proper nouns, but are not keywords."""
    has_address = False
    for point in code_points:
        has_address |= point in _ADDRESS_POINTS
    return has_address


@compile_kernel
def find_candidates(document: Document) -> Candidates:
    """Find the spans of content words that have 2 to MAX_PHRASE_CHARACTERS characters."""
    offsets, word_count = document.offsets, len(document.is_content)
    next_span = np.full(word_count * MAX_PHRASE_WORDS, NO_SPAN)
    counts = np.zeros(len(next_span), np.int64)
    phrases, phrase_count = np.empty(len(next_span), np.int64), 0
    # An open-addressing hash table, with more slots than spans. Numba's dict is several times slower.
    keys, last_spans = np.empty(2 * len(next_span), np.int64), np.full(2 * len(next_span), NO_SPAN)
    for first in range(word_count):
        for last in range(first, min(first + MAX_PHRASE_WORDS, word_count)):
            if not document.is_content[last]:
                if last > first and _is_space_in_latin_text(document, last):
                    continue
                break
            start, end = offsets[first], offsets[last + 1]
            if 2 <= end - start <= MAX_PHRASE_CHARACTERS and not _has_address(document.code_points[start:end]):
                span = get_span(first, last)
                key = hash_text(document.code_points, start, end)
                slot = key % len(keys)
                while last_spans[slot] != NO_SPAN and keys[slot] != key:
                    slot = (slot + 1) % len(keys)
                if last_spans[slot] != NO_SPAN:
                    next_span[last_spans[slot]] = span
                else:
                    phrases[phrase_count] = span
                    phrase_count += 1
                keys[slot], last_spans[slot] = key, span
    for phrase in phrases[:phrase_count]:
        _count_occurrences(phrase, next_span, counts)
    return Candidates(phrases[:phrase_count], next_span, counts)


@compile_subroutine
def _count_occurrences(phrase: int, next_span: Integers, counts: Integers) -> None:
    count, span = 0, phrase
    while span != NO_SPAN:
        count, span = count + 1, next_span[span]
    span = phrase
    while span != NO_SPAN:
        counts[span], span = count, next_span[span]


@compile_kernel
def select_phrases(
    document: Document, candidates: Candidates, ranking: Integers, limit: int
) -> list[tuple[int, int, int]]:
    """Return the (index, start offset, end offset) of up to `limit` phrases, in the order of the indices in `ranking`.

    Skip a phrase that contains a selected one, is contained in one, or overlaps one in each of its occurrences, and a
    fragment of a Latin phrase.
    """
    points = document.code_points
    is_covered = np.zeros(len(document.is_content), np.bool_)
    selected_hashes, substring_hashes = {0}, {0}
    selected: list[tuple[int, int, int]] = []
    for index in ranking:
        if len(selected) == limit:
            break
        phrase = candidates.phrases[index]
        if _is_always_covered(phrase, candidates.next_span, is_covered) or _is_fragment(document, candidates, phrase):
            continue
        first, last = get_word_range(phrase)
        start, end = document.offsets[first], document.offsets[last + 1]
        own_hash = hash_text(points, start, end)
        hashes = [hash_text(points, left, right) for left in range(start, end) for right in range(left + 2, end + 1)]
        is_nested = own_hash in substring_hashes
        for substring_hash in hashes:
            is_nested |= substring_hash in selected_hashes
        if not is_nested:
            selected.append((index, start, end))
            selected_hashes.add(own_hash)
            for substring_hash in hashes:
                substring_hashes.add(substring_hash)
            _cover_occurrences(phrase, candidates.next_span, is_covered)
    return selected


@compile_subroutine
def _is_fragment(document: Document, candidates: Candidates, phrase: int) -> bool:
    """Return whether `phrase` is repeated, each time with the same Latin word before it, or with the same one after it.

    The ranker is fitted on abstracts that have few Latin phrases, so it often prefers one of their words.
    """
    (first, last), counts = get_word_range(phrase), candidates.counts
    if counts[phrase] == 1 or last - first + 2 >= MAX_PHRASE_WORDS:
        return False
    has_left_word = first > 1 and _is_space_in_latin_text(document, first - 1)
    has_right_word = last + 2 < len(document.is_content) and _is_space_in_latin_text(document, last + 1)
    left_count = counts[get_span(first - 2, last)] if has_left_word else 0
    right_count = counts[get_span(first, last + 2)] if has_right_word else 0
    return max(left_count, right_count) == counts[phrase]


@compile_subroutine
def _is_always_covered(span: int, next_span: Integers, is_covered: NDArray[np.bool]) -> bool:
    while span != NO_SPAN:
        first, last = get_word_range(span)
        if not is_covered[first : last + 1].any():
            return False
        span = next_span[span]
    return True


@compile_subroutine
def _cover_occurrences(span: int, next_span: Integers, is_covered: NDArray[np.bool]) -> None:
    while span != NO_SPAN:
        first, last = get_word_range(span)
        is_covered[first : last + 1] = True
        span = next_span[span]
