"""`score` as an `evaluate` metric. It is instantiated directly, so it needs no Hub access."""

from collections.abc import Iterator

import evaluate
from datasets import Features, List, Value

from ..corpora.sentence import Sentence
from .scores import score

Rows = list[dict[str, list[str]]]


class LacMetric(evaluate.Metric):
    """`LacMetric().compute(predictions=[{"words": [...], "tags": [...]}], references=[...])`"""

    def _info(self) -> evaluate.MetricInfo:
        sentence = {"words": List(Value("string")), "tags": List(Value("string"))}
        return evaluate.MetricInfo(
            description="Accuracy of words with their tags, word F1, and entity precision, recall and F1 by type.",
            citation="",
            features=Features(predictions=sentence, references=sentence),
        )

    def _compute(self, predictions: Rows, references: Rows, low_confidence: bool = True) -> dict[str, float]:
        return score(_convert_rows(predictions), _convert_rows(references), low_confidence=low_confidence)


def _convert_rows(rows: Rows) -> Iterator[Sentence]:
    return (Sentence(row["words"], row["tags"]) for row in rows)
