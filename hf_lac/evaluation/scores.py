"""Word and entity metrics, against references that may be partly labelled."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from ..core.tags import ENTITY_TAG_BY_LOW_CONFIDENCE_TAG, get_confident_tag, is_entity
from ..corpora.sentence import Sentence
from ..corpora.tag_constraint import ANY_TAG, UNANNOTATED, TagConstraint, parse_tag_constraint

Constraints = dict[tuple[int, int], TagConstraint]  # by the start and end of each word of a reference


def score(
    predictions: Iterable[Sentence], references: Iterable[Sentence], *, low_confidence: bool = True
) -> dict[str, float]:
    """Return those of accuracy, word F1, crossing and the entity metrics that the references' labels determine.

    With `low_confidence`, a predicted nr, ns, nt or t counts as its entity; without, as no entity.
    """
    references = list(references)
    corpus_marked_tags = _find_marked_tags({entry for reference in references for entry in reference.tags})
    words, entities = _WordCounts(), _EntityCounts(low_confidence)
    for index, (prediction, reference) in enumerate(zip(predictions, references, strict=True)):
        if prediction.text != reference.text:
            raise ValueError(f"prediction {index} is for {prediction.text[:30]!r}, not {reference.text[:30]!r}")
        constraints = parse_constraints(reference)
        words.add_sentence(prediction, reference, constraints)
        if ANY_TAG not in reference.tags:
            # A sentence that consists of entities cannot show which types its corpus marks.
            has_only_entities = all(each.exact_tag and is_entity(each.exact_tag) for each in constraints.values())
            marked_tags = corpus_marked_tags if has_only_entities else _find_marked_tags(reference.tags)
            entities.add_sentence(prediction, constraints, marked_tags)
    return words.compute_metrics() | entities.compute_metrics()


def count_crossing(spans: Iterable[tuple[int, int]], reference: Sentence) -> int:
    """Count the spans that contain a reference boundary and do not consist of whole reference words.

    Such a span is wrong under any word standard.
    """
    boundaries = set(accumulate(map(len, reference.words), initial=0))
    return sum(
        not boundaries.isdisjoint(range(start + 1, end)) and not boundaries >= {start, end} for start, end in spans
    )


def parse_constraints(reference: Sentence) -> Constraints:
    return {span: parse_tag_constraint(entry) for span, entry in reference.iterate_spans()}


def is_fully_segmented(constraints: Constraints) -> bool:
    return not any(constraint.is_outside for constraint in constraints.values())


def _find_marked_tags(entries: Iterable[str]) -> set[str] | None:
    """Return the entity types that entity-only labels mark, or None where every word is labelled."""
    outside_constraints = [each for each in map(parse_tag_constraint, set(entries)) if each.is_outside]
    return {tag for each in outside_constraints for tag in each.tags} if outside_constraints else None


@dataclass
class _WordCounts:
    predicted_count: int = 0
    expected_count: int = 0
    correct_span_count: int = 0
    correct_tag_count: int = 0
    crossing_count: int = 0
    has_tags: bool = False
    has_all_boundaries: bool = True

    def add_sentence(self, prediction: Sentence, reference: Sentence, constraints: Constraints) -> None:
        predicted_tags = dict(prediction.iterate_spans())
        correct_spans = predicted_tags.keys() & constraints.keys()
        self.predicted_count += len(predicted_tags)
        self.expected_count += len(constraints)
        self.correct_span_count += len(correct_spans)
        self.correct_tag_count += sum(constraints[span].allows_tag(predicted_tags[span]) for span in correct_spans)
        self.crossing_count += count_crossing(predicted_tags, reference)
        self.has_tags |= any(constraint.tags for constraint in constraints.values())
        self.has_all_boundaries &= is_fully_segmented(constraints)

    def compute_metrics(self) -> dict[str, float]:
        if not (self.predicted_count and self.has_all_boundaries):
            return {}
        accuracy = {"accuracy": 100 * self.correct_tag_count / self.predicted_count} if self.has_tags else {}
        return accuracy | {
            "word_f1": 200 * self.correct_span_count / (self.predicted_count + self.expected_count),
            "crossing": 1000 * self.crossing_count / self.predicted_count,
        }


@dataclass
class _EntityCounts:
    """Each counter is by tag."""

    low_confidence: bool
    predicted: Counter[str] = field(default_factory=Counter)
    expected: Counter[str] = field(default_factory=Counter)
    correct: Counter[str] = field(default_factory=Counter)

    def add_sentence(self, prediction: Sentence, constraints: Constraints, marked_tags: set[str] | None) -> None:
        expected_tags = {
            span: get_confident_tag(tag) for span, constraint in constraints.items() if (tag := constraint.exact_tag)
        }
        self.expected.update(filter(is_entity, expected_tags.values()))
        for span, predicted_tag in prediction.iterate_spans():
            tag = get_confident_tag(predicted_tag)
            if not is_entity(tag) or (predicted_tag in ENTITY_TAG_BY_LOW_CONFIDENCE_TAG and not self.low_confidence):
                continue
            constraint = constraints.get(span, parse_tag_constraint(UNANNOTATED))
            is_correct = expected_tags.get(span) == tag
            has_alternatives = not (constraint.is_outside or constraint.exact_tag)
            if is_correct or ((marked_tags is None or tag in marked_tags) and not has_alternatives):
                self.predicted[tag] += 1
                self.correct[tag] += is_correct

    def compute_metrics(self) -> dict[str, float]:
        if not self.expected:
            return {}
        metrics = _compute_f1("entity", self.correct.total(), self.predicted.total(), self.expected.total())
        for tag in sorted(self.expected | self.predicted):
            metrics |= _compute_f1(tag, self.correct[tag], self.predicted[tag], self.expected[tag])
        return metrics


def _compute_f1(name: str, correct_count: int, predicted_count: int, expected_count: int) -> dict[str, float]:
    return {
        f"{name}_precision": 100 * correct_count / max(predicted_count, 1),
        f"{name}_recall": 100 * correct_count / max(expected_count, 1),
        f"{name}_f1": 200 * correct_count / (predicted_count + expected_count),
    }
