"""Each CPU's instructions for int8 dot products. The integer sums are identical on all of them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba.core import codegen, config

from .simd import INTEGER, call_intrinsic, shuffle_lanes


class InstructionSet(NamedTuple):
    name: str
    lane_count: int  # int32 sums in a register
    tile_rows: int  # a tile's sums stay in registers
    accumulator_count: int
    zero_point: int  # the byte that encodes an input of 0: x86 multiplies unsigned by signed, Arm signed by signed
    # x86 without VNNI has one intrinsic that multiplies bytes into int16, and one that adds int16 pairs into int32.
    int16_intrinsics: tuple[str, ...] = ()


# Fastest first. With 16 registers, int16 sums are fastest in a tile of one row, which spills nothing.
INSTRUCTION_SETS = [
    InstructionSet("avx512vnni", 16, 4, 16, 128),
    InstructionSet("avx512bw", 16, 2, 8, 128, ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512")),
    InstructionSet("avxvnni", 8, 4, 8, 128),
    InstructionSet("avx2", 8, 1, 8, 128, ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd")),
    InstructionSet("ssse3", 4, 1, 8, 128, ("llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.sse2.pmadd.wd")),
    InstructionSet("dotprod", 4, 4, 16, 0),
    InstructionSet("portable", 4, 2, 8, 128),
]


def detect_instruction_set() -> InstructionSet:
    features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    supported = {"portable", *(feature[1:] for feature in features.split(",") if feature.startswith("+"))}
    # LLVM never lists Arm's dot product, but compiles it for a CPU that it knows by name.
    if config.CPU_NAME is config.CPU_FEATURES is None and binding.get_host_cpu_name() != "generic":
        extensions = np.show_config("dicts")["SIMD Extensions"]
        if "ASIMDDP" in extensions.get("baseline", []) + extensions.get("found", []):
            supported.add("dotprod")
    return next(candidate for candidate in INSTRUCTION_SETS if candidate.name in supported)


CPU = detect_instruction_set()


def emit_dot_products(builder: Any, cpu: InstructionSet, sums: Any, operands: Iterable[tuple[Any, Any]]) -> Any:
    """Add to each lane of `sums` the products of that lane's bytes, for each (inputs, weights) in `operands`."""
    if not cpu.int16_intrinsics:
        for inputs, weights in operands:
            sums = _emit_int32_dot_product(builder, cpu, sums, inputs, weights)
        return sums
    multiply_bytes, add_pairs = cpu.int16_intrinsics
    int16_vector = ir.VectorType(ir.IntType(16), 2 * cpu.lane_count)
    products = int16_vector(None)
    for inputs, weights in operands:
        products = builder.add(products, call_intrinsic(builder, multiply_bytes, int16_vector, inputs, weights))
        # Empty assembly keeps LLVM from reassociating the additions, which would spill registers.
        products = builder.asm(ir.FunctionType(int16_vector, [int16_vector]), "", "=v,0", [products], side_effect=True)
    ones = int16_vector([1] * int16_vector.count)
    return builder.add(sums, call_intrinsic(builder, add_pairs, sums.type, products, ones))


def _emit_int32_dot_product(builder: Any, cpu: InstructionSet, sums: Any, inputs: Any, weights: Any) -> Any:
    if cpu.name.endswith("vnni"):
        name = f"llvm.x86.avx512.vpdpbusd.{32 * cpu.lane_count}"
        return call_intrinsic(builder, name, sums.type, sums, inputs, weights)
    if cpu.name == "dotprod":
        return call_intrinsic(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, inputs, weights)
    wide = ir.VectorType(INTEGER, 4 * cpu.lane_count)
    products = builder.mul(builder.zext(inputs, wide), builder.sext(weights, wide))
    for _ in range(2):
        halves = (shuffle_lanes(builder, products, products, range(odd, products.type.count, 2)) for odd in (0, 1))
        products = builder.add(*halves)
    return builder.add(sums, products)
