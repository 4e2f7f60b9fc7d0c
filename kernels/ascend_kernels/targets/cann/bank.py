"""The tuning bank's format: a file for each SoC and operator, with one JSON line for each key."""

import json
import struct
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from ascend_kernels.problem import Problem
from hwmodel.chips.chip import Chip
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import round_up

MATMUL, QUANT_MATMUL = "MatMulV3", "QuantBatchMatmulV3"
VARIABLE = "TUNE_BANK_PATH"

Key = dict[str, Any]  # a line's `info_dict`

_DTYPES = {"fp32": 0, "tf32": 0, "fp16": 1, "bf16": 1, "int8": 2, "int32": 3}
_ND, _NZ = 2, 29
_PACKED_KEY = struct.Struct("<11q4f6i7?6Q")
_KEY_FIELDS = (
    *("m", "k", "n"),
    *(f"batch_{operand}{axis}" for operand in "ab" for axis in range(1, 5)),
    *("l1_fused_num", "aub_double_num", "bub_double_num", "fused_double_operand_num"),
    *("a_dtype", "b_dtype", "out_dtype", "a_format", "b_format", "out_format"),
    *("trans_a_flag", "trans_b_flag", "bias_flag", "reserved_bool", "m_align_flag", "k_align_flag", "n_align_flag"),
    *(f"reserved_params{number}" for number in range(1, 7)),
)
_HASH_SEED, _GOLDEN_RATIO = 271828, 0x9E3779B9


def operator_of(p: Problem) -> str:
    return QUANT_MATMUL if p.format.integer else MATMUL


def bank_file(chip: Chip, operator: str) -> Path:
    """Gives the path of an operator's file within the folder that TUNE_BANK_PATH names."""
    return Path(chip.name, "unified_bank", f"{chip.name}_{chip.cores}_AiCore_{operator}_runtime_kb.json")


def key_of(p: Problem, nz: bool = False) -> Key:
    """Gives the key under which the operator looks a problem up. `nz` says that the weights have the NZ layout."""
    sizes = [round_up(getattr(p, name), _granule(p, name)) for name in "mkn"]
    quantised = operator_of(p) == QUANT_MATMUL
    values = (
        *sizes,
        *(1,) * 8,
        *(0.0, 1.0, 1.0, 0.0),
        *(_DTYPES[p.dtype], _DTYPES[p.dtype_b], _DTYPES[p.out_dtype], _ND, _NZ if nz else _ND, _ND),
        *(p.trans_a, p.trans_b, p.bias_dtype == "int32" if quantised else p.bias, p.scale in ("channel", "token")),
        *(size == getattr(p, name) for size, name in zip(sizes, "mkn", strict=True)),
        *(0,) * 6,
    )
    return dict(zip(_KEY_FIELDS, values, strict=True))


def sizes_sharing_key(p: Problem, name: str) -> range:
    """Gives the values of m, k or n that the bank cannot tell from this problem's."""
    size, granule = getattr(p, name), _granule(p, name)
    rounded = round_up(size, granule)
    return range(size, size + 1) if size == rounded else range(rounded - granule + 1, rounded)


def kinds_sharing_key(p: Problem) -> list[Problem]:
    """Gives the problems of these sizes that the bank cannot tell from this one, and this one."""
    if operator_of(p) == QUANT_MATMUL:
        scales = ("tensor",) if p.scale == "tensor" else ("channel", "token")
        biases = ("int32",) if p.bias_dtype == "int32" else ("none", "fp32")
        kinds = [
            replace(p, scale=scale, out_dtype=output, bias=bias != "none", bias_dtype=bias)
            for scale, output, bias in product(scales, ("fp16", "bf16"), biases)
        ]
    else:
        bias = "fp32" if p.bias else "none"  # the widest
        alike = [name for name, code in _DTYPES.items() if code == _DTYPES[p.dtype]]
        kinds = [
            replace(p, dtype=name, dtype_b=name, out_dtype="fp32" if p.out_dtype == "fp32" else name, bias_dtype=bias)
            for name in alike
        ]
    return kinds if p in kinds else [p, *kinds]


def key_id(key: Mapping[str, Any]) -> int:
    """Hashes a key as CANN's loader does. Raises KeyError or struct.error if it is no key."""
    packed = _PACKED_KEY.pack(*(key[name] for name in _KEY_FIELDS))
    whole_words, spare_bytes = divmod(len(packed), 4)
    last_word = int.from_bytes(packed[:spare_bytes], "little")  # the loader takes these from the start, not the end
    state = _HASH_SEED
    for word in (*struct.unpack_from(f"<{whole_words}I", packed), last_word):
        state ^= (word + _GOLDEN_RATIO + (state << 6) + (state >> 2)) % 2**32
    state ^= len(packed)
    return state ^ state >> 16


def bank_line(operator: str, key: Key, knowledge: Mapping[str, int]) -> str:
    entry = {"id": key_id(key), "info_dict": key, "knowledge": knowledge, "op": operator, "version": 0}
    return json.dumps(entry, separators=(",", ":"), sort_keys=True)


def _granule(p: Problem, name: str) -> int:
    return p.format.c0 if name == "k" else FRACTAL
