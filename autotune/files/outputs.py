"""What autotune may write over: never an input, and in a folder only what it wrote there and nobody has changed."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hwmodel.support.errors import InputError
from hwmodel.support.files import as_bytes, write_atomically, write_together

OWN_FOLDER = ".saved"  # inside an output folder; users' files have no place in it
_RECORD = f"{OWN_FOLDER}/written"  # a line for each file that was written: [name, SHA-256]
_DRAFT = re.compile(r"\.[0-9a-f]{16}\.tmp")  # what a kill leaves of an atomic write

Inputs = Iterable[Path | str | None]  # None and "" stand for an input that was not given


def require_not_input(out: Path | str, inputs: Inputs) -> None:
    """Refuses an output file that is one of the inputs, under any name or link."""
    if _is_among(Path(out), inputs):
        raise InputError(f"{out}: this is an input, and the output would overwrite it; choose another place for one")


class OutputFolder:
    """Writes and removes files by their names in the folder, such as `leaderboards/a.csv`. See `output_folder`."""

    def __init__(self, path: Path, inputs: Inputs = (), overwrite: bool = False):
        self.path, self._inputs, self._overwrite = path, tuple(inputs), overwrite
        self._checksums: dict[str, set[str]] = {}  # a name has two while a killed run may have left either content
        with suppress(FileNotFoundError):
            for line in (path / _RECORD).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # cut short by a kill
                    name, checksum = json.loads(line)
                    self._checksums.setdefault(name, set()).add(checksum)

    def require_writable(self, names: Iterable[str]) -> None:
        """Refuses if writing or removing any of these files would lose an input, or someone's work."""
        for name in names:
            path = self.path / name
            if not path.exists():
                continue
            require_not_input(path, self._inputs)
            if not path.is_file():
                raise InputError(f"{path}: not a file; move it, or choose another folder")
            if not self._overwrite and not self._is_unchanged(name):
                why = "changed since autotune wrote it" if name in self._checksums else "not known to be autotune's"
                raise InputError(f"{path}: {why}; move it, replace it with --overwrite, or choose another folder")

    def write(self, contents: Mapping[str, str | bytes]) -> None:
        """Replaces these files together, or none of them."""
        self.require_writable(contents)  # again, since a file may have been edited while the work ran
        data = {name: as_bytes(content) for name, content in contents.items()}
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in data.items()}
        with (self.path / _RECORD).open("a", encoding="ascii") as record:  # first, so that a kill disowns no file
            record.write(_record_lines(checksums.items()))
        for name, checksum in checksums.items():
            self._checksums.setdefault(name, set()).add(checksum)
        write_together({self.path / name: content for name, content in data.items()})
        self._checksums |= {name: {checksum} for name, checksum in checksums.items()}

    def remove(self, names: Iterable[str]) -> None:
        """Removes files that must not stay, under the same conditions as replacing them."""
        for name in names:
            self.require_writable([name])
            (self.path / name).unlink(missing_ok=True)

    def remove_unchanged(self, names: Iterable[str]) -> None:
        """Removes those of these files that autotune wrote, nobody has changed, and this run does not read."""
        for name in names:
            if self._is_unchanged(name) and not _is_among(self.path / name, self._inputs):
                (self.path / name).unlink()

    def close(self) -> None:
        """Drops what is out of date from the record, and the drafts that killed runs left."""
        kept = {name: each for name, each in self._checksums.items() if (self.path / name).exists()}
        lines = _record_lines((name, checksum) for name in sorted(kept) for checksum in sorted(kept[name]))
        write_atomically(self.path / _RECORD, lines)
        for place in {(self.path / name).parent for name in (_RECORD, *self._checksums)}:
            for draft in place.glob(".*.tmp"):
                if _DRAFT.fullmatch(draft.name):
                    draft.unlink(missing_ok=True)

    def _is_unchanged(self, name: str) -> bool:
        if name not in self._checksums or not (self.path / name).is_file():
            return False
        with (self.path / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() in self._checksums[name]


@contextmanager
def output_folder(
    path: Path | str, names: Iterable[str], *, inputs: Inputs = (), overwrite: bool = False
) -> Iterator[OutputFolder]:
    """Opens a folder for one run at a time, if that run may write `names` in it. Enter it before the work starts."""
    path, inputs = Path(path), tuple(inputs)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: not a folder")
    OutputFolder(path, inputs, overwrite).require_writable(names)  # before anything is made in it
    (path / OWN_FOLDER).mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / OWN_FOLDER / "lock")  # the system frees the lock of a process that is killed
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{path}: in use by another run; wait for it, or choose another folder") from None
    try:
        folder = OutputFolder(path, inputs, overwrite)
        yield folder
        folder.close()
    finally:
        lock.release()


def _is_among(path: Path, inputs: Inputs) -> bool:
    return path.is_file() and any(each and Path(each).is_file() and path.samefile(each) for each in inputs)


def _record_lines(pairs: Iterable[tuple[str, str]]) -> str:
    """Each line starts with its break, so that it never continues one that was cut short."""
    return "".join(f"\n{json.dumps(pair)}" for pair in pairs)
