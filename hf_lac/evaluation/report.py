"""An analyzer's metrics on labelled sentences."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..core.words import Word
from ..corpora.sentence import Sentence
from .calibration import compute_calibration
from .scores import score

Analyze = Callable[[list[str]], Sequence[list[Word]]]  # such as LAC.analyze


def build_report(analyze: Analyze, references: Sequence[Sentence]) -> dict[str, Any]:
    """Return the metrics, the entity metrics without low-confidence tags, and the calibration."""
    analyses = analyze([reference.text for reference in references])
    predictions = convert_to_sentences(analyses)
    confident_scores = score(predictions, references, low_confidence=False)
    calibration = compute_calibration(analyses, references)
    return {
        "scores": score(predictions, references),
        "without_low_confidence": {
            name: value for name, value in confident_scores.items() if name.startswith("entity_")
        },
        "calibration": {center: score_bin._asdict() for center, score_bin in calibration.items()},
    }


def convert_to_sentences(analyses: Iterable[list[Word]]) -> list[Sentence]:
    return [Sentence([word.text for word in words], [word.tag for word in words]) for words in analyses]
