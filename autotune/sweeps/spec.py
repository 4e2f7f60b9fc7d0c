"""Reads a sweep: a YAML file, the same as a mapping, or a CSV file of shapes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd

from ascend_kernels.problem import Problem
from ascend_kernels.targets import find_target, kernels_for
from autotune.files.frames import FRAME, where
from autotune.files.plugins import importing_from
from autotune.options import SearchOptions
from autotune.sweeps.job import Job, Shape
from autotune.sweeps.m_ranges import parse_m_ranges
from autotune.sweeps.model_shapes import ModelShapes
from autotune.sweeps.scope import PlacedError, Scope, blaming, inside, path_in
from autotune.sweeps.shape_lists import read_shape_list
from autotune.sweeps.stored_layouts import in_other_layout, with_nz_weights
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import one_of, parse_shape, squash, whole_number
from hwmodel.support.yaml_files import read_yaml

MAX_SHAPES = 10_000
MAX_COVERED = 2**21
MAX_NAME = 1000
MAX_KERNELS = 1000
_SWEEP_KEYS = ("shapes", "model", "max_kernels", "measurements")
_SHAPE_KEYS = ("name", "m", "k", "n", "shape", "calls", "profiled_us", "op", "layout")
_MAX_NAMED = 5  # shapes in one note

_Remarks = dict[str, dict[str, None]]  # each with the shapes that it is about


def read_job(source: Path | str | Mapping[str, Any] | pd.DataFrame, overrides: Mapping[str, Any]) -> Job:
    """`overrides` are top-level keys from the caller. Their paths are relative to the working folder."""
    overrides = {key: value for key, value in overrides.items() if value is not None}
    if isinstance(overrides.get("measurements"), str | Path):
        overrides["measurements"] = Path(overrides["measurements"]).resolve()
    if isinstance(source, pd.DataFrame):
        return _job({"shapes": source}, overrides, Path.cwd())
    if isinstance(source, Mapping):
        return _job(source, overrides, Path.cwd())
    if _is_csv(source):
        return _job({"shapes": source}, overrides, Path.cwd())
    data = read_yaml(source)
    try:
        job = _job({} if data is None else data, overrides, Path(source).resolve().parent)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return replace(job, files=(Path(source), *job.files))


def _job(data: Any, overrides: Mapping[str, Any], folder: Path) -> Job:
    if isinstance(data, Mapping):
        replaced = set(map(squash, overrides))
        data = {key: value for key, value in data.items() if squash(key) not in replaced} | dict(overrides)
    own, scopes = Scope(folder).entered(data, _SWEEP_KEYS, "")
    max_kernels = own.get("max_kernels")
    if max_kernels is not None and not 1 <= (max_kernels := whole_number("max_kernels", max_kernels)) <= MAX_KERNELS:
        raise InputError(f"max_kernels must be between 1 and {MAX_KERNELS}, not {max_kernels}")
    with blaming("measurements"):
        measurements = path_in(folder, own["measurements"]) if "measurements" in own else None
    model = ModelShapes(own["model"], folder) if "model" in own else None
    notes: list[str] = []
    files = [*model.files] if model else []
    items = list(islice(_items(own.get("shapes", []), folder, notes, files), MAX_SHAPES + 1))
    too_many = InputError(f"over the limit of {MAX_SHAPES:,} shapes, counting each listed m, dtype and chip")
    if len(items) * len(scopes) > MAX_SHAPES:
        raise too_many

    remarks: _Remarks = {}

    def each_shape() -> Iterator[Shape]:
        for scope in scopes:
            for item, place, home in items:
                yield from _shapes(Scope(home, scope.values, scope.places, scope.variant), item, place, remarks)
            yield from model.shapes(scope) if model else ()

    shapes, m_ranges, covered = [], 0, 0
    with importing_from(folder):
        for shape in each_shape():
            shapes.append(shape)
            m_ranges, covered = (
                m_ranges + len(shape.m_ranges),
                covered + sum(high - low + 1 for low, high in shape.m_ranges),
            )
            if m_ranges > MAX_SHAPES:
                raise too_many
            if covered > MAX_COVERED:
                raise InputError(f"over the limit of {MAX_COVERED:,} values of m in all")
    outvoted = {id(shape): shape for shape in in_other_layout(shapes)}
    for shape in outvoted.values():
        _remark(remarks, "left out, as weights of their size mostly run in another layout", shape.name, shape.problem)
    shapes = [shape for shape in shapes if id(shape) not in outvoted]
    said = [_sentence(remark, list(names)) for remark, names in remarks.items()]
    if not shapes:
        raise InputError(" ".join(["nothing to tune.", *said]) if said else "nothing to tune; give shapes or a model")
    notes += said
    notes += model.notes if model else ()
    tokens = model.token_counts if model else ()
    jobs = SearchOptions(jobs=scopes[0].values["jobs"]).jobs if "jobs" in scopes[0].values else None
    name = model.name if model else None
    return Job(tuple(shapes), folder, tokens, max_kernels, measurements, tuple(notes), tuple(files), jobs, name)


def _is_csv(item: Any) -> bool:
    return isinstance(item, str | Path) and Path(item).suffix.lower() in (".csv", ".tsv")


def _items(shapes: Any, folder: Path, notes: list[str], files: list[Path]) -> Iterator[tuple[Any, str, Path]]:
    """Each shape as it is written, where that is, and the folder of its paths. Adds to `notes` and `files`."""
    if isinstance(shapes, pd.DataFrame):
        rows, remarks = read_shape_list(shapes, FRAME, MAX_SHAPES)
        notes += remarks
        yield from ((row, where(FRAME, line), folder) for line, row in rows.items())
        return
    if not _is_csv(shapes) and not isinstance(shapes, list | tuple):
        raise PlacedError("shapes: should be a list, with a dash before each shape, or the name of a CSV file")
    for number, item in enumerate([shapes] if _is_csv(shapes) else shapes):
        if not _is_csv(item):
            yield item, f"shapes[{number}]", folder
            continue
        path = path_in(folder, item)
        files.append(path)
        rows, remarks = read_shape_list(path, str(item), MAX_SHAPES)
        notes += remarks
        for line, row in rows.items():
            yield row, f"{item}, line {line}", path.parent


def _shapes(outer: Scope, item: Any, place: str, remarks: _Remarks) -> Iterator[Shape]:
    own, scopes = outer.entered(item if isinstance(item, Mapping) else {"shape": item}, _SHAPE_KEYS, place)
    with blaming(place):
        sizes = _sizes(own.pop("shape")) if "shape" in own else {}
        for name in "mkn":
            if (name in own) == (name in sizes):
                raise InputError(f"{name} is given twice" if name in own else f"{name} is missing")
        sizes |= {name: own[name] for name in "mkn" if name in own}
        calls = whole_number("calls", own["calls"]) if "calls" in own else None
        if calls is not None and calls < 1:
            raise InputError(f"calls must be at least 1, not {calls}")
        profiled_us = _microseconds(own["profiled_us"]) if "profiled_us" in own else None
        label, op = _text("a name", own.get("name", "")), _text("op", own.get("op", ""))
        is_nz = one_of("layout", own.get("layout", "nd"), ("nd", "nz", "fractal_nz")) != "nd"
    with blaming(inside(place, "m")):
        m_ranges = parse_m_ranges(sizes["m"])
    if (calls or profiled_us) and (len(m_ranges) > 1 or m_ranges[0][0] < m_ranges[0][1]):
        raise PlacedError(f"{place}: calls and profiled_us belong to a single m")
    for scope in scopes:
        largest = sizes | {"m": max(high for _, high in m_ranges)}
        if op and (refusal := _refusal_of_common_target(outer, scope, largest, place)):
            _remark(remarks, f"left out, as {refusal}", label, scope.problem(largest, place))
            continue
        packed = with_nz_weights(scope, largest, place) if is_nz else scope
        problem, options = (packed or scope).checked(largest, place)
        if not packed:
            _remark(
                remarks, f"tuned for ND weights, as target {options.target} has no NZ kernel for it", label, problem
            )
        if problem.group_rows != "none" and list(m_ranges) != [(problem.m, problem.m)]:
            raise PlacedError(f"{place}: group_rows belongs to a single m; for several, give groups and a routing")
        yield Shape(label, problem, m_ranges, options, calls, variant=scope.variant, profiled_us=profiled_us, op=op)


def _refusal_of_common_target(outer: Scope, scope: Scope, sizes: Mapping[str, Any], place: str) -> str | None:
    """A profile holds all kinds of matmul, so a target that was named for all its rows may well lack some."""
    if "target" not in outer.values or outer.values["target"] != scope.values["target"]:
        return None
    with blaming(outer.places["target"]):
        target = find_target(outer.values["target"])
    try:
        kernels_for(scope.problem(sizes, place), target.name)
    except PlacedError:
        raise
    except InputError as error:
        return str(error)
    return None


def _remark(remarks: _Remarks, remark: str, name: str, problem: Problem) -> None:
    remarks.setdefault(remark, {})[f"{name} {problem.m}x{problem.k}x{problem.n}".strip()] = None


def _sentence(remark: str, names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return f"{', '.join(names[:_MAX_NAMED])}{more}: {remark}."


def _text(what: str, given: Any) -> str:
    if not isinstance(given, str | int | float) or len(str(given)) > MAX_NAME:
        raise InputError(f"{what} is text of at most {MAX_NAME} characters")
    return " ".join(str(given).split())


def _microseconds(given: Any) -> float:
    with suppress(ValueError):
        if 0 < float(str(given)) < inf:
            return float(given)
    raise InputError(f"profiled_us must be a time above zero, not {str(given)[:40]!r}")


def _sizes(shape: Any) -> dict[str, Any]:
    """From [m, k, n] or "MxKxN", with the vendor's two transpose flags if they follow."""
    if not isinstance(shape, list | tuple):
        return dict(parse_shape(str(shape)))
    if len(shape) not in (3, 5):
        raise InputError(f"a shape is [m, k, n], optionally followed by two transpose flags, not {repr(shape)[:60]}")
    return dict(zip(("m", "k", "n", "trans_a", "trans_b"), shape, strict=False))
