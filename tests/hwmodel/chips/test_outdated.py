"""Chip files that release 0.1.0 wrote, and the section in which a calibration stores its errors."""

from pathlib import Path

import pytest

from hwmodel.chips.loading import load_chip
from hwmodel.support.errors import InputError

RELEASED = (Path(__file__).parents[2] / "data" / "format-1" / "chip.yaml").read_text(encoding="utf-8")
ERRORS = "base: 950pr\nerrors: {sizes: {harness: 0.1}, lean: 0.5, bias: 0, landmarks: {a: [1], b: [2]}, draws: {}}"


def read(tmp_path, text):
    (tmp_path / "chip.yaml").write_text(text, encoding="utf-8")
    return load_chip(tmp_path / "chip.yaml")


def test_old_copies_give_way_and_the_users_own_values_stay(tmp_path, capsys):
    chip = read(tmp_path, RELEASED.replace("value: 163.0", "value: 120.0"))
    assert chip.timing == load_chip("910b3").timing | {"launch_us": 4.5, "hit_rate": 120}
    told = capsys.readouterr().err
    assert "odd_pitch_rate no longer applies" in told
    assert "even_pitch_cost" in told
    assert "hit_rate" not in told


@pytest.mark.parametrize(("source", "kept"), [("user", ()), ("fitted to m.csv", ("dtype int8",))])
def test_rows_count_as_measured_only_if_their_fit_was_taken(tmp_path, capsys, source, kept):
    assert read(tmp_path, f'measured: ["dtype int8"]\n{RELEASED}'.replace('"user"', f'"{source}"')).measured == kept
    assert ("`measured` no longer applies" in capsys.readouterr().err) == (not kept)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("0.1", "-1", "sizes.harness must be from 0"), ("[2]", "[2, 3]", "of one length"), ("[2]", "[1.0e+9]", "within")],
)
def test_damaged_errors_are_refused(tmp_path, old, new, cause):
    assert read(tmp_path, ERRORS).errors["lean"] == 0.5
    with pytest.raises(InputError, match=cause):
        read(tmp_path, ERRORS.replace(old, new))
