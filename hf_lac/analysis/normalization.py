"""Rewrite a text for the network, and map the results back to the original offsets."""

import re
import unicodedata
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core.characters import get_code_points

Span = tuple[int, int]

# Unicode's Equivalent_Unified_Ideograph, for the supplementary radicals that are also characters. NFKC omits them.
# NFKC gives the traditional form for the radical "door", which fonts use for the simplified character.
_IDEOGRAPH_BY_RADICAL = dict(
    zip(
        "⺁⺄⺈⺊⺌⺍⺎⺒⺓⺗⺜⺝⺠⺧⺩⺫⺬⺶⺻⺼⻁⻄⻅⻆⻉⻋⻏⻑⻓⻔⻗⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻱⻲⼾",
        "厂乙刀卜小小兀巳幺心日月民牛王目示羊聿肉虎西见角贝车邑長长门雨青韦页风飞食马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀户",
        strict=True,
    )
)
VARIANT_CHARACTERS = "\u2e80-\u2fd5\u3038-\u303a\uf900-\ufad9\U0002f800-\U0002fa1d"
_VARIANT = re.compile(f"[{VARIANT_CHARACTERS}]")


def fold_characters(text: str) -> str:
    """Replace radicals and compatibility ideographs with unified ideographs. The length does not change."""
    return _VARIANT.sub(_fold_match, text)


def _fold_match(match: re.Match[str]) -> str:
    return _IDEOGRAPH_BY_RADICAL.get(match[0]) or unicodedata.normalize("NFKC", match[0])


def remove_spans(text: str, spans: list[Span]) -> str:
    """Return `text` without `spans`, which are ordered and disjoint."""
    return "".join(text[start:end] for (_, start), (end, _) in pairwise([(0, 0), *spans, (len(text), len(text))]))


class OffsetMap:
    """Relates a text to a copy with some characters removed. `is_kept` has one entry for each original character."""

    def __init__(self, is_kept: NDArray[np.bool]) -> None:
        self._original_offsets = np.append(np.flatnonzero(is_kept), len(is_kept))
        self._is_kept = is_kept

    @classmethod
    def from_removed_spans(cls, length: int, spans: list[Span]) -> Self:
        is_kept = np.ones(length, bool)
        for start, end in spans:
            is_kept[start:end] = False
        return cls(is_kept)

    def shorten_text(self, text: str) -> str:
        return get_code_points(text)[self._is_kept].tobytes().decode("utf-32-le", "surrogatepass")

    def restore_offsets(self, offsets: list[int]) -> list[int]:
        """Removed characters fall before the restored offset, so they join the word that precedes them."""
        return self._original_offsets[offsets].tolist()

    def restore_span(self, start: int, end: int) -> Span:
        """The restored span of a non-empty span neither begins nor ends with a removed character."""
        return self._original_offsets.item(start), self._original_offsets.item(end - 1) + 1

    def restore_rows(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Insert a row of zeros for each removed character."""
        restored = np.zeros((len(self._is_kept), *rows.shape[1:]), np.float32)
        restored[self._is_kept] = rows
        return restored
