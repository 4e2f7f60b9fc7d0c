"""What a sweep is asked to do, once its file has been read."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascend_kernels.problem import Problem
from autotune.options import SearchOptions
from autotune.sweeps.m_ranges import MRange


@dataclass(frozen=True)
class Shape:
    name: str
    problem: Problem  # at its highest m
    m_ranges: tuple[MRange, ...]
    options: SearchOptions  # with its target named
    calls: int | None = None  # in one forward pass, or in a profile
    m_at_tokens: Mapping[int, int] | None = None  # of a model's layer, for those of the job's tokens at which it runs
    variant: tuple[Any, ...] = ()  # the values taken from lists of dtypes or chips; each has its own forward pass
    profiled_us: float | None = None  # of one call, as the user's profile has it
    op: str = ""  # the operator that ran it there


@dataclass(frozen=True)
class Job:
    shapes: tuple[Shape, ...]
    folder: Path  # where users' modules are looked for
    tokens: tuple[int, ...] = ()  # the counts at which the model's time is added up
    max_kernels: int | None = None
    measurements: Path | None = None
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # that it was read from
    jobs: int | None = None  # processes, if it says
    model: str | None = None  # the name of the model whose layers it has

    @property
    def inputs(self) -> set[Path | str | None]:
        """Every file that the user gave it, none of which a sweep may write to."""
        stores = {each.options.storage for each in self.shapes if isinstance(each.options.storage, str | Path)}
        return {*self.files, self.measurements, *stores, *(each.problem.chip.file for each in self.shapes)}
