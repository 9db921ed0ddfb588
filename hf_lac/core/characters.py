"""Text as integer arrays."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

PAD, UNKNOWN = "[PAD]", "[UNK]"
PAD_ID, UNKNOWN_ID = 0, 1


def get_code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def build_id_table(vocabulary: Mapping[str, int]) -> NDArray[np.int32]:
    """Return token ids by code point. The last entry serves all higher code points: index with `mode="clip"`."""
    ids = {ord(token): token_id for token, token_id in vocabulary.items() if len(token) == 1}
    table = np.full(max(ids, default=0) + 2, UNKNOWN_ID, np.int32)
    table[list(ids)] = list(ids.values())
    return table
