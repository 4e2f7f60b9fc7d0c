"""A sweep of a profile claims no gain that the profile contradicts."""

import pandas as pd
import pytest

import autotune
from profile_files import matmul, write_profile

RAGGED = {"m": 1296, "k": 2048, "n": 1024}  # MatMulV3's own tiling leaves most cores idle in its last round


def test_gains_are_over_the_profiled_time_at_its_clock(run):
    fast, slow = matmul(12, 2048, 128, 5, clock_mhz=1650), matmul(13, 2048, 128, 90, calls=2, clock_mhz=1650)
    write_profile("p.csv", fast, slow)
    run("import p.csv --chip 910b3 --out shapes.csv")
    result = autotune.sweep("shapes.csv")
    fast, slow = result.summary.to_dict("records")
    assert fast["gain"] < 0 < slow["gain_low"] < slow["gain"] == pytest.approx(1 - slow["time_us"] / 90, abs=1e-4)
    assert "1650" in slow["chip"] and "profiled_us" in repr(result) and "already as fast" in repr(result)
    entry = result.table.lookup(m=12, k=2048, n=128, chip="910b3")
    assert (entry.profiled_us, entry.gain_over, entry.gain) == (5, "your profiled time", fast["gain"])
    (total,) = result.forward_pass.to_dict("records")
    assert (total["default_us"], total["tuned_us"]) == (185, pytest.approx(5 + 2 * slow["time_us"], abs=0.01))


@pytest.mark.parametrize(
    ("op", "profiled_us", "gain_over", "reason"),
    [
        ("MatMulV3", 900, "CANN's production operator", None),
        ("MatMulV3", 35, "your profiled time", "the profile is already as fast"),
        ("MatMulV2", 900, None, "the profile shows another operator, which reads no bank"),
    ],
)
def test_a_bank_gets_only_what_the_profile_allows(run, op, profiled_us, gain_over, reason):
    shapes = [RAGGED | {"op": op, "profiled_us": profiled_us}]
    result = autotune.sweep(shapes=shapes, target="cann", dtype="bf16", chip="910b3")
    (row,) = result.to_dict()["summary"]
    assert "probably" not in repr(result)
    assert row["gain_over"] == gain_over and (row["gain"] or 0) < 0.5
    export = run("export out --format cann-bank --out bank --json").json
    assert (export["written"], list(export["reasons"])) == ((0, [reason]) if reason else (1, []))


def test_the_summary_names_a_quantised_layer_as_the_user_did(run):
    result = autotune.sweep(shapes=["16x256x256"], dtype="w8a8", chip="910b3")
    assert list(result.summary["dtype"]) == ["w8a8"]


def sweep_rows(*rows, **options):
    usual = {"m": 32, "k": 256, "n": 256, "dtype": "bf16", "op": "MatMulV3", "profiled_us": 50}
    pd.DataFrame([usual | row for row in rows]).to_csv("shapes.csv", index=False)
    return autotune.sweep(shapes="shapes.csv", jobs=1, **{"chip": "910b3", **options})


@pytest.mark.parametrize("target", [None, "cann"])
def test_nz_weights_of_a_profile_are_tuned_as_nz(run, target):
    result = sweep_rows({"layout": "nz"}, {"m": 48, "layout": "nd", "profiled_us": 9}, {"n": 512}, target=target)
    assert result.summary[["n", "layout"]].values.tolist() == [[256, "nz"], [512, "nd"]]
    assert "48x256x256: left out, as weights of their size mostly run in another layout" in repr(result)


@pytest.mark.parametrize(("dtype", "target", "chip"), [("bf16", "cann-samples", "950pr"), ("fp32", "cann", "910b3")])
def test_a_target_without_nz_says_that_it_tuned_nd(run, dtype, target, chip):
    result = sweep_rows({"layout": "nz", "dtype": dtype}, target=target, chip=chip)
    assert "tuned for ND weights" in repr(result)


def test_rows_of_a_profile_that_the_target_lacks_are_left_out_and_named(run):
    experts = {"name": "experts", "groups": "4", "op": "GroupedMatmul"}
    result = sweep_rows({}, experts, target="cann")
    assert len(result.summary) == 1 and "experts 32x256x256: left out, as cann has no kernel" in repr(result)
    with pytest.raises(autotune.InputError, match="no groups"):
        sweep_rows(experts, target="cann")
