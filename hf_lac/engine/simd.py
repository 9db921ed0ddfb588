"""A vector of 16 floats for Numba kernels. LLVM maps it to whatever registers the CPU has."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 16
FLOAT, INTEGER, BYTE = ir.FloatType(), ir.IntType(32), ir.IntType(8)
FLOATS, INTEGERS = ir.VectorType(FLOAT, LANES), ir.VectorType(INTEGER, LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, FLOATS)


_VECTOR = _VectorType()


def call_intrinsic(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def shuffle_lanes(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INTEGER, len(lanes)), list(lanes)))


def broadcast_scalar(builder: Any, value: Any, lanes: int = LANES) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, INTEGER(0))
    return shuffle_lanes(builder, single, single, [0] * lanes)


def get_element_pointer(context: Any, builder: Any, array_type: Any, array: Any, *indices: Any) -> Any:
    """Index a contiguous array without bounds checks. Missing trailing indices are zero."""
    padded = [*indices, *[cgutils.intp_t(0)] * (array_type.ndim - len(indices))]
    view = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, view, padded)


def _build_constant(value: float) -> Any:
    return FLOATS([value] * LANES)


def _convert_to_vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        value
        if numba_type == _VECTOR
        else broadcast_scalar(builder, context.cast(builder, value, numba_type, types.float32))
        for numba_type, value in zip(signature.args, arguments, strict=True)
    ]


def _build_lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt `emit(builder, *vectors)` to Numba's lowering signature. Scalar arguments are broadcast."""
    return lambda context, builder, *call: emit(builder, *_convert_to_vectors(context, builder, *call))


def _define_unary(emit: Callable[..., Any], result: Any = _VECTOR) -> Any:
    return intrinsic(lambda _, value: (result(value), _build_lowering(emit)))


def _define_binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, left, right: (_VECTOR(left, right), _build_lowering(emit)))


class _ArithmeticTemplate(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        return _VECTOR(*arguments) if _VECTOR in arguments else None


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    infer_global(function)(_ArithmeticTemplate)
    lowering = _build_lowering(
        lambda builder, left, right: getattr(builder, instruction)(left, right, flags=["contract"])
    )
    for operands in [(_VECTOR, _VECTOR), (_VECTOR, types.Number), (types.Number, _VECTOR)]:
        lower_builtin(function, *operands)(lowering)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Load a vector from an array of float32 or of signed integers."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        vector = builder.load(
            builder.bitcast(get_element_pointer(context, builder, array, *arguments), stored.as_pointer()), align=1
        )
        return vector if stored == FLOATS else builder.sitofp(vector, FLOATS)

    return _VECTOR(array, types.intp, types.intp), emit


@intrinsic
def load_scalar(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Return `array[row, column]` without the check for negative indices."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(get_element_pointer(context, builder, array, *arguments))

    return array.dtype(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Store a vector in an array of float32 or, truncated modulo 256, in an array of bytes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value = _convert_to_vectors(context, builder, types.void(vector), arguments[3:])[0]
        if array.dtype != types.float32:
            value = builder.trunc(builder.fptosi(value, INTEGERS), ir.VectorType(BYTE, LANES))
        pointer = get_element_pointer(context, builder, array, *arguments[:3])
        builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)

    return types.void(array, types.intp, types.intp, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start to load the cache line of `array[row, column]` into the L2 cache."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointer = builder.bitcast(get_element_pointer(context, builder, array, *arguments), BYTE.as_pointer())
        is_write, locality, is_data = map(INTEGER, (0, 2, 1))
        call_intrinsic(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, is_write, locality, is_data)

    return types.void(array, types.intp, types.intp), emit


@intrinsic
def select_lanes(_: Any, vector: Any, threshold: Any) -> Any:
    """Return a bit mask of the lanes that are not below `threshold`."""

    def emit(builder: Any, vector: Any, threshold: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_unordered(">=", vector, threshold), ir.IntType(LANES))
        return builder.zext(mask, cgutils.intp_t)

    return types.intp(vector, threshold), _build_lowering(emit)


def _emit_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _emit_minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _emit_clamp(builder: Any, value: Any, limit: float) -> Any:
    return _emit_minimum(builder, _emit_maximum(builder, value, _build_constant(-limit)), _build_constant(limit))


def _emit_polynomial(builder: Any, value: Any, *coefficients: float) -> Any:
    result = _build_constant(coefficients[0])
    for coefficient in coefficients[1:]:
        result = call_intrinsic(builder, "llvm.fmuladd.v16f32", FLOATS, result, value, _build_constant(coefficient))
    return result


def _emit_fast_tanh(builder: Any, value: Any) -> Any:
    """A minimax rational function. The error is below 0.003, which is less than that of rounding a state to int8."""
    denominator = call_intrinsic(builder, "llvm.fmuladd.v16f32", FLOATS, value, value, _build_constant(2.79861))
    slope = builder.fadd(builder.fdiv(_build_constant(2.41632), denominator), _build_constant(0.126554))
    return _emit_clamp(builder, builder.fmul(value, slope), 1)


def _emit_precise_tanh(builder: Any, value: Any) -> Any:
    """Lambert's continued fraction, clamped where it reaches 1. The error is below 0.0001."""
    value = _emit_clamp(builder, value, 4.97)
    square = builder.fmul(value, value)
    numerator = builder.fmul(value, _emit_polynomial(builder, square, 1, 378, 17325, 135135))
    return builder.fdiv(numerator, _emit_polynomial(builder, square, 28, 3150, 62370, 135135))


def _emit_exp(builder: Any, value: Any) -> Any:
    """Valid for `value` <= 0. Below -40 the result is 0, since subnormal products are slow on some CPUs."""
    binary = builder.fmul(_emit_maximum(builder, value, _build_constant(-40)), _build_constant(1.4426950409))
    exponent = builder.fptosi(builder.fadd(binary, _build_constant(127.5)), INTEGERS)
    fraction = builder.fsub(binary, builder.fsub(builder.sitofp(exponent, FLOATS), _build_constant(127)))
    power = builder.bitcast(builder.shl(exponent, INTEGERS([23] * LANES)), FLOATS)
    series = _emit_polynomial(builder, fraction, 0.0013334, 0.0096181, 0.0555041, 0.2402265, 0.6931472, 1)
    return builder.select(
        builder.fcmp_ordered(">", value, _build_constant(-40)), builder.fmul(power, series), _build_constant(0)
    )


def _define_reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        while (count := vector.type.count) > 1:
            halves = (
                shuffle_lanes(builder, vector, vector, range(start, start + count // 2)) for start in (0, count // 2)
            )
            vector = combine(builder, *halves)
        return builder.extract_element(vector, INTEGER(0))

    return _define_unary(emit, types.float32)


fill_vector = _define_unary(lambda _, vector: vector)
fast_tanh = _define_unary(_emit_fast_tanh)
precise_tanh = _define_unary(_emit_precise_tanh)
exp = _define_unary(_emit_exp)
reduce_sum = _define_reduction(ir.IRBuilder.fadd)
reduce_max = _define_reduction(_emit_maximum)
maximum = _define_binary(_emit_maximum)
minimum = _define_binary(_emit_minimum)
