import json
import shutil

import pandas as pd
import pytest

import autotune
from autotune.files.csv import write_csv
from autotune.report import write_report
from autotune.report.page import MAX_DETAILED
from report_pages import HOSTILE, column, data_of, words

PLOTS = ("time", "gain", "timeline", "heat", "progress", "roofline")
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "color_scheme": "dark"}
# The elements that reach past the screen's edge, or that hide a part of their width.
TOO_WIDE = """[...document.querySelectorAll("main *:not(svg *, option, select, .js-plotly-plot *)")].filter((each) =>
  each.getBoundingClientRect().right > innerWidth || (each.matches(".scroll") && each.scrollWidth > each.clientWidth)
).map((each) => each.outerHTML.slice(0, 80))"""


def edit_table(folder, change):
    table = json.loads((folder / "table.json").read_text())
    change(table["groups"][0])
    (folder / "table.json").write_text(json.dumps(table))
    return write_report(folder).parent


def test_the_page_answers_draws_sorts_and_keeps_names_as_text(swept, show):
    page = show(swept)
    headline = words(page, ".headline")
    assert headline.startswith("1 of 2 layers gain at some m. At the best single point") and "(likely" in headline
    assert f"over your baseline. The default stays at {2 / 63:.1%} of all m" in headline
    rows = page.locator("[data-layer]").all()
    rows = {row.locator(".name a").inner_text(): row.locator("td").all_inner_texts() for row in rows}
    assert rows[HOSTILE][2].startswith("m 200\N{EN DASH}260") and "likely" in rows[HOSTILE][2]
    assert rows[HOSTILE][3] == rows["kept"][2] == "" and rows["kept"][3].split() == ["m", "64", "m", "512"]
    for name in PLOTS:
        assert page.locator(f"#{name}-plot :is(.point, .hm image)").count() > 0, name
    assert page.locator("#tile-maps svg").count() == 2 and page.locator("#buffers .meter").count() == 8
    assert "R6 L0C" in page.inner_text("#heat") or "R5 L0B" in page.inner_text("#heat")

    for descending in (False, True):
        page.click("#board th:text-is('MTE1')")
        times = [float(each) for each in column(page, "#board", "MTE1") if each]
        assert times == sorted(times, reverse=descending) and len(set(times)) > 2
    page.click("#shape-table th:text-is('m')")
    assert (ms := list(map(int, column(page, "#shape-table", "m")))) == sorted(ms)

    page.click("#zoom >> text=Whole run")
    assert words(page, "#zoomed") == ""
    page.click("#zoom >> text=End")
    assert words(page, "#zoomed").startswith("Zoomed in") and words(page, "[aria-pressed=true]") == "End"
    page.click("#layer-table >> text=kept")
    assert "default, which stays" in page.inner_text("#sides")

    assert HOSTILE[:40] in page.text_content("#roofline .legend")
    assert page.evaluate("[window.hacked, document.querySelectorAll('img, a[href=x], svg a').length]") == [None, 0]


def test_the_headline_is_the_models_forward_pass_and_a_phone_shows_all_of_it(modelled, show):
    page = show(modelled.out, **PHONE)
    ends = modelled.forward_pass.sort_values("gain").itertuples()
    least, most = (f"{row.gain:.1%} (likely {row.gain_low:.1%} to {row.gain_high:.1%}) " for row in ends)
    headline = words(page, ".headline")
    assert headline.startswith("In one forward pass of tiny-llama (LlamaForCausalLM), tuning is predicted to save")
    assert f"between {least}" in headline and f"and {most}" in headline and "over your baseline" in headline
    assert all("likely" in each for head in ("Tuned, µs", "Gain") for each in column(page, "#forward-pass", head))
    assert modelled.notes and all(note in words(page, "#notes") for note in modelled.notes)

    assert page.evaluate(TOO_WIDE) == [] and page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".modebar-btn").count() == 0
    assert (
        page.evaluate("[...document.querySelectorAll('.js-plotly-plot')].some((each) => each.layout.dragmode)") is False
    )
    colours = "[getComputedStyle(document.body).backgroundColor, document.querySelector('.main-svg').style.background]"
    assert page.evaluate(colours) == ["rgb(17, 21, 26)", "rgb(26, 32, 39)"]
    page.emulate_media(color_scheme="light")
    page.wait_for_function(f"() => {colours}.join() === 'rgb(244, 246, 248),rgb(255, 255, 255)'")


