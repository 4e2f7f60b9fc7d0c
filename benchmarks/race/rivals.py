"""Kernel Tuner's strategies and Optuna's TPE, set to work on a grid.

They start from the fastest of the vendor's tilings where they can take a start. A config that was timed before and an
illegal one cost no trial, and a strategy that ends starts again.
"""

import random
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import optuna
from kernel_tuner.interface import Options, strategy_map
from kernel_tuner.runners.runner import Runner
from kernel_tuner.searchspace import Searchspace
from kernel_tuner.util import TuningBudget

from autotune.samplers.studies import quiet_optuna
from benchmarks.race.grid import Grid, Point
from benchmarks.race.scores import Cost, OverError

Objective = Callable[[int], tuple[float, float]]  # from a row of the grid to the time that is seen, and the true time
_MANY = 10**9
# A strategy is stuck after so many known configs, or so many checks of legality, without a new trial.
_MOST_REPEATS, _MOST_CHECKS = 200, 2000


class _StuckError(Exception):
    pass


@dataclass
class Heat:
    """One rival's run. It ends at a config whose true time reaches the goal, or when its budget is spent."""

    grid: Grid
    objective: Objective
    goal_us: float
    most_seconds: float = np.inf
    most_trials: int = _MANY
    seen: dict[Point, float] = field(default_factory=dict)

    def run(self, rival: "Rival", seed: int) -> "Heat":
        random.seed(seed)
        np.random.seed(seed)
        self.reached, self._repeats, self._started = False, 0, time.process_time()
        self.searchspace: Searchspace | None = None
        with suppress(OverError), warnings.catch_warnings(action="ignore"):
            start = min(self.grid.defaults, key=self.evaluate, default=None)
            while True:
                with suppress(_StuckError):
                    rival(self, start)
                self._repeats, start = 0, random.choice([each for each in self.grid.rows if each not in self.seen])
                self.evaluate(start)
        return self

    @property
    def seconds(self) -> Cost:
        return Cost(self._seconds, self.reached)

    @property
    def trials(self) -> Cost:
        """The vendor's tilings are free."""
        return Cost(len(self.seen) - len(self.grid.defaults), self.reached)

    def evaluate(self, point: Point) -> float:
        self._repeats = self._repeats + 1 if point in self.seen else 0
        if point not in self.seen:
            self.seen[point], true_us = self.objective(self.grid.rows[point])
            self.reached = true_us <= self.goal_us
        self._seconds = time.process_time() - self._started
        if self.reached or self._seconds > self.most_seconds or self.trials.amount >= self.most_trials:
            raise OverError
        if self._repeats > _MOST_REPEATS:
            raise _StuckError
        return self.seen[point]


Rival = Callable[[Heat, Point | None], None]


@dataclass(slots=True)
class _CacheLine:
    """A line of Kernel Tuner's cache, in a tenth of the memory of a dict."""

    names: Any
    point: Point

    def items(self) -> Iterator[tuple[str, int]]:
        return zip(self.names, self.point, strict=False)


class _Runner(Runner):
    dev = SimpleNamespace(max_threads=_MANY)

    def __init__(self, heat: Heat):
        super().__init__()
        self._heat = heat

    def get_device_info(self) -> Any:
        return self.dev

    def get_environment(self, tuning_options: Options) -> dict[str, Any]:
        return {}

    def run(self, parameter_space: Sequence[Sequence[int]], tuning_options: Options) -> list[dict[str, float]]:
        return [{"time": self._heat.evaluate(tuple(point))} for point in parameter_space]


class _Searchspace(Searchspace):
    """Kernel Tuner's space, from a list of the legal configs, which spares it its own solver."""

    def __init__(self, heat: Heat):
        grid, self._heat, self._trials, self._checks = heat.grid, heat, 0, 0
        lines = {row: _CacheLine(grid.values, point) for point, row in grid.rows.items()}
        super().__init__(None, None, None, from_cache={"tune_params": grid.values, "cache": lines})

    def is_param_config_valid(self, param_config: Point) -> bool:
        """In a small space, the genetic strategy can look for a new child for ever."""
        self._trials, self._checks = len(self._heat.seen), self._checks * (self._trials == len(self._heat.seen)) + 1
        if self._checks > max(_MOST_CHECKS, self.size):
            raise _StuckError
        return super().is_param_config_valid(param_config)


