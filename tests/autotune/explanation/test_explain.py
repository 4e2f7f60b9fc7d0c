import json
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import autotune
from ascend_kernels.config import to_records
from ascend_kernels.emit.program import Program
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import GENERIC, find_kernel
from ascend_kernels.timing.predict import predict
from autotune.explanation.timelines import timelines
from autotune.explanation.trace import MAX_INSTRUCTIONS
from autotune.tuning.text import describe_config

TILING = {"base_m": 128, "base_n": 128, "base_k": 128, "k_l1_a": 256}
PROBLEMS = [
    {"m": 384, "k": 29568, "n": 8192},
    {"m": 1, "k": 1000, "n": 500, "dtype": "mxfp4"},
    {"m": 300, "k": 20000, "n": 900, "dtype": "bf16", "chip": "910b3"},
    {"m": 100, "k": 512, "n": 700, "dtype": "fp16", "batch": 5},
]


def settings(config):
    return " ".join(f"--set {name}={value}" for name, value in config.items())


@pytest.mark.parametrize("options", PROBLEMS)
def test_it_explains_the_recommendation_and_the_parts_add_up(options):
    found, explanation = autotune.search(**options), autotune.explain(**options)
    subject = explanation.subject
    assert (subject.kernel, subject.config) == (found.recommended.kernel, found.recommended.config)
    assert explanation.gain == pytest.approx(found.gain)
    assert sum(subject.breakdown_us.values()) == pytest.approx(found.recommended.time_us)
    assert min(subject.breakdown_us.values()) > -1e-9
    assert all(0 < use["used"] <= use["available"] for use in subject.buffers.values())
    for result in (found, explanation):
        assert max(map(len, repr(result).splitlines())) <= 80
        assert "predicted" in repr(result) and "predicted" in result._repr_html_()
    assert len(repr(found).splitlines()) <= 28


@pytest.mark.parametrize(
    ("m", "n", "padding", "uneven"),
    [(128, 4096, 0, 0), (8, 4096, 1, 0), (128, 2048, 0, 1), (128, 4096 + 2048, 0, 1 / 3), (4, 1024, 12, 3)],
)
def test_padding_and_idle_cores_are_told_apart(m, n, padding, uneven):
    parts = autotune.explain(m=m, k=1024, n=n, config=TILING).subject.breakdown_us
    assert parts["padding"] / parts["useful"] == pytest.approx(padding, abs=1e-6)
    assert parts["uneven"] / parts["useful"] == pytest.approx(uneven, abs=1e-6)


def test_buffers_and_traffic_follow_from_the_sizes():
    subject = autotune.explain(m=128, k=1024, n=4096, config=TILING).subject
    assert subject.buffers["l0a"] == {"used": 2 * 128 * 128, "available": 65536}
    assert subject.buffers["l0c"]["used"] == 4 * 128 * 128
    assert subject.traffic_bytes["hbm"] == pytest.approx((128 + 4096) * 1024 * 33 / 32, rel=0.05)
    assert subject.traffic_bytes["l2"] >= 32 * 256 * 1024


@pytest.mark.parametrize(
    "config", [TILING, {"base_m": 64}, {"kernel": "swat_4_buffer"}, {"layout": "nz"}, TILING | {"cores": 7}]
)
def test_a_given_config_is_never_swapped_for_the_default(run, config):
    result = run(f"explain --shape 4096 1024 8192 --baseline base_m=256,k_l1_a=256 {settings(config)} --json").json
    assert (result["config"] | {"kernel": result["kernel"]}).items() >= config.items()
    assert result["differences"] and result["source"] == "model"


def test_a_whole_tiling_gets_neutral_fields_so_a_printed_config_reads_back(run):
    given = autotune.explain(m=300, k=4096, n=4500, config=TILING)
    assert given.origin == "given"
    assert [given.subject.config[name] for name in ("tail_m", "tail_n", "merge_m", "cores")] == [1, 1, 1, 32]
    pick = autotune.search(m=300, k=4096, n=4500).recommended
    printed = " ".join(f"--set {word}" for word in describe_config(pick.config).split())
    assert run(f"explain --shape 300 4096 4500 {printed} --json").json["config"] == pick.config


@pytest.mark.parametrize(
    ("options", "config"),
    [
        (PROBLEMS[0], None),
        (PROBLEMS[2], None),
        (PROBLEMS[0], {"base_m": 64, "base_n": 512, "buffer_depth": 4}),
        ({"m": 256, "k": 512, "n": 9000}, {"kernel": "a_full_load", "base_m": 64}),
    ],
)
def test_differences_lead_through_legal_configs_and_add_up(options, config):
    explanation = autotune.explain(**options, config=config)
    problem, default, subject = explanation.problem, explanation.default, explanation.subject
    state, time_us = default.config | {"kernel": default.kernel}, default.time_us
    for step in explanation.differences:
        assert all(state[name] == old != new for name, (old, new) in step.changes.items())
        state |= {name: new for name, (_, new) in step.changes.items()}
        assert not find_kernel(problem, state["kernel"]).broken_rules(problem, state)
        time_us -= step.gain_us
        assert predict(problem, to_records(state))["time_us"][0] == pytest.approx(time_us)
    assert state == subject.config | {"kernel": subject.kernel}
    assert sum(step.gain for step in explanation.differences) == pytest.approx(explanation.gain)


