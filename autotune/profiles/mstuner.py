"""The problem and tiling behind a row of mstuner_catlass, which spells both out in the kernel's name."""

import re
from typing import Any

from autotune.profiles.table import Row, UnusableError
from hwmodel.chips.chip import Chip

_KERNEL_NAME = re.compile(
    r"catlass_gemm_(?P<type>\w+?)"
    r"_(?P<dtype>[a-z]+\d+)x(?P<a>\w+?)_(?P<dtype_b>[a-z]+\d+)x(?P<b>\w+?)_(?P<out_dtype>[a-z]+\d+)x(?P<c>\w+?)"
    r"_(?P<l1>\d+x\d+)x(?P<k_l1>\d+)_(?P<l0>\d+x\d+)x(?P<base_k>\d+)_swizzle(?P<band>\d+)x(?P<direction>[01])"
)
_MAX_NAME_LENGTH = 200
_BASIC_KERNELS = {"00_basic_matmul": "910b", "43_ascend950_basic_matmul": "950"}  # and the chips that they run on
_TRANS_A = {"RowMajor": False, "ColumnMajor": True}
_B_LAYOUTS = {"RowMajor": (False, "nd"), "ColumnMajor": (True, "nd"), "zN": (False, "nz"), "nZ": (True, "nz")}
KERNEL = {"target": "catlass", "kernel": "pingpong"}


def read_case(row: Row, chip: Chip) -> dict[str, Any]:
    """Problem options, and those config fields that do not take their neutral value."""
    name = _KERNEL_NAME.fullmatch(row["description"][:_MAX_NAME_LENGTH])
    if not name:
        raise UnusableError("the description is not a CATLASS kernel name")
    if name["type"] not in _BASIC_KERNELS:
        raise UnusableError(f"{name['type']} does more than the basic matmul")
    if _BASIC_KERNELS[name["type"]] != chip.family:
        raise UnusableError(f"{name['type']} does not run on {chip.name}")
    if name["a"] not in _TRANS_A or name["b"] not in _B_LAYOUTS or name["c"] != "RowMajor":
        raise UnusableError(f"the layouts {name['a']}, {name['b']}, {name['c']} are not modelled")
    if name["l1"] != name["l0"]:
        raise UnusableError("the L1 and L0 tiles differ in m or n")
    trans_b, layout = _B_LAYOUTS[name["b"]]
    base_m, base_n = name["l0"].split("x")
    return {
        **{size: row.get(size, "") for size in "mkn"},
        **{option: name[option] for option in ("dtype", "dtype_b", "out_dtype")},
        "trans_a": _TRANS_A[name["a"]],
        "trans_b": trans_b,
        "l2": "cold",  # it clears L2 before each run
        "order": f"swizzle_{'mn'[int(name['direction'])]}:{name['band']}",
        "base_m": base_m,
        "base_n": base_n,
        "base_k": name["base_k"],
        "k_l1_a": name["k_l1"],
        "layout": layout,
        "unit_flag": True,
    }
