"""How a search is run. Each option is declared here once, for Python, for YAML and for the command line."""
# ruff: noqa: RUF009  (each call of _option makes a dataclass field)

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hwmodel.support.errors import InputError
from hwmodel.support.parsing import flag, number, whole_number

MAX_TRIALS = 100_000
MAX_JOBS = 1024
MAX_REPEATS = 1000
MAX_TIMEOUT = 86_400
MAX_DEVICE = 1023
_AMBIGUOUS_FROM = 0.25  # up to 1: as a fraction such a gain is rare, and as a percentage it is a likely wish


class Declaration(NamedTuple):
    """What an option needs beside its name and default."""

    help: str
    check: Callable[[str, Any], Any] | None  # from its name and a value as users give it, to the value that is kept
    typed_as: Any  # on the command line
    flag: str | None  # where that is not its name
    metavar: str | None


class _Share(float):
    """A fraction that has been checked, so that copying the options does not take 50% for a bare 0.5."""


def _option(
    default: Any,
    help: str,
    check: Callable[[str, Any], Any] | None = None,
    typed_as: Any = str,
    flag: str | None = None,
    metavar: str | None = None,
) -> Any:
    return field(default=default, metadata={"declaration": Declaration(help, check, typed_as, flag, metavar)})


def within(name: str, value: object, low: int, high: int) -> int:
    whole = whole_number(name, value)
    if not low <= whole <= high:
        raise InputError(f"{name} must be between {low} and {high}, not {whole}")
    return whole


def _up_to(high: int, low: int = 1) -> Callable[[str, Any], int]:
    return partial(within, low=low, high=high)


def _jobs(name: str, value: object) -> int:
    return -1 if value == -1 else within(name, value, 1, MAX_JOBS)


def _devices(name: str, given: object) -> tuple[int, ...]:
    listed = given if isinstance(given, list | tuple | range) else str(given).split(",")
    devices = tuple(within("a device", each, 0, MAX_DEVICE) for each in listed)
    if not devices or len(set(devices)) < len(devices):
        raise InputError(f"{name} must name each device once, such as 0,1,2,3, not {given!r}")
    return devices


def _seconds(name: str, value: object) -> float:
    if not 0 < (seconds := number(name, value)) <= MAX_TIMEOUT:
        raise InputError(f"{name} must be more than 0 and at most {MAX_TIMEOUT} seconds, not {value!r}")
    return seconds


def _share(name: str, value: object) -> float:
    """No gain reaches 1, so a number from 1 up can only be a percentage."""
    if isinstance(value, _Share):
        return value
    text = str(value).strip()
    if not 0 <= (amount := number(name, text.removesuffix("%"))) < 100:
        raise InputError(f"{name} must be a share such as 3% or 0.03, not {value!r}")
    if text.endswith("%") or amount >= 1:
        return _Share(amount / 100)
    if amount >= _AMBIGUOUS_FROM:
        raise InputError(f"{name} {text} is ambiguous; write {amount:g}% or {amount * 100:g}%")
    return _Share(amount)


def _mapping(name: str, value: object) -> object:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must map parameter names to values")
    return value


def _folder(name: str, value: object) -> object:
    if not isinstance(value, str | Path):
        raise InputError(f"{name} must be a folder, not {value!r}")
    return value


def _several(name: str, value: object) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """In Python, `rules`, `sampler`, `evaluator` and `storage` also take the objects themselves."""

    target: str | None = _option(
        None, "cann-samples, catlass, cann, pypto, ascendc or any. Default: cann-samples if it can, else catlass."
    )
    space: Mapping[str, Any] | None = _option(
        None, "Limit a parameter to these values. Repeatable.", _mapping, list[str], "--set", "NAME=V[,V...]"
    )
    rules: Sequence[Any] = _option((), "A rule of your own. Repeatable.", _several, list[str], "--rule", "MODULE:NAME")
    deterministic: bool = _option(False, "Keep the order of summation.", flag, bool)
    sampler: Any = _option("guided", "guided, tpe, random, qmc, nsga2, grid, or MODULE:NAME.")
    trials: int | None = _option(None, "Distinct legal configs to try, beside the defaults.", _up_to(MAX_TRIALS), int)
    seed: int = _option(0, "The same seed gives the same leaderboard.", _up_to(2**32 - 1, low=0), int)
    jobs: int = _option(1, "Threads for the model; -1 for all cores.", _jobs, int)
    evaluator: Any = _option("model", "model; or, to measure, msprof, torch, command or MODULE:NAME.")
    launchers: str | Path | None = _option(None, "For msprof: the vendor's executables.", _folder, Path, metavar="DIR")
    command: str | Sequence[str] | None = _option(None, "For command: 'prog {m} {base_m} ...', which prints its us.")
    build_command: str | Sequence[str] | None = _option(None, "Compiles a candidate into the folder {build}.")
    repeats: int | None = _option(
        None, "Runs of each trial, of which the median counts. Default: 3.", _up_to(MAX_REPEATS), int
    )
    timeout: float | None = _option(None, "Seconds for one run or build. Default: 300.", _seconds, float)
    devices: Any = _option(None, "Run one trial on each at a time.", _devices, metavar="0,1,...")
    storage: Any = _option(None, "A journal file or database URL. Default: a journal in --out.")
    min_gain: Any = _option("3%", "The gain that a config must show to replace the default.", _share)  # kept as 0.03
    allow_nz: bool = _option(False, "Allow recommending weights repacked as NZ.", flag, bool)
    baseline: Mapping[str, Any] | None = _option(
        None, "Your own config to beat, in place of the vendor's.", _mapping, list[str], metavar="NAME=V,..."
    )

    def __post_init__(self) -> None:
        for name, declaration in DECLARATIONS.items():
            value = DEFAULTS[name] if getattr(self, name) is None else getattr(self, name)
            self.__dict__[name] = declaration.check(name, value) if declaration.check and value is not None else value


DECLARATIONS: dict[str, Declaration] = {each.name: each.metadata["declaration"] for each in fields(SearchOptions)}
DEFAULTS: dict[str, Any] = {each.name: each.default for each in fields(SearchOptions)}
SEARCH_OPTIONS = tuple(DECLARATIONS)
