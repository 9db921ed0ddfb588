"""The method's GRU. Its reset gate acts before the recurrent product, so `torch.nn.GRU` is a different network.

Padding resets the state, so a row may hold several texts.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from .scan import scan


class BiGru(nn.Module):
    """Both directions of one layer. Weights are (direction, input, output); gates are update, reset, candidate."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.input_weight = nn.Parameter(torch.empty(2, input_size, 3 * hidden_size))
        self.gate_weight = nn.Parameter(torch.empty(2, hidden_size, 2 * hidden_size))
        self.candidate_weight = nn.Parameter(torch.empty(2, hidden_size, hidden_size))
        self.bias = nn.Parameter(torch.empty(2, 3 * hidden_size))
        self.run_fused_layer: Callable[[BiGru, Tensor, Tensor], Tensor] | None = None  # training on a GPU sets it

    def forward(self, inputs: Tensor, mask: Tensor, indices: Tensor | None = None) -> Tensor:
        """(time, batch, input) and (time, batch) -> (time, batch, 2 * hidden)

        Repeated inputs can be given once each, as (count, input), with their (time, batch) `indices`.
        """
        if self.run_fused_layer and self.training:
            return self.run_fused_layer(self, inputs if indices is None else inputs[indices], mask)
        if indices is None:
            directions = zip([inputs, inputs.flip(0)], self.input_weight.mT, self.bias, strict=True)
            projections = torch.stack([nn.functional.linear(*arguments) for arguments in directions])
        else:
            table = torch.baddbmm(self.bias[:, None], inputs.expand(2, -1, -1), self.input_weight).flatten(0, 1)
            projections = nn.functional.embedding(torch.stack([indices, indices.flip(0) + len(inputs)]), table)
        run_recurrence = _Recurrence.apply if projections.requires_grad else _run_inference_recurrence
        forward_states, backward_states = run_recurrence(
            projections,
            torch.stack([mask, mask.flip(0)])[..., None].to(projections.dtype),
            self.gate_weight.to(projections.dtype),
            self.candidate_weight.to(projections.dtype),
        ).unbind()
        return torch.cat([forward_states, backward_states.flip(0)], dim=-1)


def _run_inference_recurrence(
    projections: Tensor, mask: Tensor, gate_weight: Tensor, candidate_weight: Tensor
) -> Tensor:
    """Input projections (direction, time, batch, 3 * hidden) -> states (direction, time, batch, hidden)"""

    def advance_state(state: Tensor, projection: Tensor, step_mask: Tensor) -> tuple[Tensor, Tensor]:
        state = _compute_step(state, projection, step_mask, gate_weight, candidate_weight)[0]
        return state, state

    initial_state = projections.new_zeros(2, projections.shape[2], candidate_weight.shape[-1])
    return scan(advance_state, initial_state, projections.transpose(0, 1), mask.transpose(0, 1)).transpose(0, 1)


def compute_weight_gradients(
    previous: Iterable[Tensor], reset_states: Tensor, d_projections: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `gate_weight` and `candidate_weight`."""
    d_gates, d_candidates = d_projections.split(2 * reset_states.shape[-1], dim=-1)
    return sum_outer_products(previous, d_gates), sum_outer_products(reset_states, d_candidates)


def sum_outer_products(left: Iterable[Tensor], right: Tensor) -> Tensor:
    """(direction, time, batch, m) and (direction, time, batch, n) -> (direction, m, n)

    One product for each direction: a batched one would not divide its long inner axis among a GPU's processors.
    """
    return torch.stack(
        [first.flatten(0, 1).T @ second.flatten(0, 1) for first, second in zip(left, right, strict=True)]
    )


def _compute_step(
    state: Tensor, projection: Tensor, mask: Tensor, gate_weight: Tensor, candidate_weight: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the next state, update gate, reset gate and candidate; each is (direction, batch, hidden)."""
    size = candidate_weight.shape[-1]
    update, reset = torch.baddbmm(projection[..., : 2 * size], state, gate_weight).sigmoid_().chunk(2, dim=-1)
    candidate = torch.baddbmm(projection[..., 2 * size :], reset * state, candidate_weight).tanh_()
    return torch.lerp(state, candidate, update) * mask, update, reset, candidate


class _Recurrence(torch.autograd.Function):
    """Autograd would compute each weight's gradient in one small product for each time step."""

    @staticmethod
    def forward(context: Any, projections: Tensor, mask: Tensor, *weights: Tensor) -> Tensor:
        states = [projections.new_zeros(2, projections.shape[2], projections.shape[3] // 3)]
        context.gates = []
        for projection, step_mask in zip(projections.unbind(1), mask.unbind(1), strict=True):
            state, *gates = _compute_step(states[-1], projection, step_mask, *weights)
            states.append(state)
            context.gates.append(gates)
        history = torch.stack(states, dim=1)
        context.save_for_backward(history, mask, *weights)
        return history[:, 1:]

    @staticmethod
    def backward(context: Any, d_states: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        history, mask, gate_weight, candidate_weight = context.saved_tensors
        sigmoid_backward, tanh_backward = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward
        gate_transposed, candidate_transposed = gate_weight.mT.contiguous(), candidate_weight.mT.contiguous()
        previous, size = history[:, :-1], history.shape[-1]
        d_projections = previous.new_empty(*previous.shape[:-1], 3 * size)
        reset_states = torch.empty_like(previous)
        # Slicing and copying would cost as much as the arithmetic, so each step writes into views made in advance.
        sequences = previous, reset_states, mask, d_states, d_projections[..., : 2 * size], *d_projections.chunk(3, -1)
        steps = list(zip(context.gates, *(sequence.unbind(1) for sequence in sequences), strict=True))
        d_state = torch.zeros_like(history[:, 0])
        for gates, state, reset_state, step_mask, d_output, d_gates, d_update, d_reset, d_candidate in reversed(steps):
            update, reset, candidate = gates
            d_updated = d_state.add_(d_output).mul_(step_mask) * update
            tanh_backward.grad_input(d_updated, candidate, grad_input=d_candidate)
            d_reset_state = torch.bmm(d_candidate, candidate_transposed)
            sigmoid_backward.grad_input((candidate - state).mul_(d_state), update, grad_input=d_update)
            sigmoid_backward.grad_input(d_reset_state * state, reset, grad_input=d_reset)
            torch.mul(reset, state, out=reset_state)
            d_state.sub_(d_updated).addcmul_(d_reset_state, reset).baddbmm_(d_gates, gate_transposed)
        return d_projections, None, *compute_weight_gradients(previous, reset_states, d_projections)
