"""Quantization and memory layout of weight matrices.

A packed matrix has one row for each panel of 64 columns: the weights as (depth / 4, 64, 4) int8, then 64 scales and
64 biases as float32. The last panel is padded with zeros.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .compilation import Bytes, Floats
from .instruction_sets import CPU

PANEL_WIDTH = 64
PANEL_TRAILER_BYTES = 2 * 4 * PANEL_WIDTH
# The depth over which x86 without VNNI accumulates in int16. More saves instructions, but coarsens the weights.
CHUNK_DEPTH = 16
INPUT_SCALE = 127  # a GRU's state lies in [-1, 1], so one fixed scale serves every input
# Added to a scaled input before it is stored as a byte. The sum is positive, so truncation rounds it.
ROUNDING_OFFSET = 256.5 + CPU.zero_point
CACHE_LINE_BYTES = 64


def pack_matrix(weight: Floats, bias: Floats | float = 0, zero_point: int = CPU.zero_point) -> Bytes:
    """(depth, column) and (column,) -> (panel, byte). The depth is a multiple of CHUNK_DEPTH."""
    padding = (0, -weight.shape[1] % PANEL_WIDTH)
    weight, bias = np.pad(weight, [(0, 0), padding]), np.pad(np.broadcast_to(bias, weight.shape[1]), padding)
    depth, column_count = weight.shape
    panel_count = column_count // PANEL_WIDTH
    # An int16 sum takes two of every four weights of a chunk. With inputs up to 255, those of one sign may total 128.
    chunks = weight.reshape(depth // CHUNK_DEPTH, CHUNK_DEPTH // 4, 2, 2, column_count)
    step = np.where(weight.any(0), _compute_sum_bounds(chunks) / 127, 1).astype(np.float32)
    while (overflows := _compute_sum_bounds(np.rint(chunks / step)) > 128).any():
        step[overflows] *= 1.01
    quantized = np.rint(weight / step).astype(np.int8)
    scale = step / INPUT_SCALE
    offset = (bias - zero_point * scale * quantized.sum(0)).astype(np.float32)
    parts = [quantized.reshape(depth // 4, 4, panel_count, PANEL_WIDTH).transpose(2, 0, 3, 1), scale, offset]
    return np.hstack([np.ascontiguousarray(part).reshape(panel_count, -1).view(np.uint8) for part in parts])


def _compute_sum_bounds(chunks: Floats) -> Floats:
    """For each column, return the largest total of the weights of one sign that share an int16 sum."""
    return (abs(chunks).sum((1, 3)) + abs(chunks.sum((1, 3)))).max((0, 1), initial=0) / 2


def allocate_aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    byte_count = np.dtype(dtype).itemsize * int(np.prod(shape))
    memory = np.zeros(byte_count + CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[start : start + byte_count].view(dtype).reshape(shape)


def copy_aligned(array: NDArray[Any]) -> NDArray[Any]:
    copy = allocate_aligned(array.shape, array.dtype)
    copy[...] = array
    return copy
