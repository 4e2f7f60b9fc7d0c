"""Rows that come from Python, as the text cells that a CSV file gives, and back."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hwmodel.support.errors import InputError
from hwmodel.support.parsing import squash

# A mapping is one row, or holds columns.
Rows: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]] | Mapping[str, Any]
FRAME = "the DataFrame"  # in messages, in place of a path


def where(path: Path | str, line: object) -> str:
    """Names a line of a file, or a row of a frame by its position."""
    return f"{FRAME}, row {line} (counting from 0)" if path == FRAME else f"{path}, line {line}"


def as_frame(rows: Rows) -> pd.DataFrame:
    if isinstance(rows, pd.DataFrame):
        return rows
    is_one_row = isinstance(rows, pd.Series) or (isinstance(rows, Mapping) and not any(map(np.ndim, rows.values())))
    try:
        return pd.DataFrame([rows] if is_one_row else rows if isinstance(rows, Mapping) else list(rows))
    except (TypeError, ValueError) as error:
        raise InputError(f"rows are a DataFrame, a list of dicts or a path; {error}") from None


def text_cells(frame: pd.DataFrame, spellings: Mapping[str, str]) -> pd.DataFrame:
    """Gives a frame's cells as `read_csv` would, indexed by position. Levels of its index count as columns."""
    levels = [name for name in frame.index.names if name not in (None, *frame.columns) and squash(name) in spellings]
    columns: dict[str, np.ndarray] = {}
    for header, column in (frame.reset_index(levels) if levels else frame).items():
        name = spellings.get(str(header).strip()) or spellings.get(squash(header)) or str(header)
        if name in columns:
            raise InputError(f"{FRAME}: the column {name!r} is there twice")
        # Lists cannot be hashed, and True would count as 1, so objects become text first.
        places, distinct = pd.factorize(column.map(_text, na_action="ignore") if column.dtype == object else column)
        columns[name] = np.array([*map(_text, distinct.tolist()), ""], object)[places]  # missing is place -1
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)), dtype=object, copy=False)


def _text(cell: object) -> str:
    if isinstance(cell, list | tuple):
        return " ".join(map(str, cell))
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


def with_types(cells: pd.DataFrame) -> pd.DataFrame:
    """Gives each column of text as numbers or flags where all its cells are such. An id such as 007 stays text."""
    return pd.DataFrame({name: _typed(column) for name, column in cells.items()}, index=pd.RangeIndex(len(cells)))


def _typed(column: pd.Series) -> np.ndarray:
    places, distinct = pd.factorize(column.to_numpy())
    if (words := [cell.lower() for cell in distinct]) and set(words) <= {"true", "false"}:
        return (np.array(words) == "true")[places]
    numbers = pd.to_numeric(pd.Series([cell or None for cell in distinct], dtype=object), errors="coerce").to_numpy()
    is_id = any(cell[:1] == "0" and cell[1:2].isdigit() for cell in distinct)
    return (distinct if is_id or (pd.isna(numbers) != (distinct == "")).any() else numbers)[places]
