"""The GRU's recurrence as one Triton kernel in each pass, in place of a dozen kernels for each time step.

A program handles 16 rows of one direction, and keeps the recurrent weights in shared memory. Both directions
read and write the same time-major tensors, so nothing is reversed or concatenated.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn.functional import linear

from ..model.gru import BiGru, compute_weight_gradients

MAX_HIDDEN_SIZE = 128  # larger weights do not fit in shared memory
_BLOCK_ROWS = 16
_STAGE_COUNT = 3  # time steps whose inputs are being loaded at once


@torch.compiler.disable
def run_fused_layer(layer: BiGru, inputs: Tensor, mask: Tensor) -> Tensor:
    """The same function as `BiGru.forward`."""
    projections = linear(inputs, layer.input_weight.mT.flatten(0, 1), layer.bias.flatten()).unflatten(-1, (2, -1))
    weights = (weight.to(projections.dtype) for weight in (layer.gate_weight, layer.candidate_weight))
    return _FusedRecurrence.apply(*(each.contiguous() for each in (projections, mask, *weights))).flatten(2)


class _FusedRecurrence(torch.autograd.Function):
    """Input projections (time, batch, direction, 3 * hidden) -> states (time, batch, direction, hidden)"""

    @staticmethod
    def forward(context: Any, projections: Tensor, mask: Tensor, *weights: Tensor) -> Tensor:
        length, row_count, size = *mask.shape, projections.shape[3] // 3
        history, gates = projections.new_empty(length + 2, row_count, 2, size), torch.empty_like(projections)
        history[:: length + 1] = 0  # the initial state of each direction
        _launch_kernel(_run_forward, mask, *weights, history, gates, projections)
        context.save_for_backward(mask, *weights, history, gates)
        return history[1:-1]

    @staticmethod
    def backward(context: Any, d_states: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        *_, history, gates = context.saved_tensors
        d_projections, reset_states = torch.empty_like(gates), d_states.new_empty(d_states.shape)
        _launch_kernel(_run_backward, *context.saved_tensors, d_states.contiguous(), d_projections, reset_states)
        previous = history[:-2, :, 0], history[2:, :, 1]
        d_weights = compute_weight_gradients(previous, reset_states.movedim(2, 0), d_projections.movedim(2, 0))
        return d_projections, None, *d_weights


def _launch_kernel(kernel: Any, mask: Tensor, gate_weight: Tensor, *tensors: Tensor) -> None:
    length, row_count, size = *mask.shape, gate_weight.shape[1]
    block_size = max(triton.next_power_of_2(size), 16)
    grid, sizes = (triton.cdiv(row_count, _BLOCK_ROWS), 2), (length, row_count, size, block_size, _BLOCK_ROWS)
    kernel[grid](mask, gate_weight, *tensors, *sizes, _STAGE_COUNT, num_warps=block_size // 16)


@triton.jit
def _load_weights(
    gate_weight: tl.tensor, candidate_weight: tl.tensor, inputs: tl.tensor, outputs: tl.tensor, size: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """Return this direction's update, reset and candidate matrices, indexed by `inputs` and `outputs`."""
    is_valid, weight_rows = (inputs < size) & (outputs < size), tl.program_id(1) * size + inputs
    gates = gate_weight + weight_rows * 2 * size + outputs
    candidates = candidate_weight + weight_rows * size + outputs
    return tl.load(gates, is_valid, 0.0), tl.load(gates + size, is_valid, 0.0), tl.load(candidates, is_valid, 0.0)


