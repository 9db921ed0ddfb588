"""The engine's matrix products on each instruction set, and its cache of compiled code."""

import errno
import json
import os

import numba
import numpy as np
import pytest
from llvmlite import binding, ir
from numba.core.caching import IndexDataCacheFile
from samples import SENTENCES, compute_agreement, run_python

from hf_lac.engine import instruction_sets
from hf_lac.engine.compilation import compile_kernel
from hf_lac.engine.linear_kernel import Int8LinearKernel
from hf_lac.engine.matmul import define_tile, emit_tile
from hf_lac.engine.packing import INPUT_SCALE, PANEL_WIDTH, pack_matrix

INSTRUCTION_SETS = {instruction_set.name: instruction_set for instruction_set in instruction_sets.INSTRUCTION_SETS}


def unpack_matrix(matrix, depth):
    panels = matrix[:, : depth * PANEL_WIDTH].view(np.int8).reshape(-1, depth // 4, PANEL_WIDTH, 4)
    scales = matrix[:, depth * PANEL_WIDTH : (depth + 4) * PANEL_WIDTH].copy().view(np.float32)
    return panels.transpose(1, 3, 0, 2).reshape(depth, -1) * scales.ravel() * INPUT_SCALE


def build_extreme_product(depth, column_count):
    """Return weights, and the inputs that maximize and minimize each column's sums."""
    weight = np.random.default_rng(0).standard_t(3, (depth, column_count)).astype(np.float32)
    weight[:, 0], weight[:, 1], weight[:, 2], weight[1:, 3] = 1, -1, 0, 0
    return weight, np.vstack([np.sign(weight.T), -np.sign(weight.T), np.ones((3, depth), np.float32)])


def test_linear_kernel_does_not_overflow():
    weight, inputs = build_extreme_product(256, 144)
    outputs = Int8LinearKernel(weight, weight[0], np.ones(256, np.float32))(inputs)
    quantized = unpack_matrix(pack_matrix(weight), 256)[:, :144]
    np.testing.assert_allclose(outputs, inputs @ quantized + weight[0], atol=0.001)
    assert (quantized - weight).std() < 0.04 * weight.std()


@pytest.mark.parametrize("name", INSTRUCTION_SETS)
def test_tiles_give_exact_sums(name):
    """Where this CPU lacks the instruction set, portable multiplications use its register and tile sizes."""
    cpu = INSTRUCTION_SETS[name]
    if not binding.get_host_cpu_features().get(name):
        cpu = cpu._replace(name="portable", zero_point=128, int16_intrinsics=())
    multiply_rows, multiply_row = define_tile(cpu, cpu.tile_rows, 64), define_tile(cpu, 1, 16)

    @numba.njit
    def multiply_all_rows(inputs, matrix, outputs, tile_rows):
        for row in range(0, 128, tile_rows):
            multiply_rows(inputs, row, matrix, 0, outputs, row)
        for column in range(0, 64, 16):
            multiply_row(inputs, 128, matrix, column, outputs, 128)

    weight, inputs = build_extreme_product(96, 64)
    matrix, outputs = pack_matrix(weight, weight[3], cpu.zero_point), np.empty((129, 64), np.float32)
    quantized_inputs = (inputs.astype(int) * INPUT_SCALE + cpu.zero_point).astype(np.uint8, order="C")
    multiply_all_rows(quantized_inputs, matrix, outputs, cpu.tile_rows)
    np.testing.assert_allclose(outputs, inputs[:129] @ unpack_matrix(matrix, 96) + weight[3], atol=0.001)


def test_baseline_target_gives_same_words(lac):
    """Without fused multiply-adds or dot products. Compiling takes seconds, so other targets test only their tiles."""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    program = """
import json, sys, hf_lac
from hf_lac.engine.instruction_sets import CPU
print(json.dumps([CPU.name, hf_lac.LAC().analyze(json.load(sys.stdin))]))
"""
    texts = [first + second for first in SENTENCES for second in SENTENCES]
    name, analyses = json.loads(run_python("-c", program, input=json.dumps(texts), env=environment))
    assert name == "portable"
    assert compute_agreement(analyses, lac.analyze(texts)) > 0.995  # the sums are equal; fused multiply-adds may differ


@pytest.mark.parametrize(
    ("name", "triple", "features", "instruction"),
    [
        ("avx512vnni", "x86_64-linux-gnu", "+avx512f,+avx512bw,+avx512vnni", "vpdpbusd"),
        ("avx512bw", "x86_64-linux-gnu", "+avx512f,+avx512bw", "vpmaddubsw"),
        ("avxvnni", "x86_64-linux-gnu", "+avx2,+fma,+avxvnni", "{vex}\tvpdpbusd"),
        ("dotprod", "aarch64-linux-gnu", "+neon,+dotprod", "sdot"),
        ("portable", "aarch64-linux-gnu", "+neon", "fmla"),
    ],
)
def test_tile_cross_compiles(name, triple, features, instruction):
    cpu = INSTRUCTION_SETS[name]
    module, pointer = ir.Module(), ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] + [pointer] * (1 + 2 * cpu.tile_rows))
    function = ir.Function(module, signature, "tile")
    builder = ir.IRBuilder(function.append_basic_block())
    depth, panel, *rows = function.args
    emit_tile(builder, cpu, rows[: cpu.tile_rows], panel, rows[cpu.tile_rows :], depth, 16)
    builder.ret_void()
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    parsed = binding.parse_assembly(str(module))
    parsed.verify()
    machine = binding.Target.from_triple(triple).create_target_machine(features=features)
    assert instruction in machine.emit_assembly(parsed)


@pytest.mark.parametrize(
    ("cpu_name", "extensions", "expected"),
    [("neoverse-n1", ["ASIMDDP"], "dotprod"), ("cortex-a72", [], "portable"), ("generic", ["ASIMDDP"], "portable")],
)
def test_arm_dot_product_is_detected(monkeypatch, cpu_name, extensions, expected):
    monkeypatch.setattr(instruction_sets.codegen, "get_host_cpu_features", lambda: "+crc,+fp-armv8,+neon")
    monkeypatch.setattr(binding, "get_host_cpu_name", lambda: cpu_name)
    monkeypatch.setattr(np, "show_config", lambda _: {"SIMD Extensions": {"baseline": ["ASIMD"], "found": extensions}})
    assert instruction_sets.detect_instruction_set().name == expected


@pytest.fixture
def cache_directory(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def run_new_kernel():
    """Compile or load a kernel as a new process would. Return whether it came from the cache."""

    @compile_kernel
    def add_one(value):
        return value + 1

    assert add_one(41) == 42
    return bool(add_one.stats.cache_hits)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("kept_fraction", [0, 0.5])
def test_truncated_cache_is_rebuilt(cache_directory, pattern, kept_fraction):
    assert [run_new_kernel(), run_new_kernel()] == [False, True]
    (path,) = cache_directory.rglob(pattern)
    os.truncate(path, int(path.stat().st_size * kept_fraction))
    assert [run_new_kernel(), run_new_kernel()] == [False, True]


def test_full_disk_only_disables_cache(cache_directory, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run_new_kernel()
    with monkeypatch.context() as full_disk:
        full_disk.setattr(IndexDataCacheFile, "_open_for_write", raise_disk_full)
        (index_path,) = cache_directory.rglob("*.nbi")
        os.truncate(index_path, 0)
        assert [run_new_kernel(), run_new_kernel()] == [False, False]
    assert [run_new_kernel(), run_new_kernel()] == [False, True]
