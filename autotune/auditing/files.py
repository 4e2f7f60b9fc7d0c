"""The files of `audit --out`: a page, and a sweep file for the problems that are worth tuning."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from ascend_kernels.problem import SIZES, make_problem
from ascend_kernels.targets import cann
from autotune.auditing import wording
from autotune.auditing.findings import Findings, Row
from autotune.files.outputs import OutputFolder
from autotune.sweeps.assignments import weight_of
from autotune.tuning.text import microseconds

REPORT, SWEEP_FILE = FILES = ("report.html", "sweep.yaml")
MAX_LISTED = 1000  # rows on the page
_HEADING = """\
# The matmuls of a profile that are worth tuning, the largest headroom first. Run: autotune sweep sweep.yaml --out tuned
# For shapes with target cann, add `evaluator: torch` to measure on your device.
"""


def write_files(findings: Findings, folder: OutputFolder) -> tuple[Path, ...]:
    texts = {REPORT: _page(findings)}
    if rows := [row for row in findings.rows if row.tune_for]:
        texts[SWEEP_FILE] = _sweep_file(rows)
    folder.write(texts)
    folder.remove(name for name in FILES if name not in texts)  # it would be of an earlier profile
    return tuple(folder.path / name for name in texts)


def _page(findings: Findings) -> str:
    environment = Environment(
        loader=PackageLoader("autotune.auditing", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = environment.get_template("page.html")
    return page.render(audit=findings, listed=findings.rows[:MAX_LISTED], say=wording, microseconds=microseconds)


def _sweep_file(every_row: Sequence[Row]) -> str:
    # A sweep stores weights of one size in one layout, so the row with the most headroom decides it.
    layouts = {_weight(row): row.nz for row in reversed(every_row)}
    rows = [row for row in every_row if layouts[_weight(row)] == row.nz]
    left_out = "".join(
        f"# Left out, as weights of its size are in another layout here: {wording.problem_name(row.problem, row.nz)}\n"
        for row in every_row
        if layouts[_weight(row)] != row.nz
    )
    # A table is exported for one chip, so where the clock varied, all shapes take the lowest.
    slowest = {row.problem.chip.name: row.problem.chip for row in sorted(rows, key=lambda r: -r.problem.chip.clock_mhz)}
    specs = {name: json.loads(chip.inline) if chip.inline else chip.spec for name, chip in slowest.items()}
    data: dict[str, Any]
    if len(specs) == 1:
        data = {"chip": next(iter(specs.values())), "shapes": [_shape(row) for row in rows]}
    else:
        data = {"shapes": [_shape(row) | {"chip": specs[row.problem.chip.name]} for row in rows]}
    return (
        _HEADING
        + left_out
        + yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=120, allow_unicode=True)
    )


def _weight(row: Row) -> tuple[Any, ...]:
    """Names a row's weight as the sweep will, whatever the clock that the row ran at."""
    return weight_of(replace(row.problem, chip=replace(row.problem.chip, inline="")))


def _shape(row: Row) -> dict[str, Any]:
    problem = row.problem
    shape: dict[str, Any] = {name: getattr(problem, name) for name in SIZES[:3]} | {"dtype": problem.dtype_label}
    for name, value in problem.to_dict().items():  # only what a sweep would not take by itself
        if name not in ("chip", *shape) and getattr(make_problem(chip=problem.chip, **shape), name) != value:
            shape[name] = value
    shape |= {"target": row.tune_for} | ({"space": {"layout": "nz"}} if row.nz else {})
    if row.tune_for == row.target != cann.TARGET.name:  # so that the sweep hands out nothing slower than was promised
        shape["baseline"] = {"kernel": row.kernel, **(row.config or {})}
    return shape | ({"op": row.op} if row.op else {}) | {"calls": row.calls, "profiled_us": round(row.profiled_us, 3)}
