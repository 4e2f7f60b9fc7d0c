import json

import autotune
from autotune.table import load_table


def test_a_w8a8_sweep_is_looked_up_by_any_spelling_and_exported(run, tmp_path):
    shapes = [{"m": 64, "k": 1024, "n": 2048}]
    autotune.sweep(shapes=shapes, dtype="w8a8", chip="910b3", target="catlass", out=tmp_path / "out", jobs=1)
    module = {}
    exec((tmp_path / "out/best_configs.py").read_text(), module)
    for lookup in (module["lookup"], load_table(tmp_path / "out").lookup):
        for named in ({}, {"dtype": "W8A8"}, {"dtype": "int8", "scale": "token"}):
            assert lookup(**shapes[0], **named).kernel == "quant_matmul"
        for named in ({"dtype": "int8"}, {"dtype": "w8a16"}, {"dtype": "w8a8", "out_dtype": "fp16"}):
            assert lookup(**shapes[0], **named, default=None) is None
    assert run("export out/table.json --format catlass --dtype w8a8 --out tuned.h").status == 0
    assert "example 12" in (tmp_path / "tuned.h").read_text()


def test_the_vector_pipe_is_in_the_leaderboard_and_the_trace(run, tmp_path):
    board = autotune.search(m=64, k=1024, n=2048, dtype="w8a16", chip="910b3").leaderboard
    assert (board["time_vector_us"] > 0).all()
    assert run("explain --shape 64 1024 2048 --dtype w8a16 --chip 910b3 --trace trace.json").status == 0
    assert "widen" in {event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}


def test_verify_without_enough_memory_says_so(run, monkeypatch):
    def exhausted(*arguments):
        raise MemoryError

    monkeypatch.setattr("ascend_kernels.numerics.verify.make_inputs", exhausted)
    result = run("verify --shape 64 64 64")
    assert result.status == 2
    assert "out of memory" in result.err
