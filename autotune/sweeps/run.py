"""A sweep, from top to bottom: cut into assignments, reuse or work out each, join them, write the folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from ascend_kernels.problem import Problem
from autotune.files.csv import csv_text
from autotune.files.plugins import importing_from
from autotune.keywords import FilePath, OptionKeywords, ProblemKeywords, with_listed_keywords
from autotune.options import SearchOptions
from autotune.sweeps import workers
from autotune.sweeps.assignments import Assignment, make_assignments
from autotune.sweeps.job import Job, Shape
from autotune.sweeps.m_ranges import describe
from autotune.sweeps.max_kernels import cost_of_limit, limited_assignments
from autotune.sweeps.measurements import with_measurements
from autotune.sweeps.progress import progress_of
from autotune.sweeps.ranges.fill import Done, Outcomes, Section, SectionMaker
from autotune.sweeps.result import SweepResult
from autotune.sweeps.spec import read_job
from autotune.sweeps.store import Folder, claimed
from autotune.sweeps.summary import forward_passes, summary
from autotune.sweeps.table import in_one_layout, table_data
from autotune.table import Table, python_module
from autotune.table.file import table_text
from autotune.tuning.result import SearchResult
from autotune.tuning.search import Search
from hwmodel.support.errors import InputError

_LISTED_GAPS = 5


class SweepKeywords(ProblemKeywords, OptionKeywords, total=False):
    """The top-level keys of a sweep file."""

    shapes: pd.DataFrame | Sequence[Any] | FilePath
    model: FilePath | Mapping[str, Any]
    search: Mapping[str, Any]
    max_kernels: int
    measurements: FilePath


@with_listed_keywords
def sweep(
    source: Path | str | Mapping[str, Any] | pd.DataFrame | None = None,
    *,
    out: Path | str = "out",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **keys: Unpack[SweepKeywords],
) -> SweepResult:
    """Tunes every shape of a sweep and writes the folder `out`. A shape that fails is in the result's `failures`.

    `source` is a YAML file, the same as a mapping, or a CSV file or DataFrame of shapes. Keywords replace its top-level
    keys.

    >>> result = sweep(shapes=pd.DataFrame({"m": [16, 256], "k": 512, "n": 1024}), dtype="bf16", out="tuned")
    >>> result.table.lookup(m=256, k=512, n=1024).source
    'model'
    """
    job = read_job({} if source is None else source, keys)
    jobs = job.jobs if jobs is None else SearchOptions(jobs=jobs).jobs
    with importing_from(job.folder):
        try:
            assignments = make_assignments(job)
        except InputError as error:
            raise InputError(f"{source}: {error}" if isinstance(source, str | Path) else str(error)) from None
        if job.measurements:
            assignments, note = with_measurements(assignments, job.measurements)
            job = replace(job, notes=(*job.notes, note))
        with workers.connected(scheduler) as client, claimed(Path(out), job, overwrite) as folder:
            run = _Run(folder, jobs, client, progress)
            outcomes, cost = in_one_layout(run.outcomes(assignments)), None
            if job.max_kernels:
                outcomes, cost = run.with_few_kernels(outcomes, job.max_kernels)
            return run.finish(job, outcomes, cost)


def search_into(
    out: Path | str, problem: Problem, options: SearchOptions, *, overwrite: bool, measurements: Path | None = None
) -> SearchResult:
    """One search, which writes what a sweep of its one shape writes."""
    options = replace(options, target=Search(problem, options).target)
    job = Job((Shape("", problem, ((problem.m, problem.m),), options),), Path.cwd(), measurements=measurements)
    assignment, result = replace(make_assignments(job)[0], options=options), None
    if measurements:
        result, [assignment] = (
            Search(problem, options).run_with(measurements),
            with_measurements([assignment], measurements)[0],
        )
    with claimed(Path(out), job, overwrite) as folder:
        run = _Run(folder)
        assignment = run.journalled(assignment)
        folder.require_room_for([assignment])
        maker = SectionMaker(assignment)
        run.finish(job, [(assignment, folder.save(folder.key(assignment), assignment, maker.make()))], None)
    return result or maker.searches.results[problem.m]


class _Run:
    def __init__(self, folder: Folder, jobs: int | None = 1, client: Any = None, progress: bool = False):
        self._folder, self._jobs, self._client, self._progress = folder, jobs, client, progress
        self._computed = self._reused = 0

    def journalled(self, assignment: Assignment) -> Assignment:
        """Measurements are kept trial by trial, so that even a shape in flight resumes."""
        if not assignment.measures or assignment.options.storage is not None:
            return assignment
        return replace(assignment, options=replace(assignment.options, storage=self._folder.path / "trials.journal"))

    def outcomes(self, assignments: Sequence[Assignment]) -> Outcomes:
        keyed = {self._folder.key(assignment): self.journalled(assignment) for assignment in assignments}
        sections: dict[str, Section | str] = {key: saved for key in keyed if (saved := self._folder.load(key))}
        left = {key: assignment for key, assignment in keyed.items() if key not in sections}
        self._folder.require_room_for(left.values())
        self._computed, self._reused = self._computed + len(left), self._reused + len(sections)
        with progress_of(left.values(), len(sections), self._progress) as on_end:
            for key, section in workers.outcomes(left, self._jobs, self._client):
                sections[key] = section if isinstance(section, str) else self._folder.save(key, left[key], section)
                on_end(left[key])
        return [(assignment, sections[key]) for key, assignment in keyed.items()]

    def with_few_kernels(self, free: Outcomes, limit: int) -> tuple[Outcomes, dict[str, Any]]:
        again = {
            (assignment.group, assignment.low): section
            for assignment, section in self.outcomes(limited_assignments(_done(free), limit))
        }
        limited: list[tuple[Assignment, Section | str]] = []
        for assignment, section in free:
            new = again.get((assignment.group, assignment.low), section)
            if not isinstance(new, str) and not isinstance(section, str):
                new = new | {"searches": section["searches"]}
            limited.append((assignment, new))
        return limited, cost_of_limit(_done(free), _done(limited), limit)

    def finish(self, job: Job, outcomes: Outcomes, max_kernels: dict[str, Any] | None) -> SweepResult:
        path, done = self._folder.path, _done(outcomes)
        failures = [
            {
                "name": assignment.name,
                "problem": str(assignment),
                "error": section if isinstance(section, str) else _about_gaps(section),
            }
            for assignment, section in outcomes
            if isinstance(section, str) or section["gaps"]
        ]
        table = Table(table_data(job, done, failures, max_kernels))
        shapes, passes = summary(job, outcomes), forward_passes(job, outcomes)
        texts = {"best_configs.py": python_module(table), "summary.csv": csv_text(shapes)}
        if len(passes):
            texts["forward_pass.csv"] = csv_text(passes)
        texts["table.json"] = table_text(table.data)
        self._folder.finish(texts, table)
        return SweepResult(path, table, shapes, passes, table.data["notes"], self._computed, self._reused)


def _done(outcomes: Outcomes) -> Done:
    return [(assignment, section) for assignment, section in outcomes if not isinstance(section, str)]


def _about_gaps(section: Section) -> str:
    gaps = [describe(*gap) for gap in section["gaps"]]
    more = f" and {len(gaps) - _LISTED_GAPS} more gaps" if len(gaps) > _LISTED_GAPS else ""
    return f"no legal config for m {', '.join(gaps[:_LISTED_GAPS])}{more}"
