import os
import re

import autotune
from report_pages import column, fields, words
from stand_ins import MSPROF, write_launcher, write_program


def test_a_report_through_msprof_keeps_the_warnings_and_tags_each_prediction(run, tmp_path, monkeypatch, show):
    write_program(tmp_path / "bin/msprof", MSPROF)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("ASCEND_RT_VISIBLE_DEVICES", raising=False)
    write_launcher(tmp_path, "swat", 20, edited=False)
    write_launcher(tmp_path, "swat_weight_nz", 10, fault="gives up")
    options = "--evaluator msprof --launchers launchers --repeats 1 --trials 2 --sampler grid --out out"
    printed = " ".join(run(f"search --shape 64 512 200 {options}").out.split())
    page = show(tmp_path / "out")
    notes, remarks = (page.locator(f"{each} li").all_inner_texts() for each in ("#notes", "#entry-remarks"))
    assert notes and all(each in printed for each in remarks)
    assert printed.split("bounding pipe. ")[1].split(" Best of each")[0].endswith(" ".join(remarks[1:]))
    assert any("trials failed" in each and "cannot open the input" in each for each in remarks)
    assert words(page, "#entry-time") == "36.00 µs measured" and "predicted" not in words(page, "#entry .time")
    assert page.locator("#layer-table .tag").all_inner_texts() == ["measured"]
    assert set(column(page, "#board", "Times")) == {"measured"}
    model, card = words(page, "#sides .model"), words(page, "#sides .side")
    assert re.search(r"[\d.]+ µs predicted \(likely .* bounding pipe. Traffic", model)
    assert re.findall(r"[\d.]+ (?:µs|us|MB)\b.{9}", card.replace(model, "")) == ["36.00 µs measured"]


def test_extra_parameters_show_wherever_the_config_does(tmp_path, show):
    def device(problem, config):
        return 100.0 + 200 / config["unroll"]

    space = {"unroll": [1, 4], "kernel": "swat", "base_m": 128, "base_n": 128}
    search = {"evaluator": device, "trials": 6, "space": space, "baseline": {"base_m": 128, "base_n": 128}}
    autotune.sweep(shapes=[[256, 256, 256]], search=search, out=tmp_path, jobs=1)
    page = show(tmp_path)
    assert words(page, ".headline").startswith("Tuning was measured to save 50.0%")
    assert fields(page, "#entry-main")["unroll"] == "4" and "unroll 1 4" in words(page, "#entry-changes")
    assert re.findall(r"unroll=\d", words(page, "#sides")) == ["unroll=1", "unroll=4"]
    assert column(page, "#board", "unroll")[:2] == ["4", "1"]
