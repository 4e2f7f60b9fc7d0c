"""Reads a sweep: a YAML file, the same as a mapping, or a CSV file of shapes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd

from autotune.files.frames import FRAME, where
from autotune.files.plugins import importing_from
from autotune.options import SearchOptions
from autotune.sweeps.job import Job, Shape
from autotune.sweeps.model_shapes import ModelShapes
from autotune.sweeps.scope import PlacedError, Scope, blaming, inside, path_in
from autotune.sweeps.shape_lists import read_shape_list
from autotune.sweeps.spans import parse_spans
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import parse_shape, squash, whole_number
from hwmodel.support.yaml_files import read_yaml

MAX_SHAPES = 10_000
MAX_COVERED = 2**21
MAX_NAME = 1000
MAX_KERNELS = 1000
_SWEEP_KEYS = ("shapes", "model", "max_kernels", "measurements")
_SHAPE_KEYS = ("name", "m", "k", "n", "shape", "calls", "profiled_us", "op")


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

    def each_shape() -> Iterator[Shape]:
        for scope in scopes:
            for item, place, home in items:
                yield from _shapes(Scope(home, scope.values, scope.places, scope.variant), item, place)
            yield from model.shapes(scope) if model else ()

    shapes, spans, covered = [], 0, 0
    with importing_from(folder):
        for shape in each_shape():
            shapes.append(shape)
            spans, covered = spans + len(shape.spans), covered + sum(high - low + 1 for low, high in shape.spans)
            if spans > MAX_SHAPES:
                raise too_many
            if covered > MAX_COVERED:
                raise InputError(f"over the limit of {MAX_COVERED:,} values of m in all")
    if not shapes:
        raise InputError("nothing to tune; give shapes or a model")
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


def _shapes(outer: Scope, item: Any, place: str) -> Iterator[Shape]:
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
    with blaming(inside(place, "m")):
        spans = parse_spans(sizes["m"])
    if (calls or profiled_us) and (len(spans) > 1 or spans[0][0] < spans[0][1]):
        raise PlacedError(f"{place}: calls and profiled_us belong to a single m")
    for scope in scopes:
        problem, options = scope.checked(sizes | {"m": max(high for _, high in spans)}, place)
        if problem.group_rows != "none" and list(spans) != [(problem.m, problem.m)]:
            raise PlacedError(f"{place}: group_rows belongs to a single m; for several, give groups and a routing")
        yield Shape(label, problem, spans, options, calls, variant=scope.variant, profiled_us=profiled_us, op=op)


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
