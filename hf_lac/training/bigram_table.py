"""The trainable form of a model's int8 bigram table."""

import torch
from torch import Tensor, nn

from ..core.model_format import BIGRAM_SCALE
from ..model.embeddings import BigramEmbedding

_DROPOUT = 0.1  # so that the model also copes with bigrams that it has never seen


class BigramTable(nn.Module):
    """Holds the values before tanh, which keeps them within the int8 range."""

    def __init__(self, embedding: BigramEmbedding) -> None:
        super().__init__()
        self.weight = nn.Parameter((embedding.weight / BIGRAM_SCALE).clamp(-0.998, 0.998).atanh())
        embedding.look_up_vectors = self.forward

    def forward(self, buckets: Tensor) -> Tensor:
        is_kept = torch.rand(*buckets.shape, 1, device=buckets.device) >= _DROPOUT
        return nn.functional.embedding(buckets, self.weight).tanh() * is_kept

    @torch.no_grad()
    def quantize_into(self, embedding: BigramEmbedding) -> None:
        embedding.weight.copy_((self.weight.tanh() * BIGRAM_SCALE).round())
