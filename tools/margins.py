"""The recommendation's margins: our judgement, widened to how far gains move when the constants are refitted."""

from dataclasses import replace

import numpy as np

import autotune
from ascend_kernels.columns import Columns
from ascend_kernels.config import to_records
from ascend_kernels.timing.predict import predict
from autotune.accuracy.fit import documented_priors, fit
from autotune.accuracy.measurements import Measurements
from autotune.accuracy.uncertainty import DEPARTURES
from hwmodel.chips.chip import Chip

NEVER = 1.0
# Refits cannot show the error of an effect that no row tests, so these are the least margins.
_JUDGED = {
    **{"tile": 0.05, "shorter_step": 0.08, "more_buffers": 0.06, "fewer_cores": 0.05},
    **{"algorithm": 0.05, "order": 0.10, "shuffle_k": 0.10, "cut_k": 0.15},
}
_JUDGED_BY_FAMILY = {"950": {"shuffle_k": NEVER}}  # no matmul with it was measured, and the vendor says it is needless
_SEARCHES = {"950": (("mxfp8", "cann-samples"), ("bf16", "catlass")), "910b": (("fp16", "catlass"),)}
_REFITS, _SHAPES, _LEADERS = 16, 40, 30
_IN_DOUBT = 0.3  # larger gains clear any margin


def margins(measurements: Measurements, chip: Chip) -> tuple[dict[str, float], dict[str, float]]:
    """For each departure from the default: its margin, and how far nine in ten such gains shrink in the worst refit."""
    rng = np.random.default_rng(0)
    shapes = measurements.rows["shape"]
    halves = (shapes.isin(rng.permutation(shapes.unique())[::2]).to_numpy() for _ in range(_REFITS))
    priors = documented_priors(chip.family)
    chips = [chip, *(chip.with_constants(fit(measurements.take(half), priors).constants) for half in halves)]

    losses: dict[str, list[float]] = {name: [] for name in DEPARTURES}
    for dtype, target in _SEARCHES[chip.family]:
        for m, k, n in (2 ** rng.uniform((0, 2, 2), (9, 8, 8), (_SHAPES, 3))).astype(int) * (16, 128, 128):
            result = autotune.search(m=m, k=k, n=n, dtype=dtype, chip=chip, target=target, min_gain=0)
            if result.default is None:
                continue
            configs = to_records(result.default.config, *result.leaderboard.head(_LEADERS).to_dict("records"))
            times = np.array([predict(replace(result.problem, chip=each), configs)["time_us"] for each in chips])
            gains = 1 - times / times[:, :1]
            lost, in_doubt = gains[0] - gains.min(axis=0), (gains[0] > 0) & (gains[0] < _IN_DOUBT)
            c, base = Columns.of(result.problem, configs), Columns.of(result.problem, configs[:1])
            for name, departs in DEPARTURES.items():
                losses[name] += list(lost[in_doubt & departs(c, base)])

    moved = {name: round(float(np.quantile(each, 0.9)), 2) for name, each in losses.items() if each}
    judged = _JUDGED | _JUDGED_BY_FAMILY.get(chip.family, {})
    return {name: max(judged[name], moved.get(name, 0.0)) for name in DEPARTURES}, moved
