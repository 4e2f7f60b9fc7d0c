"""Opens where trials are kept: a journal file or a database."""

import json
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage, get_storage
from optuna.storages.journal import JournalFileBackend

from hwmodel.support.errors import InputError

_RECORD_START = b'{"op_code"'
_CREATE_STUDY, _CREATE_TRIAL = 0, 4  # Optuna's op codes


def journal_path(given: Any) -> Path | None:
    return Path(given).absolute() if isinstance(given, str | os.PathLike) and "://" not in str(given) else None


def open_storage(given: Any) -> BaseStorage:
    """From nothing, a journal's path, a database URL or an Optuna storage."""
    if given is None or isinstance(given, BaseStorage):
        return given or InMemoryStorage()
    if path := journal_path(given):
        return _open_journal(path)
    if not isinstance(given, str):
        raise InputError(f"storage must be a journal's path or a database URL, not {given!r}")
    try:
        return get_storage(given)
    except Exception as error:  # each database driver has errors of its own
        cause = str(error).partition("\n")[0].replace(given, "the URL")  # which may hold a password
        raise InputError(f"cannot open the {given.partition(':')[0]} storage: {cause}") from None


def _open_journal(path: Path) -> JournalStorage:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(0)
        start = file.read(2**16).lstrip().rstrip(b"\0")
    first, _, rest = start.partition(b"\n")
    is_torn = _RECORD_START.startswith(first.partition(_RECORD_START)[0].rstrip())
    if not (is_torn and (_RECORD_START in first or rest.startswith(_RECORD_START) or not rest)):
        raise InputError(f"{path} is not an Optuna journal; for a database, give a URL such as sqlite:///{path}")
    try:
        return JournalStorage(_MendingBackend(path))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
        raise _damaged(path, f"{type(error).__name__}: {error}") from None


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is a damaged journal ({cause}); restore it from a copy, or give another --storage")


class _MendingBackend(JournalFileBackend):
    """Optuna's journal file, from which the pieces of records that dying runs left are cleared before each use.

    A piece is overwritten with spaces. So every whole record stays where other processes expect it, and Optuna's own
    tools can still read the file.
    """

    def __init__(self, path: Path):
        self._path, self._mended_bytes = path, 0
        super().__init__(str(path), self._file_lock())

    def _file_lock(self) -> Any:
        return FileLock(f"{self._path}.flock", is_singleton=True)  # Optuna's own lock would outlive a killed run

    def read_logs(self, log_number_from: int) -> Generator[dict[str, Any], None, None]:
        with self._file_lock():
            self._mend()
            records = list(super().read_logs(log_number_from))
        yield from records

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        with self._file_lock():
            self._mend()
            super().append_logs(logs)

    def _mend(self) -> None:
        with self._path.open("r+b") as file:
            file.seek(self._mended_bytes)
            found = file.read()
            mended = b"".join(_whole_records(found))
            if mended != found:
                file.seek(0)
                _require_no_gap(self._path, file.read(self._mended_bytes) + mended)
                file.write(mended)
                file.truncate()
        self._mended_bytes += len(mended)


def _whole_records(text: bytes) -> Iterator[bytes]:
    """Gives each whole record as a line, behind a space for every byte of the pieces before it."""
    skipped = 0
    for line in text.split(b"\n"):
        start = line.rfind(_RECORD_START)  # a record may have been appended to a piece
        for place in (0, max(start, 0)):
            if _is_record(line[place:]):
                yield b" " * (skipped + place) + line[place:] + b"\n"
                skipped = 0
                break
        else:
            skipped += len(line) + 1


def _is_record(line: bytes) -> bool:
    try:
        return "op_code" in json.loads(line.decode()).keys()  # noqa: SIM118
    except (ValueError, AttributeError):
        return False


def _require_no_gap(path: Path, text: bytes) -> None:
    """Records name studies and trials by counting them. Without one that was counted, times would change configs."""
    studies: set[str] = set()
    trials = 0
    for record in map(json.loads, text.split(b"\n")[:-1]):
        if record.get("study_id", -1) >= len(studies) or record.get("trial_id", -1) >= trials:
            raise _damaged(path, "a record in its middle is lost, and later ones depend on it")
        if record["op_code"] == _CREATE_STUDY:
            studies.add(record["study_name"])
        trials += record["op_code"] == _CREATE_TRIAL
