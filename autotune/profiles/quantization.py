"""The formats and scales of a profiled matmul, from the types and shapes of its inputs."""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

from autotune.profiles.table import UnusableError
from hwmodel.formats import FORMAT_SPELLINGS
from hwmodel.support.parsing import squash

Shape = tuple[int, ...]
_MX_FORMATS = {"float8e4m3fn": "mxfp8", "float8e5m2": "mxfp8_e5m2", "float4e2m1": "mxfp4"}  # by their elements
_INT4_PER_INT32 = 8


class Operand(NamedTuple):
    shape: Shape
    dtype: str  # as the profile spells it
    is_nz: bool = False

    @property
    def format(self) -> str | None:
        return FORMAT_SPELLINGS.get(squash(self.dtype))

    def unpacked(self) -> "Operand":
        """PyTorch has no 4-bit integers, so a matrix of them may be listed as int32, with a shorter last axis."""
        if self.format != "int32":
            return self
        return self._replace(shape=(*self.shape[:-1], self.shape[-1] * _INT4_PER_INT32), dtype="int4")


def formats_and_scale(
    inputs: Mapping[str, Operand], c: Operand, sizes: Mapping[str, Any]
) -> tuple[dict[str, Any], set[str]]:
    """Gives dtype, dtype_b, out_dtype and scale, and the names of those that only stand in for what ran."""
    a, b, scale = inputs["a"], inputs["b"], inputs.get("scale") or inputs.get("weight_scale")
    options = {"dtype": a.dtype, "dtype_b": b.dtype, "out_dtype": c.dtype or None}
    if "output_scale" in inputs:
        raise UnusableError("a weight-only matmul with a quantised output is not modelled")
    if scale is None or c.format == "int32":  # whose sums are written as they are
        return options, set()
    if "e8m0" in squash(scale.dtype):
        return options | {"dtype": _mx_format(a), "dtype_b": _mx_format(b)}, set()
    scales_per_matrix = prod(scale.shape) / sizes.get("groups", 1)
    in_blocks = scales_per_matrix > sizes["n"]
    if token_scale := inputs.get("token_scale"):
        in_blocks |= prod(token_scale.shape) > sizes["m"] * sizes.get("batch", 1)
    if in_blocks and a.format == b.format:
        raise UnusableError("scales for blocks of k are modelled only in the MX formats")
    if token_scale and (prod(token_scale.shape) > 1 or (sizes["m"] == 1 and a.format == "int8")):
        kind = "token"
    else:
        kind = "channel" if scales_per_matrix > 1 else "tensor"
    return options | {"scale": kind}, {"scale"} if in_blocks else set()


def _mx_format(operand: Operand) -> str:
    element = squash(operand.dtype).removeprefix("dt")
    if element not in _MX_FORMATS:
        raise UnusableError(f"{operand.dtype[:40]} beside MX scales is not modelled")
    return _MX_FORMATS[element]
