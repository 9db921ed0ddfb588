"""A set of dictionary entries, indexed for matching."""

from collections.abc import Mapping
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.characters import get_code_points
from .batch import TextBatch
from .trie_functions import (
    NO_TAG,
    NONE,
    SPLIT,
    Matches,
    Table,
    constrain_forced_matches,
    constrain_preferred_matches,
    insert_entries,
)

Entry = tuple[tuple[int, str | None], ...]  # each word's length and tag: "" for none, and None to split the word
TagsByEndOffset = dict[int, str]  # the tag (or "") of each matched word

_UPDATE_LOCK = Lock()  # not an attribute, since tries are pickled


class Trie:
    """Entries by text. Matching can run while another thread updates."""

    # The engine's subclass replaces these with compiled versions.
    insert_entries = staticmethod(insert_entries)
    constrain_forced_matches = staticmethod(constrain_forced_matches)
    constrain_preferred_matches = staticmethod(constrain_preferred_matches)

    def __init__(self, items: Mapping[str, Entry] | None = None) -> None:
        self.items: dict[str, Entry] = {}
        self.tag_ids: dict[str | None, int] = {"": NO_TAG, None: SPLIT}
        self._tags: list[Any] = []  # by id
        self._rebuild(items or {})

    def update(self, items: Mapping[str, Entry]) -> None:
        with _UPDATE_LOCK:
            character_count = sum(map(len, items))
            if character_count > self._free_row_count:
                self._rebuild(self.items | dict(items))
            else:
                self._free_row_count -= character_count
                self._insert(self._tables, items)

    def remove(self, text: str) -> None:
        with _UPDATE_LOCK:
            if self.items.pop(text, None):
                self.insert_entries(self._tables[0], get_code_points(text), np.array([len(text)]), np.array([NONE]))

    def match_forced(self, batch: TextBatch, is_boundary: bytearray) -> TagsByEndOffset:
        """Write the matches into `batch.constraints`, and return their tags."""
        nodes, words = self._tables
        matches = self.constrain_forced_matches(nodes, words, *_to_arrays(batch), np.frombuffer(is_boundary, np.uint8))
        return self._get_tags(matches)

    def match_preferred(self, batch: TextBatch, ends: list[int], probabilities: NDArray[np.float32]) -> TagsByEndOffset:
        """Like `match_forced`, given the word ends and the boundary probabilities of a first decoding."""
        nodes, words = self._tables
        matches = self.constrain_preferred_matches(nodes, words, *_to_arrays(batch), np.array(ends), probabilities)
        return self._get_tags(matches)

    def __reduce__(self) -> tuple[type["Trie"], tuple[dict[str, Entry]]]:
        return type(self), (self.items,)

    def _get_tags(self, matches: Matches) -> TagsByEndOffset:
        ends, tag_ids = matches
        return dict(zip(ends.tolist(), map(self._tags.__getitem__, tag_ids.tolist()), strict=True))

    def _rebuild(self, items: Mapping[str, Entry]) -> None:
        """Insert `items` into new tables. Each character needs at most one row of each table."""
        character_count = sum(map(len, items))
        row_count = 1 << (3 * character_count // 2).bit_length()
        tables = np.full((row_count, 3), NONE, np.int32), np.zeros((row_count, 2), np.int32)
        self._free_row_count = 3 * row_count // 4 - character_count
        self._first_words: dict[Entry, int] = {}
        self._word_count = 0
        if items:
            self._insert(tables, items)
        self._tables = tables

    def _insert(self, tables: tuple[Table, Table], items: Mapping[str, Entry]) -> None:
        nodes, words = tables
        for entry in dict.fromkeys(items.values()):
            if entry not in self._first_words:
                self._first_words[entry] = self._word_count
                for length, tag in entry:
                    words[self._word_count] = length, self.tag_ids.setdefault(tag, len(self.tag_ids))
                    self._word_count += 1
        if len(self._tags) < len(self.tag_ids):
            self._tags = list(self.tag_ids)
        ends = np.fromiter(map(len, items), np.int64).cumsum()
        first_words = np.fromiter(map(self._first_words.get, items.values()), np.int64)
        self.insert_entries(nodes, get_code_points("".join(items)), ends, first_words)
        self.items.update(items)


def _to_arrays(batch: TextBatch) -> tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.uint8]]:
    return get_code_points(batch.text), np.array(batch.end_offsets), np.frombuffer(batch.constraints, np.uint8)
