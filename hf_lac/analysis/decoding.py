"""Decode normalized texts with a backend, under the text rules and the dictionaries."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np

from ..core.words import Segmentation
from .batch import TextBatch
from .character_scores import BOUNDARY, COLUMN_COUNT
from .constraints import INSIDE, JOINED, compute_constraints
from .layout import find_paragraph_breaks
from .lexicon import Lexicon, apply_entry_tags, apply_preferred_tags
from .windows import Decoding, decode_in_windows


class Backend(Protocol):
    """Runs the network and the CRF on a batch."""

    window: int  # the maximum length of a text in a batch
    batch_characters: int
    has_auxiliary_heads: bool

    def compute_emissions(self, batch: TextBatch) -> Any: ...

    def decode(self, emissions: Any, constraints: bytearray) -> Decoding:
        """Return the best words that `constraints` allow, and each character's probability of beginning a word."""

    def decode_with_scores(self, emissions: Any, constraints: bytearray) -> Decoding:
        """Like `decode`, with all the columns of `character_scores`."""


def group_texts(backend: Backend, texts: Iterable[str]) -> Iterator[list[str]]:
    """Yield groups of about `batch_characters`. A text longer than `window` is a group by itself."""
    group: list[str] = []
    size = 0
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"item {index} is {type(text).__name__}, not str")
        is_long = len(text) > backend.window
        if group and (is_long or size >= backend.batch_characters):
            yield group
            group, size = [], 0
        if is_long:
            yield [text]
        else:
            group.append(text)
            size += len(text)
    if group:
        yield group


def build_batch(texts: list[str]) -> TextBatch:
    if len(texts) == 1:
        return TextBatch(texts[0], [len(texts[0])], compute_constraints(texts[0]))
    constraints = bytearray().join(map(compute_constraints, texts))
    return TextBatch("".join(texts), list(accumulate(map(len, texts))), constraints)


def decode_texts(backend: Backend, lexicon: Lexicon, texts: list[str], with_scores: bool) -> Decoding:
    """Decode one of the groups of `group_texts`. Without `with_scores`, the array has only boundary probabilities."""
    batch = build_batch(texts)
    if not batch.text:
        return Segmentation([], [], []), np.zeros((0, COLUMN_COUNT) if with_scores else 0, np.float32)
    entry_tags = lexicon.apply_forced_entries(batch) if lexicon.forced.items else None
    if batch.end_offsets[0] > backend.window:
        decode = partial(_decode_batch, backend, lexicon, with_scores)
        decoding = decode_in_windows(decode, batch.text, batch.constraints, backend.window)
    else:
        decoding = _decode_batch(backend, lexicon, with_scores, batch)
    if entry_tags:
        apply_entry_tags(decoding[0], entry_tags)
    return decoding


def _decode_batch(backend: Backend, lexicon: Lexicon, with_scores: bool, batch: TextBatch) -> Decoding:
    if "\n" in batch.text:
        batch = _split_paragraphs(batch)
    emissions = backend.compute_emissions(batch)
    decode = backend.decode_with_scores if with_scores else backend.decode
    segmentation, scores = decode(emissions, batch.constraints)
    if lexicon.preferred.items:
        boundary_probabilities = scores[:, BOUNDARY] if with_scores else scores
        if entry_tags := lexicon.apply_preferred_entries(batch, segmentation, boundary_probabilities):
            segmentation, scores = decode(emissions, batch.constraints)
            apply_preferred_tags(segmentation, entry_tags)
    return segmentation, scores


def _split_paragraphs(batch: TextBatch) -> TextBatch:
    """Make each paragraph a text of its own, since the network misses more names beside unrelated text."""
    end_offsets = set(batch.end_offsets)
    for start, end in pairwise([0, *batch.end_offsets]):
        offsets = (start + offset for span in find_paragraph_breaks(batch.text[start:end]) for offset in span)
        end_offsets.update(each for each in offsets if each < end and batch.constraints[each] not in (INSIDE, JOINED))
    return batch._replace(end_offsets=sorted(end_offsets))
