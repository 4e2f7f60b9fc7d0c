"""The causes of error, how far each prediction is exposed to each, and how much of that two predictions share.

    e(x) = sum over causes c of  size[c] * amount[c](x) * z[c](x)

`e` is the logarithm of measured over predicted time. The *amounts* come from the prediction itself: a run that hardly
waits for loads is hardly exposed to their price. Each `z` is a random number of scale 1. Two configs of one problem
have the same `z` as far as they share the cause, which is why like configs differ by less than either may be off.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import PLAIN, STREAM_K, adds_slices
from ascend_kernels.labels import record_labels
from ascend_kernels.timing.roofline import physical_limits
from autotune.accuracy.error_model import ErrorModel
from autotune.accuracy.likeness import coordinates_of, distance_from, landmark_array
from autotune.accuracy.marks import MODES, count_marks, is_method, mode_codes, problem_marks, unmeasured_modes

# Which configs of a problem share a cause.
ALL, ALIKE, SAME_ALGORITHM, SAME_KERNEL, SAME_CONFIG, SAME_MODE = range(6)


class Cause(NamedTuple):
    shared_by: int
    prior: float  # our judgement of its size, which measurements then move
    leans: bool = False  # whether it is more likely to slow a run than to speed it up


CAUSES = {
    "harness": Cause(ALL, 0.02),  # how the time is taken, and on which card
    "launch_us": Cause(ALL, 1.0),
    "waiting": Cause(ALL, 0.06),  # the constants that price loads
    "new_problem": Cause(ALL, 0.05, leans=True),  # each option or piece of hardware that nothing measured
    "one_buffer": Cause(ALL, 0.05),  # a kernel without double buffers is another program, with its own barriers
    "loads": Cause(ALIKE, 0.03),  # what the timer lacks about one way of loading, where loads nearly fill the run
    "stalls": Cause(ALIKE, 0.12),  # and where the cube waits for them longer than HBM alone would have it wait
    "slices": Cause(ALIKE, 0.2),  # MatMulV3's split-K kernels, which add up their slices in L2
    "distance": Cause(ALIKE, 0.04, leans=True),  # and the more so, the farther it is from all that was measured
    "stream_k": Cause(ALIKE, 0.12, leans=True),  # until it is measured: the tile decides where its cores cut K
    "stores": Cause(ALIKE, 0.15),
    "vector": Cause(ALIKE, 0.15),
    "algorithm": Cause(SAME_ALGORITHM, 0.05),  # any but the plain one
    "reduction": Cause(SAME_ALGORITHM, 0.25),
    "kernel": Cause(SAME_KERNEL, 0.01),  # one program's own overheads
    "repeat": Cause(SAME_CONFIG, 0.005),
    "repeat_us": Cause(SAME_CONFIG, 0.1),
    "new_method": Cause(SAME_MODE, 0.10, leans=True),  # each unmeasured mode that changes what is moved, or when
    "new_mode": Cause(SAME_MODE, 0.015, leans=True),  # each other one
}
LEANING = np.array([cause.leans for cause in CAUSES.values()])
_SHARED_BY = np.array([cause.shared_by for cause in CAUSES.values() if cause.shared_by != SAME_MODE])
_IS_METHOD = np.array([is_method(field) for field in MODES])
MODE_CAUSES = np.column_stack([_IS_METHOD, ~_IS_METHOD]).astype(float)
_ALGORITHM = [field.name for field in MODES].index("algorithm")

# Distances, in the units of `likeness`.
MODE_APART = 0.5  # between configs that differ in one mode
ORDER_APART = 1.5  # the same for the tile order: hardly a measured pair gains from it while the data fits L2
_NEW_PROBLEM_APART = 0.5  # from all measurements, for each unmeasured option
_NEW_METHOD_APART = 1.0  # and for each unmeasured method, under which no two tiles have been compared either
ALIKE_WITHIN = 2.0  # configs this far apart share 1/e of what the timer lacks
_LEAST_DISTANCE_SHARE = 0.3  # an odd config can go wrong even where its loads seem to have time to spare


@dataclass(frozen=True)
class Exposure:
    """One row for each prediction. Any leading axes broadcast, so that all pairs can be taken at once."""

    time_us: np.ndarray
    least_us: np.ndarray  # the cube's own time, which no error can shorten
    amounts: np.ndarray  # of the causes that are not shared by mode
    coordinates: np.ndarray
    modes: np.ndarray  # `mode_codes`
    unmeasured: np.ndarray  # a mask over the modes
    order: np.ndarray  # a label, like the next two
    kernel: np.ndarray
    config: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Exposure":
        return Exposure(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Exposure"]) -> "Exposure":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def variances(self) -> np.ndarray:
        """Gives, for each row and cause, the variance of its error if the cause's size were 1."""
        return np.concatenate([self.amounts**2, self.unmeasured @ MODE_CAUSES], axis=-1)

    def covariances(self, other: "Exposure") -> np.ndarray:
        """As `variances`, between each row and the other's. Both must be of one problem."""
        same_modes = self.modes == other.modes
        changes = (~same_modes).sum(axis=-1) * MODE_APART**2 + (self.order != other.order) * ORDER_APART**2
        apart = np.sqrt(((self.coordinates - other.coordinates) ** 2).sum(axis=-1) + changes)
        same_kernel = self.kernel == other.kernel
        shares = (
            np.ones_like(apart),
            np.exp(-apart / ALIKE_WITHIN),
            same_modes[..., _ALGORITHM],
            same_kernel,
            same_kernel & (self.config == other.config),
        )
        shared = self.amounts * other.amounts * np.stack(shares, axis=-1)[..., _SHARED_BY]
        return np.concatenate([shared, (self.unmeasured & same_modes) @ MODE_CAUSES], axis=-1)

    def leanings(self) -> np.ndarray:
        """Gives, for each row and cause, the amount of it that leans."""
        return np.sqrt(self.variances()) * LEANING

    def variances_against(self, baseline: "Exposure") -> np.ndarray:
        """As `variances`, of the difference between each row's error and its baseline's."""
        return (self.variances() + baseline.variances() - 2 * self.covariances(baseline)).clip(0)

    def leanings_against(self, baseline: "Exposure") -> np.ndarray:
        """A search picks what the model flatters, so doubt counts against a config and never against its baseline."""
        return (self.leanings() - baseline.leanings()).clip(0)


