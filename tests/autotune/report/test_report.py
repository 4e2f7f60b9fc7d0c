import json
import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import autotune
from autotune.files.csv import write_csv
from autotune.report import write_report
from autotune.report.page import MAX_DETAILED

HOSTILE = """</script><img src=x onerror="window.hacked=1"><a href="x">%{y}{{7*7}}</a> 层"""
PLOTS = ("time", "gain", "timeline", "heat", "progress", "roofline")
WEAK = {"base_m": 32, "base_n": 64, "base_k": 64}  # a baseline that is easy to beat, whatever the chip's constants


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    shapes = [
        {"name": HOSTILE, "m": {"from": 200, "to": 230}, "k": 512, "n": 1024, "search": {"baseline": WEAK}},
        {"name": "kept", "m": 64, "k": 256, "n": 512, "calls": 3, "search": {"min_gain": "90%"}},
        {"name": "kept", "m": 512, "k": 256, "n": 512, "search": {"min_gain": "90%"}},
    ]
    return autotune.sweep({"shapes": shapes}, out=tmp_path_factory.mktemp("swept"), jobs=1).out


@pytest.fixture
def folder(swept, tmp_path):
    return shutil.copytree(swept, tmp_path / "copy")


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser):
    """Opens a folder's report. The test fails if the page logs an error or asks for anything but itself."""
    page, trouble = browser.new_context(offline=True).new_page(), []
    page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def opened(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield opened
    page.context.close()
    assert trouble == []


def data_of(folder):
    return json.loads(re.search(r'id="data">(.*?)</script>', (folder / "report.html").read_text("utf-8"))[1])


def column(page, table, place):
    return page.locator(f"{table} tbody td:nth-child({place})").all_inner_texts()


def test_the_page_answers_draws_sorts_and_keeps_names_as_text(swept, show):
    page = show(swept)
    assert "predicted to save" in page.inner_text(".headline") and "1 of 2 layers" in page.inner_text(".headline")
    rows = {
        row.locator("a").inner_text(): row.locator("td").all_inner_texts() for row in page.locator("[data-layer]").all()
    }
    assert rows[HOSTILE][2].startswith("m 200\N{EN DASH}230") and rows[HOSTILE][3] == ""
    assert rows["kept"][2] == "" and rows["kept"][3].split() == ["m", "64", "m", "512"]
    assert "all calls" in page.inner_text("#forward-pass")
    assert "likely" in rows["kept"][5]
    for name in PLOTS:
        assert page.locator(f"#{name}-plot :is(.point, .hm image)").count() > 0, name
    assert page.locator("#tile-maps svg").count() == 2 and page.locator("#buffers .meter").count() == 8
    assert "R6 L0C" in page.inner_text("#heat-plot") or "R5 L0B" in page.inner_text("#heat-plot")

    for descending in (False, True):
        page.click("#board th:text-is('MTE1')")
        times = list(map(float, column(page, "#board", 8)))
        assert times == sorted(times, reverse=descending) and len(set(times)) > 2
    page.click("#shape-table th:text-is('m')")
    assert (ms := list(map(int, column(page, "#shape-table", 2)))) == sorted(ms)

    whole = page.evaluate("document.getElementById('timeline-plot').layout.xaxis.range")
    page.click("#zoom >> text=End")
    assert page.evaluate("document.getElementById('timeline-plot').layout.xaxis.range")[0] > whole[0]
    page.click("#layer-table >> text=kept")
    assert "default, which stays" in page.inner_text("#sides")

    assert HOSTILE[:40] in page.locator("#roofline-plot .legendtext").all_text_contents()
    assert page.evaluate("[window.hacked, document.querySelectorAll('img, a[href=x], svg a').length]") == [None, 0]


def test_the_figures_are_the_folders(swept):
    summary, data = pd.read_csv(swept / "summary.csv"), data_of(swept)
    assert len(data["shapes"]) == len(summary)
    for shape in data["shapes"]:
        (row,) = summary[summary["m"] == shape["m"]].itertuples()
        assert shape["times"][:2] == pytest.approx([row.default_us, row.time_us], abs=1e-3)
        detail = shape["detail"]
        chosen = next(side for side in detail["sides"][::-1] if side["role"] != "best rival")
        assert chosen["time_us"] == pytest.approx(row.time_us, abs=1e-2) and detail["notes"] == []
        heat, tiles = detail["heat"], chosen["tiles"]
        assert heat["cells"][heat["base_m"].index(row.base_m)][heat["base_n"].index(row.base_n)] <= row.time_us + 0.01
        assert sum(rows * cols for _, _, _, _, rows, cols, _, _ in tiles["tasks"]) == row.m * row.n
    groups = autotune.load_table(swept).groups
    assert [layer["breaks"] for layer in data["layers"]] == [[e["m_min"] for e in g.entries[1:]] for g in groups]


def test_the_same_folder_gives_the_same_bytes_anywhere(swept, folder, run):
    (folder / "report.html").unlink()
    assert run("report --json", folder).json["report"] == str(folder / "report.html")
    assert (folder / "report.html").read_bytes() == (swept / "report.html").read_bytes()


def test_measured_times_are_told_from_predicted_ones(tmp_path, show):
    def device(problem, config):
        return 1000.0 + config["base_m"]

    autotune.sweep({"shapes": [[256, 256, 256]], "search": {"evaluator": device, "trials": 4}}, out=tmp_path, jobs=1)
    page = show(tmp_path)
    assert page.locator("#layer-table .tag").all_inner_texts() == ["measured"]
    assert set(column(page, "#board", 3)) == {"measured"}
    assert re.search(r"1\d{3}\.0 µs measured [\d.]+ µs predicted \(likely", page.inner_text("#sides"))


def test_a_chip_file_that_changed_or_moved_still_gets_a_report(run, tmp_path, show):
    chip, out = tmp_path / "mine.yaml", tmp_path / "out"
    chip.write_text("base: 950pr\n")
    assert run("search --shape 256 256 256 --out out --chip", chip).status == 0
    for constants, note in (("clock_mhz: 900", "has changed"), ("cores: 1", "not legal")):
        chip.write_text(f"base: 950pr\nconstants: {{{constants}}}\n")
        assert note in data_of(write_report(out).parent)["shapes"][0]["detail"]["notes"][0]
    chip.unlink()
    assert run("report out").status == 0
    page = show(out)
    assert "can no longer be read" in page.inner_text("#shape-notes")
    assert page.locator("#board tbody tr").count() > 1 and page.is_hidden("#pictures")


@pytest.mark.parametrize("finished", [[], [[64, 64, 64]]])
def test_an_incomplete_sweep_says_so(tmp_path, finished):
    failing = {"name": "<b>bad</b>", "m": 512, "k": 512, "n": 512, "space": {"base_m": [512], "base_n": [512]}}
    autotune.sweep({"shapes": [*finished, failing]}, out=tmp_path, jobs=1)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "This sweep is incomplete" in page and "&lt;b&gt;bad&lt;/b&gt;" in page and "R6 L0C" in page
    assert ("No shape has finished" in page) == (not finished)


def test_missing_and_damaged_files(folder, run):
    shutil.rmtree(folder / "leaderboards")
    assert run("report", folder).status == 0
    assert "no leaderboard" in data_of(folder)["shapes"][0]["detail"]["notes"][0]
    text = (folder / "table.json").read_text()
    (folder / "table.json").write_text(text.replace('"time_us":[', '"time_us":[null,', 1))
    assert "table.json: damaged: groups[0].entries[0].time_us[0]" in run("report", folder).err
    (folder / "table.json").write_text(text)
    (folder / "summary.csv").write_text("m,k,n\n1,2,3\n")
    for place, cause in ((folder, "summary.csv: no column"), ("nowhere", "no table.json")):
        result = run("report", place)
        assert result.status == 2 and cause in result.err


def test_thousands_of_layers_with_long_names_stay_under_10_mb(folder):
    table, summary = json.loads((folder / "table.json").read_text()), pd.read_csv(folder / "summary.csv")
    group = max(table["groups"], key=lambda each: each["problem"]["k"])
    rows, widths = summary[summary["k"] == group["problem"]["k"]], range(1024, 1024 + 1500)
    table["groups"] = [group | {"names": ["<" * 200], "problem": group["problem"] | {"n": n}} for n in widths]
    (folder / "table.json").write_text(json.dumps(table))
    write_csv(rows.drop(columns="n").merge(pd.Series(widths, name="n"), how="cross"), folder / "summary.csv")
    assert write_report(folder).stat().st_size < 10_000_000
    assert sum("detail" in shape for shape in data_of(folder)["shapes"]) == MAX_DETAILED
