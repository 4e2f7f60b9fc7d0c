"""A kit's measurements file: a row for each run, written as it ends. It is also what the runner resumes from."""

from __future__ import annotations

import csv
import fcntl
import io
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

CANDIDATE = "candidate"  # the column that names the command lines which a row ran
RESULT_COLUMNS = ("kernel_us", "final_us", "source", "reason", "checked", CANDIDATE)


class KitError(Exception):
    """The runner cannot start."""


class Results:
    def __init__(self, path: Path, columns: Sequence[str], candidates: Collection[str], retry: bool):
        """Failed rows are dropped if `retry` is set, or if nothing has worked at all and the set-up was at fault."""
        self._path, self._columns = path, [*columns, *RESULT_COLUMNS]
        self._lock = path.with_name(f".{path.name}.lock").open("w")  # the system frees it when a run is killed
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise KitError(f"{path} is in use by another run") from None
        found = path.read_bytes() if path.exists() else b""
        whole_lines = found[: found.rfind(b"\n") + 1]  # a kill may have cut the last one short
        reader = csv.DictReader(io.StringIO(whole_lines.decode("utf-8-sig", "replace"), newline=""))
        self.rows: list[Mapping[str, Any]] = list(reader)
        header = self._lines([dict(zip(self._columns, self._columns))])  # noqa: B905
        is_ours = reader.fieldnames == self._columns if whole_lines else header.startswith(found)
        if not is_ours or any(row[CANDIDATE] not in candidates or None in row for row in self.rows):
            raise KitError(f"{path} is not this kit's, or was edited; move it, or name another file with --out")
        if retry or not any(row["kernel_us"] for row in self.rows):
            self.rows = [row for row in self.rows if not row["reason"]]
        if (kept := header + self._lines(self.rows)) != found:
            draft = path.with_name(f".{path.name}.draft")
            _write(draft, "wb", kept)
            draft.replace(path)

    def add(self, row: Mapping[str, Any]) -> None:
        _write(self._path, "ab", self._lines([row]))
        self.rows.append(row)

    def _lines(self, rows: Sequence[Mapping[str, Any]]) -> bytes:
        text = io.StringIO()
        csv.DictWriter(text, self._columns, lineterminator="\n").writerows(rows)
        return text.getvalue().encode("utf-8", "replace")


def _write(path: Path, mode: str, data: bytes) -> None:
    with path.open(mode) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
