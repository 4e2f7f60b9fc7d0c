"""The configs that are worth device time: the model's leaders, some of every tile, and the neighbours of any config."""

from copy import copy
from dataclasses import replace

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import FIELDS
from ascend_kernels.kernel import Proposal
from ascend_kernels.labels import first_of_each, rank_within
from ascend_kernels.problem import Problem
from autotune.accuracy.uncertainty import likely_chips
from autotune.samplers.screening import Judge, Screened, every_tile, screen
from autotune.samplers.traits import SIDES, is_power_of_two
from autotune.space.numbering import number_of
from autotune.space.space import Space

_DOUBT = 0.1
_SCREENINGS = 2  # on other likely chips
_LEADERS = (300, 60)  # from the screening with our constants, and from each of the others
_PER_TILE = 8  # configs of one tile that go ahead of other tiles' slower ones
_VARIED_TILES = 8
# Thousands of unlike configs may be predicted within a few percent of the leaders, and on a device any of them may win.
_DRAWN, _MOST_NEAR_TIES, _NEAR_TIE = 4000, 1000, 1.12
_WHOLE = 4000  # a space this small is a pool as it is
_MOST_TILES = 1500
_MOST_NEIGHBOURS = 256  # that are timed, of a config's bodies and of its schedules


def likely_problems(problem: Problem, count: int) -> list[Problem]:
    """Gives the problem on chips as ours might really be."""
    return [replace(problem, chip=chip) for chip in likely_chips(problem.chip, count)]


class Pool:
    """Gives timed configs without their extra parameters: those that `judge` admits or, if it admits none, any."""

    def __init__(self, space: Space, judge: Judge, seeds: Batch):
        """`seeds` are the defaults."""
        self._space, self._judge, self._seeds = space, judge, seeds
        self.extras = space.settings.extras

    def number_of(self, proposal: Proposal) -> int | None:
        return number_of(self._space, proposal)

    def proposals(self, numbers: np.ndarray) -> list[Proposal]:
        return self._space.proposals(numbers)

    def opening(self) -> Batch:
        """Gives the configs to choose from before any trial."""
        space = self._space
        if space.legal <= _WHOLE:
            return self._admitted(space.batch(np.arange(space.legal)).distinct().timed())
        own, *others = map(self._screened, (space.problem, *likely_problems(space.problem, _SCREENINGS)))
        leaders = [_leaders(own, _LEADERS[0]), *(_leaders(each, _LEADERS[1]) for each in others)]
        varied = own.places["number"][first_of_each(own.tile_labels)[:_VARIED_TILES]]
        pool = space.batch(np.concatenate(leaders)).timed().join(*map(self.neighbours, varied), self._tiles())
        pool = self._admitted(pool)
        return self._admitted(pool.join(self._near_ties(pool.time_us.min())).distinct())

    def neighbours(self, number: int) -> Batch:
        """Gives, for each value of each field, the fastest config that has this one's tile and its body or schedule."""
        index = int(np.searchsorted(self._space.firsts, number, side="right")) - 1
        part, found = self._space.parts[index], []
        body, schedule = part.split(np.array([number - self._space.firsts[index]]))
        bodies, schedules = (
            _some(rows.of_bundles(part.bodies.bundle[body])[0]) for rows in (part.bodies, part.schedules)
        )
        for pairs in (np.broadcast_arrays(bodies, schedule), np.broadcast_arrays(body, schedules)):
            batch = _fastest_first(self._admitted(part.batch(self._space.problem, *pairs).timed()))
            found.append(batch[np.unique(np.concatenate([first_of_each(batch.configs[name]) for name in FIELDS]))])
        return Batch.join(*found)

    def _admitted(self, batch: Batch) -> Batch:
        is_admitted = np.isfinite(self._judge(batch))
        return batch[is_admitted] if is_admitted.any() else batch

    def _screened(self, problem: Problem) -> Screened:
        elsewhere = copy(self._space)
        elsewhere.problem = problem
        screened = screen(elsewhere, self._judge, self._seeds, doubt=_DOUBT)
        screened = screened[first_of_each(screened.batch.labels)]
        is_admitted = np.isfinite(screened.handicapped_us)
        return screened[is_admitted] if is_admitted.any() else screened

    def _near_ties(self, least_us: float) -> Batch:
        """Draws configs from the whole space, and gives those that are predicted to take little more than this."""
        numbers = np.unique(np.random.default_rng(1).integers(self._space.legal, size=_DRAWN))
        drawn = _fastest_first(self._admitted(self._space.batch(numbers).timed()))
        return drawn[drawn.time_us < _NEAR_TIE * least_us][:_MOST_NEAR_TIES]

    def _tiles(self) -> Batch:
        """Gives a fast config of each tile, whatever the model thinks of it. Round tiles are never left out."""
        tiles = _fastest_first(self._admitted(every_tile(self._space)))
        tiles = tiles[first_of_each(tiles.field_labels(SIDES))]
        is_round = np.all([is_power_of_two(tiles.configs[name]) for name in SIDES], axis=0)
        return tiles[np.union1d(np.flatnonzero(is_round), _some(np.arange(len(tiles)), _MOST_TILES))]


def _leaders(screened: Screened, count: int) -> np.ndarray:
    crowded = rank_within(screened.tile_labels) >= _PER_TILE
    leads_its_method = rank_within(screened.places["method"]) == 0
    return screened.places["number"][np.argsort(1 + crowded - leads_its_method, kind="stable")[:count]]


def _fastest_first(batch: Batch) -> Batch:
    return batch[batch.fastest_first()]


def _some(rows: np.ndarray, most: int = _MOST_NEIGHBOURS) -> np.ndarray:
    """Draws at random, since a stride could fall in step with an axis of the space."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
