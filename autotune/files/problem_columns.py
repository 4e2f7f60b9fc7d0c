"""Reads the problem columns of a CSV file under the names that people and other tuners give them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from ascend_kernels.problem import PROBLEM_FIELDS
from ascend_kernels.problem_types import dtype_name
from autotune.files.blas_lists import BLAS_HEADERS, is_column_major, is_tunableop, our_dtype, read_tunableop, row_major
from autotune.files.csv import parse_csv
from autotune.files.frames import FRAME, text_cells, where
from hwmodel.chips.loading import load_chip
from hwmodel.support.errors import InputError
from hwmodel.support.files import read_text
from hwmodel.support.parsing import flag, squash

_A, _B, _C = "a|x|x1|in|inputs?|act|activations?|lhs", "b|w|x2|weights?|wgt|rhs", "c|d|y|o|out|outputs?|result"
_TYPE, _TRANSPOSE = "dtype|datatype|type|precision", "trans|transposed?|adj"


def _joined(word: str, operand: str) -> str:
    return f"(q|is)?(({word})({operand})|({operand})({word}))(flag)?"


# Patterns of squashed headers, by the option that they mean.
_OTHER_NAMES = {
    "dtype": f"{_joined(_TYPE, _A)}|datatypes?|dtypes|elem(ent)?type|precision|数据类型",
    "dtype_b": _joined(_TYPE, _B),
    "out_dtype": _joined(_TYPE, _C),
    "batch": "b|bs|bsz|(num)?batch(es)?(count|size|num|dim)?|批大小",
    "groups": "(num|n)(groups|experts)|(group|expert)(num|count)|experts",
    "trans_a": f"{_joined(_TRANSPOSE, _A)}|ta|opa",
    "trans_b": f"{_joined(_TRANSPOSE, _B)}|tb|opb",
    "chip": "(chip|soc)(name|type|model|version)?|芯片(型号)?",
}
# These have other meanings too, such as a device's number, so their cells decide.
_LOOSE_NAMES = {
    "dtype": "type|format|quant(i[sz]ation)?(type|mode|scheme)?|精度",
    "chip": "(device|npu|hardware|platform|card)(name|type|model)?|设备",
}
_TELLING_WORDS = {
    "dtype": {"dtype", "dtypes", "datatype", "precision"},
    "batch": {"batch", "batches", "batched"},
    "trans_a": {"trans", "transpose", "transposed", "transposes"},
    "chip": {"chip", "soc"},
}
_HARMLESS_WORDS = {  # beside a telling word, as in batch_id or acc_dtype
    *("id", "index", "idx", "time", "us", "ms", "latency", "note", "comment", "temp", "temperature", "stride"),
    *("acc", "accum", "accumulate", "accumulator", "compute", "scale"),
}
_ADVICE = {
    "dtype": ("a dtype", "dtype, dtype_b or out_dtype"),
    "batch": ("a batch size", "batch"),
    "trans_a": ("a transpose", "trans_a and trans_b, with 0 or 1,"),
    "chip": ("a chip", "chip"),
}
_ASCEND_CHIP = re.compile(r"ascend.*|(310|910|950)[a-z].*|91093\d*")
_TRANSPOSES = re.compile(r"[nt]{2}|(row|col|column)(major)?")
_TOTAL = re.compile(r"((grand|sub)?totals?|[合总小]计|总和)[:]?")
_LAST_ROW_TOTAL = re.compile(r"(sum|average|mean|平均值?)[:]?")  # elsewhere it may be a layer's name
_SAMPLED_ROWS = 1000  # of a column that we do not know, to see what it holds


def read_problems(
    source: Path | str | pd.DataFrame, *, spellings: Mapping[str, str], required: Sequence[str] = ("m", "k", "n")
) -> tuple[pd.DataFrame, list[str]]:
    """Gives what `read_csv` does, with the problem columns in our names and convention, and notes on what changed.

    Refuses a column that seems to change the problem and cannot be read, since ignoring it would give another problem.
    """
    path, text = (FRAME, "") if isinstance(source, pd.DataFrame) else (source, read_text(source))
    if text and is_tunableop(text):
        frame = read_tunableop(text, path)
        if missing := [name for name in required if name not in frame]:
            raise InputError(f"{path}: a TunableOp file has no {', '.join(missing)}; give it to sweep")
        column_major, totals = True, []
    else:
        if isinstance(source, pd.DataFrame):
            frame = text_cells(source, {**spellings, **BLAS_HEADERS})
            if missing := [name for name in required if name not in frame]:
                raise InputError(f"{FRAME} has no column {', '.join(missing)}")
        else:
            frame = parse_csv(text, path, spellings={**spellings, **BLAS_HEADERS}, required=required)
        totals = _total_lines(frame)
        frame = frame.drop(totals) if totals else frame
        column_major = is_column_major(frame, path)
    notes = [f"{where(Path(path).name, line)} is a total, and is left out." for line in totals]
    known = set(spellings.values())
    frame, sources = _under_our_names(frame, known, path)
    if "dtype_b" in sources and "dtype" not in frame:
        frame = frame.rename(columns={"dtype_b": "dtype"})
        notes.append(f"{Path(path).name} gives no dtype for A, so {sources['dtype_b']} is read as that of both inputs.")
    for header in frame.columns.difference(list(known - {"layout"})):
        if option := _seems_to_set(header, frame):
            kind, names = _ADVICE[option]
            raise InputError(
                f"{path}: the column {header[:60]!r} looks like {kind}, and cannot be read as one; "
                f"use {names} in its place, or remove it"
            )
    if column_major:
        frame = row_major(frame)
        notes.append(f"{Path(path).name} is column-major, as in BLAS, so its m and n, and its A and B, change places.")
    return frame, notes


def _total_lines(frame: pd.DataFrame) -> list[int]:
    """The lines whose first cell or name says that they add up other rows."""
    lines: set[int] = set()
    for header in {frame.columns[0], "name"}.intersection(frame.columns):
        cells = frame[header]
        if labels := [cell for cell in cells.unique() if not cell.isdigit() and _TOTAL.fullmatch(squash(cell))]:
            lines.update(frame.index[cells.isin(labels)])
    if len(frame) > 1:
        labels = [cell for cell in frame.iloc[-1] if cell.strip()][:1]
        if any(pattern.fullmatch(squash(cell)) for cell in labels for pattern in (_TOTAL, _LAST_ROW_TOTAL)):
            lines.add(frame.index[-1])
    return sorted(lines)


def _under_our_names(frame: pd.DataFrame, known: set[str], path: Path | str) -> tuple[pd.DataFrame, dict[str, str]]:
    """Renames the columns that are problem options. Also gives the header that each renamed one had."""
    sources: dict[str, str] = {}
    for header in [name for name in frame if name not in known and name not in PROBLEM_FIELDS]:
        option = _option_named(header, frame[header])
        if option is None or (option == "chip" and squash(header) == "soc" and "chip" in frame):  # as in summary.csv
            continue
        spelt: Callable[[str], str] = our_dtype if "dtype" in option else str.strip
        cells = frame[header].map({cell: spelt(cell) for cell in frame[header].unique()}).astype(object)
        if option in frame:
            _require_agreement(option, frame[option], cells, f"{sources.get(option, option)} and {header}", path)
            frame = frame.assign(**{option: frame[option].where(frame[option] != "", cells)}).drop(columns=header)
        else:
            frame = frame.assign(**{header: cells}).rename(columns={header: option})
            sources[option] = header
    return frame, sources


def _option_named(header: str, cells: pd.Series) -> str | None:
    for option, pattern in _OTHER_NAMES.items():
        if re.fullmatch(pattern, squash(header)):
            return option
    for option, pattern in _LOOSE_NAMES.items():
        if re.fullmatch(pattern, squash(header)) and any(_is_value_of(option, cell) for cell in _sample(cells)):
            return option
    return None


def _require_agreement(option: str, first: pd.Series, second: pd.Series, headers: str, path: Path | str) -> None:
    for line, one, other in pd.DataFrame({"one": first, "other": second}).drop_duplicates().itertuples():
        if one and other and _meaning(option, one) != _meaning(option, other):
            raise InputError(f"{where(path, line)}: {headers} both give {option}, as {one[:40]!r} and {other[:40]!r}")


def _meaning(option: str, cell: str) -> object:
    """What two spellings of one value have in common."""
    try:
        if option == "chip":
            return load_chip(cell).name
        return dtype_name(cell) if "dtype" in option else flag(option, cell) if "trans" in option else cell
    except InputError:
        return cell


def _seems_to_set(header: str, frame: pd.DataFrame) -> str | None:
    """The option that a column seems to give: by its header or, if the file lacks the option, by its cells."""
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()))
    cells = _sample(frame[header])
    if not cells or words & _HARMLESS_WORDS or (header == "soc" and "chip" in frame):
        return None
    for option, telling in _TELLING_WORDS.items():
        is_given = option in frame or (option == "trans_a" and "trans_b" in frame)
        if words & telling and not (is_given and option in ("batch", "chip")):  # a problem has just one of each
            return option
        if not is_given and all(_is_value_of(option, cell) for cell in cells):
            return option
    return None


def _sample(cells: pd.Series) -> list[str]:
    distinct: Iterable[str] = cells.iloc[:_SAMPLED_ROWS].unique()
    return [cell.strip() for cell in distinct if cell.strip()]


def _is_value_of(option: str, cell: str) -> bool:
    if option == "dtype":
        try:
            return bool(dtype_name(our_dtype(cell)))
        except InputError:
            return False
    pattern = {"chip": _ASCEND_CHIP, "trans_a": _TRANSPOSES}.get(option)
    return bool(pattern and pattern.fullmatch(squash(cell)))
