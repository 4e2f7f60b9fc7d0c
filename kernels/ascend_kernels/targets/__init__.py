"""The kernels that each code base really has. To add one, define a Kernel and list it in its target's KERNELS."""

from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import Problem
from ascend_kernels.targets import ascendc, cann_samples, catlass, pypto
from ascend_kernels.targets.cann_samples.structs import packed_tiling
from ascend_kernels.targets.generic import GENERIC
from hwmodel.support.errors import InputError, unknown
from hwmodel.support.parsing import one_of, squash

__all__ = ["GENERIC", "TARGETS", "default_target", "find_kernel", "kernels_for", "packed_tiling"]

_CODE_BASES = {  # in the order in which they become the default
    "cann-samples": cann_samples.KERNELS,
    "catlass": catlass.KERNELS,
    "pypto": pypto.KERNELS,
    "ascendc": ascendc.KERNELS,
}
TARGETS: dict[str, tuple[Kernel, ...]] = _CODE_BASES | {
    "any": (*(kernel for kernels in _CODE_BASES.values() for kernel in kernels), GENERIC)
}


def default_target(problem: Problem) -> str:
    """The first target with a kernel for the problem."""
    return next(name for name, kernels in TARGETS.items() if any(each.refusal(problem) is None for each in kernels))


def kernels_for(problem: Problem, target: str | None = None) -> tuple[Kernel, ...]:
    """The target's kernels that accept the problem."""
    target = default_target(problem) if target is None else one_of("target", target, tuple(TARGETS))
    if kernels := tuple(kernel for kernel in TARGETS[target] if kernel.refusal(problem) is None):
        return kernels
    reasons = _nearest_refusal(problem, TARGETS[target])
    raise InputError(f"{target} has no kernel for this problem: {reasons}; try target {default_target(problem)}")


def find_kernel(problem: Problem, name: str, target: str | None = None) -> Kernel:
    """The kernel of this name that accepts the problem, in the target or else in any."""
    kernels = TARGETS[one_of("target", target or "any", tuple(TARGETS))]
    named = tuple(kernel for kernel in kernels if squash(kernel.name) == squash(name))
    if not named:
        known = dict.fromkeys(kernel.name for kernel in kernels if kernel.refusal(problem) is None)
        raise unknown(f"{target} kernel" if target else "kernel", name, known or {each.name for each in kernels})
    for kernel in named:
        if kernel.refusal(problem) is None:
            return kernel
    raise InputError(f"kernel {named[0].name} cannot run this problem: {_nearest_refusal(problem, named)}")


def _nearest_refusal(problem: Problem, kernels: tuple[Kernel, ...]) -> str:
    """The reason of the kernel that lacks least, and among those the one that got past the chip and the dtype."""
    reasons = [str(kernel.refusal(problem)) for kernel in kernels]
    return min(reasons, key=lambda reason: (f"no {problem.dtype} inputs" in reason, reason.count(",")))
