"""A kernel is a name for some fixed settings of the main loop, plus its rules. A target is a code base's kernels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ascend_kernels.columns import Columns, UnboundError
from ascend_kernels.config import FIELDS, Config, decode, encode, to_records
from ascend_kernels.field import LADDER, Derivation, Value
from ascend_kernels.problem import Problem
from ascend_kernels.rule import LEGAL, Hazard, Rule, equal, explain, first_broken
from ascend_kernels.rules.hardware import HARDWARE_RULES
from hwmodel.support.compiled import Ints, Record
from hwmodel.support.errors import InputError

__all__ = ["KERNEL_SETTING", "LADDER", "Kernel", "Lacks", "Proposal", "ReadTilings", "Refusal", "Target", "TilingRows"]

KERNEL_SETTING = "kernel setting"  # the name of the rules that hold a kernel to what it fixes


@dataclass(frozen=True)
class Lacks:
    """A refusal that lists what the problem needs and the kernel does not have."""

    things: tuple[str, ...]
    inputs: bool = False  # whether the format of the inputs is among them

    def __str__(self) -> str:
        return f"it has {', '.join(f'no {thing}' for thing in self.things)}"


Refusal = Lacks | str | None  # why a kind of problem cannot run, at any m; None if it can


@dataclass(frozen=True)
class _Constant:
    code: int

    def __call__(self, p: Problem, c: Record) -> Ints:
        return self.code


_NEUTRAL: dict[str, Derivation] = {
    name: each.neutral if callable(each.neutral) else _Constant(each.neutral)
    for name, each in FIELDS.items()
    if each.neutral is not None
}


@dataclass(frozen=True, eq=False)
class Kernel:
    """A field is tuned, fixed, or else held at its neutral value."""

    name: str
    target: str
    tunes: Mapping[str, Sequence[Value] | None]  # the values that a search tries; `rules` say which others are legal
    fixed: Mapping[str, Value | Derivation] = field(default_factory=dict)  # a value, or a function that gives codes
    own_rules: Sequence[Rule] = ()  # beyond those of the hardware
    hazards: Sequence[Hazard] = ()  # not illegal, but flagged
    refusal: Callable[[Problem], Refusal] = lambda problem: None
    vendor_tiling: Callable[[Problem], Config | None] = lambda problem: None  # tuned fields; None where it declines
    nz_tiling: Callable[[Problem], Config | None] | None = None  # in its place, where the user's weights are NZ
    baseline_note: str = ""  # what the baseline is, where the vendor's choice is not known exactly
    tiling_data: Callable[[Problem, Config], dict[str, Any]] = lambda problem, config: {}  # in the target's own names
    unread_fields: Sequence[str] = ()  # of the tiling data: the kernel ignores them, so a stored value may differ
    retilable: Callable[[Problem], bool] = lambda problem: (
        True
    )  # whether it can be given any tiling but its own, at any m
    executable: Callable[[Problem], str] | None = None
    rounding: str | None = None  # of tf32 inputs, where it is built in

    @property
    def reads_nz(self) -> bool:
        """Whether it can take weights in the NZ layout."""
        searched = self.tunes.get("layout") or ()
        return "nz" in (*searched, self.fixed.get("layout")) or ("layout" in self.tunes and not searched)

    @cached_property
    def derived(self) -> dict[str, Derivation]:
        """How each field is filled in when it is not given."""
        return _NEUTRAL | {
            name: value if callable(value) else _Constant(FIELDS[name].encode(value))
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
        wanted = FIELDS[name].decode(setting.code) if isinstance(setting, _Constant) else "{limit}"
        message = f"{self.name} runs with {name} {wanted}, not {{{name}}}"
        return Rule(KERNEL_SETTING, message, lambda p, c: (getattr(c, name), setting(p, c)), equal)

    def records(self, problem: Problem, codes: Mapping[str, Ints], count: int) -> np.ndarray:
        """Makes `count` CONFIG records from the codes of some fields, and fills in the others. They may be illegal."""
        with np.errstate(all="ignore"):  # an illegal tile may divide by zero
            return Columns(problem, codes, self.derived).records(count)

    def complete(self, problem: Problem, settings: Mapping[str, Any]) -> Config:
        """Makes a whole config from some of its fields, such as those that an earlier release stored."""
        try:
            return decode(self.records(problem, {n: np.array([code]) for n, code in encode(settings).items()}, 1)[0])
        except UnboundError as error:
            raise InputError(str(error)) from None

    def tiler(self, nz: bool) -> Callable[[Problem], Config | None]:
        """Gives the vendor's tiler. `nz` says that the user's weights have the NZ layout."""
        if nz and self.nz_tiling:
            return self.nz_tiling
        if nz and "nz" in (self.tunes.get("layout") or ()):  # the same tile serves either layout
            return lambda problem: (tiling := self.vendor_tiling(problem)) and {**tiling, "layout": "nz"}
        return self.vendor_tiling

    def default(self, problem: Problem, nz: bool = False) -> Config | None:
        """The vendor's own tiling, which may be illegal."""
        settings = self.tiler(nz)(problem)
        return None if settings is None else self.complete(problem, settings)

    def as_run(self, problem: Problem) -> Problem:
        """Gives the problem with the kernel's own rounding of tf32 inputs, if it has one."""
        return replace(problem, rounding=self.rounding) if self.rounding and problem.dtype == "tf32" else problem

    def legal(self, problem: Problem, records: np.ndarray) -> np.ndarray:
        """A mask over configs, or for one config over a column of sizes."""
        return first_broken(self.rules, problem, records) == LEGAL

    def broken_rules(self, problem: Problem, config: Config) -> list[str]:
        return explain(self.rules, problem, to_records(config))

    def met_hazards(self, problem: Problem, config: Config) -> list[str]:
        return explain(self.hazards, problem, to_records(config))


