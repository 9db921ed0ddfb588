"""Labelling lines with a torch model: raw lines for distillation, partly labelled ones for fine-tuning."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..analysis.constraints import build_label_penalties, compute_constraints
from ..core.characters import build_id_table
from ..corpora.flat_lines import SOFT_TARGET, FlatLines
from ..corpora.sentence import AUXILIARY_SIZE, SOFT_RANKS
from ..corpora.tag_constraint import parse_tag_constraint
from ..model.crf import compute_log_marginals, find_best_labels
from ..model.modeling_lac import LacModel
from .packing import expand_ranges, pack_lines

_GPU_BATCH_CHARACTERS = 1 << 16
_OVERRIDDEN_CONSTRAINT_PENALTY = -20.0  # finite, so that a corpus's own labels outrank the text constraints
_HINT_BONUS = 2.0  # for each character of a word whose tag is likely, but may be wrong in its context


def compute_line_constraints(lines: FlatLines) -> bytearray:
    return bytearray().join(map(compute_constraints, lines.get_texts()))


class Labeller:
    """Each method returns its lines with the model's words, tags and soft targets, under the text constraints."""

    def __init__(self, model: LacModel, vocabulary: Mapping[str, int]) -> None:
        self.model, self._tags, self._id_table = model, model.config.tags, build_id_table(vocabulary)
        self._constraint_penalties = build_label_penalties(self._tags)

    def label_text(self, lines: FlatLines, constraints: bytearray) -> FlatLines:
        """Ignore the lines' own tags."""
        return self._label_lines(lines, self._look_up(self._constraint_penalties, np.frombuffer(constraints, np.uint8)))

    def label_with_hints(self, lines: FlatLines, constraints: bytearray) -> FlatLines:
        """Favour each word that has an exact tag."""
        is_hint = np.repeat([bool(parse_tag_constraint(entry).exact_tag) for entry in lines.entries], 2)
        bonuses = _HINT_BONUS * (self._build_label_masks(lines) & is_hint[:, None])
        penalties = self._look_up(self._constraint_penalties, np.frombuffer(constraints, np.uint8))
        return self._label_lines(lines, penalties + self._look_up(bonuses, lines.targets))

    def complete_labels(self, lines: FlatLines, constraints: bytearray) -> FlatLines:
        """Keep the lines' own labels, and add what they leave unannotated."""
        softened = np.maximum(self._constraint_penalties, _OVERRIDDEN_CONSTRAINT_PENALTY)
        exclusions = np.where(self._build_label_masks(lines), 0, -np.inf)
        penalties = self._look_up(softened, np.frombuffer(constraints, np.uint8))
        return self._label_lines(lines, penalties + self._look_up(exclusions, lines.targets))

    def _build_label_masks(self, lines: FlatLines) -> NDArray[np.bool_]:
        return np.concatenate([parse_tag_constraint(entry).build_label_mask(self._tags) for entry in lines.entries])

    def _look_up(self, table: NDArray[np.floating], indices: NDArray[np.integer]) -> Tensor:
        device = self.model.device
        return torch.tensor(table, dtype=torch.float32, device=device)[torch.tensor(indices, device=device).long()]

    @torch.no_grad()
    def _label_lines(self, lines: FlatLines, penalties: Tensor) -> FlatLines:
        """The words are the legal path that agrees best with the soft targets, and have no low-confidence tags."""
        device, width = self.model.device, int(lines.lengths.max())
        rows, columns = pack_lines(lines.lengths, width, self.model.text_gap)
        shape = width, int(rows.max()) + 1
        cells = torch.from_numpy(expand_ranges(columns * shape[1] + rows, lines.lengths, shape[1])).to(device)

        def scatter_cells(values: Tensor) -> Tensor:
            packed = values.new_zeros(shape[0] * shape[1], *values.shape[1:])
            return packed.index_copy_(0, cells, values).unflatten(0, shape)

        def gather_cells(packed: Tensor) -> Tensor:
            return packed.flatten(0, 1)[cells]

        input_ids = torch.from_numpy(self._id_table.take(lines.code_points, mode="clip")).to(device)
        mask, penalties = scatter_cells(torch.ones_like(input_ids, dtype=torch.bool)), scatter_cells(penalties)
        emissions, auxiliary = self._run_model(scatter_cells(input_ids), mask)
        transitions = self.model.head.transitions.float()
        scores = compute_log_marginals(emissions + penalties, transitions, mask).clamp(min=-14)
        scores = scores.masked_fill(penalties.isinf(), -torch.inf)
        labels = gather_cells(find_best_labels(scores, torch.zeros_like(transitions), mask))
        top_scores, soft_labels = gather_cells(scores).topk(SOFT_RANKS)
        probabilities = torch.cat([top_scores.softmax(-1), gather_cells(auxiliary)], dim=-1)
        fields = torch.cat([soft_labels.short(), probabilities.half().view(torch.int16)], dim=-1)
        soft_targets = fields.cpu().numpy().view(SOFT_TARGET)[:, 0]
        return lines._replace(targets=labels.int().cpu().numpy(), entries=list(self._tags), soft_targets=soft_targets)

    def _run_model(self, input_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the emissions and the auxiliary probabilities, which are 0 for a model without those heads."""
        model = self.model
        budget = model.cpu_batch_characters if input_ids.is_cpu else _GPU_BATCH_CHARACTERS
        batches = zip(*(tensor.split(max(budget // len(mask), 1), dim=1) for tensor in (input_ids, mask)), strict=True)
        outputs = [model.apply_heads(model.compute_features(*batch).float()) for batch in batches]
        emission_parts, auxiliary_parts = zip(*outputs, strict=True)
        emissions = torch.cat(emission_parts, dim=1)
        if not model.config.auxiliary_heads:
            return emissions, emissions.new_zeros(*mask.shape, AUXILIARY_SIZE)
        return emissions, torch.cat(auxiliary_parts, dim=1)
