"""`--evaluator torch`: times CANN's operator through PyTorch, in a new process with a bank of one entry each time."""

import sys
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ascend_kernels.kernel import Kernel, Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.targets import cann
from ascend_kernels.targets.cann.bank import bank_line, key_of, operator_of
from autotune.evaluators.base import Outcome, Tried
from autotune.evaluators.devices import DeviceEvaluator
from autotune.evaluators.portable.commands import printed_time
from autotune.evaluators.portable.programs import TrialError
from autotune.evaluators.portable.rounds import ignores_bank
from autotune.files.fingerprint import file_digest, toolkit_identity
from autotune.options import SearchOptions
from hwmodel.support.errors import InputError

SCRIPT = Path(__file__).with_name("time_torch_matmul.py")

# The control is a legal entry that leaves most cores idle.
_SLOW_TILE = {"base_m": 32, "base_n": 32, "base_k": 64}
_SLOW = {
    cann.BASE: {**_SLOW_TILE, "order": "diagonal", "cores": 2},
    cann.QUANT: {**_SLOW_TILE, "order": "blocks:1x1"},
}
_EVICTING_L2S = 2  # operands of this many times L2 pass between two uses of one copy


class TorchEvaluator(DeviceEvaluator):
    takes_extras = False
    checks_output = True

    def __init__(self, options: SearchOptions):
        super().__init__(options)
        if missing := [name for name in ("torch", "torch_npu") if find_spec(name) is None]:
            raise InputError(f"the evaluator torch needs {' and '.join(missing)}, which {sys.executable} cannot import")

    @property
    def identity(self) -> Any:
        return {"torch": file_digest(SCRIPT), "repeats": self.repeats} | toolkit_identity()

    def runnable(self, problem: Problem, kernels: Sequence[Kernel]) -> tuple[Kernel, ...]:
        return runnable_in_torch(problem, kernels)

    def controls(self, problem: Problem, layout: str) -> list[Proposal]:
        return [slow_control(problem, layout)]

    def run_once(self, problem: Problem, proposal: Proposal, device: int | None) -> Outcome:
        if proposal != slow_control(problem, proposal.config["layout"]):
            return self._time(script_arguments(problem, proposal), device)
        untuned_us = self._time(untuned_arguments(problem, proposal.config["layout"]), device).time_us
        try:
            return replace(self._time(script_arguments(problem, proposal), device), untuned_us=untuned_us)
        except TrialError as error:
            return Outcome(reason=str(error), untuned_us=untuned_us)

    def run_untuned(self, problem: Problem, layout: str) -> Outcome:
        return self.once(partial(self._time, untuned_arguments(problem, layout)))

    def run_key(self, problem: Problem, proposal: Proposal) -> Hashable:
        return tuple(script_arguments(problem, proposal))

    def _time(self, arguments: Sequence[str], device: int | None) -> Outcome:
        printed = self.run("PyTorch", [sys.executable, "-P", str(SCRIPT), *arguments], device)
        return Outcome(printed_time("PyTorch", printed), checked=True)

    def tunable(self, kernels: Sequence[Kernel], defaults: Tried) -> tuple[Kernel, ...]:
        control = _control_among(defaults)
        return tuple(kernels) if control and not _is_ignored(control) else ()

    def remarks(self, problem: Problem, trials: Tried) -> list[str]:
        control = _control_among(trials)
        if not control:
            return [f"No entry was tried, since a run without a bank failed: {trials[-1][1].reason}."]
        if not _is_ignored(control):
            return []
        return [
            f"A bank has no effect on {problem}: an entry made to be slow took {control.time_us:.2f} us, against "
            f"{control.untuned_us:.2f} us with none. No further trial was spent on it."
        ]


def runnable_in_torch(problem: Problem, kernels: Sequence[Kernel]) -> tuple[Kernel, ...]:
    """Gives the kernels back if the script can run them on this problem, and refuses otherwise."""
    if any(kernel.target != cann.TARGET.name for kernel in kernels):
        raise InputError("the evaluator torch runs CANN's own operators, so it needs --target cann")
    if problem.format.bits == 16 and problem.out_dtype != problem.dtype:
        raise InputError(f"torch.matmul gives no {problem.out_dtype} output from {problem.dtype} inputs")
    return tuple(kernels)


def slow_control(problem: Problem, layout: str) -> Proposal:
    """Gives an entry so slow that its time shows whether the operator reads the bank for this problem."""
    kernel = cann.TARGET.accepting(problem)[0]
    return Proposal(kernel, kernel.complete(problem, _SLOW[kernel] | {"layout": layout}))


def script_arguments(problem: Problem, proposal: Proposal) -> list[str]:
    """Gives the arguments with which SCRIPT times a config. The operator's own default is timed with no entry."""
    kernel, config = proposal
    arguments, nz = untuned_arguments(problem, config["layout"]), config["layout"] == "nz"
    if config == kernel.default(problem, nz):
        return arguments
    entry = bank_line(operator_of(problem), key_of(problem, nz), kernel.tiling_data(problem, config))
    return [*arguments, "--entry", entry]


def untuned_arguments(p: Problem, layout: str) -> list[str]:
    """Gives the arguments with which SCRIPT times the operator's own tiling."""
    arguments = ["--shape", p.m, p.k, p.n, "--dtype", p.dtype, "--soc", p.chip.name, "--cores", p.chip.cores]
    if p.format.integer:
        arguments += ["--out-dtype", p.out_dtype, "--scale", p.scale]
    if p.bias:
        arguments += ["--bias", p.bias_dtype]
    if p.l2 == "cold":
        arguments += ["--evict-bytes", _EVICTING_L2S * p.chip.l2_bytes]
    flags = {"--trans-a": p.trans_a, "--trans-b": p.trans_b, "--nz": layout == "nz"}
    return [*map(str, arguments), *(flag for flag, wanted in flags.items() if wanted)]


def _control_among(trials: Tried) -> Outcome | None:
    """Gives None where the operator did not run even without a bank."""
    return next((outcome for _, outcome in trials if outcome.untuned_us), None)


def _is_ignored(control: Outcome) -> bool:
    return ignores_bank(control.time_us, control.untuned_us)