class ReadTilings(NamedTuple):
    """What rows in a target's own field names mean for one of its kernels. Each column covers all rows."""

    kernel: Kernel
    chosen: np.ndarray  # a mask of the rows that name this kernel
    codes: Mapping[str, np.ndarray]  # of the config fields that the rows give
    reasons: np.ndarray  # why a row is no config at all; "" for the others, which the kernel's rules then judge


@dataclass(frozen=True)
class TilingRows:
    """How to read tilings that are written in a target's own field names."""

    marker: str  # the field whose presence tells that a row is of this kind
    fields: Sequence[str]
    read: Callable[[Problem, Mapping[str, np.ndarray]], list[ReadTilings]]


@dataclass(frozen=True)
class Target:
    """A code base. A kernel is known by its target and its name."""

    name: str
    kernels: tuple[Kernel, ...]
    tiled_at_run_time: bool = False  # whether one build of a kernel takes any tiling
    default_is: str = "the vendor's default"  # what a gain is over, where the default has one of its kernels
    by_default: bool = True  # whether a search may take it where the user names no target
    refusal: Callable[[Problem], Refusal] = lambda problem: None  # a reason that holds for all its kernels
    unknown_default: Callable[[Problem], str | None] = lambda problem: None  # why we cannot say what runs untuned
    caveats: Callable[[Problem], list[str]] = lambda problem: []  # what may keep a tuned config from being used
    tiling_rows: TilingRows | None = None

    def accepting(self, problem: Problem) -> tuple[Kernel, ...]:
        return () if self.refusal(problem) else tuple(each for each in self.kernels if each.refusal(problem) is None)


class Proposal(NamedTuple):
    """One whole config, in the user's words, with the kernel that runs it."""

    kernel: Kernel
    config: Config

    @property
    def key(self) -> tuple[Any, ...]:
        return (self.kernel.target, self.kernel.name, *sorted(self.config.items()))
