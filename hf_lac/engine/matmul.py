"""Products of int8 inputs with packed matrices, in tiles whose sums stay in registers."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .compilation import Bytes, Floats, compile_inline
from .instruction_sets import CPU, InstructionSet, emit_dot_products
from .packing import CHUNK_DEPTH, PANEL_TRAILER_BYTES, PANEL_WIDTH
from .simd import BYTE, FLOAT, INTEGER, LANES, broadcast_scalar, call_intrinsic, get_element_pointer


def _offset_pointer(builder: Any, pointer: Any, element_type: Any, *byte_offsets: Any) -> Any:
    pointer = builder.bitcast(pointer, BYTE.as_pointer())
    for offset in byte_offsets:
        pointer = builder.gep(pointer, [ir.IntType(64)(offset) if isinstance(offset, int) else offset])
    return builder.bitcast(pointer, element_type.as_pointer())


def _emit_chunk(
    builder: Any, cpu: InstructionSet, rows: list[Any], weights: Any, sums: list[list[Any]], depth: int
) -> None:
    """Add `depth` products to `sums`, which has a pointer for each register of columns and each of `rows`."""
    byte_vector, positions = ir.VectorType(BYTE, 4 * cpu.lane_count), range(0, depth, 4)

    def load_inputs(row: Any, position: int) -> Any:
        four_inputs = builder.load(_offset_pointer(builder, row, INTEGER, position), align=1)
        return builder.bitcast(broadcast_scalar(builder, four_inputs, cpu.lane_count), byte_vector)

    def load_weights(register: int, position: int) -> Any:
        offset = PANEL_WIDTH * position + byte_vector.count * register
        return builder.load(_offset_pointer(builder, weights, byte_vector, offset), align=1)

    inputs = [[load_inputs(row, position) for position in positions] for row in rows]
    for register, register_sums in enumerate(sums):
        for row_inputs, pointer in zip(inputs, register_sums, strict=True):
            operands = zip(row_inputs, (load_weights(register, position) for position in positions), strict=True)
            builder.store(emit_dot_products(builder, cpu, builder.load(pointer), operands), pointer)


def emit_tile(
    builder: Any, cpu: InstructionSet, inputs: list[Any], weights: Any, outputs: list[Any], depth: Any, width: int
) -> None:
    """Multiply the rows at the pointers `inputs` by `width` columns of a panel, into the rows at `outputs`."""
    integers, floats = ir.VectorType(INTEGER, cpu.lane_count), ir.VectorType(FLOAT, cpu.lane_count)
    index, offset = depth.type, partial(_offset_pointer, builder)
    columns = range(0, width, cpu.lane_count)
    sums = [[cgutils.alloca_once_value(builder, integers(None)) for _ in inputs] for _ in columns]
    chunk_depth = CHUNK_DEPTH if cpu.int16_intrinsics else 4
    with cgutils.for_range_slice(builder, index(0), depth, index(chunk_depth)) as (position, _):
        chunk_weights = offset(weights, BYTE, builder.mul(position, index(PANEL_WIDTH)))
        _emit_chunk(builder, cpu, [offset(row, BYTE, position) for row in inputs], chunk_weights, sums, chunk_depth)

    trailer = offset(weights, BYTE, builder.mul(depth, index(PANEL_WIDTH)))
    for column, register_sums in zip(columns, sums, strict=True):
        scale = builder.load(offset(trailer, floats, 4 * column), align=1)
        bias = builder.load(offset(trailer, floats, 4 * (PANEL_WIDTH + column)), align=1)
        for row, pointer in zip(outputs, register_sums, strict=True):
            value = builder.sitofp(builder.load(pointer), floats)
            value = call_intrinsic(builder, f"llvm.fmuladd.v{cpu.lane_count}f32", floats, value, scale, bias)
            builder.store(value, offset(row, floats, 4 * column), align=1)


def define_tile(cpu: InstructionSet, row_count: int, width: int) -> Any:
    """Return an intrinsic that multiplies `row_count` rows by `width` columns, which lie in one panel."""
    pass_width = min(width, cpu.accumulator_count // row_count * cpu.lane_count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        inputs, first_input, matrix, first_column, outputs, first_output = arguments
        input_type, matrix_type, output_type = signature.args[::2]
        index = first_column.type

        def get_rows(array_type: Any, array: Any, first_row: Any, *column: Any) -> list[Any]:
            rows = (builder.add(first_row, index(row)) for row in range(row_count))
            return [get_element_pointer(context, builder, array_type, array, row, *column) for row in rows]

        panel_bytes = builder.extract_value(context.make_array(matrix_type)(context, builder, matrix).shape, 1)
        depth = builder.udiv(builder.sub(panel_bytes, index(PANEL_TRAILER_BYTES)), index(PANEL_WIDTH))
        with cgutils.for_range_slice(builder, index(0), index(width), index(pass_width)) as (column_offset, _):
            column = builder.add(first_column, column_offset)
            panel, panel_column = builder.udiv(column, index(PANEL_WIDTH)), builder.urem(column, index(PANEL_WIDTH))
            weights = get_element_pointer(
                context, builder, matrix_type, matrix, panel, builder.mul(panel_column, index(4))
            )
            input_rows = get_rows(input_type, inputs, first_input)
            output_rows = get_rows(output_type, outputs, first_output, column)
            emit_tile(builder, cpu, input_rows, weights, output_rows, depth, pass_width)

    @intrinsic
    def multiply_tile(_: Any, inputs: Any, input_row: Any, matrix: Any, column: Any, outputs: Any, row: Any) -> Any:
        return types.void(inputs, types.intp, matrix, types.intp, outputs, types.intp), emit

    return multiply_tile


_TILE_ROWS = CPU.tile_rows
_multiply_rows_by_panel, _multiply_row_by_panel = (define_tile(CPU, rows, PANEL_WIDTH) for rows in (_TILE_ROWS, 1))
_multiply_rows_by_vector, _multiply_row_by_vector = (define_tile(CPU, rows, LANES) for rows in (_TILE_ROWS, 1))


@compile_inline
def multiply_matrix(inputs: Bytes, first_row: int, row_count: int, matrix: Bytes, outputs: Floats, parity: int) -> None:
    """Multiply `row_count` rows of `inputs` by the packed `matrix`, into the first rows of `outputs`.

    An odd `parity` reverses the order of the panels, to start with those that the previous call left in the cache.
    """
    tiled_count, panel_count = row_count - row_count % _TILE_ROWS, outputs.shape[1] // PANEL_WIDTH
    for panel in range(panel_count):
        column = PANEL_WIDTH * (panel_count - 1 - panel if parity % 2 else panel)
        for row in range(0, tiled_count, _TILE_ROWS):
            _multiply_rows_by_panel(inputs, first_row + row, matrix, column, outputs, row)
        for row in range(tiled_count, row_count):
            _multiply_row_by_panel(inputs, first_row + row, matrix, column, outputs, row)
    for column in range(panel_count * PANEL_WIDTH, outputs.shape[1], LANES):
        for row in range(0, tiled_count, _TILE_ROWS):
            _multiply_rows_by_vector(inputs, first_row + row, matrix, column, outputs, row)
        for row in range(tiled_count, row_count):
            _multiply_row_by_vector(inputs, first_row + row, matrix, column, outputs, row)
