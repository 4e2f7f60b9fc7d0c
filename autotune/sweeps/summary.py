"""summary.csv, with the gain at each m that was searched, and forward_pass.csv, which weights them by their calls."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ascend_kernels.config import FIELDS
from ascend_kernels.problem import PROBLEM_FIELDS
from autotune.sweeps.assignments import Assignment
from autotune.sweeps.entries import FIGURES
from autotune.sweeps.job import Job, Shape
from autotune.sweeps.m_ranges import holds, nearest_below
from autotune.sweeps.profiled import PROFILE, figures_of, keeps_own_kernel, over_profile, unchanged_figures
from autotune.sweeps.ranges.fill import Outcomes, Section, figures_at
from autotune.table.sources import MEASURED, MODEL
from autotune.tuning.leaderboard import SEPARATOR

_NUMBERS = (
    "time_us",
    "low_us",
    "high_us",
    "profiled_us",
    "default_us",
    "gain",
    "gain_low",
    "gain_high",
    "best_us",
    "worth_measuring_us",
)
_RESULTS = (
    *_NUMBERS,
    "source",
    "gain_over",
    "default_kernel",
    "uncalibrated",
    "hazards",
    "calls",
    "leaderboard",
    "error",
)
_PASS_COLUMNS = (
    *("dtype", "chip", "tokens", "default_us", "tuned_us", "low_us", "high_us", "gain", "gain_low", "gain_high"),
    *("source", "gain_over", "uncalibrated", "note"),
)


def _by_shape(outcomes: Outcomes) -> dict[int, list[tuple[Assignment, Section | str]]]:
    found: dict[int, list[tuple[Assignment, Section | str]]] = {}
    for assignment, section in sorted(outcomes, key=lambda each: each[0].low):
        for shape in assignment.shapes:
            found.setdefault(id(shape), []).append((assignment, section))
    return found


def _entry(section: Section, m: int) -> dict[str, Any] | None:
    return next((each for each in section["entries"] if each["m_min"] <= m <= each["m_max"]), None)


def _figures(
    shape: Shape, section: Section, entry: dict[str, Any], m: int, source: str
) -> tuple[dict[str, float], str | None]:
    """Gives the FIGURES at one m (those of a measured entry, or else the predicted ones) and what they gain over."""
    return over_profile(shape, figures_of(entry) if source == MEASURED else figures_at(section, m), entry["gain_over"])


def summary(job: Job, outcomes: Outcomes) -> pd.DataFrame:
    by_shape = _by_shape(outcomes)
    rows = [
        row
        for shape in job.shapes
        for assignment, section in by_shape[id(shape)]
        for row in _rows(shape, assignment, section)
    ]
    extras = dict.fromkeys(name for row in rows for name in row)
    columns = ["name", *PROBLEM_FIELDS, "soc", "target", "kernel", *FIELDS]
    columns += [*(name for name in extras if name not in (*columns, *_RESULTS)), *_RESULTS]
    frame = pd.DataFrame([dict.fromkeys(columns) | row for row in rows], columns=columns, dtype=object)
    return frame.astype(dict.fromkeys(_NUMBERS, float))


def _rows(shape: Shape, assignment: Assignment, section: Section | str) -> Iterator[dict[str, Any]]:
    common = {"name": shape.name, **shape.problem.to_dict(), "soc": shape.problem.chip.name}
    common |= {"dtype": shape.problem.dtype_label, "profiled_us": shape.profiled_us}
    common |= {"target": shape.options.target, "calls": shape.calls}
    if isinstance(section, str):
        yield common | {"m": nearest_below(shape.m_ranges, assignment.high), "error": section}
        return
    searches = {each["m"]: each for each in section["searches"]}
    measured = (each["m_min"] for each in section["entries"] if each["source"] == MEASURED)
    ms = [m for m in sorted({*searches, *measured}) if holds(shape.m_ranges, m)]
    for m in ms or [nearest_below(shape.m_ranges, assignment.high)]:
        if entry := _entry(section, m):
            search = searches.get(m, {})
            row = common | {"m": m, "kernel": entry["kernel"], **entry["config"], "source": entry["source"]}
            row |= {name: SEPARATOR.join(entry[name]) for name in ("hazards", "uncalibrated")}
            figures, gain_over = _figures(shape, section, entry, m, entry["source"])
            row |= figures | {"gain": round(1 - figures["time_us"] / figures["default_us"], 5), "gain_over": gain_over}
            if search.get("source") == entry["source"]:
                row |= {"best_us": search["best_us"], "default_kernel": search["default_kernel"]}
                row["worth_measuring_us"] = search["worth_measuring"]
            yield row | {"leaderboard": search.get("leaderboard")}
    for low, high in section["gaps"]:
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
        section = next(section for assignment, section in by_shape[id(shape)] if assignment.low <= m <= assignment.high)
        if isinstance(section, str) or not (entry := _entry(section, m)):
            notes.add("incomplete: a shape failed")
        else:
            terms.append((shape, section, entry, m))
    # A sum is of measured times only, or of predicted ones only.
    entries = [entry for _, _, entry, _ in terms]
    source = MEASURED if entries and all(entry["source"] == MEASURED for entry in entries) else MODEL
    sums = np.full(len(FIGURES), 0.0 if len(terms) == len(running) else np.nan)
    figures, overs = [], []
    for shape, section, entry, m in terms:
        own, gain_over = _figures(shape, section, entry, m, source)
        if keeps_own_kernel(shape, own):
            own, gain_over = unchanged_figures(shape), PROFILE
            notes.add("shapes with no sure gain keep their profiled time")
        figures.append(own)
        overs.append(gain_over)
    without = [shape for (shape, *_), own in zip(terms, figures, strict=True) if np.isnan(own["default_us"])]
    if has_defaults := len(without) < len(terms):
        names = ", ".join(dict.fromkeys(shape.name or str(shape.problem) for shape in without))
        notes |= {f"no default, so no gain is counted for {names}"} if names else set()
    for (shape, *_), own in zip(terms, figures, strict=True):
        time_us, default_us, low_us, high_us, gain_low, gain_high = own.values()
        if has_defaults and np.isnan(default_us):
            default_us, gain_low, gain_high = time_us, 0.0, 0.0
        # The layers' errors may all lean one way, so the ends of their ranges add up.
        saved_us = gain_low * default_us, gain_high * default_us
        sums += (shape.calls or 0) * np.array([time_us, default_us, low_us, high_us, *saved_us])
    tuned_us, default_us, low_us, high_us, least_saved_us, most_saved_us = sums
    return {
        "dtype": "+".join(dict.fromkeys(each.problem.dtype_label for each in shapes)),
        "chip": "+".join(dict.fromkeys(each.problem.chip.spec for each in shapes)),
        "tokens": tokens,
        **{"default_us": round(default_us, 2), "tuned_us": round(tuned_us, 2)},
        **{"low_us": round(low_us, 2), "high_us": round(high_us, 2)},
        **{"gain_low": round(least_saved_us / default_us, 5), "gain_high": round(most_saved_us / default_us, 5)},
        "gain_over": " and ".join(dict.fromkeys(filter(None, overs))),
        "uncalibrated": SEPARATOR.join(dict.fromkeys(mark for entry in entries for mark in entry["uncalibrated"])),
        "gain": round(1 - tuned_us / default_us, 5),
        "source": source,
        "note": "; ".join(sorted(notes)),
    }
