"""Whatever happens to a file, its reader gives a result or an InputError."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autotune
from autotune.accuracy.measurements import read_measurements
from autotune.accuracy.validate import validate
from autotune.export import FORMATS, export_table
from autotune.files.csv import numbers, read_csv
from autotune.files.outputs import OutputFolder
from autotune.models.layers import read_model
from autotune.profiles import import_profiles, read_op_summary
from autotune.scoring import score
from autotune.sweeps.assignments import make_assignments
from autotune.sweeps.measurements import with_measurements
from autotune.sweeps.spec import read_job
from autotune.sweeps.store import Folder
from hwmodel.chips.loading import load_chip
from hwmodel.support.errors import InputError
from hwmodel.support.yaml_files import read_yaml
from input_samples import CHIP_FILE, MSTUNER, OP_SUMMARY, PLATFORM
from locations import ROOT

MODEL = (ROOT / "configs/models/deepseek-v3.json").read_text()
SWEEP = """dtype: [mxfp8, bf16]
space: {buffer_depth: [2, 4]}
search: {sampler: guided, seed: 0, min_gain: 3%}
max_kernels: 2
shapes:
  - [64, 256, 512, 0, 1]
  - {name: qkv, m: [1, {from: 8, to: 64, step: 8}], k: 512, n: 256, chip: 950dt}
"""
SHAPES = "name,m,k,n,dtype,trans_b,calls\nqkv,16,512,256,bf16,TRUE,32\nup,64,256,512,,0,\n"
MEASURED = """m,k,n,batch,chip,clock_mhz,kernel,order,base_m,base_n,base_k,stepK,cores,use,kernel_us,mac_us
64,256,512,1,950pr,1650,swat,swat,64,64,128,2,8,time,5.5,0.4
64,256,512,1,,,,row,32,128,128,1,,,6.5,
"""
READERS = {
    "plain.csv": (
        "title\nm;us\n1;2,5\n",
        lambda path: numbers(read_csv(path, spellings={"us": "us"}, required=[]), "us", path),
    ),
    "plain.yaml": ("a: &a {k: [1, 2.5]}\nb:\n  <<: *a\n  n: text\n", read_yaml),
    "chip.yaml": (CHIP_FILE, load_chip),
    "chip.ini": (PLATFORM.replace("910B3", "910B9"), load_chip),
    "config.json": (MODEL, lambda path: read_model(path, 2)),
    "launches.csv": (OP_SUMMARY, read_op_summary),
    "op_summary.csv": (OP_SUMMARY, lambda path: import_profiles([path], {}, {})),
    "mstuner.csv": (MSTUNER, lambda path: import_profiles([path], {"chip": "910b4"}, {})),
    "sweep.yaml": (SWEEP, lambda path: make_assignments(read_job(path, {}))),
    "shapes.csv": (SHAPES, lambda path: make_assignments(read_job(path, {}))),
    "candidates.csv": (MEASURED, score),
    "measured.csv": (MEASURED, lambda path: validate(read_measurements(path))),
    "pins.csv": (
        MEASURED,
        lambda path: with_measurements(make_assignments(read_job({"shapes": ["64x256x512"]}, {})), path),
    ),
}
NUMBERS = ["0", "-1", "1.5", "1e-320", "1e308", "1e999", "9" * 30, "9" * 5000, "NaN", "\u00b2"]
WORDS = ["", "null", "true", "[]", "{}", "[[1]]", '"x"', "<<", "*a", "&a", "!!set", "层", *"\"',;:=%[{\n\t\0\x85"]
DAMAGE = st.lists(st.tuples(st.integers(0, 1000), st.sampled_from(NUMBERS + WORDS)), min_size=1, max_size=3)
VALUES = [..., None, False, -1, 0, 10**30, 1.5, "", "x", "\0.yaml", [], [[]], {}, {"x": 1}]  # ... removes the key
CHANGE = {"place": st.integers(0, 10_000), "value": st.sampled_from(VALUES)}
SEEDED = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def damaged(sample, damage):
    pieces = re.findall(r"[\w.]+|\s+|.", sample)
    for place, replacement in damage:
        pieces[place % len(pieces)] = replacement
    return "".join(pieces).encode()


@pytest.mark.parametrize("name", READERS)
@SEEDED
@given(damage=DAMAGE, length=st.none() | st.integers(0, 1000))
def test_a_reader_raises_nothing_but_input_errors(tmp_path_factory, name, damage, length):
    sample, read = READERS[name]
    path = tmp_path_factory.getbasetemp() / f"damaged_{name}"
    path.write_bytes(damaged(sample, damage)[:length])
    with suppress(InputError):
        read(path)


def places_in(data):
    """The list or mapping that holds each value, with its key."""
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from places_in(data[key])


def changed(text, place, value):
    data = json.loads(text)
    places = list(places_in(data))
    holder, key = places[place % len(places)]
    if value is ...:
        del holder[key]
    else:
        holder[key] = value
    return json.dumps(data)


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    """A folder for each format, with a table that it can export."""
    folder = tmp_path_factory.mktemp("sweeps")
    for format in FORMATS:
        target = {"python": "cann-samples", "mstuner": "catlass", "cann-bank": "cann"}.get(format, format)
        chip = "910b3" if target == "cann" else "950pr"
        autotune.sweep(shapes=[[8, 64, 64]], dtype="bf16", chip=chip, target=target, trials=1, out=folder / format)
    return folder


@pytest.mark.parametrize("format", FORMATS)
@SEEDED
@given(**CHANGE)
def test_an_edited_table_is_used_or_refused(sweeps, format, place, value):
    path = sweeps / "edited.json"
    path.write_text(changed((sweeps / format / "table.json").read_text(), place, value))
    with suppress(InputError):
        table = autotune.load_table(path)
        table.lookup(m=8, k=64, n=64, dtype="bf16", chip="950pr", trans_b=True, default=None)
        export_table(table, format, sweeps / "exported", chip="950pr")


@SEEDED
@given(**CHANGE, length=st.none() | st.integers(0, 5000))
def test_a_saved_result_is_loaded_only_if_it_is_as_it_was_saved(sweeps, place, value, length):
    (path,) = (sweeps / "python" / ".saved").glob("*.json")
    whole = path.read_text()
    path.write_text(text := changed(whole, place, value)[:length])
    try:
        piece = Folder(OutputFolder(sweeps / "python")).load(path.stem)
    finally:
        path.write_text(whole)
    assert (piece is not None) == (text == whole)
