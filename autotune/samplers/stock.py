"""Optuna's own samplers in a space that they cannot see: each point snaps to the nearest untried legal config.

The study holds the values of the config that ran, not those of the point.
"""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, PartialFixedSampler
from optuna.trial import FrozenTrial, TrialState

from ascend_kernels.config import FIELDS
from ascend_kernels.kernel import Proposal
from autotune.samplers.base import Sampler
from autotune.samplers.studies import (
    attributes_of,
    distributions_of,
    finished_trial,
    new_study,
    parameters_of,
    quiet_optuna,
)
from autotune.space.settings import EXTRA, KERNEL
from autotune.space.space import KernelSpace, Space
from hwmodel.support.compiled import Ints


def fixed_parameters(sampler: object) -> dict[str, Any]:
    """Gives the values that a sampler holds fixed. The space must be narrowed to them, or snapping would move them."""
    return dict(sampler._fixed_params) if isinstance(sampler, PartialFixedSampler) else {}


class StockSampler(Sampler):
    def __init__(self, sampler: BaseSampler, space: Space, defaults: Sequence[Proposal], storage: Any = None):
        self._space, self._axes = space, _Axes(space)
        values = self._axes.values()
        for parameters in map(parameters_of, defaults):  # they are trials too
            values = {name: [*own, parameters[name]] for name, own in values.items()}
        self._distributions = distributions_of(values)
        self._snapping = _Snapping(sampler, self._distributions)
        self._asked: dict[tuple[Any, ...], optuna.Trial] = {}
        self._study = new_study(self._snapping, storage)

    @property
    def study(self) -> optuna.Study:
        """The study as users get it at the end, with their own sampler."""
        self._study.sampler = self._snapping.sampler
        return self._study

    def propose(self, taken: Set[int]) -> int:
        chosen: list[tuple[int, Proposal]] = []

        def snap(point: Mapping[str, Any]) -> dict[str, Any]:
            number = self._axes.nearest(point, taken)
            chosen.append((number, self._space.proposals(np.array([number]))[0]))
            return parameters_of(chosen[0][1])

        self._snapping.snap = snap
        with quiet_optuna():
            trial = self._study.ask(self._distributions)
        if not chosen:  # with no parameter to vary, Optuna asks the sampler nothing
            snap({})
        number, proposal = chosen[0]
        self._asked[proposal.key] = trial
        return number

    def learn(self, proposal: Proposal, time_us: float | None) -> None:
        if (trial := self._asked.pop(proposal.key, None)) is None:
            self._study.add_trial(finished_trial(proposal, time_us, self._distributions))
            return
        for name, value in attributes_of(proposal).items():
            trial.set_user_attr(name, value)
        with quiet_optuna():
            self._study.tell(trial, time_us, TrialState.FAIL if time_us is None else TrialState.COMPLETE)


