"""A sweep's folder: its files, and the sections saved in it for a later run."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from autotune.files.csv import csv_text
from autotune.files.fingerprint import digest, file_digest
from autotune.files.outputs import OWN_FOLDER, OutputFolder, output_folder
from autotune.sweeps.assignments import Assignment
from autotune.sweeps.fingerprints import inputs_fingerprint, job_fingerprint
from autotune.sweeps.job import Job
from autotune.sweeps.ranges.fill import Section
from autotune.table import Table, load_table
from hwmodel.support.errors import InputError
from hwmodel.support.files import read_json, write_atomically

_SAVED_VERSION = 1
_RESULTS = ("table.json", "best_configs.py", "summary.csv", "forward_pass.csv", "report.html")
_SAVED_SECTION = re.compile(r"[0-9a-f]{16}\.json")


class Folder:
    def __init__(self, output: OutputFolder):
        self.path, self._output, self._saved = output.path, output, output.path / OWN_FOLDER
        self._in_use: set[Path] = set()

    def key(self, assignment: Assignment) -> str:
        """Covers everything that affects the assignment's section."""
        return digest([assignment.description(), inputs_fingerprint(assignment.problem, assignment.options)])

    def load(self, key: str) -> Section | None:
        """The saved section, if it and its leaderboards are whole."""
        with suppress(InputError, OSError, KeyError, TypeError):
            saved = read_json(self._saved / f"{key}.json")
            section = saved["section"]
            is_whole = (saved["format_version"], saved["checksum"]) == (_SAVED_VERSION, digest([key, section]))
            if is_whole and all(
                file_digest(self.path / s["leaderboard"]) == s["checksum"] for s in section["searches"]
            ):
                return self._noted(key, section)
        return None

    def require_room_for(self, assignments: Iterable[Assignment]) -> None:
        """Refuses if a leaderboard of these assignments could replace a file that is not ours to replace."""
        endings = set(map(_leaderboard_ending, assignments))
        self._output.require_writable(name for name in self._leaderboards() if name.rpartition("_")[2] in endings)

    def save(self, key: str, assignment: Assignment, section: Section) -> Section:
        """Writes its leaderboards and then the section, which it gives back as `load` would."""
        p, label = assignment.problem, re.sub(r"[^\w-]+", "-", assignment.name)[:40].strip("-")
        for search in section["searches"]:
            words = (label, f"m{search['m']}_k{p.k}_n{p.n}", p.dtype, _leaderboard_ending(assignment))
            name = f"leaderboards/{'_'.join(filter(None, words))}"
            self._output.write({name: csv_text(search["leaderboard"])})
            search |= {"leaderboard": name, "checksum": file_digest(self.path / name)}
        section = json.loads(json.dumps(section))
        saved = {"format_version": _SAVED_VERSION, "checksum": digest([key, section]), "section": section}
        write_atomically(self._saved / f"{key}.json", json.dumps(saved))
        return self._noted(key, section)

    def _noted(self, key: str, section: Section) -> Section:
        self._in_use |= {
            self._saved / f"{key}.json",
            *(self.path / each["leaderboard"] for each in section["searches"]),
        }
        return section

    def finish(self, texts: Mapping[str, str], table: Table) -> None:
        """Writes the results and their report, and removes what is left of earlier jobs. Users' own files stay."""
        from autotune.report import report_page

        self._output.write(texts)
        self._output.remove(name for name in _RESULTS if name not in texts)  # these would describe the old table
        self._output.remove_unchanged(name for name in self._leaderboards() if self.path / name not in self._in_use)
        for path in self._saved.iterdir():
            if _SAVED_SECTION.fullmatch(path.name) and path not in self._in_use:
                path.unlink()
        self._output.write({"report.html": report_page(self.path, table)})

    def _leaderboards(self) -> list[str]:
        return [f"leaderboards/{path.name}" for path in self.path.glob("leaderboards/*")]


def _leaderboard_ending(assignment: Assignment) -> str:
    return f"{digest(assignment.description())[:8]}.csv"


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
