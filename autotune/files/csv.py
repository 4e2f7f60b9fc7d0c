"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from autotune.files.frames import where
from hwmodel.support.errors import InputError
from hwmodel.support.files import MIB, read_text, write_atomically
from hwmodel.support.parsing import squash

MAX_LINES = 2_000_000
MAX_COLUMNS = 1000
MAX_CELLS = 50_000_000
HEADER_WITHIN_ROWS = 50
_USUAL_DECIMAL_MARK = {",": ".", ";": ",", "\t": "."}  # by separator

_DECIMAL = re.compile(r"[+-]?\d+([.,])\d+([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Apostrophes count as part of a formula's start, so that adding one can always be undone.
_FORMULA = re.compile(r"(?![+-][0-9.]+([eE][+-]?[0-9]+)?\Z)['\s]*[=+\-@\t\r]")


def read_csv(path: Path | str, *, spellings: Mapping[str, str], required: Sequence[str]) -> pd.DataFrame:
    """The file's cells as text, indexed by line number.

    `spellings` maps headers, exact or squashed, to column names. Those columns lose surrounding spaces and get decimal
    points; the others stay as they are.
    """
    return parse_csv(read_text(path), path, spellings=spellings, required=required)


def parse_csv(text: str, path: Path | str, *, spellings: Mapping[str, str], required: Sequence[str]) -> pd.DataFrame:
    separator, rows_above, headers = _find_header(text, path, spellings, required)
    line_count = text.count("\n")
    if line_count > MAX_LINES or len(headers) > MAX_COLUMNS or line_count * len(headers) > MAX_CELLS:
        raise InputError(f"{path}: over the limit of {MAX_LINES:,} lines, {MAX_COLUMNS} columns or {MAX_CELLS:,} cells")
    lines, cells = _split(text, path, separator, rows_above, len(headers))
    columns: dict[str, np.ndarray] = {}
    known = []
    for place, (header, column) in enumerate(zip(headers, cells.T, strict=True), 1):
        content = "".join(column.tolist())  # one look at this spares most columns a pass over their cells
        if not header.strip() and not content.strip():
            continue
        ours = spellings.get(header.strip()) or spellings.get(squash(header))
        name = ours or (_unescape(header) if header.strip() else f"column {place}")
        if name in columns:
            spelled = f", {header.strip()!r}, which means the same" if header.strip() != name else ""
            raise InputError(f"{path}: the column {name!r} is there twice, the second time as column {place}{spelled}")
        columns[name] = _each_distinct(_unescape, column) if "'" in content else column
        if ours:
            known.append(name)
            if content.split(maxsplit=1) != [content] or not content.isascii():
                columns[name] = _each_distinct(_tidy, columns[name])
    if separator != ",":
        columns |= _with_decimal_points({name: columns[name] for name in known}, lines, path, separator)
    return pd.DataFrame(columns, index=pd.Index(lines, dtype=np.int64), dtype=object, copy=False)


def _find_header(
    text: str, path: Path | str, spellings: Mapping[str, str], required: Sequence[str]
) -> tuple[str, int, list[str]]:
    """The separator, and the place and cells of the first row that names the most columns."""
    rows = []
    for separator in _USUAL_DECIMAL_MARK:
        with suppress(csv.Error):  # the wrong separator can make one huge cell of the file
            reader = csv.reader(io.StringIO(text[: MIB // 4]), delimiter=separator)
            for place, row in enumerate(islice(reader, HEADER_WITHIN_ROWS)):
                if "".join(row).strip():
                    names = {spellings[key] for key in map(squash, row) if key in spellings}
                    rows.append((names, separator, place, row))
    if not rows:
        raise InputError(f"{path}: no header row; the file is empty or not CSV")
    names, separator, place, row = max(rows, key=lambda each: (len(each[0]), -each[2], len(each[3])))
    if missing := [name for name in required if name not in names]:
        raise InputError(f"{path}: no column {', '.join(missing)} in the header {separator.join(row)[:80]!r}")
    return separator, place, row


def _split(text: str, path: Path | str, separator: str, rows_above: int, width: int) -> tuple[list[int], np.ndarray]:
    """The line on which each row below the header starts, and the cells. Empty rows are left out."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True)
    lines: list[int] = []
    cells: list[str] = []
    line, short_rows = 1, []
    try:
        for place, row in enumerate(reader):
            if place > rows_above and row and (row[0].strip() or "".join(row).strip()):
                if len(row) != width:
                    if "".join(row[width:]).strip():
                        raise csv.Error(f"{len(row)} cells under {width} headers")
                    if len(row) < width:
                        short_rows.append(line)
                    row = (row + [""] * width)[:width]
                lines.append(line)
                cells += map(sys.intern, row)  # most cells repeat
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check its quotes and separators") from None
    if lines and short_rows == lines[-1:] and not text.endswith("\n"):
        raise InputError(f"{path}, line {lines[-1]}: the file ends in the middle of this row; is it cut off?")
    return lines, np.array(cells, dtype=object).reshape(-1, width)


def _tidy(cell: str) -> str:
    narrow = normalize("NFKC", cell).strip()
    return narrow if narrow.isdecimal() or _DECIMAL.fullmatch(narrow) else cell.strip()


def _each_distinct(change: Callable[[str], str], cells: np.ndarray) -> np.ndarray:
    places, distinct = pd.factorize(cells)
    return np.array([change(cell) for cell in distinct], dtype=object)[places]


def _with_decimal_points(
    columns: Mapping[str, np.ndarray], lines: Sequence[int], path: Path | str, separator: str
) -> dict[str, np.ndarray]:
    """1,234 and 1.234 have a decimal mark only if the file's other numbers, or else its separator, say so."""
    decimals = {
        name: {cell: match[1] for cell in pd.unique(cells) if (match := _DECIMAL.fullmatch(cell))}
        for name, cells in columns.items()
    }
    sure = {mark for found in decimals.values() for cell, mark in found.items() if not _MAYBE_THOUSANDS.fullmatch(cell)}
    marks = sure or {_USUAL_DECIMAL_MARK[separator]}
    for name, found in decimals.items():
        for cell, mark in found.items():
            if marks != {mark} and _MAYBE_THOUSANDS.fullmatch(cell):
                raise InputError(
                    f"{path}, line {lines[list(columns[name]).index(cell)]}: {name} {cell!r} is ambiguous; "
                    f"write {cell.replace(mark, '')} for thousands or {cell}0 for a fraction"
                )
    return {
        name: np.array([cell.replace(",", ".") if cell in found else cell for cell in columns[name]], dtype=object)
        for name, found in decimals.items()
        if "," in found.values()
    }


def numbers(frame: pd.DataFrame, column: str, path: Path | str) -> pd.Series:
    """A column of `read_csv` as finite floats, with NaN for empty cells and for a column that is not there."""
    if column not in frame:
        return pd.Series(np.nan, index=frame.index, name=column)
    filled = frame[column] != ""
    cells = frame[column].where(filled, np.nan)
    wrong = cells[filled & ~np.isfinite(pd.to_numeric(cells, errors="coerce").astype(float))]
    if len(wrong):
        cell = str(wrong.iloc[0])[:40]
        hint = "; use a decimal point and no thousands separators" if "," in cell else ""
        raise InputError(f"{where(path, wrong.index[0])}: {column} must be a number, not {cell!r}{hint}")
    return cells.astype(float)


def write_csv(frame: pd.DataFrame, path: Path | str) -> None:
    write_atomically(path, csv_text(frame))


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_csv` takes off again."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(_escape(str(name)) for name in frame.columns)
    writer.writerows(zip(*(_texts(column) for _, column in frame.items()), strict=True))
    text = output.getvalue()
    return text if text.isascii() else f"\ufeff{text}"  # Excel takes UTF-8 only with this mark


def _texts(column: pd.Series) -> list[str]:
    if column.dtype == object:  # True, 1 and 1.0 are equal but are not written alike
        column = pd.Series(list(map(str, column.to_numpy())), dtype=object).mask(column.isna().to_numpy())
    places, distinct = pd.factorize(column)
    as_text: Callable[..., str] = str if pd.api.types.is_numeric_dtype(column) else lambda cell: _escape(str(cell))
    return np.array([*map(as_text, distinct.tolist()), ""], dtype=object)[places].tolist()  # missing is place -1


def _escape(cell: str) -> str:
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # csv would leave a lone CR unquoted, and it ends the row
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