def test_fields_that_cannot_change_alone_share_a_step():
    baseline = TILING | {"scale_k_l1": 768}
    for config, fields in (
        ({"base_k": 192, "k_l1_a": 192}, {"base_k", "k_l1_a", "k_l1_b"}),  # a chunk is a whole number of steps
        ({"buffer_depth": 4}, {"kernel", "buffer_depth"}),
    ):
        (step,) = autotune.explain(m=4096, k=1536, n=8192, config=baseline | config, baseline=baseline).differences
        assert step.changes.keys() == fields


def test_an_illegal_config_gets_every_rule_and_the_nearest_legal_one(run):
    words = f"explain --shape 4096 1024 8192 --set kernel=swat {settings(TILING | {'base_m': 1024})} --trace t.json"
    text, result = run(words), run(f"{words} --json")
    assert text.status == result.status == 1
    assert not Path("t.json").exists()
    l0c, l0a, *l1 = result.json["broken_rules"]
    assert "needs 524288 bytes of L0C, and a slot has 262144" in l0c
    assert "needs 131072 bytes of L0A, and a slot has 32768" in l0a
    assert [rule.split(":")[0] for rule in l1] == ["R8 L1 bank", "R9 L1"]
    assert result.json["nearest"]["changes"] == {"base_m": [1024, 256]}
    assert "base_m 1024 -> 256" in text.out and "R6 L0C" in text.out


@pytest.mark.parametrize(
    "config",
    [{"base_m": 0}, {"base_k": 70}, {"cores": 99}, {"k_l1_a": -5}, {"buffer_depth": 3}, {"kernel": "a_full_load"}],
)
def test_the_nearest_config_is_legal(config):
    rejection = autotune.explain(m=900, k=40000, n=700, config=config)
    nearest = rejection.nearest
    assert not rejection.legal and rejection.broken_rules
    assert not find_kernel(rejection.problem, nearest.kernel).broken_rules(rejection.problem, nearest.config)
    assert ("--target any" in repr(rejection)) == ("buffer_depth" in config)


def test_the_nearest_config_keeps_values_that_no_search_tries():
    config = TILING | {"k_l1_a": 640, "scale_k_l1": 1000, "cores": 23}
    assert autotune.explain(m=4096, k=4096, n=4096, config=config).changes == {"scale_k_l1": [1000, 1024]}


def tracks_of(path):
    events = json.loads(Path(path).read_text())["traceEvents"]
    names = {(each["pid"], each["tid"]): each["args"]["name"] for each in events if each["name"] == "thread_name"}
    tracks = defaultdict(list)
    for each in events:
        if each["ph"] == "X":
            tracks[each["pid"], names[each["pid"], each["tid"]]].append(each)
    return tracks


def test_a_small_trace_holds_every_instruction_in_order(run):
    result = run(f"explain --shape 300 1024 2000 {settings(TILING)} --trace t.json --json").json
    tracks, program = tracks_of("t.json"), Program(make_problem(m=300, k=1024, n=2000), result["config"])
    assert set(tracks) == {
        (core + 1, pipe) for core in range(32) for pipe in ("MTE2", "MTE1", "mac", "FIXPIPE", "phases")
    }
    instructions = sum(len(stream) for core in range(32) for stream in program.instructions(core))
    assert sum(len(events) for (_, pipe), events in tracks.items() if pipe != "phases") == instructions
    for events in tracks.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-9 for a, b in pairwise(events))
    end = max(events[-1]["ts"] + events[-1]["dur"] for events in tracks.values())
    assert end == pytest.approx(result["time_us"], rel=0.01)


def test_a_large_trace_shows_both_ends_and_stays_small(run):
    result = run(f"explain --shape 65536 65536 65536 {settings(TILING)} --trace t.json --json").json
    tracks = tracks_of("t.json")
    assert Path("t.json").stat().st_size < 3_500_000
    assert sum(len(events) for (_, pipe), events in tracks.items() if pipe != "phases") <= MAX_INSTRUCTIONS
    assert tracks[1, "mac"][0]["ts"] < 20
    assert tracks[1, "mac"][-1]["ts"] == pytest.approx(result["time_us"], rel=0.01)


@pytest.mark.parametrize(("k", "k_l1_a", "limit"), [(512, 256, 400), (65536, 256, 400), (8192, 4096, 60)])
def test_work_that_is_left_out_is_never_shown_as_idle(k, k_l1_a, limit):
    problem = make_problem(m=4096, k=k, n=4096)
    side = 128 if k_l1_a == 256 else 16
    config = GENERIC.complete(problem, TILING | {"base_m": side, "base_n": side, "k_l1_a": k_l1_a})
    assert not GENERIC.broken_rules(problem, config)
    (line,) = timelines(problem, config, [0], limit)
    mmads = line.instructions[np.array(line.labels) == "mmad"]
    gaps = {(end, start) for end, start in zip(mmads["end"][:-1], mmads["start"][1:], strict=True) if start - end > 10}
    assert len(line.instructions) <= limit
    assert gaps and gaps <= set(line.left_out)


def test_bad_input_gets_one_line(run):
    result = run("explain --shape 64 64 64 --set base_q=1")
    assert result.status == 2 and "did you mean" in result.err and result.err.count("\n") == 1
    with pytest.raises(autotune.InputError, match="unknown option 'dtpye'"):
        autotune.explain(m=64, k=64, n=64, dtpye="bf16")


def test_a_notebook_shows_users_text_as_text():
    def evaluator(problem, config):
        if config["base_m"] == 32:
            raise RuntimeError("<script>boom</script>")
        return 5.0

    page = autotune.search(m=64, k=64, n=64, evaluator=evaluator, space={"base_m": [32, 64]})._repr_html_()
    assert "<table" in page and "measured" in page
    assert "&lt;script&gt;boom" in page and "<script" not in page
