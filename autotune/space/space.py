"""The search space: every kernel's axes crossed, and pruned by its rules.

A kernel's configs are *bodies* (a tile and its buffering) times *schedules* (order, cores, tail split, edge merge).
Schedules depend on the tile but seldom on its buffering, so the two are listed apart and joined by *bundle*:
the bodies and schedules of one tile, which pair freely. That indexes millions of configs with thousands of rows.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.columns import Columns, UnboundError
from ascend_kernels.config import BODY_FIELDS, FIELDS, SCHEDULE_FIELDS, fields_with
from ascend_kernels.field import UNVARIED, Derivation, Role
from ascend_kernels.kernel import KERNEL_SETTING, Kernel, Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.rule import Rule
from autotune.space.ladders import LADDERS, Ladder
from autotune.space.settings import EXTRA, KERNEL, Settings
from hwmodel.support.compiled import Ints
from hwmodel.support.errors import InputError

SCHEDULE_AXES = (*SCHEDULE_FIELDS, EXTRA)
REDUNDANT = "redundant"
MAX_ROWS = 20_000_000  # of one step of crossing

_BUNDLE = "bundle"
_TILE_AXES = fields_with(Role.QUIRK, Role.METHOD, Role.TILE)  # what schedules always depend on


@dataclass
class _Crossing:
    """Rows that grow by one axis at a time. A field with the same code in all rows is held as one number."""

    problem: Problem
    kernel: Kernel
    axes: dict[str, Sequence[int] | None]
    rules: list[Rule]  # not yet applied
    values: dict[str, Ints]
    weights: np.ndarray  # how many configs each row stands for, before the axes to come
    rejected: Counter[str] = field(default_factory=Counter)
    example: dict[str, str] = field(default_factory=dict)  # a message for each rule that left no row

    def columns(self, values: dict[str, Ints]) -> Columns:
        derived = {name: fill for name, fill in self.kernel.derived.items() if name not in self.axes}
        return Columns(self.problem, values | {KERNEL: np.array(self.kernel.name)}, derived)

    def cross(self, names: Sequence[str]) -> None:
        listed = {name: self.axes[name] for name in names if name in self.axes}
        self.values |= {name: np.int64(codes[0]) for name, codes in listed.items() if codes and len(codes) == 1}
        self._prune(self.values, np.ones((1, len(self.weights)), bool), names)
        for name, codes in listed.items():
            if name not in self.values and (codes or len(self.weights)):
                rungs, useful = self._ladder(name) if codes is None else (np.array(codes)[:, None], True)
                if len(rungs) * len(self.weights) > MAX_ROWS:
                    raise InputError(f"the space has more than {MAX_ROWS:,} rows at {name}; set fewer values")
                self.rejected = Counter({rule: count * len(rungs) for rule, count in self.rejected.items()})
                alive = self._reject(REDUNDANT, np.ones((len(rungs), len(self.weights)), bool), np.asarray(useful))
                self._prune(self.values | {name: rungs}, alive, names)

    def _ladder(self, name: str) -> Ladder:
        with np.errstate(all="ignore"):
            return LADDERS[name](self.problem, self.columns(self.values))

    def _reject(self, rule_name: str, alive: np.ndarray, passes: np.ndarray) -> np.ndarray:
        if passes.all():
            return alive
        self.rejected[rule_name] += int((alive & ~passes).sum(axis=0, dtype=np.int32) @ self.weights)
        return alive & passes

    def _prune(self, values: dict[str, Ints], alive: np.ndarray, names: Sequence[str]) -> None:
        """Applies rules in order up to the first that awaits one of `names`, and keeps the rows that pass."""
        columns, waiting = self.columns(values), []
        for place, rule in enumerate(self.rules if alive.size else ()):
            try:
                passes = rule.passes(self.problem, columns)
            except UnboundError as unbound:
                if unbound.name in names:
                    waiting += self.rules[place:]
                    break
                if unbound.name not in SCHEDULE_AXES:
                    raise
                waiting.append(rule)
                continue
            before, alive = alive, self._reject(rule.name, alive, passes)
            if alive is not before and before.any() and not alive.any():
                first = np.arange(before.size).reshape(before.shape) == before.argmax()
                self.example[rule.name] = rule.describe(self.problem, columns, first)[0]
        self.rules = waiting
        rung, row = np.nonzero(alive)
        self.weights = self.weights[row]
        self.values = {name: _take(column, rung, row) for name, column in values.items()}


def _take(column: Ints, rung: np.ndarray, row: np.ndarray) -> Ints:
    if np.ndim(column) == 2:
        return column[rung if len(column) > 1 else 0, row if column.shape[1] > 1 else 0]
    return column[row] if np.ndim(column) else column


def _gather(column: Ints, places: np.ndarray, *_: object) -> Ints:
    return column[places] if np.ndim(column) else column


class Rows:
    """Bodies or schedules, sorted by bundle."""

    def __init__(self, values: dict[str, Ints], bundle: np.ndarray, bundles: int):
        self._values, self._order = values, np.argsort(bundle.astype(np.min_scalar_type(bundles)), kind="stable")
        self.bundle = bundle[self._order]
        self.counts = np.bincount(bundle, minlength=bundles)
        self.starts = np.cumsum(self.counts) - self.counts

    def at(self, rows: Ints = slice(None)) -> dict[str, Ints]:
        places = self._order[rows]
        return {name: _gather(column, places) for name, column in self._values.items()}

    def only(self, rows: np.ndarray) -> "Rows":
        """Keeps some rows, which must be in order."""
        return Rows(self.at(rows), self.bundle[rows], len(self.counts))

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def column(self, name: str, rows: np.ndarray) -> Ints:
        return _gather(self._values[name], self._order[rows])

    def lookups(self, rows: np.ndarray) -> dict[str, Derivation]:
        """As `at`, but a column is gathered only if it is read."""
        places = self._order[rows]
        return {name: partial(_gather, column, places) for name, column in self._values.items()}

    def of_bundles(self, bundles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All rows of these bundles, and for each the place of its bundle in `bundles`."""
        counts = self.counts[bundles]
        owner = np.repeat(np.arange(len(bundles)), counts)
        return np.arange(len(owner)) + (self.starts[bundles] - np.cumsum(counts) + counts)[owner], owner


