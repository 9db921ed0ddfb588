"""A torch model as the backend of an analysis."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..analysis.batch import TextBatch
from ..analysis.character_scores import BOUNDARY, COLUMN_COUNT, FINE_BOUNDARY, IMPORTANCE, NAME
from ..analysis.constraints import build_label_penalties
from ..core.characters import build_id_table, get_code_points
from ..core.words import Segmentation


class PaddedGroup(NamedTuple):
    """Texts of similar length, time-major. `indices` has each character's offset in the batch's text."""

    emissions: Tensor
    auxiliary_probabilities: Tensor | None
    mask: Tensor
    indices: Tensor


class TorchBackend:
    batch_characters = 1 << 18

    def __init__(self, model: Any, vocabulary: Mapping[str, int]) -> None:
        self.model, self.window = model, model.window
        self.has_auxiliary_heads = model.config.auxiliary_heads
        self._tags = np.array(model.config.tags, object)
        self._id_table, self._penalties = build_id_table(vocabulary), build_label_penalties(model.config.tags)

    @torch.no_grad()
    def compute_emissions(self, batch: TextBatch) -> list[PaddedGroup]:
        model = self.model
        input_ids = torch.from_numpy(self._id_table.take(get_code_points(batch.text), mode="clip")).to(model.device)
        groups = []
        for starts, lengths in self._group_by_length(batch.end_offsets):
            time = torch.arange(int(lengths[0]), device=model.device)[:, None]
            mask = time < lengths.to(model.device)
            indices = (starts.to(model.device) + time) * mask
            emissions, auxiliary = model.compute_emissions(input_ids[indices], mask)
            groups.append(PaddedGroup(emissions, auxiliary, mask, indices))
        return groups

    def decode(self, emissions: list[PaddedGroup], constraints: bytearray) -> tuple[Segmentation, NDArray[np.float32]]:
        segmentation, scores = self.decode_with_scores(emissions, constraints)
        return segmentation, scores[:, BOUNDARY]

    @torch.no_grad()
    def decode_with_scores(
        self, emissions: list[PaddedGroup], constraints: bytearray
    ) -> tuple[Segmentation, NDArray[np.float32]]:
        device, size = self.model.device, len(constraints)
        penalties = torch.from_numpy(self._penalties).to(device)
        codes = torch.frombuffer(constraints, dtype=torch.uint8).to(device).long()
        labels, word_scores = codes.new_empty(size), penalties.new_empty(size)
        scores = penalties.new_zeros(size, COLUMN_COUNT)
        for group_emissions, auxiliary, mask, indices in emissions:
            decoding = self.model.decode(group_emissions + penalties[codes[indices]], mask)
            offsets, marginals = indices[mask], decoding.log_marginals[mask].exp().unflatten(-1, (-1, 2))
            labels[offsets], word_scores[offsets] = decoding.labels[mask], decoding.word_scores[mask]
            scores[offsets, BOUNDARY] = marginals[..., 0].sum(-1)
            scores[offsets, NAME] = marginals[:, : NAME.stop - NAME.start].sum(-1)
            if auxiliary is not None:
                scores[offsets, FINE_BOUNDARY : IMPORTANCE.stop] = auxiliary[mask]
        starts = (labels % 2 == 0).nonzero()[:, 0]
        tags = self._tags[(labels[starts] // 2).cpu().numpy()].tolist()
        return Segmentation([*starts[1:].tolist(), size], tags, word_scores[starts].tolist()), scores.cpu().numpy()

    def _group_by_length(self, end_offsets: list[int]) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the starts and lengths of texts that can share a tensor with little padding, longest first."""
        ends = torch.tensor(end_offsets)
        lengths, order = ends.diff(prepend=ends.new_zeros(1)).sort(descending=True, stable=True)
        starts = ends[order] - lengths
        # A GPU's time goes to launching kernels for each time step, so padding there is nearly free.
        budget = self.model.cpu_batch_characters if self.model.device.type == "cpu" else 2 * self.batch_characters
        first = 0
        while first < len(end_offsets) and (max_length := int(lengths[first])):
            group = slice(first, first + max(budget // max_length, 1))
            yield starts[group], lengths[group]
            first = group.stop
