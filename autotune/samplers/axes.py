"""The space as ordinal axes, for stock Optuna samplers. A point snaps to the nearest untried legal config."""

from collections.abc import Mapping

import numpy as np
from optuna.distributions import BaseDistribution, IntDistribution

from ascend_kernels.config import FIELDS, encode
from ascend_kernels.kernel import Proposal
from autotune.space.settings import EXTRA
from autotune.space.space import KernelSpace, Space
from hwmodel.support.compiled import Ints

_KERNEL = "kernel"


class Axes:
    """A parameter's value is its rank among the values that legal configs have."""

    def __init__(self, space: Space):
        self._space = space
        self._parts = [index for index, part in enumerate(space.parts) if part.legal]
        tables = [
            table.at() for index in self._parts for table in (space.parts[index].bodies, space.parts[index].schedules)
        ]
        self._values = {_KERNEL: np.array(self._parts)}
        for name in (*FIELDS, EXTRA):
            columns = [np.unique(table[name]) for table in tables if name in table]
            if any(len(column) > 1 for column in columns) and not name.endswith("_size"):
                self._values[name] = np.unique(np.concatenate(columns))
        self.distributions: dict[str, BaseDistribution] = {
            name: IntDistribution(0, len(values) - 1) for name, values in self._values.items()
        }

    def nearest_point(self, proposal: Proposal) -> dict[str, int]:
        kernels = self._space.settings.kernels
        codes = encode(proposal.config) | {_KERNEL: kernels.index(proposal.kernel) if proposal.kernel in kernels else 0}
        return {name: int(abs(values - codes.get(name, 0)).argmin()) for name, values in self._values.items()}

    def snap(self, point: Mapping[str, int], tried: set[int]) -> int:
        """The number of an untried config: the nearest kernel, then its nearest tile, then the rest."""
        for place in np.argsort(abs(np.arange(len(self._parts)) - point[_KERNEL]), kind="stable"):
            part, first = self._space.parts[self._parts[place]], self._space.firsts[self._parts[place]]
            groups = np.flatnonzero(part.sizes)
            tiles = {n: c for n, c in part.schedules.at(part.schedules.starts[groups]).items() if n in part.group_axes}
            for group in groups[np.argsort(self._distance(point, tiles, len(groups)), kind="stable")]:
                for number in (first + self._by_distance(point, part, group, len(tried) + 1)).tolist():
                    if number not in tried:
                        return number
        raise LookupError("every legal config has been tried")

    def _by_distance(self, point: Mapping[str, int], part: KernelSpace, group: int, count: int) -> np.ndarray:
        """The numbers of a group's `count` nearest configs."""
        (bodies, _), (schedules, _) = (table.of_groups(np.array([group])) for table in (part.bodies, part.schedules))
        to_body = self._distance(point, part.bodies.at(bodies), len(bodies))
        to_schedule = self._distance(point, part.schedules.at(schedules), len(schedules))
        body, schedule = np.divmod(
            np.argsort(np.add.outer(to_body, to_schedule), None, "stable")[:count], len(schedules)
        )
        return part.numbers(bodies[body], schedules[schedule])

    def _distance(self, point: Mapping[str, int], columns: Mapping[str, Ints], rows: int) -> np.ndarray:
        distance = np.zeros(rows)
        for name, column in columns.items():
            if name in self._values and np.ndim(column):
                distance += ((self._values[name].searchsorted(column) - point[name]) / len(self._values[name])) ** 2
        return distance
