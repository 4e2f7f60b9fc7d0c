"""Judges and times many configs, each at its own problem."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from ascend_kernels.batch import THREAD_ROWS, Batch
from ascend_kernels.config import NZ
from ascend_kernels.problem import PROBLEM_FIELDS
from ascend_kernels.targets import GENERIC, TARGETS, cann
from autotune.files.configs_csv import TILE, Candidates, Group, cells_of, read_candidates
from autotune.files.frames import Rows, as_frame, with_types
from autotune.keywords import FilePath, ProblemKeywords, refuse_others, with_listed_keywords
from autotune.space.settings import make_settings
from autotune.table.sources import MEASURED, MODEL
from autotune.tuning.defaults import default_of_each
from autotune.tuning.leaderboard import range_columns
from autotune.tuning.policy import Baselines
from hwmodel.instructions import PIPE_NAMES

_PIPE_TIMES = {f"time_{pipe}_us": f"{pipe}_us" for pipe in PIPE_NAMES}
_NUMBERS = ("time_us", "low_us", "high_us", *_PIPE_TIMES, "gain", "gain_low", "gain_high")
_TEXTS = ("gain_over", "uncalibrated", "filled_in")
_DECIMALS = 4
_KEPT = "given_"  # goes before the name of a user's column that has the name of a result


class Scores(NamedTuple):
    frame: pd.DataFrame
    notes: list[str]


@with_listed_keywords
def score(
    path: Rows | FilePath,
    *,
    target: str | None = None,
    m: int | None = None,
    k: int | None = None,
    n: int | None = None,
    **problem: Unpack[ProblemKeywords],
) -> pd.DataFrame:
    """Says for each row whether its config is legal, and predicts its time and its gain over the default.

    The rows are a DataFrame, dicts or the path of a CSV file, with problem columns and config columns. Keywords fill in
    the problem where the rows do not give it. The result keeps the rows' index, columns and dtypes. A column that has
    the name of a result is kept as `given_<name>`, with a warning.

    >>> tiles = [{"base_m": 128, "base_n": 256, "base_k": 64}, {"base_m": 512, "base_n": 512, "base_k": 64}]
    >>> score(tiles, m=512, k=4096, n=4096, dtype="bf16", chip="910b3")["legal"].tolist()
    [True, False]
    """
    refuse_others(problem, PROBLEM_FIELDS)
    usual = {name: value for name, value in {"m": m, "k": k, "n": n, **problem}.items() if value is not None}
    source = Path(path) if isinstance(path, str | PathLike) else as_frame(path)
    candidates = read_candidates(source, target, required=TILE, usual=usual)
    scores = with_scores(with_types(candidates.frame) if isinstance(source, Path) else source, candidates)
    for note in scores.notes:
        warnings.warn(note, stacklevel=2)
    return scores.frame


def with_scores(frame: pd.DataFrame, candidates: Candidates) -> Scores:
    """Adds the results to a copy of `frame`, whose rows are those of `candidates`, and loses none of its cells."""
    cells = candidates.frame
    frame = frame if len(frame) == len(cells) else frame.iloc[cells.index]  # a row of totals is left out
    reasons = np.full(len(cells), "", object)
    results: dict[str, np.ndarray] = {name: np.full(len(cells), np.nan) for name in _NUMBERS}
    results |= {name: np.full(len(cells), "", object) for name in _TEXTS}
    names_kernel = (cells_of(cells, "kernel") != "").to_numpy()
    for group in candidates.groups:
        reasons[group.rows], results["filled_in"][group.rows] = group.reasons, group.filled_in
        if group.kernel is not GENERIC:
            unnamed = group.rows[~names_kernel[group.rows]]
            results["filled_in"][unnamed] = [
                f"kernel={group.kernel.name} {text}".strip() for text in results["filled_in"][unnamed]
            ]
        for legal, space in _by_default(group.legal()):
            for name, column in _predict(legal, space).items():
                results[name][legal.rows] = np.round(column, _DECIMALS) if name in _NUMBERS else column
    results = {"legal": reasons == "", "reason": reasons} | results
    if "source" in frame and "time_us" in frame:  # it speaks of the time_us that is replaced
        results["source"] = frame["source"].astype(object).replace(MEASURED, MODEL).to_numpy()
    kept = {name: _free_name(name, frame) for name in results if name in frame and _differs(frame[name], results[name])}
    notes = [f"The column {name} now holds a result; what it held is in {new}." for name, new in kept.items()]
    return Scores(
        frame.assign(**{new: frame[name].array for name, new in kept.items()}, **results), [*candidates.notes, *notes]
    )


def _by_default(group: Group) -> list[tuple[Group, dict[str, str]]]:
    """Parts rows by the settings of their default. A bank cannot change the layout, so NZ weights have their own."""
    stays_nz = (group.configs["layout"] == NZ) & (group.target == cann.TARGET.name)
    return [
        (group.select(rows), space) for rows, space in ((~stays_nz, {}), (stays_nz, {"layout": "nz"})) if rows.any()
    ]


def _predict(group: Group, space: dict[str, str]) -> dict[str, Any]:
    jobs = -1 if len(group.rows) > THREAD_ROWS else 1
    batch = Batch.of_kernel(group.problem, group.kernel, group.configs).timed(jobs)
    defaults, place = default_of_each(batch, make_settings(batch.problem_of(0), target=group.target, space=space), jobs)
    gains = Baselines(defaults).gains(place, batch)
    names = [TARGETS[each.target].default_is for each in defaults.kernels]
    over = np.array([*names, ""], object)[defaults.kernel_index]  # a row with no kernel has index -1
    return (
        {"time_us": batch.time_us, **range_columns(batch)}
        | {column: batch.predictions()[field] for column, field in _PIPE_TIMES.items()}
        | {"gain": gains.gain, "gain_low": gains.low, "gain_high": gains.high, "gain_over": over[place]}
    )


def _differs(given: pd.Series, result: np.ndarray) -> bool:
    """Says whether replacing a column would lose something. It would not where it is an earlier, equal result."""
    given = given.astype(object).where(given.notna(), "")
    if result.dtype != float:
        pairs = set(zip(map(str, given), map(str, result), strict=True))
        return any(old and old.lower() != new.lower() for old, new in pairs)
    numbers = pd.to_numeric(given, errors="coerce").to_numpy(float)
    return bool((~np.isclose(numbers, result, rtol=0, atol=10.0**-_DECIMALS) & (given != "")).any())


def _free_name(name: str, frame: pd.DataFrame) -> str:
    return _free_name(_KEPT + name, frame) if name in frame else name
