"""The legal config nearest to an illegal one: the nearest in the space, then each field moved as close as it can go."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ascend_kernels.config import FIELDS, Config, decode, encode
from ascend_kernels.field import Number
from ascend_kernels.kernel import Kernel, Proposal
from ascend_kernels.problem import Problem
from autotune.space.settings import Settings
from autotune.space.space import KernelSpace, Rows, Space
from hwmodel.support.compiled import Ints

_FILLED_IN = 0.01  # the weight of a field that the user did not set
_REACH = 4096  # values tried on each side of the wanted one


class Wish:
    """A config to be near, above all in its `given` fields, and not at all in the `ignored` ones."""

    def __init__(self, config: Config, given: Collection[str], ignored: Collection[str] = ()):
        self.codes, self.given, self._ignored = encode(config), given, ignored

    def distance(self, columns: Mapping[str, Ints]) -> Ints:
        """One for each field that differs, and one more for each doubling or halving."""
        total: Ints = 0.0
        for name, field in FIELDS.items():
            if name in columns and name not in self._ignored:
                column, wanted = columns[name], self.codes[name]
                doublings = abs(np.log2((column + 1) / (max(wanted, 0) + 1.0))) if isinstance(field, Number) else 0
                total = total + ((column != wanted) + doublings) * (1 if name in self.given else _FILLED_IN)
        return total


def nearest_legal(
    problem: Problem, kernels: Sequence[Kernel], config: Config, given: Collection[str]
) -> Proposal | None:
    """It keeps as many of the `given` fields as it can. None if these kernels have no legal config at all."""
    wish = Wish(config, given)
    parts = [part for part in Space(problem, Settings(tuple(kernels), tuple(kernels))).parts if part.legal]
    found = [Proposal(part.kernel, _closer(problem, part.kernel, _nearest_in(part, wish), wish)) for part in parts]
    return min(found, key=lambda each: wish.distance(encode(each.config)), default=None)


def _nearest_in(part: KernelSpace, wish: Wish) -> np.ndarray:
    """Bodies and schedules pair freely within a bundle, so each bundle's nearest of each are found apart."""
    bundles = np.flatnonzero(part.sizes)

    def nearest_rows(table: Rows) -> np.ndarray:
        distances = np.broadcast_to(wish.distance(table.at()), table.bundle.shape)
        return np.lexsort((distances, table.bundle))[table.starts[bundles]]

    configs = part.columns(nearest_rows(part.bodies), nearest_rows(part.schedules)).records(len(bundles))
    return configs[[wish.distance({name: configs[name] for name in FIELDS}).argmin()]]


def _closer(problem: Problem, kernel: Kernel, record: np.ndarray, wish: Wish) -> Config:
    """The space holds ladders only, and a value between their rungs may be legal and nearer."""
    for name in sorted(kernel.tunes, key=lambda name: name not in wish.given):
        have, wanted = int(record[name][0]), wish.codes[name]
        reach = min(abs(have - wanted), _REACH) if isinstance(FIELDS[name], Number) else 0
        values = np.append(have, wanted + np.arange(-reach, reach + 1) if name in wish.given else wanted)
        configs = kernel.records(problem, {each: record[each] for each in kernel.tunes} | {name: values}, len(values))
        configs = configs[kernel.legal(problem, configs)]
        record = configs[[wish.distance({each: configs[each] for each in FIELDS}).argmin()]]
    return decode(record[0])
