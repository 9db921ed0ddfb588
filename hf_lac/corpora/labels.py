"""Decoding tokens with position labels (BIO, BMES, BILOU) into words."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from .sentence import Sentence
from .source import OUTSIDE
from .tag_constraint import ANY_TAG

_PREFIXED_LABEL = re.compile(r"(?P<position>[BIMESLU])[-_](?P<tag>\S+)")
_SUFFIXED_LABEL = re.compile(r"(?P<tag>\S+)[-_](?P<position>[BIMES])")
_SEGMENTATION_TYPES = frozenset(["SEG", "CWS"])
SEGMENTATION_LABELS = frozenset("BIMES")
_LOWERCASE_SEGMENTATION = re.compile(r"s*(bm*es*)+")
_LATIN_PAIR = re.compile(r"[0-9A-Za-z]{2}")


class Label(NamedTuple):
    position: str
    tag: str


@lru_cache(maxsize=1024)
def parse_label(label: str) -> Label | None:
    """Parse `O`, `B-PER` or `PER-B`; return None for anything else."""
    if label == OUTSIDE:
        return Label("S", OUTSIDE)
    if match := _PREFIXED_LABEL.fullmatch(label) or _SUFFIXED_LABEL.fullmatch(label):
        return Label(match["position"], ANY_TAG if match["tag"] in _SEGMENTATION_TYPES else match["tag"])
    return None


def decode_tokens(tokens: list[str], labels: list[str], text: str = "") -> Sentence:
    """Build a sentence from a tokenizer's output, which lacks spaces. `text` is the original, where it is known."""
    positioned = _parse_labels(labels) or [Label("S", tag) for tag in labels]
    return _join_tokens(tokens, positioned, _find_spaces(tokens, text))


def decode_words(words: list[str], tags: list[str]) -> Sentence:
    """Keep words and tags as they are, unless the tags are position labels."""
    if labels := _parse_labels(tags):
        return _join_tokens(words, labels, _find_spaces(words))
    return Sentence(words, tags)


def _parse_labels(labels: list[str]) -> list[Label] | None:
    """Return None if `labels` are plain tags."""
    distinct = set(labels)
    if all(map(parse_label, distinct)):
        return list(filter(None, map(parse_label, labels)))
    if distinct <= SEGMENTATION_LABELS and distinct != {"M"}:  # M alone is the Chinese Treebank's measure word
        return _parse_segmentation(labels)
    if distinct <= set("bmes") and _LOWERCASE_SEGMENTATION.fullmatch("".join(labels)):
        return _parse_segmentation([label.upper() for label in labels])
    if "B" in distinct:
        raise ValueError("the label 'B' has no type, as in B-PER, and the other labels are not B, M, E and S")
    if any(label and label.position in "BI" for label in map(parse_label, distinct)):
        plain_tag = next(label for label in labels if not parse_label(label))
        raise ValueError(f"the plain tag {plain_tag!r} is mixed with position labels such as B-PER")
    return None


def _parse_segmentation(labels: list[str]) -> list[Label]:
    for index, (previous, label) in enumerate(pairwise(["S", *labels]), 1):
        if label in "IME" and previous in "ES":
            raise ValueError(f"the label {label!r} of token {index} continues no word")
    return [Label(label, ANY_TAG) for label in labels]


def _find_spaces(tokens: Sequence[str], text: str = "") -> set[int]:
    """Return the indices of the tokens that follow a space.

    Without a matching `text`, a space separates two Latin words or numbers. Two single characters stay adjacent,
    because character-level corpora spell words out.
    """
    parts = text.split()
    if parts and "".join(parts) == "".join(tokens):
        space_offsets = set(accumulate(map(len, parts)))
        return {index for index, end in enumerate(accumulate(map(len, tokens)), 1) if end in space_offsets}
    return {
        index
        for index, (previous, token) in enumerate(pairwise(tokens), 1)
        if _LATIN_PAIR.fullmatch(previous[-1] + token[0]) and len(unicodedata.normalize("NFC", previous + token)) > 2
    }


def _join_tokens(tokens: Sequence[str], labels: Sequence[Label], space_indices: Collection[int]) -> Sentence:
    """An I without a B starts a word, as in IOB1."""
    parts_by_word: list[list[str]] = []
    tags: list[str] = []
    space_tag = _choose_space_tag(labels)
    open_tag = None
    for index, (token, (position, tag)) in enumerate(zip(tokens, labels, strict=True)):
        follows_space = index in space_indices
        if tag == open_tag and position in "IMEL":
            parts_by_word[-1].append(" " + token if follows_space else token)
        else:
            if follows_space:
                parts_by_word.append([" "])
                tags.append(space_tag)
            parts_by_word.append([token])
            tags.append(tag)
        open_tag = tag if position in "BIM" else None
    return Sentence(list(map("".join, parts_by_word)), tags)


def _choose_space_tag(labels: Sequence[Label]) -> str:
    """A restored space is annotated as far as the tokens around it are."""
    tags = {label.tag for label in labels}
    return next((tag for tag in (OUTSIDE, ANY_TAG) if tag in tags), "w")
