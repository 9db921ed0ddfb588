"""Word importance, on the scale of Baidu LAC's rank mode."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ..core.words import Analysis
from .character_scores import IMPORTANCE
from .decoding import Backend
from .lexicon import Lexicon
from .segmentation import analyze_with_scores


def analyze_importance(
    backend: Backend, lexicon: Lexicon, texts: Iterable[str]
) -> Iterator[tuple[Analysis, list[int]]]:
    """Yield each text's analysis, and the importance level of each of its words."""
    require_auxiliary_heads(backend, "word importance")
    for analysis, scores in analyze_with_scores(backend, lexicon, texts):
        yield analysis, _compute_levels(analysis, scores)


def _compute_levels(analysis: Analysis, scores: NDArray[np.float32]) -> list[int]:
    """Return for each word the level, 0 to 3, with the highest total probability over its characters."""
    starts = list(accumulate(map(len, analysis.words), initial=0))[:-1]
    return np.add.reduceat(scores[:, IMPORTANCE], starts).argmax(1).tolist() if starts else []


def require_auxiliary_heads(backend: Backend, feature: str) -> None:
    if not backend.has_auxiliary_heads:
        raise ValueError(f"{feature} needs a model with auxiliary heads, and this model has auxiliary_heads=false")
