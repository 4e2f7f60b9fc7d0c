"""An audit, from top to bottom: read the profiles, judge each problem, rank, write."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

from autotune.auditing.files import FILES, write_files
from autotune.auditing.findings import Profiled, Row
from autotune.auditing.judgement import judge
from autotune.auditing.result import Audit
from autotune.files.outputs import output_folder
from autotune.keywords import FilePath
from autotune.options import SearchOptions
from autotune.profiles import Imported, import_profiles
from autotune.profiles.clock import at_clock
from autotune.profiles.importer import NO_PIPE_TIMES, NOT_A_MATMUL
from autotune.sweeps.spec import MAX_SHAPES
from autotune.sweeps.workers import processes
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import parse_shape

_WORTH_PROCESSES = 40  # problems: for fewer, starting processes takes longer than they save


def audit(
    profiles: FilePath | Sequence[FilePath],
    *,
    chip: FilePath | Mapping[str, Any] | None = None,
    out: FilePath | None = None,
    name: str | None = None,
    shape: str | Sequence[int] | None = None,
    dtype: str | None = None,
    trans_a: bool | None = None,
    trans_b: bool | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
) -> Audit:
    """Finds which matmuls of a profile could run faster, by how much, and what to do about each.

    `profiles` are op_summary or kernel_details files, or folders that hold them. `out` names a folder for a report and
    a sweep file. `name` picks kernels by name, and `shape` and `dtype` describe launches that record neither.

    >>> _ = Path("op_summary.csv").write_text(
    ...     "Op Name,OP Type,Task Duration(us),Input Shapes,Input Data Types,Output Shapes,Output Data Types\\n"
    ...     'down,MatMulV2,210,"256,4096;4096,4096",DT_BF16;DT_BF16,"256,4096",DT_BF16'
    ... )
    >>> result = audit("op_summary.csv", chip="910b3")
    >>> result.headroom_us > 100, result.rows[0].actions[-1].kind, list(result.frame["op"])
    (True, 'kernel', ['MatMulV2'])
    """
    jobs = None if jobs is None else SearchOptions(jobs=jobs).jobs
    sizes = {} if shape is None else parse_shape(shape if isinstance(shape, str) else " ".join(map(str, shape)))
    stated = {"chip": chip, "dtype": dtype, "trans_a": trans_a, "trans_b": trans_b, **sizes}
    imported = _read([profiles] if isinstance(profiles, str | PathLike) else profiles, stated, name)
    if out is None:
        return _audit(imported, jobs)
    inputs: list[Path | str] = [*imported.inputs, *(each.problem.chip.file for each in imported.problems)]
    with output_folder(Path(out), FILES, inputs=inputs, overwrite=overwrite) as folder:
        result = _audit(imported, jobs)
        return replace(result, written=write_files(result, folder))


def _read(profiles: Sequence[FilePath], stated: Mapping[str, Any], name: str | None) -> Imported:
    imported = import_profiles([Path(each) for each in profiles], stated, {}, name)
    if not imported.problems:
        raise InputError("\n".join(str(report.refused) for report in imported.files) or "give at least one profile")
    if len(imported.problems) > MAX_SHAPES:
        raise InputError(f"over the limit of {MAX_SHAPES:,} distinct matmuls; pick some with --name")
    return imported


def _audit(imported: Imported, jobs: int | None) -> Audit:
    rows = _judge_all(_problems(imported), jobs)
    return Audit(
        rows=sorted(rows, key=lambda row: (-row.headroom_us, -row.saves_us, -row.total_us)),
        profiled_us=sum(each.total_us for each in imported.problems),
        device_us=imported.device_us,
        unread_us=sum(report.unread_us for report in imported.files),
        notes=list(_notes(imported)),
    )


def _problems(imported: Imported) -> list[Profiled]:
    """Puts each problem on its chip at the clock that it ran at, or else at which the others did."""
    clocks: dict[str, list[float]] = {}
    for each in imported.problems:
        clocks.setdefault(each.problem.chip.spec, []).extend(each.clocks_mhz)
    usual_mhz = {spec: median(own) for spec, own in clocks.items() if own}
    fastest: dict[tuple[Any, ...], Profiled] = {}  # a tuner's file has one problem under many tilings
    for each in sorted(imported.problems, key=lambda each: each.profiled_us):
        chip, nz = each.problem.chip, each.config.get("layout") == "nz"
        chip = at_clock(chip, each.clock_mhz or usual_mhz.get(chip.spec))
        problem, assumed = replace(each.problem, chip=chip), tuple(sorted(each.assumed))
        fastest.setdefault((problem, nz), Profiled(problem, nz, each.op, each.calls, each.profiled_us, assumed))
    return list(fastest.values())


def _judge_all(problems: Sequence[Profiled], jobs: int | None) -> list[Row]:
    if jobs == 1 or len(problems) < (2 if jobs else _WORTH_PROCESSES):
        return [judge(each) for each in problems]
    from joblib import Parallel, delayed

    with processes(jobs or -1, len(problems)):
        return Parallel(batch_size=1)(delayed(judge)(each) for each in reversed(problems))  # the slowest first


def _notes(imported: Imported) -> Iterator[str]:
    for report in imported.files:
        if report.refused:
            yield f"Left out {report.refused}."
            continue
        skipped = (f"left out {count} x {why}" for why, count in report.skipped.items() if why != NOT_A_MATMUL)
        yield from (f"{Path(report.file).name}: {note}." for note in (*skipped, *report.notes) if note != NO_PIPE_TIMES)
