"""The network up to the emissions, as in `model/gru.py`, with int8 states and weights.

A group of texts advances together, so that they share each load of the weights. Its characters are packed time-major
without padding: the rows from `step_offsets[step]` on hold that step of each text that is long enough.
"""

from typing import NamedTuple

import numpy as np
from numba import intp
from numpy.typing import NDArray

from ..core.model_format import hash_bigram
from .compilation import Bytes, Floats, Integers, compile_inline, compile_kernel, compile_subroutine
from .matmul import multiply_matrix
from .packing import INPUT_SCALE, PANEL_WIDTH, ROUNDING_OFFSET
from .simd import LANES, fast_tanh, load, precise_tanh, prefetch, store

_GROUP_SIZE = 8
_BLOCK_ROWS = 32  # rows whose input projections are computed at once
_hash_bigram = compile_inline(hash_bigram)


class GruWeights(NamedTuple):
    """Matrices are packed, and stacked by layer and then direction.

    The weights of the gates are halved, since sigmoid(x) = (1 + tanh(x / 2)) / 2.
    """

    row_of_code_point: NDArray[np.int32]
    character_projections: NDArray[np.int16]  # (direction, embedding row, column), with the first layer's bias
    character_scale: np.float32
    bigram_table: NDArray[np.int8]  # no columns if the model has no bigrams
    bigram_matrices: Bytes  # the first layer's input weights for the left and the right bigram
    input_matrices: Bytes  # from the second layer on
    gate_matrices: Bytes
    candidate_matrices: Bytes
    output_matrix: Bytes
    uses_precise_tanh: bool


class _PackedGroup(NamedTuple):
    step_offsets: Integers
    text_offsets: Integers  # this and the rest have an entry for each row: the offset of its character in the batch
    embedding_rows: Integers
    left_buckets: Integers
    right_buckets: Integers


class _Buffers(NamedTuple):
    projections: Floats  # for each row of a block: update gate, reset gate, candidate
    gates: Floats  # this and the rest have a row for each text
    candidates: Floats
    states: Floats
    quantized_states: Bytes
    quantized_reset_states: Bytes


@compile_kernel
def compute_emissions(code_points: NDArray[np.uint32], spans: Integers, weights: GruWeights) -> Floats:
    """Return the output layer's scores for each character. `spans` has each text's start and length, longest first."""
    size, group_size = weights.character_projections.shape[2] // 3, min(len(spans), _GROUP_SIZE)
    max_row_count, feature_count = group_size * spans[0, 1], 2 * max(size, weights.bigram_table.shape[1])
    emissions = np.empty((len(code_points), len(weights.output_matrix) * PANEL_WIDTH), np.float32)
    block_emissions = np.empty((_BLOCK_ROWS, emissions.shape[1]), np.float32)
    features = np.empty((2, max_row_count, feature_count), np.uint8)
    inputs, outputs = features[0], features[1]
    indices = np.empty((5, max_row_count + 1), np.int64)
    group = _PackedGroup(indices[0], indices[1], indices[2], indices[3], indices[4])
    buffers = _Buffers(
        np.empty((_BLOCK_ROWS, 3 * size), np.float32),
        np.empty((group_size, 2 * size), np.float32),
        np.empty((group_size, size), np.float32),
        np.empty((group_size, size), np.float32),
        np.empty((group_size, size), np.uint8),
        np.empty((group_size, size), np.uint8),
    )
    for first_text in range(0, len(spans), _GROUP_SIZE):
        step_count = spans[first_text, 1]
        row_count = _pack_group(code_points, spans[first_text : first_text + _GROUP_SIZE], weights, group)
        _embed_bigrams(group, row_count, weights.bigram_table, inputs)
        for sweep in range(len(weights.gate_matrices)):
            _run_sweep(inputs, group, step_count, weights, sweep, buffers, outputs)
            if sweep % 2:
                inputs, outputs = outputs, inputs
        _apply_output_layer(inputs, group, row_count, weights.output_matrix, block_emissions, emissions)
    return emissions


@compile_subroutine
def _pack_group(code_points: NDArray[np.uint32], spans: Integers, weights: GruWeights, group: _PackedGroup) -> int:
    """Fill `group`, and return its row count."""
    row, bucket_count = 0, len(weights.bigram_table)
    group.step_offsets[0] = 0
    for step in range(spans[0, 1]):
        for text in range(len(spans)):
            offset, length = spans[text, 0] + step, spans[text, 1]
            if step >= length:
                break
            embedding_row = _get_embedding_row(weights.row_of_code_point, code_points[offset])
            left = _get_embedding_row(weights.row_of_code_point, code_points[offset - 1]) if step > 0 else 0
            right = _get_embedding_row(weights.row_of_code_point, code_points[offset + 1]) if step + 1 < length else 0
            group.text_offsets[row], group.embedding_rows[row] = offset, embedding_row
            group.left_buckets[row] = _hash_bigram(left, embedding_row, bucket_count)
            group.right_buckets[row] = _hash_bigram(embedding_row, right, bucket_count)
            prefetch(weights.bigram_table, group.right_buckets[row], 0)
            row += 1
        group.step_offsets[step + 1] = row
    return row


@compile_inline
def _get_embedding_row(row_of_code_point: NDArray[np.int32], code_point: int) -> int:
    return intp(row_of_code_point[min(intp(code_point), len(row_of_code_point) - 1)])


@compile_subroutine
def _embed_bigrams(group: _PackedGroup, row_count: int, table: NDArray[np.int8], outputs: Bytes) -> None:
    size = table.shape[1]
    for row in range(row_count):
        for column in range(0, size, LANES):
            store(outputs, row, column, load(table, group.left_buckets[row], column) + ROUNDING_OFFSET)
            store(outputs, row, size + column, load(table, group.right_buckets[row], column) + ROUNDING_OFFSET)


