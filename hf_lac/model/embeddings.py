"""The hashed character-bigram embedding: capacity that costs a table look-up instead of multiplications."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..core.model_format import BIGRAM_SCALE, hash_bigram


class BigramEmbedding(nn.Module):
    """The table is an int8 buffer, so an ordinary optimizer leaves it unchanged."""

    def __init__(self, bucket_count: int, size: int) -> None:
        super().__init__()
        self.weight: Tensor
        self.register_buffer("weight", torch.zeros(bucket_count, size, dtype=torch.int8))
        self.look_up_vectors: Callable[[Tensor], Tensor] | None = None  # training substitutes a float table

    def forward(self, rows: Tensor) -> Tensor:
        """(time, batch), with row 0 for padding -> (time, batch, 2 * size): the left bigram, then the right one."""
        padded = nn.functional.pad(rows, (0, 0, 1, 1))
        buckets = hash_bigram(padded[:-1], padded[1:], len(self.weight))
        if self.training and self.look_up_vectors:
            vectors = self.look_up_vectors(buckets)
        else:
            vectors = self.weight[buckets].float() / BIGRAM_SCALE
        return torch.cat([vectors[:-1], vectors[1:]], dim=-1)
