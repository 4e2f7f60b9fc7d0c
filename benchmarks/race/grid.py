"""Our space as the rivals can hold it: a list of legal configs, each a point with one value for each parameter.

A large space is thinned as a user would thin it, by dropping the least round values of its longest axes. The values
of the best config always stay, so the rivals search a smaller space than we do, and one that is sure to hold the goal.
"""

from collections.abc import Sequence

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import BODY_FIELDS, FIELDS, SCHEDULE_FIELDS
from ascend_kernels.field import Number
from ascend_kernels.labels import labels_of
from autotune.samplers.traits import alignment
from autotune.space.space import KernelSpace, Rows
from autotune.tuning.search import Search
from hwmodel.support.compiled import ceil_div

MOST_CONFIGS = 50_000
_DROPPED_SHARE = 0.2  # of an axis's values, at a time

Point = tuple[int, ...]


class Grid:
    def __init__(self, batch: Batch, columns: dict[str, np.ndarray], defaults: int = 0):
        """The first `defaults` rows are the vendor's tilings. Of rows that share a point, the first stands for it."""
        self.batch = batch
        self.values = {name: np.unique(column).tolist() for name, column in columns.items()}
        points: list[Point] = list(zip(*(column.tolist() for column in columns.values()), strict=True))
        self.rows = dict(zip(reversed(points), reversed(range(len(points))), strict=True))
        self.defaults = list(dict.fromkeys(points[:defaults]))


def grid_of(job: Search, defaults: Batch, best: Batch, most: int = MOST_CONFIGS) -> Grid:
    """Lists the configs that the search could recommend, or some of them."""
    kept = defaults.join(best)
    parts = _thinned([part for part in job.space.parts if part.legal], kept.configs, most)
    listed = Batch.join(*(part.batch(job.problem, *part.split(np.arange(part.legal))) for part in parts if part.legal))
    batch = kept.join(listed[job.policy.admitted(listed)]).distinct()
    columns = parameters_of(batch)
    for name in reversed(list(columns)[1:]):  # a field that follows from the others is no parameter
        others = {other: column for other, column in columns.items() if other != name}
        if len(np.unique(labels_of(*others.values())[len(defaults) :])) == len(batch) - len(defaults):
            columns = others
    grid = Grid(batch, columns, len(defaults))
    grid.rows[tuple(int(column[len(defaults)]) for column in columns.values())] = len(defaults)  # the best
    return grid


def parameters_of(batch: Batch) -> dict[str, np.ndarray]:
    """Gives the kernel and the fields that vary. Chunks are multiples, so that one parameter can change alone."""
    c = batch.configs
    columns = {name: c[name] for name in (*BODY_FIELDS, *SCHEDULE_FIELDS)}
    for chunk, unit in (("k_l1_a", "base_k"), ("k_l1_b", "base_k"), ("scale_k_l1", "k_l1_a")):
        columns[chunk] = ceil_div(c[chunk], c[unit])
    return {"kernel": batch.kernel_index} | {name: column for name, column in columns.items() if np.ptp(column)}


def _thinned(parts: Sequence[KernelSpace], kept: np.ndarray, most: int) -> Sequence[KernelSpace]:
    """Drops values until `most` configs are left, but none that the CONFIG records `kept` have."""
    rng = np.random.default_rng(0)
    while sum(part.legal for part in parts) > most:
        tables = [rows.at() for part in parts for rows in (part.bodies, part.schedules)]
        spare = {
            name: np.setdiff1d(np.concatenate([np.unique(each.get(name, kept[name])) for each in tables]), kept[name])
            for name, field in FIELDS.items()
            if isinstance(field, Number) and any(np.ndim(each.get(name)) for each in tables)
        }
        name = max(spare, key=lambda each: len(spare[each]))
        if not len(values := rng.permutation(spare[name])):
            break
        dropped = values[np.argsort(alignment(values), kind="stable")[: 1 + int(len(values) * _DROPPED_SHARE)]]
        parts = [
            part.only(*(_without(rows, name, dropped) for rows in (part.bodies, part.schedules))) for part in parts
        ]
    return parts


def _without(table: Rows, name: str, dropped: np.ndarray) -> np.ndarray:
    rows = np.arange(len(table.bundle))
    return rows[~np.broadcast_to(np.isin(table.column(name, rows), dropped), rows.shape)] if name in table else rows
