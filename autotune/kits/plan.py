"""A kit's plan: for each shape of a sweep, the defaults and a shortlist, as plain data for the runner."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ascend_kernels.batch import Batch
from ascend_kernels.config import FIELDS
from ascend_kernels.kernel import Kernel, Proposal
from ascend_kernels.problem import PROBLEM_FIELDS, Problem
from autotune.evaluators import pytorch
from autotune.evaluators.base import Evaluator, Outcome
from autotune.evaluators.command import CommandLines
from autotune.evaluators.devices import REPEATS, TIMEOUT_SECONDS
from autotune.evaluators.named import COMMAND, TORCH
from autotune.evaluators.portable.results import CANDIDATE
from autotune.evaluators.portable.runner import RIVAL, SAFE_CONTENDER, UNSAFE_CONTENDER
from autotune.files.fingerprint import digest
from autotune.options import SearchOptions
from autotune.samplers.traits import SIDES
from autotune.shortlisting import distinct_in, promising
from autotune.sweeps.assignments import make_assignments
from autotune.sweeps.job import Job
from autotune.sweeps.ranges.searches import anchors
from autotune.tuning.measurements import UNTUNED_COLUMN
from autotune.tuning.search import Search
from hwmodel.support.errors import InputError, NoConfigError, unknown

FORMAT = 1
Data = dict[str, Any]


class _Elsewhere(Evaluator):
    """Stands for the evaluator that the kit will run, of which this machine need have no part."""

    takes_extras = False

    def __init__(self, options: SearchOptions):
        if options.evaluator not in (COMMAND, TORCH):
            raise unknown("evaluator for a kit", options.evaluator, (COMMAND, TORCH))
        if (options.evaluator == COMMAND) != bool(options.command) or (options.build_command and not options.command):
            raise InputError("a kit needs either --command, with any --build-command, or --evaluator torch")
        self.lines = CommandLines(options) if options.command else None
        self.receives = self.lines.receives if self.lines else None

    def evaluate(self, problem: Problem, proposals: Sequence[Proposal]) -> Iterator[tuple[int, Outcome]]:
        raise NotImplementedError("only the kit's runner measures")

    def runnable(self, problem: Problem, kernels: Sequence[Kernel]) -> tuple[Kernel, ...]:
        return tuple(kernels) if self.lines else pytorch.runnable_in_torch(problem, kernels)

    def run_key(self, problem: Problem, proposal: Proposal) -> Hashable:
        return super().run_key(problem, proposal) if self.lines else tuple(pytorch.script_arguments(problem, proposal))


def make_plan(job: Job, options: SearchOptions, top: int) -> tuple[Data, list[str]]:
    """Gives the plan, and notes on the shapes that it leaves out. `options` say how the kit measures."""
    evaluator = _Elsewhere(options)
    if any(each.options.evaluator != SearchOptions().evaluator for each in job.shapes):
        raise InputError("the sweep names an evaluator of its own; remove it, since the kit does the measuring")
    shapes, notes, lines = [], [], evaluator.lines
    for assignment in make_assignments(job):
        for m in sorted(
            {
                *assignment.listed,
                *(anchors(assignment.low, assignment.high) if assignment.low < assignment.high else ()),
            }
        ):
            search = Search(assignment.problem.with_sizes(m=m), replace(assignment.options, evaluator=evaluator))
            try:
                shapes.append(_shape(search, lines, top))
            except NoConfigError as error:
                notes.append(f"Left out: {error}.")
    if not shapes:
        raise NoConfigError(f"the kit would be empty. {notes[0]}")
    if lines and (unfilled := [name for name in "mkn" if name not in lines.names and _differ(shapes, name)]):
        notes.append(f"The shapes differ in {' and '.join(unfilled)}, which the command does not receive.")
    plan = {
        "format": FORMAT,
        "command": lines.command.words if lines else [],
        "build_command": lines.build.words if lines and lines.build else None,
        "builds_into_folder": bool(lines and lines.builds_into_folder),
        "repeats": options.repeats or REPEATS,
        "timeout": options.timeout or TIMEOUT_SECONDS,
        "columns": [*PROBLEM_FIELDS, "target", "kernel", *FIELDS, *[UNTUNED_COLUMN] * (not lines)],
        "shapes": shapes,
    }
    return plan, notes


def _differ(shapes: Sequence[Data], size: str) -> bool:
    return len({each["cells"][size] for each in shapes}) > 1


def _shape(search: Search, lines: CommandLines | None, top: int) -> Data:
    problem, (contenders, _) = search.problem, search.first_trials()
    is_unsafe = Batch.of(problem, contenders, search.settings.offered).has_grave_hazard()
    roles = [UNSAFE_CONTENDER if each else SAFE_CONTENDER for each in is_unsafe]
    rivals = _rivals(search, contenders, top)
    if not rivals:
        raise NoConfigError(f"there is nothing to compare with the default for {problem}")
    words = lines and [lines.command.words, lines.build and lines.build.words]

    def candidate(name: str, role: str, cells: Data, arguments: list[str] | None) -> Data:
        label = "c" + digest([problem.to_dict(), cells, words, arguments])  # a spreadsheet must not see a number
        return {CANDIDATE: label, "name": name, "role": role, "cells": cells} | (
            {} if lines else {"arguments": arguments}
        )

    def of_config(proposal: Proposal, role: str) -> Data:
        kernel, config = proposal
        name, cells = "{base_m}x{base_n}x{base_k}".format_map(config), {"target": kernel.target, "kernel": kernel.name}
        return candidate(name, role, cells | config, None if lines else pytorch.script_arguments(problem, proposal))

    candidates = [*map(of_config, contenders, roles), *(of_config(each, RIVAL) for each in rivals)]
    shape: Data = {"name": f"{problem} on {problem.chip.name}", "cells": problem.to_dict(), "candidates": candidates}
    if not lines:
        layout = rivals[0].config["layout"]
        arguments = pytorch.untuned_arguments(problem, layout)
        untuned = candidate("untuned", SAFE_CONTENDER, {"target": search.target, UNTUNED_COLUMN: True}, arguments)
        candidates[:0] = [] if contenders else [untuned]
        slow = pytorch.script_arguments(problem, pytorch.slow_control(problem, layout))
        shape["control"] = candidate("the control", RIVAL, {"target": search.target}, slow) | {"untuned": untuned}
    return shape


def _rivals(search: Search, contenders: Sequence[Proposal], top: int) -> list[Proposal]:
    """Takes configs of different tiles first, and only then others that the evaluator can tell apart."""
    received = search.evaluator.receives
    sides = [name for name in SIDES if received is None or name in received]
    batch = promising(search, search.told_apart(search.space), sides, top + len(contenders))
    seen, rivals = {search.evaluator.run_key(search.problem, each) for each in contenders}, list[Proposal]()
    ordered = distinct_in(batch, sides).join(batch)
    for proposal in map(ordered.proposal, range(len(ordered))):
        if (key := search.evaluator.run_key(search.problem, proposal)) not in seen:
            seen.add(key)
            rivals.append(proposal)
        if len(rivals) == top:
            break
    return rivals
