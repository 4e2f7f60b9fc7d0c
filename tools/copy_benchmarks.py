"""The published copy benchmarks, timed with the memory model alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from autotune.accuracy.measurements import DATA
from hwmodel.chips.loading import load_chip
from hwmodel.timing import transfers as memory


def timed_copies(constants: Mapping[str, Mapping[str, float]] | None = None) -> pd.DataFrame:
    """The shipped copies with the model's `time_us`. `constants` replace the shipped ones, by family."""
    copies = pd.read_csv(DATA / "copies.csv")
    times = []
    for copy in copies.itertuples():
        chip = load_chip(copy.chip)
        chip = chip.with_constants((constants or {}).get(chip.family, {}))
        record = memory.constants_of(chip).view(np.recarray)[0]
        again = _pass_cycles(record, copy, memory.miss_rate(record, copy.slice_bytes))
        times.append((_pass_cycles(record, copy, 1.0) + (copy.passes - 1) * again) / chip.clock_mhz)
    return copies.assign(time_us=times)


def _pass_cycles(chip: Any, copy: Any, missed: float) -> float:
    region = np.zeros(1, memory.REGION).view(np.recarray)[0]
    region.k_major, region.pitch = 1, copy.pitch
    sharers = chip.cores if copy.shared else 1
    own_bytes = copy.bytes * sharers / chip.cores
    memory.count_requests(chip, region, copy.row_bytes, 1)
    slow = missed * memory.waited_share(chip, sharers, copy.staggered, True)
    price = memory.price_reads(chip, region, copy.row_bytes, slow)
    alone = own_bytes * (price + chip.load_cycles / (copy.rows * copy.row_bytes))
    hbm_bytes = copy.bytes * missed * memory.hbm_load(chip, region, copy.row_bytes)
    l2_bytes = copy.bytes * sharers * memory.l2_load(chip, region, copy.row_bytes)
    queueing = own_bytes * memory.same_address_cycles_per_byte(chip, region, copy.row_bytes, sharers, 1.0)
    shared = memory.shared_cycles(chip, hbm_bytes, l2_bytes)
    return max(memory.contended(alone, shared), 0.0 if copy.staggered else queueing)
