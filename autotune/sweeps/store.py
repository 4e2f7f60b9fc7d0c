"""A sweep's folder: its files, and the pieces saved in it for a later run."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from autotune.files.csv import csv_text
from autotune.files.fingerprint import digest, file_digest
from autotune.files.outputs import OWN_FOLDER, OutputFolder, output_folder
from autotune.sweeps.fingerprints import inputs_fingerprint, job_fingerprint
from autotune.sweeps.job import Job
from autotune.sweeps.ranges.fill import Piece
from autotune.sweeps.tasks import Task
from autotune.table import Table, load_table
from hwmodel.support.errors import InputError
from hwmodel.support.files import read_json, write_atomically

_SAVED_VERSION = 1
_RESULTS = ("table.json", "best_configs.py", "summary.csv", "forward_pass.csv", "report.html")
_SAVED_PIECE = re.compile(r"[0-9a-f]{16}\.json")


class Folder:
    def __init__(self, output: OutputFolder):
        self.path, self._output, self._saved = output.path, output, output.path / OWN_FOLDER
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

    def require_room_for(self, tasks: Iterable[Task]) -> None:
        """Refuses if a leaderboard of these tasks could replace a file that is not ours to replace."""
        endings = set(map(_leaderboard_ending, tasks))
        self._output.require_writable(name for name in self._leaderboards() if name.rpartition("_")[2] in endings)

    def save(self, key: str, task: Task, piece: Piece) -> Piece:
        """Writes its leaderboards and then the piece, which it gives back as `load` would."""
        p, label = task.problem, re.sub(r"[^\w-]+", "-", task.name)[:40].strip("-")
        for search in piece["searches"]:
            words = (label, f"m{search['m']}_k{p.k}_n{p.n}", p.dtype, _leaderboard_ending(task))
            name = f"leaderboards/{'_'.join(filter(None, words))}"
            self._output.write({name: csv_text(search["leaderboard"])})
            search |= {"leaderboard": name, "checksum": file_digest(self.path / name)}
        piece = json.loads(json.dumps(piece))
        saved = {"format_version": _SAVED_VERSION, "checksum": digest([key, piece]), "piece": piece}
        write_atomically(self._saved / f"{key}.json", json.dumps(saved))
        return self._noted(key, piece)

    def _noted(self, key: str, piece: Piece) -> Piece:
        self._in_use |= {self._saved / f"{key}.json", *(self.path / each["leaderboard"] for each in piece["searches"])}
        return piece

    def finish(self, texts: Mapping[str, str], table: Table) -> None:
        """Writes the results and their report, and removes what is left of earlier jobs. Users' own files stay."""
        from autotune.report import report_page

        self._output.write(texts)
        self._output.remove(name for name in _RESULTS if name not in texts)  # these would describe the old table
        self._output.remove_unchanged(name for name in self._leaderboards() if self.path / name not in self._in_use)
        for path in self._saved.iterdir():
            if _SAVED_PIECE.fullmatch(path.name) and path not in self._in_use:
                path.unlink()
        self._output.write({"report.html": report_page(self.path, table)})

    def _leaderboards(self) -> list[str]:
        return [f"leaderboards/{path.name}" for path in self.path.glob("leaderboards/*")]


def _leaderboard_ending(task: Task) -> str:
    return f"{digest(task.description())[:8]}.csv"


@contextmanager
def claimed(path: Path, job: Job, overwrite: bool) -> Iterator[Folder]:
    """Opens the folder for this job alone, unless that would lose another job's table or a file of the user's."""
    with output_folder(path, _RESULTS, inputs=job.inputs, overwrite=overwrite) as output:
        if not overwrite and (path / "table.json").exists():
            _require_same_job(path / "table.json", job_fingerprint(job))
        yield Folder(output)


def _require_same_job(table: Path, fingerprint: str) -> None:
    try:
        if load_table(table).data["job_fingerprint"] != fingerprint:
            raise InputError(f"{table}: the table of a different job")
    except InputError as error:
        raise InputError(f"{error}; replace it with --overwrite, or choose another folder") from None
