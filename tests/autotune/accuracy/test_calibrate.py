"""`validate` and `calibrate` on users' own files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import autotune
from autotune.accuracy.calibrate import FAILED, NO_CLEAR_GAIN, RANKS_WORSE, calibrate
from autotune.accuracy.fit import documented_priors, fit
from autotune.accuracy.measurements import SHIPPED, read_measurements
from autotune.accuracy.uncertainty import likely_chips, time_ranges, uncalibrated_marks
from autotune.accuracy.validate import accuracy
from hwmodel.chips.loading import load_chip

HEADER = "dtype,m,k,n,base_m,base_n,base_k,k_l1_a,kernel_us"


def write(path, *lines):
    path.write_text("\n".join(lines) + "\n")
    return path


def simulated(path, chip, constants, rows, seed, noise=0.05, dtype="fp16"):
    """Random shapes and tiles, timed by the model under other constants."""
    rng = np.random.default_rng(seed)
    sizes = {name: 128 * (2 ** rng.uniform(0, 5, rows)).astype(int) for name in "mkn"}
    tiles = {"base_m": rng.choice([64, 128], rows), "base_n": rng.choice([128, 256], rows), "base_k": 64}
    frame = pd.DataFrame(sizes | tiles | {"dtype": dtype, "k_l1_a": 256, "kernel_us": 1.0})
    frame.to_csv(path, index=False)
    true = read_measurements(path, chip).usable.predicted(constants)["time_us"]
    frame.assign(kernel_us=true * rng.lognormal(0, noise, rows)).to_csv(path, index=False)
    return read_measurements(path, chip).usable


def batch_on(chip, path):
    return next(read_measurements(path, chip).usable.batches())[1]


def mean_error(rows, chip):
    return accuracy(rows, rows.predicted(chip.timing))["mean_error"]


def test_the_figures_of_a_worked_example(tmp_path):
    rows = [f"fp16,256,256,256,128,128,64,64,{us}" for us in (10, 10.2, 12, 20)]
    measurements = read_measurements(write(tmp_path / "m.csv", HEADER, *rows)).usable
    predicted = measurements.measured.copy()
    predicted["time_us"] = 11, 12.24, 11, 20
    figures = accuracy(measurements, predicted)
    assert figures["mean_error"] == pytest.approx((0.1 + 0.2 + 1 / 12) / 4)
    assert (figures["pairs"], figures["pairs_in_order"]) == (5, 3)  # 10 and 10.2 are too close; one tie, one swap
    assert figures["selection_worst"] == pytest.approx(10 / 12)
    assert figures["worst_rows"][0]["id"] == "line 3"


def test_validate_scores_the_shipped_file_beside_the_roofline(run):
    families = run("validate --json").json["families"]
    assert set(families) == {"950", "910b"}
    assert all(each["roofline"]["mean_error"] > 3 * each["model"]["mean_error"] for each in families.values())
    assert families["950"]["model"]["worst_rows"][0]["id"] in run("validate").out


def test_unusable_rows_are_counted_and_illegal_ones_named(run, tmp_path):
    path = write(
        tmp_path / "m.csv",
        f"{HEADER},source",
        "fp16,256,256,256,128,128,64,64,6,measured",
        "fp16,256,256,256,128,128,64,64,6,model",
        "fp16,256,256,256,128,128,64,64,,",
        "fp16,256,256,256,,,,,6,",
        "fp16,2048,256,2048,1024,1024,64,64,6,",
    )
    result = run("validate --json", path)
    assert result.status == 1
    assert result.json["skipped"] == {"predicted, not measured": 1, "no kernel_us": 1, "no tiling": 1}
    assert [row["line"] for row in result.json["illegal"]] == [6]
    assert result.json["families"]["950"]["rows"] == 1


def test_a_row_keeps_its_own_clock_under_another_chip(tmp_path):
    rows = [f"fp32,2048,2048,2048,128,128,32,128,300,{clock}" for clock in ("", "900")]
    path = write(tmp_path / "m.csv", f"{HEADER},clock_mhz", *rows)
    usual, halved = read_measurements(path, load_chip("910b3")).usable.predicted()["mac_us"]
    assert halved == pytest.approx(2 * usual, rel=0.03)


def test_the_leaderboard_of_a_measured_search_is_a_measurement_file(run):
    result = autotune.search(m=512, k=512, n=512, trials=6, evaluator=lambda problem, config: 1000 / config["base_m"])
    result.leaderboard.to_csv("board.csv", index=False)
    assert run("validate board.csv --json").json["families"]["950"]["rows"] == len(result.leaderboard)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([HEADER], "no row can be used"),
        (["m,k,n", "1,2,3"], "no column kernel_us"),
        ([HEADER, "fp16,256,256,256,128,128,64,64,0"], "line 2: kernel_us must be between"),
        ([f"{HEADER},use", "fp16,256,256,256,128,128,64,64,5,maybe"], "line 2: use must be time or rank"),
        ([HEADER, "fp16,256,256,256,128,128,64,64,5"], "at least 3 usable rows"),
        ([f"{HEADER},chip", "fp16,256,256,256,128,128,64,64,5,950pr"], "1 skipped: another chip family"),
    ],
)
def test_bad_input_gets_one_line(run, tmp_path, lines, cause):
    result = run("calibrate --chip 910b3 --out chip.yaml", write(tmp_path / "m.csv", *lines))
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert cause in result.err
    assert not (tmp_path / "chip.yaml").exists()


def test_twenty_rows_correct_a_different_chip(run, tmp_path):
    base, truth = load_chip("910b4"), {"launch_us": 8.0, "miss_rate": 28.0}
    simulated(tmp_path / "m.csv", base, truth, 20, seed=0, dtype="int8")
    report = run("calibrate m.csv --chip 910b4 --out chip.yaml --json").json
    chip = load_chip("chip.yaml")
    assert report["after"]["mean_error"] < report["before"]["mean_error"] / 2
    unseen = simulated(tmp_path / "unseen.csv", base, truth, 100, seed=1, noise=0)
    assert mean_error(unseen, chip) < mean_error(unseen, base) / 3
    assert {"reduce_us", "odd_pitch_store"} <= set(report["undetermined"])
    assert "miss_rate" not in report["undetermined"]
    assert chip.timing["reduce_us"] == base.timing["reduce_us"]
    own, shipped = batch_on(chip, "unseen.csv"), batch_on(base, "m.csv")
    assert "dtype int8" in uncalibrated_marks(shipped)[0]
    assert uncalibrated_marks(batch_on(chip, "m.csv"))[0] == []
    ranges = time_ranges(own)
    assert ((ranges.low_us < unseen.measured["time_us"]) & (unseen.measured["time_us"] < ranges.high_us)).mean() > 0.85
    assert chip.errors["draws"]["miss_rate"][0] == pytest.approx(
        likely_chips(chip, 2)[0].timing["miss_rate"] - chip.timing["miss_rate"]
    )


def test_a_failed_calibration_keeps_its_marks_and_widens_the_range(run, tmp_path):
    base = load_chip("950pr")
    simulated(tmp_path / "m.csv", base, {}, 3, seed=0, noise=0, dtype="int8")
    frame = pd.read_csv("m.csv")
    frame.assign(kernel_us=frame["kernel_us"] * [3, 0.9, 2]).to_csv("m.csv", index=False)
    printed = run("calibrate m.csv --chip 950pr --out chip.yaml").out
    chip = load_chip("chip.yaml")
    assert FAILED in printed
    assert chip.timing == base.timing
    rows, real = batch_on(chip, "m.csv"), pd.read_csv("m.csv")["kernel_us"]
    assert all("dtype int8" in marks for marks in uncalibrated_marks(rows))
    assert ((time_ranges(rows).low_us <= real) & (real <= time_ranges(rows).high_us)).all()
    assert run("validate m.csv --chip 950pr --json").json["families"]["950"]["model"]["coverage"] < 0.5


def test_a_fit_that_ranks_worse_is_refused(tmp_path):
    """Most rows say that each core is slow to launch. Under such a cost the last pair would be in the wrong order."""
    chip = load_chip("910b3")
    lines = [f"fp16,640,{128 * step},512,128,128,64,128,1,{cores}" for step, cores in enumerate([20, 2] * 10, 2)]
    lines += [f"fp16,640,320,512,128,128,64,128,1,{cores}" for cores in (20, 10)]
    rows = read_measurements(write(tmp_path / "m.csv", f"{HEADER},cores", *lines), chip).usable
    measured = rows.measured.copy()
    measured["time_us"] = rows.predicted({"core_launch_us": 0.5})["time_us"]
    measured["time_us"][-1] = 1.04 * measured["time_us"][-2]
    result = calibrate(replace(rows, measured=measured), chip)
    assert result.after["mean_error"] < result.before["mean_error"]
    assert (result.refusal, result.chip.timing) == (RANKS_WORSE, chip.timing)


@pytest.mark.parametrize(("extra_us", "refusal"), [([1, 1, 1.1, 0.9], ""), ([1, 1, 1, -0.3], NO_CLEAR_GAIN)])
def test_a_fit_is_kept_only_if_it_helps_across_shapes(tmp_path, extra_us, refusal):
    chip = load_chip("950pr")
    lines = [f"fp16,{m},256,256,{base_m},128,64,64,1" for m in (128, 256, 384, 512) for base_m in (64, 128)]
    rows = read_measurements(write(tmp_path / "m.csv", HEADER, *lines), chip).usable
    measured = rows.measured.copy()
    measured["time_us"] = rows.predicted()["time_us"] + np.repeat(extra_us, 2)
    result = calibrate(replace(rows, measured=measured), chip)
    assert result.after["mean_error"] < result.before["mean_error"]
    assert (result.refusal, result.chip.timing == chip.timing) == (refusal, bool(refusal))


def test_an_upper_bound_pulls_only_downwards(tmp_path):
    chip, priors = load_chip("950pr"), documented_priors("950")
    for us, moves in ((2, True), (200, False)):
        path = write(tmp_path / "m.csv", f"{HEADER},use", f"fp16,256,256,256,128,128,64,64,{us},bound")
        launch_us = fit(read_measurements(path, chip).usable, priors).constants["launch_us"]
        assert launch_us < priors["launch_us"].value if moves else launch_us == priors["launch_us"].value


def test_a_sure_gain_that_measures_slower_is_counted(run, tmp_path):
    rows = ["fp16,4096,4096,4096,64,64,64,64,900,yes", "fp16,4096,4096,4096,256,256,64,128,1000,"]
    report = run("validate --json", write(tmp_path / "m.csv", f"{HEADER},is_default", *rows)).json
    figures = report["families"]["950"]["model"]
    assert (figures["sure_gains"], figures["false_gains"], figures["far_pairs_sure"]) == (1, 1, 0)


@pytest.mark.parametrize("name", ["950pr", "910b3"])
@pytest.mark.parametrize("seed", [0])
def test_twenty_noisy_rows_do_no_harm(tmp_path, name, seed):
    chip = load_chip(name)
    published = read_measurements(SHIPPED, chip).usable
    some = published.take(np.random.default_rng(seed).permutation(len(published)) < 20)
    for rows in (some, simulated(tmp_path / "m.csv", chip, {}, 20, seed, noise=0.1)):
        assert mean_error(published, calibrate(rows, chip).chip) <= mean_error(published, chip) + 0.001
