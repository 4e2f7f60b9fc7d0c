"""Tunes a listed shape for the layout in which its weights are stored."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import NZ
from ascend_kernels.problem import Problem
from ascend_kernels.rules.hardware import nz_format
from ascend_kernels.targets import ANY, TARGETS, default_target, find_target
from autotune.sweeps.assignments import weight_of
from autotune.sweeps.job import Shape
from autotune.sweeps.scope import Scope, blaming


def first_target_with_nz(problem: Problem) -> str | None:
    usual = (name for name, target in TARGETS.items() if target.by_default and target is not ANY)
    return next((name for name in usual if _reads_nz(name, problem)), None)


def with_nz_weights(scope: Scope, sizes: Mapping[str, Any], place: str) -> Scope | None:
    """Gives the options for a shape with NZ weights, or None if its target cannot read those."""
    space, problem = scope.values.get("space", {}), scope.problem(sizes, place)
    if "layout" in space:
        return scope
    target = scope.values.get("target") or first_target_with_nz(problem)
    if not target and default_target(problem) == ANY.name:
        target = ANY.name
    with blaming(scope.places.get("target", place)):
        if not target or not _reads_nz(target, problem):
            return None
    return replace(
        scope,
        values={**scope.values, "target": target, "space": {**space, "layout": ["nz"]}},
        places={"target": place, "space": place, **scope.places},
    )


def in_other_layout(shapes: Sequence[Shape]) -> list[Shape]:
    """A table has one layout for weights of one size. Finds the profiled shapes whose layout takes the less time."""
    profiled = [(each, weight_of(each.problem), _is_nz(each)) for each in shapes if each.profiled_us]
    spent_us: dict[Any, Counter[bool]] = {}
    for shape, weight, is_nz in profiled:
        spent_us.setdefault(weight, Counter()).update({is_nz: (shape.profiled_us or 0) * (shape.calls or 1)})
    return [shape for shape, weight, is_nz in profiled if is_nz != spent_us[weight].most_common(1)[0][0]]


def _is_nz(shape: Shape) -> bool:
    return (shape.options.space or {}).get("layout") in ("nz", ["nz"])


def _reads_nz(target: str, problem: Problem) -> bool:
    has_nz_form = nz_format.passes(problem, Columns(problem, {"layout": np.array([NZ])})).all()
    return any(kernel.reads_nz for kernel in find_target(target).accepting(problem)) and bool(has_nz_form)
