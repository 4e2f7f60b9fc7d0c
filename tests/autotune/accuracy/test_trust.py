from dataclasses import replace

import pytest

from ascend_kernels.config import to_records
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC
from autotune.accuracy import uncertainty
from autotune.accuracy.measurements import SHIPPED, read_measurements

LARGE = {"m": 4096, "k": 4096, "n": 4096, "dtype": "fp16"}
TILE = {"base_m": 128, "base_n": 256, "base_k": 64, "k_l1_a": 256}


def margin(problem, **changes):
    default = GENERIC.complete(problem, TILE)
    return uncertainty.margins(problem, default, to_records(default | changes))[0]


@pytest.mark.parametrize("chip", ["950pr", "910b3"])
def test_margins_widen_where_measurements_are_thin(chip):
    problem = make_problem(**LARGE, chip=chip)
    assert margin(problem, k_l1_a=128) == uncertainty.MIN_GAIN
    split = margin(problem, algorithm="split_k", k_splits=2)
    assert uncertainty.MIN_GAIN < margin(problem, base_n=128) < margin(problem, order="row") < split
    assert margin(problem, base_n=128, order="row") == margin(problem, order="row")
    assert margin(problem.with_sizes(m=16, k=256, n=256)) > 2 * uncertainty.MIN_GAIN


def test_shuffled_k_earns_nothing_on_the_950():
    assert margin(make_problem(**LARGE, chip="910b3"), shuffle_k=True) < 0.2
    assert margin(make_problem(**LARGE), shuffle_k=True) == 1


def test_the_error_range_holds_most_measurements():
    for rows in read_measurements(SHIPPED).usable.by_family().values():
        low, high = uncertainty.error_range(rows.groups[0].problem, {})
        factors = (rows.measured["time_us"] / rows.predicted()["time_us"])[rows.rows["timed"]]
        assert 0.85 < ((low <= factors) & (factors <= high)).mean() < 1


def test_what_no_row_covers_is_named():
    assert uncertainty.uncalibrated(make_problem(**LARGE), {"algorithm": "plain"}) == []
    problem = make_problem(**LARGE | {"dtype": "int8"}, chip="Ascend950PR_957d")
    expected = ["chip Ascend950PR_957d", "dtype int8", "algorithm split_k"]
    assert uncertainty.uncalibrated(problem, {"algorithm": "split_k"}) == expected


def test_a_new_family_is_wholly_uncalibrated():
    problem = make_problem(**LARGE)
    problem = replace(problem, chip=replace(problem.chip, family="new"))
    assert uncertainty.uncalibrated(problem, {"algorithm": "plain"}) == uncertainty.traits(problem, "plain")
    assert margin(problem, order="row") > uncertainty.MIN_GAIN
