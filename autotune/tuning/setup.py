"""What a search starts from: its settings, defaults, space and sampler, whatever gives it its times."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.targets import default_target, find_target
from autotune.evaluators.named import make_evaluator
from autotune.options import SearchOptions
from autotune.samplers.base import Sampler, grid_sampler
from autotune.samplers.named import GRID, GUIDED, choose_sampler
from autotune.samplers.screening import Screened, screen
from autotune.space.settings import Settings, make_settings
from autotune.space.space import Space
from autotune.space.told_apart import told_apart
from autotune.table.sources import MODEL
from autotune.tuning.defaults import Defaults
from autotune.tuning.policy import Policy
from autotune.tuning.trials import Trial
from hwmodel.support.errors import InputError, NoConfigError

MEASURED_TRIALS = 16
_MODEL_TRIALS = {GUIDED: 32, GRID: 4096}
_STOCK_TRIALS = 200


class Setup:
    """A problem with all that the options make of it. `settings`, `defaults` and `policy` hold at any m."""

    def __init__(self, problem: Problem, options: SearchOptions):
        self.problem, self.options = problem, options
        self.target = find_target(options.target or default_target(problem)).name
        self.evaluator = make_evaluator(options)
        self.settings = self._settings(options.space)
        self.defaults = Defaults(problem, self.target, self.settings, options.baseline)
        self.policy = Policy(self.defaults, options.min_gain, checks_output=self.evaluator.checks_output)

    def _settings(self, space: Mapping[str, Any] | None) -> Settings:
        problem, options, runnable = self.problem, self.options, self.evaluator.runnable
        settings = make_settings(
            problem,
            target=self.target,
            space=space,
            rules=options.rules,
            deterministic=options.deterministic,
            allow_nz=options.allow_nz,
            takes_extras=self.evaluator.takes_extras,
        )
        return replace(
            settings, offered=runnable(problem, settings.offered), kernels=runnable(problem, settings.kernels)
        )

    @cached_property
    def space(self) -> Space:
        return _legal_space(self.problem, self.settings)

    def require_space(self) -> Space:
        """Raises NoConfigError if no config is legal."""
        return self.space

    @cached_property
    def screened(self) -> Screened:
        """A few thousand promising configs with their predicted times, fastest first."""
        default_us = self.policy.time_to_beat_us(self._m)[0]
        return screen(self.space, self.policy.handicapped_us, self.first_batch(), default_us, self.options.jobs)

    @property
    def _m(self) -> np.ndarray:
        return np.array([self.problem.m])

    def contenders(self) -> list[Proposal]:
        """Gives the configs of which the fastest is the default. A baseline that is illegal is refused."""
        if self.defaults.is_users and (reason := self.defaults.baselines(self._m).reasons()[0]):
            raise InputError(f"the baseline is not legal for {self.problem}: {reason}")
        return self._with_extras(self.defaults.contenders(self._m), self.defaults.extras)

    def vendor_tilings(self) -> list[Proposal]:
        return self._with_extras(self.defaults.vendor_tilings(self._m), self.settings.extras[0])

    def first_batch(self) -> Batch:
        """Gives what every search tries first, without extra parameters."""
        return self.defaults.contenders(self._m).join(self.defaults.vendor_tilings(self._m))

    @staticmethod
    def _with_extras(batch: Batch, extras: Mapping[str, Any]) -> list[Proposal]:
        return [Proposal(kernel, config | dict(extras)) for kernel, config in batch.proposals()]

    def first_trials(self) -> tuple[list[Proposal], list[Proposal]]:
        """Gives the contenders and the vendor's tilings. Of those that the evaluator cannot tell apart, one is kept."""
        contenders, vendors = self.contenders(), self.vendor_tilings()
        key, is_fallback = partial(self.evaluator.run_key, self.problem), self.defaults.is_fallback
        fallbacks = compress(contenders, is_fallback(Batch.of(self.problem, contenders, self.settings.offered)))
        kept = {key(each): each for each in reversed([*fallbacks, *contenders, *vendors])}.values()
        return [each for each in contenders if each in kept], [each for each in vendors if each in kept]

    def told_apart(self, space: Space) -> Space:
        """Thins a space to the configs that differ in what the evaluator receives."""
        if (received := self.evaluator.receives) is None or not space.legal:
            return space
        fallback = self.defaults.fallbacks(self._m)
        model = fallback if np.isfinite(fallback.time_us[0]) else self.screened.batch
        return told_apart(space, received, model.proposal(0), self.policy.admitted)

    def sampling(
        self, space: Space, guided: Callable[[], Sampler], firsts: Sequence[Proposal], storage: Any = None
    ) -> tuple[Space, Sampler, int]:
        """Gives the space as the user's sampler narrows it, the sampler, and how many trials it may spend."""
        chosen = choose_sampler(self.options.sampler, self.options.seed)
        usual = _MODEL_TRIALS[chosen] if isinstance(chosen, str) else _STOCK_TRIALS
        budget = min(self.options.trials or (usual if self.evaluator.source == MODEL else MEASURED_TRIALS), space.legal)
        if chosen == GRID or not space.legal:
            return space, grid_sampler(space.legal, budget), budget
        if chosen == GUIDED:
            return space, guided(), budget
        from autotune.samplers.stock import StockSampler, fixed_parameters

        if fixed := fixed_parameters(chosen):
            narrowed = self._settings({**(self.options.space or {}), **fixed})
            kernels = tuple(each for each in narrowed.kernels if each in space.settings.kernels)
            space = self.told_apart(_legal_space(self.problem, replace(narrowed, kernels=kernels)))
        return space, StockSampler(chosen, space, firsts, storage), budget


def distinct(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Keeps one of each proposal."""
    return list({each.key: each for each in proposals}.values())


def as_study(sampler: Sampler, finished: Sequence[Trial], storage: Any) -> Any:
    """Gives the trials as an Optuna study: a stock sampler's own, or else a new one."""
    from autotune.samplers.stock import StockSampler
    from autotune.samplers.studies import study_of

    if isinstance(sampler, StockSampler):
        return sampler.study
    return study_of([(trial.proposal, trial.outcome.time_us) for trial in finished], storage)


def _legal_space(problem: Problem, settings: Settings) -> Space:
    space = Space(problem, settings)
    if not space.legal:
        raise NoConfigError(f"no config is legal for {problem}: {space.why_empty()}")
    return space
