"""`guided` on a device: a Gaussian process learns how the measurements depart from the model.

It predicts log(measured / predicted) for the screened configs. Two kinds of error are expected: the model's constants
are off, which moves configs together as far as they lean on the same constants; and the device does things that the
model lacks, which moves configs together as far as their settings are alike. The next trial is the config with the
highest expected gain on the best so far, which early on means one that is unlike those already tried.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from optuna import Study
from optuna.trial import TrialState
from scipy.special import ndtr

from ascend_kernels.config import FIELDS, Number, to_records
from ascend_kernels.predict import predict
from autotune.evaluators import Proposal
from autotune.measure.numbering import number_of
from autotune.numbered import NumberSampler
from autotune.policy import Policy
from autotune.screening import rank_within
from autotune.settings import EXTRA
from autotune.space import CANDIDATE, Space

_POOL = 600
_PER_TILE = 12  # configs of one tile that go ahead of other tiles' slower ones
_SLOWEST = 1.35  # times the fastest prediction
_CHIPS = 24
# Standard deviations, in natural logarithms.
_CONSTANT_ERROR = 0.2
_OFFSET = 10.0  # common to all configs: an evaluator may time more than the kernel
_SETTING_EFFECT = 0.01
_JOINT_EFFECT = 0.015
_EXTRA_EFFECT = 0.1
_NOISE = 0.02
_FAILURE = 0.1  # how much slower than expected a failed trial is taken to be


class LearningSampler(NumberSampler):
    def __init__(self, space: Space, screened: np.ndarray, policy: Policy):
        """`screened` holds SCREENED records, fastest first."""
        self._space, self._pool = space, _pool(space, screened, policy)
        self._open = np.ones(len(self._pool), bool)
        self._rows = {self._proposal(row).key: row for row in range(len(self._pool))}
        self._candidates = self._pool  # and after them, whatever else has been tried
        self._log_times = self._predictions(self._pool)

    def propose(self, study: Study, tried: set[int]) -> int | None:
        finished = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.FAIL))
        times = {self._row(trial.user_attrs["kernel"], trial.user_attrs["config"]): trial.value for trial in finished}
        taken = (self._space.describe(each) for each in self._space.at(np.array(sorted(tried), int)))
        pending = [row for kernel, config in taken if (row := self._row(kernel.name, config)) not in times]
        self._open[[row for row in (*times, *pending) if row < len(self._pool)]] = False
        for row in np.argsort(-self._expected_gains(times, pending)[: len(self._pool)], kind="stable"):
            if self._open[row]:
                if (number := number_of(self._space, self._proposal(row))) is not None:
                    return number
                self._open[row] = False  # a rule bars this value of an extra parameter here
        return None

    def _proposal(self, row: int) -> Proposal:
        return Proposal(*self._space.describe(self._pool[row]))

    def _row(self, kernel: str, config: dict) -> int:
        key = (kernel, *sorted(config.items()))
        if key not in self._rows:
            settings = self._space.settings
            extra = settings.extras.index({name: config[name] for name in settings.extras[0]})
            index = next((place for place, each in enumerate(settings.kernels) if each.name == kernel), -1)
            candidate = np.array([(index, extra, to_records(config)[0])], CANDIDATE)
            self._rows[key] = len(self._candidates)
            self._candidates = np.concatenate([self._candidates, candidate])
            self._log_times = np.concatenate([self._log_times, self._predictions(candidate)])
        return self._rows[key]

    def _predictions(self, candidates: np.ndarray) -> np.ndarray:
        """Log times: a row for each candidate, with the chip as we know it and then as it might be."""
        configs, places = np.unique(candidates["config"], return_inverse=True)
        return np.log(np.stack([predict(problem, configs)["time_us"] for problem in self._problems], 1))[places]

    @cached_property
    def _problems(self) -> list:
        problem = self._space.problem
        timing = problem.chip.timing
        errors = np.random.default_rng(0).normal(0, _CONSTANT_ERROR, (_CHIPS // 2, len(timing)))
        values = np.exp(np.concatenate([errors, -errors])) * list(timing.values())
        chips = (problem.chip.with_constants(dict(zip(timing, each, strict=True))) for each in values)
        return [problem, *(replace(problem, chip=chip) for chip in chips)]

    def _expected_gains(self, times: dict[int, float | None], pending: list[int]) -> np.ndarray:
        prior = self._log_times.mean(axis=1)
        spread = (self._log_times - prior[:, None]) / np.sqrt(_CHIPS)
        rows = np.array([*times, *pending], int)
        own, alike = _likeness(self._space, self._candidates, rows)
        covariance = _OFFSET**2 + spread @ spread[rows].T + alike
        gram = covariance[rows] + _NOISE**2 * np.eye(len(rows))

        errors = np.log(np.array(list(times.values()), float)) - prior[rows[: len(times)]]
        worked = ~np.isnan(errors)
        errors[~worked] = np.median(errors[worked]) + _FAILURE if worked.any() else 0.0
        done = slice(len(times))
        mean = prior + covariance[:, done] @ np.linalg.solve(gram[done, done], errors)
        # What matters is the difference from the leader, in which all that the two have in common cancels.
        if not len(rows):
            return -mean
        leader = int(mean[rows].argmin())
        weights = np.linalg.solve(gram, covariance.T).T
        variance = _OFFSET**2 + (spread**2).sum(axis=1) + own - (weights * covariance).sum(axis=1)
        with_leader = covariance[:, leader] - weights @ covariance[rows[leader]]
        deviation = np.sqrt(np.maximum(variance + variance[rows[leader]] - 2 * with_leader, 1e-10))
        lead = (mean[rows[leader]] - mean) / deviation
        return deviation * (lead * ndtr(lead) + np.exp(-(lead**2) / 2) / np.sqrt(2 * np.pi))


def _pool(space: Space, screened: np.ndarray, policy: Policy) -> np.ndarray:
    """The CANDIDATE records worth device time, each with every value of the extra parameters."""
    candidates, admitted = screened["candidate"].copy(), np.zeros(len(screened), bool)
    for index, kernel in enumerate(space.settings.kernels):
        if (own := candidates["kernel"] == index).any():
            admitted[own] = policy.admits(kernel, candidates["config"][own])
    candidates[EXTRA] = 0
    keep = np.sort(np.unique(candidates, return_index=True)[1])
    keep = keep[admitted[keep]] if admitted.any() else keep
    screened, extras = screened[keep], len(space.settings.extras)
    crowded = rank_within(screened["niche"] << 32 | screened["group"]) >= _PER_TILE
    slow = screened["time_us"] > _SLOWEST * screened["time_us"][0]
    best = keep[np.argsort(crowded + 2 * slow, kind="stable")[: max(1, min(_POOL, 4 * _POOL // extras))]]
    pool = np.repeat(candidates[best], extras)
    pool[EXTRA] = np.tile(np.arange(extras), len(best))
    return pool


def _likeness(space: Space, candidates: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
    """The variance of what the model lacks, and its covariance between every candidate and those in `rows`."""
    c = candidates["config"]
    traits = [candidates["kernel"] * 2.0]
    for name, field in FIELDS.items():
        if name.startswith("merge_") or name.startswith("tail_"):
            traits.append((c[name] > 1) * 2.0 * (not name.endswith("_size")))
        else:
            traits.append(np.log2(c[name] + 1) if isinstance(field, Number) else c[name] * 2.0)
    traits.append(c["cores"] / space.problem.chip.cores * 6)
    traits += [np.log2(c[name] & -c[name]) / 2 for name in ("base_m", "base_n")]  # alignment
    gaps = [abs(each[:, None] - each[rows]) for each in traits if each.min() < each.max()]
    terms = [(_SETTING_EFFECT, gap) for gap in gaps] + [(_JOINT_EFFECT, sum(gaps) / 4)]
    for name in space.settings.extras[0]:
        values = np.array([repr(each[name]) for each in space.settings.extras])[candidates[EXTRA]]
        terms.append((_EXTRA_EFFECT, (values[:, None] != values[rows]) * 2.0))
    return sum(size**2 for size, _ in terms), sum(size**2 * np.exp(-gap) for size, gap in terms)
