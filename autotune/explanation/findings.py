"""What `explain` found, as data."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from ascend_kernels.batch import Batch
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.timing.roofline import highest_limit
from autotune.accuracy.uncertainty import time_ranges, uncalibrated_marks
from autotune.explanation.anatomy import Anatomy, dissect
from autotune.explanation.bottleneck import Bottleneck
from autotune.explanation.differences import Difference
from autotune.explanation.hints import Hint
from autotune.table.sources import MODEL

GIVEN, NARROWED, RECOMMENDED = "given", "narrowed", "recommended"


@dataclass(frozen=True)
class Subject(Anatomy):
    """A legal config with its anatomy."""

    kernel: str
    target: str
    config: dict[str, Any]
    hazards: list[str]
    range_us: list[float]
    uncalibrated: list[str]
    source: str = MODEL

    @classmethod
    def of(cls, problem: Problem, proposal: Proposal) -> "Subject":
        kernel, config = proposal
        anatomy, batch = dissect(problem, config), Batch.of(problem, [proposal])
        _, low_us, high_us = time_ranges(batch)
        return cls(
            **vars(anatomy),
            kernel=kernel.name,
            target=kernel.target,
            config=config,
            hazards=kernel.met_hazards(problem, config),
            range_us=[float(low_us[0]), float(high_us[0])],
            uncalibrated=uncalibrated_marks(batch)[0],
        )


@dataclass(frozen=True, repr=False)
class LegalFindings:
    legal: ClassVar[bool] = True
    problem: Problem
    origin: str  # GIVEN whole, found by a search that the settings NARROWED, or RECOMMENDED
    subject: Subject
    default: Subject | None
    filled_in: str  # the fields that were neither given nor left neutral
    gain_range: list[float] | None
    gain_over: str | None  # what the default is
    differences: list[Difference]  # from the default to the subject, in order
    bottleneck: Bottleneck
    hints: list[Hint]  # changes to the problem that would pay, the least work first

    @property
    def gain(self) -> float | None:
        return None if self.default is None else 1 - self.subject.time_us / self.default.time_us

    def to_dict(self) -> dict[str, Any]:
        kind, limit_us = highest_limit(self.problem)
        return {
            "problem": self.problem.to_dict(),
            "legal": True,
            "broken_rules": [],
            "origin": self.origin,
            "filled_in": self.filled_in,
            **asdict(self.subject),
            "limit": {"kind": kind, "time_us": limit_us, "share": limit_us / self.subject.time_us},
            "default": self.default and asdict(self.default),
            "gain": self.gain,
            "gain_range": self.gain_range,
            "gain_over": self.gain_over,
            "differences": [asdict(each) for each in self.differences],
            "bottleneck": asdict(self.bottleneck),
            "hints": [asdict(each) for each in self.hints],
        }


@dataclass(frozen=True, repr=False)
class IllegalFindings:
    legal: ClassVar[bool] = False
    problem: Problem
    proposal: Proposal
    given: tuple[str, ...]  # the fields that the user set
    broken_rules: list[str]
    nearest: Subject | None  # None where nothing is legal for the problem

    @property
    def changes(self) -> dict[str, list[Any]]:
        """The kernel and the given fields that the nearest legal config changes, with their values before and after."""
        if self.nearest is None:
            return {}
        before = {"kernel": self.proposal.kernel.name} | self.proposal.config
        after = {"kernel": self.nearest.kernel} | self.nearest.config
        return {name: [before[name], after[name]] for name in ("kernel", *self.given) if before[name] != after[name]}

    def to_dict(self) -> dict[str, Any]:
        return {
            "problem": self.problem.to_dict(),
            "legal": False,
            "broken_rules": self.broken_rules,
            "kernel": self.proposal.kernel.name,
            "config": self.proposal.config,
            "nearest": self.nearest and asdict(self.nearest) | {"changes": self.changes},
        }
