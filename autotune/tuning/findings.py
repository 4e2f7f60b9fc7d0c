"""What a search found, as data."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ascend_kernels.config import FIELDS, Config, to_records
from ascend_kernels.problem import Problem
from ascend_kernels.timing.predict import predict
from ascend_kernels.timing.roofline import highest_limit
from autotune.table.sources import MODEL
from autotune.tuning.leaderboard import SEPARATOR
from autotune.tuning.trials import Trial
from hwmodel.instructions import PIPE_NAMES

if TYPE_CHECKING:
    from optuna import Study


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
    checked: bool  # whether a device's output was compared with a reference
    gain_range: list[float] | None  # where its real gain over the default is likely to be
    unreceived: list[str]  # "kernel" and the fields that never reached the program; its time says nothing of them

    @classmethod
    def of(cls, problem: Problem, trial: Trial, row: pd.Series, received: Collection[str] | None = None) -> "Pick":
        """Describes a trial that has a time, with the figures of its row of the leaderboard."""
        kernel, config = trial.proposal

        def interval(low: str, high: str) -> list[float] | None:
            return None if pd.isna(row[low]) else [float(row[low]), float(row[high])]

        return cls(
            kernel=kernel.name,
            config=config,
            time_us=float(row["time_us"]),
            pipes_us=dict(trial.outcome.pipes_us),
            source=row["source"],
            tiling_data=kernel.tiling_data(problem, config),
            target=kernel.target,
            executable=kernel.executable(problem) if kernel.executable else None,
            hazards=kernel.met_hazards(problem, config),
            range_us=interval("low_us", "high_us"),
            uncalibrated=row["uncalibrated"].split(SEPARATOR) if row["uncalibrated"] else [],
            checked=trial.outcome.checked,
            gain_range=interval("gain_low", "gain_high"),
            unreceived=[] if received is None else [name for name in ("kernel", *FIELDS) if name not in received],
        )


@dataclass(frozen=True, repr=False)
class Findings:
    problem: Problem
    target: str
    best: Pick
    recommended: Pick
    default: Pick | None  # what `recommended` had to beat
    default_us: float | None  # the default's time, which a device may give even where its config is unknown
    no_default: str  # why there is no such time, if there is none
    gain_over: str | None  # what that is the time of
    worth_measuring: Pick | None  # a config that may well gain much more than `recommended`, but is not sure to
    defaults: list[Pick]  # the vendor's own tiling for each kernel that accepts the shape
    space: dict[str, Any]  # total, legal, and rejected by rule
    trials: int
    leaderboard: pd.DataFrame  # fastest first
    make_study: Callable[[], "Study"]
    notes: list[str] = field(default_factory=list)
    verified: bool = True  # a recommendation that fails its check is never made

    @cached_property
    def study(self) -> "Study":
        """The trials as an Optuna study, with the values that ran as its parameters."""
        return self.make_study()

    def __getstate__(self) -> dict[str, Any]:
        """Pickles the study itself, since what makes it cannot be pickled."""
        return vars(self) | {"study": self.study, "make_study": None}

    @property
    def gain(self) -> float | None:
        """The share of the default's time that the recommendation saves."""
        return None if self.default_us is None else 1 - self.recommended.time_us / self.default_us

    @property
    def gain_range(self) -> list[float] | None:
        """Where nine in ten such gains should lie on a device. A measured range comes from the final comparison."""
        return self.recommended.gain_range

    @property
    def limit(self) -> tuple[str, float]:
        """Which physical limit is the higher, cube or hbm, and its microseconds."""
        return highest_limit(self.problem)

    @property
    def bounding_pipe_source(self) -> str:
        """Where `bounding_pipe` comes from: it is predicted unless the device gave the pipes' times."""
        return self.recommended.source if self.recommended.pipes_us else MODEL

    @property
    def bounding_pipe(self) -> str:
        """The recommendation's busiest pipe."""
        if self.bounding_pipe_source != MODEL:
            return max(self.recommended.pipes_us, key=self.recommended.pipes_us.__getitem__)
        return PIPE_NAMES[predict(self.problem, to_records(self.recommended.config))["bounding_pipe"][0]]

    def to_dict(self) -> dict[str, Any]:
        chip = self.problem.chip
        return {
            "problem": self.problem.to_dict() | {"soc": chip.name, "cores": chip.cores},
            "target": self.target,
            "best": asdict(self.best),
            "recommended": asdict(self.recommended),
            "default": self.default and asdict(self.default),
            "default_us": self.default_us,
            "defaults": [asdict(each) for each in self.defaults],
            "gain": self.gain,
            "gain_range": self.gain_range,
            "gain_over": self.gain_over,
            "worth_measuring": self.worth_measuring and asdict(self.worth_measuring),
            "limit": dict(zip(("kind", "time_us"), self.limit, strict=True)),
            "bounding_pipe": self.bounding_pipe,
            "bounding_pipe_source": self.bounding_pipe_source,
            "space": self.space,
            "trials": self.trials,
            "verified": self.verified,
            "notes": [*self.notes, *[f"{self.no_default}."] * bool(self.no_default)],
        }
