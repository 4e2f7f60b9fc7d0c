"""How a search is run: the same names in Python, in YAML and on the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hwmodel.support.errors import InputError
from hwmodel.support.parsing import flag, whole_number

MAX_TRIALS = 100_000
MAX_JOBS = 1024
MAX_REPEATS = 1000
MAX_TIMEOUT = 86_400
MAX_DEVICE = 1023


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    target: str | None = None
    space: Mapping[str, Any] | None = None  # the values allowed for some parameters
    rules: Sequence[Any] = ()  # Rules, functions of problem and config, or `module:name`
    deterministic: bool = False
    sampler: Any = "guided"  # a name, an Optuna sampler, or `module:name`
    trials: int | None = None
    seed: int = 0
    jobs: int = 1
    evaluator: Any = "model"  # or msprof, command, an Evaluator, a function of problem and config, or `module:name`
    launchers: str | Path | None = None  # for msprof: the folder of the vendor's executables
    command: str | Sequence[str] | None = None  # for command: a line or its words, with placeholders
    build_command: str | Sequence[str] | None = None
    repeats: int | None = None
    timeout: float | None = None  # seconds for one run of a program
    devices: Any = None  # numbers, or "0,1"
    storage: Any = None  # where the trials are kept: a journal's path, a database URL or an Optuna storage
    min_gain: Any = 0.03  # a fraction; "3%" and 3 mean the same
    allow_nz: bool = False
    baseline: Mapping[str, Any] | None = None  # the config to beat, in place of the vendor's

    def __post_init__(self) -> None:
        checked = {
            "deterministic": flag("deterministic", self.deterministic),
            "allow_nz": flag("allow_nz", self.allow_nz),
            "trials": None if self.trials is None else _within("trials", self.trials, 1, MAX_TRIALS),
            "seed": _within("seed", self.seed, 0, 2**32 - 1),
            "jobs": -1 if self.jobs == -1 else _within("jobs", self.jobs, 1, MAX_JOBS),
            "repeats": None if self.repeats is None else _within("repeats", self.repeats, 1, MAX_REPEATS),
            "timeout": None if self.timeout is None else _seconds(self.timeout),
            "devices": None if self.devices is None else _devices(self.devices),
            "min_gain": _fraction(self.min_gain),
            "rules": tuple(self.rules) if isinstance(self.rules, list | tuple) else (self.rules,),
        }
        for name in ("space", "baseline"):
            if not isinstance(getattr(self, name), Mapping | None):
                raise InputError(f"{name} must map parameter names to values")
        if not isinstance(self.launchers, str | Path | None):
            raise InputError(f"launchers must be a folder, not {self.launchers!r}")
        self.__dict__.update(checked)


SEARCH_OPTIONS = tuple(field.name for field in fields(SearchOptions))


def _within(name: str, value: object, low: int, high: int) -> int:
    number = whole_number(name, value)
    if not low <= number <= high:
        raise InputError(f"{name} must be between {low} and {high}, not {number}")
    return number


def _devices(given: object) -> tuple[int, ...]:
    listed = given if isinstance(given, list | tuple | range) else str(given).split(",")
    devices = tuple(_within("a device", each, 0, MAX_DEVICE) for each in listed)
    if not devices or len(set(devices)) < len(devices):
        raise InputError(f"devices must name each device once, such as 0,1,2,3, not {given!r}")
    return devices


def _number(text: str) -> float:
    """Negative where the text is no number."""
    try:
        return float(text)
    except ValueError:
        return -1.0


def _seconds(value: object) -> float:
    if not 0 < (seconds := _number(str(value))) <= MAX_TIMEOUT:
        raise InputError(f"timeout must be more than 0 and at most {MAX_TIMEOUT} seconds, not {value!r}")
    return seconds


def _fraction(value: object) -> float:
    """No gain reaches 1, so a number from 1 up can only be a percentage."""
    text = str(value).strip()
    if not 0 <= (number := _number(text.removesuffix("%"))) < 100:
        raise InputError(f"min_gain must be a share such as 3% or 0.03, not {value!r}")
    return number / 100 if text.endswith("%") or number >= 1 else number
