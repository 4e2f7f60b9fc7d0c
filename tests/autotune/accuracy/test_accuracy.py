"""The shipped constants against published timings, and against what any Ascend engineer knows."""

import numpy as np
import pandas as pd
import pytest

from ascend_kernels.config import to_records
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC
from ascend_kernels.timing.predict import predict
from ascend_kernels.timing.roofline import physical_limits
from autotune.accuracy.error_model import shipped_errors
from autotune.accuracy.fit import documented_priors, fit
from autotune.accuracy.measurements import SHIPPED, read_measurements
from autotune.accuracy.validate import range_figures, validate
from hwmodel.chips.chip import family_files
from tools.copy_benchmarks import timed_copies
from tools.set_aside import SET_ASIDE, is_set_aside

FAMILIES = ("950", "910b")


@pytest.fixture(scope="module")
def shipped():
    return read_measurements(SHIPPED)


def timed(problem, **settings):
    config = GENERIC.complete(problem, settings)
    return None if GENERIC.broken_rules(problem, config) else predict(problem, to_records(config))[0]


def test_every_shipped_row_is_legal_and_credited(shipped):
    assert (shipped.skipped, shipped.illegal) == ({}, [])
    assert pd.read_csv(SHIPPED)["source"].str.contains("@").all()


@pytest.mark.parametrize(("family", "mean_error", "in_order"), [("950", 0.05, 0.95), ("910b", 0.065, 0.9)])
def test_the_shipped_chips_meet_the_aims_on_the_shipped_rows(shipped, family, mean_error, in_order):
    """The fit has seen these rows, so this guards against a broken timer. `make calibrate` scores unseen ones."""
    figures = validate(shipped)["families"][family]["model"]
    assert figures["mean_error_by_shape"] <= mean_error
    assert figures["share_in_order"] >= in_order
    assert figures["selection_mean"] >= 0.98
    assert figures["coverage"] >= 0.85
    assert figures["far_pairs_sure"] >= 0.7 * figures["far_pairs"]
    assert figures["false_gains"] <= figures["sure_gains"] / 20
    assert max(figures["pipe_error"].values()) < 0.12


@pytest.mark.parametrize("family", FAMILIES)
def test_a_refit_leaves_the_shipped_constants_about_where_they_are(shipped, family):
    priors, entries = documented_priors(family), family_files()[family]["constants"]
    assert {name for name, entry in entries.items() if entry["source"] == "fit"} == set(priors)
    constants = {name: entries[name]["value"] for name in priors}
    for name, value in fit(shipped.usable.by_family()[family], priors, constants).constants.items():
        assert constants[name] == pytest.approx(value, abs=priors[name].spread / 2), "run `make calibrate`"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_usual_range_is_narrow(shipped, family):
    rows = shipped.usable.by_family()[family]
    rows, errors = rows.take(~rows.rows["adds_slices"].to_numpy()), shipped_errors(family)
    assert range_figures(rows, rows.exposure(errors), errors)["median_width"] <= 1.3


def test_no_fit_sees_a_row_that_was_set_aside():
    aside, fitted = pd.read_csv(SET_ASIDE), pd.read_csv(SHIPPED)
    assert is_set_aside(aside).all()
    assert aside.merge(fitted, on=["m", "k", "n", "kernel_us"]).empty


def test_near_repeats_of_one_shape_count_for_little(shipped):
    rows = shipped.usable.by_family()["910b"]
    by_shape = pd.Series(rows.weights()).groupby([rows.rows["source"], rows.rows["shape"]]).agg(["size", "sum"])
    assert by_shape["size"].max() > 10 * by_shape["size"].min()
    assert by_shape["sum"].max() < 8 * by_shape["sum"].min()


def test_the_copy_benchmarks_are_reproduced():
    copies = timed_copies().set_index(["chip", "name"])
    errors = (copies["time_us"] / copies["measured_us"] - 1).abs()
    assert errors["950pr"].drop("same matrix staggered").max() < 0.05  # known misses
    assert errors["910b1"].drop("misaligned pitch").max() < 0.25
    assert copies["time_us"]["950pr", "same matrix staggered"] < 0.6 * copies["time_us"]["950pr", "same address"]
    assert copies["time_us"]["910b1", "misaligned pitch"] > 1.5 * copies["time_us"]["910b1", "streaming"]


@pytest.mark.parametrize(("chip", "least", "most"), [("910b3", 1.5, 3), ("950pr", 0.8, 1.3)])
def test_rows_that_start_anywhere_take_many_requests_on_the_910b(chip, least, most):
    problem = make_problem(m=2816, k=3072, n=2816, dtype="fp16", trans_b=False, l2="warm", chip=chip)
    usual, odd = (timed(problem, base_m=m, base_n=n, base_k=64, k_l1_a=256) for m, n in ((128, 256), (176, 176)))
    assert least < odd["mte2_us"] / usual["mte2_us"] < most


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
