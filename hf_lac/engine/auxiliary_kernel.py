"""The probabilities of the auxiliary heads, as in `LacModel.compute_auxiliary_probabilities`."""

import numpy as np

from ..analysis.character_scores import FINE_BOUNDARY, IMPORTANCE
from ..core.tags import IMPORTANCE_LEVEL_COUNT
from .compilation import Floats, Integers, compile_kernel

_IMPORTANCE_COLUMN = IMPORTANCE.start


@compile_kernel
def write_auxiliary_scores(emissions: Floats, columns: Integers, scores: Floats) -> None:
    """`columns` locates the logits in `emissions`: the fine boundary's, then each importance level's."""
    one = np.float32(1)
    for row in range(len(emissions)):
        scores[row, FINE_BOUNDARY] = one / (one + np.exp(-emissions[row, columns[0]]))
        max_logit, total = np.float32(-np.inf), np.float32(0)
        for level in range(IMPORTANCE_LEVEL_COUNT):
            max_logit = max(max_logit, emissions[row, columns[1 + level]])
        for level in range(IMPORTANCE_LEVEL_COUNT):
            scores[row, _IMPORTANCE_COLUMN + level] = np.exp(emissions[row, columns[1 + level]] - max_logit)
            total += scores[row, _IMPORTANCE_COLUMN + level]
        for level in range(IMPORTANCE_LEVEL_COUNT):
            scores[row, _IMPORTANCE_COLUMN + level] /= total
