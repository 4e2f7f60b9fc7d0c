"""Thins a space to one config for each set of values that the user's program receives.

The program never hears of the other fields. So the config that stands for a command has them as plain as can be: no
method, tail split or edge merge that the command does not name, and otherwise the values of the default.
"""

from collections.abc import Callable, Collection
from copy import copy
from itertools import accumulate

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.columns import Columns
from ascend_kernels.config import BODY_FIELDS, FIELDS, SCHEDULE_FIELDS, fields_with
from ascend_kernels.field import Role
from ascend_kernels.kernel import Proposal
from ascend_kernels.labels import first_of_each, labels_of, rank_within
from autotune.space.nearest import Wish
from autotune.space.settings import EXTRA, KERNEL
from autotune.space.space import KernelSpace, Space

_METHOD = tuple(name for name in fields_with(Role.METHOD) if name != "layout")
_SPARE_BODIES = 8  # of one command in one bundle, in case the plainest has a hazard


def told_apart(
    space: Space, received: Collection[str], default: Proposal, admitted: Callable[[Batch], np.ndarray]
) -> Space:
    """Gives the thinned space. Two configs may still share a command, where their tiles have different schedules."""
    kernel, config = default
    features = (*_METHOD, *fields_with(Role.BALANCE))
    neutral = {name: FIELDS[name].decode(code) for name in features if isinstance(code := FIELDS[name].neutral, int)}
    plain = config | neutral | {"cores": space.problem.chip.cores}
    wish = Wish(plain, given=(*features, "layout"), ignored=received)
    parts = [_with_plain_schedules(part, received, wish) for part in space.parts]
    bodies = [_plain_bodies(part, received, wish) for part in parts]

    commands, batches = [], []
    for index, (part, rows) in enumerate(zip(parts, bodies, strict=True)):
        bundle, columns = part.bodies.bundle[rows], _body_columns(part, rows)
        own = _labels(columns, BODY_FIELDS, received, len(rows))
        commands.append(
            labels_of(own, _schedule_sets(part, received)[bundle], index * (KERNEL in received))[: len(rows)]
        )
        batches.append(part.batch(space.problem, rows, part.schedules.starts[bundle]))
    batch = Batch.join(*batches)
    distance = np.broadcast_to(wish.distance({name: batch.configs[name] for name in FIELDS}), len(batch))
    order = np.lexsort((batch.kernel_index != batch.kernels.index(kernel), distance, ~admitted(batch)))
    is_kept = np.isin(np.arange(len(batch)), order[first_of_each(np.concatenate(commands)[order])])

    thinned = copy(space)
    masks = np.split(is_kept, np.cumsum([len(rows) for rows in bodies])[:-1])
    thinned.parts = [part.only(bodies=rows[mask]) for part, rows, mask in zip(parts, bodies, masks, strict=True)]
    *thinned.firsts, thinned.legal = accumulate((part.legal for part in thinned.parts), initial=0)
    return thinned


def _labels(columns: Columns, names: Collection[str], received: Collection[str], count: int) -> np.ndarray:
    own = (getattr(columns, name) for name in names if name in received or name == EXTRA)
    return np.broadcast_to(labels_of(*own), count) if count else np.zeros(0, np.int64)


def _body_columns(part: KernelSpace, bodies: np.ndarray) -> Columns:
    return part.columns(bodies, part.schedules.starts[part.bodies.bundle[bodies]])


def _schedule_labels(part: KernelSpace, received: Collection[str]) -> np.ndarray:
    bundle = part.schedules.bundle
    columns = part.columns(part.bodies.starts[bundle], np.arange(len(bundle)))
    return _labels(columns, (*SCHEDULE_FIELDS, EXTRA), received, len(bundle))


def _schedule_sets(part: KernelSpace, received: Collection[str]) -> np.ndarray:
    """Labels the bundles by all that the program receives of their schedules."""
    sums = np.zeros(len(part.sizes), np.int64)
    np.add.at(sums, part.schedules.bundle, _schedule_labels(part, received))
    return sums


def _nearest(labels: np.ndarray, distance: np.ndarray | float, count: int) -> np.ndarray:
    """Gives the places of the `count` nearest rows of each label."""
    order = np.argsort(np.broadcast_to(distance, len(labels)), kind="stable")
    return np.sort(order[rank_within(labels[order]) < count]) if len(labels) else order


def _with_plain_schedules(part: KernelSpace, received: Collection[str], wish: Wish) -> KernelSpace:
    labels = labels_of(_schedule_labels(part, received), part.schedules.bundle)
    return part.only(schedules=_nearest(labels, wish.distance(part.schedules.at()), 1))


def _plain_bodies(part: KernelSpace, received: Collection[str], wish: Wish) -> np.ndarray:
    rows = np.flatnonzero(part.sizes[part.bodies.bundle])
    labels = labels_of(_labels(_body_columns(part, rows), BODY_FIELDS, received, len(rows)), part.bodies.bundle[rows])
    return rows[_nearest(labels, wish.distance(part.bodies.at(rows)), _SPARE_BODIES)]
