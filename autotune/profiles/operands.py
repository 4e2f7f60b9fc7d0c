"""The matmul behind an msprof row. Profiles give each operand's stored shape and type, but no transposes or tiling."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from autotune.profiles.quantization import Operand, Shape, formats_and_scale
from autotune.profiles.table import Row, UnusableError
from hwmodel.support.parsing import squash

# The inputs of each operator, in the order in which a profile lists them, by a pattern of its squashed type.
_INPUTS = {
    r"(batch)?matmul(v\d)?": ("a", "b", "bias"),
    r"quantbatchmatmul(v3)?": ("a", "b", "scale", "offset", "bias", "token_scale"),
    r"weightquantbatchmatmul(v2)?": ("a", "b", "weight_scale", "weight_offset", "output_scale", "offset", "bias"),
    r"groupedmatmul": ("a", "b", "bias", "scale", "offset", "weight_scale", "weight_offset", "groups", "token_scale"),
}
_TRANSPOSES_IN_NAME = re.compile(r"_(true|false)_(true|false)(?:_|$)", re.IGNORECASE)


def read_operands(row: Row, stated: Mapping[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """Problem options and B's `layout`, and the names of those that are assumed.

    Where a square operand leaves a transpose open, the kernel's name decides, then `stated`, then the operator's habit.
    """
    roles = _roles(row)
    inputs, c = _operands(row, "input", roles), _operands(row, "output", ("c",)).get("c")
    if c is None or not {"a", "b"} <= inputs.keys():
        raise UnusableError("a shape has fewer than two dimensions")
    a, b = inputs["a"], inputs["b"] = inputs["a"].unpacked(), inputs["b"].unpacked()
    if not (a.dtype and b.dtype):
        raise UnusableError("no data types")
    if a.is_nz:
        raise UnusableError("A is in the NZ format")
    if min(len(a.shape), len(b.shape) - 2 * b.is_nz, len(c.shape)) < 2:
        raise UnusableError("a shape has fewer than two dimensions")
    is_grouped = "groups" in roles
    usual = {"trans_a": False, "trans_b": not is_grouped}  # a linear layer's weight is [n,k], and experts' are [G,k,n]
    options, assumed = _chosen(
        _readings(a.shape, b.shape, c.shape, b.is_nz), {**stated, **named_transposes(row)}, usual
    )
    leading = a.shape[:-2], b.shape[: -4 if b.is_nz else -2], c.shape[:-2]
    options |= _grouping(*leading) if is_grouped else _batching(*leading)
    if is_grouped:
        assumed |= {"m", "routing"}  # a profile shows the rows that were allocated, and not how many each group got
    formats, stand_ins = formats_and_scale(inputs, c, options)
    options, assumed = options | formats, assumed | stand_ins
    if row.get("hf32", "").upper() == "YES" and a.format == "fp32":
        options |= {"dtype": "tf32", "dtype_b": "tf32"}
        assumed.add("dtype")
    if "bias" in inputs:
        options |= {"bias": True, "bias_dtype": inputs["bias"].dtype or None}
    return options | ({"layout": "nz"} if b.is_nz else {}), assumed


def named_transposes(row: Row) -> dict[str, bool]:
    """The transposes that a kernel's name states, as in MatMulV2_ND_ND_FP16_FP16_false_true_all."""
    found = _TRANSPOSES_IN_NAME.search(row["name"])
    return {"trans_a": found[1].lower() == "true", "trans_b": found[2].lower() == "true"} if found else {}


def _roles(row: Row) -> tuple[str, ...]:
    for pattern, roles in _INPUTS.items():
        if re.fullmatch(pattern, squash(row.get("type") or "matmul")):
            return roles
    raise UnusableError(f"{row['type'][:40]} is not an operator that import reads")


def _operands(row: Row, side: str, roles: Sequence[str]) -> dict[str, Operand]:
    """The inputs or outputs that are there. An absent one has an empty slot, or none if no later one follows."""
    shapes, dtypes, formats = (
        [slot.strip('" ') for slot in (row.get(f"{side}_{column}", "") + ";" * len(roles)).split(";")]
        for column in ("shapes", "types", "formats")
    )
    return {
        role: Operand(_shape(shape), dtype, "nz" in squash(format))
        for role, shape, dtype, format in zip(roles, shapes, dtypes, formats, strict=False)
        if shape and (shape != "0" or role in ("a", "b", "c"))  # an empty tensor also stands for an absent one
    }


def _chosen(
    readings: list[dict[str, Any]], known: Mapping[str, Any], usual: Mapping[str, bool]
) -> tuple[dict[str, Any], set[str]]:
    """The reading with the known, or else the usual, transposes, and the names of those that are only usual."""
    if not readings:
        raise UnusableError("the input shapes do not multiply to the output shape")
    assumed = set()
    for name in usual:
        if len({reading[name] for reading in readings}) > 1:
            readings = [reading for reading in readings if reading[name] == known.get(name, usual[name])]
            assumed |= {name} - known.keys()
    return readings[0], assumed


def _shape(text: str) -> Shape:
    text = text.replace(".", ",")  # in a file with semicolons, a shape such as 64,128 is taken for a decimal number
    if not re.fullmatch(r"([1-9][0-9]{0,17}(, *[1-9][0-9]{0,17}){0,9})?", text):
        raise UnusableError("a shape is empty, dynamic or unreadable")
    return tuple(map(int, text.split(","))) if text else ()


def _readings(a: Shape, b: Shape, c: Shape, b_is_nz: bool) -> list[dict[str, Any]]:
    """Every choice of transposes under which A times B has C's shape."""
    m, n = c[-2:]
    readings = []
    for trans_a, trans_b in product((False, True), repeat=2):
        a_rows, k = (a[-1], a[-2]) if trans_a else a[-2:]
        rows, columns = (n, k) if trans_b else (k, n)
        b_fits = b[-4:-2] == (-(-columns // b[-1]), -(-rows // b[-2])) if b_is_nz else b[-2:] == (rows, columns)
        if a_rows == m and b_fits:
            readings.append({"m": m, "k": k, "n": n, "trans_a": trans_a, "trans_b": trans_b})
    return readings


def _grouping(a: Shape, b: Shape, c: Shape) -> dict[str, Any]:
    if a or c or len(b) != 1:
        raise UnusableError("a GroupedMatmul is read only where one tensor of weights shares the rows of one input")
    return {"groups": b[0]}


def _batching(a: Shape, b: Shape, c: Shape) -> dict[str, Any]:
    batch = prod(c)
    for broadcast, counts in {"none": (batch, batch), "a": (1, batch), "b": (batch, 1)}.items():
        if (prod(a), prod(b)) == counts:
            return {"batch": batch, "broadcast": broadcast}
    raise UnusableError("the batch sizes differ, and neither operand is shared by the whole batch")
