"""Marks: the words for what a measurement must share with a prediction to back it, such as "dtype int8".

They come from the declarations of problems and configs, so a new option or field is unbacked until rows cover it.
"""

from collections.abc import Set
from functools import lru_cache

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import FIELDS, STREAM_K, adds_slices
from ascend_kernels.field import Choice, Field, Flag, Number, Role
from ascend_kernels.labels import labels_of
from ascend_kernels.problem import PROBLEM_FIELDS, SIZES, Problem, make_problem
from hwmodel.chips.chip import CAPACITIES, Chip, shipped_chips

_OWN_CONSTANTS = "own timing constants"
_COUNTS = ("batch", "groups")  # of matrices
_TWINS = ({"dtype fp16", "dtype bf16"}, {"dtype mxfp8", "dtype mxfp8_e5m2"}, {"dtype fp8", "dtype fp8_e5m2"})
_ALWAYS_NAMED = ("dtype", "l2")
_SAID_ELSEWHERE = ("bias_dtype", "rounding", "reserve", "routing", "group_rows")  # or without effect on any cost
_OPTIONS = tuple(name for name in PROBLEM_FIELDS if name not in (*SIZES, *_COUNTS, "chip", *_SAID_ELSEWHERE))


def is_method(field: Field) -> bool:
    """Tells whether a field changes what data is moved or when, so that only a measurement can say what it is worth."""
    return field.role == Role.METHOD or field.name in ("shuffle_k", "step_m", "step_n", "light_reduction")


def _is_mode(field: Field) -> bool:
    has_usual_value = isinstance(field, Choice | Flag | Number) and isinstance(field.neutral, int)
    return has_usual_value and (field.role != Role.QUIRK or is_method(field)) and not field.name.endswith("_size")


# A *mode* is a setting that is either at its neutral value or makes the kernel do something else.
MODES = tuple(field for field in FIELDS.values() if _is_mode(field))
_PLACES = [list(FIELDS).index(field.name) for field in MODES]
_NEUTRAL = np.array([field.neutral for field in MODES])
_IS_NUMBER = np.array([isinstance(field, Number) for field in MODES])
_LIGHT_REDUCTION = MODES.index(FIELDS["light_reduction"])
_OUTSIDE_PATTERNS = np.array([field.name in ("algorithm", "layout", "repack_a", "repack_b") for field in MODES])


def mode_codes(configs: np.ndarray) -> np.ndarray:
    """Gives a column for each of MODES: 0 where it is neutral, else a choice's code, or 1 above and -1 below."""
    departures = np.ascontiguousarray(configs).view(np.int64).reshape(-1, len(FIELDS))[:, _PLACES] - _NEUTRAL
    # MatMulV3's split-K patterns are part of those algorithms, and say nothing about the same settings in others.
    departures[adds_slices(configs.view(np.recarray))] *= _OUTSIDE_PATTERNS
    departures[configs["algorithm"] == STREAM_K, _LIGHT_REDUCTION] = 0  # no stream-K kernel has another
    return np.where(_IS_NUMBER, np.sign(departures), departures)


def mode_mark(field: Field, code: int) -> str:
    if isinstance(field, Number):
        return f"{field.name} {'above' if code > 0 else 'below'} {field.neutral}"
    return field.name if isinstance(field, Flag) else f"{field.name} {field.decode(code)}"


@lru_cache(64)
def _measured_codes(measured: frozenset[str]) -> np.ndarray:
    """For each of MODES, whether each code is measured. The last column serves the code -1."""
    most = max(len(field.choices) for field in MODES if isinstance(field, Choice))
    table = np.zeros((len(MODES), most + 1), bool)
    table[:, 0] = True
    for place, field in enumerate(MODES):
        for code in range(1, len(field.choices)) if isinstance(field, Choice) else (1, -1):
            table[place, code] = mode_mark(field, code) in measured
    return table


def unmeasured_modes(codes: np.ndarray, measured: frozenset[str]) -> np.ndarray:
    """Marks the `mode_codes` that no measurement covers."""
    return ~_measured_codes(measured)[np.arange(len(MODES)), codes]


def problem_marks(problem: Problem) -> list[str]:
    """Names the chip, the types, and every option that is not at its default."""
    usual = _usual_problem(problem.chip, problem.dtype)
    values = {name: getattr(problem, name) for name in _OPTIONS}
    return [
        *chip_marks(problem.chip),
        *(
            name if value is True else f"{name} {str(value).lower()}"
            for name, value in values.items()
            if name in _ALWAYS_NAMED or value != getattr(usual, name)
        ),
    ]


@lru_cache(256)
def _usual_problem(chip: Chip, dtype: str) -> Problem:
    return make_problem(m=1, k=1, n=1, chip=chip, dtype=dtype)


@lru_cache(256)
def chip_marks(chip: Chip) -> tuple[str, ...]:
    """Names the SoC, and whatever about the chip was invented."""
    listed = shipped_chips().get(chip.name)
    if listed is None:
        return (f"chip {chip.name}",)
    changed = [
        f"{name} {getattr(chip, name):.12g}" for name in CAPACITIES if getattr(chip, name) != getattr(listed, name)
    ]
    is_calibrated = bool(chip.measured)  # a calibration that failed has cleared nothing
    return f"chip {chip.name}", *changed, *[_OWN_CONSTANTS] * (chip.timing != listed.timing and not is_calibrated)


def with_twins(marks: Set[str]) -> set[str]:
    """Adds the formats that the chip moves and multiplies exactly as it does one of those named."""
    return set(marks).union(*(twins for twins in _TWINS if twins & marks))


def count_marks(batch: Batch) -> dict[str, np.ndarray]:
    """Gives the rows that have several matrices, by the option that says so."""
    return {name: batch.size(name) > 1 for name in _COUNTS}


def marks_of(batch: Batch, measured: Set[str] = frozenset()) -> list[list[str]]:
    """Lists each row's marks, but for those that are `measured`."""
    shared, counts = problem_marks(batch.problem), count_marks(batch)
    codes = np.column_stack([*counts.values(), mode_codes(batch.configs)])
    _, firsts, places = np.unique(labels_of(*codes.T), return_index=True, return_inverse=True)
    named = []
    for kind in codes[firsts].tolist():
        several = [name for name, present in zip(counts, kind, strict=False) if present]
        modes = [mode_mark(field, code) for field, code in zip(MODES, kind[len(counts) :], strict=True) if code]
        named.append([mark for mark in (*shared, *several, *modes) if mark not in measured])
    return [list(named[place]) for place in places.tolist()]
