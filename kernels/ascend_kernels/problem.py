"""What is to be multiplied, and on which chip."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from ascend_kernels.problem_groups import checked_groups
from ascend_kernels.problem_types import (
    checked_types,
    is_weight_only,
    scales_on_vector_cores,
    scheme_or_dtype,
    spelt_out,
)
from hwmodel.chips.chip import Chip
from hwmodel.chips.loading import load_chip
from hwmodel.formats import FORMATS, Format
from hwmodel.support.errors import InputError, unknown
from hwmodel.support.parsing import flag, one_of, whole_number

SIZES = ("m", "k", "n", "batch")
MAX_SIZE = 2**32 - 1  # the vendor's tiling fields
MAX_ELEMENTS = 2**40  # in one matrix: far beyond any chip's memory, and safe in 64-bit arithmetic
RESERVABLE = ("l1", "l0a", "l0b", "l0c", "ub")
CHOICES = {  # the default first
    "scale": ("none", "tensor", "channel", "token"),
    "epilogue": ("none", "add", "gelu", "silu"),
    "broadcast": ("none", "a", "b"),
    "rounding": ("none", "even", "away"),
    "l2": ("cold", "warm"),
}
_SYNONYMS = {
    **dict.fromkeys(("off", "false"), "none"),
    **{spelling + scale: scale for spelling in ("per", "per_", "per-") for scale in ("tensor", "channel", "token")},
    **dict.fromkeys(("rint", "cast_rint", "nearest_even"), "even"),
    **dict.fromkeys(("round", "cast_round"), "away"),
}
_FLAG_DEFAULTS = {"trans_a": False, "trans_b": True, "bias": False, "relu": False}


@dataclass(frozen=True)
class Problem:
    """C[m,n] = A[m,k] x B[k,n]. Build one with `make_problem`, which checks it."""

    m: int
    k: int
    n: int
    batch: int
    dtype: str
    dtype_b: str
    out_dtype: str
    trans_a: bool
    trans_b: bool
    chip: Chip
    l2: str
    bias: bool
    bias_dtype: str  # "none" without a bias
    relu: bool
    scale: str
    epilogue: str
    broadcast: str
    rounding: str  # of TF32 inputs: ties to even or away from zero
    reserve: str  # bytes left free for fused work, as "l1=65536 ub=1024", or "none"
    groups: int  # matrices B that share the m rows of A between them
    routing: str  # how rows fall on groups; "none" for one group, or beside `group_rows`
    group_rows: str  # each group's rows, as "128 0 40", or "none"

    @property
    def format(self) -> Format:
        """A's format."""
        return FORMATS[self.dtype]

    @property
    def format_b(self) -> Format:
        """B's format in global memory."""
        return FORMATS[self.dtype_b]

    @property
    def dtype_label(self) -> str:
        """The scheme, such as w8a8, or else A's format."""
        return scheme_or_dtype(vars(self))

    @property
    def widens_b(self) -> bool:
        """Whether the vector cores turn B into A's format before the cube reads it."""
        return self.format_b.bits < self.format.bits

    @property
    def weight_only(self) -> bool:
        """Whether B alone is quantised, so that any scale is B's."""
        return is_weight_only(self.dtype, self.dtype_b)

    @property
    def dequantises(self) -> bool:
        """Whether the vector cores scale the sums."""
        return scales_on_vector_cores(self.chip, self.dtype, self.dtype_b, self.out_dtype, self.scale)

    @property
    def bias_follows_scale(self) -> bool:
        """Whether the vector cores add the bias. Otherwise the cube's sums start from it."""
        return self.bias and self.bias_dtype != "int32" and self.dequantises

    @property
    def write_out_scale(self) -> str:
        """The kind of scale that the write-out applies, or "none"."""
        return "none" if self.scale == "none" or self.weight_only or self.dequantises else self.scale

    def room(self, buffer: str) -> int:
        """Bytes of a buffer that the matmul may use."""
        return getattr(self.chip, f"{buffer}_bytes") - _reserved(self.reserve).get(buffer, 0)

    def with_sizes(self, **sizes: Any) -> "Problem":
        """The same problem at other sizes, unchecked. Rules and the timer take NumPy columns here."""
        return replace(self, **sizes)

    def to_dict(self) -> dict[str, Any]:
        """Options from which `make_problem` builds this problem again."""
        return {name: getattr(self, name) for name in PROBLEM_FIELDS} | {"chip": self.chip.spec}

    def __str__(self) -> str:
        batch = f" batch={self.batch}" if self.batch != 1 else ""
        groups = f" groups={self.groups}" if self.groups != 1 else ""
        return f"m={self.m} k={self.k} n={self.n}{batch}{groups} {self.dtype_label}"


