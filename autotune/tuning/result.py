"""What a search found."""

from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd
from optuna import Study

from ascend_kernels.config import Config, to_records
from ascend_kernels.problem import Problem
from ascend_kernels.timing.predict import predict
from ascend_kernels.timing.roofline import highest_limit
from autotune.accuracy import uncertainty
from autotune.table.sources import MODEL
from autotune.tuning.text import describe_search, search_as_html
from autotune.tuning.trials import Trial
from hwmodel.instructions import PIPE_NAMES


@dataclass(frozen=True)
class Pick:
    """One config with its time."""

    kernel: str
    config: Config
    time_us: float
    pipes_us: dict[str, float]
    source: str  # "model" or "measured"
    tiling_data: dict[str, Any]
    target: str  # "any" where no known kernel runs it
    executable: str | None
    hazards: list[str]
    range_us: list[float] | None  # where the real time is likely to be, for a prediction
    uncalibrated: list[str]  # what about the prediction no measurement backs

    @classmethod
    def of(cls, problem: Problem, trial: Trial, source: str) -> "Pick":
        (kernel, config), time_us = trial.proposal, trial.outcome.time_us
        assert time_us is not None
        return cls(
            kernel=kernel.name,
            config=config,
            time_us=time_us,
            pipes_us=dict(trial.outcome.pipes_us),
            source=source,
            tiling_data=kernel.tiling_data(problem, config),
            target=kernel.target,
            executable=kernel.executable(problem) if kernel.executable else None,
            hazards=kernel.met_hazards(problem, config),
            range_us=[time_us * factor for factor in uncertainty.error_range(problem, config)]
            if source == MODEL
            else None,
            uncalibrated=uncertainty.uncalibrated(problem, config) if source == MODEL else [],
        )


@dataclass(frozen=True, repr=False)
class SearchResult:
    problem: Problem
    target: str
    best: Pick
    recommended: Pick
    default: Pick | None  # what `recommended` had to beat
    defaults: list[Pick]  # the vendor's own tiling for each kernel that accepts the shape
    space: dict[str, Any]  # total, legal, and rejected by rule
    trials: int
    verified: bool
    leaderboard: pd.DataFrame  # fastest first
    study: Study
    notes: list[str] = field(default_factory=list)

    @property
    def gain(self) -> float | None:
        """The share of the default's time that the recommendation saves."""
        return None if self.default is None else 1 - self.recommended.time_us / self.default.time_us

    @property
    def limit(self) -> tuple[str, float]:
        """Which physical limit is the higher, cube or hbm, and its microseconds."""
        return highest_limit(self.problem)

    @property
    def bounding_pipe(self) -> str:
        """The recommendation's busiest pipe."""
        pipes = self.recommended.pipes_us
        if self.recommended.source != MODEL and pipes:
            return max(pipes, key=pipes.__getitem__)
        return PIPE_NAMES[predict(self.problem, to_records(self.recommended.config))["bounding_pipe"][0]]

    def to_dict(self) -> dict[str, Any]:
        chip = self.problem.chip
        return {
            "problem": self.problem.to_dict() | {"soc": chip.name, "cores": chip.cores},
            "target": self.target,
            "best": asdict(self.best),
            "recommended": asdict(self.recommended),
            "default": self.default and asdict(self.default),
            "defaults": [asdict(each) for each in self.defaults],
            "gain": self.gain,
            "limit": dict(zip(("kind", "time_us"), self.limit, strict=True)),
            "bounding_pipe": self.bounding_pipe,
            "space": self.space,
            "trials": self.trials,
            "verified": self.verified,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return describe_search(self)

    def _repr_html_(self) -> str:
        return search_as_html(self)
