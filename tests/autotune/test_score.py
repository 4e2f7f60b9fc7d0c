from pathlib import Path

import pandas as pd
import pytest

import autotune
from autotune.files.csv import write_csv

ROWS = """\
note,m,k,n,kernel,base_m,base_n,base_k,k_l1_a,cores,dtype
007,512,1024,2048,swat,256,256,128,256,,mxfp8
too wide,512,1024,2048,swat,256,512,64,256,,mxfp8
,512,1024,2048,,128,128,64,,8,bf16
zero,512,1024,2048,,0,128,64,,,bf16
no tile,512,1024,2048,,,128,64,,,bf16
wrong type,512,1024,2048,a_full_load,128,128,64,,,bf16
"""


def scored(run, tmp_path, text, options=""):
    (tmp_path / "in.csv").write_text(text)
    assert run(f"score in.csv --out out.csv {options}").status == 0
    return pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)


def test_rows_keep_their_order_and_cells_and_gain_a_verdict(run, tmp_path):
    out = scored(run, tmp_path, ROWS)
    given = pd.read_csv(tmp_path / "in.csv", dtype=str, keep_default_na=False)
    pd.testing.assert_frame_equal(out[given.columns], given)
    assert out["legal"].tolist() == ["True", "False", "True", "False", "False", "False"]
    for reason, cause in zip(
        out["reason"], ("", "524288 bytes of L0C", "", "base_m is 0", "no base_m", "bf16"), strict=True
    ):
        assert cause in reason
    assert ((out["time_us"] != "") == (out["legal"] == "True")).all()


def test_a_spreadsheets_file_scores_like_a_clean_one(run, tmp_path):
    saved = "\ufeffMy tilings\r\n\r\n" + ROWS.replace(",", ";").replace("base_m", " Base M").replace(
        "1024", "1024,0"
    ).replace("\n", "\r\n")
    assert scored(run, tmp_path, saved)["time_us"].equals(scored(run, tmp_path, ROWS)["time_us"])


def test_a_leaderboard_scores_as_it_was_ranked(run, tmp_path):
    board = autotune.search(m=700, k=2000, n=3000, dtype="bf16", bias=True, target="any").leaderboard
    write_csv(board, tmp_path / "board.csv")
    out = scored(run, tmp_path, (tmp_path / "board.csv").read_text())
    assert out["time_us"].astype(float).tolist() == pytest.approx(board["time_us"].tolist(), abs=1e-3)


def test_a_measured_leaderboard_is_still_a_measurement_file_once_scored(run):
    Path("board.csv").write_text(
        "m,k,n,base_m,base_n,base_k,time_us,source,kernel_us\n64,256,256,64,64,128,9,measured,9\n"
    )
    run("score board.csv --out scored.csv")
    assert ",model," in Path("scored.csv").read_text()
    assert run("validate scored.csv --json").json["families"]["950"]["rows"] == 1


def test_a_target_judges_rows_that_name_no_kernel(run, tmp_path):
    text = "m,k,n,base_m,base_n,base_k,buffer_depth\n" + "".join(
        f"512,1024,2048,128,128,128,{depth}\n" for depth in (2, 3, 4)
    )
    assert scored(run, tmp_path, text)["legal"].tolist() == ["True"] * 3
    assert scored(run, tmp_path, text, "--target cann-samples")["legal"].tolist() == ["True", "False", "True"]


def test_the_vendors_step_k_gives_the_chunk(run, tmp_path):
    times = [scored(run, tmp_path, f"m,k,n,baseM,baseN,baseK,{name}\n512,1024,2048,128,128,128,{value}\n")["time_us"][0]
             for name, value in (("stepK", 4), ("k_l1_a", 512), ("k_l1_a", 128))]  # fmt: skip
    assert times[0] == times[1] != times[2]


def test_a_file_without_rows_gives_one_without_rows(run, tmp_path):
    assert scored(run, tmp_path, "m,k,n,base_m,base_n,base_k\n").empty


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("007,512", "007,0", "line 2"), ("zero,512", "zero,many", "line 5"), ("8,bf16", "8,bf17", "line 4"),
     ("swat,256,512", "swot,256,512", "line 3"), (",base_k", ",depth", "base_k")],
)  # fmt: skip
def test_a_bad_cell_is_named_and_nothing_is_written(run, tmp_path, old, new, cause):
    (tmp_path / "in.csv").write_text(ROWS.replace(old, new))
    result = run("score in.csv --out out.csv")
    assert result.status == 2
    assert cause in result.err
    assert not (tmp_path / "out.csv").exists()


def test_group_rows_and_m_may_each_be_a_column_or_a_keyword():
    tile, grouped = {"base_m": 64, "base_n": 64, "base_k": 128}, {"m": 90, "group_rows": [80, 10]}
    times = set()
    for columns in ((), ("m",), ("group_rows",), ("m", "group_rows")):
        keywords = {name: value for name, value in grouped.items() if name not in columns}
        row = tile | {name: grouped[name] for name in columns}
        times.add(autotune.score([row], k=512, n=512, **keywords)["time_us"].item())
    assert len(times) == 1
    with pytest.raises(autotune.InputError, match=r"row 1.*sums to 90"):
        autotune.score([tile | {"m": 90}, tile | {"m": 80}], k=512, n=512, group_rows=[80, 10])


def test_a_row_with_groups_and_a_batch_is_refused():
    rows = [{"base_m": 64, "base_n": 64, "base_k": 128, "groups": 4, "batch": batch} for batch in (1, 3)]
    with pytest.raises(autotune.InputError, match=r"row 1.*no batch"):
        autotune.score(rows, m=90, k=512, n=512)


@pytest.mark.parametrize("layout", ["nd", "nz"])
def test_the_operators_own_tiling_gains_nothing_in_either_layout(layout):
    shape = {"m": 160, "k": 4096, "n": 768, "dtype": "bf16", "chip": "910b3", "target": "cann"}
    default = autotune.search(**shape, space={"layout": layout}, trials=1).default
    assert autotune.score([default.config], **shape)["gain"].item() == 0
