"""The parts of the model format that the torch model and the engine share."""

from typing import Any

FORMAT_VERSION = 2
BIGRAM_SCALE = 127  # the bigram table stores values in [-1, 1] as int8


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"this model has format version {version}, and this hf-lac reads up to {FORMAT_VERSION}: upgrade hf-lac"
        )


def hash_bigram(left_row: Any, right_row: Any, bucket_count: int) -> Any:
    """Map two embedding rows, as int64 scalars or tensors, to a bucket. Beyond either end of a text the row is 0."""
    key = (left_row * 65599 + right_row) % 2**31
    return key * 2654435761 % 2**32 * bucket_count // 2**32
