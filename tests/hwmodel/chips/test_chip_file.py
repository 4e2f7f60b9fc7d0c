from dataclasses import replace

import pytest

from hwmodel.chips.chip import shipped_chips
from hwmodel.chips.chip_file import write_chip_file
from hwmodel.chips.loading import load_chip
from hwmodel.support.errors import InputError
from input_samples import CHIP_FILE, PLATFORM


@pytest.fixture
def chip_from(tmp_path):
    def read(text, name="chip.yaml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load_chip(tmp_path / name)

    return read


def test_a_chip_file_changes_only_what_it_names(chip_from, tmp_path):
    changes = {"name": "我的卡", "cores": 16, "hbm_tb_s": 1.25, "file": str(tmp_path.resolve() / "chip.yaml")}
    assert chip_from(CHIP_FILE) == replace(load_chip("910_93"), **changes)


def test_a_file_is_read_again_only_when_it_changes(chip_from, tmp_path):
    assert chip_from(CHIP_FILE) is load_chip(tmp_path / "chip.yaml")
    assert chip_from(CHIP_FILE.replace("16", "8")).cores == 8


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format: 1", "format: 2\nnovelty: 1", "format 2 is unknown"),
        ("910_93", "910b9", "base: unknown chip"),
        ("910_93", "chip.yaml", "base: should name a chip"),
        ("constants", "constant", "did you mean 'constants'"),
        ("cores", "coers", "did you mean 'cores'"),
        ("16", "257", "cores must be a whole number from 1 to 256"),
        ("16", "16.5", "cores must be a whole number"),
        ("16", "true", "constants.cores: should be a number"),
        ("1.25", "nan", "hbm_tb_s must be"),
        ("TB/s", "GB/s", "the unit must be 'TB/s'"),
        ("cores: 16", "l1_bytes: 512", "l1_bytes must be"),
        ("我的卡", '"a\\nb"', "one line"),
    ],
)
def test_a_mistake_is_named(chip_from, old, new, cause):
    with pytest.raises(InputError, match=f"chip.yaml: .*{cause}"):
        chip_from(CHIP_FILE.replace(old, new))


def test_no_rate_may_be_zero(chip_from):
    rates = [name for name in load_chip("950pr").timing if name.endswith("_rate")]
    assert rates
    for name in rates:
        with pytest.raises(InputError, match=name):
            chip_from(f"base: 950pr\nconstants: {{{name}: 0}}")


def test_a_listed_socs_platform_file_is_that_soc(chip_from):
    assert replace(chip_from(PLATFORM, "a.ini"), file="") == load_chip("910b3")
    assert chip_from(PLATFORM.replace("cnt=20", "cnt=10"), "b.ini").cores == 10


@pytest.mark.parametrize(
    ("soc", "architecture", "family", "hbm_tb_s"),
    [
        ("Ascend910B9", "220", "910b", 0.8),
        ("Ascend910_9572", "310", "950", 1.43),
        ("Ascend950DT_1", "310", "950", 1.18),
    ],
)
def test_an_unlisted_soc_joins_its_family(chip_from, soc, architecture, family, hbm_tb_s):
    text = PLATFORM.replace("Ascend910B3", soc).replace("NpuArch=2201\n", "").replace("C-220", f"C-{architecture}")
    chip = chip_from(text, "a.ini")
    assert (chip.name, chip.family, chip.hbm_tb_s, chip.cores, chip.l0c_bytes) == (soc, family, hbm_tb_s, 20, 131072)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLATFORM.replace("2201", "1001"), "architecture 1001"),
        (PLATFORM.replace("cube_freq=1800", "cube_freq="), "no cube_freq"),
        (PLATFORM[: PLATFORM.index("88\n[")], "cut off"),
        ("cores=3", "section"),
    ],
    ids=range(4),
)
def test_a_bad_platform_file_is_refused(chip_from, text, cause):
    with pytest.raises(InputError, match=cause):
        chip_from(text, "a.ini")


def test_written_chips_read_back_equal(chip_from, tmp_path):
    fitted = load_chip("950dt").with_constants({name: x * 1.01 for name, x in load_chip("950dt").timing.items()})
    unlisted = chip_from(PLATFORM.replace("Ascend910B3", '1e3: "x"'), "a.ini")
    for chip in (fitted, unlisted):
        write_chip_file(chip, tmp_path / "out.yaml", {"cores": "counted: twice"})
        assert replace(load_chip(tmp_path / "out.yaml"), file=chip.file) == chip
    assert "counted: twice" in (tmp_path / "out.yaml").read_text()


def test_a_written_file_cut_off_anywhere_is_refused(tmp_path):
    write_chip_file(load_chip("Ascend910B4-1"), tmp_path / "whole.yaml", {})
    whole = (tmp_path / "whole.yaml").read_bytes()
    for length in {*range(0, len(whole), 7), *range(len(whole) - 100, len(whole))}:
        (tmp_path / "cut.yaml").write_bytes(whole[:length])
        with pytest.raises(InputError):
            load_chip(tmp_path / "cut.yaml")


def test_chips_lists_every_soc_within_80_columns(run):
    lines = run("chips").out.splitlines()
    assert max(map(len, lines)) <= 80
    assert ["Ascend910B3", "910b3", "20", "1800", "192", "1.60"] in [line.split() for line in lines]
    assert [chip["name"] for chip in run("chips --json").json] == list(shipped_chips())
