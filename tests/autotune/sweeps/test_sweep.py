"""Sweep files, models, layouts, few kernels and measurements."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

import autotune
from autotune.options import SEARCH_OPTIONS
from autotune.sweeps.assignments import make_assignments
from autotune.sweeps.fingerprints import job_fingerprint
from autotune.sweeps.scope import PROBLEM_OPTIONS
from autotune.sweeps.spec import read_job
from locations import ROOT

CONFIGS = ROOT / "configs"
SMALL = "shapes: [[16, 256, 256]]\n"
MOE = {
    **{"model_type": "mixtral", "hidden_size": 256, "num_hidden_layers": 3, "num_attention_heads": 4},
    **{"intermediate_size": 384, "num_local_experts": 8, "num_experts_per_tok": 2, "vocab_size": 1024},
    "quantization_config": {"quant_method": "fp8"},
}


def job_of(tmp_path, text):
    (tmp_path / "sweep.yaml").write_text(text)
    return read_job(tmp_path / "sweep.yaml", {})


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_shipped_sweeps_are_valid(path):
    assert make_assignments(read_job(path, {}))


def test_shapes_in_every_spelling(tmp_path):
    (tmp_path / "形状.csv").write_text("\ufeffMy shapes\r\nName; M ;K;N;Trans B;calls\r\n层;4096.0;8;16;FALSE;3\r\n")
    job = job_of(
        tmp_path,
        """
        dtype: [DT_BF16, fp16]
        space: {baseM: [16, 32], base_n: 64}
        shapes:
          - 1x8x16
          - [2, 8, 16, 1, 0]
          - {m: [3, {from: 10, to: 30, step: 10}, {from: 50, to: 60}], K: 8, N: 16, space: {base_m: 16}, seed: 4}
          - 形状.csv
        """,
    )
    assert [each.problem.dtype for each in job.shapes] == ["bf16"] * 4 + ["fp16"] * 4
    first, second, third, fourth = job.shapes[:4]
    assert (first.m_ranges, second.problem.trans_a, second.problem.trans_b) == (((1, 1),), True, False)
    assert third.m_ranges == ((3, 3), (10, 10), (20, 20), (30, 30), (50, 60))
    assert (third.options.space, third.options.seed) == ({"base_m": 16, "base_n": 64}, 4)
    assert (fourth.name, fourth.problem.m, fourth.problem.trans_b, fourth.calls) == ("层", 4096, False, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "nothing to tune"),
        ("- 1", "should hold keys and values"),
        (SMALL + "dtyp: bf16", "unknown key 'dtyp'; did you mean 'dtype'"),
        (SMALL + "chip: 950pr\ndtype: mxfp9", "dtype: unknown dtype 'mxfp9'; did you mean 'mxfp"),
        (SMALL + "space: {bse_m: [16]}", "space: unknown parameter 'bse_m'; did you mean 'base_m'"),
        (SMALL + "search: {sampler: tpee}", "search.sampler: unknown sampler 'tpee'; did you mean 'tpe'"),
        (SMALL + "search: {sed: 1}", "search: unknown key 'sed'; did you mean 'seed'"),
        (SMALL + "rules: [nowhere:rule]", "rules: cannot load the rule"),
        (SMALL + "dtype: bf16\nDtype: fp16", "repeated"),
        (SMALL + "dtype: []", "dtype: needs between"),
        (SMALL + "max_kernels: 0", "max_kernels must be"),
        ("shapes: [[1, 2]]", "shapes[0]: a shape is [m, k, n]"),
        ("shapes: [1, 2, 3]", "shapes[0]: a shape is M K N"),
        ("shapes: [{m: 1, k: 2}]", "shapes[0]: n is missing"),
        ("shapes: [[1, 0, 2]]", "shapes[0]: k must be between"),
        ("shapes: [[{form: 1, to: 2}, 8, 8]]", "shapes[0].m: unknown key 'form'; did you mean 'from'"),
        ("shapes: [[{from: 9, to: 2}, 8, 8]]", "holds no m"),
        ("shapes: [[1..64, 8, 8]]", "write a range as"),
        ("shapes: [[{to: 4000000000}, 8, 8]]", "over the limit of 131,072"),
        ("shapes: [[{to: 4000000000, step: 2}, 8, 8]]", "over the limit"),
        ("shapes: missing.csv", "No such file"),
        ("shapes: [[{to: 99}, 8, 8], {shape: [5, 8, 8], seed: 1}]", "overlap"),
        ("shapes: [[1, 64, 64], {shape: [2, 64, 64], space: {layout: nz}}]", "stored once"),
        ("model: {config: x.json}", "model: tokens is missing"),
        (f"model: {{config: {CONFIGS}/models/llama-3-8b.json, tokens: 1, layers: {{lm_hed: }}}}", "mean 'lm_head'"),
    ],
)
def test_a_mistake_is_named_before_any_work(run, text, message):
    Path("sweep.yaml").write_text(text)
    result = run("sweep sweep.yaml")
    assert (result.status, result.err.count("\n"), Path("out").exists()) == (2, 1, False)
    assert result.err.startswith("autotune: sweep.yaml")
    assert message in result.err


def test_any_value_under_any_key_is_taken_or_refused_in_one_line(tmp_path):
    values = [
        None,
        True,
        -1,
        0,
        7,
        1.5,
        1e30,
        "",
        "x",
        "a\0.csv",
        "a\0.yaml",
        [],
        [[]],
        [None],
        [{}],
        {},
        {"a": [1]},
        {"to": []},
    ]
    options = [*PROBLEM_OPTIONS, *SEARCH_OPTIONS, "search"]
    keys = {
        "top": ["shapes", "model", "max_kernels", "measurements", *options],
        "shape": ["name", "m", "k", "n", "shape", "calls", *options],
        "model": ["config", "tp", "tokens", "layers"],
    }
    cases = [(level, key, value) for level in keys for key in keys[level] for value in values]
    refused = 0
    for level, key, value in random.Random(0).sample(cases, 400):
        shape, model = {"m": 1, "k": 64, "n": 64}, {"config": str(CONFIGS / "models/llama-3-8b.json"), "tokens": 1}
        top = {"shapes": [shape]} | ({"model": model} if level == "model" else {})
        {"top": top, "shape": shape, "model": model}[level][key] = value
        try:
            job = job_of(tmp_path, json.dumps(top))
            assert make_assignments(job)
            assert job_fingerprint(job)
        except autotune.InputError as error:
            assert "\n" not in str(error)
            refused += 1
    assert 100 < refused < 400


def test_a_model_is_weighted_by_its_calls(run):
    Path("moe.json").write_text(json.dumps(MOE))
    layers = "{router: {dtype: bf16}, lm_head: {m: 1}}"
    Path("sweep.yaml").write_text(f"dtype: mxfp8\nmodel: {{config: moe.json, tokens: 12, layers: {layers}}}")
    result = run("sweep sweep.yaml --json").json
    rows = {row["name"]: row for row in result["summary"]}
    assert [rows[name]["m"] for name in ("qkv", "experts_down", "lm_head")] == [12, 24, 1]
    assert (rows["router"]["dtype"], rows["o"]["dtype"]) == ("bf16", "mxfp8")
    calls = {"qkv": 3, "o": 3, "router": 3, "experts_gate_up": 3, "experts_down": 3, "lm_head": 1}
    (total,) = result["forward_pass"]
    for own, column in (("tuned_us", "time_us"), ("default_us", "default_us")):
        assert total[own] == pytest.approx(sum(count * rows[name][column] for name, count in calls.items()), 1e-4)
    assert (rows["experts_down"]["groups"], total["note"]) == (8, "")
    assert "in fp8, but the sweep tunes mxfp8" in result["notes"][0]


def test_search_out_writes_what_a_sweep_writes(run):
    Path("sweep.yaml").write_text(SMALL + "space: {base_n: [64, 128]}")
    assert run("sweep sweep.yaml --out a").status == 0
    found = run("search --shape 16 256 256 --set base_n=64,128 --out b --json").json["recommended"]
    files = [{p.relative_to(name): p.read_bytes() for p in Path(name).rglob("*.*") if p.is_file()} for name in "ab"]
    assert files[0] == files[1]
    entry = autotune.load_table("b").lookup(m=16, k=256, n=256)
    assert (entry.config, entry.tiling_data) == (found["config"], found["tiling_data"])


def test_names_stay_in_the_folder_and_stay_text(tmp_path):
    names = ["../../up", "=1+1", "/" * 300]
    shapes = [{"name": name, "shape": [m, 64, 64]} for m, name in enumerate(names, 1)]
    autotune.sweep(shapes=shapes, out=tmp_path / "a" / "out")
    assert {path.parent.name for path in tmp_path.rglob("*_k64_*.csv")} == {"leaderboards"}
    assert list(pd.read_csv(tmp_path / "a/out/summary.csv")["name"]) == [names[0], "'=1+1", names[2]]


def test_a_weight_has_one_layout(tmp_path):
    shapes = [{"m": [1, 300, 2000], "k": 1000, "n": 4096, "trans_b": False}, {"m": [1, 300], "k": 1088, "n": 4096}]
    for allow_nz in (False, True):
        table = autotune.sweep(shapes=shapes, allow_nz=allow_nz, out=tmp_path, overwrite=True, jobs=1).table
        layouts = [{entry["config"]["layout"] for entry in group.entries} for group in table.groups]
        assert layouts == [{"nd"}, {"nz" if allow_nz else "nd"}]  # the first has a hazard as NZ


@pytest.mark.parametrize(("options", "limit"), [({"dtype": "fp16", "chip": "910b3"}, 2), ({"dtype": "bf16"}, 1)])
def test_max_kernels(tmp_path, options, limit):
    shapes = [{"m": {"from": 250, "to": 290}, "k": 65536, "n": 256}, [700, 512, 2048], [3000, 1024, 300]]
    free = autotune.sweep(shapes=shapes, out=tmp_path, jobs=1, **options).table
    table = autotune.sweep(shapes=shapes, out=tmp_path, jobs=1, max_kernels=limit, overwrite=True, **options).table

    def builds(table):
        entries = (entry for group in table.groups for entry in group.entries)
        return {(each["kernel"], "chip" in options and json.dumps(each["tiling_data"])) for each in entries}

    cost = table.data["max_kernels"]
    assert table.complete
    assert len(builds(free)) > limit >= len(builds(table)) == cost["used"]
    assert all(table.lookup(m=m, k=65536, n=256) for m in range(250, 291))
    slowdowns = [
        b.entries[-1]["time_us"][1] / a.entries[-1]["time_us"][1]
        for a, b in zip(free.groups, table.groups, strict=True)
    ]
    assert 0 < max(slowdowns) - 1 <= cost["worst_cost"] + 1e-4
    assert cost["mean_cost"] <= cost["worst_cost"]


def test_measurements_decide_only_the_m_that_ran(run):
    board = autotune.search(m=40, k=512, n=1024).leaderboard
    board = board[board["admitted"] & (board["default"] | ~board["vendor_tiling"])].reset_index(drop=True)
    slowest = board[~board["default"]].index[-1]
    board["kernel_us"] = 100.0
    board.loc[slowest, "kernel_us"] = 50.0
    illegal = board.tail(1).assign(base_m=4000, kernel_us=1.0)
    pd.concat([board, illegal, board.head(1).assign(l2="warm", kernel_us=1.0)]).to_csv("measured.csv", index=False)
    Path("sweep.yaml").write_text("shapes: [[{from: 33, to: 48}, 512, 1024]]")
    result = run("sweep sweep.yaml --measurements measured.csv --json").json
    assert f"{len(board)} of the {len(board) + 2} rows" in result["notes"][0]
    table = autotune.load_table("out")
    assert [table.lookup(m=m, k=512, n=1024).source for m in (39, 40, 41)] == ["model", "measured", "model"]
    config = table.lookup(m=40, k=512, n=1024).config
    assert config == {name: board.loc[slowest, name] for name in config}
    assert [row["gain"] for row in result["summary"] if row["m"] == 40] == [0.5]


def test_a_row_counts_as_measured_only_where_it_ran(run):
    header, row = "m,k,n,base_m,base_n,base_k,kernel,source,kernel_us\n", "16,256,256,16,32,256,swat"
    Path("one.yaml").write_text("shapes: [16x256x256]")
    Path("two.yaml").write_text("chip: [950pr, 950dt]\nshapes: [16x256x256]")
    for source, expected in [("measured", "measured"), ("model", "model")]:
        Path("times.csv").write_text(f"{header}{row},{source},1.0\n")
        assert run("sweep one.yaml --measurements times.csv --json").json["summary"][0]["source"] == expected
    for file, cells, message in [("two", ",2.5", "line 2: name the chip"), ("one", ",1e-9", "kernel_us must be")]:
        Path("times.csv").write_text(f"{header}{row},{cells}\n")
        refused = run(f"sweep {file}.yaml --measurements times.csv")
        assert (refused.status, message in refused.err) == (2, True)


@pytest.mark.parametrize(("keys", "jobs"), [({}, None), ({"search": {"jobs": 1}}, 1), ({"jobs": "2"}, 2)])
def test_a_sweep_runs_on_as_many_processes_as_its_file_says(tmp_path, monkeypatch, keys, jobs):
    def stop(tasks, processes, *rest):
        raise InterruptedError(processes)

    monkeypatch.setattr("autotune.sweeps.workers.outcomes", stop)
    with pytest.raises(InterruptedError) as stopped:
        autotune.sweep({"shapes": ["8x64x64"], **keys}, out=tmp_path)
    assert stopped.value.args == (jobs,)


def test_what_is_odd_in_a_shape_list_is_named(run):
    Path("shapes.csv").write_text("m,k,n,owner,kernel_us\n8,64,64,me,3\n")
    assert read_job("shapes.csv", {}).notes[0].endswith("ignores: owner.")
    for rows, message in [
        ("", "shapes.csv: has 0 shapes"),
        ('"4,096",64,64\n', "shapes.csv, line 2, column m: m must be a whole number without thousands separators"),
    ]:
        Path("shapes.csv").write_text(f"m,k,n\n{rows}")
        assert message in run("sweep shapes.csv").err


def test_a_profile_feeds_a_sweep(run):
    Path("profile.csv").write_text("m,k,n,dtype,calls,name,kernel_us\n8,256,512,fp16,10,a,3\n9,256,64,bf16,1,b,4\n")
    result = run("sweep profile.csv --json").json
    first, second = (row["time_us"] for row in result["summary"])
    assert result["forward_pass"][0]["tuned_us"] == pytest.approx(10 * first + second, abs=0.01)


def test_an_evaluator_measures_the_searched_m_of_a_range(tmp_path):
    shapes = [{"m": {"from": 40, "to": 60}, "k": 256, "n": 256}]
    result = autotune.sweep(shapes=shapes, evaluator=lambda p, c: 1000 / c["base_n"], trials=3, out=tmp_path)
    sources = {m: result.table.lookup(m=m, k=256, n=256).source for m in range(40, 61)}
    assert [m for m, source in sources.items() if source == "measured"] == list(result.summary["m"]) == [60]
    assert (tmp_path / "trials.journal").exists()