class KernelSpace:
    """One kernel's legal configs."""

    def __init__(self, problem: Problem, kernel: Kernel, settings: Settings):
        self.kernel, self._offered = kernel, settings.offered
        axes, rules = _axes(kernel, settings), _rules(kernel, settings)
        most_cores = min(max(settings.codes.get("cores", [problem.chip.cores])), problem.chip.cores)
        if "order" in axes and axes["order"] is None and most_cores > 0:  # grids of blocks follow the cores allowed
            problem = replace(problem, chip=replace(problem.chip, cores=most_cores))
        bodies = _Crossing(problem, kernel, axes, rules, {}, np.ones(1, np.int64))
        bodies.cross(BODY_FIELDS)
        keys = [name for name in _TILE_AXES if name in bodies.values]
        while True:
            bundle, schedules = _start_schedules(bodies, keys)
            bundles = len(schedules.weights)
            try:
                schedules.cross(SCHEDULE_AXES)
                break
            except UnboundError as unbound:  # these schedules depend on more of the body
                if unbound.name not in bodies.values or unbound.name in keys:
                    raise
                keys.append(str(unbound.name))
        self._problem, self.rejected, self.example = problem, schedules.rejected, schedules.example
        self.bundle_axes = keys
        self.bodies = Rows(bodies.values, bundle, bundles)
        self.schedules = Rows(schedules.values, schedules.values[_BUNDLE], bundles)
        self.sizes = self.bodies.counts * self.schedules.counts  # configs in each bundle
        self.legal = int(self.sizes.sum())

    def only(self, bodies: np.ndarray | None = None, schedules: np.ndarray | None = None) -> "KernelSpace":
        """Keeps the configs of some bodies or some schedules, which must be in order."""
        part = copy(self)
        part.bodies = self.bodies if bodies is None else self.bodies.only(bodies)
        schedules = np.arange(len(self.schedules.bundle)) if schedules is None else schedules
        part.schedules = self.schedules.only(schedules[part.bodies.counts[self.schedules.bundle[schedules]] > 0])
        part.sizes = part.bodies.counts * part.schedules.counts
        part.legal = int(part.sizes.sum())
        return part

    def columns(self, bodies: np.ndarray, schedules: np.ndarray) -> Columns:
        return Columns(
            self._problem, {}, self.kernel.derived | self.schedules.lookups(schedules) | self.bodies.lookups(bodies)
        )

    def batch(self, problem: Problem, bodies: np.ndarray, schedules: np.ndarray) -> Batch:
        configs = self.columns(bodies, schedules).records(len(bodies))
        return Batch.of_kernel(problem, self.kernel, configs, self._offered)

    def numbers(self, bodies: np.ndarray, schedules: np.ndarray) -> np.ndarray:
        """The inverse of `split`."""
        bundle = self.bodies.bundle[bodies]
        first = (np.cumsum(self.sizes) - self.sizes)[bundle] + schedules - self.schedules.starts[bundle]
        return first + (bodies - self.bodies.starts[bundle]) * self.schedules.counts[bundle]

    def split(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bodies and schedules of the configs with these numbers, from 0 up to `legal`."""
        ends = np.cumsum(self.sizes)
        bundle = np.searchsorted(ends, numbers, side="right")
        body, schedule = np.divmod(numbers - ends[bundle] + self.sizes[bundle], self.schedules.counts[bundle])
        return self.bodies.starts[bundle] + body, self.schedules.starts[bundle] + schedule


def _axes(kernel: Kernel, settings: Settings) -> dict[str, Sequence[int] | None]:
    searched = {
        name: FIELDS[name].searched if values is None and name not in LADDERS else values
        for name, values in kernel.tunes.items()
    }
    axes: dict[str, Sequence[int] | None] = {
        name: None if values is None else [FIELDS[name].encode(value) for value in values]
        for name, values in searched.items()
        if values != UNVARIED
    }
    if "k_l1_b" in settings.codes and "k_l1_b" not in kernel.tunes and "k_l1_a" not in settings.codes:
        axes["k_l1_a"] = settings.codes["k_l1_b"]  # this kernel has one chunk length, which either name sets
    return axes | dict(settings.codes) | {EXTRA: range(len(settings.extras))}


def _rules(kernel: Kernel, settings: Settings) -> list[Rule]:
    """What the kernel fixes holds by construction, unless the user has set it too."""
    at_stake = [rule for name, rule in kernel.setting_rules.items() if name in settings.codes]
    return [*at_stake, *kernel.rules[len(kernel.setting_rules) :], *settings.rules]


def _start_schedules(bodies: _Crossing, keys: Sequence[str]) -> tuple[np.ndarray, _Crossing]:
    """Each body's bundle, and a crossing that starts with one row for each bundle."""
    label, labels = np.zeros(len(bodies.weights), np.int64), 1
    for name in keys:
        if np.ndim(column := bodies.values[name]) and len(column):
            label, labels = _renumber(label * (column.max() + 1) + column, labels * (int(column.max()) + 1))
    weights = np.bincount(label)
    member = np.empty(len(weights), np.int64)
    member[label] = np.arange(len(label))
    values = {
        name: column[member] if np.ndim(column) else column
        for name, column in bodies.values.items()
        if name in keys or not np.ndim(column)
    }
    values[_BUNDLE] = np.arange(len(weights))
    return label, replace(bodies, values=values, weights=weights, rejected=bodies.rejected.copy())


def _renumber(labels: np.ndarray, limit: int) -> tuple[np.ndarray, int]:
    """The labels, all below `limit`, as 0, 1, 2... in the same order, and how many there are."""
    if limit > 4 * len(labels):
        distinct, numbers = np.unique(labels, return_inverse=True)
        return numbers, len(distinct)
    numbers = np.cumsum(np.bincount(labels) > 0) - 1
    return numbers[labels], int(numbers[-1]) + 1


class Space:
    """The legal configs of a target's kernels for one problem."""

    def __init__(self, problem: Problem, settings: Settings):
        self.problem, self.settings = problem, settings
        self.parts = [KernelSpace(problem, kernel, settings) for kernel in settings.kernels]
        *self.firsts, self.legal = accumulate((part.legal for part in self.parts), initial=0)  # config numbers

    @cached_property
    def rejected(self) -> dict[str, int]:
        """How many configs each rule is the first to reject, most first."""
        return dict(sum((part.rejected for part in self.parts), Counter()).most_common())

    @property
    def total(self) -> int:
        return self.legal + sum(self.rejected.values())

    def why_empty(self) -> str:
        """What the last configs broke, from the kernel that they suited best."""
        examples = [each for part in self.parts for each in part.example.items()]
        rule, message = min(examples, key=lambda each: each[0] == KERNEL_SETTING, default=("", "no value is left"))
        return f"{message}; target any frees every setting" if rule == KERNEL_SETTING else message

    def batch(self, numbers: np.ndarray) -> Batch:
        """Gives the configs with these numbers, from 0 up to `legal`, without their extra parameters."""
        places, batches = [np.zeros(0, int)], [Batch.of(self.problem, [], self.settings.offered)]
        for part, own, bodies, schedules in self._by_part(numbers):
            places.append(own)
            batches.append(part.batch(self.problem, bodies, schedules))
        return Batch.join(*batches)[np.argsort(np.concatenate(places))]

    def proposals(self, numbers: np.ndarray) -> list[Proposal]:
        """Gives the configs with these numbers in the user's words, extra parameters included."""
        extras = np.zeros(len(numbers), int)
        for part, own, bodies, schedules in self._by_part(numbers):
            extras[own] = getattr(part.columns(bodies, schedules), EXTRA)
        pairs = zip(self.batch(numbers).proposals(), extras, strict=True)
        return [Proposal(kernel, config | self.settings.extras[extra]) for (kernel, config), extra in pairs]

    def _by_part(self, numbers: np.ndarray) -> Iterator[tuple[KernelSpace, np.ndarray, np.ndarray, np.ndarray]]:
        """Yields each kernel's part, the places of its numbers, and their bodies and schedules."""
        for part, first in zip(self.parts, self.firsts, strict=True):
            if len(own := np.flatnonzero((numbers >= first) & (numbers < first + part.legal))):
                yield part, own, *part.split(numbers[own] - first)
