"""The kernels that each code base really has. A new target is a module with a TARGET, listed in _CODE_BASES."""

from collections.abc import Sequence

from ascend_kernels.kernel import Kernel, Lacks, Refusal, Target
from ascend_kernels.problem import Problem
from ascend_kernels.targets import ascendc, cann, cann_samples, catlass, pypto
from ascend_kernels.targets.generic import GENERIC
from hwmodel.support.errors import InputError, unknown
from hwmodel.support.parsing import one_of, squash

__all__ = [
    "ANY",
    "GENERIC",
    "TARGETS",
    "default_target",
    "find_kernel",
    "find_target",
    "kernels_for",
    "kernels_meant",
    "kernels_named",
]

# In the order in which they become the default.
_CODE_BASES = (cann_samples.TARGET, catlass.TARGET, pypto.TARGET, ascendc.TARGET, cann.TARGET)
ANY = Target("any", (*(kernel for target in _CODE_BASES if target.by_default for kernel in target.kernels), GENERIC))
TARGETS = {target.name: target for target in (*_CODE_BASES, ANY)}


def default_target(problem: Problem) -> str:
    """Names the first target with a kernel for the problem."""
    return next((each.name for each in _CODE_BASES if each.by_default and each.accepting(problem)), ANY.name)


def find_target(name: str) -> Target:
    return TARGETS[one_of("target", name, TARGETS)]


def kernels_for(problem: Problem, target: str | None = None) -> tuple[Kernel, ...]:
    """Gives the target's kernels that accept the problem."""
    found = find_target(target or default_target(problem))
    if kernels := found.accepting(problem):
        return kernels
    reason = found.refusal(problem) or _nearest_refusal(problem, found.kernels)
    raise InputError(f"{found.name} has no kernel for this problem: {reason}; try target {default_target(problem)}")


def kernels_named(problem: Problem, name: str, target: str | None = None) -> tuple[Kernel, ...]:
    """Gives the kernels of this name that accept the problem. Under `any`, there may be several."""
    homes = [find_target(target)] if target else [ANY, *(each for each in _CODE_BASES if not each.by_default)]
    accepting = [kernel for home in homes for kernel in home.accepting(problem)]
    if found := tuple(kernel for kernel in accepting if squash(kernel.name) == squash(name)):
        return found
    for home in homes:
        if named := [kernel for kernel in home.kernels if squash(kernel.name) == squash(name)]:
            reason = home.refusal(problem) or _nearest_refusal(problem, named)
            raise InputError(f"kernel {named[0].name} cannot run this problem: {reason}")
    known = dict.fromkeys(kernel.name for kernel in accepting or homes[0].kernels)
    raise unknown(f"{target} kernel" if target else "kernel", name, known)


def find_kernel(problem: Problem, name: str, target: str | None = None) -> Kernel:
    """Gives the first of `kernels_named`, which is the only one if `target` is a code base."""
    return kernels_named(problem, name, target)[0]


def kernels_meant(problem: Problem, name: str | None, target: str | None) -> tuple[Kernel, ...]:
    """Gives the kernels that a user's config may be for. One that names neither is for the chip itself."""
    if name:
        return (find_kernel(problem, str(name), target),)
    return (GENERIC,) if find_target(target or ANY.name) is ANY else kernels_for(problem, target)


def _nearest_refusal(problem: Problem, kernels: Sequence[Kernel]) -> Refusal:
    """Gives the refusal of the kernel that lacks least, among those that take the inputs' format if any does."""

    def distance(refusal: Refusal) -> tuple[bool, int]:
        return (refusal.inputs, len(refusal.things)) if isinstance(refusal, Lacks) else (False, 1)

    return min((kernel.refusal(problem) for kernel in kernels), key=distance)
