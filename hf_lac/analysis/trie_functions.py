"""Insertion and matching on a trie in flat arrays.

These functions use only the subset of Python that Numba compiles, so that the engine runs them as native code and
remote code, which cannot import Numba, runs them as they are.

`nodes` is an open-addressing hash table whose row count is a power of two. A row is a node: its parent's row, its
code point, and the first row in `words` of the entry that ends at it. A row of `words` is a length and a tag id.
"""

import numpy as np
from numpy.typing import NDArray

from .constraints import BEGIN, ENTRY, FREE, INSIDE, JOINED, SYMBOL, TO_BEGINNING, TO_CONTINUATION

Bytes = NDArray[np.uint8]
CodePoints = NDArray[np.uint32]
Offsets = NDArray[np.int64]
Table = NDArray[np.int32]
Matches = tuple[Offsets, Table]  # the end offset and the tag id of each matched word

PARENT, CODE_POINT, FIRST_WORD = 0, 1, 2  # the columns of `nodes`
LENGTH, TAG_ID = 0, 1  # the columns of `words`
NONE, ROOT = -1, -2
NO_TAG, SPLIT = 0, 1  # reserved tag ids. SPLIT marks a word that must not stay whole.

# A preferred entry can begin or end where the model's boundary probability is at least this.
MIN_BOUNDARY_PROBABILITY = 0.3

_TO_BEGINNING, _TO_CONTINUATION = np.frombuffer(TO_BEGINNING, np.uint8), np.frombuffer(TO_CONTINUATION, np.uint8)


def insert_entries(nodes: Table, code_points: CodePoints, ends: Offsets, first_words: Offsets) -> None:
    """Insert concatenated entries. `nodes` must have more free rows than there are `code_points`."""
    start = 0
    for entry_index, end in enumerate(ends):
        parent = ROOT
        for index in range(start, end):
            row = find_child(nodes, parent, code_points[index])
            nodes[row, CODE_POINT] = code_points[index]
            nodes[row, PARENT] = parent
            parent = row
        nodes[parent, FIRST_WORD] = first_words[entry_index]
        start = end


def constrain_forced_matches(
    nodes: Table, words: Table, code_points: CodePoints, text_ends: Offsets, constraints: Bytes, is_boundary: Bytes
) -> Matches:
    """Constrain the leftmost-longest matches that begin and end where `is_boundary` is 1."""
    tag_ids = np.full(len(code_points) + 1, NONE, np.int32)
    constrain_matches(nodes, words, code_points, text_ends, constraints, is_boundary, tag_ids)
    return collect_matches(tag_ids)


def constrain_preferred_matches(
    nodes: Table,
    words: Table,
    code_points: CodePoints,
    text_ends: Offsets,
    constraints: Bytes,
    word_ends: Offsets,
    boundary_probabilities: NDArray[np.float32],
) -> Matches:
    """Like `constrain_forced_matches`, at the probable boundaries of a decoding whose words end at `word_ends`."""
    is_boundary = (boundary_probabilities >= MIN_BOUNDARY_PROBABILITY).view(np.uint8)
    spans_to_split = []
    start = 0
    for end in word_ends:
        is_boundary[start] = 1
        word = find_entry(nodes, code_points, start, end) if end - start > 1 else NONE
        if word != NONE and words[word, TAG_ID] == SPLIT:
            spans_to_split.append((start, end))
        elif word != NONE:  # the model and the dictionary agree on this word, so no other entry splits it
            is_boundary[start + 1 : end] = 0
        start = end
    tag_ids = np.full(len(code_points) + 1, NONE, np.int32)
    constrain_matches(nodes, words, code_points, text_ends, constraints, is_boundary, tag_ids)
    for start, end in spans_to_split:
        split_word(constraints, boundary_probabilities, tag_ids, start, end)
    return collect_matches(tag_ids)


def collect_matches(tag_ids: Table) -> Matches:
    ends = np.flatnonzero(tag_ids != NONE)
    return ends, tag_ids[ends]


