"""Samplers that know the space, and so propose a legal config by its number."""

from abc import abstractmethod
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

NUMBER = "config_number"


class NumberSampler(BaseSampler):
    tried: set[int]  # the trial loop keeps this up to date

    @abstractmethod
    def propose(self, study: Study, tried: set[int]) -> int | None:
        """An untried config's number, or None if this sampler has no preference left."""

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> int:
        assert isinstance(param_distribution, IntDistribution)
        number = self.propose(study, self.tried)
        if number is None:
            number = len(self.tried) * 2_654_435_761 % (param_distribution.high + 1)  # scattered over the space
            while number in self.tried:
                number = (number + 1) % (param_distribution.high + 1)
        return number


class GridSampler(NumberSampler):
    """Every legal config in turn or, with fewer trials than that, evenly spaced ones."""

    def __init__(self, legal: int, trials: int):
        self._queue = (step * legal // trials for step in range(trials))

    def propose(self, study: Study, tried: set[int]) -> int | None:
        return next((number for number in self._queue if number not in tried), None)
