"""Finds a config's number in a space: the inverse of `Space.at`."""

from collections.abc import Mapping

import numpy as np

from ascend_kernels.config import encode
from ascend_kernels.kernel import Proposal
from autotune.space.settings import EXTRA
from autotune.space.space import Rows, Space


def number_of(space: Space, proposal: Proposal) -> int | None:
    """None if the space does not hold the config."""
    (kernel, config), settings = proposal, space.settings
    extras = {name: config.get(name) for name in settings.extras[0]}
    if kernel not in settings.kernels or extras not in settings.extras:
        return None
    index = settings.kernels.index(kernel)
    part, codes = space.parts[index], encode(config) | {EXTRA: settings.extras.index(extras)}
    for body in _matching(part.bodies, np.arange(len(part.bodies.group)), codes)[:1]:
        of_its_group, _ = part.schedules.of_groups(part.bodies.group[[body]])
        for schedule in _matching(part.schedules, of_its_group, codes)[:1]:
            numbers = space.firsts[index] + part.numbers(np.array([body]), np.array([schedule]))
            if space.describe(space.at(numbers)[0])[1] == config:  # derived fields must agree as well
                return int(numbers[0])
    return None


def _matching(table: Rows, rows: np.ndarray, codes: Mapping[str, int]) -> np.ndarray:
    matches = np.ones(len(rows), bool)
    for name, column in table.at(rows).items():
        if name in codes:
            matches &= column == codes[name]
    return rows[matches]
