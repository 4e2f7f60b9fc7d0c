"""Which configs may be recommended, and which row wins."""

from dataclasses import replace

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import find_kernel
from autotune.options import SearchOptions
from autotune.tuning.search import Search

PROBLEM = make_problem(m=4096, k=4096, n=4096)
SWAT, SWAT_NZ = find_kernel(PROBLEM, "swat"), find_kernel(PROBLEM, "swat_weight_nz")
DEFAULT = {"base_m": 128, "base_n": 128, "base_k": 128, "k_l1_a": 256, "cores": 16}
SMALL_MMADS = {"base_m": 16, "base_n": 16}


def policy(default=DEFAULT, **options):
    return Search(PROBLEM, SearchOptions(baseline=default | {"kernel": "swat"}, **options)).policy


def measured(default_us, **options):
    predicted = policy(**options)
    return replace(predicted, defaults=predicted.defaults.measured(rows(), default_us), measured=True)


def rows(*changes, times=None):
    proposals = [Proposal(k := each.get("kernel", SWAT), k.complete(PROBLEM, DEFAULT | each)) for each in changes]
    batch = Batch.of(PROBLEM, proposals, policy().defaults.settings.offered)
    return batch.timed() if times is None else batch.with_times(np.array(times, float))


def test_small_mmads_are_admitted_only_where_the_default_has_them_and_none_shorter():
    batch = rows({"base_k": 64}, *(SMALL_MMADS | {"base_k": base_k} for base_k in (64, 128, 256)))
    assert policy().admitted(batch).tolist() == [True, False, False, False]
    assert policy(DEFAULT | SMALL_MMADS).admitted(batch).tolist() == [True, False, True, True]


def test_the_fastest_admitted_row_that_clears_the_margin_comes_first_and_the_default_before_the_rest():
    batch = rows({"kernel": SWAT_NZ}, {"cores": 32}, {"cores": 24}, {"cores": 20}, {}, times=[80, 88, 95, 98, 100])
    assert measured(100).ranking(batch).tolist() == [1, 2, 4, 3, 0]
    assert measured(100, min_gain="20%").ranking(batch)[0] == 4
    assert measured(100, allow_nz=True).ranking(batch)[0] == 0
    assert measured(np.inf).ranking(batch).tolist() == [1, 2, 3, 4, 0]


def test_a_tie_keeps_the_default_even_without_a_margin():
    assert measured(100, min_gain=0).ranking(rows({"cores": 32}, {}, times=[100, 100]))[0] == 1


def test_where_nothing_is_admitted_plain_weights_come_before_nz():
    assert measured(np.inf).ranking(rows({"kernel": SWAT_NZ}, SMALL_MMADS, times=[80, 100]))[0] == 1


def test_rows_at_several_m_are_each_judged_against_their_own_default():
    search = Search(PROBLEM, SearchOptions())
    ms = np.array([4096, 256, 1000])
    defaults = search.defaults.at(ms)
    both = defaults.join(defaults.with_fields(cores=8).timed())
    assert search.policy.ranking(both).tolist() == [1, 4, 2, 5, 0, 3]
    assert (search.policy.gains(both).gain[3:] < -0.5).all()
