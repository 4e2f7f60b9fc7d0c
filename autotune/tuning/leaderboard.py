"""The leaderboard, and the recommendation as a function of it."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ascend_kernels.columns import Columns
from ascend_kernels.config import to_records
from ascend_kernels.emit.tile_grid import reorders_sums
from ascend_kernels.timing.predict import PIPE_COLUMNS
from autotune.table.sources import MEASURED
from autotune.tuning.policy import Policy
from autotune.tuning.trials import Trial


def make_leaderboard(
    trials: Sequence[Trial],
    policy: Policy,
    *,
    source: str,
    vendor: Collection[Any],
    excluded: Collection[Any],
    default: Trial | None,
) -> pd.DataFrame:
    """One row for each trial, in their order.

    `vendor` holds the keys of the vendor's own tilings, and `excluded` those of them that the settings do not allow.
    """
    problem = policy.problem
    kernels, configs = zip(*(trial.proposal for trial in trials), strict=True)
    records, outcomes = to_records(*configs), [trial.outcome for trial in trials]
    admitted, hazards = np.zeros(len(trials), bool), np.full(len(trials), "", object)
    for kernel in dict.fromkeys(kernels):
        rows = np.flatnonzero([each is kernel for each in kernels])
        admitted[rows], columns = policy.admits(kernel, records[rows]), Columns.of(problem, records[rows])
        for hazard in kernel.hazards:
            hazards[rows[~np.broadcast_to(hazard.passes(problem, columns), len(rows))]] += f"{hazard.name}; "
    times = np.array([outcome.time_us for outcome in outcomes], float)
    pipes = {pipe: np.array([outcome.pipes_us.get(pipe) for outcome in outcomes], float) for pipe in PIPE_COLUMNS}
    measurement = {"kernel_us": times} | {f"{pipe}_us": column for pipe, column in pipes.items()}
    notes = dict.fromkeys(name for outcome in outcomes for name in outcome.notes)
    return pd.DataFrame(
        {
            **problem.to_dict(),
            "kernel": [kernel.name for kernel in kernels],
            **{name: [config[name] for config in configs] for name in configs[0]},
            "legal": True,
            "reason": [outcome.reason for outcome in outcomes],
            "time_us": times,
            **{f"time_{pipe}_us": column for pipe, column in pipes.items()},
            "source": source,
            **(measurement if source == MEASURED else {}),
            **{name: [outcome.notes.get(name) for outcome in outcomes] for name in notes},
            "gain": 1 - times / default.outcome.time_us if default and default.outcome.time_us else np.nan,
            "margin": policy.margins(records),
            "allowed": [trial.proposal.key not in excluded for trial in trials],
            "admitted": admitted,
            "hazards": ["; ".join(dict.fromkeys(names.split("; ")[:-1])) for names in hazards],
            "reorders_sums": reorders_sums(Columns.of(problem, records)),
            "vendor_tiling": [trial.proposal.key in vendor for trial in trials],
            "default": [trial is default for trial in trials],
            "trial": [trial.number for trial in trials],
        }
    )


def recommend(leaderboard: pd.DataFrame) -> int | None:
    """The position of the fastest row whose gain clears its margin, else of the default; with no default, the fastest.

    Rows that are not admitted come into question only where there is nothing else, and rows with a reason never.
    """
    times, gains = leaderboard["time_us"].to_numpy(), leaderboard["gain"].to_numpy()
    sound = (leaderboard["reason"] == "").to_numpy() & leaderboard["allowed"].to_numpy()
    admitted, default = sound & leaderboard["admitted"].to_numpy(), sound & leaderboard["default"].to_numpy()
    clear = admitted & (gains >= leaderboard["margin"].to_numpy()) & (gains > 0)
    plain_weights = sound & (leaderboard["layout"] == "nd").to_numpy()
    for rows in (clear, default, admitted, plain_weights, sound):
        if rows.any():
            return int(np.flatnonzero(rows)[times[rows].argmin()])
    return None
