"""How near `guided` comes to the simulated device's best config in 16 trials."""

import numpy as np

from ascend_kernels.config import to_records
from autotune.options import SearchOptions
from autotune.samplers.pool import admitted
from autotune.tuning.search import Search
from benchmarks.cases import draw_problems, true_best
from benchmarks.simulated_device import SimulatedDevice

TRIALS = 16


def run(seed: int = 600, count: int = 24) -> list[tuple[str, str, str]]:
    """The sampler's constants were chosen on seed 1."""
    shares = []
    for index, problem in enumerate(draw_problems(seed, count)):
        device = SimulatedDevice(problem, seed * 1000 + index)
        job = Search(problem, SearchOptions(evaluator=device, trials=TRIALS))
        board = job.run().leaderboard
        board = board[board["admitted"]]
        times = device.true_times(to_records(*board.to_dict("records")))
        screened = job.screened["candidate"]
        screened = screened["config"][admitted(job.space, job.predicted_default[0], screened)]
        top = np.concatenate([to_records(*(each.config for each in job.contenders)), screened[:TRIALS]])
        top_times, picked = device.true_times(top), np.argmin([device.measure(each[None]) for each in top])
        default = times[board["default"].to_numpy()].min()
        best = min(true_best(job, device), times.min())
        shares.append(best / np.array([times.min(), times[0], top_times.min(), top_times[picked], default]))
    works = (
        (f"guided, best of {TRIALS} trials", "99%"),
        ("guided, the trial that measured fastest", "99%"),
        (f"the model's top {TRIALS}, best of them", ""),
        (f"the model's top {TRIALS}, the one that measured fastest", ""),
        ("the vendor's default", ""),
    )
    return [
        (
            f"simulated device, {count} shapes: {work}",
            f"{share.mean():.2%} of the best, worst {share.min():.1%}",
            target,
        )
        for (work, target), share in zip(works, np.transpose(shares), strict=True)
    ]
