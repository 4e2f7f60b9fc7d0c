import numpy as np
import pytest

from ascend_kernels.problem import make_problem
from ascend_kernels.routing import drawn_rows, mean_tile_rows, trying_splits


def grouped(m, groups, routing="uniform"):
    return make_problem(m=m, k=64, n=64, groups=groups, routing=routing)


@pytest.mark.parametrize("routing", ["uniform", "even", "skewed"])
@pytest.mark.parametrize("groups", [2, 3, 5, 128, 1024])
def test_every_split_sums_to_m(routing, groups):
    for m in (1, 2, 3, 100, 4097, 2**26):
        problem = grouped(m, groups, routing)
        rows = drawn_rows(problem, m)
        assert rows.shape[1] == groups and rows.min() >= 0 and (rows.sum(axis=1) == m).all()
        assert all(make_problem(**split.to_dict()) == split for split in trying_splits(problem))


@pytest.mark.parametrize("routing", ["uniform", "skewed"])
@pytest.mark.parametrize(("m", "groups"), [(8, 128), (128, 8), (512, 32), (4096, 256)])
def test_a_few_draws_need_as_many_tiles_as_many_independent_ones(routing, m, groups):
    rng = np.random.default_rng(1)
    chances = rng.dirichlet(np.ones(groups), 2000) if routing == "skewed" else np.full((2000, groups), 1 / groups)
    rows = rng.multinomial(m, chances)
    for height in (16, 32, m):
        expected = (-(-rows // height)).sum(axis=1).mean()
        assert mean_tile_rows(grouped(m, groups, routing), height) == pytest.approx(expected, rel=0.05)


def test_verify_gets_empty_single_and_large_groups():
    rows = list(map(int, trying_splits(grouped(1000, 8))[1].group_rows.split()))
    assert rows[:2] == [0, 1] and rows[4] == 0 and max(rows) > 3 * 1000 / 8
