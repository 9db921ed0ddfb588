"""Packed lines as time-major tensors."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core.characters import build_id_table
from ..corpora.flat_lines import SOFT_TARGET
from ..corpora.sentence import AUXILIARY_SIZE, SOFT_RANKS
from .data import TrainingCorpus
from .packing import expand_ranges
from .sampling import BatchPlan

_SOFT_BYTES = np.dtype((np.void, SOFT_TARGET.itemsize))  # NumPy copies these much faster than structured items


class Batch(NamedTuple):
    """`targets` index the entries of all corpora in turn, as `FlatLines.targets` index one's; padding is -1."""

    input_ids: Tensor  # (time, row)
    targets: Tensor  # (time, row)
    soft_targets: Tensor  # (time, row, 16-bit field); empty if no corpus has any

    def to(self, device: torch.device) -> "Batch":
        return Batch._make(tensor.to(device, non_blocking=True) for tensor in self)

    def unpack_soft_targets(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the soft labels, their weights and the auxiliary targets."""
        labels, weights, auxiliary = self.soft_targets.split([SOFT_RANKS, SOFT_RANKS, AUXILIARY_SIZE], dim=-1)
        return labels.long(), weights.view(torch.float16).float(), auxiliary.view(torch.float16).float()


class Collator:
    """Gathers the rows of one rank."""

    def __init__(
        self, corpora: Sequence[TrainingCorpus], vocabulary: Mapping[str, int], width: int, rank: int, rank_count: int
    ) -> None:
        self._corpora, self._id_table = [corpus.lines for corpus in corpora], build_id_table(vocabulary)
        self._width, self._rank, self._rank_count = width, rank, rank_count
        self._target_offsets = list(accumulate((2 * len(corpus.entries) for corpus in self._corpora), initial=0))
        self._has_soft_targets = any(corpus.soft_targets is not None for corpus in self._corpora)

    def build_batch(self, plan: BatchPlan) -> Batch:
        row_count = -(-plan.row_count // self._rank_count)
        rows, ranks = np.divmod(plan.rows, self._rank_count)
        cell_count = self._width * row_count
        input_ids, targets = np.zeros(cell_count, np.int32), np.full(cell_count, -1, np.int32)
        soft_targets = np.zeros(cell_count * self._has_soft_targets, _SOFT_BYTES)
        for index, corpus in enumerate(self._corpora):
            lines = np.flatnonzero((plan.corpus_indices == index) & (ranks == self._rank))
            sources = expand_ranges(plan.starts[lines], plan.lengths[lines])
            cells = expand_ranges(plan.columns[lines] * row_count + rows[lines], plan.lengths[lines], row_count)
            input_ids[cells] = self._id_table.take(corpus.code_points[sources], mode="clip")
            targets[cells] = corpus.targets[sources] + self._target_offsets[index]
            if corpus.soft_targets is not None:
                soft_targets[cells] = corpus.soft_targets.view(_SOFT_BYTES).take(sources)
        shape = self._width, row_count
        fields = soft_targets.view(np.int16).reshape(*shape, len(soft_targets) and -1)
        return Batch._make(map(torch.from_numpy, (input_ids.reshape(shape), targets.reshape(shape), fields)))
