"""Scoring a model during training."""

from collections.abc import Mapping, Sequence

from ..analysis.lexicon import Lexicon
from ..analysis.segmentation import Backend, analyze_texts
from ..corpora.sentence import Sentence
from ..evaluation.scores import score

_HEADLINE_METRICS = ("accuracy", "word_f1", "entity_f1")


def score_development_sets(backend: Backend, sets: Mapping[str, Sequence[Sentence]]) -> dict[str, float]:
    """Return each metric as "set/metric"."""
    scores: dict[str, float] = {}
    for name, references in sets.items():
        analyses = analyze_texts(backend, Lexicon(), (reference.text for reference in references))
        metrics = score((Sentence(analysis.words, analysis.tags) for analysis in analyses), references)
        scores |= {f"{name}/{metric}": value for metric, value in metrics.items()}
    return scores


def select_headline_scores(scores: Mapping[str, float]) -> dict[str, float]:
    """Those whose mean chooses the best model."""
    return {name: value for name, value in scores.items() if name.rpartition("/")[2] in _HEADLINE_METRICS}