_landmarks = lru_cache(64)(lambda errors: landmark_array(errors.landmarks))


def exposure_of(batch: Batch, errors: ErrorModel, predictions: np.ndarray | None = None) -> Exposure:
    """Works out the rows' exposure from their PREDICTION records. The rows must be legal."""
    predictions, c = batch.predictions() if predictions is None else predictions, batch.configs
    time_us, coordinates, modes = predictions["time_us"], coordinates_of(batch, predictions), mode_codes(c)
    # Pipes' times are means over the cores. The last core's are longer by about as much as its cube's is.
    busiest = np.maximum(1.0, predictions["multiplying_us"] / predictions["mac_us"])
    loading, vector = (np.minimum(1.0, busiest * predictions[name] / time_us) for name in ("mte2_us", "vector_us"))
    new_options = np.full(len(batch), sum(mark not in errors.measured for mark in problem_marks(batch.problem)))
    new_options += sum(rows for name, rows in count_marks(batch).items() if name not in errors.measured)
    unmeasured = unmeasured_modes(modes, errors.measured)
    novelty = new_options * _NEW_PROBLEM_APART**2 + unmeasured[:, _IS_METHOD].sum(axis=1) * _NEW_METHOD_APART**2
    distance = np.sqrt(distance_from(_landmarks(errors), coordinates) ** 2 + novelty)
    always, waiting = np.ones(len(batch)), predictions["load_wait_us"] / time_us
    hbm_us = physical_limits(batch.problem)["hbm"] / batch.problem.chip.timing["hbm_share"]
    beyond_hbm, slices = 1 - (predictions["launch_us"] + hbm_us) / time_us, adds_slices(batch.columns)
    amounts = {
        "harness": always,
        "launch_us": 1 / time_us,
        "waiting": waiting,
        "new_problem": np.sqrt(new_options),
        "one_buffer": ((c["buffer_depth"] == 1) | (c["l0_buffers"] == 1)) & ~slices,
        "loads": loading**2,
        "stalls": np.minimum(waiting, beyond_hbm.clip(0)) ** 2 * ~slices,
        "slices": slices * (1 - predictions["multiplying_us"] / time_us),
        "distance": distance * np.maximum(loading, _LEAST_DISTANCE_SHARE),
        "stream_k": (c["algorithm"] == STREAM_K) & unmeasured[:, _ALGORITHM],
        "stores": predictions["write_out_wait_us"] / time_us,
        "vector": vector,
        "algorithm": c["algorithm"] != PLAIN,
        "reduction": predictions["reduce_us"] / time_us,
        "kernel": always,
        "repeat": always,
        "repeat_us": 1 / time_us,
    }
    kernels = np.array([crc32(f"{kernel.target} {kernel.name}".encode()) for kernel in batch.kernels])
    return Exposure(
        time_us=time_us,
        least_us=predictions["multiplying_us"],
        amounts=np.column_stack([amounts[name] for name in CAUSES if name in amounts]),
        coordinates=coordinates,
        modes=modes,
        unmeasured=unmeasured,
        order=batch.field_labels(("order", "block_m", "block_n")),
        kernel=kernels[batch.kernel_index],
        config=record_labels(c),
    )
