"""The unit of work of a backend."""

from typing import NamedTuple


class TextBatch(NamedTuple):
    """Concatenated texts. `end_offsets` has the end of each text, and `constraints` one entry for each character."""

    text: str
    end_offsets: list[int]
    constraints: bytearray
