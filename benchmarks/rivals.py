"""Kernel Tuner and plain Optuna, set to work on our legal space. They need the `bench` extra."""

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

from ascend_kernels.config import FIELDS
from autotune.tuning.trials import quiet_optuna
from hwmodel.support.compiled import ceil_div

Point = tuple[int, ...]
Objective = Callable[[np.ndarray], tuple[float, float]]  # one CONFIG record -> the time seen, and the true time
_OVERTIME = 6  # times its cap, for a rival that is slow to propose
_MANY = 10**9


class Grid:
    """Legal configs as a user of these tuners would describe them: chunks as multiples, and no derived field."""

    def __init__(self, defaults: np.ndarray, legal: np.ndarray):
        """Both are CANDIDATE records. The vendor's tilings may lie between the rungs of our ladders."""
        candidates = np.concatenate([legal, defaults])
        self.configs = c = np.ascontiguousarray(candidates["config"])
        columns = {"kernel": candidates["kernel"]} | {name: c[name] for name in FIELDS}
        columns |= {"k_l1_a": ceil_div(c["k_l1_a"], c["base_k"]), "scale_k_l1": ceil_div(c["scale_k_l1"], c["k_l1_a"])}
        kernels = [candidates["kernel"] == index for index in np.unique(candidates["kernel"])]
        derived = ("k_l1_b", "unit_flag", "merge_m_size", "merge_n_size")  # in the MX and dense programs
        tuned = [name for name in FIELDS if name not in derived and any(np.ptp(columns[name][own]) for own in kernels)]
        self.values = {name: np.unique(columns[name]).tolist() for name in ("kernel", *tuned)}
        points: list[Point] = list(zip(*(columns[name].tolist() for name in self.values), strict=True))
        self.rows, self.defaults = dict(zip(points, range(len(c)), strict=True)), points[len(legal) :]
        assert len(self.rows) >= len(legal), "two configs share a point"

        listed = {row: _Entry(self.values, point) for point, row in self.rows.items()}
        started = time.process_time()  # Kernel Tuner is given the legal configs, and spared its own solver
        self.searchspace = Searchspace(None, None, None, from_cache={"tune_params": self.values, "cache": listed})
        self.build_seconds = time.process_time() - started


@dataclass(slots=True)
class _Entry:
    """A line of Kernel Tuner's cache, in a tenth of the memory of a dict."""

    names: Any
    point: Point

    def items(self) -> Iterator[tuple[str, int]]:
        return zip(self.names, self.point, strict=False)


class _OverError(Exception):
    pass


@dataclass
class Heat:
    """One rival's run. It ends at a config whose true time reaches the goal, or when the CPU time is spent."""

    grid: Grid
    objective: Objective
    goal_us: float
    cap_seconds: float
    least_trials: int = 0  # that it gets after the defaults, even past its time
    reached: bool = False
    seconds: float = 0.0
    seen: dict[Point, float] = field(default_factory=dict)

    def run(self, rival: Callable[["Heat", Sequence[Point]], None], defaults: Sequence[Point], seed: int) -> "Heat":
        random.seed(seed)
        np.random.seed(seed)
        self._started = time.process_time()
        with suppress(_OverError), warnings.catch_warnings(action="ignore"):
            defaults = sorted(defaults, key=self.evaluate)
            while True:  # a strategy that ends early starts again
                rival(self, defaults)
        return self

    def evaluate(self, point: Point) -> float:
        if point not in self.seen:
            row = self.grid.rows[point]
            self.seen[point], true_us = self.objective(self.grid.configs[row : row + 1])
            self.reached = true_us <= self.goal_us
        self.check()
        return self.seen[point]

    def check(self) -> None:
        self.seconds = time.process_time() - self._started
        had_its_trials = len(self.seen) >= len(self.grid.defaults) + self.least_trials
        if self.reached or self.seconds > self.cap_seconds * (1 if had_its_trials else _OVERTIME):
            raise _OverError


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
        self._heat.check()
        return [{"time": self._heat.evaluate(tuple(point))} for point in parameter_space]


def _kernel_tuner(strategy: str, heat: Heat, defaults: Sequence[Point]) -> None:
    """Each strategy has its default settings. Only the genetic one takes a starting point."""
    settings = {"brute_force": {}, "genetic_algorithm": {"x0": list(defaults[0])}, "bayes_opt": {"max_fevals": _MANY}}
    options = Options(
        tune_params=heat.grid.values,
        strategy_options=Options(settings[strategy]),
        objective=["time"],
        objective_higher_is_better=[False],
        budget=TuningBudget(),
        verbose=False,
    )
    strategy_map[strategy].tune(heat.grid.searchspace, _Runner(heat), options)


def _tpe(heat: Heat, defaults: Sequence[Point]) -> None:
    """An illegal trial is pruned, and costs no evaluation."""
    values = heat.grid.values

    def objective(trial: optuna.Trial) -> float:
        heat.check()
        point = tuple(listed[trial.suggest_int(name, 0, len(listed) - 1)] for name, listed in values.items())
        if point not in heat.grid.rows:
            raise optuna.TrialPruned
        return heat.evaluate(point)

    with quiet_optuna():
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=random.randrange(2**32)))
        for point in defaults:
            study.enqueue_trial({name: values[name].index(value) for name, value in zip(values, point, strict=True)})
        study.optimize(objective)


KERNEL_TUNER = {
    "Kernel Tuner brute force": partial(_kernel_tuner, "brute_force"),
    "Kernel Tuner genetic": partial(_kernel_tuner, "genetic_algorithm"),
    "Kernel Tuner Bayesian": partial(_kernel_tuner, "bayes_opt"),
}
RIVALS = KERNEL_TUNER | {"Optuna TPE": _tpe}
