"""Turns profiler files into measurements, and accounts for every row and file that it leaves out."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ascend_kernels.config import encode, field_name
from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import CHOICES, PROBLEM_FIELDS, Problem, make_problem
from ascend_kernels.problem_types import spelt_out
from ascend_kernels.targets import GENERIC, find_kernel
from autotune.profiles import msprof, mstuner
from autotune.profiles.measurement import Measurement, to_frame
from autotune.profiles.operands import named_transposes, read_operands
from autotune.profiles.table import Row, UnusableError, figure, read_rows
from hwmodel.chips.chip import Chip
from hwmodel.chips.loading import load_chip
from hwmodel.formats import format_name
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import one_of, squash

NOT_A_MATMUL = "not a matmul"
NO_PIPE_TIMES = "no columns of pipe times; profile with the PipeUtilization metrics to get them"
_NO_SHAPES = "no shapes recorded (give --shape and --dtype, or profile at level 1)"
_CORE_KINDS = ("", "cube", "mix", "vector")  # what `msprof op` calls an op type
_MATMUL_WORDS = re.compile("matmul|gemm|gemv")
_HELPER_WORDS = re.compile("(memset|transdata|transpose|cast)$")  # launched under the name of the matmul they serve
_PROFILE_HEADER = re.compile(rb"duration *\(us\)", re.IGNORECASE)
_DESCRIBING_COLUMNS = (
    *("type", "blocks", "hf32", "input_shapes", "input_types", "input_formats", "output_shapes", "output_types"),
    *("description", "m", "k", "n"),
)


@dataclass
class FileReport:
    file: str
    used: int = 0
    device_us: float = 0.0  # the durations of all its launches, matmuls or not, but those that another file had
    unread_us: float = 0.0  # of the matmuls among them that could not be used
    skipped: dict[str, int] = field(default_factory=Counter)  # rows by reason
    notes: list[str] = field(default_factory=list)
    refused: str | None = None


@dataclass(frozen=True)
class Imported:
    problems: list[Measurement]  # the launches of each problem and config
    files: list[FileReport]
    inputs: list[Path]  # the profiles, and the files of pipe times beside them

    @property
    def measurements(self) -> pd.DataFrame:
        """The measurement CSV's rows."""
        return to_frame(self.problems)

    @property
    def device_us(self) -> float:
        """The durations of all launches added up, each once. Launches that overlap in time both count in full."""
        return sum(report.device_us for report in self.files)


def import_profiles(
    paths: Sequence[Path], stated: Mapping[str, Any], settings: Mapping[str, Any], name: str | None = None
) -> Imported:
    """`stated` problem options and config `settings` say what the files do not; `name` picks kernels by name."""
    importer = _Importer(stated, settings, name)
    files = list({file.resolve(): file for path in paths for file in _profile_files(path)}.values())
    reports = [importer.read(file) for file in files if not _serves_another(file, files)]
    pipe_files = filter(None, (msprof.pipe_file_beside(file) for file in files))
    return Imported(list(importer.measurements.values()), reports, [*files, *pipe_files])


def _profile_files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        yield path
        return
    found = [file for file in sorted(path.rglob("*.[cC][sS][vV]")) if file.is_file() and _looks_like_profile(file)]
    if not found:
        raise InputError(f"{path}: holds no op_summary, kernel_details, OpBasicInfo or mstuner_catlass CSV file")
    yield from found


