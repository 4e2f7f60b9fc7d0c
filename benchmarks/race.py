"""The race against Kernel Tuner and plain Optuna: one legal space, one objective, and the vendor's tilings to start.

The rivals hold every legal config in memory, so shapes with more than MAX_CONFIGS are passed over, which favours them.
Their runs are capped, and a figure that includes a capped run is a lower bound. Times are CPU times.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ascend_kernels.config import to_records
from ascend_kernels.problem import Problem
from ascend_kernels.timing.predict import predict
from autotune.options import SearchOptions
from autotune.samplers.pool import admitted
from autotune.space.space import CANDIDATE
from autotune.tuning.search import Search
from benchmarks.cases import best_known, draw_problems, true_best
from benchmarks.rivals import KERNEL_TUNER, RIVALS, Grid, Heat, Objective
from benchmarks.simulated_device import SimulatedDevice

WITHIN = 1.01
POOR_DEFAULT = 1.03
MAX_CONFIGS = 400_000
CAP_SECONDS = 2.5
DEVICE_TRIALS = 64
TOP = 16
SPACE = {"layout": ["nd"]}  # NZ weights are not recommended unless the user asks
OURS, PLAIN = "autotune", f"the model's top {TOP}"


class Cost(NamedTuple):
    amount: float
    reached: bool


@dataclass
class Lap:
    """One shape in one race. Where the default is within 1% there is nothing to race for, and there are no costs."""

    default_loss: float
    costs: dict[str, Cost] = field(default_factory=dict)


class Track:
    def __init__(self, job: Search, seed: int):
        self.job, self.problem, self.seed = job, job.problem, seed
        self.policy = job.predicted_default[0]
        kernels = job.settings.kernels
        starts = np.array([(kernels.index(kernel), 0, to_records(c)[0]) for kernel, c in job.contenders], CANDIDATE)
        self.defaults = np.ascontiguousarray(starts["config"])
        listed = job.space.at(np.arange(job.space.legal))
        self.grid = Grid(starts, listed[admitted(job.space, self.policy, listed)])

    def heats(self, objective: Objective, goal_us: float, trials: int = 0) -> Iterator[tuple[str, Heat]]:
        for name, rival in RIVALS.items():
            yield (
                name,
                Heat(self.grid, objective, goal_us, CAP_SECONDS, trials).run(rival, self.grid.defaults, self.seed),
            )

    def admissible(self, screened: np.ndarray) -> np.ndarray:
        return screened[admitted(self.job.space, self.policy, screened["candidate"])]

    def time_laps(self) -> tuple[Lap, Lap]:
        """With the building of each tuner's space, and then with Kernel Tuner's left out."""
        problem, space = self.problem, self.job.space

        def times_of(candidates: np.ndarray) -> np.ndarray:
            times = predict(problem, candidates["config"])["time_us"]
            return np.where(admitted(space, self.policy, candidates), times, np.inf)

        def objective(record: np.ndarray) -> tuple[float, float]:
            return (float(predict(problem, record)["time_us"][0]),) * 2

        default_us = self.job.predicted_default[1]
        best = min(best_known(space, times_of, self.job.screened["number"]), default_us)
        whole, bare = Lap(default_us / best), Lap(default_us / best)
        if whole.default_loss > WITHIN:
            started = time.process_time()
            screened = Search(problem, SearchOptions(space=SPACE)).screened
            seconds = time.process_time() - started
            whole.costs[OURS] = bare.costs[OURS] = Cost(
                seconds, self.admissible(screened)["time_us"][0] <= WITHIN * best
            )
            for name, heat in self.heats(objective, WITHIN * best):
                bare.costs[name] = Cost(heat.seconds, heat.reached)
                whole.costs[name] = Cost(heat.seconds + self.grid.build_seconds * (name in KERNEL_TUNER), heat.reached)
        return whole, bare

    def device_lap(self) -> Lap:
        """Trials are counted from after the vendor's tilings."""
        device = SimulatedDevice(self.problem, self.seed)
        default_us = device.true_times(self.defaults).min()
        best = min(true_best(self.job, device), default_us)
        lap = Lap(default_us / best)

        def trials_until_near(configs: np.ndarray) -> Cost:
            near = device.true_times(configs) <= WITHIN * best
            return Cost(int(near.argmax()) + 1, True) if near.any() else Cost(len(near), False)

        if lap.default_loss > WITHIN:
            options = SearchOptions(space=SPACE, evaluator=device, trials=DEVICE_TRIALS)
            board = Search(self.problem, options).run().leaderboard.sort_values("trial")
            lap.costs[OURS] = trials_until_near(to_records(*board[~board["vendor_tiling"]].to_dict("records")))
            lap.costs[PLAIN] = trials_until_near(self.admissible(self.job.screened)["candidate"]["config"][:TOP])
            for name, heat in self.heats(
                lambda c: (device.measure(c), device.true_times(c)[0]), WITHIN * best, DEVICE_TRIALS
            ):
                lap.costs[name] = Cost(len(heat.seen) - len(self.defaults), heat.reached)
        return lap


def _jobs(problems: Sequence[Problem]) -> Iterator[Search]:
    jobs = (Search(problem, SearchOptions(space=SPACE)) for problem in problems)
    return (job for job in jobs if job.contenders and job.space.legal <= MAX_CONFIGS)


def _rows(race: str, unit: str, target: str, laps: Sequence[Lap]) -> Iterator[tuple[str, str, str]]:
    for loss in (WITHIN, POOR_DEFAULT):
        group = [lap for lap in laps if lap.default_loss > loss]
        title = f"{race}, the {len(group)} of {len(laps)} shapes where the default loses over {loss - 1:.0%}"
        if not group:
            yield title, "none drawn", target
            continue
        means = {name: fmean(lap.costs[name].amount for lap in group) for name in group[0].costs}
        missed = {name: sum(not lap.costs[name].reached for lap in group) for name in means}
        rival = min(RIVALS, key=means.__getitem__)
        bound = f"missed on {missed[OURS]} shapes, in " if missed[OURS] else "at most " if missed[rival] else ""
        yield title, f"{bound}{means[OURS] / means[rival]:.3f} of the best rival's ({rival})", target
        for name, mean in means.items():
            capped = f", not there on {missed[name]} shapes" if missed[name] else ""
            yield (
                f"  {name}",
                f"mean {'at least ' * bool(capped)}{mean:,.{3 if unit == 's' else 1}f} {unit}{capped}",
                "",
            )


def run(seed: int = 800, count: int = 10) -> list[tuple[str, str, str]]:
    laps = defaultdict(list)
    with threadpool_limits(1):
        for index, job in zip(range(count), _jobs(draw_problems(seed, 20 * count)), strict=False):
            print(f"racing on {job.problem}, {job.space.legal:,} legal configs", file=sys.stderr)
            track = Track(job, seed * 1000 + index)
            for race, lap in zip(("whole", "bare", "device"), (*track.time_laps(), track.device_lap()), strict=True):
                laps[race].append(lap)
    return [
        *_rows("time to within 1%", "s", "0.1", laps["whole"]),
        *_rows("the same with the rivals' spaces built for free", "s", "", laps["bare"]),
        *_rows("trials to within 1% on the simulated device", "trials", "0.5", laps["device"]),
    ]
