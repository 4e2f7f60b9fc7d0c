"""A sweep's folder: who may write to it, and the pieces saved in it for a later run."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from autotune.files.csv import write_csv
from autotune.files.fingerprint import digest, file_digest
from autotune.sweeps.fingerprints import inputs_fingerprint
from autotune.sweeps.ranges.fill import Piece
from autotune.sweeps.tasks import Task
from autotune.table import load_table
from hwmodel.support.errors import InputError
from hwmodel.support.files import read_json, write_atomically

_SAVED_VERSION = 1
_OUR_LEADERBOARD = re.compile(r".*m\d+_k\d+_n\d+_\w+_[0-9a-f]{8}\.csv")
_DRAFT = re.compile(r"\.[0-9a-f]{16}\.tmp")  # what a kill leaves of an atomic write


class Folder:
    def __init__(self, path: Path):
        self.path, self._saved = path, path / ".saved"
        self._in_use: set[Path] = set()

    def key(self, task: Task) -> str:
        """Covers everything that affects the task's piece."""
        return digest([task.description(), inputs_fingerprint(task.problem, task.options)])

    def load(self, key: str) -> Piece | None:
        """The saved piece, if it and its leaderboards are whole."""
        with suppress(InputError, OSError, KeyError, TypeError):
            saved = read_json(self._saved / f"{key}.json")
            piece = saved["piece"]
            is_whole = (saved["format_version"], saved["checksum"]) == (_SAVED_VERSION, digest([key, piece]))
            if is_whole and all(file_digest(self.path / s["leaderboard"]) == s["checksum"] for s in piece["searches"]):
                return self._noted(key, piece)
        return None

    def save(self, key: str, task: Task, piece: Piece) -> Piece:
        """Writes its leaderboards and then the piece, which it gives back as `load` would."""
        p, label = task.problem, re.sub(r"[^\w-]+", "-", task.name)[:40].strip("-")
        for search in piece["searches"]:
            words = (label, f"m{search['m']}_k{p.k}_n{p.n}", p.dtype, digest(task.description())[:8])
            name = f"leaderboards/{'_'.join(filter(None, words))}.csv"
            write_csv(search["leaderboard"], self.path / name)
            search |= {"leaderboard": name, "checksum": file_digest(self.path / name)}
        piece = json.loads(json.dumps(piece))
        saved = {"format_version": _SAVED_VERSION, "checksum": digest([key, piece]), "piece": piece}
        write_atomically(self._saved / f"{key}.json", json.dumps(saved))
        return self._noted(key, piece)

    def _noted(self, key: str, piece: Piece) -> Piece:
        self._in_use |= {self._saved / f"{key}.json", *(self.path / each["leaderboard"] for each in piece["searches"])}
        return piece

    def tidy(self, unwanted: Collection[str]) -> None:
        """Removes what earlier jobs and killed runs left, and these files. Users' own files stay."""
        ours = [*self._saved.glob("*.json"), *(self.path / name for name in unwanted)]
        ours += [path for path in self.path.glob("leaderboards/*") if _OUR_LEADERBOARD.fullmatch(path.name)]
        for place in (self.path, self._saved, self.path / "leaderboards"):
            ours += [path for path in place.glob(".*.tmp") if _DRAFT.fullmatch(path.name)]
        for path in set(ours) - self._in_use:
            path.unlink(missing_ok=True)


@contextmanager
def claimed(path: Path, job_fingerprint: str, overwrite: bool) -> Iterator[Folder]:
    """The system frees the lock of a process that is killed."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: not a folder")
    (path / ".saved").mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / ".saved" / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{path}: in use by another run; wait for it, or choose another folder") from None
    try:
        if not overwrite and (path / "table.json").exists():
            _require_same_job(path / "table.json", job_fingerprint)
        yield Folder(path)
    finally:
        lock.release()


def _require_same_job(table: Path, job_fingerprint: str) -> None:
    try:
        if load_table(table).data["job_fingerprint"] != job_fingerprint:
            raise InputError(f"{table}: the table of a different job")
    except InputError as error:
        raise InputError(f"{error}; replace it with --overwrite, or choose another folder") from None
