"""The loss of a batch."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ..core.characters import UNKNOWN_ID
from ..core.files import InputError
from ..core.tags import NAME_TAGS
from ..corpora.tag_constraint import UNANNOTATED, parse_tag_constraint
from ..model.crf import MessagePassing, compute_log_marginals, compute_negative_log_likelihood, pass_messages
from ..model.modeling_lac import LacModel
from .batches import Batch
from .bigram_table import BigramTable
from .data import TrainingCorpus
from .recipe import Recipe
from .teacher import MaskedLanguageLoss

# A wrong word costs once in the likelihood, but at each of its characters in these losses.
_SOFT_WEIGHT, _FINE_WEIGHT, _IMPORTANCE_WEIGHT = 0.7, 0.25, 0.07
_HARD_AUXILIARY_WEIGHT = 0.5
_MIN_LOG_MARGINAL = -25  # a soft label that the CRF cannot reach would otherwise overflow the gradient


class Task(NamedTuple):
    """What the characters of a corpus train: "soft" targets, or "labels" of a standard, "fine" or "importance"."""

    head: str
    standard: str = ""


class Objective(nn.Module):
    """The model, with the parts that serve training alone, such as an output layer for each other word standard."""

    def __init__(self, model: LacModel, corpora: Sequence[TrainingCorpus], recipe: Recipe) -> None:
        super().__init__()
        settings, self.model = recipe.training, model
        corpus_tasks = list(map(_get_task, corpora))
        self._tasks = list(dict.fromkeys(corpus_tasks))
        self._other_standards = list(dict.fromkeys(task.standard for task in self._tasks if task.standard))
        self.other_heads = nn.ModuleList(deepcopy(model.head) for _ in self._other_standards)
        self._freeze_unused_heads()
        bigram_embedding = getattr(model.encoder, "bigram_embedding", None)
        self.bigram_table = BigramTable(bigram_embedding) if bigram_embedding and settings.bigram_rate else None
        self.language_loss = MaskedLanguageLoss(recipe) if settings.masked_characters else None
        self.pass_messages: MessagePassing = pass_messages
        self._unknown_fraction = settings.unknown_characters

        # Each table has two rows for each entry of each corpus, and a last row for padding.
        entries = [
            (entry, task) for corpus, task in zip(corpora, corpus_tasks, strict=True) for entry in corpus.lines.entries
        ]
        label_masks = [
            parse_tag_constraint(entry if task.head == "labels" else UNANNOTATED).build_label_mask(model.config.tags)
            for entry, task in entries
        ]
        levels = [int(entry) if task.head == "importance" else 0 for entry, task in entries]
        # Viterbi favours one long name over a span with many other readings; a margin in training offsets that.
        continues_name = [is_inside and tag in NAME_TAGS for tag in model.config.tags for is_inside in (False, True)]
        tables = {
            "allowed_labels": np.concatenate([*label_masks, np.ones_like(label_masks[0][:1])]),
            "task_indices": np.append(np.repeat([self._tasks.index(task) for _, task in entries], 2), -1),
            "importance_levels": np.append(np.repeat(levels, 2), 0),
            "margins": np.float32(settings.name_margin) * np.array(continues_name),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.from_numpy(table), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        """The sum over the batch's lines."""
        input_ids, mask = batch.input_ids, batch.targets >= 0
        if self.training and self._unknown_fraction:
            is_unknown = torch.rand(mask.shape, device=mask.device) < self._unknown_fraction
            input_ids = input_ids.masked_fill(is_unknown, UNKNOWN_ID)
        if self.language_loss:
            features, loss = self.language_loss(self.model, input_ids, batch.targets)
        else:
            features, loss = self.model.compute_features(input_ids, mask), 0.0
        task_indices = self.get_buffer("task_indices")[batch.targets]
        for index, task in enumerate(self._tasks):
            loss = loss + self._compute_task_loss(task, features, batch, task_indices == index)
        return loss

    def store_bigram_table(self) -> None:
        """Update the model's int8 table, which evaluation and saving use."""
        if self.bigram_table:
            self.bigram_table.quantize_into(self.model.encoder.bigram_embedding)

    def _compute_task_loss(self, task: Task, features: Tensor, batch: Batch, mask: Tensor) -> Tensor:
        if task.head == "soft":
            return self._compute_soft_loss(features, batch, mask)
        if task.head == "fine":
            logits, is_first = self.model.fine_head(features)[..., 0].float(), (batch.targets % 2 == 0).float()
            return _HARD_AUXILIARY_WEIGHT * binary_cross_entropy_with_logits(logits, is_first, mask, reduction="sum")
        if task.head == "importance":
            levels = self.get_buffer("importance_levels")[batch.targets]
            losses = cross_entropy(self.model.importance_head(features).transpose(1, 2), levels, reduction="none")
            return _HARD_AUXILIARY_WEIGHT * (losses * mask).sum()
        head: Any = self.other_heads[self._other_standards.index(task.standard)] if task.standard else self.model.head
        emissions, allowed = head(features) + self.margins, self.get_buffer("allowed_labels")[batch.targets]
        return compute_negative_log_likelihood(emissions, head.transitions, mask, allowed, self.pass_messages).sum()

    def _compute_soft_loss(self, features: Tensor, batch: Batch, mask: Tensor) -> Tensor:
        """Other characters have weights of 0, and so do the auxiliary targets of a teacher without those heads."""
        model, (labels, weights, auxiliary) = self.model, batch.unpack_soft_targets()
        emissions = model.head(features) + self.margins
        log_marginals = compute_log_marginals(emissions, model.head.transitions, mask, self.pass_messages)
        loss = -_SOFT_WEIGHT * (log_marginals.gather(-1, labels).clamp(min=_MIN_LOG_MARGINAL) * weights).sum()
        if model.config.auxiliary_heads:
            fine, importance = auxiliary[..., :1], auxiliary[..., 1:]
            has_targets, fine_logits = importance.sum(-1, keepdim=True), model.fine_head(features).float()
            loss += _FINE_WEIGHT * binary_cross_entropy_with_logits(fine_logits, fine, has_targets, reduction="sum")
            loss -= _IMPORTANCE_WEIGHT * (model.importance_head(features).float().log_softmax(-1) * importance).sum()
        return loss

    def _freeze_unused_heads(self) -> None:
        """With several processes, every trainable weight must get a gradient."""
        model, heads = self.model, {task.head for task in self._tasks if not task.standard}
        model.head.requires_grad_(not heads.isdisjoint({"soft", "labels"}))
        if model.config.auxiliary_heads:
            model.fine_head.requires_grad_(not heads.isdisjoint({"soft", "fine"}))
            model.importance_head.requires_grad_(not heads.isdisjoint({"soft", "importance"}))
        elif auxiliary_heads := heads & {"fine", "importance"}:
            raise InputError(f"a corpus with head = {min(auxiliary_heads)!r} needs a model with auxiliary_heads = true")


def _get_task(corpus: TrainingCorpus) -> Task:
    if corpus.lines.soft_targets is not None:
        return Task("soft")
    return Task(corpus.settings.head, corpus.settings.standard if corpus.settings.head == "labels" else "")
