"""Building blocks for what a kernel accepts: kinds of problem, and values of its tuned fields."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from ascend_kernels.config import FIELDS, NZ
from ascend_kernels.emit.memory_map import row_granule
from ascend_kernels.field import Value
from ascend_kernels.kernel import KERNEL_SETTING, Lacks, Refusal
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.rule import Rule, multiple_of
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Ints, Record

BIASES = ("fp32 bias", "fp16 bias", "bf16 bias", "int32 bias")
SCALES = ("tensor scale", "channel scale")


@dataclass(frozen=True)
class Accepts:
    """A `Kernel.refusal`: it lists what a problem needs and the kernel lacks."""

    types: Mapping[str, Collection[str] | None]  # the outputs of each input format; None for all that the chip has
    families: Collection[str] = ("950", "910b")
    features: Collection[str] = ()  # names from `needs`

    def __call__(self, problem: Problem) -> Refusal:
        lacking = [] if problem.chip.family in self.families else [f"build for {problem.chip.name}"]
        if problem.dtype not in self.types:
            lacking.append(f"{problem.dtype} inputs")
        elif (outputs := self.types[problem.dtype]) is not None and problem.out_dtype not in outputs:
            lacking.append(f"{problem.out_dtype} output")
        lacking += [name for name in needs(problem) if name not in self.features]
        return Lacks(tuple(lacking), inputs=problem.dtype not in self.types) if lacking else None


def without_transposed_a(refusal: Callable[[Problem], Refusal]) -> Callable[[Problem], Refusal]:
    """Makes a refusal that also turns down a transposed A."""
    return lambda problem: refusal(problem) or (Lacks(("transposed A",)) if problem.trans_a else None)


def grouped_refusal(accepts: Accepts) -> Callable[[Problem], Refusal]:
    """Makes the refusal of a kernel that is for grouped problems alone."""
    with_groups = replace(accepts, features=(*accepts.features, "groups"))

    def refusal(problem: Problem) -> Refusal:
        lacks = with_groups(problem)
        return lacks if problem.groups > 1 else lacks or Lacks(("form without groups",), inputs=True)

    return refusal


def needs(problem: Problem) -> list[str]:
    """What a problem asks for beyond one plain product."""
    asked = {
        "mixed formats": problem.dtype_b != problem.dtype and not problem.widens_b,
        f"{problem.dtype_b} weights": problem.widens_b,
        "batch": problem.batch != 1,
        "groups": problem.groups != 1,
        f"{problem.bias_dtype} bias": problem.bias,
        "relu": problem.relu,
        _scale_name(problem): problem.scale != "none",
        f"{problem.epilogue} epilogue": problem.epilogue != "none",
        "rounding away": problem.rounding == "away",
    }
    return [name for name, wanted in asked.items() if wanted]


def _scale_name(problem: Problem) -> str:
    if problem.weight_only:
        return f"{problem.scale} scale of the weights"
    return f"{problem.scale} scale" + " on the vector cores" * (problem.dequantises and problem.scale != "token")


def only(name: str, *values: Value, rule: str = KERNEL_SETTING) -> Rule:
    """A tuned field takes no other values, whatever a user sets."""
    codes = [FIELDS[name].encode(value) for value in values]
    message = f"{name} is {{{name}}}, and this kernel has only {', '.join(map(str, values))}"
    return Rule(
        rule, message, lambda p, c: (getattr(c, name), 0), lambda code, _: reduce(or_, (code == each for each in codes))
    )


def whole_steps(name: str, rule: str) -> Rule:
    """The target counts an L1 chunk in steps of base_k."""
    message = name + " is {value}, not a whole number of steps of base_k {limit}"
    return Rule(rule, message, lambda p, c: (getattr(c, name), c.base_k), multiple_of)


def nested_chunks(rule: str, *, unless_all_of_k: bool = False) -> Rule:
    """The operand with the shorter chunk streams through the other's in whole chunks."""

    def check(p: Problem, c: Record) -> tuple[Ints, Ints]:
        longer, shorter = np.maximum(c.k_l1_a, c.k_l1_b), np.minimum(c.k_l1_a, c.k_l1_b)
        return longer, np.where(longer >= p.k, 1, shorter) if unless_all_of_k else shorter

    return Rule(rule, "one L1 chunk is {value}, not a multiple of the other, {limit}", check, multiple_of)


def whole_blocks(rule: str, *names: str) -> list[Rule]:
    """These fields are multiples of 16 values and of 32 bytes."""

    def aligned(name: str) -> Rule:
        message = name + " is {value}, not a multiple of {limit}"
        return Rule(rule, message, lambda p, c: (getattr(c, name), block(p)), multiple_of)

    return [aligned(name) for name in names]


def block(problem: Problem) -> int:
    return max(FRACTAL, problem.format.c0)


def tile_granules(problem: Problem) -> tuple[int, int]:
    """The multiples in which the hardware takes base_m and base_n."""
    shape = shape_of(problem)
    return row_granule(shape, shape.a_k_major), row_granule(shape, shape.b_k_major)


def unpadded_nz(rule: str) -> Rule:
    """For targets that take NZ weights only where they need no padding."""

    def check(p: Problem, c: Record) -> tuple[Ints, Ints]:
        inner, outer = (p.k, p.n) if p.trans_b else (p.n, p.k)
        return (c.layout == NZ) & ((inner % p.format.c0 != 0) | (outer % FRACTAL != 0)), 0

    return Rule(rule, "NZ weights must fill whole blocks of 16 rows and 32 bytes, and k {k} and n {n} do not", check)
