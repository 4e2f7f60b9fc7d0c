"""What the fields that a row leaves out become."""

import pytest

import autotune


def score(tmp_path, header, row, target):
    (tmp_path / "rows.csv").write_text(f"m,k,n,dtype,chip,{header}\n{row}\n")
    return autotune.score(tmp_path / "rows.csv", target=target).iloc[0]


@pytest.mark.parametrize(("target", "filled"), [("catlass", "order=swizzle"), ("ascendc", "order=blocks")])
def test_a_field_whose_neutral_value_cannot_run_is_as_in_the_default(tmp_path, target, filled):
    row = score(tmp_path, "base_m,base_n,base_k,k_l1_a", "4096,4096,4096,fp16,910b3,128,256,64,256", target)
    assert (row["legal"], row["reason"]) == (True, "")
    assert filled in row["filled_in"]


def test_a_row_without_a_kernel_means_the_plain_one(tmp_path):
    row = score(tmp_path, "base_m,base_n,base_k,k_l1_a", "16,512,8192,bf16,950pr,16,256,64,512", "cann-samples")
    assert row["filled_in"] == "kernel=swat"
    assert not row["legal"]  # only with A resident would B's two chunks fit


def test_a_setting_that_the_plain_kernel_lacks_picks_the_kernel_that_has_it(tmp_path):
    header, shape = "base_m,base_n,base_k,buffer_depth,full_load", "64,512,8192,mxfp8,950pr,64,128,128"
    assert score(tmp_path, header, f"{shape},4,", "cann-samples")["filled_in"] == "kernel=swat_4_buffer"
    assert score(tmp_path, header, f"{shape},,a", "cann-samples")["filled_in"] == "kernel=a_full_load"


def test_explain_adds_no_algorithm_to_what_was_set():
    problem = {"m": 128, "k": 16384, "n": 128, "dtype": "bf16"}
    assert autotune.search(**problem).best.config["algorithm"] == "stream_k"
    for config in ({"base_m": 128, "base_n": 128}, {"base_m": 128, "base_n": 128, "base_k": 64, "k_l1_a": 256}):
        assert autotune.explain(**problem, config=config).subject.config["algorithm"] == "plain"


@pytest.mark.parametrize("trans_b", [False, True])
def test_a_tile_alone_is_enough_for_a_kernel_with_no_known_default(trans_b):
    rows = [{"m": m, "n": n} for m in (1, 96, 700, 5000) for n in (48, 768, 4000)]
    tiles = [row | {"base_m": 96, "base_n": 160, "base_k": 128} for row in rows]
    scored = autotune.score(tiles, target="cann", k=1024, dtype="w8a8", chip="910b3", trans_b=trans_b)
    assert set(scored["reason"]) == {""}
