"""`guided` on a device: a Gaussian process learns how the measurements depart from the model.

It predicts log(measured / predicted) for a pool of configs. The prior is the model's own uncertainty: the chips that
the calibration finds likely, and the errors that it leaves. To that come `effects`, which grow where the measurements
contradict the model, and so lead the trials away from its leaders. The next trial is the config with the highest
expected gain on the best so far, weighed by its chance to run at all.
"""

from collections.abc import Sequence, Set

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.kernel import Proposal
from ascend_kernels.labels import first_of_each, labels_of
from autotune.accuracy.uncertainty import error_covariance
from autotune.samplers.base import Sampler
from autotune.samplers.belief import Belief, Prior, believe
from autotune.samplers.effects import effects_of
from autotune.samplers.failures import chance_to_work
from autotune.samplers.pool import Pool, likely_problems
from autotune.samplers.traits import traits_of

_CHIPS = 6
_MOST_CROSSED = 6000  # candidates, with the extra parameters
_MOST_TRIALS = 48  # that the process learns from: the fastest half of them, and the latest
_LEAST_CHANCE = 1e-3
_CAUTION = 4  # the power of a config's chance to work in its worth, since a failure teaches nothing about times


class _Candidates:
    """Configs with the place of their extra parameters in the settings. Rows are only ever added."""

    def __init__(self, batch: Batch, combinations: Sequence[dict]):
        self._combinations, self._likely = combinations, likely_problems(batch.problem, _CHIPS)
        self.batch, self.extra = batch[:0], np.zeros(0, int)
        self._on_chips = np.zeros((0, _CHIPS))  # how far each likely chip moves the log time, over sqrt(_CHIPS)
        self._rows: dict[int, int] = {}  # by label

    def add(self, batch: Batch, extra: np.ndarray) -> np.ndarray:
        """Adds the timed configs that are new, and gives the rows of all."""
        labels = labels_of(batch.config_labels, extra)
        new = np.array([row for row in first_of_each(labels) if labels[row] not in self._rows], int)
        if len(new):
            self._rows |= {label: len(self.extra) + place for place, label in enumerate(labels[new].tolist())}
            self.batch, self.extra = self.batch.join(batch[new]), np.concatenate([self.extra, extra[new]])
            self._on_chips = np.concatenate([self._on_chips, self._moves(batch[new])])
        return np.array([self._rows[label] for label in labels.tolist()])

    def row_of(self, proposal: Proposal) -> int:
        extras = {name: proposal.config[name] for name in self._combinations[0]}
        place = self._combinations.index(extras) if extras in self._combinations else -1  # a baseline's own
        return int(self.add(Batch.of(self.batch.problem, [proposal], self.batch.kernels).timed(), np.array([place]))[0])

    def proposal(self, row: int) -> Proposal:
        kernel, config = self.batch.proposal(row)
        return Proposal(kernel, config | self._combinations[self.extra[row]])

    def extra_codes(self) -> dict[str, np.ndarray]:
        """Gives a column for each extra parameter, with a code for each of its values."""
        texts = {name: [*(repr(each[name]) for each in self._combinations), ""] for name in self._combinations[0]}
        return {name: np.unique(own, return_inverse=True)[1][self.extra] for name, own in texts.items()}

    def prior(self, trials: np.ndarray) -> Prior:
        """Gives the model's own uncertainty: the chips that it finds likely, and the errors that it leaves."""
        variances, between = error_covariance(self.batch, self.batch[trials])
        on_chips = self._on_chips
        return Prior(
            np.log(self.batch.time_us), variances + (on_chips**2).sum(axis=1), between + on_chips @ on_chips[trials].T
        )

    def _moves(self, batch: Batch) -> np.ndarray:
        _, firsts, places = np.unique(batch.config_labels, return_index=True, return_inverse=True)
        own = batch[firsts]
        elsewhere = (
            Batch(problem, own.kernels, own.kernel_index, own.configs, own.time_us) for problem in self._likely
        )
        moves = np.log(np.stack([each.timed().time_us / own.time_us for each in elsewhere], axis=1))
        return moves[places] / np.sqrt(_CHIPS)


