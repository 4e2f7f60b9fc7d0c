"""A device to try samplers on: the model with wrong constants, an effect that the model lacks, and noise."""

import zlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ascend_kernels.config import Config, to_records
from ascend_kernels.problem import Problem
from ascend_kernels.timing.predict import predict

CONSTANT_ERROR = 0.30
EFFECT_STRENGTH = (0.05, 0.10)
NOISE = 0.02

# For CONFIG records, how much of the effect each one feels, from 0 to 1. A device's seed chooses one effect.
EFFECTS: dict[str, Callable[[Problem, np.ndarray], np.ndarray]] = {
    "tile sides that are no multiple of 64": lambda p, c: (c["base_m"] % 64 > 0) / 2 + (c["base_n"] % 64 > 0) / 2,
    "a full L1": lambda p, c: np.minimum(
        c["buffer_depth"] * (c["base_m"] * c["k_l1_a"] + c["base_n"] * c["k_l1_b"]) * p.format.bits / 8 / p.room("l1"),
        1,
    ),
    "the code for split and merged tiles": lambda p, c: (
        (c["tail_m"] * c["tail_n"] > 1) / 2 + (c["merge_m"] * c["merge_n"] > 1) / 2
    ),
    "a clock that falls as cores are added": lambda p, c: (c["cores"] / p.chip.cores) ** 4,
}


class SimulatedDevice:
    """An evaluator for one problem. A config's noise depends on the seed alone, so every tuner meets the same."""

    def __init__(self, problem: Problem, seed: int):
        rng = np.random.default_rng(seed)
        wrong = {
            name: value * rng.uniform(1 - CONSTANT_ERROR, 1 + CONSTANT_ERROR)
            for name, value in problem.chip.timing.items()
        }
        self.seed, self.problem = seed, replace(problem, chip=problem.chip.with_constants(wrong))
        self.effect, self.strength = list(EFFECTS)[seed % len(EFFECTS)], rng.uniform(*EFFECT_STRENGTH)

    def true_times(self, configs: np.ndarray) -> np.ndarray:
        """Microseconds without noise, for CONFIG records."""
        slowdown = 1 + self.strength * EFFECTS[self.effect](self.problem, configs)
        return predict(self.problem, configs)["time_us"] * slowdown

    def measure(self, record: np.ndarray) -> float:
        noise = np.random.default_rng([self.seed, zlib.crc32(record.tobytes())]).normal(0, NOISE)
        return float(self.true_times(record)[0] * (1 + noise))

    def __call__(self, problem: Problem, config: Config) -> float:
        return self.measure(to_records(config))
