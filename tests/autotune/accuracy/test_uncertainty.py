"""Ranges of times and of gains, and the marks for what nothing measured."""

from dataclasses import replace

import numpy as np
import pytest

from ascend_kernels.batch import Batch
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC
from autotune.accuracy.uncertainty import error_covariance, gain_ranges, likely_chips, time_ranges, uncalibrated_marks
from hwmodel.chips.loading import load_chip

LARGE = {"m": 4224, "k": 4096, "n": 4096, "dtype": "fp16", "trans_b": False}
TILE = {"base_m": 128, "base_n": 256, "base_k": 64, "k_l1_a": 256, "unit_flag": True}
ODD = {"base_m": 176, "base_n": 176, "k_l1_a": 320}
STREAM_K = {"algorithm": "stream_k", "k_cut": "runs"}
CHIPS = ["950pr", "910b3"]


def batch(*changes, **options):
    problem = make_problem(**LARGE | options)
    rows = Batch.of(problem, [Proposal(GENERIC, GENERIC.complete(problem, TILE | each)) for each in changes or [{}]])
    assert rows.legal().all(), rows.reasons()
    return rows


@pytest.mark.parametrize("chip", CHIPS)
def test_an_odd_tile_has_a_wider_range_that_leans_slow(chip):
    time_us, low_us, high_us = time_ranges(batch({}, ODD, chip=chip))
    assert (low_us < time_us).all()
    assert high_us[0] / low_us[0] < 1.3 < high_us[1] / low_us[1]
    assert high_us[1] / time_us[1] > time_us[1] / low_us[1]


def test_no_range_reaches_below_the_cubes_own_time():
    rows = batch({"base_m": 256, "k_l1_a": 128}, m=8192, n=8192, dtype="bf16", trans_b=True, bias=True)
    assert time_ranges(rows).low_us >= 8192 * 4096 * 8192 / (4096 * 32 * 1650)


@pytest.mark.parametrize("chip", CHIPS)
def test_the_errors_of_like_configs_cancel(chip):
    rows = batch({}, {"bank_split": True}, {"base_n": 128}, ODD, STREAM_K, chip=chip)
    gains, own = gain_ranges(rows, rows[:1]), time_ranges(rows[:1])
    same, like, other_tile, odd_tile, other_algorithm = gains.margin
    assert same == pytest.approx(0, abs=1e-6)
    assert like < own.high_us[0] / own.time_us[0] - 1
    assert like < other_tile < odd_tile
    assert other_algorithm > 0.2
    assert (gains.low <= gains.gain).all()
    assert (gains.gain <= gains.high).all()


def test_doubt_about_the_baseline_makes_no_config_look_better():
    rows = batch({}, STREAM_K)
    over_stream_k, over_plain = gain_ranges(rows[:1], rows[1:]), gain_ranges(rows[1:], rows[:1])
    assert over_stream_k.likely <= over_stream_k.gain
    assert over_plain.likely < over_plain.gain - 0.03


def test_a_gain_is_sure_or_worth_measuring_or_neither():
    sizes = {"m": 128, "k": 16384, "chip": "950pr"}
    split = {"algorithm": "split_k"}
    vast = batch({}, split | {"k_splits": 16}, n=256, **sizes)
    large = batch({}, split | {"k_splits": 2}, m=1280, k=16384, n=1024)
    assert gain_ranges(vast, vast[:1]).sure().tolist() == [False, True]
    assert not gain_ranges(vast, vast[:1]).sure(min_gain=0.99).any()
    unsure = gain_ranges(large, large[:1])
    assert unsure.gain[1] > 0.1
    assert (unsure.sure().tolist(), unsure.worth_measuring().tolist()) == ([False, False], [False, True])


@pytest.mark.parametrize("chip", CHIPS)
def test_stream_k_needs_a_large_gain_even_over_itself(chip):
    rows = batch({}, STREAM_K, STREAM_K | {"base_m": 192, "base_n": 160}, m=192, n=27648, trans_b=True, chip=chip)
    assert gain_ranges(rows[2:], rows[1:2]).margin > 0.2
    assert gain_ranges(rows[1:2], rows[:1]).margin > 0.3


def test_rows_at_many_m_get_the_ranges_that_each_gets_alone():
    ms, rows = np.array([48, 1000, 4096]), batch(ODD, {}, chip="910b3")
    together = gain_ranges(rows[:1].at_each(ms), rows[1:].at_each(ms))
    assert together.low == pytest.approx([gain_ranges(rows[:1].at(m), rows[1:].at(m)).low[0] for m in ms])
    assert len(gain_ranges(rows[:0], rows[:1]).low) == len(time_ranges(rows[:0]).low_us) == 0
    assert uncalibrated_marks(rows[:0]) == []


@pytest.mark.parametrize(
    ("options", "changes", "marks"),
    [
        ({}, {}, []),
        ({"epilogue": "gelu"}, {}, ["epilogue gelu"]),
        ({"batch": 8}, {}, ["batch"]),
        ({"bias": True, "relu": True}, {}, ["bias", "relu"]),
        ({"chip": "Ascend950PR_957d", "dtype": "int8"}, {}, ["chip Ascend950PR_957d", "dtype int8"]),
        ({}, STREAM_K, ["algorithm stream_k", "k_cut runs"]),
        ({}, {"shuffle_k": True}, ["shuffle_k"]),
        ({"chip": load_chip("950pr").with_constants({"l1_bytes": 1 << 20})}, {}, ["l1_bytes 1048576"]),
        ({"chip": load_chip("950pr").with_constants({"l2_rate": 9000})}, {}, ["own timing constants"]),
    ],
)
def test_what_no_row_covers_is_named_and_widens_the_range(options, changes, marks):
    rows = batch(changes, **options)
    assert uncalibrated_marks(rows) == [marks]
    if marks:
        own, usual = time_ranges(rows), time_ranges(batch())
        assert own.high_us / own.time_us > usual.high_us / usual.time_us


def test_a_new_family_is_wholly_uncalibrated():
    rows = batch(chip=replace(load_chip("950pr"), family="new", name="next"))
    assert {"chip next", "dtype fp16", "unit_flag"} <= set(uncalibrated_marks(rows)[0])
    assert time_ranges(rows).high_us > 1.2 * time_ranges(batch()).high_us


def test_the_covariance_is_one():
    rows = batch({}, {"bank_split": True}, {"base_n": 128}, ODD, {"shuffle_k": True}, chip="910b3")
    variances, covariance = error_covariance(rows, rows)
    assert np.diag(covariance) == pytest.approx(variances)
    assert covariance == pytest.approx(covariance.T)
    assert np.linalg.eigvalsh(covariance).min() > 0


@pytest.mark.parametrize("name", CHIPS)
def test_likely_chips_differ_most_in_what_was_not_measured(name):
    chip = load_chip(name)
    chips = likely_chips(chip, 24)
    spread = {each: np.std([np.log(other.timing[each]) for other in chips]) for each in ("hbm_share", "tile_cycles")}
    assert 0 < spread["hbm_share"] < 0.1 < spread["tile_cycles"]
    assert {other.timing["l0a_rate"] for other in chips} == {chip.timing["l0a_rate"]}
