"""The leaderboard: one row for each trial, in the CSV format of candidates and measurements."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ascend_kernels.batch import Batch
from ascend_kernels.emit.tile_grid import reorders_sums
from autotune.accuracy.uncertainty import time_ranges, uncalibrated_marks
from autotune.table.sources import MEASURED
from autotune.tuning.policy import Policy
from autotune.tuning.trials import Trial
from hwmodel.instructions import PIPE_NAMES

RANGE_COLUMNS = ("low_us", "high_us")
SEPARATOR = "; "  # between the items of one cell
FINAL_RUNS = "final_us"  # the column of the times in the final comparison


def range_columns(batch: Batch) -> dict[str, Any]:
    """Gives the range of each legal row's predicted time, and what no measurement backs about it."""
    ranges = time_ranges(batch)
    marks = [SEPARATOR.join(each) for each in uncalibrated_marks(batch)]
    return {"low_us": ranges.low_us, "high_us": ranges.high_us, "uncalibrated": marks}


def make_leaderboard(
    batch: Batch,
    trials: Sequence[Trial],
    policy: Policy,
    source: str,
    reasons: Sequence[str],
    allowed: np.ndarray,
    roles: Mapping[str, np.ndarray],
) -> pd.DataFrame:
    """`batch` holds the trials' configs and times. A row with a reason has no time, or failed its check."""
    kernels, configs = zip(*(trial.proposal for trial in trials), strict=True)
    outcomes = [trial.outcome for trial in trials]
    pipes = {pipe: np.array([outcome.pipes_us.get(pipe) for outcome in outcomes], float) for pipe in PIPE_NAMES}
    measurement = {"kernel_us": batch.time_us} | {f"{pipe}_us": column for pipe, column in pipes.items()}
    notes = dict.fromkeys(name for outcome in outcomes for name in outcome.notes)
    gains, admitted = policy.gains(batch), policy.admitted(batch)
    return pd.DataFrame(
        {
            **batch.problem.to_dict(),
            "target": [kernel.target for kernel in kernels],
            "kernel": [kernel.name for kernel in kernels],
            **{name: [config[name] for config in configs] for name in configs[0]},
            "legal": True,
            "reason": reasons,
            "time_us": batch.time_us,
            **(
                dict.fromkeys(RANGE_COLUMNS, np.nan) | {"uncalibrated": ""}
                if source == MEASURED
                else range_columns(batch)
            ),
            **{f"time_{pipe}_us": column for pipe, column in pipes.items()},
            "source": source,
            **(measurement | {"checked": [outcome.checked for outcome in outcomes]} if source == MEASURED else {}),
            **({FINAL_RUNS: [_cell(trial.final_us) for trial in trials]} if source == MEASURED else {}),
            **{name: [outcome.notes.get(name) for outcome in outcomes] for name in notes},
            **{"gain": gains.gain, "gain_low": gains.low, "gain_high": gains.high},
            "margin": policy.margins(batch),
            "allowed": allowed,
            "admitted": admitted,
            "worth_measuring": gains.worth_measuring(policy.min_gain) & admitted & allowed,
            "hazards": [
                SEPARATOR.join(n for n, rows in batch.hazards.items() if rows[row]) for row in range(len(batch))
            ],
            "reorders_sums": reorders_sums(batch.columns),
            **roles,
            "trial": [trial.number for trial in trials],
        }
    )


def _cell(times_us: Sequence[float]) -> str:
    return SEPARATOR.join(f"{each:.6g}" for each in times_us)


def sound_rows(leaderboard: pd.DataFrame) -> pd.DataFrame:
    """Gives the rows that the settings allow, and that neither failed to run nor failed their check."""
    return leaderboard[(leaderboard["reason"] == "") & leaderboard["allowed"]]
