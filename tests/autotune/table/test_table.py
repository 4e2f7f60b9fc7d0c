"""What a table promises, and its lookup."""

import importlib.util
import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import autotune
from ascend_kernels.config import to_records
from ascend_kernels.emit.program import Program
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import find_kernel
from ascend_kernels.timing.predict import predict

K, N = 1024, 2080
TO = 300
SHAPES = [
    {"name": "q'\"\\\n层", "m": {"from": 1, "to": TO}, "k": K, "n": N},
    {"m": {"from": 250, "to": 290}, "k": 65536, "n": 256, "dtype": "bf16"},
    {"m": {"from": 100, "to": 140}, "k": 512, "n": 384, "dtype": "fp16", "target": "ascendc"},
    {"m": {"from": 30, "to": 50}, "k": 512, "n": 384, "dtype": "fp16", "target": "pypto"},
    {"m": 64, "k": 256, "n": 256, "dtype": "fp16", "chip": "910b3", "bias": True, "trans_b": False},
]
MX = {"k": K, "n": N, "dtype": "mxfp8", "chip": "950pr"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("table")
    assert autotune.sweep(shapes=SHAPES, out=out, jobs=1).table.complete
    return out


@pytest.fixture(scope="module")
def table(folder):
    return autotune.load_table(folder / "table.json")


def options_of(group):
    return group.problem | {"target": group.target}


def test_every_m_gets_a_legal_config_and_its_exact_tiling_data(table):
    for group, shape in zip(table.groups, SHAPES, strict=True):
        span = shape["m"] if isinstance(shape["m"], dict) else {"from": shape["m"], "to": shape["m"]}
        for m in range(span["from"], span["to"] + 1):
            entry, problem = table.lookup(m=m, **options_of(group)), make_problem(m=m, **group.problem)
            kernel = find_kernel(problem, entry.kernel, group.target)
            assert kernel.legal(problem, to_records(entry.config)).all()
            assert entry.tiling_data == kernel.tiling_data(problem, entry.config)
            assert entry.workspace_bytes == Program(problem, entry.config).workspace_bytes
    assert any(entry["workspace_bytes"] for entry in table.groups[1].entries)


def test_intervals_break_only_where_something_changes(table):
    entries = table.groups[0].entries
    assert 1 < len(entries) < TO / 8
    assert all((a["kernel"], a["config"]) != (b["kernel"], b["config"]) for a, b in pairwise(entries))


def test_interval_ends_keep_up_with_the_default_and_add_no_hazard(table):
    for group in table.groups[:2]:
        for entry in group.entries:
            for end, m in enumerate((entry["m_min"], entry["m_max"])):
                problem, record = make_problem(m=m, **group.problem), to_records(entry["config"])
                found = autotune.search(m=m, **group.problem, sampler="grid", trials=1)
                default_us = found.default.time_us
                time_us = predict(problem, record)["time_us"][0]
                assert time_us <= 1.02 * default_us
                hazards = find_kernel(problem, entry["kernel"], group.target).met_hazards(problem, entry["config"])
                assert {text[:2] for text in hazards} <= {text[:2] for text in found.default.hazards}
                assert {text[:2] for text in hazards} <= {text[:2] for text in entry["hazards"]}
                assert entry["low_us"][end] < time_us < entry["high_us"][end]
                assert [entry["time_us"][end], entry["default_us"][end]] == pytest.approx([time_us, default_us], 1e-4)


def test_the_loss_against_fresh_searches_is_small_and_stated(table):
    losses = []
    for m in np.random.default_rng(5).integers(1, TO, 8).tolist():
        fresh = autotune.search(m=m, **MX)
        time_us = predict(fresh.problem, to_records(table.lookup(m=m, **MX).config))["time_us"][0]
        losses.append(max(0, time_us / fresh.recommended.time_us - 1))
    assert np.mean(losses) <= 0.015
    loss = table.data["loss"]
    assert all(group.data["loss"]["samples"] for group in table.groups[:4])  # every range is audited
    assert loss["samples"] == sum(group.data["loss"]["samples"] for group in table.groups)
    assert loss["mean"] <= min(loss["worst"], 0.015)
    assert loss["worst_beyond_margin"] <= min(loss["worst"], 0.06)


def test_a_range_holds_the_sure_gains_that_searches_find(tmp_path):
    shape = {"k": 7168, "n": 18432}
    table = autotune.sweep(shapes=[shape | {"m": {"from": 225, "to": 288}}], out=tmp_path, jobs=1).table
    fresh = autotune.search(m=256, **shape)
    assert fresh.gain > 0.05
    assert table.lookup(m=256, **shape).time_us <= 1.02 * fresh.recommended.time_us
    for entry in table.groups[0].entries:
        assert entry["gain_low"][1] > 0 or entry["time_us"][1] > 0.97 * entry["default_us"][1]


def test_a_config_that_fails_its_check_is_not_handed_out(tmp_path, monkeypatch):
    shapes = [{"m": {"from": 200, "to": 240}, "k": 512, "n": 512}]
    bad = autotune.sweep(shapes=shapes, out=tmp_path / "a").table.groups[0].entries[0]["config"]

    def check(problem, config, _):
        return type("Verdict", (), {"passed": config != bad, "message": "wrong sums"})

    monkeypatch.setattr("ascend_kernels.numerics.spot_check.spot_check", check)
    table = autotune.sweep(shapes=shapes, out=tmp_path / "b").table
    assert all(table.lookup(m=m, k=512, n=512).config != bad for m in range(200, 241))


def test_users_rules_and_settings_hold_at_every_m(tmp_path):
    def small_tiles_at_odd_m(problem, config):
        return config.base_n <= (64 if problem.m % 2 else 4096)

    shapes = [{"m": {"from": 60, "to": 70}, "k": 512, "n": 4096}]
    result = autotune.sweep(shapes=shapes, space={"baseK": [128]}, rules=[small_tiles_at_odd_m], out=tmp_path)
    configs = {m: result.table.lookup(m=m, k=512, n=4096).config for m in range(60, 71)}
    assert all(each["base_k"] == 128 and (m % 2 == 0 or each["base_n"] <= 64) for m, each in configs.items())


@pytest.mark.parametrize(
    "change",
    [
        *({"m": TO + 1}, {"m": 0}, {"n": N + 1}, {"dtype": "mxfp4"}, {"chip": "950dt"}, {"trans_a": True}),
        *({"trans_b": False}, {"bias": True}, {"relu": True}, {"out_dtype": "fp16"}, {"batch": 2}, {"l2": "warm"}),
    ],
)
def test_what_is_not_covered_is_refused(table, change):
    asked = {"m": 5, **MX} | change
    with pytest.raises(LookupError, match=f"covers (m 1 to {TO}|k={K} n={N} mxfp8)"):
        table.lookup(**asked)
    assert table.lookup(**asked, default=None) is None


def test_unusual_options_and_mixed_dtypes_must_be_named(table):
    biased = {"m": 64, "k": 256, "n": 256, "dtype": "DT_FLOAT16", "chip": "Ascend910B3"}
    assert table.lookup(**biased, bias=True, trans_b=0).config
    for named in ({}, {"bias": True}, {"trans_b": False}):
        with pytest.raises(LookupError, match="trans_b=False bias=True"):
            table.lookup(**biased, **named)
    for name in ("dtype", "chip"):
        with pytest.raises(LookupError, match=f"mixes {name}s"):
            table.lookup(m=5, **MX | {name: None}, default=None)
    with pytest.raises(LookupError, match="name the target"):
        table.lookup(m=40, k=512, n=384, dtype="fp16", chip="950pr")
    with pytest.raises(TypeError, match="dtyp"):
        table.lookup(m=5, **MX, dtyp="x")


def test_changing_a_result_leaves_the_table_alone(table):
    asked = {"m": np.int64(40), **options_of(table.groups[3])}
    entry = table.lookup(**asked)
    before = json.dumps(entry.to_dict())
    entry.config.clear()
    entry.tiling_data["m"].append(1)
    assert json.dumps(table.lookup(**asked).to_dict()) == before


def test_best_configs_gives_the_same_answers(folder, table):
    spec = importlib.util.spec_from_file_location("best_configs", folder / "best_configs.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert module.TABLE.groups[0].names == ["q'\"\\ 层"]
    for group in table.groups:
        for m in (entry[end] for entry in group.entries for end in ("m_min", "m_max")):
            assert module.lookup(m=m, **options_of(group)).to_dict() == table.lookup(m=m, **options_of(group)).to_dict()


def test_lookups_load_no_libraries(folder):
    alone = f"import sys; sys.path.append({str(folder)!r}); import best_configs; best_configs.lookup(m=7, **{MX})"
    subprocess.run([sys.executable, "-I", "-S", "-B", "-c", alone], check=True)
    words = ["lookup", str(folder), "--shape", f"7x{K}x{N}", "--dtype", "mxfp8", "--chip", "950pr"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "autotune", *words], capture_output=True, text=True
    )
    assert "kernel" in done.stdout
    assert not {"numba", "numpy", "pandas", "optuna"} & set(done.stderr.split())


def test_the_lookup_command(run, folder, table):
    found = run(f"lookup --shape 77 {K} {N} --dtype mxfp8 --chip 950pr --json", folder / "table.json")
    assert found.json == table.lookup(m=77, **MX).to_dict()
    missed = run(f"lookup --shape 77 {K} {N} 1 1 --dtype mxfp8 --chip 950pr", folder / "table.json")
    assert (missed.status, "covers" in missed.err, "relu" in missed.err) == (1, True, False)
    assert run(f"lookup --shape 0 {K} {N}", folder).status == 2


def test_a_table_that_is_cut_off_or_damaged_is_refused(folder, tmp_path):
    text, path = (folder / "table.json").read_text(), tmp_path / "table.json"
    cuts = [0, len(text) - 1, *np.random.default_rng(0).integers(len(text), size=60)]
    damaged = [text[:cut] for cut in cuts] + ["[]", text.replace('"m_min":1,', '"m_min":9999,')]
    damaged += [text.replace(f'"{key}"', '"x"', 1) for key in ("groups", "m_max", "spellings", "problem", "k", "soc")]
    for each in damaged:
        path.write_text(each)
        with pytest.raises(autotune.InputError, match=r"table\.json"):
            autotune.load_table(path)
    path.write_text(text.replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(autotune.InputError, match="format version is 2"):
        autotune.load_table(path)


def test_a_chip_file_is_found_by_its_path_and_stands_for_its_soc_only_with_the_same_capacities(run):
    Path("chip.yaml").write_text("base: 950pr\nconstants: {hbm_tb_s: 1.0}")
    Path("larger.yaml").write_text("base: 950pr\nconstants: {l0c_bytes: 524288}")
    shapes = [{"shape": [8, 64, 64], "chip": "chip.yaml"}, {"shape": [8, 64, 128], "chip": "larger.yaml"}]
    autotune.sweep(shapes=shapes, out="out")
    asked = [(64, "chip.yaml"), (64, "950pr"), (64, "larger.yaml"), (128, "./larger.yaml"), (128, "950pr")]
    assert [run(f"lookup out --shape 8 64 {n} --chip {chip}").status for n, chip in asked] == [0, 0, 1, 0, 1]
    assert run("export out --format cann-samples --chip 950pr --out tilings.h").status == 0
    assert ("{8, 8, 64, 64," in (text := Path("tilings.h").read_text()), "{8, 8, 64, 128," in text) == (True, False)
