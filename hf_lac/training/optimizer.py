"""The optimizer and its learning rates."""

import torch

from .objective import Objective
from .recipe import TrainingSettings


def build_optimizer(objective: Objective, settings: TrainingSettings) -> torch.optim.Optimizer:
    """Checkpoints depend on the order of the parameter groups, and of the parameters within them."""
    model = objective.model
    embedding = list(model.get_input_embeddings().parameters())
    auxiliary_heads = [model.fine_head, model.importance_head] if model.config.auxiliary_heads else []
    heads = [weight for head in (model.head, objective.other_heads, *auxiliary_heads) for weight in head.parameters()]
    bigrams = list(objective.bigram_table.parameters()) if objective.bigram_table else []
    grouped = {*embedding, *heads, *bigrams}
    others = [weight for weight in objective.parameters() if weight not in grouped]
    groups = [
        (embedding, settings.embedding_rate, 0.0),
        (heads, settings.head_rate or settings.learning_rate, 0.0),
        (others, settings.learning_rate, settings.weight_decay),
        (bigrams, settings.bigram_rate, settings.weight_decay),
    ]
    parameter_groups = [
        {"params": [weight for weight in weights if weight.requires_grad], "peak_lr": rate, "weight_decay": decay}
        for weights, rate, decay in groups
        if weights
    ]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(parameter_groups)
    return torch.optim.AdamW(parameter_groups, betas=(0.9, 0.99), fused=True)


def compute_rate_factor(settings: TrainingSettings, step: int, step_count: int) -> float:
    """Warm up, hold, then decay linearly to zero over the last `decay_share` of the steps."""
    warmup = (step + 1) / max(settings.warmup_steps, 1)
    return min(1.0, warmup, (step_count - step) / max(settings.decay_share * step_count, 1))
