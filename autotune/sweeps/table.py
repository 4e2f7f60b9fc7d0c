"""Puts sections together as the data of table.json."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from statistics import fmean
from typing import Any

import numpy as np

from ascend_kernels.problem import PROBLEM_FIELDS, Problem, make_problem
from ascend_kernels.problem_types import SCHEMES
from autotune.sweeps.assignments import Assignment, weight_of
from autotune.sweeps.entries import joined_entries
from autotune.sweeps.fingerprints import job_fingerprint, model_fingerprint
from autotune.sweeps.job import Job
from autotune.sweeps.profiled import settled_caveats, with_profile
from autotune.sweeps.ranges.default_intervals import joined_defaults
from autotune.sweeps.ranges.fill import Done, Outcomes, Section, curve_of
from autotune.table import FORMAT_VERSION
from autotune.table.sources import MEASURED
from hwmodel.chips.chip import short_names
from hwmodel.chips.chip_file import altered_capacities, hardware_data
from hwmodel.formats import FORMAT_SPELLINGS
from hwmodel.support.parsing import squash

_CANDIDATES_PER_KERNEL = 16
_BASIC = ("m", "k", "n", "dtype", "chip")
_FORMATS = ("dtype", "dtype_b", "out_dtype", "bias_dtype")
_FLAG_WORDS = {"true": True, "1": True, "false": False, "0": False}


def in_one_layout(outcomes: Outcomes) -> Outcomes:
    """Of a weight that was tuned in both layouts, NZ only if it covers as much, is faster and adds no hazard."""
    tries: dict[Any, dict[str, list[Section | str]]] = {}
    for assignment, section in outcomes:
        if assignment.layout:
            tries.setdefault(weight_of(assignment.problem), {}).setdefault(assignment.layout, []).append(section)
    chosen = {weight: "nz" if _is_better(own["nz"], own["nd"]) else "nd" for weight, own in tries.items()}
    return [
        (assignment, section)
        for assignment, section in outcomes
        if assignment.layout in (None, chosen.get(weight_of(assignment.problem)))
    ]


def _is_better(packed: Sequence[Any], plain: Sequence[Any]) -> bool:
    faults = [sum(isinstance(each, str) or bool(each["gaps"]) for each in sections) for sections in (packed, plain)]
    if any(faults):
        return faults[0] < faults[1]
    ratios = []
    for nz, nd in zip(packed, plain, strict=True):
        if not set(nz["hazards"]) <= set(nd["hazards"]):
            return False
        if all(each["source"] == MEASURED for each in (*nz["entries"], *nd["entries"])):
            ratios.append(nz["entries"][0]["time_us"][0] / nd["entries"][0]["time_us"][0])
        else:
            (m, nz_us, _), nd_curve = curve_of(nz), curve_of(nd)[:2]
            ratios.append(float(np.mean(nz_us / np.interp(m, *nd_curve))))
    return fmean(ratios) < 1


def table_data(job: Job, done: Done, failures: list[dict[str, str]], max_kernels: Any) -> dict[str, Any]:
    groups: dict[Any, list[tuple[Assignment, Section]]] = {}
    for assignment, section in done:
        groups.setdefault(assignment.group, []).append((assignment, section))
    problems = [shape.problem for shape in job.shapes]  # a dtype whose shapes failed must still be told apart
    notes = (
        note for assignment, section in done for note in section["notes"] if note not in settled_caveats(assignment)
    )
    return {
        "format_version": FORMAT_VERSION,
        "complete": not failures,
        "failures": failures,
        "model": job.model,
        "notes": list(dict.fromkeys([*job.notes, *notes])),
        "model_fingerprint": model_fingerprint(),
        "job_fingerprint": job_fingerprint(job),
        "dtypes": list(dict.fromkeys(each.dtype_label for each in problems)),
        "chips": list(dict.fromkeys(each.chip.spec for each in problems)),
        "loss": _loss(section for _, section in done),
        "max_kernels": max_kernels,
        "spellings": _spellings(problems),
        "groups": [_group(own) for own in groups.values()],
    }


def _group(done: Done) -> dict[str, Any]:
    assignment, sections = done[0][0], [section for _, section in done]
    options = {name: value for name, value in assignment.problem.to_dict().items() if name != "m"}
    return {
        "names": list(dict.fromkeys(shape.name for own, _ in done for shape in own.shapes if shape.name)),
        "problem": options,
        "unusual": _unusual(assignment.problem),
        "soc": assignment.problem.chip.name,
        "cores": assignment.problem.chip.cores,
        "altered": altered_capacities(assignment.problem.chip),
        **(
            {"hardware": hardware_data(assignment.problem.chip)}
            if assignment.problem.chip.spec != assignment.problem.chip.name
            else {}
        ),
        "target": assignment.options.target,
        "loss": _loss(sections),
        "candidates": _candidates(sections),
        "defaults": joined_defaults(each for section in sections for each in section["defaults"]),
        "remarks": sorted((each for section in sections for each in section["remarks"]), key=lambda each: each["m"]),
        "entries": joined_entries(with_profile(own, entry) for own, section in done for entry in section["entries"]),
    }


def _candidates(sections: Iterable[Section]) -> list[dict[str, Any]]:
    """The top configs of every kernel, not just of the winner, since mstuner can build only one of them."""
    rankings = [search["kernel_leaders"] for section in sections for search in section["searches"]]
    by_kernel: dict[str, dict[str, Any]] = {}
    for each in filter(None, chain(*zip_longest(*rankings))):
        by_kernel.setdefault(each["kernel"], {})[json.dumps(each)] = each
    return [each for own in by_kernel.values() for each in list(own.values())[:_CANDIDATES_PER_KERNEL]]


def _unusual(problem: Problem) -> list[str]:
    """The options that a lookup has to name, since it would get another value by leaving them out."""
    given = {name: getattr(problem, name) for name in _BASIC}
    for name in (
        "dtype_b",
        "scale",
        "out_dtype",
        "bias",
        "group_rows",
        *PROBLEM_FIELDS,
    ):  # the usual types follow in this order
        if getattr(make_problem(**given), name) != getattr(problem, name):
            given[name] = getattr(problem, name)
    implied = ("bias",) if "bias_dtype" in given else ()
    return [name for name in PROBLEM_FIELDS if name in given and name not in (*_BASIC, *implied)]


def _loss(sections: Iterable[Section]) -> dict[str, Any]:
    """As shares of the fresh search's time. All zero where every entry is a search's own recommendation."""
    audits, over_default = [], [0.0]
    for section in sections:
        audits += section["audits"]
        ends = (end for each in section["entries"] for end in zip(each["time_us"], each["default_us"], strict=True))
        over_default += [time_us / default_us - 1 for time_us, default_us in ends if default_us]
    figures = {
        "mean": fmean([each["loss"] for each in audits] or [0.0]),
        "worst": max((each["loss"] for each in audits), default=0.0),
        "worst_beyond_margin": max((each["loss_beyond_margin"] for each in audits), default=0.0),
        "worst_over_default": max(over_default + [each["over_default"] or 0.0 for each in audits]),
    }
    return {"samples": len(audits)} | {name: round(figure, 5) for name, figure in figures.items()}


def _spellings(problems: Sequence[Problem]) -> dict[str, dict[str, Any]]:
    """For each option of a lookup, the other ways to write the values in this table."""
    spellings: dict[str, dict[str, Any]] = {name: {} for name in (*PROBLEM_FIELDS[3:], "target")}
    for name in _FORMATS:
        used = {getattr(each, name) for each in problems}
        spellings[name] = {spelling: own for spelling, own in FORMAT_SPELLINGS.items() if own in used}
    spellings["dtype"] |= SCHEMES
    spellings["scale"] = {f"per{each.scale}": each.scale for each in problems if each.scale != "none"}
    for name in ("trans_a", "trans_b", "bias", "relu"):
        spellings[name] = _FLAG_WORDS
    socs = dict.fromkeys(each.chip.name for each in problems)
    names = {soc: soc for soc in socs} | {name: soc for name, soc in short_names().items() if soc in socs}
    spellings["chip"] = {squash(name).removeprefix("ascend"): soc for name, soc in names.items()}
    for reserve in dict.fromkeys(each.reserve for each in problems if each.reserve != "none"):
        sizes = (item.split("=") for item in reserve.split())
        short = "".join(f"{name}={size if int(size) % 1024 else f'{int(size) // 1024}k'}" for name, size in sizes)
        spellings["reserve"][short] = reserve
    return spellings
