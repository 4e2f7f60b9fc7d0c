"""Legal configs give the right product."""

import random
from itertools import product

import numpy as np
import pytest

from ascend_kernels.emit.program import Program
from ascend_kernels.numerics.inputs import make_inputs
from ascend_kernels.numerics.reference import expected_blocks
from ascend_kernels.numerics.spot_check import spot_check
from ascend_kernels.numerics.verify import verify
from ascend_kernels.problem import make_problem
from hwmodel.chips.loading import load_chip
from hwmodel.codecs import value_range
from numerics_cases import FREE, case, draw_legal_case

INPUT_TYPES = [(chip, dtype) for chip in ("950pr", "910b1") for dtype in load_chip(chip).types]


def assert_right(problem, config, kinds=("vendor", "signed")):
    assert FREE.broken_rules(problem, config) == []
    for verdict in (*(verify(problem, config, data=data) for data in kinds), spot_check(problem, config)):
        assert verdict.passed, (verdict.message, problem.to_dict(), config)


@pytest.mark.parametrize(("chip", "dtype"), INPUT_TYPES)
def test_every_format_in_every_layout(chip, dtype):
    layouts = ["nd"] if dtype in ("fp32", "tf32", "fp8_e5m2", "hif8") else ["nd", "nz"]
    for trans_a, trans_b, layout in product([False, True], [False, True], layouts):
        options = {"chip": chip, "dtype": dtype, "trans_a": trans_a, "trans_b": trans_b}
        assert_right(*case(options, layout=layout), kinds=["signed"])


@pytest.mark.parametrize(("chip", "dtype"), INPUT_TYPES)
def test_every_pairing_output_and_bias(chip, dtype):
    types = load_chip(chip).types[dtype]
    for options in (
        *({"dtype_b": each} for each in types.pairs_with),
        *({"out_dtype": each} for each in types.outputs[1:]),
        *({"bias_dtype": each, "relu": True} for each in types.biases),
        *({"out_dtype": each, "scale": scale} for each in types.scaled_outputs for scale in ("tensor", "channel")),
    ):
        assert_right(*case({"chip": chip, "dtype": dtype, "m": 20} | options))


@pytest.mark.parametrize(
    "options",
    [
        *({"epilogue": each, "bias": True} for each in ("add", "gelu", "silu")),
        {"epilogue": "gelu", "dtype": "int8", "scale": "channel"},
        *({"batch": 3, "broadcast": each} for each in ("none", "a", "b")),
        {"dtype": "tf32", "rounding": "away"},
    ],
    ids=str,
)
def test_epilogues_and_batches(options):
    assert_right(*case(options))


@pytest.mark.parametrize("dtype", ["mxfp8", "bf16", "int8"])
@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({"m": 300, "n": 500}, {"algorithm": "k_tail", "unit_flag": True, "base_m": 256, "base_n": 256}),
        ({}, {"algorithm": "split_k", "k_splits": 3}),
        ({}, {"algorithm": "stream_k", "k_splits": 2, "cores": 4}),
        ({}, {"algorithm": "stream_k", "k_cut": "runs", "cores": 4}),
        ({"m": 1}, {"algorithm": "gemv", "base_m": 16}),
        ({}, {"full_load": "a", "shuffle_k": True}),
        ({}, {"full_load": "b", "bank_split": True, "k_l1_b": 64}),
        ({}, {"cores": 5, "tail_m": 2, "tail_n": 2, "merge_n": 3, "merge_n_size": 50}),
    ],
    ids=str,
)
def test_algorithms(dtype, options, settings):
    assert_right(*case({"dtype": dtype, "bias": True} | options, **settings))


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_any_legal_config_covers_the_output_once_and_is_right(first_seed):
    for seed in range(first_seed, first_seed + 50):
        problem, config = draw_legal_case(random.Random(seed))
        covered_k = np.zeros((problem.batch, problem.m, problem.n), int)
        for task in Program(problem, config).tasks():
            rows, cols = (slice(task[axis], task[axis] + task[f"{axis}s"]) for axis in ("row", "col"))
            covered_k[task["batch"], rows, cols] += task["k_end"] - task["k_start"]
        assert (covered_k == problem.k).all(), seed
        assert_right(problem, config, kinds=["signed" if seed % 3 else "vendor"])


@pytest.mark.parametrize("data", ["vendor", "signed"])
@pytest.mark.parametrize(
    "options",
    [
        *({"dtype": dtype, "out_dtype": "fp16"} for dtype in ("mxfp8", "mxfp4", "fp16", "fp8", "hif8")),
        {"dtype": "fp8_e5m2", "out_dtype": "fp16", "k": 2**22, "m": 1, "n": 1},
        {"dtype": "int8", "k": 2**18},
        {"dtype": "int8", "scale": "channel", "out_dtype": "fp16"},
        {"dtype": "mxfp8", "scale": "tensor", "bias": True},
    ],
    ids=str,
)
def test_data_neither_overflows_nor_vanishes(options, data):
    problem = make_problem(**{"m": 4, "k": 20000, "n": 4} | options)
    (block,) = expected_blocks(problem, make_inputs(problem, data, 0), np.float64)
    assert 1 < np.abs(block.values).max() < value_range(problem.out_dtype)[1]


def test_signed_data_has_zeros_and_both_signs():
    problem = make_problem(m=8, k=64, n=8, dtype="int8")
    assert set(np.sign(make_inputs(problem, "signed", 0).a.view(np.int8)).ravel()) == {-1, 0, 1}


def test_the_spot_check_meets_every_tile_size():
    def pieces(side, base):
        return {min(side, base), side % base or base}

    def sizes(tasks, config):
        found = set(tasks[["rows", "cols"]].tolist())
        if config["algorithm"] not in ("core_split_k", "panel_split_k"):
            return found
        # A core's rectangle may be huge, so the check shrinks it and keeps its MMAD tiles.
        return {
            (m, n)
            for rows, cols in found
            for m in pieces(rows, config["base_m"])
            for n in pieces(cols, config["base_n"])
        }

    for seed in range(60):
        problem, config = draw_legal_case(random.Random(seed))
        larger = problem.with_sizes(m=problem.m + 37 * config["base_m"], n=problem.n + 101 * config["base_n"])
        if not FREE.broken_rules(larger, config):
            program = Program(larger, config)
            assert sizes(program.tasks(), config) <= sizes(program.sample_tasks(), config), seed


@pytest.mark.parametrize("dtype", ["mxfp8", "fp32"])
def test_spot_check_needs_no_whole_operand(dtype):
    problem, config = case({"m": 300, "k": 2**31 + 10, "n": 500, "dtype": dtype}, scale_k_l1=4096 * (dtype == "mxfp8"))
    verdict = spot_check(problem, config)
    assert verdict.passed
    assert verdict.statistics["elements"] == (64 + 44) * (64 + 52)  # the full tile, two edges and the corner
