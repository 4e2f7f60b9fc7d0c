"""States a gain over the time in the user's profile, where a shape has one."""

from collections.abc import Mapping

import numpy as np

from ascend_kernels.targets import cann
from ascend_kernels.targets.cann.reach import probably_runs_matmul_v2
from autotune.profiles.operators import reads_bank
from autotune.sweeps.assignments import Assignment
from autotune.sweeps.entries import FIGURES, EntryData, rounded
from autotune.sweeps.job import Shape

PROFILE = "your profiled time"


def over_profile(
    shape: Shape, figures: Mapping[str, float], gain_over: str | None
) -> tuple[dict[str, float], str | None]:
    """Gives the FIGURES at a shape's m, with NaN for a missing one, and what their gain is over.

    A bank entry only retiles the operator that ran. So it gains no more than it does over that operator's default, and
    nothing if another operator ran.
    """
    profiled_us = shape.profiled_us
    if profiled_us is None:
        return dict(figures), gain_over
    if is_out_of_reach(shape):
        return {**figures, "default_us": np.nan, "gain_low": np.nan, "gain_high": np.nan}, None
    time_us, default_us = figures["time_us"], figures["default_us"]
    retiles = shape.options.target == cann.TARGET.name
    if retiles and default_us <= profiled_us:
        return dict(figures), gain_over
    if retiles and time_us < profiled_us < default_us:  # the gain over the default shrinks, and its range with it
        left = (1 - time_us / profiled_us) / (1 - time_us / default_us)
        gains = {name: left * figures[name] for name in ("gain_low", "gain_high")}
    else:
        gains = {"gain_low": 1 - figures["high_us"] / profiled_us, "gain_high": 1 - figures["low_us"] / profiled_us}
    return {**figures, "default_us": profiled_us, **{name: round(gain, 4) for name, gain in gains.items()}}, PROFILE


def is_out_of_reach(shape: Shape) -> bool:
    """Says whether a bank is tuned for a shape that, by the profile, runs an operator that would not read it."""
    return shape.options.target == cann.TARGET.name and bool(shape.op) and not reads_bank(shape.op, shape.problem)


def settled_caveats(assignment: Assignment) -> list[str]:
    """Gives the guess at which operator runs an assignment's problem, where the profile has made it needless."""
    is_settled = all(shape.op for shape in assignment.shapes) and probably_runs_matmul_v2(assignment.problem)
    return cann.TARGET.caveats(assignment.problem)[:1] if is_settled else []


def with_profile(assignment: Assignment, entry: EntryData) -> EntryData:
    """Gives a table's entry with the fastest profiled time of its m, if there is one."""
    shapes = [
        each for each in assignment.shapes if each.profiled_us and entry["m_min"] == each.problem.m == entry["m_max"]
    ]
    if not shapes:
        return entry
    shape = min(shapes, key=lambda each: each.profiled_us or np.inf)
    figures, gain_over = over_profile(shape, figures_of(entry), entry["gain_over"])
    profile = {"profiled_us": shape.profiled_us} | ({"profiled_op": shape.op} if shape.op else {})
    return entry | {name: [rounded(value)] * 2 for name, value in figures.items()} | {"gain_over": gain_over} | profile


def figures_of(entry: EntryData) -> dict[str, float]:
    """Gives the FIGURES at an entry's lowest m, with NaN for a missing one."""
    return {name: np.nan if entry[name][0] is None else entry[name][0] for name in FIGURES}


def keeps_own_kernel(shape: Shape, figures: Mapping[str, float]) -> bool:
    """Says whether, by what `over_profile` gave, a profiled shape is not sure to gain and so stays as it runs now."""
    if shape.profiled_us is None:
        return False
    is_unsure = figures["time_us"] >= shape.profiled_us or figures["gain_low"] <= 0
    return is_out_of_reach(shape) or (figures["default_us"] == shape.profiled_us and is_unsure)


def unchanged_figures(shape: Shape) -> dict[str, float]:
    """Gives the FIGURES of a profiled shape that keeps its kernel."""
    return {name: (shape.profiled_us or 0.0) if name.endswith("_us") else 0.0 for name in FIGURES}
