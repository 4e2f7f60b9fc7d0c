"""`--evaluator torch` and its script, against stand-ins for torch and torch_npu that read the bank."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import autotune
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import cann
from autotune.evaluators.pytorch import SCRIPT, script_arguments, slow_control
from torch_stand_in import StandInDevice

KNOWN = {"m": 256, "k": 256, "n": 256, "dtype": "bf16", "chip": "910b3", "l2": "warm"}  # its default, that is
UNKNOWN = KNOWN | {"m": 32}
MEASURING = {"target": "cann", "evaluator": "torch", "repeats": 1, "trials": 2}


@pytest.fixture
def device(tmp_path, monkeypatch):
    return StandInDevice(tmp_path / "modules", monkeypatch)


def run_script(problem, proposal, edit=lambda word: word):
    words = [edit(word) for word in script_arguments(problem, proposal)]
    return subprocess.run([sys.executable, "-P", SCRIPT, *words], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("options", "layout"),
    [
        ({"m": 100, "dtype": "fp16", "trans_a": True, "trans_b": False, "bias": True}, "nd"),
        ({"dtype": "tf32", "k": 264}, "nd"),
        ({"dtype": "w8a8", "trans_b": False, "bias": True}, "nz"),
        ({"dtype": "int8", "scale": "tensor", "out_dtype": "fp16", "bias_dtype": "int32"}, "nd"),
    ],
)
def test_the_operator_finds_the_entry_and_the_output_passes(device, options, layout):
    problem = make_problem(**KNOWN | options)
    control = slow_control(problem, layout)
    ran = run_script(problem, control)
    assert float(ran.stdout) > 10_000, ran.stderr
    assert device.runs[0]["hit"] == control.kernel.tiling_data(problem, control.config)


def test_a_sum_that_misses_one_value_of_k_is_caught(device):
    problem = make_problem(**KNOWN | {"k": 4096})
    ran = run_script(problem, slow_control(problem, "nd"), lambda word: word.replace('K":4096', 'K":4095'))
    assert ran.returncode == 1 and "wrong output" in ran.stderr and not ran.stdout


def test_the_default_runs_with_no_entry_even_if_the_user_has_a_bank_and_a_cold_run_rotates(device, monkeypatch):
    monkeypatch.setenv("TUNE_BANK_PATH", "/a/bank/of/the/users")
    problem = make_problem(**KNOWN | {"l2": "cold"})
    assert float(run_script(problem, Proposal(cann.BASE, cann.BASE.default(problem))).stdout) == 5000
    [run] = device.runs
    assert run["hit"] is None and run["operands"] == run["launches"] > 20


def test_another_soc_is_named(device):
    device.behave(soc="Ascend910B4")
    with pytest.raises(autotune.NoConfigError, match="--chip Ascend910B4"):
        autotune.search(**KNOWN, **MEASURING)
    assert len(device.runs) == 3


@pytest.mark.parametrize("shape", [KNOWN, UNKNOWN], ids=["known default", "unknown default"])
def test_a_sweep_measures_a_gain_over_no_bank_and_exports_it(device, run, shape):
    options = {name: value for name, value in shape.items() if name not in "mkn"}
    job = {"shapes": [[shape[name] for name in "mkn"]], **options, "target": "cann"}
    search = {"evaluator": "torch", "repeats": 1, "trials": 2}
    Path("job.yaml").write_text(json.dumps(job | {"search": search, "space": {"cores": [20]}}))
    assert run("sweep job.yaml --out tuned").status == 0
    [entry] = json.loads(Path("tuned/table.json").read_text())["groups"][0]["entries"]
    assert (entry["source"], entry["checked"]) == ("measured", True)
    assert (entry["time_us"][0], entry["default_us"][0]) == (4000, 5000)
    assert run("export tuned --format cann-bank --out bank --json").json["written"] == 1


@pytest.mark.parametrize("shape", [KNOWN, UNKNOWN], ids=["known default", "unknown default"])
def test_no_trial_is_spent_where_a_bank_has_no_effect(device, shape):
    device.behave(reads_bank=False)
    result = autotune.search(**shape, **MEASURING)
    assert not result.gain and any("no effect" in note for note in result.notes)
    assert len(device.runs) == 3 + (shape is KNOWN)


def test_an_entry_with_a_wrong_output_is_never_recommended(device):
    device.behave(faulty=True)
    result = autotune.search(**KNOWN, **MEASURING, space={"cores": 20})
    assert result.recommended.config == result.default.config
    assert result.leaderboard["reason"].str.contains("wrong output").sum() == 2


def test_what_it_cannot_run_is_refused(device, monkeypatch):
    with pytest.raises(autotune.InputError, match="needs --target cann"):
        autotune.search(**KNOWN, **MEASURING | {"target": "catlass"})
    with pytest.raises(autotune.InputError, match="no fp32 output"):
        autotune.search(**KNOWN, **MEASURING, out_dtype="fp32")
    monkeypatch.setattr("autotune.evaluators.pytorch.find_spec", lambda name: None)
    with pytest.raises(autotune.InputError, match="needs torch and torch_npu"):
        autotune.search(**KNOWN, **MEASURING)


def test_deterministic_split_k_is_recommended_only_once_a_device_has_checked_it(device):
    shape = KNOWN | {"m": 128, "k": 7680, "n": 128, "trans_b": False}
    kernels = {"kernel": ["matmul_v3", "matmul_v3_split_k"], "base_m": 128, "base_n": 128}
    predicted = autotune.search(**shape, target="cann", space=kernels)
    assert (predicted.best.kernel, predicted.recommended.kernel) == ("matmul_v3_split_k", "matmul_v3")
    board = autotune.search(**shape, **MEASURING, space=kernels).leaderboard
    assert board["admitted"][board["kernel"] == "matmul_v3_split_k"].tolist() in ([True], [True, True])
