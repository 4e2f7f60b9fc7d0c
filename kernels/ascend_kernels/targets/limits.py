"""Building blocks for what a kernel accepts: kinds of problem, and values of its tuned fields."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_

from ascend_kernels.config import FIELDS, Value
from ascend_kernels.problem import Problem
from ascend_kernels.rule import Rule, multiple_of


@dataclass(frozen=True)
class Accepts:
    """A `Kernel.refusal`: it lists what a problem needs and the kernel lacks."""

    types: Mapping[str, Collection[str] | None]  # the outputs of each input format; None for all that the chip has
    families: Collection[str] = ("950", "910b")
    features: Collection[str] = ()  # names from `needs`
    requires: Collection[str] = ()  # features that it cannot run without

    def __call__(self, problem: Problem) -> str | None:
        lacking = [] if problem.chip.family in self.families else [f"no build for {problem.chip.name}"]
        if problem.dtype not in self.types:
            lacking.append(f"no {problem.dtype} inputs")
        elif (outputs := self.types[problem.dtype]) is not None and problem.out_dtype not in outputs:
            lacking.append(f"no {problem.out_dtype} output")
        needed = needs(problem)
        lacking += [f"no {name}" for name in needed if name not in self.features and name not in self.requires]
        lacking += [f"no form without {name}" for name in self.requires if name not in needed]
        return f"it has {', '.join(lacking)}" if lacking else None


def needs(problem: Problem) -> list[str]:
    """What a problem asks for beyond one plain product."""
    asked = {
        "mixed formats": problem.dtype_b != problem.dtype,
        "batch": problem.batch != 1,
        "bias": problem.bias,
        "relu": problem.relu,
        f"{problem.scale} scale": problem.scale != "none",
        f"{problem.epilogue} epilogue": problem.epilogue != "none",
        "rounding away": problem.rounding == "away",
    }
    return [name for name, wanted in asked.items() if wanted]


def only(name: str, *values: Value, rule: str = "kernel setting") -> Rule:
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
