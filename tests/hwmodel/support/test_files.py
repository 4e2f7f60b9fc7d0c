import errno
import os
from typing import TypedDict

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.files.csv import numbers, read_csv, write_csv
from hwmodel.support.errors import InputError
from hwmodel.support.files import read_json, read_text, write_atomically
from hwmodel.support.schema import validated
from hwmodel.support.yaml_files import read_yaml

SPELLINGS = {"m": "m", "k": "k", "kernelus": "kernel_us", "name": "name"}


@pytest.fixture
def file(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return tmp_path / "file"

    return saved


def table(path):
    return read_csv(path, spellings=SPELLINGS, required=["m"])


def test_text_loses_its_bom_and_carriage_returns(file):
    assert read_text(file("\ufeff层\r\nb\r")) == "层\nb\n"


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *((encoding, name) for encoding in ("gbk", "utf-16", "utf-8") for name in ("层", "注意力投影", "前馈 up")),
        *((encoding, name) for encoding in ("cp1252", "utf-8") for name in ("Größe", "café", "4096\u00d74096")),
        ("utf-8", "Luë Dölé-Voçfünö"),
        ("gbk", "专家,GroupedMatmul,INT8;INT8;DT_UNDEFINED;DT_BF16\n" * 9 + "gate"),
        ("gbk", "# coding: cp1252 注意力"),
    ],
)
def test_text_is_read_as_excel_and_powershell_save_it(file, encoding, name):
    assert read_text(file(f"name,m\r\n{name},16\r\n", encoding)) == f"name,m\n{name},16\n"


@pytest.mark.parametrize("text", ["PK\3\4\0\0\xff\x81", "m\0,\0k\0"])
def test_what_is_no_text_is_told_to_become_utf8(file, text):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_text(file(text, "latin-1"))


def test_the_size_limit_is_inclusive(file):
    assert read_text(file("abcd"), limit=4) == "abcd"
    with pytest.raises(InputError, match="larger than the limit"):
        read_text(file("abcde"), limit=4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": {"b": 1, "b": 2}}', "'b' is repeated"),
        ('{"a":\n[1,', "line 2"),
        ("[" * 33 + "]" * 33, "nested"),
        ("[" * 100_000, "nested"),
        ("9" * 5000, "digits"),
    ],
    ids=range(5),
)
def test_bad_json_is_refused(file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_json(file(text))


def test_a_written_file_gets_its_folders_and_normal_permissions(tmp_path, file):
    write_atomically(tmp_path / "a/b/out", "层")
    assert (tmp_path / "a/b/out").read_text(encoding="utf-8") == "层"
    assert (tmp_path / "a/b/out").stat().st_mode == file("").stat().st_mode


def test_a_file_in_place_of_the_folder_is_named_as_such(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError, match=r"file/out\.csv"):
        write_atomically(tmp_path / "file" / "out.csv", "text")


def test_a_full_disk_leaves_the_previous_file_and_nothing_else(tmp_path, file, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = file("before")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space") as raised:
        write_atomically(path, b"after")
    assert (raised.value.filename, path.read_text(), list(tmp_path.iterdir())) == (str(path), "before", [path])


def test_yaml_keeps_what_users_type(file):
    words = ["910_93", "0x10", "16x16x16", "010", "1:30", "no", "2025-01-01", "swizzle_m:3"]
    assert read_yaml(file(f"[{', '.join(words)}]")) == words
    assert read_yaml(file("[1e3, 4096.0, -3, TRUE, ~]")) == [1000.0, 4096.0, -3, True, None]
    assert read_yaml(file("a: &a {k: 1, n: 2}\nb: {<<: *a, n: 3}"))["b"] == {"k": 1, "n": 3}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:\n  k: 1\n  k: 2", "line 3: the key 'k' is repeated from line 2"),
        ("a:\n\tk: 1", "line 2.*tabs"),
        ("[" * 100_000, "nest"),
        ("a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(40)), "nested"),
        ("a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(25)), "values"),
        ("a: &a [*a]", "alias"),
        ("a: !!int x", "tags"),
        ("[1]: 2", "key"),
        ("a: 1\n---\nb: 2", "single document"),
    ],
    ids=range(9),
)
def test_bad_yaml_is_refused(file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_yaml(file(text))


class Shape(TypedDict):
    tokens: int


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"tokns": 1}, r"f.yaml: shapes\[1\]: unknown key 'tokns'; did you mean 'tokens'"),
        ({"tokens": "many"}, r"f.yaml: shapes\[1\].tokens: should be a whole number.*'many'"),
        ({}, r"f.yaml: shapes\[1\].tokens: is missing"),
        ([1, "x"], r"f.yaml: shapes\[1\]\[1\]: should be"),
    ],
)
def test_validation_names_the_key_in_the_branch_that_was_meant(shape, message):
    with pytest.raises(InputError, match=message):
        validated(dict[str, list[list[int] | Shape]], {"shapes": [[1], shape]}, "f.yaml")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("m,kernel_us,name\n64,12.5,层\n", 2),
        ("\ufeff M , Kernel US,NAME,,\r\n,,,,\r\n\r\n 64 ,12.5 ,层,,\r\n", 4),
        ("\uff4d,kernel_us,name\n\uff16\uff14,12\uff0e5,层\n", 2),
        ("sep=;\nm;kernel_us;name\n64;12,5;层", 3),
        ("Run 3, by m\n\nm\tkernel_us\tname\n64\t12.5\t层\t\n", 4),
        (',"m","kernel\nus","name"\n,"64","12.5","层"\n', 3),
    ],
)
def test_csv_as_people_save_it(file, text, line):
    assert table(file(text)).to_dict("index") == {line: {"m": "64", "kernel_us": "12.5", "name": "层"}}


