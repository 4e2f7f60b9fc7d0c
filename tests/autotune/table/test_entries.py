"""What a lookup tells about an entry, and about a miss."""

import json
import runpy
from pathlib import Path

import pytest

import autotune
from autotune.table import python_module
from autotune.table.file import table_text
from locations import ROOT

HAZARD = "H5: sums may be rounded to whole numbers."
SHAPE = {"m": 7, "k": 512, "n": 1024}
LOOKUP = "lookup table.json --shape 7 512 1024"


@pytest.fixture
def table(run):
    """Saves the stored table with one entry for m 5 to 9, and changes to that entry or its problem."""

    def saved(problem=None, **changes):
        data = json.loads((ROOT / "tests/data/format-1/table.json").read_text())
        group = data["groups"][0]
        times = {"m_min": 5, "m_max": 9, "time_us": [10, 14.0], "default_us": [20.0, 28.0]}
        group |= {"entries": [group["entries"][0] | times | changes], "unusual": list(problem or {})}
        group["problem"] |= problem or {}
        Path("table.json").write_text(json.dumps(data))
        return autotune.load_table("table.json")

    return saved


def test_an_entry_has_its_times_and_hazards_in_python_in_the_module_and_on_the_command_line(table, run):
    loaded = table(hazards=[HAZARD], low_us=[9.0, 13.0], gain_low=0.4, gain_high=0.6, gain_over="CANN", checked=True)
    Path("best_configs.py").write_text(python_module(loaded))
    entry = loaded.lookup(**SHAPE)
    assert (entry.time_us, entry.default_us, entry.gain, entry.low_us, entry.gain_low) == (12, 24, 0.5, 11, 0.4)
    assert (entry.hazards, entry.high_us, loaded.lookup(**SHAPE | {"m": 9}).time_us) == ([HAZARD], None, 14)
    assert runpy.run_path("best_configs.py")["lookup"](**SHAPE).to_dict() == entry.to_dict()
    assert run(f"{LOOKUP} --json").json == entry.to_dict()
    text = run(LOOKUP).out
    assert (HAZARD in text, "12.00 us predicted, against 24.00 us for CANN" in text) == (True, True)
    assert "50.0% (likely 40.0% to 60.0%)" in text


def test_a_miss_by_an_option_names_the_option(table, run):
    loaded = table({"trans_b": False, "bias": True})
    with pytest.raises(LookupError, match="has this shape only with trans_b=False bias=True") as miss:
        loaded.lookup(**SHAPE)
    assert loaded.lookup(**SHAPE, **miss.value.other_options[0]).m_min == 5
    assert run(LOOKUP).err.endswith("try --no-trans-b --bias\n")
    assert run(f"{LOOKUP} --no-trans-b --bias").status == 0
    with pytest.raises(LookupError) as miss:
        loaded.lookup(**SHAPE | {"m": 10})
    assert miss.value.other_options == []


@pytest.mark.parametrize(
    "change", [{"hazards": HAZARD}, {"time_us": [1.0]}, {"time_us": [None, 1]}, {"low_us": "9"}, {"checked": 1}]
)
def test_the_reader_and_the_writer_refuse_the_same_entry(table, change):
    place = rf"groups\[0\].entries\[0\].{next(iter(change))}"
    data = table().data
    data["groups"][0]["entries"][0] |= change
    with pytest.raises(autotune.InputError, match=place):
        table_text(data)
    with pytest.raises(autotune.InputError, match=f"table.json: damaged: {place}"):
        table(**change)
