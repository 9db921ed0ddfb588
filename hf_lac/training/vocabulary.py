"""Which characters a model knows, and which of them share a row of the embedding."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

import numpy as np
import opencc

from ..corpora.store import StoredCorpus

_LAST_FOLDED_CODE_POINT = 0xFFFF  # rarer characters map to themselves
# Forms in traditional text that a character-by-character conversion leaves unchanged.
_ADDITIONAL_FOLDS = dict(zip("「」『』著妳牠祂‧・", "“”‘’着你它他··", strict=True))
_COUNTING_BLOCK_SIZE = 1 << 22


def find_frequent_characters(corpora: Iterable[StoredCorpus], min_count: int) -> list[str]:
    """Return the folded characters that occur at least `min_count` times, most frequent first."""
    counts = np.zeros(0x110000, np.int64)
    for corpus in corpora:
        code_points = corpus.code_points[corpus.offsets[0] : corpus.offsets[-1]]
        for start in range(0, len(code_points), _COUNTING_BLOCK_SIZE):
            counts += np.bincount(code_points[start : start + _COUNTING_BLOCK_SIZE], minlength=len(counts))
    folded_counts: Counter[str] = Counter()
    for code_point in np.flatnonzero(counts):
        folded_counts[fold_character(chr(code_point))] += int(counts[code_point])
    return [character for character, count in folded_counts.most_common() if count >= min_count]


def add_character_variants(rows: dict[str, int]) -> dict[str, int]:
    """Give each folded character's row also to every character that folds to it."""
    variants = (chr(point) for point in range(_LAST_FOLDED_CODE_POINT + 1) if not 0xD800 <= point <= 0xDFFF)
    return rows | {variant: rows[folded] for variant in variants if (folded := fold_character(variant)) in rows}


@cache
def fold_character(character: str) -> str:
    """Return the half-width, lower-case, simplified form, which is always one character."""
    if character.isspace():
        return " "
    if ord(character) > _LAST_FOLDED_CODE_POINT:
        return character
    folded = unicodedata.normalize("NFKC", character).lower()
    folded = _ADDITIONAL_FOLDS.get(character) or (folded if len(folded) == 1 else character)
    # GB 2312 has only simplified forms; converting those as if they were Taiwanese would change 么 and the like.
    if folded >= "\u3400" and not folded.encode("gb2312", "ignore"):
        return _get_simplifier().convert(folded)[:1] or folded
    return folded


@cache
def _get_simplifier() -> opencc.OpenCC:
    return opencc.OpenCC("tw2s")
