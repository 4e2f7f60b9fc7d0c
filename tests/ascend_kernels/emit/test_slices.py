"""L1 tiles of several MMADs, slices that are added up in the workspace, repacking, and the reduction."""

import numpy as np
import pytest

from ascend_kernels.columns import Columns
from ascend_kernels.config import to_records
from ascend_kernels.emit.program import Program
from ascend_kernels.numerics.spot_check import spot_check
from ascend_kernels.numerics.verify import verify
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import find_kernel
from ascend_kernels.timing.predict import predict
from ascend_kernels.timing.roofline import roofline
from hwmodel import instructions as isa
from numerics_cases import FREE, case

BF16 = {"dtype": "bf16", "chip": "910b3"}
CORE = {"algorithm": "core_split_k", "base_m": 16, "base_n": 32, "step_m": 2, "core_m": 48, "core_n": 112}
PANEL = {"algorithm": "panel_split_k", "base_m": 16, "base_n": 16, "step_n": 2, "held": "b", "core_m": 80}
STEPS = {"base_m": 16, "base_n": 32, "step_m": 3, "step_n": 2, "k_l1_a": 384}
REPACKED = {"repack_a": True, "repack_b": True}
MK33 = {"base_m": 128, "base_n": 128, "base_k": 128, "k_l1_a": 384, "step_m": 3, "l0c_buffers": 2, "cores": 20}
MK33 |= {"buffer_depth": 1, "buffer_depth_b": 2, "core_m": 384}


def whole_launch(problem, config):
    return np.concatenate([stream for _, stream in Program(problem, config).streams()])


def loaded_values(stream, operand):
    loads = stream[(stream["op"] == isa.LOAD) & (stream["operand"] == operand)]
    return (loads["rows"] * loads["length"]).sum()


def timed(problem, **settings):
    config = FREE.complete(problem, settings)
    assert FREE.broken_rules(problem, config) == []
    return predict(problem, to_records(config))[0]


@pytest.mark.parametrize(
    "settings", [CORE, PANEL, STEPS, STEPS | {"step_n": 1, "k_l1_b": 64}, REPACKED, CORE | REPACKED]
)
@pytest.mark.parametrize("options", [{"bias": True}, {"trans_a": True, "trans_b": False, "batch": 2}])
def test_the_product_is_right(options, settings):
    problem, config = case(BF16 | options, **settings)
    assert FREE.broken_rules(problem, config) == []
    for verdict in (verify(problem, config, data="signed"), spot_check(problem, config)):
        assert verdict.passed, verdict.message


@pytest.mark.parametrize(
    ("settings", "reads_of_a", "reads_of_b"),
    [
        (STEPS, 3, 2),  # 2 x 3 L1 tiles, where there are 5 x 5 MMAD tiles
        (STEPS | {"step_n": 1, "k_l1_b": 64}, 5, 5),  # B is in chunks, so each MMAD tile loads it again
        (CORE, 2, 3),  # A once for each column of rectangles, B for each strip: 32, 16 and 22 rows
        (PANEL, 5, 1),
    ],
)
def test_what_stays_in_l1_is_loaded_once(settings, reads_of_a, reads_of_b):
    problem, config = case(BF16, **settings)
    stream = whole_launch(problem, config)
    assert loaded_values(stream, isa.A) == reads_of_a * problem.m * problem.k
    assert loaded_values(stream, isa.B) == reads_of_b * problem.n * problem.k


def without_accumulation(stream):
    stream["flags"] &= ~np.uint16(isa.ACCUMULATE)
    return stream


@pytest.mark.parametrize(
    ("settings", "corrupt"),
    [
        (CORE, without_accumulation),
        (PANEL, without_accumulation),
        (REPACKED, lambda stream: stream[(stream["op"] != isa.REPACK) | (stream["operand"] != isa.B)]),
    ],
)
def test_a_lost_addition_or_repack_gives_wrong_numbers(settings, corrupt, monkeypatch):
    whole = Program.streams
    monkeypatch.setattr(Program, "streams", lambda self: ((core, corrupt(each)) for core, each in whole(self)))
    assert not verify(*case(BF16, **settings)).passed


def test_the_workspace_holds_two_panels_for_each_core():
    problem = make_problem(m=4096, k=8192, n=1024, **BF16)
    config = FREE.complete(problem, MK33 | {"algorithm": "panel_split_k", "core_n": 1024})
    assert Program(problem, config).workspace_bytes == 2 * 20 * 384 * 1024 * 4


@pytest.mark.parametrize(
    ("options", "settings", "words"),
    [
        ({}, STEPS | {"k_l1_a": 320}, "must hold all of k 330"),
        ({}, STEPS | {"algorithm": "split_k", "k_splits": 2}, "do not go with split_k"),
        ({}, {"core_m": 128}, "belong to core_split_k"),
        ({}, {"held": "b"}, "held is b"),
        ({}, CORE | {"core_m": 40}, "core_m is 40"),
        ({}, CORE | {"k_l1_b": 64}, "is one chunk"),
        ({}, CORE | {"shuffle_k": True}, "order of its own"),
        ({"relu": True}, CORE, "adds plain sums"),
        ({}, PANEL | {"cores": 4}, "only 3 slices"),
        ({}, REPACKED | {"layout": "nz"}, "NZ already"),
        ({}, REPACKED | {"tail_m": 2}, "inside a block"),
        ({}, CORE | {"step_m": 64}, "R9 L1"),
    ],
)
def test_what_cannot_run_is_refused(options, settings, words):
    assert words in " ".join(FREE.broken_rules(*case(BF16 | options, **settings)))