def _looks_like_profile(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(8192).replace(b"\0", b"")  # which UTF-16 puts between letters
    named = any(word in path.name for word in ("op_summary", "kernel_details", "OpBasicInfo"))
    return named or bool(_PROFILE_HEADER.search(start) and b"description" in start.lower())


def _serves_another(file: Path, files: Sequence[Path]) -> bool:
    return "PipeUtilization" in file.name and any(
        "OpBasicInfo" in other.name and msprof.pipe_file_beside(other) == file for other in files
    )


class _Importer:
    def __init__(self, stated: Mapping[str, Any], settings: Mapping[str, Any], name: str | None):
        self.stated = spelt_out(stated)
        self.chip = load_chip(self.stated.pop("chip")) if "chip" in self.stated else None
        self.stated |= {name: format_name(value, name) for name, value in self.stated.items() if "dtype" in name}
        if "l2" in self.stated:
            self.stated["l2"] = one_of("l2", self.stated["l2"], CHOICES["l2"])
        self.settings = {field_name(setting): value for setting, value in settings.items()}
        if self.settings and "m" not in self.stated:
            raise InputError("--set gives the tiling of one shape; name it with --shape")
        encode(self.settings)  # a wrong value is the user's mistake, not a reason to skip rows
        self.name = name
        self.measurements: dict[tuple[Any, ...], Measurement] = {}
        self.first_seen_in: dict[tuple[Any, ...], Path] = {}

    def read(self, path: Path) -> FileReport:
        report = FileReport(str(path))
        try:
            self._read(path, report)
        except InputError as error:
            cause = str(error)
            report.refused = cause if cause.startswith(str(path)) else f"{path}: {cause}"
        return report

    def _read(self, path: Path, report: FileReport) -> None:
        rows = _launch_rows(path)
        matmuls = []
        for row in rows:
            is_repeat = self._is_repeat(row, path)
            report.device_us += 0.0 if is_repeat else _duration_us(row)
            if reason := self._reason_to_skip(row, is_repeat):
                report.skipped[reason] += 1
                report.unread_us += _duration_us(row) if reason == _NO_SHAPES and not is_repeat else 0.0
            else:
                matmuls.append(row)
        shapeless = {row["name"] for row in matmuls if _is_shapeless(row)}
        if len(shapeless) > 1:
            raise InputError(f"--shape fits one kernel; pick it with --name from {', '.join(sorted(shapeless)[:8])}")
        if matmuls:
            self._add(matmuls, self._chip_of(matmuls, report), path, report)
        if not report.used:
            reasons = "; ".join(f"{count} x {reason}" for reason, count in report.skipped.items())
            hint = "; pick your kernel with --name" if list(report.skipped) == [NOT_A_MATMUL] else ""
            raise InputError(f"no usable row: {reasons}{hint}")

    def _is_repeat(self, row: Row, path: Path) -> bool:
        """PyTorch's profiler writes each launch to both op_summary and kernel_details."""
        identity = (row["name"], row.get("start"), _duration_us(row))
        return bool(row.get("start")) and self.first_seen_in.setdefault(identity, path) != path

    def _reason_to_skip(self, row: Row, is_repeat: bool) -> str | None:
        if self.name is not None:
            if self.name.lower() not in row["name"].lower():
                return "another name than --name"
        elif not _is_matmul(row):
            return NOT_A_MATMUL
        if not _duration_us(row):
            return "no duration above zero"
        if _is_shapeless(row) and not {"m", "dtype"} <= self.stated.keys():
            return _NO_SHAPES
        return "already read from another file" if is_repeat else None

    def _chip_of(self, rows: Sequence[Row], report: FileReport) -> Chip:
        observed = msprof.observed_chip(rows)
        chip = self.chip or msprof.likely_chip(observed)
        if observed and (not self.chip or observed[0] != chip.cores):
            verdict = f"but {chip.name} has {chip.cores}" if self.chip else f"so {chip.name} is assumed; see --chip"
            report.notes.append(f"the counters show {observed[0]} cube cores at {observed[1]} MHz, {verdict}")
        return chip

    def _add(self, rows: Sequence[Row], chip: Chip, path: Path, report: FileReport) -> None:
        alike: dict[tuple[Any, ...], list[Row]] = {}  # a model repeats a few matmuls many times
        for row in rows:
            alike.setdefault((*map(row.get, _DESCRIBING_COLUMNS), *named_transposes(row).values()), []).append(row)
        for group in alike.values():
            try:
                problem, config, assumed = self._describe(group[0], chip)
            except (UnusableError, InputError) as error:
                report.skipped[str(error)] += len(group)
                report.unread_us += sum(map(_duration_us, group))
                continue
            measurement = self.measurements.setdefault((problem, *config.items()), Measurement(problem, config))
            measurement.assumed |= assumed if self.chip else {*assumed, "chip"}
            measurement.launches += map(msprof.Launch.of, group)
            measurement.clocks_mhz += filter(None, map(msprof.clock_mhz, group))
            if squash(operator := group[0].get("type", "")) not in _CORE_KINDS:
                measurement.operators[operator] += len(group)
            measurement.sources.add(str(path))
            report.used += len(group)
        if "description" not in rows[0] and not any(name in rows[0] for name in ("mac_us", "mte2_us")):
            report.notes.append(NO_PIPE_TIMES)
        if broken := sum(map(msprof.has_broken_counter, rows)):
            report.notes.append(f"{broken} x a broken cycle counter, so only the duration is kept")

    def _describe(self, row: Row, chip: Chip) -> tuple[Problem, dict[str, Any], set[str]]:
        """A launch's problem, what is known of its config, and the names of the cells that are assumed."""
        if "description" in row:
            recorded, assumed = mstuner.read_case(row, chip) | mstuner.KERNEL, {"bank_split"}
        elif _is_shapeless(row):
            recorded = dict(named_transposes(row))
            assumed = {"trans_a", "trans_b", "out_dtype"} - self.stated.keys() - recorded.keys()
        else:
            recorded, assumed = read_operands(row, self.stated)
        options = {name: value for name, value in recorded.items() if name in PROBLEM_FIELDS}
        problem = make_problem(chip=chip, **self.stated | options)
        if "m" in self.stated and any(getattr(problem, name) != value for name, value in self.stated.items()):
            raise UnusableError("another problem than --shape and the other options describe")
        assumed |= {"l2"} - recorded.keys() - self.stated.keys()
        settings = {name: value for name, value in recorded.items() if name not in options}
        if "description" in row:
            return problem, _whole_config(problem, settings), assumed
        if not self.settings:
            return problem, settings, assumed
        if blocks := figure(row, "blocks"):
            settings["cores"] = round(blocks)
        settings = self.settings | settings
        kernel = _kernel(problem, settings)
        return problem, _whole_config(problem, settings), assumed | (kernel.tunes.keys() - settings.keys())


def _kernel(problem: Problem, settings: Mapping[str, Any]) -> Kernel:
    return find_kernel(problem, settings["kernel"], settings.get("target")) if "kernel" in settings else GENERIC


def _whole_config(problem: Problem, settings: Mapping[str, Any]) -> dict[str, Any]:
    kernel = _kernel(problem, settings)
    names = {} if kernel is GENERIC else {"target": kernel.target, "kernel": kernel.name}
    return names | kernel.complete(problem, settings)


def _launch_rows(path: Path) -> list[Row]:
    rows = read_rows(path)
    if not rows:
        raise InputError("no rows under a profiler's header")
    if "sub_block" in rows[0]:
        raise InputError("it holds only per-core times; give the OpBasicInfo.csv beside it")
    if "duration" not in rows[0] or not rows[0].keys() & {"name", "description"}:
        raise InputError("no name and duration columns; not an op_summary, kernel_details, OpBasicInfo or mstuner file")
    if "frequency" in rows[0] and len(rows) == 1 and (pipes := msprof.pipe_file_beside(path)):
        return [rows[0] | msprof.mean_of_cube_cores(pipes)]
    return rows if "name" in rows[0] else [row | {"name": row["description"]} for row in rows]


def _is_matmul(row: Row) -> bool:
    op_type = squash(row.get("type", ""))
    label = squash(row["name"]) if op_type in _CORE_KINDS else op_type
    return "description" in row or bool(_MATMUL_WORDS.search(label) and not _HELPER_WORDS.search(label))


def _duration_us(row: Row) -> float:
    return figure(row, "duration") or 0.0


def _is_shapeless(row: Row) -> bool:
    return "description" not in row and not row.get("input_shapes", "").strip('";')
