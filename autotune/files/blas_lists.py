"""Shape lists of BLAS tuners, which are column-major: rocBLAS's and hipBLASLt's columns, and PyTorch's TunableOp."""

import re
from pathlib import Path

import pandas as pd

from hwmodel.support.errors import InputError
from hwmodel.support.parsing import squash

BLAS_HEADERS = {name: name for name in ("transA", "transB", "d_type")}  # squashed, they would pass for ours
_ONLY_IN_BLAS = {"atype", "btype", "batchcount", "computetype", "lda", "ldb"}
_LETTERS = {"n": "0", "t": "1", "c": "1"}  # a real matrix's conjugate transpose is its transpose
_DTYPES = {
    **{"f16": "fp16", "f32": "fp32", "xf32": "tf32", "f8": "fp8", "bf8": "fp8_e5m2"},
    **{"i8": "int8", "i32": "int32"},
}
_SWAPPED = {"m": "n", "trans_a": "trans_b", "dtype": "dtype_b"}

_TUNABLEOP_START = re.compile(r'^[ "]*\w*TunableOp_', re.MULTILINE)
_TUNABLEOP_HEAD = 8192  # characters, within which the lines about versions end
_TYPE = r"Float8_[a-z0-9]+|[A-Za-z0-9]+"
_TUNABLEOP = re.compile(
    rf"(?P<op>Gemm|GemmAndBias|GemmStridedBatched|ScaledGemm)TunableOp_(?P<dtype>{_TYPE})"
    rf"(_(?P<dtype_b>{_TYPE})_(?P<out_dtype>{_TYPE}))?_[NT]{{2}}"
    r"\W+(?P<trans_a>[nt])(?P<trans_b>[nt])_(?P<m>\d+)_(?P<n>\d+)_(?P<k>\d+)(_B_(?P<batch>\d+))?(_ld(_\d+){3})?"
    r"(_rw_(?P<rowwise>[01]))?(_bias_(?P<bias_dtype>\w+))?(\W|$)"
)


def our_dtype(cell: str) -> str:
    """Turns a BLAS type such as `bf16_r` into a spelling that we know, and leaves any other as it is."""
    name = cell.strip().lower().removesuffix("_r")
    return _DTYPES.get(name, name if name == "bf16" else cell.strip())


def is_column_major(frame: pd.DataFrame, path: Path | str) -> bool:
    """Whether the transposes are BLAS's letters, in a list with BLAS's other columns."""
    transposes = [name for name in frame if squash(name) in ("transa", "transb")]
    letters = {cell.strip().lower() for name in transposes for cell in frame[name].unique()} - {""}
    if not letters or not letters <= _LETTERS.keys():
        return False
    if _ONLY_IN_BLAS & set(map(squash, frame)):
        return True
    if "transA" in frame and "base_m" not in frame:
        raise InputError(
            f"{path}: transA and transB hold N and T, as in BLAS, whose matrices are column-major, but nothing else "
            "says so; for such a list add a column batch_count, and for a row-major one write 0 and 1"
        )
    return False


def row_major(frame: pd.DataFrame) -> pd.DataFrame:
    """A column-major C = A x B is, byte for byte, the row-major product of B and A."""
    flags = {
        name: [_LETTERS[cell.lower() or "n"] for cell in frame[name]] if name in frame else "0"
        for name in ("trans_a", "trans_b")
    }
    frame = frame.assign(**flags)
    pairs = [pair for pair in _SWAPPED.items() if set(pair) <= set(frame)]
    swapped = {one: frame[other] for pair in pairs for one, other in (pair, pair[::-1])}
    if "dtype" in swapped:  # an empty type of B is A's
        swapped["dtype"] = swapped["dtype"].where(swapped["dtype"] != "", frame["dtype"])
    return frame.assign(**swapped).astype(object)


def is_tunableop(text: str) -> bool:
    return bool(_TUNABLEOP_START.search(text, 0, _TUNABLEOP_HEAD))


def read_tunableop(text: str, path: Path | str) -> pd.DataFrame:
    """The problems of a TunableOp file, tuned or untuned, by line. They are still column-major."""
    rows = {}
    for number, line in enumerate(text.split("\n"), 1):
        if "TunableOp_" not in line:  # such as the versions under which it was tuned
            continue
        if not (found := _TUNABLEOP.search(line[:500])):
            raise InputError(f"{path}, line {number}: not a TunableOp matmul that autotune reads: {line[:80]!r}")
        row = found.groupdict("")
        operator, rowwise, bias_dtype = row.pop("op"), row.pop("rowwise"), row.pop("bias_dtype")
        row["bias"] = "1" if operator == "GemmAndBias" or bias_dtype not in ("", "None") else ""
        row["scale"] = "" if operator != "ScaledGemm" else "token" if rowwise == "1" else "tensor"
        rows[number] = row
    frame = pd.DataFrame.from_dict(rows, orient="index", dtype=object)
    return frame.loc[:, (frame != "").any()]
