"""The parts of the race that need no rival: a race is only as fair as its device and its grid."""

import numpy as np
import pytest

from benchmarks.race import simulated_device
from benchmarks.race.goal import starting_configs
from benchmarks.race.grid import grid_of
from benchmarks.race.scores import OURS, Cost, compared, trials_until
from benchmarks.race.shapes import search_of
from benchmarks.race.simulated_device import SimulatedDevice


@pytest.fixture(scope="module")
def job():
    return search_of({"m": 48, "k": 2048, "n": 2560, "dtype": "bf16", "chip": "910b3"})


def test_a_thinned_grid_holds_the_best_config_and_the_defaults(job):
    screened, defaults = job.screened.batch, starting_configs(job)
    best = screened[job.policy.admitted(screened)][:1]
    grid = grid_of(job, defaults, best, most=3000)
    held = grid.batch[list(grid.rows.values())]
    assert 300 < len(held) <= 3000 + len(defaults) + 1 < job.space.legal
    assert np.isin(defaults.join(best).config_labels, held.config_labels).all()
    assert held.legal().all()


def test_a_true_time_depends_on_the_seed_and_not_on_the_batch(job):
    batch = job.screened.batch[::100]
    times = SimulatedDevice(3).true_times(batch)
    assert [SimulatedDevice(3).true_times(batch[[row]])[0] for row in range(len(batch))] == pytest.approx(times)
    assert np.std(np.log(times / SimulatedDevice(4).true_times(batch))) > 0.01


def test_runs_scatter_by_the_noise_and_the_drift():
    run = SimulatedDevice(0).runs()
    errors = np.log([run(1.0) for _ in range(5000)])
    assert np.diff(errors).std() / np.sqrt(2) == pytest.approx(simulated_device.NOISE, rel=0.05)
    assert errors.var() - simulated_device.NOISE**2 == pytest.approx(simulated_device.DRIFT**2 / 2, rel=0.2)


def test_the_score_is_against_the_best_rival_and_counts_runs_that_missed():
    ours = trials_until(np.array([12.0, 10.0, 9.0]), 10.0)
    runs = [{OURS: ours, "slow": Cost(20, True), "fast": trials_until(np.full(8, 11.0), 10.0)}]
    score, *_, fast = compared("lap", "trials", "", runs, ["slow", "fast"])
    assert score[1] == "0.250 of the best rival's (fast)"
    assert fast[1].endswith("not there in 1 of 1 runs")
