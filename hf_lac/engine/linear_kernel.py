"""A float32 linear layer that multiplies in int8."""

import numpy as np
from numba import intp

from .compilation import Bytes, Floats, compile_kernel, compile_subroutine
from .matmul import multiply_matrix
from .packing import CHUNK_DEPTH, INPUT_SCALE, ROUNDING_OFFSET, copy_aligned, pack_matrix
from .simd import LANES, fill_vector, load, maximum, reduce_max, store

_BLOCK_ROWS = 32  # rows whose inputs and outputs stay in the cache


class Int8LinearKernel:
    """Computes `inputs @ weight + bias`. Each input row has its own scale, so no result depends on the batch.

    Each input feature is multiplied by its entry of `input_scales` before quantization, and its weights are divided.
    """

    def __init__(self, weight: Floats, bias: Floats, input_scales: Floats) -> None:
        self._matrix = copy_aligned(pack_matrix(weight / input_scales[:, None]))
        self._bias, self._input_scales = bias[None], input_scales[None]

    @staticmethod
    def supports_shape(input_size: int, output_size: int) -> bool:
        return input_size % CHUNK_DEPTH == output_size % LANES == 0

    def __call__(self, inputs: Floats) -> Floats:
        return _apply_linear(np.ascontiguousarray(inputs), self._input_scales, self._matrix, self._bias)


@compile_kernel
def _apply_linear(inputs: Floats, input_scales: Floats, matrix: Bytes, bias: Floats) -> Floats:
    outputs = np.empty((len(inputs), bias.shape[1]), np.float32)
    quantized, magnitudes = np.empty((_BLOCK_ROWS, inputs.shape[1]), np.uint8), np.empty(_BLOCK_ROWS, np.float32)
    for first_row in range(0, len(inputs), _BLOCK_ROWS):
        block = outputs[first_row : first_row + _BLOCK_ROWS]
        for row in range(len(block)):
            magnitudes[row] = _quantize_row(inputs, first_row + row, input_scales, quantized, row)
        multiply_matrix(quantized, intp(0), len(block), matrix, block, first_row // _BLOCK_ROWS)
        for row in range(len(block)):
            for column in range(0, block.shape[1], LANES):
                store(block, row, column, load(block, row, column) * magnitudes[row] + load(bias, 0, column))
    return outputs


@compile_subroutine
def _quantize_row(inputs: Floats, row: int, input_scales: Floats, outputs: Bytes, output_row: int) -> np.float32:
    """Return the row's largest magnitude, which is encoded as INPUT_SCALE."""
    magnitudes = fill_vector(1e-6)
    for column in range(0, inputs.shape[1], LANES):
        value = load(inputs, row, column) * load(input_scales, 0, column)
        magnitudes = maximum(magnitudes, maximum(value, 0 - value))
    magnitude = reduce_max(magnitudes)
    for column in range(0, inputs.shape[1], LANES):
        value = load(inputs, row, column) * load(input_scales, 0, column)
        store(outputs, output_row, column, value * (INPUT_SCALE / magnitude) + ROUNDING_OFFSET)
    return magnitude