class _Snapping(BaseSampler):
    """Draws a whole point from `sampler`, and hands Optuna the values that `snap` makes of it."""

    def __init__(self, sampler: BaseSampler, distributions: dict[str, BaseDistribution]):
        self.sampler, self._distributions = sampler, distributions
        self.snap: Any = None

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._distributions

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        point = dict(self.sampler.sample_relative(study, trial, self.sampler.infer_relative_search_space(study, trial)))
        for name, distribution in search_space.items():
            if name not in point:
                point[name] = self.sampler.sample_independent(study, trial, name, distribution)
        return {name: value for name, value in self.snap(point).items() if name in search_space}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        raise LookupError(f"the config's {param_name} lies outside {param_distribution}")

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        self.sampler.before_trial(study, trial)

    def after_trial(
        self, study: optuna.Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self.sampler.after_trial(study, trial, state, values)


class _Axes:
    """The fields that a space varies. Distance along one is counted in ranks among the values that it takes."""

    def __init__(self, space: Space):
        self._space = space
        self._parts = [(part, first) for part, first in zip(space.parts, space.firsts, strict=True) if part.legal]
        tables = [table.at() for part, _ in self._parts for table in (part.bodies, part.schedules)]
        self._codes = {}
        for name in (*FIELDS, EXTRA):
            columns = [np.unique(table[name]) for table in tables if name in table]
            if any(len(column) > 1 for column in columns) and not name.endswith("_size"):  # a size follows its count
                self._codes[name] = np.unique(np.concatenate(columns))

    def values(self) -> dict[str, list[Any]]:
        """Gives the values of each parameter that the space varies."""
        values: dict[str, list[Any]] = {KERNEL: [part.kernel.name for part, _ in self._parts]}
        for name, codes in self._codes.items():
            if name != EXTRA:
                values[name] = [FIELDS[name].decode(code) for code in codes.tolist()]
        for part, _ in self._parts:  # a field that one kernel varies, another may fix or derive
            for name, codes in _all_codes(part, [name for name in values if name in FIELDS]).items():
                values[name] += [FIELDS[name].decode(code) for code in codes.tolist()]
        extras = self._space.settings.extras
        return values | {name: [each[name] for each in extras] for name in extras[0]}

    def nearest(self, point: Mapping[str, Any], taken: Set[int]) -> int:
        """Gives the number of an untried config: of the point's kernel, then with the nearest tile, then the rest."""
        ranks = self._ranks(point)
        for part, first in sorted(self._parts, key=lambda each: each[0].kernel.name != point.get(KERNEL)):
            bundles = np.flatnonzero(part.sizes)
            tiles = {
                n: c for n, c in part.schedules.at(part.schedules.starts[bundles]).items() if n in part.bundle_axes
            }
            for bundle in bundles[np.argsort(self._distance(ranks, tiles, len(bundles)), kind="stable")]:
                for number in (first + self._by_distance(ranks, part, bundle, len(taken) + 1)).tolist():
                    if number not in taken:
                        return number
        raise LookupError("every legal config has been tried")

    def _ranks(self, point: Mapping[str, Any]) -> dict[str, int]:
        extras = self._space.settings.extras
        codes = {name: FIELDS[name].encode(value) for name, value in point.items() if name in FIELDS}
        codes[EXTRA] = int(np.argmax([len(each.items() & point.items()) for each in extras]))
        return {name: int(abs(known - codes.get(name, 0)).argmin()) for name, known in self._codes.items()}

    def _by_distance(self, ranks: Mapping[str, int], part: KernelSpace, bundle: int, count: int) -> np.ndarray:
        """Gives the numbers of a bundle's `count` nearest configs."""
        (bodies, _), (schedules, _) = (table.of_bundles(np.array([bundle])) for table in (part.bodies, part.schedules))
        to_body = self._distance(ranks, part.bodies.at(bodies), len(bodies))
        to_schedule = self._distance(ranks, part.schedules.at(schedules), len(schedules))
        nearest = np.argsort(np.add.outer(to_body, to_schedule), None, "stable")[:count]
        body, schedule = np.divmod(nearest, len(schedules))
        return part.numbers(bodies[body], schedules[schedule])

    def _distance(self, ranks: Mapping[str, int], columns: Mapping[str, Ints], rows: int) -> np.ndarray:
        distance = np.zeros(rows)
        for name, column in columns.items():
            if name in self._codes and np.ndim(column):
                distance += ((self._codes[name].searchsorted(column) - ranks[name]) / len(self._codes[name])) ** 2
        return distance


def _all_codes(part: KernelSpace, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Gives the codes that these fields have in each body and each schedule, with one partner for each."""
    bodies = np.flatnonzero(part.sizes[part.bodies.bundle])
    schedules = np.flatnonzero(part.sizes[part.schedules.bundle])
    columns = part.columns(
        np.concatenate([bodies, part.bodies.starts[part.schedules.bundle[schedules]]]),
        np.concatenate([part.schedules.starts[part.bodies.bundle[bodies]], schedules]),
    )
    return {name: np.unique(getattr(columns, name)) for name in names}
