"""Checks that keep a stale, unproven or wrong result from passing for a good one."""

import json
import os
from pathlib import Path

import pytest

import autotune
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC
from autotune.models.layers import read_model
from hwmodel.support.errors import InputError
from stand_ins import LAUNCHER, MSPROF, calls, write_bench, write_program

SHAPE = {"m": 64, "k": 512, "n": 200}
LLAMA = Path(__file__).parents[1] / "configs/models/llama-3-8b.json"


@pytest.mark.parametrize(
    "change",
    [
        {"allow_nz": True},
        {"min_gain": "50%"},
        {"deterministic": True},
        {"trials": 3},
        {"baseline": {"base_m": 16, "base_n": 16, "base_k": 64}},
    ],
)
def test_a_saved_result_is_not_reused_under_other_options(tmp_path, change):
    def reused(**options):
        return autotune.sweep(shapes=[[16, 64, 16]], out=tmp_path, overwrite=True, jobs=1, **options).reused

    assert [reused(), reused(), reused(**change)] == [0, 1, 0]


def test_stored_times_are_not_reused_for_more_repeats(tmp_path):
    options = {"evaluator": "command", "command": [write_bench(tmp_path, "print(5)")], "storage": tmp_path / "journal"}
    autotune.search(**SHAPE, **options, sampler="grid", trials=1, repeats=1)
    once = len(calls(tmp_path))
    autotune.search(**SHAPE, **options, sampler="grid", trials=1, repeats=2)
    assert len(calls(tmp_path)) >= once + 2 * (once - 1)  # one of the first runs was a warm-up


@pytest.fixture
def profiled(tmp_path, monkeypatch):
    """The leaderboard of two launchers, the second of which runs some more code at its end."""
    write_program(tmp_path / "bin/msprof", MSPROF)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("ASCEND_RT_VISIBLE_DEVICES", raising=False)

    def rows_of_second(ending):
        folder, constants = tmp_path / "launchers", {"US": 20, "EDITED": True, "FAULT": None, "LOG": "launches.log"}
        write_program(folder / "quant_matmul_mxfp8_swat", LAUNCHER, **constants)
        write_program(folder / "quant_matmul_mxfp8_swat_4_buffer", LAUNCHER + ending, **constants)
        result = autotune.search(**SHAPE, evaluator="msprof", launchers=folder, repeats=1, trials=1, sampler="grid")
        return result.leaderboard.query("kernel == 'swat_4_buffer'")

    return rows_of_second


def test_the_last_of_several_warm_launches_counts(profiled):
    assert set(profiled('open("launches", "a").write("QuantMatmulMxKernel 7\\n")')["time_us"]) == {7}


def test_a_launcher_that_also_echoes_another_tiling_fails(profiled):
    (reason,) = set(profiled('print("[autotune] tiling 00")')["reason"])
    assert "echoed another tiling" in reason


def test_key_value_heads_are_replicated_only_evenly(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(json.loads(LLAMA.read_text()) | {"num_key_value_heads": 3}))
    with pytest.raises(InputError, match="key-value heads"):
        read_model(tmp_path, 4)


def test_a_scale_window_must_cover_the_longer_chunk():
    problem = make_problem(**SHAPE)
    tile = {"base_m": 64, "base_n": 64, "base_k": 64, "k_l1_a": 128, "k_l1_b": 256, "scale_k_l1": 128}
    (broken,) = GENERIC.broken_rules(problem, GENERIC.complete(problem, tile))
    assert "shorter than an L1 chunk of 256" in broken
