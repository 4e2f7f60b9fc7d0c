"""What a user narrows the space to: `--set`, `space:`, their own rules and their own parameters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.columns import Columns, Readable, UnboundError
from ascend_kernels.config import FIELD_SPELLINGS, FIELDS, NZ, Config, field_name
from ascend_kernels.emit.tile_grid import reorders_sums
from ascend_kernels.kernel import Kernel
from ascend_kernels.labels import places_by
from ascend_kernels.problem import PROBLEM_FIELDS, Problem
from ascend_kernels.rule import Rule, rule
from ascend_kernels.targets import kernels_for, kernels_named
from autotune.files.plugins import resolve
from hwmodel.support.compiled import Ints, Record
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import squash

MAX_VALUES = 4096  # of one parameter, and of all extra parameters crossed
KERNEL = "kernel"  # the column in which users' rules find the name of the kernel
EXTRA = "extra"  # the axis whose codes index `Settings.extras`
# Of leaderboards and summaries, beside the times.
_RESULT_COLUMNS = (
    *("name", "soc", "target", "legal", "reason", "source", "checked", "trial", "calls", "leaderboard", "error"),
    *("gain", "gain_low", "gain_high", "gain_over", "margin", "uncalibrated", "hazards", "reorders_sums"),
    *("allowed", "admitted", "vendor_tiling", "default", "default_kernel", "recommended", "worth_measuring"),
    "untuned",
)


@rule("deterministic", "algorithm {algorithm} with shuffle_k {shuffle_k} changes the order of summation")
def _sums_in_order(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return reorders_sums(c), 0


@dataclass(frozen=True)
class Settings:
    offered: tuple[Kernel, ...]  # the target's kernels for the problem, which every batch of one search indexes
    kernels: tuple[Kernel, ...]  # those of them that may be used
    codes: Mapping[str, Sequence[int]] = field(default_factory=dict)  # the values allowed, for the fields that are set
    extras: Sequence[Config] = ({},)  # every combination of the parameters that only the user's evaluator knows
    rules: Sequence[Rule] = ()
    nz_is_welcome: bool = False
    # Each marks the rows of a batch that it allows. A space does not prune by these.
    filters: Sequence[Callable[[Batch], np.ndarray]] = ()

    @property
    def allow_nz(self) -> bool:
        """Whether NZ weights may be recommended: they were asked for, or nothing else is left."""
        only_nz = self.codes.get("layout") == [NZ] or all(each.fixed.get("layout") == "nz" for each in self.kernels)
        return self.nz_is_welcome or only_nz

    def kernel(self, target: str, name: str) -> Kernel:
        return next(each for each in self.offered if (each.target, each.name) == (target, name))

    def usable(self, batch: Batch) -> np.ndarray:
        """Marks the rows that are legal and that the settings allow, with the first values of the extra parameters."""
        mask = np.array([kernel in self.kernels for kernel in batch.kernels])[batch.kernel_index]
        for name, codes in self.codes.items():
            mask &= np.isin(batch.configs[name], codes)
        for allows in self.filters:
            mask &= allows(batch)
        mask[mask] = (batch if mask.all() else batch[mask]).legal()
        names = np.array([kernel.name for kernel in batch.kernels])
        for rows in places_by(batch.m) if self.rules else ():  # users' rules expect one m at a time
            problem = batch.problem_of(rows[0])
            for each in self.rules:
                if len(rows := rows[mask[rows]]):
                    columns = {name: batch.configs[name][rows] for name in FIELDS} | {EXTRA: np.zeros(len(rows), int)}
                    columns[KERNEL] = names[batch.kernel_index[rows]]
                    mask[rows] = each.passes(problem, Columns(problem, columns))
        return mask


def make_settings(
    problem: Problem,
    *,
    target: str | None = None,
    space: Mapping[str, Any] | None = None,
    rules: Iterable[Rule | Callable[..., Any] | str] = (),
    deterministic: bool = False,
    allow_nz: bool = False,
    takes_extras: bool = False,
) -> Settings:
    kernels = offered = kernels_for(problem, target)
    values: dict[str, list[Any]] = {}
    for spelling, given in (space or {}).items():
        is_extra = takes_extras and squash(spelling) not in FIELD_SPELLINGS
        values.setdefault(_extra_name(spelling) if is_extra else field_name(spelling), []).extend(
            _listed(spelling, given)
        )
    if "kernel" in values:
        named = (each for name in values.pop("kernel") for each in kernels_named(problem, str(name), target))
        kernels = tuple(dict.fromkeys(named))
    codes = {name: list(dict.fromkeys(map(FIELDS[name].encode, values.pop(name)))) for name in FIELDS if name in values}
    if prod(map(len, values.values())) > MAX_VALUES:
        raise InputError(f"the extra parameters have more than {MAX_VALUES} combinations")
    extras = [dict(zip(values, each, strict=True)) for each in product(*map(dict.fromkeys, values.values()))]
    own_rules = [_users_rule(resolve(each, "rule"), extras) for each in rules]
    return Settings(offered, kernels, codes, extras, [*own_rules, *[_sums_in_order] * deterministic], allow_nz)


def _extra_name(name: Any) -> str:
    if not str(name).isidentifier() or name == EXTRA:
        raise InputError(f"{name!r} cannot name an extra parameter")
    if name in (*PROBLEM_FIELDS, *_RESULT_COLUMNS) or name.endswith("_us"):
        raise InputError(f"{name!r} cannot name an extra parameter, since results have a column of that name")
    return name


def _listed(name: str, given: Any) -> list[Any]:
    listed = given if isinstance(given, list | tuple | range | np.ndarray | set) else [given]
    if not 0 < len(listed) <= MAX_VALUES:
        raise InputError(f"{name} needs between 1 and {MAX_VALUES} values")
    values = [value.item() if isinstance(value, np.generic) else value for value in listed]
    if not all(isinstance(value, str | int | float) for value in values):
        raise InputError(f"the values of {name} must be numbers, text, true or false")
    return sorted(values, key=repr) if isinstance(given, set) else values


class _UsersColumns(Readable):
    """Readable columns, with the extra parameters among them."""

    def __init__(self, columns: Columns, extras: Sequence[Config]):
        super().__init__(columns)
        self._extras = extras

    def __getattr__(self, name: str) -> Any:
        if name in self._extras[0]:
            return np.array([each[name] for each in self._extras])[super().__getattr__(EXTRA)]
        return super().__getattr__(name if name.startswith("_") else field_name(name))

    __getitem__ = __getattr__


def _users_rule(given: Any, extras: Sequence[Config]) -> Rule:
    """From a Rule, or from a function of problem and config that gives a mask, or a value and its upper limit."""
    if not isinstance(given, Rule) and not callable(given):
        raise InputError(f"a rule is an autotune.Rule or a function of problem and config, not {given!r}")
    name = getattr(given, "name", None) or getattr(given, "__name__", "rule")
    own = given if isinstance(given, Rule) else Rule(name, "it is not met", given)

    def check(p: Problem, c: Columns) -> tuple[Ints, Ints]:
        try:
            answer = own.check(p, _UsersColumns(c, extras))
        except UnboundError:
            raise
        except Exception as error:
            raise InputError(f"the rule {name}, which is given NumPy columns, failed: {error}") from error
        return answer if isinstance(answer, tuple) else (np.logical_not(answer), 0)

    return replace(own, check=check)
