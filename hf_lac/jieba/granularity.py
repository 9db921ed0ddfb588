"""Splitting the model's whole names, times and quantities into words of jieba's granularity."""

from collections.abc import Collection, Iterator
from itertools import accumulate

import numpy as np
import regex
from numpy.typing import NDArray

from ..analysis.fine_words import find_fine_boundaries
from ..analysis.segmentation import slice_text

_MAX_HAN_LENGTH = 4  # jieba rarely keeps a longer word whole
_MAX_MERGED_COUNT = 8
# A run of Han characters, a run that begins with another letter or a digit, or one grapheme.
_RUN = regex.compile(r"(?P<han>\p{Han}[\p{Han}\p{M}]*)|[\p{L}\p{N}][^\s\p{Han}]*|\X")
_HAN_BIGRAM = regex.compile(r"\p{Han}{2}")

PartsByIndex = dict[int, list[str]]


def split_compounds(words: list[str], scores: NDArray[np.float32], user_words: Collection[str]) -> PartsByIndex:
    """Return the parts of each word that jieba would probably split. `user_words` stay whole.

    `scores` has the columns of `character_scores` for each character of `words`.
    """
    indices = [
        index
        for index, word in enumerate(words)
        if len(word) > 1 and (len(word) > _MAX_HAN_LENGTH or not word.isalpha()) and word not in user_words
    ]
    if not indices:
        return {}
    starts = list(accumulate(map(len, words), initial=0))
    return {index: _split_compound(words[index], scores[starts[index] :], user_words) for index in indices}


def find_subwords(word: str) -> Iterator[regex.Match[str]]:
    """Yield the Han bigrams inside `word`. They include the two-character words that jieba's search mode adds."""
    return _HAN_BIGRAM.finditer(word, overlapped=True) if len(word) > 2 else iter(())


def replace_with_parts(words: list[str], parts_by_index: PartsByIndex) -> list[str]:
    result, copied_count = [], 0
    for index, parts in parts_by_index.items():
        result += words[copied_count:index] + parts
        copied_count = index + 1
    return result + words[copied_count:]


def _split_compound(word: str, scores: NDArray[np.float32], user_words: Collection[str]) -> list[str]:
    parts = []
    for run in _RUN.finditer(word):
        start, end = run.span()
        if run.lastgroup == "han" and end - start > _MAX_HAN_LENGTH:
            fine_ends = [offset + 1 for offset in find_fine_boundaries(scores[start + 1 : end])]
            parts += _merge_fine_words(slice_text(run[0], [*fine_ends, end - start]), user_words)
        else:
            parts.append(run[0])
    return parts


def _merge_fine_words(fine_words: list[str], user_words: Collection[str]) -> list[str]:
    """Join the fine words of a user's word, and a two-character word with its suffix, as in 科学院."""
    parts: list[str] = []
    start = 0
    while start < len(fine_words):
        ends = range(min(start + _MAX_MERGED_COUNT, len(fine_words)), start + 1, -1) if user_words else ()
        end = next((end for end in ends if "".join(fine_words[start:end]) in user_words), start + 1)
        part = "".join(fine_words[start:end])
        if len(part) == 1 and parts and len(parts[-1]) == 2 and parts[-1] not in user_words:
            parts[-1] += part
        else:
            parts.append(part)
        start = end
    return parts