@pytest.mark.parametrize("seed", range(6))
def test_shortcuts_stay_close_to_playing_everything_and_above_the_roofline(seed):
    rng = np.random.default_rng(seed)
    m, k, n = (int(rng.integers(low, high)) for low, high in ((100, 1500), (3000, 12000), (100, 2500)))
    problem = make_problem(m=m, k=k, n=n, trans_b=bool(seed % 2), **BF16)

    def pick(*values):
        return rng.choice(values, 60)

    codes = {"algorithm": pick(5, 6), "held": pick(0, 1), "cores": pick(3, 8, 20), "l0c_buffers": pick(1, 2)}
    codes |= {"base_m": pick(64, 128), "base_n": pick(48, 128), "base_k": pick(64, 128), "k_l1_a": pick(128, 384)}
    codes |= {"step_m": pick(1, 3), "step_n": pick(1, 2), "buffer_depth": pick(1, 2), "buffer_depth_b": pick(1, 2)}
    codes |= {"core_m": pick(0, 400, 2048), "core_n": pick(0, 528, 2560), "repack_a": pick(0, 1)}
    configs = FREE.records(problem, codes, 60)
    configs = configs[FREE.legal(problem, configs)]
    quick = predict(problem, configs)["time_us"]
    assert len(configs) > 20
    assert quick == pytest.approx(predict(problem, configs, exact=True)["time_us"], rel=0.015)
    assert (roofline(problem, Columns.of(problem, configs)).time_us < quick).all()


@pytest.mark.parametrize("algorithm", ["core_split_k", "panel_split_k"])
def test_huge_problems_are_timed_and_spot_checked(algorithm):
    problem = make_problem(m=100_000, k=200_000, n=300_000, **BF16)
    settings = MK33 | {"algorithm": algorithm, "core_n": 300_000}
    cube_us = problem.m * problem.k * problem.n / (4096 * 20 * 1800)
    assert cube_us < timed(problem, **settings)["time_us"] < 10 * cube_us
    assert spot_check(problem, FREE.complete(problem, settings)).passed


def test_repacking_pays_only_on_an_awkward_pitch():
    tile = {"base_m": 128, "base_n": 256, "base_k": 64, "k_l1_a": 256}
    odd, even = (make_problem(m=2048, k=k, n=n, trans_b=False, **BF16) for k, n in ((4097, 2689), (4096, 2816)))
    assert timed(odd, **tile, **REPACKED)["time_us"] < 0.7 * timed(odd, **tile)["time_us"]
    assert timed(even, **tile, **REPACKED)["time_us"] > timed(even, **tile)["time_us"] + 20
    assert timed(even, **tile)["repack_us"] == 0


def test_a_reduction_costs_what_it_does_in_its_kernel():
    problem = make_problem(m=128, k=16384, n=128, **BF16)
    split = {"algorithm": "split_k", "base_m": 128, "base_n": 128, "base_k": 64, "k_l1_a": 256}
    few, many = (timed(problem, **split, k_splits=count)["reduce_us"] for count in (4, 16))
    assert few < many
    assert timed(problem, **split, k_splits=16, light_reduction=True)["reduce_us"] < 0.7 * many


def test_pypto_takes_a_larger_l1_tile_and_compiles_the_same_program():
    problem = make_problem(m=1024, k=1024, n=1024, dtype="fp16", chip="910b1")
    kernel = find_kernel(problem, "pypto_matmul")
    plain = {"base_m": 128, "base_n": 128, "base_k": 64, "k_l1_a": 256}
    equal, larger, too_large = (kernel.complete(problem, plain | {"step_m": steps}) for steps in (1, 2, 8))
    assert kernel.broken_rules(problem, larger) == []
    assert kernel.tiling_data(problem, larger)["m"] == [128, 256]
    assert len(set(predict(problem, to_records(equal, larger))["time_us"])) == 1
    assert "PyPTO L1" in kernel.broken_rules(problem, too_large)[0]


def test_ascend_c_counts_steps_in_its_depths():
    problem = make_problem(m=3000, k=128, n=2048, dtype="fp16", chip="910b1")
    kernel = find_kernel(problem, "ascendc_matmul")
    settings = {"base_m": 128, "base_n": 128, "base_k": 64, "k_l1_a": 128, "order": "blocks:5x4", "step_m": 2}
    config = kernel.complete(problem, settings | {"step_n": 4, "buffer_depth_b": 1})
    assert kernel.broken_rules(problem, config) == []
    expected = {"stepM": 2, "stepN": 4, "depthA1": 8, "depthB1": 8, "singleCoreM": 768, "usedCoreNum": 16}
    assert expected.items() <= kernel.tiling_data(problem, config).items()


@pytest.mark.parametrize(("order", "reads_of_a", "reads_of_b"), [("blocks:1x2", 5, 1), ("blocks:5x1", 1, 5)])
def test_a_chunk_that_covers_k_stays_for_the_next_tile(order, reads_of_a, reads_of_b):
    problem, config = case(BF16, base_m=16, base_n=32, k_l1_a=384, order=order, cores=5, keeps_all_k=True)
    stream = whole_launch(problem, config)
    assert loaded_values(stream, isa.A) == reads_of_a * problem.m * problem.k
    assert loaded_values(stream, isa.B) == reads_of_b * problem.n * problem.k
    assert verify(problem, config, data="signed").passed
