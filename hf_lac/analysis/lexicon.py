"""User dictionaries, applied by rewriting the constraints before decoding."""

from collections.abc import Iterable, Mapping
from itertools import compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.tags import ENTITY_TAG_BY_LOW_CONFIDENCE_TAG, NAME_TAGS, get_confident_tag, is_entity
from ..core.words import Segmentation
from .batch import TextBatch
from .constraints import compute_entry_boundaries, is_symbols
from .normalization import fold_characters
from .trie import Entry, TagsByEndOffset, Trie
from .trie_functions import MIN_BOUNDARY_PROBABILITY

Words = Iterable[tuple[str, str | None]]  # the words of an entry, with tags as in `Entry`

# The model keeps its entity decision on a preferred word that is this short, if its score is at least this.
_MAX_AMBIGUOUS_LENGTH = 4
_MIN_CONFIDENT_SCORE = 0.3

_NAME_TAGS = NAME_TAGS | {"nr", "ns", "nt"}


class Lexicon:
    """Forced entries always apply. Preferred entries apply where the model finds their boundaries probable."""

    def __init__(self, trie_class: type[Trie] = Trie) -> None:
        self.forced, self.preferred = trie_class(), trie_class()

    def add_forced_entries(self, entries: Iterable[Words]) -> None:
        # Baidu's LAC also skips an untagged character, which would split every word that contains it.
        items = _index_entries(entries)
        self.forced.update({text: entry for text, entry in items.items() if entry != ((1, ""),)})

    def add_preferred_entries(self, entries: Iterable[Words]) -> None:
        self.preferred.update(_index_entries(entries))

    def remove_entry(self, text: str) -> bool:
        """Remove the entry from both dictionaries, and return whether either had it."""
        text = fold_characters(text)
        tries = [trie for trie in (self.forced, self.preferred) if text in trie.items]
        for trie in tries:
            trie.remove(text)
        return bool(tries)

    def apply_forced_entries(self, batch: TextBatch) -> TagsByEndOffset:
        return self.forced.match_forced(batch, compute_entry_boundaries(batch.text, batch.constraints))

    def apply_preferred_entries(
        self, batch: TextBatch, segmentation: Segmentation, boundary_probabilities: NDArray[np.float32]
    ) -> TagsByEndOffset:
        """`segmentation` and `boundary_probabilities` come from a first decoding. No entry splits one of its names."""
        ends, tags, _ = segmentation
        probabilities = boundary_probabilities.copy()
        for index in compress(count(), map(_NAME_TAGS.__contains__, tags)):
            start = ends[index - 1] if index else 0
            # Scaling puts them below the threshold, and keeps their order for an entry with a frequency of 0.
            probabilities[start + 1 : ends[index]] *= MIN_BOUNDARY_PROBABILITY / 2
        return self.preferred.match_preferred(batch, ends, probabilities)

    def to_dict(self) -> dict[str, Any]:
        """Return the entries in a form that JSON can store."""
        return {"forced": dict(self.forced.items), "preferred": dict(self.preferred.items)}

    def update_from_dict(self, data: Mapping[str, Any]) -> None:
        """Add the entries that `to_dict` returned."""
        self.add_forced_entries(_slice_entry(*item) for item in data["forced"].items())
        self.add_preferred_entries(_slice_entry(*item) for item in data["preferred"].items())


def apply_entry_tags(segmentation: Segmentation, entry_tags: TagsByEndOffset) -> None:
    """Give each matched word a score of 1 and its entry's tag, or else the model's."""
    ends, tags, scores = segmentation
    for index in compress(count(), map(entry_tags.__contains__, ends)):
        tags[index], scores[index] = entry_tags[ends[index]] or get_confident_tag(tags[index]), 1.0


def apply_preferred_tags(segmentation: Segmentation, entry_tags: TagsByEndOffset) -> None:
    """Like `apply_entry_tags`, but a short word keeps the model's confident decision on its entity type.

    General dictionaries list many common words as names, such as 文明 and 阳光 in jieba's.
    """
    ends, tags, scores = segmentation
    for index in compress(count(), map(entry_tags.__contains__, ends)):
        tag = entry_tags[ends[index]] or tags[index]
        if tag != tags[index] and scores[index] >= _MIN_CONFIDENT_SCORE and _is_entity_conflict(tag, tags[index]):
            length = ends[index] - (ends[index - 1] if index else 0)
            if length <= _MAX_AMBIGUOUS_LENGTH:
                continue
        tags[index], scores[index] = ENTITY_TAG_BY_LOW_CONFIDENCE_TAG.get(tag, tag), 1.0


def _is_entity_conflict(entry_tag: str, model_tag: str) -> bool:
    """Return whether one of jieba's tags contradicts the model's entity type. Other tags never conflict."""
    if entry_tag in ENTITY_TAG_BY_LOW_CONFIDENCE_TAG:
        return get_confident_tag(entry_tag) != get_confident_tag(model_tag)
    return is_entity(model_tag) and not is_entity(entry_tag)


def _index_entries(entries: Iterable[Words]) -> dict[str, Entry]:
    items = {}
    interned: dict[Entry, Entry] = {}  # a large dictionary has few distinct values
    for words in entries:
        text = ""
        entry: Entry = ()
        for word, tag in words:
            if word:
                text += word
                entry += ((len(word), "w" if tag == "" and is_symbols(word) else tag),)
        if text:
            items[fold_characters(text)] = interned.setdefault(entry, entry)
    return items


def _slice_entry(text: str, entry: Entry) -> Words:
    start = 0
    return [(text[start : (start := start + length)], tag) for length, tag in entry]
