"""The library as an analyst uses it: frames in, frames out, and signatures that tools can read."""

import doctest
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import autotune
from ascend_kernels.problem import PROBLEM_FIELDS
from autotune.options import SEARCH_OPTIONS

PROBLEM = {"m": 512, "k": 4096, "n": 4096, "dtype": "bf16", "chip": "910b3"}
TILE = {"base_m": 128, "base_n": 256, "base_k": 64}
FUNCTIONS = [name for name in autotune.__all__ if name.islower()]


def tiles():
    columns = {"baseM": np.array([128, 64, 512], np.int32), "base_n": 256, "base_k": 64.0}
    more = {"k_l1_a": pd.array([256, None, 64], "Int64"), "tag": pd.Categorical(["a", "b", "a"])}
    return pd.DataFrame(columns | more, index=pd.Index(["x", "y", "x"], name="label"))


def test_a_frame_keeps_its_index_columns_and_dtypes_and_is_not_changed():
    frame = tiles()
    scored = autotune.score(frame, **PROBLEM)
    pd.testing.assert_frame_equal(frame, tiles())
    pd.testing.assert_frame_equal(scored[frame.columns], frame)
    assert scored["legal"].tolist() == [True, True, False]
    legal = scored[scored["legal"]]
    assert ((legal["low_us"] < legal["time_us"]) & (legal["time_us"] < legal["high_us"])).all()


def test_a_frame_dicts_a_file_and_predict_agree(tmp_path):
    row = PROBLEM | TILE | {"id": "007", "trans_b": True}
    pd.DataFrame([row]).to_csv(tmp_path / "rows.csv", index=False)
    from_file = autotune.score(tmp_path / "rows.csv")
    assert (from_file["base_m"] * 2).tolist() == [256]
    assert (from_file.index.tolist(), from_file["id"][0], from_file["trans_b"].dtype) == ([0], "007", bool)
    prediction = autotune.predict(**PROBLEM, config=TILE)
    by_shape = pd.DataFrame([row]).set_index(["m", "k", "n"])
    for scored in (from_file, autotune.score([row]), autotune.score(row), autotune.score(by_shape)):
        figures = scored[["time_us", "low_us", "high_us"]].iloc[0].tolist()
        assert figures == pytest.approx([prediction.time_us, *prediction.range_us], abs=1e-4)


def test_keywords_fill_only_what_the_rows_leave_out():
    scored = autotune.score([TILE | {"m": 64}, TILE | {"m": None}], **PROBLEM)
    expected = [autotune.predict(**PROBLEM | {"m": m}, config=TILE).time_us for m in (64, 512)]
    assert scored["time_us"].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_users_column_is_never_overwritten():
    with pytest.warns(UserWarning, match="what it held is in given_time_us"):
        scored = autotune.score(tiles().assign(time_us=[1.0, 2.0, 3.0]), **PROBLEM)
    assert scored["given_time_us"].tolist() == [1.0, 2.0, 3.0]
    assert scored["time_us"].iloc[0] > 50


@pytest.mark.filterwarnings("error")
def test_a_leaderboard_scores_as_it_was_ranked_with_the_same_gains():
    board = autotune.search(m=256, k=7168, n=18432).leaderboard
    scored = autotune.score(board)
    for name in ("time_us", "low_us", "gain", "gain_low", "gain_high"):
        assert scored[name].tolist() == pytest.approx(board[name].tolist(), abs=1e-4)
    assert set(scored["gain_over"]) == {"the sample's own tiler"}


def test_each_row_gains_over_the_default_of_its_own_shape():
    shapes = [{"m": 64, "k": 512, "n": 8192}, {"m": 2048, "k": 1024, "n": 512}]
    scored = autotune.score([TILE | each for each in shapes], dtype="bf16", target="cann-samples")
    defaults = [autotune.search(**each, dtype="bf16").default.time_us for each in shapes]
    assert scored["gain"].tolist() == pytest.approx((1 - scored["time_us"] / defaults).tolist(), abs=1e-3)


@pytest.mark.parametrize(
    ("rows", "keywords", "cause"),
    [
        ([TILE], {}, "no column m, k, n"),
        ([TILE, TILE | {"base_m": "tall"}], PROBLEM, r"row 1 \(counting from 0\): base_m"),
        ([TILE], PROBLEM | {"dtpye": "bf16"}, "dtype"),
        ([TILE], PROBLEM | {"m": 0}, "m must be between"),
        (7, PROBLEM, "a DataFrame"),
    ],
)
def test_bad_rows_name_their_cause(rows, keywords, cause):
    with pytest.raises(autotune.InputError, match=cause):
        autotune.score(rows, **keywords)


def test_predict_refuses_an_illegal_config():
    with pytest.raises(autotune.InputError, match="L0"):
        autotune.predict(**PROBLEM, config=TILE | {"base_m": 512})


def test_a_chip_may_be_a_mapping_which_results_then_name(tmp_path):
    chip = {"base": "950pr", "constants": {"l1_bytes": np.int64(1 << 20)}}
    long_chunks = {"base_m": 256, "base_n": 256, "base_k": 128, "k_l1_a": 768}
    shape = {"m": 512, "k": 4096, "n": 4096}
    assert autotune.score([long_chunks], **shape)["legal"].tolist() == [False]
    assert autotune.score([long_chunks], **shape, chip=chip)["uncalibrated"][0] == "l1_bytes 1048576"
    board = autotune.search(**shape, chip=chip, space=long_chunks).leaderboard
    assert autotune.score(board)["legal"].all()
    result = autotune.sweep(shapes=pd.DataFrame([shape]), chip=chip, out=tmp_path)
    assert result.table.data["groups"][0]["altered"] == {"l1_bytes": 1 << 20}
    assert autotune.load_table(tmp_path).lookup(**shape).time_us > 0


def test_a_result_can_be_pickled_with_its_study():
    result = autotune.search(**PROBLEM, trials=4)
    copy = pickle.loads(pickle.dumps(result))
    assert (str(copy), copy.study.best_params) == (str(result), result.study.best_params)


def test_signatures_list_every_option():
    assert set(autotune.__all__) <= set(dir(autotune))
    for function in (autotune.search, autotune.explain):
        assert set(inspect.signature(function).parameters) >= {*PROBLEM_FIELDS, *SEARCH_OPTIONS}
    assert set(inspect.signature(autotune.predict).parameters) == {*PROBLEM_FIELDS, "config", "target"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_functions_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function = getattr(autotune, name)
    names = vars(inspect.getmodule(function)) | {"autotune": autotune}
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(function.__doc__, names, name, "", 0))
    assert outcome.attempted and not outcome.failed


def test_mypy_sees_the_signatures(tmp_path):
    lines = ["import autotune", "autotune.search(m=1, k=1, n=1, trials='x').gain_rnage", "autotune.serch"]
    (tmp_path / "use.py").write_text("\n".join(lines))
    report = subprocess.run([sys.executable, "-m", "mypy", tmp_path / "use.py"], capture_output=True, text=True).stdout
    assert all(name in report for name in ('"trials"', "gain_rnage", "serch"))
