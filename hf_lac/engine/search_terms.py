"""Terms for a full-text index: the character tables that their kernel reads, and its results as strings."""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from ..analysis.segmentation import NormalizedDecoding
from ..core.characters import get_code_points
from .common_characters import COMMON_CHARACTERS
from .compilation import Bytes, Integers
from .search_kernel import COMMON, DIGIT, FUNCTION_WORD, LETTER, NO_POINT, UNCOMMON, find_terms

_FUNCTION_WORDS = "的了与和及在之是"  # too frequent to be terms by themselves
_TABLE_SIZE = 0x34000  # there is no letter or digit above it
_MAX_FOLDED_LENGTH = 4
# Later patterns overwrite earlier ones.
_PATTERN_BY_CLASS = {
    LETTER: r"[\p{L}\p{Mn}\p{Mc}]+",
    DIGIT: r"\d+",
    UNCOMMON: r"[\p{Han}\p{Hiragana}\p{Katakana}ー--\p{S}]+",
}
_IGNORED_MARK = regex.compile(r"[\u0300-\u036f\p{Variation_Selector}]")
_FOLDABLE = r"[\p{L}\p{Nd}\p{Nl}&&[\p{Cased}\p{NFKC_QC=No}]]|" + _IGNORED_MARK.pattern


class SearchToken(NamedTuple):
    """An occurrence of `term`, which is the folded form of the input from `start` to `end`."""

    term: str
    start: int
    end: int


def extract_search_terms(decoding: NormalizedDecoding) -> list[str]:
    """`decoding.scores` must be each character's probability of beginning a word."""
    return _find_terms(decoding)[0]


def extract_search_tokens(decoding: NormalizedDecoding) -> list[SearchToken]:
    terms, span_array = _find_terms(decoding)
    spans = span_array.tolist()
    if decoding.offset_map is not None:
        spans = [decoding.offset_map.restore_span(start, end) for start, end in spans]
    return [SearchToken(term, start, end) for term, (start, end) in zip(terms, spans, strict=True)]


def _find_terms(decoding: NormalizedDecoding) -> tuple[list[str], Integers]:
    joined_terms, spans = find_terms(get_code_points(decoding.text), decoding.scores, *_build_character_tables())
    return str(joined_terms, "utf-32-le").split(), spans


@cache
def _build_character_tables() -> tuple[NDArray[np.int32], Bytes]:
    """Return for each code point its folded code points, padded with NO_POINT, and its class."""
    code_points = np.arange(_TABLE_SIZE, dtype=np.int32)
    characters = code_points.tobytes().decode("utf-32-le", "surrogatepass")

    folded_points = np.full((_TABLE_SIZE, _MAX_FOLDED_LENGTH), NO_POINT, np.int32)
    folded_points[:, 0] = code_points
    for character in regex.findall(_FOLDABLE, characters, regex.V1):
        points = list(map(ord, _fold_character(character)))
        if len(points) <= _MAX_FOLDED_LENGTH:
            folded_points[ord(character)] = points + [NO_POINT] * (_MAX_FOLDED_LENGTH - len(points))

    classes = np.zeros(_TABLE_SIZE, np.uint8)
    for character_class, pattern in _PATTERN_BY_CLASS.items():
        for run in regex.finditer(pattern, characters, regex.V1):
            classes[run.start() : run.end()] = character_class
    classes[get_code_points(COMMON_CHARACTERS)] = COMMON
    classes[get_code_points(_FUNCTION_WORDS)] = FUNCTION_WORD
    return folded_points, classes


def _fold_character(character: str) -> str:
    """Remove distinctions of case, width and accent."""
    decomposed = unicodedata.normalize("NFKD", character).casefold()
    return unicodedata.normalize("NFC", _IGNORED_MARK.sub("", decomposed))
