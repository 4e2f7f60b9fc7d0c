"""The configs to beat: each kernel's vendor tiling, or the user's own."""

from collections.abc import Mapping, Sequence
from typing import Any

from ascend_kernels.config import FIELDS, field_name
from ascend_kernels.kernel import KERNEL_SETTING, Kernel, Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.targets import find_kernel
from autotune.space.settings import Settings
from hwmodel.support.errors import InputError

_FROM_THE_VENDOR = ("base_m", "base_n", "base_k")


def vendor_defaults(problem: Problem, kernels: Sequence[Kernel]) -> list[Proposal]:
    """The vendor's own tiling for each kernel that accepts the shape, where it is legal."""
    tilings = ((kernel, kernel.default(problem)) for kernel in kernels)
    return [Proposal(kernel, c) for kernel, c in tilings if c is not None and not kernel.broken_rules(problem, c)]


def completed(problem: Problem, kernels: Sequence[Kernel], given: Mapping[str, Any]) -> tuple[Proposal, list[str]]:
    """Some fields made into a whole config of the kernel that suits them best, and the rules that it breaks."""
    tries = []
    for kernel in kernels:
        vendor = kernel.default(problem) or {}
        tile = {name: vendor.get(name, 2 * problem.format.c0) for name in _FROM_THE_VENDOR}
        config = kernel.complete(problem, tile | dict(given))
        tries.append((Proposal(kernel, config), kernel.broken_rules(problem, config)))
    return min(tries, key=lambda each: (sum(rule.startswith(KERNEL_SETTING) for rule in each[1]), bool(each[1])))


def users_baseline(
    problem: Problem, target: str, kernels: Sequence[Kernel], settings: Settings, given: Mapping[str, Any]
) -> Proposal:
    extras = {name: given.get(name, first) for name, first in settings.extras[0].items()}
    fields = {field_name(name): value for name, value in given.items() if name not in extras}
    if "kernel" in fields:
        kernels = [find_kernel(problem, fields["kernel"], target)]
    (kernel, config), broken = completed(problem, kernels, {name: fields[name] for name in FIELDS if name in fields})
    if broken:
        raise InputError(f"the baseline is not legal for {problem}: {broken[0]}")
    return Proposal(kernel, config | extras)
