from dataclasses import replace

import numpy as np
import pytest

from ascend_kernels.numerics import verify as verifying
from ascend_kernels.numerics.spot_check import spot_check
from ascend_kernels.numerics.verify import verify
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC

SIZES = {"m": 150, "k": 256, "n": 160}
TILE = {"base_m": 48, "base_n": 64, "base_k": 64, "k_l1_a": 128, "cores": 6}


def legal(problem, **settings):
    config = GENERIC.complete(problem, TILE | settings)
    assert GENERIC.broken_rules(problem, config) == []
    return config


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({"dtype": "mxfp8"}, {"heights": "even_16", "split_last_group": True, "cores": 32}),
        ({"dtype": "mxfp4", "trans_b": False}, {"layout": "nz", "split_last_group": True, "cores": 32}),
        ({"dtype": "mxa8w4"}, {"layout": "nz", "heights": "even", "order": "row", "even_cols": 3}),
        ({"dtype": "hif8", "scale": "tensor"}, {}),
        ({"dtype": "int8", "scale": "channel", "bias": True}, {"order": "swizzle_n:3"}),
        ({"dtype": "w8a8", "bias": True, "chip": "910b3", "trans_b": False}, {"shuffle_k": True}),
        ({"dtype": "w8a16", "scale": "channel", "chip": "910b3"}, {}),
        ({"dtype": "bf16", "epilogue": "add"}, {"algorithm": "k_tail", "unit_flag": True}),
    ],
)
def test_each_group_gets_its_own_weights_bias_and_scales(options, settings):
    problem = make_problem(**SIZES, groups=5, **options)
    config = legal(problem, **settings)
    assert verify(problem, config, data="signed").passed
    assert spot_check(problem, config).passed


@pytest.mark.parametrize("part", ["b", "bias", "scale"])
def test_verify_sees_one_group_taken_for_another(part, monkeypatch):
    def launch_with_groups_swapped(problem, config, inputs):
        values = getattr(inputs, part)
        swapped = np.roll(values.reshape(problem.groups, -1), 1, axis=0).reshape(values.shape)
        return launch(problem, config, replace(inputs, **{part: swapped}))

    launch = verifying.launch
    monkeypatch.setattr(verifying, "launch", launch_with_groups_swapped)
    problem = make_problem(**SIZES, group_rows="100,0,50", dtype="w8a8", bias=True, bias_dtype="int32")
    assert not verify(problem, legal(problem)).passed


def test_the_spot_check_tries_a_full_tile_that_no_drawn_group_fills():
    problem = make_problem(m=1024, k=256, n=256, groups=128, dtype="bf16")
    too_tall = GENERIC.complete(problem, TILE | {"base_m": 1024, "base_n": 256, "base_k": 16})
    assert not spot_check(problem, too_tall).passed


@pytest.mark.parametrize(
    "settings",
    [{"algorithm": "split_k", "k_splits": 2}, {"full_load": "b"}, {"tail_n": 2}, {"order": "row_runs"}, {"step_m": 2}],
)
def test_settings_that_need_the_groups_rows_are_illegal(settings):
    problem = make_problem(**SIZES, groups=5, dtype="bf16")
    assert any("groups" in each for each in GENERIC.broken_rules(problem, GENERIC.complete(problem, TILE | settings)))