def test_unknown_columns_stay_as_they_are(file):
    frame = table(file('m;My Note\n1; 1,5\n2;"two\nlines"\n3;N/A\n'))
    assert frame["My Note"].to_dict() == {2: " 1,5", 3: "two\nlines", 5: "N/A"}


@pytest.mark.parametrize("rows", ["1;1,234", "1;1.234\n2;0.5", "1\t1,234\n2\t0,5", "1\t1.234"])
def test_three_decimals_are_read_where_the_file_shows_its_decimal_mark(file, rows):
    path = file(f"m{rows[1]}kernel_us\n{rows}\n")
    assert numbers(table(path), "kernel_us", path)[2] == 1.234


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("m;kernel_us\n1;0,5\n2;1.234\n", "line 3: kernel_us '1.234' is ambiguous"),
        ("m\tkernel_us\n1\t1,234\n", "line 2: kernel_us '1,234' is ambiguous"),
        ('m,kernel_us\n1,"1,234"\n', "line 2: kernel_us must be a number, not '1,234'"),
        ("m,kernel_us\n1,\n2,inf\n", "line 3: kernel_us must be a number"),
        ("m,kernel_us\n1,12,5\n", "line 2: 3 cells under 2 headers"),
        ('m,name\n1,"open\n2,b\n', "line 2"),
        ("m,k,kernel_us\n1,2,3\n1,2", "line 3.*cut off"),
        ("m,k,M\n1,2,3\n", "'m' is there twice"),
        ("k,n\n1,2\n", "no column m"),
        ("\n\n", "empty"),
        ("m" + "," * 1000, "limit"),
    ],
    ids=range(11),
)
def test_bad_csv_is_refused(file, text, cause):
    path = file(text)
    with pytest.raises(InputError, match=cause):
        numbers(table(path), "kernel_us", path)


def test_written_text_is_no_formula(tmp_path):
    cells = ["=1+1", "+a", "-a", "@a", "\t=a", "-1.5", True, 1, None]
    write_csv(pd.DataFrame({"m": range(9), "=h": cells}), tmp_path / "out")
    written = [line.partition(",")[2] for line in (tmp_path / "out").read_text().splitlines()]
    assert written == ["'=h", "'=1+1", "'+a", "'-a", "'@a", "'\t=a", "-1.5", "True", "1", ""]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("'=+-@\t\n ,;\"1.a层", max_size=5), min_size=1, max_size=5))
def test_text_survives_a_round_trip(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_csv(pd.DataFrame({"m": 1, "-note": cells}), path)
    assert list(table(path)["-note"]) == cells
