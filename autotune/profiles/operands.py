"""The matmul behind an msprof row. Profiles give each operand's stored shape and type, but no transposes."""

import re
from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Any

from autotune.profiles.table import Row, UnusableError
from hwmodel.support.parsing import squash

Shape = tuple[int, ...]
_PLAIN_MATMUL = re.compile(r"(batch)?matmul(v\d)?")
_LINEAR_LAYER = {"trans_a": False, "trans_b": True}


def read_operands(row: Row, stated: Mapping[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """Problem options and B's `layout`, and the names of those that are assumed.

    Where a square operand leaves a transpose open, it is as `stated`, or else as in a linear layer.
    """
    if not _PLAIN_MATMUL.fullmatch(squash(row.get("type") or "matmul")):
        raise UnusableError(f"{row['type'][:40]} is not a plain MatMul or BatchMatMul")
    a, b, bias = map(_shape, _slots(row, "input_shapes"))
    c = _shape(_slots(row, "output_shapes")[0])
    dtype, dtype_b, bias_dtype = _slots(row, "input_types")
    if not (dtype and dtype_b):
        raise UnusableError("no data types")
    a_is_nz, b_is_nz, _ = ("nz" in squash(each) for each in _slots(row, "input_formats"))
    if a_is_nz:
        raise UnusableError("A is in the NZ format")
    if min(len(a), len(b) - 2 * b_is_nz, len(c)) < 2:
        raise UnusableError("a shape has fewer than two dimensions")
    readings = _readings(a, b, c, b_is_nz)
    if not readings:
        raise UnusableError("the input shapes do not multiply to the output shape")
    assumed = set()
    for name, usual in _LINEAR_LAYER.items():
        if len({reading[name] for reading in readings}) > 1:
            readings = [reading for reading in readings if reading[name] == stated.get(name, usual)]
            assumed |= {name} - stated.keys()
    options = readings[0] | _batching(a[:-2], b[: -4 if b_is_nz else -2], c[:-2])
    options |= {"dtype": dtype, "dtype_b": dtype_b, "out_dtype": _slots(row, "output_types")[0] or None}
    if row.get("hf32", "").upper() == "YES" and squash(dtype).removeprefix("dt") == "float":
        options |= {"dtype": "tf32", "dtype_b": "tf32"}
        assumed.add("dtype")
    if bias:
        options |= {"bias": True, "bias_dtype": bias_dtype or None}
    return options | ({"layout": "nz"} if b_is_nz else {}), assumed


def _slots(row: Row, column: str) -> list[str]:
    """The first three operands' entries; an absent one is empty."""
    return [slot.strip('" ') for slot in f"{row.get(column, '')};;".split(";")[:3]]


def _shape(text: str) -> Shape:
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


def _batching(a: Shape, b: Shape, c: Shape) -> dict[str, Any]:
    batch = prod(c)
    for broadcast, counts in {"none": (batch, batch), "a": (1, batch), "b": (batch, 1)}.items():
        if (prod(a), prod(b)) == counts:
            return {"batch": batch, "broadcast": broadcast}
    raise UnusableError("the batch sizes differ, and neither operand is shared by the whole batch")