def test_a_long_timeline_says_that_it_opens_zoomed_and_the_wheel_scrolls_past_it(run, tmp_path, show):
    assert run("search --shape 16384 4096 16384 --out out").status == 0
    page = show(tmp_path / "out")
    assert words(page, "#zoomed").startswith("Zoomed in: 0.00 to") and words(page, "[aria-pressed=true]") == "Start"
    page.hover("#timeline-plot")
    top = page.evaluate("scrollY")
    page.mouse.wheel(0, 200)
    page.wait_for_function("(top) => scrollY > top", arg=top)


def test_the_strip_follows_the_gain_within_one_range(folder, show):
    def falling(group):
        entry = group["entries"][0] | {"m_min": 1, "m_max": 100, "time_us": [6.0, 97.0], "default_us": [10.0, 100.0]}
        group["entries"] = [entry]

    corners = show(edit_table(folder, falling)).locator(".strip polygon").first.get_attribute("points").split()
    heights = [0.4 * (1 - float(each.split(",")[1])) for each in corners]
    assert heights == pytest.approx([0, 0.4, 0.4, 0.03, 0.03, 0], abs=1e-3)


def test_the_leaderboard_marks_the_tables_config_and_not_the_searchs(folder, show):
    def to_the_baseline(group):
        for entry in group["entries"]:
            entry |= {name: group["defaults"][0][name] for name in ("kernel", "config")}
            entry["config"] = entry["config"] | {"base_m": 48}

    page = show(edit_table(folder, to_the_baseline))
    assert page.locator("#board .tag.use").count() == page.locator("#board tr.marked .tag.use").count() == 1
    assert column(page, "#board", "base_m")[0] == "48" and "base_m=48 " in words(page, "#sides .side.tuned")
    assert "a search of this m alone would pick it" in words(page, "#board") and "recommended" not in words(
        page, "main"
    )


def test_the_figures_are_the_folders_and_the_details_are_those_that_gain(swept):
    summary, data, table = pd.read_csv(swept / "summary.csv"), data_of(swept), autotune.load_table(swept)
    assert len(data["shapes"]) == len(summary)
    for shape in data["shapes"]:
        (row,) = summary[summary["m"] == shape["m"]].to_dict("records")
        names = ("default_us", "time_us", "low_us", "high_us", "gain", "gain_low", "gain_high")
        assert [shape[name] for name in names] == pytest.approx([row[name] for name in names], abs=1e-3)
    for detail in data["details"]:
        m, group = detail["m"], table.groups[detail["layer"]]
        config = table.lookup(m=m, **group.problem).config
        used = next(side for side in detail["sides"][::-1] if side["role"] != "best rival")
        assert used["time_us"] == pytest.approx(detail["point"]["time_us"], abs=1e-2) and detail["notes"] == []
        heat, tiles = detail["heat"], used["tiles"]
        cell = heat["cells"][heat["base_m"].index(config["base_m"])][heat["base_n"].index(config["base_n"])]
        assert cell <= used["time_us"] + 0.01
        assert sum(rows * cols for _, _, _, _, rows, cols, _, _ in tiles["tasks"]) == m * group.problem["n"]
    gaining = [each["m"] > 256 for each in data["details"] if each["layer"] == 0 and each["point"]["gain"] > 0.005]
    assert sorted(gaining) == [False, True] and len(data["details"]) == 4
    assert [layer["breaks"] for layer in data["layers"]] == [[e["m_min"] for e in g.entries[1:]] for g in table.groups]


def test_the_same_folder_gives_the_same_bytes_anywhere(swept, folder, run):
    (folder / "report.html").unlink()
    assert run("report --json", folder).json["report"] == str(folder / "report.html")
    assert (folder / "report.html").read_bytes() == (swept / "report.html").read_bytes()


def test_a_chip_file_that_changed_or_moved_still_gets_a_report(run, tmp_path, show):
    chip, out = tmp_path / "mine.yaml", tmp_path / "out"
    chip.write_text("base: 950pr\n")
    assert run("search --shape 256 256 256 --out out --chip", chip).status == 0
    for constants, note in (("clock_mhz: 900", "has changed"), ("cores: 1", "not legal")):
        chip.write_text(f"base: 950pr\nconstants: {{{constants}}}\n")
        assert note in data_of(write_report(out).parent)["details"][0]["notes"][0]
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
    assert "no leaderboard" in data_of(folder)["details"][0]["notes"][0]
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
    assert len(data_of(folder)["details"]) == MAX_DETAILED
