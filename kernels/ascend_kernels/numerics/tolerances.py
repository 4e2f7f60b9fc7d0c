"""When an output counts as right, and what to report when it is not."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ascend_kernels.problem import Problem
from hwmodel.codecs import decode, encode, rounded

EXACT, VENDOR, BOUND = "exact", "vendor", "bound"
Slack = Callable[[tuple[np.ndarray, ...]], np.ndarray]  # the error allowed at some (rows, columns) of a block

# The vendor's rule: no element is grossly off, and few are off at all.
_GROSS_ERROR = 0.1
_OUTLIER_SHARE = 0.001
_OUTLIER_ERROR = 0.001
_OUTLIER_RELATIVE_ERROR = 1e-4  # for fp32

# A right bf16 output differs from the golden one in up to one element of 10,000, and in more at a longer K.
_FEWEST_VENDOR_ELEMENTS = 2**14
_LONGEST_VENDOR_K = 2**18


@dataclass(frozen=True)
class Verdict:
    passed: bool
    rule: str
    message: str
    statistics: dict[str, Any] = field(default_factory=dict)  # empty after a fault

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def rule_for(problem: Problem, data: str) -> str:
    """The vendor's rule only where rounding luck cannot fail it."""
    p = problem
    if p.epilogue != "none":
        return BOUND
    if p.format.integer:
        return EXACT
    if p.weight_only or p.dequantises:
        return BOUND
    enough_bf16 = p.out_dtype == "bf16" and p.batch * p.m * p.n >= _FEWEST_VENDOR_ELEMENTS
    judges = enough_bf16 or (p.format.bits == 32 and p.out_dtype == "fp32")
    return VENDOR if data == "vendor" and judges and p.k <= _LONGEST_VENDOR_K else BOUND


class Tally:
    """Compares an output with its reference, block by block."""

    def __init__(self, rule: str, out_dtype: str):
        self._rule, self._dtype = rule, out_dtype
        self._elements = self._different = self._wrong = self._outliers = self._not_finite = 0
        self._error_sum = self._max_error = self._max_relative_error = 0.0
        self._first_wrong: dict[str, Any] | None = None

    def add(self, origin: tuple[int, int, int], output: np.ndarray, values: np.ndarray, slack: Slack | None) -> None:
        """`output` holds the codes of a block at (batch, row, column), and `values` its reference, not yet rounded."""
        golden_codes = encode(values, self._dtype)
        where = np.divmod(np.flatnonzero(golden_codes != output), output.shape[1])
        self._elements += output.size
        if where[0].size:
            with np.errstate(all="ignore"):
                self._add_differences(origin, where, output[where], golden_codes[where], values[where], slack)

    def _add_differences(
        self,
        origin: tuple[int, int, int],
        where: tuple[np.ndarray, ...],
        output: np.ndarray,
        golden_codes: np.ndarray,
        values: np.ndarray,
        slack: Slack | None,
    ) -> None:
        got, golden = (decode(codes, self._dtype).astype(float) for codes in (output, golden_codes))
        error, finite = np.abs(got - golden), np.isfinite(got - golden)
        right = error == 0 if self._rule == EXACT else finite.copy()
        if self._rule != EXACT and slack is not None:
            allowed = slack(where)
            lowest, highest = (rounded(values + side * allowed, self._dtype) for side in (-1, 1))
            right &= (lowest <= got) & (got <= highest)
        if self._rule == VENDOR:
            right &= error <= _GROSS_ERROR * np.abs(golden)
            limit = _OUTLIER_RELATIVE_ERROR * np.maximum(got, golden) if self._dtype == "fp32" else _OUTLIER_ERROR
            self._outliers += int(np.sum(error > limit))
        self._different += int(np.sum(error != 0))
        self._wrong += int(np.sum(~right))
        self._not_finite += int(np.sum(~finite))
        self._error_sum += float(error.sum(where=finite))
        self._max_error = float(error.max(where=finite, initial=self._max_error))
        relative = error / np.abs(golden)
        self._max_relative_error = float(relative.max(where=np.isfinite(relative), initial=self._max_relative_error))
        if self._first_wrong is None and not right.all():
            first = np.argmin(right)
            place = {
                "batch": origin[0],
                "row": origin[1] + int(where[0][first]),
                "col": origin[2] + int(where[1][first]),
            }
            self._first_wrong = place | {"got": f"{got[first]:.9g}", "expected": f"{golden[first]:.9g}"}  # may be NaN

    def verdict(self) -> Verdict:
        statistics = {
            "elements": self._elements,
            "different": self._different,
            "wrong": self._wrong,
            "not_finite": self._not_finite,
            "max_error": self._max_error,
            "mean_error": self._error_sum / max(self._elements, 1),
            "max_relative_error": self._max_relative_error,
            "first_wrong": self._first_wrong,
        }
        of_all = f"of {self._elements:,} elements"
        if self._first_wrong:
            first = "batch {batch}, row {row}, column {col} is {got}, not {expected}".format_map(self._first_wrong)
            return Verdict(False, self._rule, f"{self._wrong:,} {of_all} are wrong; {first}", statistics)
        if self._outliers > _OUTLIER_SHARE * self._elements:
            message = f"{self._outliers:,} {of_all} are off, and the vendor's rule allows one in a thousand"
            return Verdict(False, self._rule, message, statistics)
        message = f"{self._elements - self._different:,} {of_all} equal the reference"
        return Verdict(
            True, self._rule, message + (", and the rest are within the rule" * bool(self._different)), statistics
        )
