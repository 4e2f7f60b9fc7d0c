"""Judges and times the rows of a candidates file."""

from pathlib import Path

import numpy as np
import pandas as pd

from ascend_kernels.targets import GENERIC
from ascend_kernels.timing.predict import PREDICTION, predict
from autotune.files.configs_csv import TILE, cells_of, read_candidates
from hwmodel.instructions import PIPE_NAMES


def score(path: Path | str, *, target: str | None = None) -> pd.DataFrame:
    """The file's rows and columns as text, with `legal`, `reason` and the predicted times added."""
    candidates = read_candidates(path, target, required=TILE)
    frame = candidates.frame
    reasons, predictions = np.full(len(frame), "", object), np.zeros(len(frame), PREDICTION)
    filled_in = np.full(len(frame), "", object)
    named = (cells_of(frame, "kernel") != "").to_numpy()
    for group in candidates.groups:
        kernel = np.where(named[group.rows] | (group.kernel is GENERIC), "", f"kernel={group.kernel.name} ")
        filled_in[group.rows] = [text.strip() for text in kernel.astype(object) + group.filled_in]
        reasons[group.rows] = group.reasons
        legal = group.legal()
        if len(legal.rows):
            predictions[legal.rows] = predict(legal.problem, legal.configs)
    times = {"time_us": "time_us"} | {f"time_{pipe}_us": f"{pipe}_us" for pipe in PIPE_NAMES}
    results = {column: np.where(reasons == "", predictions[field].round(4), np.nan) for column, field in times.items()}
    if "source" in frame:  # on a measured leaderboard, `source` speaks of the time_us that is replaced here
        frame["source"] = frame["source"].replace("measured", "model")
    return frame.assign(legal=reasons == "", reason=reasons, filled_in=filled_in, **results)
