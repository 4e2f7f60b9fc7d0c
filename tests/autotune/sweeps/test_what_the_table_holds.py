"""A table holds nothing that failed on a device, no measurement that loses, and no hazard that it can avoid."""

import pytest

import autotune
from ascend_kernels.config import to_records
from ascend_kernels.timing.predict import predict

SHAPE = {"m": 256, "k": 7168, "n": 18432}
TILE = "m,k,n,kernel,base_m,base_n,base_k,k_l1_a,kernel_us"


def entries(result):
    return result.table.groups[0].entries


def sweep_with(tmp_path, rows, shapes=(SHAPE,), **keys):
    (tmp_path / "measured.csv").write_text("\n".join(rows))
    return autotune.sweep(
        shapes=list(shapes), measurements=tmp_path / "measured.csv", out=tmp_path / "o", jobs=1, **keys
    )


def only_two_buffers_work(problem, config):
    if config["buffer_depth"] != 2:
        raise RuntimeError("wrong result")
    return float(predict(problem, to_records(config))["time_us"][0])


def test_a_kernel_that_failed_on_the_device_fills_no_other_m(tmp_path):
    shapes = [{"m": {"from": 1, "to": 48}, "k": 1024, "n": 2048}]
    usual = autotune.sweep(shapes=shapes, out=tmp_path / "model", jobs=1)
    assert any(each["config"]["buffer_depth"] != 2 for each in entries(usual))
    search = {"evaluator": only_two_buffers_work, "sampler": "grid", "trials": 6}
    result = autotune.sweep(shapes=shapes, search=search, out=tmp_path / "device", jobs=1)
    assert result.table.complete
    assert {each["config"]["buffer_depth"] for each in entries(result)} == {2}


def test_a_config_that_a_measured_leaderboard_reports_as_failed_stays_out(tmp_path):
    board = autotune.search(**SHAPE).leaderboard
    failed = board[board["recommended"]].assign(source="measured", reason="wrong result", kernel_us=None)
    result = sweep_with(tmp_path, failed.to_csv(index=False).splitlines())
    (entry,) = entries(result)
    assert entry["kernel"] != failed["kernel"].iloc[0]


@pytest.mark.parametrize(("share_of_default", "wins"), [(5.0, False), (0.97, False), (0.5, True)])
def test_a_measurement_must_be_clearly_under_a_default_that_was_not_measured(tmp_path, share_of_default, wins):
    default_us = autotune.search(**SHAPE).default.time_us
    result = sweep_with(tmp_path, [TILE, f"256,7168,18432,swat,128,128,128,256,{share_of_default * default_us}"])
    (entry,) = entries(result)
    assert (entry["source"] == "measured") == wins
    assert entry["time_us"][0] <= default_us + 0.001
    assert any("none is clearly under its predicted range" in note for note in result.notes) != wins


def test_a_recommendation_that_measured_badly_gives_way_to_the_default(tmp_path):
    found = autotune.search(**SHAPE)
    row = found.leaderboard[found.leaderboard["recommended"]].assign(kernel_us=900.0)
    (entry,) = entries(sweep_with(tmp_path, row.to_csv(index=False).splitlines()))
    assert found.recommended.config != entry["config"] == found.default.config


def test_max_kernels_says_what_it_drops(tmp_path):
    shapes = [SHAPE | {"calls": 1000}, {"m": 16, "k": 512, "n": 8192, "calls": 1}]
    rows = [TILE, "16,512,8192,a_full_load,16,256,128,256,1.0"]
    result = sweep_with(tmp_path, rows, shapes, max_kernels=1)
    assert all(each["source"] == "model" for group in result.table.groups for each in group.entries)
    assert any("max_kernels leaves no build" in note for note in result.notes)


def test_max_kernels_says_where_the_table_is_slower_than_the_default(tmp_path):
    shapes = [{"m": 128, "k": 32768, "n": 256, "calls": 1}, {"m": 4096, "k": 4096, "n": 4096, "calls": 100}]
    space = {"kernel": ["swat", "streamk"]}
    result = autotune.sweep(shapes=shapes, dtype="bf16", space=space, max_kernels=1, out=tmp_path, jobs=1)
    assert result.table.data["max_kernels"]["worst_over_default"] > 0.1
    assert "slower than the default" in str(result)


def test_max_kernels_gives_up_a_gain_before_it_takes_on_a_risk(tmp_path):
    shapes = [{"m": m, "k": 4096, "n": n} for m in (1, 64, 2048) for n in (1536, 7168)]
    result = autotune.sweep(shapes=shapes, dtype="bf16", chip="910b3", max_kernels=3, out=tmp_path, jobs=1)
    assert result.summary["gain_low"].mean() > -0.03


def test_a_range_avoids_a_grave_hazard_and_carries_one_that_it_cannot(tmp_path):
    shapes = [{"m": {"from": 8, "to": 40}, "k": 32768, "n": 256, "dtype": "fp32"}]
    free = autotune.sweep(shapes=shapes, out=tmp_path / "free", jobs=1)
    assert not any(text.startswith("H5") for each in entries(free) for text in each["hazards"])
    forced = autotune.sweep(shapes=shapes, space={"kernel": "streamk"}, out=tmp_path / "forced", jobs=1)
    assert any(text.startswith("H5") for text in forced.table.lookup(m=20, k=32768, n=256).hazards)
    assert "H5" in str(forced)
    assert forced.summary["hazards"].str.contains("H5").all()
