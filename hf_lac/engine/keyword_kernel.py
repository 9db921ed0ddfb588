"""The features of the keyword ranker, which is a logistic regression.

scripts/fit_keywords.py must be run again after any change to them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.tags import TAGS
from .compilation import Floats, compile_inline, compile_kernel, compile_subroutine
from .phrase_kernel import (
    MAX_PHRASE_WORDS,
    NO_SPAN,
    Candidates,
    Document,
    combine_hash,
    find_candidates,
    get_span,
    get_word_range,
    hash_text,
    select_phrases,
)

BUCKET_COUNT = 1 << 17
_FEATURE_COUNT = 22
_NOUN_TAG_IDS = tuple(TAGS.index(tag) for tag in ("PER", "LOC", "ORG", "n", "nz", "nw", "vn"))
_SENTENCE_ENDS = tuple(map(ord, "。！？!?\n"))
_MAX_TITLE_CHARACTERS = 64
_MAX_ABSTRACT_COUNT = 10
_OUTSIDE_TEXT = -1


class Features(NamedTuple):
    buckets: NDArray[np.int32]  # (phrase, feature): each categorical feature, hashed to the index of its weight
    log_counts: Floats  # (phrase): the only numeric feature
    standalone_counts: Floats  # (phrase): the occurrences outside its most frequent longer phrase


class Occurrences(NamedTuple):
    """Statistics over the occurrences of one phrase."""

    title_count: int  # in the first sentence
    left_extension_count: int  # of the most frequent phrase that adds words on the left
    right_extension_count: int
    left_noun_count: int  # after a noun
    right_noun_count: int  # before a noun


@compile_kernel
def rank_phrases(document: Document, weights: Floats, limit: int) -> list[tuple[int, int, float]]:
    """Return the (start offset, end offset, probability) of up to `limit` keywords, best first.

    `weights` has one entry for each bucket, and then the weight of the log count and the bias.
    """
    candidates = find_candidates(document)
    buckets, log_counts, standalone_counts = compute_features(document, candidates)
    logits = np.empty(len(buckets))
    for index in range(len(buckets)):
        logits[index] = weights[BUCKET_COUNT] * log_counts[index] + weights[BUCKET_COUNT + 1]
        # Abstracts rarely have higher counts. There the odds grow with the count, as the weights of TF-IDF do.
        logits[index] += np.log(max(standalone_counts[index] / _MAX_ABSTRACT_COUNT, 1))
        for bucket in buckets[index]:
            logits[index] += weights[bucket]
    selected = select_phrases(document, candidates, np.argsort(-logits, kind="mergesort"), limit)
    return [(start, end, 1 / (1 + np.exp(-logits[index]))) for index, start, end in selected]


@compile_kernel
def compute_features(document: Document, candidates: Candidates) -> Features:
    phrase_count = len(candidates.phrases)
    features = Features(
        np.empty((phrase_count, _FEATURE_COUNT), np.int32),
        np.empty(phrase_count, np.float32),
        np.empty(phrase_count, np.float32),
    )
    title_end = 0
    while title_end < min(len(document.code_points), _MAX_TITLE_CHARACTERS):
        if document.code_points[title_end] in _SENTENCE_ENDS:
            break
        title_end += 1
    for index, phrase in enumerate(candidates.phrases):
        occurrences = _summarize_occurrences(document, candidates, phrase, title_end)
        _write_buckets(document, phrase, candidates.counts[phrase], occurrences, features.buckets[index])
        features.log_counts[index] = np.log(candidates.counts[phrase])
        extension_count = max(occurrences.left_extension_count, occurrences.right_extension_count)
        features.standalone_counts[index] = candidates.counts[phrase] - extension_count
    return features


@compile_subroutine
def _summarize_occurrences(document: Document, candidates: Candidates, span: int, title_end: int) -> Occurrences:
    title_count = left_extension_count = right_extension_count = left_noun_count = right_noun_count = 0
    while span != NO_SPAN:
        first, last = get_word_range(span)
        title_count += document.offsets[first] < title_end
        left_noun_count += _get_tag_id(document, first - 1) in _NOUN_TAG_IDS
        right_noun_count += _get_tag_id(document, last + 1) in _NOUN_TAG_IDS
        for added_count in range(1, MAX_PHRASE_WORDS - (last - first)):
            right_count = candidates.counts[get_span(first, last + added_count)]
            left_count = candidates.counts[get_span(first - added_count, last)] if added_count <= first else 0
            left_extension_count = max(left_extension_count, left_count)
            right_extension_count = max(right_extension_count, right_count)
        span = candidates.next_span[span]
    return Occurrences(title_count, left_extension_count, right_extension_count, left_noun_count, right_noun_count)


@compile_subroutine
def _write_buckets(
    document: Document, phrase: int, count: int, occurrences: Occurrences, buckets: NDArray[np.int32]
) -> None:
    """Each feature is a conjunction of attributes, all capped to ranges that the training abstracts cover."""
    first, last = get_word_range(phrase)
    points, start, end = document.code_points, document.offsets[first], document.offsets[last + 1]
    word_count, is_word, length = last - first + 1, int(first == last), min(end - start, 10)
    frequency, is_in_title = min(count, 3), min(occurrences.title_count, 1)
    left_extension = min(3 * occurrences.left_extension_count // count, 3)
    right_extension = min(3 * occurrences.right_extension_count // count, 3)
    left_nouns, right_nouns = 2 * occurrences.left_noun_count // count, 2 * occurrences.right_noun_count // count
    first_length, last_length = min(document.offsets[first + 1] - start, 4), min(end - document.offsets[last], 4)
    tag_sequence = 0
    for word in range(first, last + 1):
        tag_sequence = combine_hash(tag_sequence, document.tag_ids[word])

    conjunctions = (
        (frequency, word_count, 0),
        (is_in_title, min(count - occurrences.title_count, 3), word_count),
        (int(np.log2(min(start, 128) + 1)), 0, 0),
        (frequency, left_extension, right_extension),
        (frequency, left_nouns, right_nouns),
        (is_in_title, left_nouns, right_nouns),
        (frequency, min(len(points) // 64, 5), 0),
        (length, word_count, 0),
        (first_length, last_length, word_count),
        (int(points[start] < 128), int(points[end - 1] < 128), min(length, 4)),
        (tag_sequence, 0, 0),
        (_get_tag_id(document, first), _get_tag_id(document, first - 1), 0),
        (_get_tag_id(document, last), _get_tag_id(document, last + 1), 0),
        (hash_text(points, start, end), 0, 0),
        (_hash_word(document, first), is_word, 0),
        (_hash_word(document, last), is_word, 0),
        (_hash_word(document, first), 0, 0),
        (_hash_word(document, last), 0, 0),
        (_hash_word(document, first - 1), 0, 0),
        (_hash_word(document, last + 1), 0, 0),
        (hash_text(points, start, start + 1), 0, 0),
        (hash_text(points, end - 1, end), 0, 0),
    )
    for index, attributes in enumerate(conjunctions):
        key = index << 32
        for attribute in attributes:
            key = combine_hash(key, attribute)
        buckets[index] = key % BUCKET_COUNT


@compile_inline
def _get_tag_id(document: Document, word: int) -> int:
    return int(document.tag_ids[word]) if 0 <= word < len(document.tag_ids) else _OUTSIDE_TEXT


@compile_inline
def _hash_word(document: Document, word: int) -> int:
    if not 0 <= word < len(document.tag_ids):
        return _OUTSIDE_TEXT
    start = document.offsets[word]
    return hash_text(document.code_points, start, min(document.offsets[word + 1], start + 32))
