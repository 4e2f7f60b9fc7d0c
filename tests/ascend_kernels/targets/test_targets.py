import random
import subprocess
import sys
from contextlib import suppress
from itertools import product
from math import ceil
from types import SimpleNamespace

import pytest

from ascend_kernels.columns import Columns
from ascend_kernels.config import FIELDS, to_records
from ascend_kernels.emit.program import Program
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC, default_target, find_kernel, kernels_for
from ascend_kernels.targets.catlass import schedulers
from hwmodel.chips.loading import load_chip
from hwmodel.support.errors import InputError


def problem_of(**options):
    return make_problem(**{"m": 1000, "k": 2048, "n": 3072} | options)


def every_kind_of_problem():
    extras = [{}, {"bias": True}, {"relu": True}, {"scale": "tensor"}, {"batch": 3}, {"epilogue": "gelu"}]
    extras += [{"scale": "channel", "bias": True}, {"trans_a": True, "trans_b": False}, {"m": 1}]
    for chip in ("950pr", "910b3"):
        for dtype, extra in product(load_chip(chip).types, extras):
            with suppress(InputError):
                yield problem_of(chip=chip, dtype=dtype, **extra)


def test_every_problem_has_kernels_with_distinct_names_and_legal_baselines():
    for problem in every_kind_of_problem():
        assert 1 <= len(kernels_for(problem)) <= 7
        kernels = kernels_for(problem, "any")
        assert [find_kernel(problem, kernel.name) for kernel in kernels] == list(kernels)
        for kernel in kernels:
            if config := kernel.default(problem):
                assert kernel.broken_rules(problem, config) == [], (problem, kernel.name)
                assert kernel.tiling_data(problem, config)


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ({}, "cann-samples"),
        ({"dtype": "hif8"}, "cann-samples"),
        ({"dtype": "int8"}, "cann-samples"),
        ({"dtype": "mxfp8_e5m2"}, "catlass"),
        ({"dtype": "fp16"}, "catlass"),
        ({"dtype": "bf16", "chip": "910b2"}, "catlass"),
        ({"dtype": "tf32", "chip": "910b2"}, "catlass"),
        ({"bias": True}, "catlass"),
        ({"dtype": "int8", "scale": "channel"}, "catlass"),
        ({"batch": 2}, "pypto"),
        ({"dtype": "int4", "chip": "910b2"}, "ascendc"),
        ({"epilogue": "silu"}, "any"),
        ({"batch": 2, "k": 65536}, "any"),
    ],
)
def test_default_target(options, target):
    assert default_target(problem_of(**options)) == target


def test_the_vendors_programs():
    assert [kernel.executable(problem_of()) for kernel in kernels_for(problem_of())] == [
        f"quant_matmul_mxfp8_{name}"
        for name in ("swat", "swat_4_buffer", "a_full_load", "k_tail_stepwise_copyout", "swat_weight_nz")
    ]
    for options, executables in [
        ({"dtype": "bf16"}, ["matmul_a16w16_swat", "matmul_a16w16_streamk"]),
        ({"dtype": "tf32"}, ["matmul_a32w32_swat", "matmul_a32w32_streamk"]),
        ({"dtype": "int8"}, ["quant_matmul_int8"]),
        ({"dtype": "hif8"}, ["quant_matmul_hifp8_tt"]),
        ({"dtype": "hif8", "scale": "channel"}, ["quant_matmul_hifp8_tc"]),
    ]:
        problem = problem_of(**options)
        assert [kernel.executable(problem) for kernel in kernels_for(problem)] == executables


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda: kernels_for(problem_of(), "catlas"), "did you mean 'catlass'"),
        (lambda: kernels_for(problem_of(bias=True), "cann-samples"), "it has no fp32 bias; try target catlass"),
        (lambda: kernels_for(problem_of(dtype="bf16", chip="910b3"), "cann-samples"), "no build for Ascend910B3;"),
        (lambda: find_kernel(problem_of(), "swatt"), "did you mean 'swat'"),
        (lambda: find_kernel(problem_of(), "swat", "catlass"), "unknown catlass kernel 'swat'"),
        (lambda: find_kernel(problem_of(dtype="mxfp4"), "k_tail_stepwise_copyout"), "no mxfp4 inputs"),
    ],
)
def test_refusals_name_the_cause(ask, words):
    with pytest.raises(InputError, match=words):
        ask()


def test_generic_kernel_fixes_nothing():
    assert list(GENERIC.tunes) == list(FIELDS)
    assert GENERIC in kernels_for(problem_of(), "any")
    assert GENERIC not in kernels_for(problem_of())


