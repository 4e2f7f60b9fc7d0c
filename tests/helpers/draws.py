"""Seeded random problems, and random legal configs that owe nothing to the search's ladders."""

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import FIELDS
from ascend_kernels.emit.memory_map import k_granule, row_granule
from ascend_kernels.problem_record import shape_of


def size(rng, low, high, multiple):
    """Log-uniform, and ragged four times in ten."""
    value = int(np.exp(rng.uniform(np.log(low), np.log(high))))
    return max(multiple, value // multiple * multiple) if rng.random() < 0.6 else value


def legal_configs(rng, problem, kernel, count):
    """The legal ones among `count` random configs of the kernel, as CONFIG records."""

    def pick(low, high):
        return rng.integers(low, np.maximum(high, low) + 1, count)

    def mostly(usual, other):
        return np.where(rng.random(count) < 0.5, usual, other)

    def side(length, k_major):
        step = row_granule(shape_of(problem), k_major)
        return step * pick(1, -(-min(length, 384) // step))

    granule = k_granule(shape_of(problem))
    base_m, base_n = side(problem.m, not problem.trans_a), side(problem.n, problem.trans_b)
    base_k = granule * pick(1, 32768 * 8 // problem.format.bits // np.maximum(base_m, base_n) // granule)
    chunk = base_k * pick(1, 8)
    values = {
        "base_m": base_m,
        "base_n": base_n,
        "base_k": base_k,
        "k_l1_a": chunk,
        "k_l1_b": mostly(chunk, base_k * pick(1, 8)),
        "scale_k_l1": chunk * pick(1, 20) * problem.format.mx,
        "cores": mostly(problem.chip.cores, pick(problem.chip.cores // 2, problem.chip.cores)),
        "k_splits": mostly(1, pick(2, 8)),
        "tail_m": mostly(1, pick(1, 4)),
        "tail_n": mostly(1, pick(1, 8)),
    }
    for axis, length, base in (("m", problem.m, base_m), ("n", problem.n, base_n)):
        merged = values[f"merge_{axis}"] = mostly(1, pick(1, -(-length // base)))
        values[f"merge_{axis}_size"] = np.where(merged > 1, base - -length % base // merged // 16 * 16, 0)
    for name, listed in kernel.tunes.items():
        if listed:
            values[name] = rng.choice([FIELDS[name].encode(value) for value in listed], count)
    with np.errstate(all="ignore"):
        tuned = {name: column for name, column in values.items() if name in kernel.tunes}
        configs = Columns(problem, tuned, kernel.derived).records(count)
    return configs[kernel.legal(problem, configs)]