def constrain_matches(
    nodes: Table,
    words: Table,
    code_points: CodePoints,
    text_ends: Offsets,
    constraints: Bytes,
    is_boundary: Bytes,
    tag_ids: Table,
) -> None:
    """Write each matched word into `constraints`, and its tag id into `tag_ids` at its end offset."""
    start = 0
    for text_end in text_ends:
        while start < text_end:
            end, word = start, NONE
            if is_boundary[start]:
                end, word = find_longest_match(nodes, words, code_points, constraints, is_boundary, start, text_end)
            if word == NONE:
                start += 1
            while start < end:
                word_end = start + words[word, LENGTH]
                constrain_word(constraints, start, word_end)
                tag_ids[word_end] = words[word, TAG_ID]
                start, word = word_end, word + 1


def find_child(nodes: Table, parent: int, code_point: int) -> int:
    """Return the row of a node's child, or the free row where the child belongs."""
    mask = len(nodes) - 1
    row = (parent * 0x9E3779B1 + int(code_point) * 0x85EBCA6B) >> 13 & mask
    while nodes[row, PARENT] != NONE and (nodes[row, PARENT] != parent or nodes[row, CODE_POINT] != code_point):
        row = (row + 1) & mask
    return row


def find_entry(nodes: Table, code_points: CodePoints, start: int, end: int) -> int:
    """Return the first word of the entry that equals the span, or NONE."""
    row = ROOT
    for index in range(start, end):
        row = find_child(nodes, row, code_points[index])
        if nodes[row, PARENT] == NONE:
            break
    return nodes[row, FIRST_WORD]


def find_longest_match(
    nodes: Table, words: Table, code_points: CodePoints, constraints: Bytes, is_boundary: Bytes, start: int, limit: int
) -> tuple[int, int]:
    """Return the end and the first word of the longest usable entry at `start`, or `start` and NONE."""
    match_end, match_word = start, NONE
    row = ROOT
    for end in range(start + 1, limit + 1):
        row = find_child(nodes, row, code_points[end - 1])
        if nodes[row, PARENT] == NONE or constraints[end - 1] == ENTRY:
            break
        word = nodes[row, FIRST_WORD]
        if word != NONE and (end == limit or is_boundary[end]) and is_usable(words, word, constraints, start, end):
            match_end, match_word = end, word
    return match_end, match_word


def is_usable(words: Table, word: int, constraints: Bytes, start: int, end: int) -> bool:
    """Return whether the entry is one to match, and none of its words begins inside a grapheme."""
    while start < end:
        if words[word, TAG_ID] == SPLIT or constraints[start] == JOINED:
            return False
        start, word = start + words[word, LENGTH], word + 1
    return True


def constrain_word(constraints: Bytes, start: int, end: int) -> None:
    if end < len(constraints):
        token_start = end
        while token_start and constraints[token_start] in (INSIDE, JOINED):
            token_start -= 1
        splits_symbols = constraints[end] == INSIDE and constraints[token_start] == SYMBOL  # the rest stays tagged w
        constraints[end] = SYMBOL if splits_symbols else _TO_BEGINNING[constraints[end]]
    constraints[start] = ENTRY
    for index in range(start + 1, end):
        constraints[index] = _TO_CONTINUATION[constraints[index]]


def split_word(
    constraints: Bytes, boundary_probabilities: NDArray[np.float32], tag_ids: Table, start: int, end: int
) -> None:
    """Require a boundary at the most probable unconstrained offset inside the span."""
    best = NONE
    for index in range(start + 1, end):
        if constraints[index] == FREE and (
            best == NONE or boundary_probabilities[index] > boundary_probabilities[best]
        ):
            best = index
    if best != NONE:
        constraints[best], tag_ids[best] = BEGIN, NO_TAG


# The functions that other functions of this module call, and that allocate no array.
SUBROUTINES = (constrain_matches, find_child, find_entry, find_longest_match, is_usable, constrain_word, split_word)
