import shutil

import pytest

import autotune
from autotune.report import page as page_module
from autotune.report import write_report
from autotune.tuning.text import describe_value, microseconds
from report_pages import chosen, fields, words
from tests.helpers.locations import TEST_DATA

# Types each m as a reader would, and gives what the card then says.
TYPE_EACH = """(ms) => ms.map((m) => {
  const input = document.getElementById("m-choice"), texts = (all) => [...document.querySelectorAll(all)].map((each) => each.textContent);
  input.value = m;
  input.dispatchEvent(new Event("input"));
  const lists = ["#entry-config span", "#entry-tiling span", "#entry-changes td"].map(texts);
  return [...["kernel", "time", "gain", "call"].map((name) => texts(`#entry-${name}`)[0]), ...lists];
})"""  # noqa: E501


def listed(values):
    return [f"{name}={describe_value(value)}" for name, value in values.items()]


def assert_is_what_lookup_gives(page, table, group, ms):
    for m, (kernel, time, gain, call, config, tiling, changes) in zip(ms, page.evaluate(TYPE_EACH, ms), strict=True):
        entry = table.lookup(m=m, target=group.target, **group.problem)
        assert eval(call, {"lookup": table.lookup}) == entry
        assert (kernel, config, tiling) == (entry.kernel, listed(entry.config), listed(entry.tiling_data))
        figures = [float(word.strip("()")) for word in time.split() if word[0].isdigit()]
        assert figures == pytest.approx(list(filter(None, (entry.time_us, entry.low_us, entry.high_us))), abs=0.06)
        default = next((each for each in group.data.get("defaults", ()) if each["m_min"] <= m <= each["m_max"]), None)
        own = {"kernel": entry.kernel, **entry.config}
        usual = {"kernel": default["kernel"], **default["config"]} if default else own
        differing = [(name, usual[name], value) for name, value in own.items() if value != usual[name]]
        assert changes == [describe_value(cell) for row in differing for cell in row]
        if differing:
            shares = [float(word.strip("%)")) / 100 for word in gain.split() if "%" in word]
            assert shares == pytest.approx([entry.gain, entry.gain_low, entry.gain_high], abs=6e-4)
            assert f"over {entry.gain_over} ({microseconds(entry.default_us)[:-1]}" in gain
        elif default:
            assert gain.startswith("This is the default")


def test_any_m_gives_what_lookup_gives(swept, show):
    page, table = show(swept), autotune.load_table(swept)
    assert_is_what_lookup_gives(page, table, table.groups[0], [*range(200, 261, 3), 208, 209, 256, 257])
    page.fill("#m-choice", " 2 3 ")
    assert "whole number" in words(page, "#entry")
    page.fill("#m-choice", "1,024")
    assert words(page, "#entry") == "The table has no entry for m = 1024. The table covers m 200 to 260."
    page.fill("#m-choice", "231")
    assert fields(page, "#entry-tiling")["m"] == "231" and "This section is for m = " in words(page, "#elsewhere")
    page.locator("#gain-plot .trace:has(.js-line) .point").last.click(force=True)
    assert page.input_value("#m-choice") == "260" and fields(page, "#entry-tiling")["m"] == "260"


def test_grouped_quantised_and_cann_layers_with_and_without_a_default(tmp_path, show):
    a2 = {"chip": "910b3", "k": 512, "n": 1024}
    shapes = [
        {"name": "experts", "m": 100, "k": 256, "n": 512, "groups": 4},
        {"name": "w8a8", "m": 64, "dtype": "w8a8", **a2},
        {"name": "cann", "m": 700, "dtype": "bf16", "target": "cann", **a2},
        {"name": "unknown", "m": 300, "dtype": "w8a8", "target": "cann", **a2},
    ]
    table = autotune.sweep(shapes=shapes, out=tmp_path, jobs=1).table
    page = show(tmp_path)
    for shape in shapes:
        place, group = next(each for each in enumerate(table.groups) if each[1].names == [shape["name"]])
        page.select_option("#layer-choice", index=place)
        assert_is_what_lookup_gives(page, table, group, [shape["m"]])
        assert chosen(page, "#shape-choice").startswith(f"{shape['name']}: m={shape['m']}")
        assert page.is_visible("#pictures") and words(page, "#shape-notes") == ""
        assert ("vector" in page.text_content("#timeline-plot")) == (shape.get("dtype") == "w8a8")
        marks = group.entries[0]["uncalibrated"]
        assert (f"uncalibrated {', '.join(marks)}" in words(page, "#entry")) == bool(marks)
    assert "no gain can be stated" in words(page, "#entry-gain") and "not known" in words(page, "#entry-changes")
    assert "No default is known at" in words(page, ".headline") and "groups=4" in words(page, "#layer-table")


def test_a_config_that_may_not_beat_the_profile_is_not_marked_as_the_one_to_use(tmp_path, show):
    shapes = [{"m": m, "k": 256, "n": 512, "calls": 2, "profiled_us": time} for m, time in ((64, 500), (128, 0.5))]
    autotune.sweep(shapes=shapes, out=tmp_path, jobs=1)
    page = show(tmp_path, "#m=64")
    assert "over your profiled time (500.0 µs, measured)" in words(page, "#entry-gain")
    assert page.locator(".tag.use").count() == 3 and words(page, "#shape-notes") == ""
    page.fill("#m-choice", "128")
    assert page.locator(".tag.use").count() == 0 and "keep what runs now" in words(page, "#entry")


def test_the_url_holds_the_choice_and_back_restores_all_of_it(swept, show):
    def state():
        choices = chosen(page, "#layer-choice"), page.input_value("#m-choice"), chosen(page, "#shape-choice")
        return [*choices, words(page, "#entry"), words(page, "#sides"), words(page, "#board")]

    page = show(swept)
    states = [state()]
    page.select_option("#layer-choice", index=1)
    states.append(state())
    assert states[1][2].startswith("kept: m=64") and "default, which stays" in states[1][4]
    page.fill("#m-choice", "")
    page.type("#m-choice", "512")
    last = state()
    assert page.url.endswith("#layer=kept&m=512") and last[2].startswith("kept: m=512") and last[4] != states[1][4]
    page.goto("about:blank")
    for expected in (last, *reversed(states)):
        page.go_back()
        page.wait_for_function("m => document.getElementById('m-choice').value === m", arg=expected[1])
        assert state() == expected
    page.click("#shape-table a:text-is('512')")
    assert state() == last


def test_a_folder_of_the_first_release(tmp_path, show):
    folder = shutil.copytree(TEST_DATA / "format-1" / "folder", tmp_path / "old")
    page, table = show(write_report(folder).parent, "#layer=gone&m=8"), autotune.load_table(folder)
    assert_is_what_lookup_gives(page, table, table.groups[0], [8])
    assert "sweep again" in words(page, "#entry-changes") and "no likely ranges" in words(page, "#entry")
    assert "use this" in words(page, "#board tr.marked") and "not among" not in words(page, "#board")


def test_a_layer_that_does_not_fit_in_the_page_says_how_to_look_it_up(folder, show, monkeypatch):
    monkeypatch.setattr(page_module, "MAX_LOOKUP_BYTES", 10)
    page = show(write_report(folder).parent, "#layer=kept&m=64")
    assert "too large" in words(page, "#entry") and "lookup(m=64, k=256, n=512" in words(page, "#entry")
