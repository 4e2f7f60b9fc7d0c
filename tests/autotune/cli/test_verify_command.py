from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from ascend_kernels.emit.program import Program
from ascend_kernels.problem import make_problem
from ascend_kernels.targets.cann_samples.data_files import GOLDEN, NPU_OUTPUT, check_output, write_inputs
from hwmodel.instructions import FILL

SHAPE = "verify --shape 130 200 140"


def read(folder, name, dtype, *shape):
    return np.fromfile(folder / name, dtype).reshape(shape or -1)


def test_the_recommendation_passes(run):
    result = run(f"{SHAPE} --json")
    assert (result.status, result.json["passed"], result.json["verdict"]["rule"]) == (0, True, "vendor")
    assert result.json["verdict"]["statistics"]["elements"] == 130 * 140
    text = run(f"{SHAPE} --signed --set base_m=32").out
    assert "base_m=32" in text
    assert "PASS  CPU, signed data, by the rounding bound" in text


def test_an_illegal_config_gets_its_rules(run):
    result = run(f"{SHAPE} --set kernel=swat --set base_m=512 --set base_n=512 --set base_k=64")
    assert result.status == 1
    assert "ILLEGAL  R6 L0C" in result.out


def test_a_mismatch_gets_statistics(run, monkeypatch):
    whole = Program.streams
    monkeypatch.setattr(Program, "streams", lambda self: ((core, s[s["op"] != FILL]) for core, s in whole(self)))
    result = run(SHAPE)
    assert result.status == 1
    assert "FAIL  CPU" in result.out
    assert "largest error" in result.out


@pytest.mark.parametrize(
    ("words", "message"),
    [("verify --shape 1000000 1000000 1000000", "GiB of memory"), (f"{SHAPE} --bias --data d", "no program")],
)
def test_refusals(run, words, message):
    result = run(words)
    assert result.status == 2
    assert message in result.err


def test_data_is_written_once_and_then_judges_the_npu(run):
    assert "wrote d/input/input_scaleB.bin" in run(f"{SHAPE} --data d").out
    folder = Path("d")
    (folder / "input/input_a.bin").write_bytes(b"as the NPU read it")
    output = read(folder, GOLDEN, np.uint16)
    output.tofile(folder / NPU_OUTPUT)
    assert run(f"{SHAPE} --data d --json").json["npu_verdict"]["passed"]
    output[145] = 0x7FC0
    output.tofile(folder / NPU_OUTPUT)
    result = run(f"{SHAPE} --data d")
    assert result.status == 1
    assert "row 1, column 5 is nan" in result.out
    assert (folder / "input/input_a.bin").read_bytes() == b"as the NPU read it"
    assert run("verify --shape 64 200 140 --data d").status == 2


@pytest.mark.parametrize("layout", ["nd", "nz"])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("dtype", ["mxfp8", "mxfp4"])
def test_mx_files_read_as_the_vendor_lays_them_out(tmp_path, dtype, transposed, layout):
    m, k, n, pairs = 6, 70, 38, 2
    write_inputs(make_problem(m=m, k=k, n=n, dtype=dtype, trans_a=transposed, trans_b=transposed), layout, tmp_path)

    def values(name):
        data = read(tmp_path, f"input/input_{name}.bin", np.uint8)
        if dtype == "mxfp8":
            return data.view(ml_dtypes.float8_e4m3fn).astype(float)
        return np.column_stack([data % 16, data // 16]).view(ml_dtypes.float4_e2m1fn).astype(float)

    def scales(name, rows, rows_first):
        codes = read(tmp_path, f"input/input_scale{name}.bin", np.uint8)
        codes = codes.reshape(rows, pairs, 2) if rows_first else codes.reshape(pairs, rows, 2).swapaxes(0, 1)
        return (2.0 ** (codes.reshape(rows, -1) - 127)).repeat(32, axis=1)[:, :k]

    outer, inner = (n, k) if transposed else (k, n)
    if layout == "nz":
        blocks = values("b").reshape(-1, -(-outer // 16) * 16, 32 if dtype == "mxfp8" else 64)
        b = np.hstack(list(blocks))[:outer, :inner]
        assert b.sum() == blocks.sum()  # the padding is zero
    else:
        b = values("b").reshape(outer, inner)
    a = values("a").reshape(k, m).T if transposed else values("a").reshape(m, k)
    product = (a * scales("A", m, not transposed)) @ ((b if transposed else b.T) * scales("B", n, transposed)).T
    assert np.array_equal(read(tmp_path, GOLDEN, ml_dtypes.bfloat16, m, n), product.astype(ml_dtypes.bfloat16))


def test_int8_and_hifloat8_files(tmp_path):
    write_inputs(make_problem(m=3, k=50, n=4, dtype="int8"), "nd", tmp_path)
    a, b = (read(tmp_path, f"input/input_{name}.bin", np.int8, -1, 50).astype(int) for name in "ab")
    assert np.array_equal(read(tmp_path, GOLDEN, np.int32, 3, 4), a @ b.T)
    for scale, sizes in (("tensor", {"scale.bin": 4, "pertoken_scale.bin": 4}), ("channel", {"scale.bin": 16})):
        files = write_inputs(make_problem(m=3, k=50, n=4, dtype="hif8", scale=scale), "nd", tmp_path)
        expected = {"x1.bin": 150, "x2.bin": 200, "cpu_output.bin": 24} | sizes
        assert {path.name: path.stat().st_size for path in files} == expected


@pytest.mark.parametrize(("dtype", "steps", "passed"), [("bf16", 1, True), ("bf16", 3, False), ("int8", 1, False)])
def test_a_small_output_may_be_one_rounding_off(tmp_path, dtype, steps, passed):
    problem = make_problem(m=2, k=64, n=2, dtype=dtype)
    write_inputs(problem, "nd", tmp_path)
    assert "is missing" in check_output(problem, tmp_path).message
    (read(tmp_path, GOLDEN, np.uint16 if dtype == "bf16" else np.int32) + steps).tofile(tmp_path / NPU_OUTPUT)
    assert check_output(problem, tmp_path).passed == passed
