"""From a profile to headroom, actions, a page and a sweep file."""

from pathlib import Path

import pytest
import yaml

import autotune
from ascend_kernels.problem import make_problem
from autotune.auditing.findings import Profiled
from autotune.auditing.judgement import judge
from autotune.auditing.wording import verdict
from autotune.explanation.savings import fastest_seen_us
from profile_files import matmul, other, write_profile


def judged(m, k, n, time_us, op="MatMulV2", **options):
    problem = make_problem(**{"m": m, "k": k, "n": n, "dtype": "bf16", "chip": "910b3"} | options)
    return judge(Profiled(problem, False, op, 1, time_us))


def kinds(row):
    return [action.kind for action in row.actions]


def operators_us(m, k, n):
    return autotune.search(m=m, k=k, n=n, dtype="bf16", chip="910b3", target="cann", trials=1).default_us


def test_rows_are_ranked_by_calls_times_headroom_and_the_total_is_a_share_of_all_time(run):
    slow_once, slow_often, fast = (
        matmul(16, 2048, 1024, 200),
        matmul(16, 512, 1024, 50, calls=10),
        matmul(12, 2048, 128, 7.2),
    )
    write_profile("p.csv", slow_once, slow_often, fast, other(1292.8))
    found = run("audit p.csv --json").json
    first, second, third = found["rows"]
    assert [row["problem"]["k"] for row in (first, second)] == [512, 2048]
    assert first["headroom_us"] == pytest.approx(10 * (50 - first["best_us"])) == first["actions"][-1]["saves_us"]
    assert first["limit_us"] < first["best_us"] <= first["range_us"][1] < first["profiled_us"]
    assert (third["headroom_us"], third["actions"]) == (0, [])
    assert (found["profiled_us"], found["device_us"]) == pytest.approx((707.2, 2000))
    assert f"{found['headroom_us'] / 2000:.1%} of the 2,000 us" in run("audit p.csv").out.splitlines()[0]


def test_headroom_inside_the_error_is_none():
    sure = judged(16, 2048, 1024, 200)
    high_us = sure.range_us[1]
    assert high_us > 1.1 * sure.best_us
    assert judged(16, 2048, 1024, 0.99 * high_us).headroom_us == 0 < judged(16, 2048, 1024, 1.01 * high_us).headroom_us


def test_no_time_is_promised_that_no_library_has_approached():
    row = judged(1, 64, 64, 50)
    assert row.best_us == fastest_seen_us(row.problem) > 6


@pytest.mark.parametrize(
    ("op", "chip", "expected"),
    [("MatMulV3", "910b3", ["bank", "kernel"]), ("MatMulV2", "910b3", ["kernel"]), ("MatMulV3", "950pr", ["kernel"])],
)
def test_a_bank_is_offered_only_where_the_operator_reads_one(op, chip, expected):
    assert kinds(judged(16, 2048, 1024, 200, op, chip=chip))[-len(expected) :] == expected
    assert ("bank" in kinds(judged(16, 2048, 1024, 200, op, chip=chip))) == ("bank" in expected)


def test_time_that_a_known_tiling_does_not_explain_is_not_promised():
    row = judged(1280, 1024, 1024, 3 * operators_us(1280, 1024, 1024), "MatMulV3")
    assert row.headroom_low_us < 0.1 * row.headroom_us
    assert "Time this matmul alone" in row.notes[0]


def test_a_cliff_is_that_of_the_operators_own_tiling_and_counts_the_tokens_left_over():
    before_us, after_us = operators_us(1296, 2048, 1024), operators_us(1280, 2048, 1024)
    hint = judged(1296, 2048, 1024, before_us, "MatMulV3").actions[0]
    assert (hint.kind, hint.saves_us) == ("tokens", pytest.approx(before_us - after_us * 1296 / 1280))
    assert "1280 tokens" in hint.text


def test_a_hint_saves_no_more_than_the_profile_leaves_room_for():
    explained = autotune.explain(m=64, k=2050, n=2048, dtype="bf16", chip="910b3")
    (hint,) = (each for each in explained.hints if each.kind == "pad_k")
    (action,) = (each for each in judged(64, 2050, 2048, 60).actions if each.kind == "pad_k")
    assert action.text.startswith(hint.text) and action.saves_us == pytest.approx(hint.saves_us)
    assert not judged(64, 2050, 2048, 15).actions


def test_a_call_that_beats_hbm_had_its_inputs_in_l2_and_one_that_beats_the_cube_is_doubted():
    assert judged(16, 4096, 4096, 15).problem.l2 == "warm"
    assert "Check --chip" in judged(1024, 1024, 1024, 2).notes[0]


def test_the_clock_is_the_profiles(tmp_path):
    paths = [write_profile(tmp_path / f"{mhz}.csv", matmul(512, 512, 512, 9, clock_mhz=mhz)) for mhz in (1800, 900)]
    usual, slow = (autotune.audit(path, chip="910b3").rows[0] for path in paths)
    assert slow.limit_us == pytest.approx(2 * usual.limit_us) and slow.best_us > usual.best_us


def test_the_sweep_file_delivers_what_was_promised_and_text_stays_text(run):
    write_profile("p.csv", matmul(16, 512, 1024, 50, calls=2, clock_mhz=1650), matmul(16, 64, 64, 5))
    write_profile("fused.csv", matmul(16, 64, 64, 5, "<script>matmul\x1b[2J"))
    write_profile("<b>.csv", other(5))
    result = autotune.audit(["p.csv", "fused.csv", "<b>.csv"], chip="910b3", out="out")
    page = Path("out/report.html").read_text()
    assert "&lt;script&gt;" in page and "&lt;b&gt;" in page and "<script" not in page and "http" not in page
    assert "\x1b" not in repr(result) and len(result.frame) == 2
    assert len(yaml.safe_load(Path("out/sweep.yaml").read_text())["shapes"]) == 1
    (row,) = run("sweep out/sweep.yaml --out out/tuned --json").json["summary"]
    assert row["time_us"] <= result.rows[0].best_us + 1e-3 and (row["profiled_us"], row["calls"]) == (50, 2)


def test_an_edited_sweep_file_is_kept_and_a_stale_one_removed(run):
    write_profile("slow.csv", matmul(16, 64, 64, 50))
    write_profile("fast.csv", matmul(16, 64, 64, 5))
    assert run("audit slow.csv --out out").status == 0 and Path("out/sweep.yaml").exists()
    assert "already as fast" in " ".join(run("audit fast.csv --out out").out.split())
    assert not Path("out/sweep.yaml").exists()
    Path("out/sweep.yaml").write_text("mine")
    assert run("audit slow.csv --out out").status == 2 and Path("out/sweep.yaml").read_text() == "mine"


def test_a_profile_without_shapes_is_refused_with_its_cause_unless_the_user_gives_one(run):
    Path("p.csv").write_text("Name,Type,Duration(us)\nmy_matmul,N/A,80\n")
    refused = run("audit p.csv --out out")
    assert refused.status == 2 and "no shapes recorded" in refused.err and not Path("out").exists()
    assert run("audit p.csv --shape 16 64 64 --dtype fp16 --chip 910b3 --json").json["headroom_us"] > 60


def test_room_that_no_known_kernel_can_use_is_not_counted_nor_called_fast():
    row = judged(16, 512, 512, 90, "WeightQuantBatchMatmulV2", dtype="w8a16", scale="channel")
    assert row.best_us < 30 and not row.headroom_us and "No kernel that we know" in verdict(row)
