from itertools import product

import numpy as np
import pytest

from ascend_kernels.config import to_records
from ascend_kernels.problem import make_problem
from ascend_kernels.rule import LEGAL, first_broken
from autotune.space.settings import make_settings
from autotune.space.space import Space

AXES = {
    "base_m": [64, 72, 256, 320],
    "base_n": [128, 256, 512],
    "base_k": [64, 96, 128],
    "k_l1_a": [128, 384, 512],
    "scale_k_l1": [256, 2048],
    "l0c_buffers": [1, 2],
    "cores": [30, 32, 33],
    "tail_m": [1, 2],
    "tail_n": [1],
    "merge_m": [1, 2],
    "merge_m_size": [48],
    "merge_n": [1],
    "merge_n_size": [0],
}


def space_of(target=None, space=None, rules=(), **problem):
    problem = make_problem(**{"m": 600, "k": 4096, "n": 3000} | problem)
    return Space(problem, make_settings(problem, target=target, space=space, rules=rules))


@pytest.mark.parametrize("name", ["swat", "swat_4_buffer", "a_full_load"])
def test_counts_and_configs_equal_those_of_plain_enumeration(name):
    space = space_of(space=AXES | {"kernel": name})
    problem, kernel = space.problem, space.parts[0].kernel
    every = to_records(
        *(kernel.complete(problem, dict(zip(AXES, each, strict=True))) for each in product(*AXES.values()))
    )
    broken = first_broken(kernel.rules, problem, every)
    assert space.total == len(every)
    assert 0 < space.legal < space.total
    assert sorted(space.batch(np.arange(space.legal)).configs.tolist()) == sorted(every[broken == LEGAL].tolist())
    for rule in ("R3 tile alignment", "R6 L0C", "R5 L0B"):
        assert space.rejected.get(rule, 0) == sum(kernel.rules[index].name == rule for index in broken[broken != LEGAL])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"trans_a": True, "trans_b": False, "dtype": "mxfp4"},
        {"dtype": "bf16"},
        {"dtype": "int8", "chip": "910b4", "target": "ascendc"},
        {"dtype": "fp16", "chip": "910b3", "bias": True, "target": "pypto"},
        {"dtype": "fp16", "m": 1, "target": "any"},
        {"dtype": "fp16", "chip": "910b1", "reserve": "l1=64K"},
    ],
)
def test_every_config_is_legal_and_distinct(options):
    space = space_of(**options)
    batch = space.batch(np.unique(np.random.default_rng(0).integers(0, space.legal, 5000)))
    assert len({each.key for each in batch.proposals()}) == len(batch)
    assert batch.legal().all()


def test_base_sizes_take_every_legal_value():
    bodies = space_of(space={"kernel": "swat"}).parts[0].bodies.at()
    assert set(bodies["base_m"]) == set(bodies["base_n"]) == set(range(16, 513, 16))


def test_a_users_rule_may_join_buffering_and_schedule():
    def long_steps_when_split(problem, config):
        return (config.tail_n == 1) | (config.base_k >= 128)

    narrow = {"kernel": "swat", "base_m": 128, "base_n": [64, 80]}
    free, bound = space_of(space=narrow), space_of(space=narrow, rules=[long_steps_when_split])
    every = free.batch(np.arange(free.legal)).configs
    kept = (every["tail_n"] == 1) | (every["base_k"] >= 128)
    assert (bound.legal, bound.rejected["long_steps_when_split"]) == (kept.sum(), (~kept).sum())
    assert bound.total == free.total