@compile_subroutine
def _run_sweep(
    inputs: Bytes,
    group: _PackedGroup,
    step_count: int,
    weights: GruWeights,
    sweep: int,
    buffers: _Buffers,
    outputs: Bytes,
) -> None:
    """Run layer `sweep // 2` in direction `sweep % 2`, into that direction's half of `outputs`."""
    size, is_backward, offsets = buffers.states.shape[1], sweep % 2, group.step_offsets
    input_matrix = weights.bigram_matrices[sweep] if sweep < 2 else weights.input_matrices[sweep - 2]
    for text in range(len(buffers.states)):
        for column in range(0, size, LANES):
            store(buffers.states, text, column, 0)
            store(buffers.quantized_states, text, column, ROUNDING_OFFSET)

    block_steps = _BLOCK_ROWS // len(buffers.states)
    first_step = end_step = first_row = intp(0)  # of the block in `buffers.projections`
    for iteration in range(step_count):
        step = step_count - 1 - iteration if is_backward else iteration
        if not first_step <= step < end_step:
            first_step = max(step + 1 - block_steps, 0) if is_backward else step
            end_step = step + 1 if is_backward else min(step + block_steps, step_count)
            first_row = offsets[first_step]
            row_count = offsets[end_step] - first_row
            multiply_matrix(inputs, first_row, row_count, input_matrix, buffers.projections, iteration // block_steps)
            if sweep < 2:
                table, embedding_rows = weights.character_projections[sweep], group.embedding_rows[first_row:]
                _add_character_projections(table, weights.character_scale, embedding_rows, row_count, buffers)
        text_count = offsets[step + 1] - offsets[step]
        _compute_activations(weights, sweep, buffers, offsets[step] - first_row, text_count, step)
        _update_states(buffers, text_count, outputs, offsets[step], size * is_backward)


@compile_inline
def _add_character_projections(
    table: NDArray[np.int16], scale: np.float32, embedding_rows: Integers, row_count: int, buffers: _Buffers
) -> None:
    for row in range(row_count):
        embedding_row, later_embedding_row = embedding_rows[row], embedding_rows[min(row + 4, row_count - 1)]
        for column in range(0, table.shape[1], LANES):
            prefetch(table, later_embedding_row, column)
            projection = load(table, embedding_row, column) * scale
            store(buffers.projections, row, column, load(buffers.projections, row, column) + projection)


@compile_inline
def _compute_activations(
    weights: GruWeights, sweep: int, buffers: _Buffers, projection_row: int, text_count: int, step: int
) -> None:
    """Fill `buffers.gates`, in the range [-1, 1], and `buffers.candidates`."""
    gate_matrix, candidate_matrix = weights.gate_matrices[sweep], weights.candidate_matrices[sweep]
    size, zero = buffers.states.shape[1], intp(0)  # a literal 0 would compile the callees a second time
    multiply_matrix(buffers.quantized_states, zero, text_count, gate_matrix, buffers.gates, step)
    _apply_tanh(buffers.gates, text_count, buffers.projections, projection_row, zero, weights.uses_precise_tanh)
    for text in range(text_count):
        for column in range(0, size, LANES):
            reset, half_state = (
                load(buffers.gates, text, size + column),
                load(buffers.states, text, column) * (INPUT_SCALE / 2),
            )
            store(buffers.quantized_reset_states, text, column, reset * half_state + (half_state + ROUNDING_OFFSET))
    multiply_matrix(buffers.quantized_reset_states, zero, text_count, candidate_matrix, buffers.candidates, step)
    _apply_tanh(
        buffers.candidates, text_count, buffers.projections, projection_row, 2 * size, weights.uses_precise_tanh
    )


@compile_inline
def _apply_tanh(
    products: Floats, row_count: int, projections: Floats, first_row: int, first_column: int, is_precise: bool
) -> None:
    """Add `projections` to `products` and apply tanh. In a separate loop, its constants fit in 16 registers."""
    for row in range(row_count):
        for column in range(0, products.shape[1], LANES):
            value = load(products, row, column) + load(projections, first_row + row, first_column + column)
            store(products, row, column, precise_tanh(value) if is_precise else fast_tanh(value))


@compile_inline
def _update_states(buffers: _Buffers, text_count: int, outputs: Bytes, output_row: int, output_column: int) -> None:
    for text in range(text_count):
        for column in range(0, buffers.states.shape[1], LANES):
            update, state = load(buffers.gates, text, column) * 0.5 + 0.5, load(buffers.states, text, column)
            state = state + update * (load(buffers.candidates, text, column) - state)
            quantized = state * INPUT_SCALE + ROUNDING_OFFSET
            store(buffers.states, text, column, state)
            store(buffers.quantized_states, text, column, quantized)
            store(outputs, output_row + text, output_column + column, quantized)


@compile_subroutine
def _apply_output_layer(
    features: Bytes,
    group: _PackedGroup,
    total_row_count: int,
    matrix: Bytes,
    block_emissions: Floats,
    emissions: Floats,
) -> None:
    """Write the group's rows of `emissions`, which is in the order of the batch's text."""
    for first_row in range(0, total_row_count, _BLOCK_ROWS):
        row_count = min(_BLOCK_ROWS, total_row_count - first_row)
        multiply_matrix(features, first_row, row_count, matrix, block_emissions, first_row // _BLOCK_ROWS)
        for row in range(row_count):
            for column in range(0, emissions.shape[1], LANES):
                store(emissions, group.text_offsets[first_row + row], column, load(block_emissions, row, column))