class LearningSampler(Sampler):
    def __init__(self, pool: Pool):
        self._pool, combinations = pool, pool.extras
        opening = pool.opening()
        self._candidates = _Candidates(opening, combinations)
        each = int(np.clip(_MOST_CROSSED // len(opening), 1, len(combinations)))  # combinations for one config
        extra = np.random.default_rng(0).permutation(len(combinations))[
            np.arange(len(opening) * each) % len(combinations)
        ]
        self._candidates.add(opening[np.arange(len(opening)).repeat(each)], extra)
        self._times: dict[int, float | None] = {}  # by row, in the order of the trials
        self._closed: set[int] = set()  # rows that cannot be proposed
        self._widened: set[int] = set()  # rows whose neighbours are in the pool

    def learn(self, proposal: Proposal, time_us: float | None) -> None:
        self._times[self._candidates.row_of(proposal)] = time_us

    def propose(self, taken: Set[int]) -> int | None:
        rows = map(self._candidates.row_of, self._pool.proposals(np.array(sorted(taken), int)))
        pending = [row for row in rows if row not in self._times and row not in self._closed]
        self._widen()
        self._closed |= self._times.keys()
        for row in np.argsort(-self._worth(pending), kind="stable").tolist():
            if row not in self._closed and row not in pending:
                number = self._pool.number_of(self._candidates.proposal(row))
                if number is not None and number not in taken:
                    return number
                self._closed.add(row)  # a rule bars this value of an extra parameter here
        return None

    def believed_us(self, proposals: Sequence[Proposal], measured_us: Sequence[float]) -> Sequence[float]:
        rows = [self._candidates.row_of(each) for each in proposals]
        return np.exp(self._belief([]).log_us[rows]).tolist()

    def _worked(self) -> dict[int, float]:
        return {row: time_us for row, time_us in self._times.items() if time_us}

    def _widen(self) -> None:
        """Adds the neighbours of the latest trial and of the fastest, and the latter with any extra parameters."""
        candidates, worked = self._candidates, self._worked()
        fastest = sorted(worked, key=worked.__getitem__)[:1]
        for row in sorted({*fastest, *list(self._times)[-1:]} - self._widened):
            self._widened.add(row)
            if (number := self._pool.number_of(candidates.proposal(row))) is not None:
                neighbours = self._pool.neighbours(number)
                candidates.add(neighbours, np.full(len(neighbours), candidates.extra[row]))
                if row in fastest:
                    every = np.arange(len(self._pool.extras))
                    candidates.add(candidates.batch[np.full(len(every), row)], every)

    def _worth(self, pending: list[int]) -> np.ndarray:
        batch, worked = self._candidates.batch, self._worked()
        worth = self._belief(pending).gain if worked else 1 / batch.time_us
        if failed := [row for row in self._times if row not in worked]:
            traits = traits_of(batch, self._candidates.extra_codes())
            chance = chance_to_work(traits, np.array(list(worked), int), np.array(failed))
            worth = worth * np.maximum(chance, _LEAST_CHANCE) ** _CAUTION
        return worth

    def _belief(self, pending: list[int]) -> Belief:
        candidates, batch, worked = self._candidates, self._candidates.batch, self._worked()
        kept = set(sorted(worked, key=worked.__getitem__)[: _MOST_TRIALS // 2])
        kept |= set([row for row in worked if row not in kept][len(kept) - _MOST_TRIALS :])
        done = [row for row in worked if row in kept]
        rows, extras = np.array([*done, *pending[-_MOST_TRIALS:]]), candidates.extra_codes()
        effects = effects_of(traits_of(batch, extras), extras, batch.problem.chip.cores)
        return believe(candidates.prior(rows), effects, rows, [worked[row] for row in done])
