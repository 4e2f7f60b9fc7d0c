"""Files as release 0.2.0 wrote them. They must open in every later release, so never write them again."""

import shutil
from pathlib import Path

import pytest

import autotune
from hwmodel.chips.loading import load_chip
from locations import TEST_DATA

STORED = TEST_DATA / "release-0.2.0"


def test_a_table_with_groups_ranges_and_a_profile_is_looked_up_and_exported(run):
    table = autotune.load_table(STORED / "table.json")
    experts = table.lookup(m=125, k=512, n=256, groups=8, dtype="w8a8")
    assert (experts.kernel, experts.source) == ("grouped_per_token", "model")
    (qkv,) = table.groups[1].entries
    assert qkv["low_us"][0] < qkv["time_us"][0] < qkv["high_us"][0]
    assert qkv["profiled_us"] == 190
    for options in ("catlass --out aliases.h --target catlass", "cann-bank --out bank --target cann"):
        assert run(f"export --format {options}", STORED / "table.json").status == 0


def test_a_calibrated_chip_file_keeps_its_constants_and_its_own_range(capsys):
    written = float((STORED / "chip.yaml").read_text().partition("launch_us: {value: ")[2].partition(",")[0])
    assert load_chip(STORED / "chip.yaml").timing["launch_us"] == written
    assert capsys.readouterr().err == ""
    problem = {"m": 128, "k": 512, "n": 4096, "dtype": "bf16"}
    config = {"base_m": 128, "base_n": 256, "base_k": 64, "k_l1_a": 256}
    own, shipped = (
        autotune.predict(**problem, chip=c, config=config).range_us for c in (STORED / "chip.yaml", "910b3")
    )
    assert own[1] / own[0] < shipped[1] / shipped[0]


def test_a_journal_spares_its_trials_and_its_final_comparison(run, tmp_path):
    shutil.copy(STORED / "trials.journal", tmp_path)
    search = "search --shape 64 512 1024 --set kernel=swat --evaluator command --repeats 3 --trials 4 --json"
    result = run(f"{search} --storage trials.journal --command", "sh -c 'echo $((20 + $0 / 16))' {base_n}")
    assert result.json["recommended"]["time_us"] == 21
    assert result.json["gain_range"] == pytest.approx([0.125, 0.125])
    assert "measured" not in result.err


def test_a_kits_measurements_decide_an_entry(run):
    Path("shapes.yaml").write_text("shapes: [[64, 512, 1024]]")
    (row,) = run("sweep shapes.yaml --json --measurements", STORED / "kit-measurements.csv").json["summary"]
    assert (row["source"], row["time_us"], row["base_n"]) == ("measured", 3, 16)
