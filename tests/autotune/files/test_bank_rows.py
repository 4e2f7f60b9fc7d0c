"""CSV rows in the field names of MatMulV3's tuning bank."""

import numpy as np
import pandas as pd
import pytest

from autotune.files.configs_csv import read_candidates
from locations import TEST_DATA

OUTCOMES = TEST_DATA / "vendor" / "matmul_v3_outcomes.csv"
ROW = {
    **{"chip": "910b3", "dtype": "fp16", "m": 1536, "k": 3072, "n": 2048, "usedCoreNum": 20},
    **{"singleCoreM": 128, "singleCoreN": 256, "singleCoreK": 3072, "baseM": 128, "baseN": 256, "baseK": 64},
    **{"depthA1": 16, "depthB1": 8, "stepM": 1, "stepN": 1, "iterateOrder": 0, "stepKa": 8, "stepKb": 4},
    **{"dbL0A": 2, "dbL0B": 2, "dbL0C": 1, "l2MTileCnt": 1, "l2NTileCnt": 1, "l2MTileBlock": 12, "l2NTileBlock": 8},
    **{"l2IterateOrder": 0, "tilingEnable": 0},
}


def scored(run, *changes):
    pd.DataFrame([ROW | each for each in changes]).to_csv("rows.csv", index=False)
    result = run("score rows.csv --out scored.csv")
    assert result.status == 0, result.err
    return pd.read_csv("scored.csv", keep_default_na=False)


def test_entries_that_ran_are_legal_and_base_entries_that_failed_are_not():
    candidates = read_candidates(OUTCOMES)
    rows = candidates.frame.reset_index(drop=True)
    rows["legal"] = rows.index.isin(np.concatenate([group.legal().rows for group in candidates.groups]))
    base = rows[rows["tilingEnable"] == "0"]
    assert base["legal"].tolist() == (base["status"] == "ok").tolist()
    assert base["legal"].sum() == 113
    assert rows["legal"][rows["status"] == "ok"].all()


def test_each_fault_of_an_entry_is_named(run):
    faults = {
        "singleCoreK is 3056": {"singleCoreK": 3056},
        "singleCoreM is 256": {"singleCoreM": 256},
        "depthA1 is 12": {"depthA1": 12},
        "depthB1 is 0": {"depthB1": 0, "stepKb": 0},
        "l2MTileCnt is 3, outside": {"l2MTileCnt": 3, "l2MTileBlock": 6},
        "l2NTileCnt is 0": {"l2NTileCnt": 0},
        "dbL0B is 0": {"dbL0B": 0},
        "l2IterateOrder is 3": {"l2IterateOrder": 3},
        "tilingEnable 20": {"tilingEnable": 20},
        "L0C": {"dbL0C": 2},
        "R6 L0C": {"baseM": 256},  # the buffers hold whole tiles, even where singleCoreM is less
        "cores is 21": {"usedCoreNum": 21},
        "the row has no stepKa": {"stepKa": ""},
        "no tuning bank": {"chip": "950pr"},
        "repacked": {"tilingEnable": 10000, "k": 3080, "singleCoreK": 3080},
    }
    for words, reason in zip(faults, scored(run, *faults.values(), {})["reason"], strict=False):
        assert words in reason


def test_rows_that_mean_the_same_have_one_time(run):
    blocks = {"l2MTileCnt": 2, "l2NTileCnt": 2, "l2MTileBlock": 6, "l2NTileBlock": 4}
    times = scored(run, {}, {"tilingEnable": 1}, blocks, blocks | {"l2MTileBlock": 0})["time_us"]
    assert times[0] == times[1] > 0 and times[2] == times[3]


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ({name: value for name, value in ROW.items() if name != "stepKb"}, "", "also need the columns stepKb"),
        (ROW | {"depthA1": "many"}, "", "line 2"),
        (ROW, "--target catlass", "tilings of target cann"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(run, row, options, message):
    pd.DataFrame([row]).to_csv("rows.csv", index=False)
    result = run(f"score rows.csv --out scored.csv {options}")
    assert result.status == 2 and message in result.err
