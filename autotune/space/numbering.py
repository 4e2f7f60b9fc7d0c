"""Finds a config's number in a space: the inverse of `Space.proposals`."""

from collections.abc import Collection, Mapping

import numpy as np

from ascend_kernels.config import encode
from ascend_kernels.kernel import Proposal
from autotune.space.settings import EXTRA, KERNEL
from autotune.space.space import Rows, Space


def number_of(space: Space, proposal: Proposal) -> int | None:
    """None if the space does not hold the config."""
    (kernel, config), settings = proposal, space.settings
    extras = {name: config.get(name) for name in settings.extras[0]}
    if kernel not in settings.kernels or extras not in settings.extras:
        return None
    index = settings.kernels.index(kernel)
    part, codes = space.parts[index], encode(config) | {EXTRA: settings.extras.index(extras)}
    bundles = np.flatnonzero(part.sizes)
    tile = {name: codes[name] for name in part.bundle_axes}
    its_bodies, _ = part.bodies.of_bundles(
        part.bodies.bundle[_matching(part.bodies, part.bodies.starts[bundles], tile)]
    )
    for body in _matching(part.bodies, its_bodies, codes)[:1]:
        of_its_bundle, _ = part.schedules.of_bundles(part.bodies.bundle[[body]])
        for schedule in _matching(part.schedules, of_its_bundle, codes)[:1]:
            numbers = space.firsts[index] + part.numbers(np.array([body]), np.array([schedule]))
            if space.proposals(numbers)[0].config == config:  # derived fields must agree as well
                return int(numbers[0])
    return None


def number_alike(space: Space, proposal: Proposal, names: Collection[str]) -> int | None:
    """Finds a config that has the proposal's values of these fields, and its extra parameters."""
    (kernel, config), settings = proposal, space.settings
    extras = {name: config.get(name) for name in settings.extras[0]}
    if extras not in settings.extras:
        return None
    codes = {name: code for name, code in encode(config).items() if name in names}
    codes[EXTRA] = settings.extras.index(extras)
    for part, first in zip(space.parts, space.firsts, strict=True):
        if part.kernel is kernel or KERNEL not in names:
            bodies = _matching(part.bodies, np.arange(len(part.bodies.bundle)), codes)
            schedules, owner = part.schedules.of_bundles(part.bodies.bundle[bodies])
            columns, fits = part.columns(bodies[owner], schedules), np.ones(len(owner), bool)
            for name, code in codes.items() if len(owner) else ():
                fits &= getattr(columns, name) == code
            if fits.any():
                return first + int(part.numbers(bodies[owner], schedules)[fits][0])
    return None


def _matching(table: Rows, rows: np.ndarray, codes: Mapping[str, int]) -> np.ndarray:
    for name, code in codes.items():
        if name in table:
            rows = rows[np.broadcast_to(table.column(name, rows) == code, rows.shape)]
    return rows
