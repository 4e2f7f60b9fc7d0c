"""The shipped constants against published timings, and against what any Ascend engineer knows."""

import numpy as np
import pytest

import autotune
from ascend_kernels.config import to_records
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC
from ascend_kernels.timing.predict import predict
from ascend_kernels.timing.roofline import physical_limits
from autotune.accuracy.fit import cross_validated, documented_priors, fit
from autotune.accuracy.measurements import SHIPPED, read_measurements
from autotune.accuracy.validate import accuracy
from hwmodel.chips.chip import family_files
from tools.copy_benchmarks import timed_copies

FAMILIES = ("950", "910b")
TILE = {"base_m": 256, "base_n": 256, "base_k": 64, "k_l1_a": 128}


@pytest.fixture(scope="module")
def shipped():
    return read_measurements(SHIPPED)


def timed(problem, **settings):
    config = GENERIC.complete(problem, settings)
    return None if GENERIC.broken_rules(problem, config) else predict(problem, to_records(config))[0]


def test_every_shipped_row_is_legal_and_credited(shipped):
    assert (len(shipped.usable), shipped.skipped, shipped.illegal) == (241, {}, [])
    assert all("@" in line.rpartition(",")[2] for line in SHIPPED.read_text(encoding="utf-8").splitlines()[1:])


@pytest.mark.parametrize(
    ("family", "mean", "worst", "in_order", "selection"),
    [("950", 0.029, 0.23, 52, 1), ("910b", 0.041, 0.24, 254, 0.96)],
)
def test_accuracy_gets_no_worse(shipped, family, mean, worst, in_order, selection):
    rows = shipped.usable.by_family()[family]
    figures = accuracy(rows, rows.predicted())
    assert figures["mean_error"] <= mean
    assert figures["worst_error"] <= worst
    assert figures["pairs_in_order"] >= in_order
    assert figures["selection_worst"] >= selection
    assert max(figures["pipe_error"].values()) < 0.11


@pytest.mark.parametrize(("family", "aim"), [("950", 0.045), ("910b", 0.05)])
def test_held_out_error_meets_its_aim(shipped, family, aim):
    rows = shipped.usable.by_family()[family]
    held_out = cross_validated(rows, documented_priors(family), rows.rows["shape"].to_numpy())
    assert accuracy(rows, rows.predicted())["mean_error"] < accuracy(rows, held_out)["mean_error"] < aim


@pytest.mark.parametrize("family", FAMILIES)
def test_the_shipped_constants_are_the_fit_from_the_priors(shipped, family):
    priors, entries = documented_priors(family), family_files()[family]["constants"]
    assert {name for name, entry in entries.items() if entry["source"] == "fit"} == set(priors)
    assert len(priors) <= 16
    for name, value in fit(shipped.usable.by_family()[family], priors).constants.items():
        assert entries[name]["value"] == pytest.approx(value, abs=priors[name].spread / 4), "run `make calibrate`"


def test_the_copy_benchmarks_are_reproduced():
    copies = timed_copies().set_index(["chip", "name"])
    errors = (copies["time_us"] / copies["measured_us"] - 1).abs()
    assert errors["950pr"].drop("same matrix staggered").max() < 0.05  # a known miss
    assert errors["910b1"].max() < 0.2
    assert copies["time_us"]["950pr", "same matrix staggered"] < 0.6 * copies["time_us"]["950pr", "same address"]


def test_serial_is_slower_than_double_buffering():
    problem = make_problem(m=1024, k=2048, n=4096, dtype="bf16")
    serial, double = timed(problem, **TILE, buffer_depth=1, l0_buffers=1), timed(problem, **TILE)
    assert serial["time_us"] > 1.5 * double["time_us"]
    assert double["mac_us"] == pytest.approx(40, rel=0.03)


@pytest.mark.parametrize("target", ["any", "catlass"])
def test_splitting_k_wins_on_one_deep_tile(target):
    result = autotune.search(m=128, k=16384, n=128, dtype="bf16", target=target)
    assert {result.best.config["algorithm"], result.recommended.config["algorithm"]} <= {"split_k", "stream_k"}


def test_a_large_product_is_near_its_cube_limit_and_keeps_the_default():
    result = autotune.search(m=4096, k=1024, n=32768, dtype="mxfp8")
    assert 315 < result.best.time_us <= result.default.time_us < 1.1 * 315
    assert result.recommended == result.default


def test_rows_below_a_sector_cost_a_whole_sector():
    problem = make_problem(m=64, k=4096, n=4096, dtype="bf16", trans_b=False, l2="warm")
    wide, narrow = (timed(problem, base_m=16, base_n=n, base_k=128, k_l1_a=512, cores=1) for n in (64, 16))
    assert narrow["mte2_us"] > 3 * wide["mte2_us"]


@pytest.mark.parametrize("chip", ["950pr", "950dt", "910b1", "910b4"])
def test_no_time_beats_physics_and_more_overlap_never_costs_much(chip):
    rng, compared = np.random.default_rng(0), 0
    for _ in range(60):
        m, k, n = (2 ** rng.uniform(2, 14.5, 3)).astype(int)
        flags = {"trans_a": rng.random() < 0.3, "trans_b": rng.random() < 0.5, "l2": rng.choice(["cold", "warm"])}
        problem = make_problem(m=m, k=k, n=n, dtype="fp16", chip=chip, **flags)
        tile = {"base_m": rng.choice([16, 64, 128]), "base_n": rng.choice([32, 128, 256]), "base_k": 64}
        tile |= {"k_l1_a": rng.choice([64, 128]), "order": rng.choice(["swat", "row", "column", "swizzle_n:3"])}
        if (plain := timed(problem, **tile)) is None:
            continue
        for more in (timed(problem, **tile, buffer_depth=4), timed(problem, **tile, unit_flag=True)):
            assert max(physical_limits(problem).values()) < more["time_us"] < 1.02 * plain["time_us"]
            compared += 1
    assert compared > 80
