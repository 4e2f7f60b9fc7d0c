"""What a sweep is asked to do, once its file has been read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascend_kernels.problem import Problem
from autotune.models.layers import Layer
from autotune.options import SearchOptions
from autotune.sweeps.spans import Span


@dataclass(frozen=True)
class Shape:
    name: str
    problem: Problem  # at its highest m
    spans: tuple[Span, ...]
    options: SearchOptions  # with its target named
    calls: int | None = None  # in one forward pass, or in a profile
    layer: Layer | None = None  # of the model
    variant: tuple[Any, ...] = ()  # the values taken from lists of dtypes or chips; each has its own forward pass
    profiled_us: float | None = None  # of one call, as the user's profile has it


@dataclass(frozen=True)
class Job:
    shapes: tuple[Shape, ...]
    folder: Path  # where users' modules are looked for
    tokens: tuple[Span, ...] = ()  # of the model
    max_kernels: int | None = None
    measurements: Path | None = None
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # that it was read from
    jobs: int | None = None  # processes, if it says

    @property
    def inputs(self) -> set[Path | str | None]:
        """Every file that the user gave it, none of which a sweep may write to."""
        stores = {each.options.storage for each in self.shapes if isinstance(each.options.storage, str | Path)}
        return {*self.files, self.measurements, *stores, *(each.problem.chip.file for each in self.shapes)}


def routing(layer: Layer, tokens: int) -> tuple[int, int]:
    """The experts that are active and the rows of each, if the router spreads the tokens evenly."""
    rows = tokens * layer.experts_per_token
    active = min(layer.experts, rows)
    return active, -(-rows // active)
