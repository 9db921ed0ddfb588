"""The tag set. Tag index `k` has the labels `2k` (B, begins a word) and `2k + 1` (I, inside one)."""

from collections.abc import Iterable, Mapping
from typing import Any

TAGS = (
    *("PER", "LOC", "ORG", "TIME", "nr", "ns", "nt", "t", "n", "nz", "nw", "f", "s", "v"),
    *("vd", "vn", "a", "ad", "an", "m", "q", "d", "p", "c", "r", "u", "xc", "w"),
)
NAME_TAGS = frozenset(["PER", "LOC", "ORG", "nw"])
ENTITY_TAG_BY_LOW_CONFIDENCE_TAG = {"nr": "PER", "ns": "LOC", "nt": "ORG", "t": "TIME"}
IMPORTANCE_LEVEL_COUNT = 4
_PARTS_OF_SPEECH = frozenset(TAGS) - {*NAME_TAGS, "TIME", *ENTITY_TAG_BY_LOW_CONFIDENCE_TAG}


def is_entity(tag: str) -> bool:
    """Names, times and titles of works are entities, and so is any tag that a user has added."""
    return tag not in _PARTS_OF_SPEECH


def get_confident_tag(tag: str) -> str:
    """Map a low-confidence tag to its entity tag, and any other tag to itself."""
    return ENTITY_TAG_BY_LOW_CONFIDENCE_TAG.get(tag, tag)


def build_id2label(tags: Iterable[str]) -> dict[int, str]:
    return dict(enumerate(f"{prefix}-{tag}" for tag in tags for prefix in "BI"))


def parse_id2label(id2label: Mapping[Any, str]) -> tuple[str, ...]:
    labels = {int(index): label for index, label in id2label.items()}
    tags = tuple(labels[index][2:] for index in sorted(labels)[::2])
    if labels != build_id2label(tags) or tags[: len(TAGS)] != TAGS:
        raise ValueError("id2label must list B-tag then I-tag for the 28 standard tags, and then for any added ones")
    return tags


def get_low_confidence_labels(labels: Any) -> Any:
    """Map the entity labels in an array or tensor to their low-confidence labels."""
    entity_label_count = 2 * len(ENTITY_TAG_BY_LOW_CONFIDENCE_TAG)  # TAGS lists the entity tags, then their variants
    return labels + entity_label_count * (labels < entity_label_count)


def build_transition_mask(labels: Any) -> Any:
    """Return the legal (from, to) transitions, given all label indices as an array or tensor.

    Any label may precede a B; an I follows only a label of its own tag.
    """
    return (labels % 2 == 0) | (labels[:, None] // 2 == labels // 2)
