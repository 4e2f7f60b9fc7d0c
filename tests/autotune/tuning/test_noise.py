"""A noisy device: gains come from repeated runs, in a search and in a file of measurements."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autotune
from autotune.evaluators.portable.comparison import Run, compare
from autotune.tuning.repeats import measured_gain_ranges

SHAPE = {"m": 64, "k": 512, "n": 256, "dtype": "bf16"}
BASELINE = {"base_m": 64, "base_n": 64, "base_k": 64}


def noisy_device(seed, gain, cold=0.0):
    random, runs = np.random.default_rng(seed), []

    def device(problem, config):
        runs.append((config["base_m"], config["base_n"]))
        slowdown = 1 + cold * 0.8 ** len(runs) + random.normal(0, 0.05)
        return 100 * slowdown * (1 - gain * (runs[-1] != (64, 64)))

    device.receives, device.identity = ["base_m", "base_n"], "noisy"
    return device, runs


def search(device, **options):
    return autotune.search(
        **SHAPE, **{"baseline": BASELINE, "sampler": "grid", "repeats": 3} | options, evaluator=device
    )


@pytest.mark.parametrize(("gain", "cold", "least", "most"), [(0, 0, 0, 0.05), (0, 0.3, 0, 0.05), (0.1, 0, 0.9, 1)])
def test_how_often_a_comparison_shows_a_gain(gain, cold, least, most):
    random, shown = np.random.default_rng(0), []
    for _ in range(400):
        count = iter(range(1000))

        def run(number, is_final, count=count):
            return Run(100 * (1 - gain * (number > 0)) * (1 + cold * 0.8 ** next(count) + random.normal(0, 0.05)))

        runs = compare([0], dict.fromkeys(range(1, 6), 92.0), 22, run).final_us
        shown.append(measured_gain_ranges(list(runs.values()), 0)[0][1] > 0)
    assert least <= np.mean(shown) <= most


def test_luck_is_no_gain_and_a_real_gain_has_its_range():
    for seed in range(4):
        equal = search(noisy_device(seed, 0, cold=0.3)[0])
        assert equal.gain == 0 and equal.best.time_us < equal.default_us and "Keep the default" in str(equal)
        device, runs = noisy_device(seed, 0.1)
        result = search(device)
        assert 0 < result.gain_range[0] < result.gain < result.gain_range[1] and "(likely" in str(result)
        assert 18 * 3 < len(runs) <= 18 * 3 * 1.5
        assert runs[:3] == [(64, 64)] * 3 and 3 <= runs[-8:].count((64, 64)) <= 5


def test_the_comparison_resumes_and_is_never_repeated(tmp_path):
    device, runs = noisy_device(0, 0.1)

    def interrupted(problem, config):
        if len(runs) == 65:
            raise KeyboardInterrupt
        return device(problem, config)

    vars(interrupted).update(vars(device))
    with pytest.raises(KeyboardInterrupt):
        search(interrupted, storage=tmp_path / "journal")
    first, count = search(device, storage=tmp_path / "journal"), len(runs)
    assert 65 < count <= 18 * 3 * 1.5 + 3  # with a second warm-up
    assert search(device, storage=tmp_path / "journal").gain_range == first.gain_range and len(runs) == count


def test_a_leader_that_fails_when_it_runs_again_is_not_recommended():
    seen = []

    def device(problem, config):
        seen.append(config["base_n"])
        assert config["base_n"] != 16 or seen.count(16) <= 3
        return config["base_n"]

    device.receives = ["base_n"]
    result = search(device)
    assert result.recommended.time_us == 32 and result.leaderboard["reason"].str.contains("ran again").sum() == 1


def test_with_too_few_runs_the_gain_is_called_unsure():
    result = search(noisy_device(0, 0.5)[0], trials=1, repeats=1)
    assert result.gain_range is None and "may be noise" in " ".join(str(result).split())


def test_the_range_reaches_the_table_and_survives_the_leaderboard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = {"shapes": [[64, 512, 256]], "dtype": "bf16", "baseline": BASELINE}
    autotune.sweep(job, evaluator=noisy_device(1, 0.1)[0], repeats=3, sampler="grid", out="measured", jobs=1)
    [board] = Path("measured/leaderboards").iterdir()
    autotune.sweep(job, measurements=board, out="again", jobs=1)
    ranges = [autotune.search(**SHAPE, baseline=BASELINE, measurements=board).gain_range]
    for folder in ("measured", "again"):
        [entry] = json.loads(Path(folder, "table.json").read_text())["groups"][0]["entries"]
        ranges += [[entry["gain_low"][0], entry["gain_high"][0]]]
        ranges += pd.read_csv(f"{folder}/summary.csv")[["gain_low", "gain_high"]].to_numpy().tolist()
    assert ranges[0][0] > 0 and ranges == [pytest.approx(ranges[0], abs=2e-4)] * 5


@pytest.mark.parametrize(("times", "gains"), [([95, 80, 104], False), ([88, 90, 89], True), ([88, 90, 300], True)])
def test_repeated_rows_of_a_file_must_show_their_gain(tmp_path, times, gains):
    rows = [BASELINE | {"kernel_us": each} for each in (99, 101, 100)]
    rows += [BASELINE | {"base_n": 128, "kernel_us": each} for each in times]
    pd.DataFrame(rows).assign(**SHAPE).to_csv(path := tmp_path / "rows.csv", index=False)
    result = autotune.search(**SHAPE, baseline=BASELINE, measurements=path)
    assert result.recommended.source == "measured" and result.recommended.config["base_n"] == (128 if gains else 64)
    assert (result.gain_range[0] > 0) == gains


def test_rows_that_do_not_decide_leave_the_prediction_without_what_failed(tmp_path):
    predicted = autotune.search(m=256, k=7168, n=2048)
    board = predicted.leaderboard
    failed = board[board["recommended"]].assign(source="measured", reason="it hung", kernel_us=None)
    failed.to_csv(tmp_path / "rows.csv", index=False)
    result = autotune.search(m=256, k=7168, n=2048, measurements=tmp_path / "rows.csv")
    assert result.recommended.source == "model" and result.recommended.config != predicted.recommended.config
    assert "0 of the 1 rows" in autotune.search(**SHAPE, measurements=tmp_path / "rows.csv").notes[0]
