"""A device to try tuners on: the model, with errors like those that it makes on sources that it has not seen.

Each cause in `accuracy.exposure` is drawn at the size that was fitted with each source left out. Our sampler knows
those sizes too, so the device also has what the sampler does not expect: causes that lean, heavy tails, and on two
devices in three an effect that the error model lacks. Each run adds noise, and the device's speed drifts.
"""

from collections.abc import Callable

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.labels import labels_of
from ascend_kernels.timing.roofline import physical_limits
from autotune.accuracy import exposure as causes
from autotune.accuracy.error_model import errors_of
from autotune.accuracy.exposure import Exposure, exposure_of
from autotune.accuracy.likeness import COORDINATES
from autotune.accuracy.marks import MODES
from autotune.accuracy.uncertainty import DEGREES_OF_FREEDOM, sizes_of

NOISE = 0.03  # the standard deviation of one run
DRIFT, DRIFT_RUNS = 0.03, (60, 240)  # a wave of this height either way, whose length lies in this range
EFFECT_STRENGTH = (0.05, 0.10)
# Real runs may be far slower than predicted, but with their source left out only 1 in 100 is 0.18 faster in log time.
_MOST_SAVED = 0.2
_WAVES = 128  # whose sum is the error that like configs share
_SLOTS = 257  # random numbers, among which each value of a mode, an order or a kernel is given one
_SHARED_BY = np.array([cause.shared_by for cause in causes.CAUSES.values()])
_ALGORITHM = [field.name for field in MODES].index("algorithm")


def _share_of_l1(batch: Batch) -> np.ndarray:
    p, c = batch.problem, batch.configs
    elements = c["buffer_depth"] * (c["base_m"] * c["k_l1_a"] + c["base_n"] * c["k_l1_b"])
    return np.minimum(elements * p.format.bits / 8 / p.room("l1"), 1)


def _share_of(*conditions: np.ndarray) -> np.ndarray:
    return np.mean(conditions, axis=0)


# How much of each effect a row feels, from 0 to 1.
EFFECTS: dict[str, Callable[[Batch], np.ndarray]] = {
    "tile sides that are no multiple of 64": lambda b: _share_of(
        *(b.configs[n] % 64 > 0 for n in ("base_m", "base_n"))
    ),
    "a full L1": _share_of_l1,
    "the code for split and merged tiles": lambda b: _share_of(
        b.configs["tail_m"] * b.configs["tail_n"] > 1, b.configs["merge_m"] * b.configs["merge_n"] > 1
    ),
    "a clock that falls as cores are added": lambda b: (b.configs["cores"] / b.problem.chip.cores) ** 4,
}


class SimulatedDevice:
    """The seed fixes the true times, the drift, and the noise of the first run, the second run and so on."""

    def __init__(self, seed: int):
        self._seed, rng = seed, np.random.default_rng(seed)
        self._effect = [*EFFECTS.values(), None, None][rng.integers(len(EFFECTS) + 2)]
        self._strength = rng.uniform(*EFFECT_STRENGTH)
        self._drift_runs, self._drift_phase = rng.uniform(*DRIFT_RUNS), rng.uniform(0, 2 * np.pi)
        self._tails = np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, len(_SHARED_BY)))
        self._normals = rng.normal(size=(_SLOTS, len(_SHARED_BY)))
        # Waves whose frequencies follow Cauchy's distribution have a correlation of exp(-distance).
        scales = 1 / (causes.ALIKE_WITHIN * abs(rng.normal(size=_WAVES)))
        self._frequencies = rng.normal(size=(len(COORDINATES), _WAVES)) * scales
        apart = np.array([*[causes.MODE_APART] * len(MODES), causes.ORDER_APART])[:, None, None]
        self._shifts = rng.normal(size=(len(apart), _SLOTS, _WAVES)) * scales * apart / np.sqrt(2)
        self._phases = rng.uniform(0, 2 * np.pi, _WAVES)
        self._heights = rng.normal(size=(_WAVES, len(_SHARED_BY))) * np.sqrt(2 / _WAVES)

    def true_times(self, batch: Batch) -> np.ndarray:
        """Gives microseconds without noise or drift. No error makes a run faster than its cube, or than HBM."""
        errors = errors_of(batch.problem.chip)
        exposure, sizes = exposure_of(batch, errors), sizes_of(errors)
        log_errors = (self._draws(exposure) * self._tails + errors.lean * exposure.leanings()) @ sizes
        log_errors = np.where(log_errors < 0, _MOST_SAVED * np.tanh(log_errors / _MOST_SAVED), log_errors)
        least_us = np.maximum(exposure.least_us, physical_limits(batch.problem)["hbm"])
        slowdown = 1 + self._strength * self._effect(batch) if self._effect else 1
        return np.maximum(exposure.time_us * np.exp(log_errors), least_us) * slowdown

    def runs(self) -> Callable[[float], float]:
        """Gives a function from a true time to what the next run shows."""
        rng, count = np.random.default_rng([self._seed, 1]), 0

        def run(true_us: float) -> float:
            nonlocal count
            count += 1
            drift = DRIFT * np.sin(2 * np.pi * count / self._drift_runs + self._drift_phase)
            return float(true_us * np.exp(drift + rng.normal(0, NOISE)))

        return run

    def _draws(self, exposure: Exposure) -> np.ndarray:
        """Gives each row's error from each cause, if its size were 1. NOISE stands for the scatter between repeats."""
        codes = [*exposure.modes.T, exposure.order]
        angles = exposure.coordinates @ self._frequencies + self._phases
        for shifts, column in zip(self._shifts, codes, strict=True):
            angles += shifts[_slot(column if np.ptp(column) else column[:1])]
        by_sharing = {
            causes.ALL: self._normals[0],
            causes.ALIKE: np.cos(angles) @ self._heights,
            causes.SAME_ALGORITHM: self._normals[_slot(exposure.modes[:, _ALGORITHM])],
            causes.SAME_KERNEL: self._normals[_slot(exposure.kernel)],
        }
        draws = sum(values * (sharing == _SHARED_BY) for sharing, values in by_sharing.items())
        of_modes = self._normals[_slot(np.arange(len(MODES)), exposure.modes), -1] * exposure.unmeasured
        return np.hstack([exposure.amounts * draws[:, _SHARED_BY != causes.SAME_MODE], of_modes @ causes.MODE_CAUSES])


def _slot(*columns: np.ndarray) -> np.ndarray:
    return labels_of(*columns) % _SLOTS
