"""A labelled sentence, of which any part may be unannotated."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..core.tags import IMPORTANCE_LEVEL_COUNT

SOFT_RANKS = 4  # labels that a teacher's soft targets keep for each character
AUXILIARY_SIZE = 1 + IMPORTANCE_LEVEL_COUNT  # the probability of a fine word boundary, then of each level
_SPLIT_PRIORITY = dict.fromkeys("。！？!?", 2) | dict.fromkeys("；;，,： ", 1)


class Sentence(NamedTuple):
    """Each entry of `tags` is an encoded `TagConstraint`."""

    words: list[str]
    tags: list[str]
    soft_labels: Sequence[int] = ()
    soft_weights: Sequence[float] = ()
    auxiliary_targets: Sequence[float] = ()

    @property
    def text(self) -> str:
        return "".join(self.words)

    def iterate_spans(self) -> Iterator[tuple[tuple[int, int], str]]:
        """Yield each word's start and end, with its entry in `tags`."""
        return zip(pairwise(accumulate(map(len, self.words), initial=0)), self.tags, strict=True)


SOFT_FIELDS = Sentence._fields[2:]


def split_sentence(sentence: Sentence, max_length: int) -> Iterator[Sentence]:
    """Split a long sentence between words, at the last and strongest punctuation within `max_length`."""
    words, tags, soft_labels, soft_weights, auxiliary_targets = sentence
    if sum(map(len, words)) <= max_length:
        yield sentence
        return
    offsets = [0, *accumulate(map(len, words))]
    start = 0
    while start < len(words):
        end = len(words)
        if offsets[end] - offsets[start] > max_length:
            ends = range(start + 1, min(end, start + max_length) + 1)
            candidates = [end for end in ends if offsets[end] - offsets[start] <= max_length] or [start + 1]
            end = max(candidates, key=lambda end: (_SPLIT_PRIORITY.get(words[end - 1], 0), end))
        soft = slice(SOFT_RANKS * offsets[start], SOFT_RANKS * offsets[end])
        auxiliary = auxiliary_targets[AUXILIARY_SIZE * offsets[start] : AUXILIARY_SIZE * offsets[end]]
        yield Sentence(words[start:end], tags[start:end], soft_labels[soft], soft_weights[soft], auxiliary)
        start = end
