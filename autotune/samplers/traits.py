"""What the device sampler knows about configs beside their predicted times: the values that a program may depend on."""

from dataclasses import dataclass

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import FIELDS, depth_b, fields_with, l1_m, l1_n
from ascend_kernels.field import Number, Role

# The numbers that say how large a piece of work is, as opposed to how many buffers or cuts there are.
SIZE_FIELDS = tuple(
    name
    for name in fields_with(Role.TILE, Role.BUFFERING)
    if FIELDS[name].neutral is None or callable(FIELDS[name].neutral)
)
SIDES = tuple(name for name in SIZE_FIELDS if FIELDS[name].neutral is None)  # of one MMAD


@dataclass(frozen=True)
class Traits:
    """Columns by name, with one value for each candidate."""

    amounts: dict[str, np.ndarray]  # whole numbers, of which near ones behave alike
    kinds: dict[str, np.ndarray]  # codes, which are either equal or not


def traits_of(batch: Batch, extras: dict[str, np.ndarray]) -> Traits:
    """`extras` holds, for each extra parameter, the place of each row's value in the user's list."""
    c = batch.columns
    amounts = {name: batch.configs[name].copy() for name, field in FIELDS.items() if isinstance(field, Number)}
    kinds = {name: batch.configs[name].copy() for name in FIELDS if name not in amounts}
    amounts["tile area"] = l1_m(c) * l1_n(c)
    amounts["L1 elements"] = c.buffer_depth * l1_m(c) * c.k_l1_a + depth_b(c) * l1_n(c) * c.k_l1_b
    return Traits(amounts, kinds | {"kernel": batch.kernel_index} | extras)


def alignment(sizes: np.ndarray) -> np.ndarray:
    """Gives the highest power of two that divides each size."""
    return sizes & -sizes


def is_power_of_two(sizes: np.ndarray) -> np.ndarray:
    return alignment(sizes) == sizes
