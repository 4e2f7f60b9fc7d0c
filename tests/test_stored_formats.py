"""Files as format version 1 wrote them. They must open in every later release, so never write them again."""

import shutil
from pathlib import Path

import autotune
from hwmodel.chips.loading import load_chip

STORED = Path(__file__).parent / "data" / "format-1"


def test_a_table_is_looked_up_and_exported(run):
    entry = autotune.load_table(STORED / "table.json").lookup(m=7, k=512, n=1024)
    assert (entry.tiling_data["m"], entry.tiling_data["baseM"], entry.source) == (7, 16, "model")
    assert run("export --format cann-samples --out tilings.h", STORED / "table.json").status == 0


def test_a_folder_gets_a_new_report(run):
    shutil.copytree(STORED / "folder", "out")
    assert run("report out").status == 0
    assert "16x" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_chip_file_keeps_its_constants():
    chip = load_chip(STORED / "chip.yaml")
    assert (chip.cores, chip.timing["launch_us"]) == (20, 4.5)


def test_a_journal_spares_its_measurements(run, tmp_path):
    shutil.copy(STORED / "trials.journal", tmp_path)
    search = "search --shape 64 512 1024 --set kernel=swat --evaluator command --repeats 1 --trials 1 --json"
    result = run(f"{search} --storage trials.journal --command", "echo 12.5")
    assert (result.json["recommended"]["time_us"], result.json["recommended"]["source"]) == (12.5, "measured")
    assert "measured 12.50 us" not in result.err
    assert "measured 12.50 us" in run(f"{search} --storage new.journal --command", "echo 12.5").err