PROBLEM_FIELDS = tuple(field.name for field in fields(Problem))


def make_problem(**options: Any) -> Problem:
    """A checked problem from options as users type them. None means the default."""
    for name in options:
        if name not in PROBLEM_FIELDS:
            raise unknown("problem option", name, PROBLEM_FIELDS)
    given = spelt_out(options)
    values: dict[str, Any] = checked_sizes({"batch": 1} | given)
    values |= {name: flag(name, given.get(name, default)) for name, default in _FLAG_DEFAULTS.items()}
    for name, choices in CHOICES.items():
        typed = given.get(name, choices[0])
        values[name] = one_of(name, _SYNONYMS.get(str(typed).lower(), typed), choices)
    values |= checked_groups(given, values["m"])
    if values["groups"] > 1 and (values["batch"] > 1 or values["trans_a"] or values["broadcast"] != "none"):
        raise InputError("groups share the rows of one A stored [m,k], so they take no batch, broadcast or trans_a")
    if values["groups"] * values["k"] * values["n"] > MAX_ELEMENTS:
        raise InputError("groups x k x n is above the limit of 2^40 elements in one matrix")
    chip = load_chip(given.get("chip", "950pr"))
    values |= checked_types(chip, given, bias=values["bias"], scale=values["scale"])
    if values["dtype"] == "tf32":
        values["rounding"] = "even" if values["rounding"] == "none" else values["rounding"]
    elif values["rounding"] != "none":
        raise InputError(f"rounding applies to tf32, not to {values['dtype']}")
    if values["epilogue"] != "none" and FORMATS[values["out_dtype"]].integer:
        raise InputError(f"an epilogue needs a floating-point output, not {values['out_dtype']}")
    reserved = _reserved(given.get("reserve", "none"))
    problem = Problem(chip=chip, reserve=" ".join(f"{n}={size}" for n, size in reserved.items()) or "none", **values)
    for buffer, size in reserved.items():
        if problem.room(buffer) <= 0:
            raise InputError(f"reserve {buffer}={size} leaves nothing of its {problem.room(buffer) + size} bytes")
    return problem


def checked_sizes(given: Mapping[str, Any]) -> dict[str, int]:
    """m, k, n and batch as whole numbers within the stated limits."""
    sizes = {}
    for name in SIZES:
        if name not in given:
            raise InputError(f"the size {name} is missing")
        sizes[name] = whole_number(name, given[name])
        if not 1 <= sizes[name] <= MAX_SIZE:
            raise InputError(f"{name} must be between 1 and {MAX_SIZE}, not {sizes[name]}")
    for rows, cols in ("mk", "kn", "mn"):
        if sizes["batch"] * sizes[rows] * sizes[cols] > MAX_ELEMENTS:
            raise InputError(f"batch x {rows} x {cols} is above the limit of 2^40 elements in one matrix")
    return sizes


def _reserved(reserve: Any) -> dict[str, int]:
    """Bytes by buffer, from "l1=64K ub=1K", a list of such texts or a mapping."""
    if reserve == "none":
        return {}
    if isinstance(reserve, Mapping):
        reserve = [f"{buffer}={size}" for buffer, size in reserve.items()]
    text = " ".join(map(str, reserve)) if isinstance(reserve, list | tuple) else str(reserve)
    sizes = {}
    for item in text.replace(",", " ").split():
        match = re.fullmatch(r"(\w+)=(\d{1,9})(k?)i?b?", item.lower())
        if not match:
            raise InputError(f"reserve must look like l1=64K, not {item!r}")
        if (buffer := one_of("buffer", match[1], RESERVABLE)) in sizes:
            raise InputError(f"reserve names {buffer} twice; give it one size")
        sizes[buffer] = int(match[2]) * (1024 if match[3] else 1)
    return {buffer: size for buffer, size in sorted(sizes.items()) if size}
