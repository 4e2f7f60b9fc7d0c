"""The names and sizes of number formats."""

from dataclasses import dataclass

from hwmodel.support.errors import unknown
from hwmodel.support.parsing import squash

BLOCK_BYTES = 32  # L1 and L0 hold data in strips of this width
FRACTAL = 16  # rows of one cube operation
MX_GROUP = 32  # K values that share one scale
MX_PAIR = 64  # scales are addressed in pairs of groups


@dataclass(frozen=True)
class Format:
    name: str
    bits: int
    element: str  # how one value is encoded
    mx: bool = False  # whether E8M0 block scales come with it

    @property
    def c0(self) -> int:
        """Elements in one 32-byte block."""
        return BLOCK_BYTES * 8 // self.bits

    @property
    def integer(self) -> bool:
        return self.element.startswith("int")


FORMATS = {
    entry.name: entry
    for entry in (
        Format("mxfp8", 8, "e4m3", mx=True),
        Format("mxfp8_e5m2", 8, "e5m2", mx=True),
        Format("mxfp4", 4, "e2m1", mx=True),
        Format("bf16", 16, "bf16"),
        Format("fp16", 16, "fp16"),
        Format("fp32", 32, "fp32"),
        Format("tf32", 32, "fp32"),
        Format("fp8", 8, "e4m3"),
        Format("fp8_e5m2", 8, "e5m2"),
        Format("hif8", 8, "hif8"),
        Format("int8", 8, "int8"),
        Format("int4", 4, "int4"),
        Format("int32", 32, "int32"),
    )
}

_OTHER_SPELLINGS = {
    "mxfp8": ("mxfp8e4m3", "fp8ue8m0"),  # block scales that are powers of two repeat into MX scales
    "mxfp4": ("mxfp4e2m1",),
    "bf16": ("bfloat16",),
    "fp16": ("float16", "half"),
    "fp32": ("float32", "float"),
    "tf32": ("hf32",),
    "fp8": ("fp8e4m3", "fp8e4m3fn", "float8e4m3", "float8e4m3fn", "e4m3"),
    "fp8_e5m2": ("float8e5m2", "e5m2"),
    "hif8": ("hifloat8", "hifp8", "hf8"),
}
FORMAT_SPELLINGS = {
    prefix + spelling: name
    for name in FORMATS
    for spelling in (squash(name), *_OTHER_SPELLINGS.get(name, ()))
    for prefix in ("", "dt", "torch")
}


def format_name(value: object, kind: str = "dtype") -> str:
    """Our name for a format, from any usual spelling such as `DT_BF16`."""
    try:
        return FORMAT_SPELLINGS[squash(value)]
    except KeyError:
        raise unknown(kind, value, FORMATS) from None
