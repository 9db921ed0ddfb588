"""The output layer that gives words and tags."""

import torch
from torch import Tensor, nn
from transformers import initialization

from .crf import build_label_masks


class CrfHead(nn.Module):
    def __init__(self, input_size: int, label_count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(label_count, input_size))
        self.bias = nn.Parameter(torch.empty(label_count))
        self.transitions = nn.Parameter(torch.empty(label_count, label_count))

    def initialize_weights(self, initializer_range: float) -> None:
        initialization.uniform_(self.weight, -initializer_range, initializer_range)
        initialization.zeros_(self.bias)
        # The normaliser covers illegal sequences too; a low initial score saves learning to avoid them.
        _, is_legal = build_label_masks(self.transitions)
        initialization.copy_(self.transitions, torch.where(is_legal, 0.0, -8.0))

    def forward(self, features: Tensor) -> Tensor:
        """Return emissions, in float32 whatever the precision of the encoder."""
        return nn.functional.linear(features, self.weight, self.bias).float()
