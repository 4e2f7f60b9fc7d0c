"""A kernel is a name for some fixed settings of the main loop, plus its rules. A target is a code base's kernels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ascend_kernels.columns import Columns, Derivation, UnboundError
from ascend_kernels.config import FIELDS, Config, Value, decode, encode, to_records
from ascend_kernels.problem import Problem
from ascend_kernels.rule import LEGAL, Rule, equal, explain, first_broken
from ascend_kernels.rules.hardware import HARDWARE_RULES
from hwmodel.support.compiled import Ints
from hwmodel.support.errors import InputError

KERNEL_SETTING = "kernel setting"  # the name of the rules that hold a kernel to what it fixes
LADDER = None  # in `Kernel.tunes`: the search space works out this field's values from the problem
UNVARIED = ()  # in `Kernel.tunes`: any value may be set, but a search tries only the neutral one


@dataclass(frozen=True)
class SameAs:
    """Ties one field to another."""

    name: str

    def __call__(self, p: Problem, c: Columns) -> Ints:
        return getattr(c, self.name)


@dataclass(frozen=True)
class Constant:
    code: int

    def __call__(self, p: Problem, c: Columns) -> Ints:
        return self.code


NEUTRAL: dict[str, Derivation] = {
    **{name: Constant(entry.neutral) for name, entry in FIELDS.items() if entry.neutral is not None},
    "cores": lambda p, c: p.chip.cores,
    "k_l1_a": SameAs("base_k"),
    "k_l1_b": SameAs("k_l1_a"),
    "scale_k_l1": lambda p, c: np.maximum(c.k_l1_a, c.k_l1_b) if p.format.mx else 0,
}


@dataclass(frozen=True, eq=False)
class Kernel:
    """A field is tuned, fixed, or else held at its neutral value."""

    name: str
    target: str
    tunes: Mapping[str, Sequence[Value] | None]  # the values that a search tries; `rules` say which others are legal
    fixed: Mapping[str, Value | Derivation] = field(default_factory=dict)  # a value, or a function that gives codes
    own_rules: Sequence[Rule] = ()  # beyond those of the hardware
    hazards: Sequence[Rule] = ()  # not illegal, but flagged
    refusal: Callable[[Problem], str | None] = lambda problem: None  # why it cannot run this kind of problem, at any m
    vendor_tiling: Callable[[Problem], Config | None] = lambda problem: None  # tuned fields; None where it declines
    baseline_note: str = ""  # what the baseline is, where the vendor's choice is not known exactly
    tiling_data: Callable[[Problem, Config], dict[str, Any]] = lambda problem, config: {}  # in the target's own names
    executable: Callable[[Problem], str] | None = None

    @cached_property
    def derived(self) -> dict[str, Derivation]:
        """How each field is filled in when it is not given."""
        return NEUTRAL | {
            name: value if callable(value) else Constant(FIELDS[name].encode(value))
            for name, value in self.fixed.items()
        }

    @cached_property
    def setting_rules(self) -> dict[str, Rule]:
        """For each field that is not tuned: a config has the value that this kernel gives it."""
        return {name: self._setting_rule(name) for name in FIELDS if name not in self.tunes}

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return (*self.setting_rules.values(), *HARDWARE_RULES, *self.own_rules)

    def _setting_rule(self, name: str) -> Rule:
        setting = self.derived[name]
        wanted = FIELDS[name].decode(setting.code) if isinstance(setting, Constant) else "{limit}"
        message = f"{self.name} runs with {name} {wanted}, not {{{name}}}"
        return Rule(KERNEL_SETTING, message, lambda p, c: (getattr(c, name), setting(p, c)), equal)

    def complete(self, problem: Problem, settings: Mapping[str, Any]) -> Config:
        """A whole config from some of its fields. It may be illegal."""
        codes = {name: np.array([code]) for name, code in encode(settings).items()}
        try:
            with np.errstate(all="ignore"):
                return decode(Columns(problem, codes, self.derived).records(1)[0])
        except UnboundError as error:
            raise InputError(str(error)) from None

    def default(self, problem: Problem) -> Config | None:
        """The vendor's own tiling, which may be illegal."""
        settings = self.vendor_tiling(problem)
        return None if settings is None else self.complete(problem, settings)

    def legal(self, problem: Problem, records: np.ndarray) -> np.ndarray:
        """A mask over configs, or for one config over a column of sizes."""
        return first_broken(self.rules, problem, records) == LEGAL

    def broken_rules(self, problem: Problem, config: Config) -> list[str]:
        return explain(self.rules, problem, to_records(config))

    def met_hazards(self, problem: Problem, config: Config) -> list[str]:
        return explain(self.hazards, problem, to_records(config))


class Proposal(NamedTuple):
    """One whole config, in the user's words, with the kernel that runs it."""

    kernel: Kernel
    config: Config

    @property
    def key(self) -> tuple[Any, ...]:
        return (self.kernel.target, self.kernel.name, *sorted(self.config.items()))
