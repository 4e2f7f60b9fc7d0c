"""Whatever happens to a file, its reader gives a result or an InputError."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.csv_files import numbers, read_csv
from autotune.layers import read_model
from autotune.profiles import import_profiles, read_op_summary
from hwmodel.chip import load_chip
from hwmodel.errors import InputError
from hwmodel.yaml_files import read_yaml
from input_samples import CHIP_FILE, MSTUNER, OP_SUMMARY, PLATFORM

MODEL = (Path(__file__).parents[1] / "configs/models/deepseek-v3.json").read_text()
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
}
NUMBERS = ["0", "-1", "1.5", "1e-320", "1e308", "1e999", "9" * 30, "9" * 5000, "NaN", "\u00b2"]
WORDS = ["", "null", "true", "[]", "{}", "[[1]]", '"x"', "<<", "*a", "&a", "!!set", "层", *"\"',;:=%[{\n\t\0\x85"]
DAMAGE = st.lists(st.tuples(st.integers(0, 1000), st.sampled_from(NUMBERS + WORDS)), min_size=1, max_size=3)


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(damage=DAMAGE, length=st.none() | st.integers(0, 1000))
def test_a_reader_raises_nothing_but_input_errors(tmp_path_factory, name, damage, length):
    sample, read = READERS[name]
    pieces = re.findall(r"[\w.]+|\s+|.", sample)
    for place, replacement in damage:
        pieces[place % len(pieces)] = replacement
    path = tmp_path_factory.getbasetemp() / f"damaged_{name}"
    path.write_bytes("".join(pieces).encode()[:length])
    with suppress(InputError):
        read(path)
