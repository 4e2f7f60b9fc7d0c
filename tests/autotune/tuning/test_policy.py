"""Which configs may be recommended, by what margin, and which row wins."""

import numpy as np
import pandas as pd
import pytest

from ascend_kernels.config import to_records
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import find_kernel
from autotune.accuracy import uncertainty
from autotune.tuning.leaderboard import recommend
from autotune.tuning.policy import Policy

PROBLEM = make_problem(m=4096, k=4096, n=4096)
SWAT = find_kernel(PROBLEM, "swat")
DEFAULT = SWAT.complete(PROBLEM, {"base_m": 128, "base_n": 128, "base_k": 128, "k_l1_a": 256, "cores": 16})
SMALL_MMADS = {"base_m": 16, "base_n": 16}


def policy(default=DEFAULT, min_gain=uncertainty.MIN_GAIN, **options):
    return Policy(PROBLEM, Proposal(SWAT, default), min_gain, allow_nz=False, **options)


def records(*changes):
    return to_records(*(DEFAULT | each for each in changes))


def test_small_mmads_are_admitted_only_where_the_default_has_them_and_none_shorter():
    configs = records({"base_k": 64}, *(SMALL_MMADS | {"base_k": base_k} for base_k in (64, 128, 256)))
    assert policy().admits(SWAT, configs).tolist() == [True, False, False, False]
    assert policy(DEFAULT | SMALL_MMADS).admits(SWAT, configs).tolist() == [True, False, True, True]


@pytest.mark.parametrize(("field", "doubted", "trusted"), [("cores", 8, 32), ("base_k", 64, 256)])
def test_fewer_cores_and_shorter_steps_need_a_wider_margin(field, doubted, trusted):
    wide, usual = policy().margins(records({field: doubted}, {field: trusted}))
    assert wide > usual == uncertainty.MIN_GAIN


def test_a_measured_gain_needs_no_wider_margin():
    assert policy(measured=True).margins(records({"order": "row"})) == uncertainty.MIN_GAIN


def test_min_gain_shrinks_the_wider_margins_but_does_not_stretch_them():
    configs = records({}, {"order": "row"})
    usual, wide = policy().margins(configs)
    assert policy(min_gain=usual / 2).margins(configs) == pytest.approx([usual / 2, wide / 2])
    assert policy(min_gain=2 * usual).margins(configs) == pytest.approx([2 * usual, wide])


def board(**columns):
    usual = {"time_us": [80.0, 100.0], "gain": [0.2, 0.0], "default": [False, True], "margin": 0.03}
    return pd.DataFrame(usual | {"reason": "", "layout": "nd", "allowed": True, "admitted": True} | columns)


def test_a_tie_keeps_the_default_even_without_a_margin():
    assert recommend(board(time_us=100.0, gain=0.0, margin=0.0)) == 1


def test_a_vendor_tiling_that_the_settings_exclude_is_never_recommended():
    assert recommend(board(allowed=[False, True])) == 1
    assert recommend(board(allowed=False)) is None


def test_where_nothing_is_admitted_plain_weights_come_before_nz():
    assert recommend(board(admitted=False, default=False, gain=np.nan, layout=["nz", "nd"])) == 1
