"""Splitting words into fine words, such as 有限公司 into 有限 and 公司."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..core.words import Analysis, Segmentation
from .character_scores import BOUNDARY, FINE_BOUNDARY
from .decoding import Backend, group_texts
from .importance import require_auxiliary_heads
from .lexicon import Lexicon
from .segmentation import segment_texts, split_segmentation


def analyze_fine_words(backend: Backend, lexicon: Lexicon, texts: Iterable[str]) -> Iterator[Analysis]:
    """Yield each text's fine words, each with the tag and the score of the word that contains it."""
    require_auxiliary_heads(backend, "fine segmentation")
    for group in group_texts(backend, texts):
        segmentation, scores = segment_texts(backend, lexicon, group, with_scores=True)
        yield from split_segmentation(group, _split_words(segmentation, scores))


def find_fine_boundaries(scores: NDArray[np.float32]) -> list[int]:
    """Return the rows of `scores` at which a fine word begins. A model without auxiliary heads has none."""
    # Where the text constraints or a dictionary forbid a boundary, its probability is exactly 0.
    return np.logical_and(scores[:, FINE_BOUNDARY] > 0.5, scores[:, BOUNDARY]).nonzero()[0].tolist()


def _split_words(segmentation: Segmentation, scores: NDArray[np.float32]) -> Segmentation:
    ends, tags, word_scores = segmentation
    fine_ends = sorted({*ends, *find_fine_boundaries(scores)} - {0})
    if len(fine_ends) == len(ends):
        return segmentation
    parents = np.searchsorted(ends, fine_ends).tolist()
    return Segmentation(fine_ends, [tags[index] for index in parents], [word_scores[index] for index in parents])
