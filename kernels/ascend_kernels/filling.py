"""Makes whole configs of the few fields that a user gave.

A field that is left out is neutral. Where the kernel cannot run that, it is as in the kernel's default tiling.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.columns import Columns
from ascend_kernels.config import CONFIG, FIELDS, Config, decode_column, encode, fields_with
from ascend_kernels.field import Derivation, Role
from ascend_kernels.kernel import Kernel
from ascend_kernels.labels import labels_of
from ascend_kernels.problem import SIZES, Problem
from hwmodel.support.compiled import Ints

_METHOD = fields_with(Role.METHOD)
_WITHOUT_NEUTRAL = tuple(name for name, field in FIELDS.items() if field.neutral is None)
# Shapes (m, k, n) at which to look for a kernel's default tiling, where it has none at the user's.
_TYPICAL_SHAPES = ((4096, 4096, 4096), (16, 32768, 256), (64, 512, 32768), (32768, 512, 64), (1, 4096, 4096))


class Cells(NamedTuple):
    """One field over all rows."""

    codes: np.ndarray
    given: np.ndarray  # false where the row leaves the field out


class Filled(NamedTuple):
    batch: Batch
    from_default: dict[str, np.ndarray]  # for each field that some rows took from a default tiling, a mask of them

    def describe(self) -> np.ndarray:
        """Says, for each row, what it took from a default tiling, such as "order=swizzle_m:3"."""
        texts = np.full(len(self.batch), "", object)
        for name, rows in self.from_default.items():
            texts[rows] += f" {name}=" + decode_column(name, self.batch.configs[name][rows]).astype(str).astype(object)
        return np.array([text.strip().lower() for text in texts], object) if self.from_default else texts


def same_cells(config: Mapping[str, Any], count: int) -> dict[str, Cells]:
    """Gives `count` rows the same fields."""
    return {name: Cells(np.full(count, code), np.ones(count, bool)) for name, code in encode(config).items()}


def fill_in(problem: Problem, kernels: Sequence[Kernel], cells: Mapping[str, Cells], count: int) -> Filled:
    """Completes `count` rows, which may be illegal. The problem's sizes may be columns.

    A row means the plainest of `kernels`. If that lacks one of its settings, it means the next kernel that has them
    all and adds no method that the row did not ask for.
    """
    kernels = tuple(kernels)
    plain, *others = sorted(kernels, key=_fixed_methods)
    batch, from_default = _fill_for(plain, problem, kernels, cells, count)
    unsettled = np.flatnonzero(batch.lacks_setting()) if others else np.zeros(0, int)
    for kernel in others:
        if not len(unsettled):
            break
        own_cells = {name: Cells(codes[unsettled], given[unsettled]) for name, (codes, given) in cells.items()}
        as_plain = batch[unsettled]
        other = _fill_for(kernel, as_plain.problem, kernels, own_cells, len(unsettled))
        fits = ~other.batch.lacks_setting() & _keeps_method(as_plain, other.batch)
        rows, unsettled = unsettled[fits], unsettled[~fits]
        order = np.arange(count)
        order[rows] = count + np.flatnonzero(fits)
        batch = batch.join(other.batch)[order]
        for name in from_default.keys() | other.from_default.keys():
            taken = other.from_default[name][fits] if name in other.from_default else False
            from_default.setdefault(name, np.zeros(count, bool))[rows] = taken
    return Filled(
        batch, {name: from_default[name] for name in FIELDS if name in from_default and from_default[name].any()}
    )


def _fixed_methods(kernel: Kernel) -> int:
    """Counts the ways in which a kernel always departs from a plain matmul."""
    return sum(kernel.fixed.get(name, plain) != plain for name in _METHOD for plain in [FIELDS[name].decode(0)])


def _keeps_method(as_plain: Batch, other: Batch) -> np.ndarray:
    """Marks the rows that work in the same way under both kernels. One with K slices has asked for their algorithm."""
    same = {name: as_plain.configs[name] == other.configs[name] for name in _METHOD}
    same["algorithm"] |= as_plain.configs["k_splits"] > 1
    return np.all(list(same.values()), axis=0)


def _fill_for(
    kernel: Kernel, problem: Problem, kernels: tuple[Kernel, ...], cells: Mapping[str, Cells], count: int
) -> Filled:
    blank = Batch.of_kernel(problem, kernel, np.zeros(count, CONFIG), kernels)
    left_out = dict.fromkeys(FIELDS, np.ones(count, bool)) | {name: ~each.given for name, each in cells.items()}
    typical = _typical_tiling(kernel, blank.problem_of(0)) if count else {}
    from_default = {name: left_out[name].copy() for name in typical if left_out[name].any()}
    defaults = _default_codes(kernel, blank, {name: typical[name] for name in from_default})

    def cell_or_filling(name: str) -> Derivation:
        filling = (lambda p, c: defaults[name]) if name in defaults else kernel.derived.get(name)
        if name in cells and not left_out[name].any():
            return lambda p, c: cells[name].codes
        if not count:
            return lambda p, c: 0
        assert filling is not None  # a field without a neutral value is among the defaults
        return filling if name not in cells else lambda p, c: np.where(left_out[name], filling(p, c), cells[name].codes)

    with np.errstate(all="ignore"):  # an illegal tile may divide by zero
        configs = Columns(problem, {}, {name: cell_or_filling(name) for name in FIELDS}).records(count)
    return Filled(Batch.of_kernel(problem, kernel, configs, kernels), from_default)


def _default_codes(kernel: Kernel, rows: Batch, typical: Mapping[str, int]) -> dict[str, Ints]:
    """Gives the fields in `typical` as the default tiling of each row's shape has them, or else as `typical` does."""
    if not typical:
        return {}
    shapes = labels_of(*(rows.size(name) for name in SIZES))
    _, firsts, shape_of_row = np.unique(shapes, return_index=True, return_inverse=True)
    tilings = [dict(typical) | encode(kernel.vendor_tiling(rows.problem_of(row)) or {}) for row in firsts]
    return {name: np.array([tiling[name] for tiling in tilings])[shape_of_row] for name in typical}


@lru_cache(256)
def _typical_tiling(kernel: Kernel, problem: Problem) -> dict[str, int]:
    """Gives the codes of a default tiling, for just those fields whose neutral value the kernel cannot run."""
    smallest = {name: 2 * problem.format.c0 for name in _WITHOUT_NEUTRAL if name not in kernel.derived}
    for each in (problem, *(problem.with_sizes(m=m, k=k, n=n) for m, k, n in _TYPICAL_SHAPES)):
        if (default := kernel.default(each)) and not kernel.broken_rules(each, default):
            return smallest | encode(_needed(kernel, each, default))
    return smallest


def _needed(kernel: Kernel, problem: Problem, default: Config) -> Config:
    """Leaves out of a legal tiling each field that it stays legal without."""
    needed = {name: default[name] for name in FIELDS if name in kernel.tunes}
    # A merge's count and its size are one setting. Later fields depend on earlier ones, and so go first.
    settings = [set(same) for _, same in groupby(needed, lambda name: name.removesuffix("_size"))]
    for names in reversed(settings):
        without = {name: value for name, value in needed.items() if name not in names}
        if names <= kernel.derived.keys() and not kernel.broken_rules(problem, kernel.complete(problem, without)):
            needed = without
    return needed
