import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from stand_ins import calls, has_ended, wait_until, write_bench
from torch_stand_in import StandInDevice

RUNNER = [sys.executable, "-I", "-S", "kit/run.py"]
COMMAND = "./bench {m} {base_m} {base_n}"


@pytest.fixture
def make_kit(run):
    def make(*words, shapes=([64, 512, 256],), **keys):
        Path("job.yaml").write_text(json.dumps({"shapes": list(shapes), "dtype": "bf16"} | keys))
        return run("kit job.yaml --out kit --json", *words)

    return make


def run_kit(*words, runner=RUNNER):
    return subprocess.run([*runner, *words], capture_output=True, text=True, timeout=100)


def entries(run):
    assert run("sweep job.yaml --measurements kit/measurements.csv --out tuned --jobs 1").status == 0
    return json.loads(Path("tuned/table.json").read_text())["groups"][0]["entries"]


def test_a_kit_survives_a_kill_and_decides_the_table(make_kit, run, tmp_path):
    baseline = {"base_m": 64, "base_n": 128, "base_k": 64}
    kit = make_kit("--command", COMMAND, "--top", "4", "--repeats", "3", baseline=baseline).json
    body = """
count = len(open(LOG).readlines())
if count == 3: sys.exit("cannot build")
if count == 8:
    print(os.getpid(), file=open("pid", "w"), flush=True)
    time.sleep(600)
print(10 + int(sys.argv[3]) + count % 2 / 10, "us")
"""
    write_bench(tmp_path, body)  # the program need not exist where the kit is made
    with subprocess.Popen(RUNNER, stderr=subprocess.DEVNULL) as first:
        wait_until(lambda: Path("pid").exists() and Path("pid").read_text().endswith("\n"))
        assert "in use" in run_kit().stderr
        first.kill()
    wait_until(lambda: has_ended(int(Path("pid").read_text())))
    with Path("kit/measurements.csv").open("a") as file:
        file.write("64,512,2")
    assert run_kit().returncode == 0
    rows, made = pd.read_csv("kit/measurements.csv"), calls(tmp_path)
    assert len(made) == len(rows) + 3 <= kit["most_runs"] + 2  # two warm-ups, and the run that was killed
    assert len(set(made[1:6])) == 5 and rows["reason"].dropna().tolist() == [
        "the command exited with status 1: cannot build"
    ]
    assert run_kit().returncode == 0 and calls(tmp_path) == made

    [entry] = entries(run)
    assert (entry["source"], entry["checked"]) == ("measured", False) and entry["gain_low"][0] > 0
    assert entry["config"]["base_n"] == rows["base_n"][rows["reason"].isna()].min()
    assert run("validate kit/measurements.csv").status == 0

    assert run_kit("--retry").returncode == 0 and pd.read_csv("kit/measurements.csv")["reason"].isna().all()
    assert make_kit("--command", f"{COMMAND} fast").status == 0 and "not this kit's" in run_kit().stderr


def test_builds_are_made_once_and_a_broken_set_up_leaves_no_mark(make_kit, tmp_path):
    make_kit(
        "--build-command", "./build {base_n} {build}", "--command", "cat {build}/us", "--top", "2", "--repeats", "2"
    )
    assert run_kit().returncode == 1
    write_bench(tmp_path, "open(sys.argv[2] + '/us', 'w').write(sys.argv[1])", "build")
    assert run_kit().returncode == 0
    rows = pd.read_csv("kit/measurements.csv")
    assert (
        rows["kernel_us"].tolist() == rows["base_n"].tolist()
        and len(calls(tmp_path, "build")) == rows["base_n"].nunique()
    )


@pytest.mark.parametrize("reads_bank", [True, False])
def test_a_kit_for_pytorch_compares_with_no_bank(make_kit, run, tmp_path, monkeypatch, reads_bank):
    words = ("--evaluator", "torch", "--top", "1", "--repeats", "2")
    assert make_kit(*words, shapes=[[32, 256, 256]], chip="910b3", target="cann", space={"cores": [20]}).status == 0
    device = StandInDevice(tmp_path / "site", monkeypatch)
    device.behave(reads_bank=reads_bank)
    assert run_kit().returncode == (0 if reads_bank else 1)
    [entry] = entries(run)
    if reads_bank:
        assert (entry["time_us"][0], entry["default_us"][0], entry["checked"]) == (4000, 5000, True)
    else:
        assert entry["source"] == "model" and "no effect" in Path("kit/measurements.csv").read_text()


@pytest.mark.parametrize(
    ("words", "keys", "message"),
    [
        ([], {}, "needs either --command"),
        (["--evaluator", "torch"], {}, "needs --target cann"),
        (["--command", "./bench {base_mm}"], {}, "did you mean 'base_m'"),
        (["--command", COMMAND], {"evaluator": "command", "command": "echo 1"}, "evaluator of its own"),
    ],
)
def test_bad_input_leaves_no_folder(make_kit, words, keys, message):
    done = make_kit(*words, **keys)
    assert done.status == 2 and message in done.err and not Path("kit").exists()
