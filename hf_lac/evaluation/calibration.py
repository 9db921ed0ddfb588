"""Calibration: how often words with a given score are correct."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from ..core.words import Word
from ..corpora.sentence import Sentence
from .scores import is_fully_segmented, parse_constraints


class CalibrationBin(NamedTuple):
    word_count: int
    mean_score: float
    accuracy: float


def compute_calibration(analyses: Iterable[list[Word]], references: Iterable[Sentence]) -> dict[float, CalibrationBin]:
    """Bin words by their score, rounded to a tenth. References that lack word boundaries are skipped."""
    bins: defaultdict[float, list[tuple[float, bool]]] = defaultdict(list)
    for words, reference in zip(analyses, references, strict=True):
        constraints = parse_constraints(reference)
        if is_fully_segmented(constraints):
            for word in words:
                constraint = constraints.get((word.start, word.end))
                is_correct = constraint is not None and constraint.allows_tag(word.tag)
                bins[round(word.score, 1)].append((word.score, is_correct))
    return {
        center: CalibrationBin(len(pairs), *map(fmean, zip(*pairs, strict=True)))
        for center, pairs in sorted(bins.items())
    }
