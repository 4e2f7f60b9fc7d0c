"""Opens where trials are kept: a journal file or a database."""

import os
from pathlib import Path
from typing import Any

from filelock import FileLock
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage, get_storage
from optuna.storages.journal import JournalFileBackend

from hwmodel.support.errors import InputError

_LINE_START = b'{"op_code"'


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
        if not _LINE_START.startswith(file.read(len(_LINE_START))):
            raise InputError(f"{path} is not an Optuna journal; for a database, give a URL such as sqlite:///{path}")
        lock: Any = FileLock(f"{path}.flock")  # Optuna's own lock would outlive a killed run
        with lock:
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)  # a line that a killed run left unfinished
    try:
        return JournalStorage(JournalFileBackend(str(path), lock))
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
        raise InputError(f"{path} is a damaged journal ({error}); remove it to measure again") from None
