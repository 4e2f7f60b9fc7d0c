import os
from pathlib import Path

import pytest

import autotune
from stand_ins import MSPROF, write_launcher, write_program

SHAPE = {"m": 64, "k": 512, "n": 200}


@pytest.fixture
def search(tmp_path, monkeypatch):
    write_program(tmp_path / "bin/msprof", MSPROF)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("ASCEND_RT_VISIBLE_DEVICES", raising=False)
    usual = {"evaluator": "msprof", "launchers": tmp_path / "launchers", "repeats": 1, "trials": 3, "sampler": "grid"}
    return lambda **options: autotune.search(**SHAPE | usual | options)


def launches(folder):
    return [line.split() for line in (folder / "launches.log").read_text().splitlines()]


def test_edited_launchers_are_tuned_by_their_warm_launch(search, tmp_path):
    write_launcher(tmp_path, "swat", 20)
    write_launcher(tmp_path, "swat_weight_nz", 10)
    result = search(trials=4, devices="2,5")
    board = result.leaderboard
    assert set(board["kernel"]) == {"swat", "swat_weight_nz"}  # the others have no executable
    assert list(board["time_us"]) == list(board["base_n"] / 16 + board["kernel"].map({"swat": 20}).fillna(10))
    assert (result.trials, len(board), result.recommended.source) == (4, 6, "measured")
    assert result.recommended.kernel == "swat" and result.best.kernel == "swat_weight_nz"
    assert result.best.pipes_us == {"mac": 4, "mte1": 3, "mte2": 5, "fixpipe": 2}
    assert list(board.loc[0, ["scalar_us", "icache_miss_rate", "tiling_echoed"]]) == [1.5, 0.02, True]

    runs = launches(tmp_path)
    folders = {(device, folder) for _, device, folder, *_ in runs}
    assert sorted(device for device, _ in folders) == ["2", "5"] and len({folder for _, folder in folders}) == 2
    assert not any(Path(folder).exists() for _, folder in folders)
    assert {(run[0].endswith("nz"), int(run[3])) for run in runs} == {(False, 512 * 200), (True, 512 * 208)}
    assert {tuple(run[4:]) for run in runs} == {("64", "512", "200", "0", "1")}
    assert len(list((tmp_path / "launchers").iterdir())) == 2


def test_unedited_launchers_rank_just_the_programs(search, tmp_path):
    write_launcher(tmp_path, "swat", 20, edited=False)
    write_launcher(tmp_path, "k_tail_stepwise_copyout", 10, edited=False, fault="other chip")
    for _ in range(2):
        result = search(storage=tmp_path / "journal")
        assert (result.trials, len(launches(tmp_path))) == (0, 3)
        assert result.recommended.executable == "quant_matmul_mxfp8_k_tail_stepwise_copyout"
        assert "Only the programs were ranked" in result.notes[1] and "usedCoreNum=3" in result.notes[0]


def test_only_the_edited_launcher_gets_tilings_and_a_rebuild_starts_a_new_study(search, tmp_path):
    write_launcher(tmp_path, "swat", 20, edited=False)
    write_launcher(tmp_path, "k_tail_stepwise_copyout", 10)
    first = search(storage=tmp_path / "journal", sampler="guided")
    assert first.leaderboard["kernel"].value_counts().to_dict() == {"k_tail_stepwise_copyout": 4, "swat": 1}
    write_launcher(tmp_path, "swat", 5)
    assert search(storage=tmp_path / "journal", trials=1).recommended.kernel == "swat"


def test_a_baseline_that_an_unedited_launcher_ignored_does_not_count(search, tmp_path):
    write_launcher(tmp_path, "swat", 20, edited=False)
    result = search(baseline={"base_m": 16, "base_n": 16, "base_k": 64})
    assert result.default is None and "did not echo" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("gives up", "wrote no output: cannot open the input"),
        ("other tiling", "echoed another tiling"),
        ("wrong result", "wrong result"),
        ("one launch", "no time for a warm launch of QuantMatmulMxKernel"),
    ],
)
def test_a_faulty_launcher_never_wins(search, tmp_path, fault, reason):
    write_launcher(tmp_path, "swat", 20)
    write_launcher(tmp_path, "k_tail_stepwise_copyout", 1, fault=fault)
    result = search(trials=1)
    failed = result.leaderboard[result.leaderboard["kernel"] != "swat"]
    assert result.best.kernel == "swat" and failed["time_us"].isna().all() and reason in failed["reason"].iloc[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"launchers": None}, "needs --launchers"),
        ({"launchers": "nowhere"}, "not a folder"),
        ({"dtype": "bf16"}, "no executable named matmul_a16w16_swat"),
        ({"space": {"kernel": "a_full_load"}}, "no executable named quant_matmul_mxfp8_a_full_load"),
        ({"dtype": "fp16", "target": "catlass"}, "use the command evaluator"),
        ({"space": {"base_mm": 16}}, "did you mean 'base_m'"),
    ],
)
def test_bad_input_is_refused(search, tmp_path, options, message):
    write_launcher(tmp_path, "swat", 20)
    with pytest.raises(autotune.InputError, match=message):
        search(**options)


def test_the_vendors_check_is_not_run_and_the_echo_is_found_in_a_long_output(search, tmp_path):
    write_launcher(tmp_path, "swat", 20, fault="chatty")
    (script := tmp_path / "launchers/verify_result.py").write_text("import a_missing_torch")
    board = search(trials=1).leaderboard
    assert len(board) == 2 and board["tiling_echoed"].all() and script.read_text() == "import a_missing_torch"


def test_the_folder_above_the_launchers_is_told_apart(search, tmp_path):
    write_launcher(tmp_path, "swat", 20)
    with pytest.raises(autotune.InputError, match=f"give --launchers {tmp_path / 'launchers'}"):
        search(launchers=tmp_path)


def test_a_grouped_launcher_gets_its_count_of_groups_and_their_weights(search, tmp_path):
    write_launcher(tmp_path, "split_m", 20, family="quant_grouped_matmul_mxfp8")
    assert search(groups=3, trials=1).recommended.source == "measured"
    assert {tuple(run[3:]) for run in launches(tmp_path)} == {(str(3 * 512 * 200), "3", "64", "512", "200", "0", "1")}
