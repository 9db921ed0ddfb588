"""The CRF's message passing as one Triton kernel in each pass. A program handles 16 rows of one chain."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..model.crf import MESSAGE_FLOOR
from ..model.gru import sum_outer_products

MAX_LABEL_COUNT = 64
_BLOCK_ROWS = 16
_STAGE_COUNT = 3  # time steps whose inputs are being loaded at once


@torch.compiler.disable
def pass_fused_messages(potentials: Tensor, weights: Tensor, initial: Tensor, mask: Tensor) -> Tensor:
    """The same function as `crf.pass_messages`."""
    with torch.autocast(potentials.device.type, enabled=False):
        return _FusedMessages.apply(*(each.contiguous() for each in (potentials, weights, initial.float(), mask)))


class _FusedMessages(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, potentials: Tensor, weights: Tensor, initial: Tensor, mask: Tensor) -> Tensor:
        messages = torch.empty_like(potentials)
        _launch_kernel(_run_forward, potentials, weights, mask, messages, initial, MESSAGE_FLOOR)
        context.save_for_backward(potentials, weights, mask, messages)
        return messages

    @staticmethod
    def backward(context: Any, d_messages: Tensor) -> tuple[Tensor, Tensor, None, None]:
        d_potentials, alphas, d_outgoing = d_messages.new_empty(3, *d_messages.shape)
        _launch_kernel(_run_backward, *context.saved_tensors, d_messages.contiguous(), d_potentials, alphas, d_outgoing)
        return d_potentials, sum_outer_products(alphas.transpose(0, 1), d_outgoing.transpose(0, 1)), None, None


def _launch_kernel(kernel: Any, potentials: Tensor, *arguments: Tensor | float) -> None:
    length, chain_count, row_count, label_count = potentials.shape
    grid = triton.cdiv(row_count, _BLOCK_ROWS), chain_count
    kernel[grid](potentials, *arguments, length, row_count, label_count, MAX_LABEL_COUNT, _BLOCK_ROWS, _STAGE_COUNT)


@triton.jit
def _load_weights(
    weights: tl.tensor, sources: tl.tensor, destinations: tl.tensor, label_count: tl.constexpr
) -> tl.tensor:
    offsets = (tl.program_id(1) * label_count + sources) * label_count + destinations
    return tl.load(weights + offsets, (sources < label_count) & (destinations < label_count), 0.0)


@triton.jit
def _run_forward(
    potentials: tl.tensor,
    weights: tl.tensor,
    mask: tl.tensor,
    messages: tl.tensor,
    initial: tl.tensor,
    floor: tl.constexpr,
    length: tl.tensor,
    row_count: tl.tensor,
    label_count: tl.constexpr,
    block_size: tl.constexpr,
    block_rows: tl.constexpr,
    stage_count: tl.constexpr,
) -> None:
    chain, labels = tl.program_id(1), tl.arange(0, block_size)[None, :]
    rows = (tl.program_id(0) * block_rows + tl.arange(0, block_rows)).to(tl.int64)[:, None]
    matrix = _load_weights(weights, tl.arange(0, block_size)[:, None], labels, label_count)
    is_valid = (rows < row_count) & (labels < label_count)
    first_message = tl.load(initial + chain * label_count + labels, labels < label_count, 0.0) + floor
    message = tl.zeros((block_rows, block_size), tl.float32) + first_message
    for time in tl.range(length, num_stages=stage_count):
        cells = (time * tl.num_programs(1) + chain) * row_count + rows
        tl.store(messages + cells * label_count + labels, message, is_valid)
        alpha = message * tl.load(potentials + cells * label_count + labels, is_valid, 0.0)
        is_real = tl.load(mask + cells, rows < row_count, 0) != 0
        total = tl.where(rows < row_count, tl.sum(alpha, 1)[:, None], 1.0)
        outgoing = tl.dot(alpha / total, matrix, input_precision="tf32x3") + floor
        message = tl.where(is_real, outgoing, first_message)


@triton.jit
def _run_backward(
    potentials: tl.tensor,
    weights: tl.tensor,
    mask: tl.tensor,
    messages: tl.tensor,
    d_messages: tl.tensor,
    d_potentials: tl.tensor,
    alphas: tl.tensor,
    d_outgoing: tl.tensor,
    length: tl.tensor,
    row_count: tl.tensor,
    label_count: tl.constexpr,
    block_size: tl.constexpr,
    block_rows: tl.constexpr,
    stage_count: tl.constexpr,
) -> None:
    chain, labels = tl.program_id(1), tl.arange(0, block_size)[None, :]
    rows = (tl.program_id(0) * block_rows + tl.arange(0, block_rows)).to(tl.int64)[:, None]
    transposed = _load_weights(weights, labels, tl.arange(0, block_size)[:, None], label_count)
    is_valid = (rows < row_count) & (labels < label_count)
    d_next = tl.zeros((block_rows, block_size), tl.float32)
    for step in tl.range(length, num_stages=stage_count):
        cells = ((length - 1 - step) * tl.num_programs(1) + chain) * row_count + rows
        offsets = cells * label_count + labels
        message, potential = tl.load(messages + offsets, is_valid, 0.0), tl.load(potentials + offsets, is_valid, 0.0)
        d_next = tl.where(tl.load(mask + cells, rows < row_count, 0) != 0, d_next, 0.0)
        total = tl.where(rows < row_count, tl.sum(message * potential, 1)[:, None], 1.0)
        alpha = message * potential / total
        tl.store(alphas + offsets, alpha, is_valid)
        tl.store(d_outgoing + offsets, d_next, is_valid)
        d_alpha = tl.dot(d_next, transposed, input_precision="tf32x3")
        d_product = (d_alpha - tl.sum(d_alpha * alpha, 1)[:, None]) / total
        tl.store(d_potentials + offsets, d_product * message, is_valid)
        d_next = tl.load(d_messages + offsets, is_valid, 0.0) + d_product * potential
