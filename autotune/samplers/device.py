"""`guided` on a device: a Gaussian process learns how the measurements depart from the model.

It predicts log(measured / predicted) for a pool of configs. Two kinds of error are expected: the model's constants
are off, which moves configs together as far as they lean on the same constants; and the device does things that the
model lacks, which moves configs together as far as their settings are alike. The next trial is the config with the
highest expected gain on the best so far, which early on means one that is unlike those already tried.
"""

from typing import NamedTuple

import numpy as np
from optuna import Study
from optuna.trial import TrialState
from scipy.special import ndtr

from ascend_kernels.config import FIELDS, Config, to_records
from ascend_kernels.field import Number
from ascend_kernels.kernel import Proposal
from ascend_kernels.timing.predict import predict
from autotune.samplers.base import NumberSampler
from autotune.samplers.pool import with_other_constants
from autotune.space.numbering import number_of
from autotune.space.settings import EXTRA
from autotune.space.space import CANDIDATE, Space

_CHIPS = 24
# Standard deviations, in natural logarithms.
_OFFSET = 10.0  # common to all configs: an evaluator may time more than the kernel
_SETTING_EFFECT = 0.01
_JOINT_EFFECT = 0.015
_EXTRA_EFFECT = 0.1
_NOISE = 0.02
_SCALES = {1: 0, 3: 3, 10: 6}  # effects may be this many times larger, given this much evidence (2 x log odds)
_FAILURE = 0.1  # how much slower than expected a failed trial is taken to be


class LearningSampler(NumberSampler):
    def __init__(self, space: Space, pool: np.ndarray):
        """`pool` holds the CANDIDATE records to choose from."""
        self._space, self._pool = space, pool
        self._problems = [space.problem, *with_other_constants(space.problem, _CHIPS)]
        self._open = np.ones(len(self._pool), bool)
        self._rows = {self._proposal(row).key[1:]: row for row in range(len(self._pool))}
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

    def _row(self, kernel: str, config: Config) -> int:
        key = (kernel, *sorted(config.items()))
        if key not in self._rows:
            settings = self._space.settings
            # A default may have a kernel or extra parameters that the space lacks.
            extra = next((place for place, each in enumerate(settings.extras) if each.items() <= config.items()), 0)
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

    def _expected_gains(self, times: dict[int, float | None], pending: list[int]) -> np.ndarray:
        prior = self._log_times.mean(axis=1)
        spread = (self._log_times - prior[:, None]) / np.sqrt(_CHIPS)
        rows = np.array([*times, *pending], int)
        if not len(rows):
            return -prior
        errors, done = np.log(np.array(list(times.values()), float)) - prior[rows[: len(times)]], slice(len(times))
        worked = ~np.isnan(errors)
        errors[~worked] = np.median(errors[worked]) + _FAILURE if worked.any() else 0.0

        def with_effects(scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Each candidate's variance, its covariance with the trials, and that of their measurements."""
            covariance = _OFFSET**2 + spread @ spread[rows].T + scale**2 * settings.between + extras.between
            variance = _OFFSET**2 + (spread**2).sum(axis=1) + scale**2 * settings.own + extras.own
            return variance, covariance, covariance[rows] + _NOISE**2 * np.eye(len(rows))

        def surprise(gram: np.ndarray) -> float:
            return float(errors @ np.linalg.solve(gram, errors) + np.linalg.slogdet(gram)[1])

        settings, extras = _effects(self._space, self._candidates, rows)
        scale = min(_SCALES, key=lambda each: surprise(with_effects(each)[2][done, done]) + _SCALES[each])
        variance, covariance, gram = with_effects(scale)
        mean = prior + covariance[:, done] @ np.linalg.solve(gram[done, done], errors)
        # What matters is the difference from the leader, in which all that the two have in common cancels.
        leader = int(mean[rows].argmin())
        weights = np.linalg.solve(gram, covariance.T).T
        variance = variance - (weights * covariance).sum(axis=1)
        with_leader = covariance[:, leader] - weights @ covariance[rows[leader]]
        deviation = np.sqrt(np.maximum(variance + variance[rows[leader]] - 2 * with_leader, 1e-10))
        lead = (mean[rows[leader]] - mean) / deviation
        return deviation * (lead * ndtr(lead) + np.exp(-(lead**2) / 2) / np.sqrt(2 * np.pi))


class _Covariance(NamedTuple):
    own: float  # of a candidate with itself
    between: np.ndarray  # every candidate and the trials


def _effects(space: Space, candidates: np.ndarray, rows: np.ndarray) -> tuple[_Covariance, _Covariance]:
    """Of what the model lacks: in the settings that it knows, and in the extra parameters."""
    c = candidates["config"]
    traits = [candidates["kernel"] * 2.0]  # a gap of 2 in a trait leaves little in common
    for name, field in FIELDS.items():
        if name.startswith(("merge_", "tail_")):
            traits.append((c[name] > 1) * 2.0 * (not name.endswith("_size")))
        else:
            traits.append(np.log2(c[name] + 1) if isinstance(field, Number) else c[name] * 2.0)
    traits.append(c["cores"] / space.problem.chip.cores * 6)
    traits += [np.log2(c[name] & -c[name]) / 2 for name in ("base_m", "base_n")]  # alignment
    gaps = [abs(each[:, None] - each[rows]) for each in traits if each.min() < each.max()]
    none = np.zeros((len(c), len(rows)))
    each_alone = _SETTING_EFFECT**2 * sum((np.exp(-gap) for gap in gaps), none)
    together = _JOINT_EFFECT**2 * np.exp(-sum(gaps, none) / 4)
    extras = space.settings.extras
    values = [np.array([repr(each[name]) for each in extras])[candidates[EXTRA]] for name in extras[0]]
    same_values = sum((column[:, None] == column[rows] for column in values), none)
    return (
        _Covariance(len(gaps) * _SETTING_EFFECT**2 + _JOINT_EFFECT**2, each_alone + together),
        _Covariance(len(values) * _EXTRA_EFFECT**2, _EXTRA_EFFECT**2 * same_values),
    )
