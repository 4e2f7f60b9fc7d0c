"""summary.csv, with the gain at each m that was searched, and forward_pass.csv, which weights them by their calls."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ascend_kernels.config import FIELDS
from ascend_kernels.problem import PROBLEM_FIELDS
from autotune.sweeps.job import Job, Shape
from autotune.sweeps.ranges.fill import Outcomes, Piece, curve_of
from autotune.sweeps.spans import holds, nearest_below
from autotune.sweeps.tasks import Task
from autotune.table.sources import MEASURED, MODEL

_RESULTS = (
    "time_us",
    "source",
    "default_kernel",
    "default_us",
    "gain",
    "best_us",
    "hazards",
    "calls",
    "leaderboard",
    "error",
)
_PASS_COLUMNS = ("dtype", "chip", "tokens", "default_us", "tuned_us", "gain", "source", "note")


def _by_shape(outcomes: Outcomes) -> dict[int, list[tuple[Task, Piece | str]]]:
    found: dict[int, list[tuple[Task, Piece | str]]] = {}
    for task, piece in sorted(outcomes, key=lambda each: each[0].low):
        for shape in task.shapes:
            found.setdefault(id(shape), []).append((task, piece))
    return found


def _entry(piece: Piece, m: int) -> dict[str, Any] | None:
    return next((each for each in piece["entries"] if each["m_min"] <= m <= each["m_max"]), None)


def _predicted(piece: Piece, m: int) -> tuple[float, float]:
    """The table's time and the default's, NaN without one. Inside a cell, they lie between those at its ends."""
    ms, *times = curve_of(piece)
    time_us, default_us = (float(each[ms == m][0] if m in ms else np.interp(m, ms, each)) for each in times)
    return time_us, default_us


def _measured(entry: dict[str, Any]) -> tuple[float, float]:
    return entry["time_us"][0], entry["default_us"][0] or np.nan


def summary(job: Job, outcomes: Outcomes) -> pd.DataFrame:
    by_shape = _by_shape(outcomes)
    rows = [row for shape in job.shapes for task, piece in by_shape[id(shape)] for row in _rows(shape, task, piece)]
    extras = dict.fromkeys(name for row in rows for name in row)
    columns = ["name", *PROBLEM_FIELDS, "soc", "target", "kernel", *FIELDS]
    columns += [*(name for name in extras if name not in (*columns, *_RESULTS)), *_RESULTS]
    frame = pd.DataFrame([dict.fromkeys(columns) | row for row in rows], columns=columns, dtype=object)
    return frame.astype(dict.fromkeys(("time_us", "default_us", "gain", "best_us"), float))


def _rows(shape: Shape, task: Task, piece: Piece | str) -> Iterator[dict[str, Any]]:
    common = {"name": shape.name, **shape.problem.to_dict(), "soc": shape.problem.chip.name}
    common |= {"target": shape.options.target, "calls": shape.calls}
    if isinstance(piece, str):
        yield common | {"m": nearest_below(shape.spans, task.high), "error": piece}
        return
    searches = {each["m"]: each for each in piece["searches"]}
    measured = (each["m_min"] for each in piece["entries"] if each["source"] == MEASURED)
    ms = [m for m in sorted({*searches, *measured}) if holds(shape.spans, m)]
    for m in ms or [nearest_below(shape.spans, task.high)]:
        if entry := _entry(piece, m):
            search = searches.get(m, {})
            time_us, default_us = _measured(entry) if entry["source"] == MEASURED else _predicted(piece, m)
            row = common | {"m": m, "kernel": entry["kernel"], **entry["config"], "source": entry["source"]}
            row["hazards"] = "; ".join(entry["hazards"])
            row |= {"time_us": time_us, "default_us": default_us, "gain": round(1 - time_us / default_us, 5)}
            if search.get("source") == entry["source"]:
                row |= {"best_us": search["best_us"], "default_kernel": search["default_kernel"]}
            yield row | {"leaderboard": search.get("leaderboard")}
    for low, high in piece["gaps"]:
        yield common | {"m": low, "error": f"no legal config for m from {low} to {high}"}


def forward_passes(job: Job, outcomes: Outcomes) -> pd.DataFrame:
    """Matmul time of the model at some token counts, and of all shapes that have calls."""
    by_shape = _by_shape(outcomes)
    passes: dict[tuple[Any, ...], list[Shape]] = {}
    for shape in job.shapes:
        if shape.calls:
            passes.setdefault((shape.variant, shape.m_at_tokens is not None), []).append(shape)
    rows = [
        _pass(shapes, tokens, by_shape)
        for (_, is_model), shapes in passes.items()
        for tokens in (job.tokens if is_model else [None])
    ]
    return pd.DataFrame(rows, columns=_PASS_COLUMNS).astype({"tokens": "Int64"})


def _pass(shapes: Sequence[Shape], tokens: int | None, by_shape: dict[int, Any]) -> dict[str, Any]:
    m_of = [
        shape.m_at_tokens.get(tokens or 0) if shape.m_at_tokens is not None else shape.problem.m for shape in shapes
    ]
    running = [(shape, m) for shape, m in zip(shapes, m_of, strict=True) if m]
    idle = {shape.name for shape in shapes} - {shape.name for shape, _ in running}
    terms, notes = [], {f"decode: without {name}" for name in idle}
    for shape, m in running:
        piece = next(piece for task, piece in by_shape[id(shape)] if task.low <= m <= task.high)
        if isinstance(piece, str) or not (entry := _entry(piece, m)):
            notes.add("incomplete: a shape failed")
        else:
            terms.append((shape.calls or 0, entry, _predicted(piece, m)))
    # A sum is of measured times only, or of predicted ones only.
    is_measured = bool(terms) and all(entry["source"] == MEASURED for _, entry, _ in terms)
    tuned_us, default_us = sum(
        (calls * np.array(_measured(entry) if is_measured else predicted) for calls, entry, predicted in terms),
        start=np.full(2, 0.0 if len(terms) == len(running) else np.nan),
    )
    return {
        "dtype": "+".join(dict.fromkeys(each.problem.dtype_label for each in shapes)),
        "chip": "+".join(dict.fromkeys(each.problem.chip.spec for each in shapes)),
        "tokens": tokens,
        **{"default_us": round(default_us, 2), "tuned_us": round(tuned_us, 2)},
        "gain": round(1 - tuned_us / default_us, 5),
        "source": MEASURED if is_measured else MODEL,
        "note": "; ".join(sorted(notes)),
    }
