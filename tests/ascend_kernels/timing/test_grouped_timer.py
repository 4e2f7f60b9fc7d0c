import numpy as np
import pytest

from ascend_kernels.config import to_records
from ascend_kernels.problem import make_problem
from ascend_kernels.routing import drawn_problems
from ascend_kernels.targets import GENERIC
from ascend_kernels.timing.predict import predict
from ascend_kernels.timing.roofline import physical_limits

TILE = {"base_m": 128, "base_n": 256, "base_k": 64, "k_l1_a": 256, "unit_flag": True}


def configs(problem, *changes):
    found = [GENERIC.complete(problem, TILE | each) for each in changes or [{}]]
    assert not any(GENERIC.broken_rules(problem, each) for each in found)
    return to_records(*found)


def time_us(problem, **settings):
    return predict(problem, configs(problem, settings))["time_us"][0]


def test_equal_groups_take_as_long_as_a_batch():
    sizes = {"k": 2048, "n": 1536, "dtype": "bf16"}
    grouped = make_problem(m=24 * 200, groups=24, routing="even", **sizes)
    assert time_us(grouped) == pytest.approx(time_us(make_problem(m=200, batch=24, **sizes)), rel=0.02)


def test_empty_groups_cost_nothing():
    sizes = {"m": 300, "k": 2048, "n": 4096}
    sparse, dense = (make_problem(**sizes, group_rows=rows) for rows in ("0,100,0,0,200,0", "100,200"))
    assert time_us(sparse) == time_us(dense)
    assert physical_limits(sparse) == physical_limits(dense)


def test_the_time_is_the_mean_over_the_draws_at_each_m():
    problem = make_problem(m=700, k=1024, n=1536, groups=6)
    column = predict(problem.with_sizes(m=np.array([700, 90, 700])), configs(problem).repeat(3))["time_us"]
    for m, time in zip((700, 90, 700), column, strict=True):
        times = [time_us(each) for each in drawn_problems(problem.with_sizes(m=m))]
        assert len(set(times)) > 1
        assert time == pytest.approx(np.mean(times))


def test_a_tile_fitted_to_the_mean_group_wins_only_if_the_groups_are_even():
    def fitted_over_roomy(routing):
        problem = make_problem(m=16 * 64, k=7168, n=4096, groups=64, routing=routing, chip="950dt")
        return time_us(problem, base_m=16) / time_us(problem, base_m=48)

    assert fitted_over_roomy("even") <= 1
    assert fitted_over_roomy("uniform") > 1.05


@pytest.mark.parametrize(
    "options",
    [
        {"m": 300, "groups": 8, "k": 2048, "n": 1536},
        {"m": 5000, "groups": 40, "k": 768, "n": 2048, "routing": "skewed"},
        {"m": 3000, "groups": 16, "k": 2048, "n": 1400, "routing": "skewed", "dtype": "w8a8", "chip": "910b3"},
        {"m": 2000, "groups": 128, "k": 192, "n": 2048, "dtype": "bf16", "chip": "910b3"},
    ],
)
def test_shortcuts_stay_close_to_playing_everything(options):
    problem = make_problem(**options)
    tried = configs(problem, {}, {"base_m": 32, "shuffle_k": True}, {"heights": "even_16", "split_last_group": True})
    quick = predict(problem, tried)["time_us"]
    assert quick == pytest.approx(predict(problem, tried, exact=True)["time_us"], rel=0.03)
    assert (quick > max(physical_limits(problem).values())).all()
