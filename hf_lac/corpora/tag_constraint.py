"""What a corpus states about the tag of one word."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.tags import ENTITY_TAG_BY_LOW_CONFIDENCE_TAG, get_confident_tag


class TagConstraint(NamedTuple):
    """The parsed form of an entry of `Sentence.tags`; `str()` gives the entry.

    n         one word, with this tag
    n|v       one word, with any of these tags
    *         one word, with any tag
    !PER|LOC  a token outside entities: never split, free to join its neighbours, with any tag but these
    """

    tags: tuple[str, ...] = ()
    is_outside: bool = False

    def __str__(self) -> str:
        return "!" + "|".join(self.tags) if self.is_outside else "|".join(self.tags) or "*"

    @property
    def exact_tag(self) -> str | None:
        """The tag of a word that has exactly one."""
        return self.tags[0] if len(self.tags) == 1 and not self.is_outside else None

    def allows_tag(self, tag: str) -> bool:
        """A low-confidence tag counts as its entity tag."""
        is_listed = get_confident_tag(tag) in map(get_confident_tag, self.tags)
        return not is_listed if self.is_outside or not self.tags else is_listed

    def build_label_mask(self, model_tags: tuple[str, ...]) -> NDArray[np.bool_]:
        """Return (2, label): the labels allowed on the first character, and on each later one."""
        is_allowed = np.isin(model_tags, self.tags)
        if self.is_outside or not self.tags:
            # Low-confidence tags are derived from scores, and are never a training target.
            is_allowed = ~is_allowed & ~np.isin(model_tags, list(ENTITY_TAG_BY_LOW_CONFIDENCE_TAG))
        first, later = np.outer(is_allowed, [True, self.is_outside]), np.outer(is_allowed, [False, True])
        return np.stack([first.ravel(), later.ravel()])


@lru_cache(maxsize=1024)
def parse_tag_constraint(entry: str) -> TagConstraint:
    tags = tuple(tag for tag in entry.removeprefix("!").split("|") if tag not in ("", "*"))
    return TagConstraint(tags, is_outside=entry.startswith("!"))


def encode_alternatives(tags: Iterable[str]) -> str:
    return str(TagConstraint(tuple(tags)))


def encode_outside(excluded_tags: Iterable[str]) -> str:
    return str(TagConstraint(tuple(sorted(excluded_tags)), is_outside=True))


ANY_TAG, UNANNOTATED = encode_alternatives([]), encode_outside([])
