"""`guided` on a device: a Gaussian process learns how the measurements depart from the model.

It predicts log(measured / predicted) for a pool of configs. Two kinds of error are expected: the model's constants
are off, which moves configs together as far as they lean on the same constants; and the device does things that the
model lacks, which moves configs together as far as their settings are alike. The next trial is the config with the
highest expected gain on the best so far, which early on means one that is unlike those already tried.
"""

from collections.abc import Set
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ascend_kernels.batch import Batch
from ascend_kernels.config import FIELDS
from ascend_kernels.field import Number
from ascend_kernels.kernel import Proposal
from ascend_kernels.timing.predict import predict
from autotune.samplers.base import Sampler
from autotune.samplers.pool import with_other_constants
from autotune.space.numbering import number_of
from autotune.space.space import Space

_CHIPS = 24
# Standard deviations, in natural logarithms.
_OFFSET = 10.0  # common to all configs: an evaluator may time more than the kernel
_SETTING_EFFECT = 0.01
_JOINT_EFFECT = 0.015
_EXTRA_EFFECT = 0.1
_NOISE = 0.02
_SCALES = {1: 0, 3: 3, 10: 6}  # effects may be this many times larger, given this much evidence (2 x log odds)
_FAILURE = 0.1  # how much slower than expected a failed trial is taken to be


class LearningSampler(Sampler):
    def __init__(self, space: Space, pool: Batch):
        """It chooses among the configs of `pool`, each with every combination of the extra parameters."""
        self._space, extras = space, space.settings.extras
        self._problems = [space.problem, *with_other_constants(space.problem, _CHIPS)]
        self._proposals = [Proposal(kernel, config | each) for kernel, config in pool.proposals() for each in extras]
        self._open = np.ones(len(self._proposals), bool)
        self._rows = {proposal.key: row for row, proposal in enumerate(self._proposals)}
        # The pool, and after it whatever else has been tried.
        self._candidates = pool[np.arange(len(pool)).repeat(len(extras))]
        self._log_times = self._predictions(pool).repeat(len(extras), axis=0)
        self._times: dict[int, float | None] = {}

    def learn(self, proposal: Proposal, time_us: float | None) -> None:
        self._times[self._row(proposal)] = time_us

    def propose(self, taken: Set[int]) -> int | None:
        rows = map(self._row, self._space.proposals(np.array(sorted(taken), int)))
        pending = [row for row in rows if row not in self._times]
        self._open[[row for row in (*self._times, *pending) if row < len(self._open)]] = False
        for row in np.argsort(-self._expected_gains(self._times, pending)[: len(self._open)], kind="stable"):
            if self._open[row]:
                if (number := number_of(self._space, self._proposals[row])) is not None:
                    return number
                self._open[row] = False  # a rule bars this value of an extra parameter here
        return None

    def _row(self, proposal: Proposal) -> int:
        if proposal.key not in self._rows:
            batch = Batch.of(self._space.problem, [proposal], self._candidates.kernels)
            self._rows[proposal.key] = len(self._proposals)
            self._proposals.append(proposal)
            self._candidates = self._candidates.join(batch)
            self._log_times = np.concatenate([self._log_times, self._predictions(batch)])
        return self._rows[proposal.key]

    def _predictions(self, batch: Batch) -> np.ndarray:
        """Log times: a row for each config, with the chip as we know it and then as it might be."""
        return np.log(np.stack([predict(problem, batch.configs)["time_us"] for problem in self._problems], 1))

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

        settings, extras = _effects(self._space, self._candidates, self._proposals, rows)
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


def _effects(
    space: Space, candidates: Batch, proposals: list[Proposal], rows: np.ndarray
) -> tuple[_Covariance, _Covariance]:
    """Of what the model lacks: in the settings that it knows, and in the extra parameters."""
    c = candidates.configs
    traits = [candidates.kernel_index * 2.0]  # a gap of 2 in a trait leaves little in common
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
    values = [np.array([repr(each.config[name]) for each in proposals]) for name in space.settings.extras[0]]
    same_values = sum((column[:, None] == column[rows] for column in values), none)
    return (
        _Covariance(len(gaps) * _SETTING_EFFECT**2 + _JOINT_EFFECT**2, each_alone + together),
        _Covariance(len(values) * _EXTRA_EFFECT**2, _EXTRA_EFFECT**2 * same_values),
    )