def _kernel_tuner(strategy: str, heat: Heat, start: Point | None, **settings: Any) -> None:
    heat.searchspace = heat.searchspace or _Searchspace(heat)
    if "popsize" in settings:  # it refuses a first sample that is larger than the space
        settings["popsize"] = min(settings["popsize"], len(heat.grid.rows))
    takes_start = start and strategy not in ("bayes_opt", "random_sample")
    options = Options(
        tune_params=heat.grid.values,
        strategy_options=Options(settings | ({"x0": list(start)} if takes_start else {})),
        objective=["time"],
        objective_higher_is_better=[False],
        budget=TuningBudget(),
        verbose=False,
    )
    try:
        strategy_map[strategy].tune(heat.searchspace, _Runner(heat), options)
    except TypeError as error:  # its local search fails at a config that has no neighbour
        if strategy != "greedy_ils":
            raise
        raise _StuckError from error


def _tpe(heat: Heat, start: Point | None, **settings: Any) -> None:
    """An illegal suggestion is moved to the nearest legal config that has not been timed."""
    values, points = heat.grid.values, list(heat.grid.rows)
    places = np.array([np.searchsorted(*each) for each in zip(values.values(), np.transpose(points), strict=True)])
    scales = np.array([[1 / len(listed)] for listed in values.values()], np.float32)
    scaled, barred = places.astype(np.float32) * scales, np.where([p in heat.seen for p in points], np.inf, 0)
    distributions = {name: optuna.distributions.IntDistribution(0, len(listed) - 1) for name, listed in values.items()}

    def tell(point: Point) -> None:
        asked = {name: listed.index(value) for (name, listed), value in zip(values.items(), point, strict=True)}
        trial = optuna.trial.create_trial(params=asked, distributions=distributions, value=heat.evaluate(point))
        study.add_trial(trial)

    with quiet_optuna():
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=random.randrange(2**32), **settings))
        for point in list(heat.seen):
            tell(point)
        while True:
            trial = study.ask(distributions)
            study.tell(trial, state=optuna.trial.TrialState.FAIL)  # it learns from the config that ran instead
            wanted = np.array([[trial.params[name]] for name in values], np.float32) * scales
            barred[nearest := (abs(scaled - wanted).sum(axis=0) + barred).argmin()] = np.inf
            tell(points[nearest])


def _strategy(name: str, **settings: Any) -> Rival:
    return partial(_kernel_tuner, name, **settings)


# The first of a kind has the makers' settings, but for its budget. The second suits a short run.
RIVALS: dict[str, Rival] = {
    "Kernel Tuner, random": _strategy("random_sample", fraction=0.02),
    "Kernel Tuner, genetic": _strategy("genetic_algorithm"),
    "Kernel Tuner, genetic with a population of 8": _strategy(
        "genetic_algorithm", popsize=8, method="uniform", mutation_chance=5
    ),
    "Kernel Tuner, local search": _strategy("greedy_ils", max_fevals=_MANY),
    "Kernel Tuner, local search in small steps": _strategy("greedy_ils", max_fevals=_MANY, neighbor="adjacent"),
    "Kernel Tuner, annealing": _strategy("simulated_annealing", max_fevals=200),
    "Kernel Tuner, Bayesian": _strategy("bayes_opt", max_fevals=_MANY, popsize=20),
    "Kernel Tuner, Bayesian after 5 trials": _strategy("bayes_opt", max_fevals=_MANY, popsize=5),
    "Optuna TPE": _tpe,
    "Optuna TPE after 5 trials": partial(_tpe, n_startup_trials=5, multivariate=True),
}


def rivals_named(*words: str) -> tuple[str, ...]:
    return tuple(name for name in RIVALS if any(word in name for word in words))
