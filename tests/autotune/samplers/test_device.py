from math import log2

import pytest

import autotune
from ascend_kernels.config import to_records
from ascend_kernels.timing.predict import predict

SHAPE = {"m": 300, "k": 4096, "n": 2560}
TILE = ["base_m", "base_n", "base_k"]


def trials_of(result):
    return result.leaderboard[~result.leaderboard["vendor_tiling"]].sort_values("trial")


@pytest.mark.parametrize(
    ("builds", "receives"),
    [
        (lambda c: all(c[side].bit_count() == 1 for side in TILE), None),
        (lambda c: c["base_m"] * c["base_n"] <= 8192, TILE),
        (lambda c: c["base_n"] % 128 == 0 and c["l0c_buffers"] == 1, [*TILE, "l0c_buffers"]),
    ],
    ids=["powers of two", "small tiles", "two limits"],
)
def test_it_learns_what_does_not_build(builds, receives):
    def device(problem, config):
        assert builds(config)
        return predict(problem, to_records(config))["time_us"][0]

    device.receives = receives
    worked = trials_of(autotune.search(**SHAPE, evaluator=device, trials=12))["reason"] == ""
    assert worked[:7].any() and worked.sum() >= 5


@pytest.mark.parametrize(("best", "receives"), [((48, 320), TILE[:2]), ((64, 64), None)])
def test_it_finds_a_tile_that_the_model_dislikes(best, receives):
    def device(problem, config):
        return 100 + 25 * abs(log2(config["base_m"] / best[0])) + 25 * abs(log2(config["base_n"] / best[1]))

    device.receives = receives
    problem = {"m": 512, "k": 4096, "n": 4096, "dtype": "fp16", "chip": "910b3"}
    assert autotune.search(**problem, evaluator=device, trials=24).recommended.time_us <= 103