def test_targets_load_without_the_compiler():
    code = "import sys, ascend_kernels.targets; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_mstuners_documented_range_holds_1701_kernels():
    problem = problem_of(dtype="fp16", chip="910b3", trans_b=False)
    kernel = find_kernel(problem, "pingpong")
    sides = product(range(32, 129, 16), range(128, 257, 16), range(128, 257, 16), range(32, 65, 16))
    tiles = [dict(zip(("base_m", "base_n", "k_l1_a", "base_k"), each, strict=True)) for each in sides]
    configs = [kernel.complete(problem, tile | {"order": "swizzle_m:3"}) for tile in tiles]
    assert kernel.legal(problem, to_records(*configs)).sum() == 1701


def test_a2_split_factor_follows_the_kernels_loop():
    def by_loop(tiles, cores, k, chunk):
        cap = 2 if k <= 1024 else 4 if k <= 2048 else 8 if k <= 4096 else 16
        factor = min(max(cores // tiles, 1), cap)
        while tiles < cores and factor < cap and ceil(factor * tiles / cores) >= factor:
            factor += 1
        return max(min(factor, ceil(k / chunk)), 4 if k > 32768 else 2 if k > 8192 else 1)

    assert by_loop(16, 20, 4096, 256) == 5  # CATLASS's own example
    for tiles, cores, k in product(range(1, 30), (20, 24), (300, 1024, 2048, 4096, 8192, 8193, 32769)):
        problem = SimpleNamespace(m=16, n=16 * tiles, k=k, batch=1)
        config = Columns(problem, {"base_m": 16, "base_n": 16, "k_l1_a": 256, "cores": cores}, GENERIC.derived)
        assert schedulers.a2_split_factor(problem, config) == by_loop(tiles, cores, k, 256)


def test_aswt_grid_follows_the_schedulers_loop():
    base = problem_of()
    for height, width, last_round in product((1, 2, 3, 5, 6, 64), (1, 2, 4, 5, 7, 64), range(1, 33)):
        share = 32 // last_round
        rows, cols = min(height, share), min(width, share)
        while rows * cols > share:
            rows, cols = (rows - 1, cols) if rows >= cols else (rows, cols - 1)
        problem = base.with_sizes(m=height, n=64 * (last_round - 1) + width)
        config = Columns(problem, {"base_m": 64, "base_n": 64}, GENERIC.derived)
        assert schedulers.aswt_grid(problem, config) == (rows, cols)


def test_h3_is_flagged_exactly_where_a_task_is_small():
    draw, flagged = random.Random(0), []
    while len(flagged) < 150:
        problem = problem_of(
            m=draw.randint(1, 1500), k=256, n=draw.randint(1, 3000), dtype=draw.choice(["mxfp8", "bf16"])
        )
        kernel = find_kernel(problem, draw.choice(["swat", "a_full_load"]) if problem.format.mx else "swat")
        settings = {name: draw.choice([64, 96, 128, 256]) for name in ("base_m", "base_n")}
        settings |= {name: draw.choice([1, 2, 3]) for name in ("tail_m", "tail_n", "merge_m")}
        config = kernel.complete(problem, settings | {"base_k": 64, "merge_m_size": settings["base_m"] - 16})
        if kernel.legal(problem, to_records(config)):
            tasks = Program(problem, config).tasks()
            flagged.append(bool(kernel.met_hazards(problem, config)))
            assert flagged[-1] == (min(-(-tasks["rows"] // 16) * -(-tasks["cols"] // 16)) < 10), (problem, config)
    assert 20 < sum(flagged) < 130


def test_tiling_data_speaks_each_targets_language():
    problem = problem_of(dtype="fp16", chip="910b3")

    def default_data(name):
        kernel = find_kernel(problem, name)
        return kernel.tiling_data(problem, kernel.default(problem))

    assert default_data("pingpong") == {
        "ArchTag": "Arch::AtlasA2",
        "DispatchPolicy": "Gemm::MmadAtlasA2Pingpong<true>",
        "L1TileShape": [128, 256, 256],
        "L0TileShape": [128, 256, 64],
        "BlockScheduler": "Gemm::Block::GemmIdentityBlockSwizzle<3, 1>",
        "MatmulKernel": "Gemm::Kernel::BasicMatmul",
    }
    assert default_data("pypto_matmul") == {"m": [128, 128], "k": [64, 256], "n": [256, 256], "enable_split_k": False}
    cube = default_data("ascendc_matmul")
    assert [cube[name] for name in ("baseM", "baseN", "baseK", "stepKa", "depthA1")] == [128, 256, 64, 4, 8]
    assert cube["usedCoreNum"] == ceil(1000 / cube["singleCoreM"]) * ceil(3072 / cube["singleCoreN"]) <= 20