@triton.jit
def _run_forward(
    mask: tl.tensor,
    gate_weight: tl.tensor,
    candidate_weight: tl.tensor,
    history: tl.tensor,
    gates: tl.tensor,
    projections: tl.tensor,
    length: tl.tensor,
    row_count: tl.tensor,
    size: tl.constexpr,
    block_size: tl.constexpr,
    block_rows: tl.constexpr,
    stage_count: tl.constexpr,
) -> None:
    direction, units = tl.program_id(1), tl.arange(0, block_size)[None, :]
    rows = (tl.program_id(0) * block_rows + tl.arange(0, block_rows)).to(tl.int64)[:, None]
    inputs = tl.arange(0, block_size)[:, None]
    update_matrix, reset_matrix, candidate_matrix = _load_weights(gate_weight, candidate_weight, inputs, units, size)
    is_valid = (rows < row_count) & (units < size)
    state = tl.zeros((block_rows, block_size), tl.float32)
    for step in tl.range(length, num_stages=stage_count):
        characters = (step + direction * (length - 1 - 2 * step)) * row_count + rows
        cells = 2 * characters + direction
        offsets = cells * 3 * size + units
        update_input = tl.load(projections + offsets, is_valid, 0.0)
        reset_input = tl.load(projections + offsets + size, is_valid, 0.0)
        candidate_input = tl.load(projections + offsets + 2 * size, is_valid, 0.0)
        is_real = tl.load(mask + characters, rows < row_count, 0).to(tl.float32)
        update = tl.sigmoid(tl.dot(state.to(update_matrix.dtype), update_matrix) + update_input)
        reset = tl.sigmoid(tl.dot(state.to(reset_matrix.dtype), reset_matrix) + reset_input)
        activation = tl.dot((reset * state).to(candidate_matrix.dtype), candidate_matrix) + candidate_input
        candidate = 2 * tl.sigmoid(2 * activation) - 1
        state = (state + update * (candidate - state)) * is_real
        tl.store(history + (cells + 2 * row_count) * size + units, state, is_valid)
        tl.store(gates + offsets, update, is_valid)
        tl.store(gates + offsets + size, reset, is_valid)
        tl.store(gates + offsets + 2 * size, candidate, is_valid)


@triton.jit
def _run_backward(
    mask: tl.tensor,
    gate_weight: tl.tensor,
    candidate_weight: tl.tensor,
    history: tl.tensor,
    gates: tl.tensor,
    d_states: tl.tensor,
    d_projections: tl.tensor,
    reset_states: tl.tensor,
    length: tl.tensor,
    row_count: tl.tensor,
    size: tl.constexpr,
    block_size: tl.constexpr,
    block_rows: tl.constexpr,
    stage_count: tl.constexpr,
) -> None:
    direction, units = tl.program_id(1), tl.arange(0, block_size)[None, :]
    rows = (tl.program_id(0) * block_rows + tl.arange(0, block_rows)).to(tl.int64)[:, None]
    outputs = tl.arange(0, block_size)[:, None]  # the matrices are loaded transposed
    update_matrix, reset_matrix, candidate_matrix = _load_weights(gate_weight, candidate_weight, units, outputs, size)
    is_valid = (rows < row_count) & (units < size)
    d_state = tl.zeros((block_rows, block_size), tl.float32)
    for step in tl.range(length, num_stages=stage_count):
        characters = (step + (1 - direction) * (length - 1 - 2 * step)) * row_count + rows
        cells = 2 * characters + direction
        offsets = cells * 3 * size + units
        previous = tl.load(history + (cells + 4 * direction * row_count) * size + units, is_valid, 0.0).to(tl.float32)
        update = tl.load(gates + offsets, is_valid, 0.0).to(tl.float32)
        reset = tl.load(gates + offsets + size, is_valid, 0.0).to(tl.float32)
        candidate = tl.load(gates + offsets + 2 * size, is_valid, 0.0).to(tl.float32)
        is_real = tl.load(mask + characters, rows < row_count, 0).to(tl.float32)
        d_state = (d_state + tl.load(d_states + cells * size + units, is_valid, 0.0)) * is_real
        d_candidate = (d_state * update * (1 - candidate * candidate)).to(candidate_matrix.dtype)
        d_update = (d_state * (candidate - previous) * update * (1 - update)).to(update_matrix.dtype)
        d_reset_state = tl.dot(d_candidate, candidate_matrix)
        d_reset = (d_reset_state * previous * reset * (1 - reset)).to(reset_matrix.dtype)
        d_state = d_state * (1 - update) + d_reset_state * reset
        d_state += tl.dot(d_update, update_matrix) + tl.dot(d_reset, reset_matrix)
        tl.store(d_projections + offsets, d_update, is_valid)
        tl.store(d_projections + offsets + size, d_reset, is_valid)
        tl.store(d_projections + offsets + 2 * size, d_candidate, is_valid)
        tl.store(reset_states + cells * size + units, reset * previous, is_valid)
