"""The formats of a problem's operands: the short names of quantised layers, and what a chip can multiply."""

from collections.abc import Mapping
from typing import Any

from hwmodel.chips.chip import Chip
from hwmodel.formats import FORMAT_SPELLINGS, FORMATS, format_name
from hwmodel.support.errors import InputError, unknown
from hwmodel.support.parsing import squash

# A scheme is a `dtype` that stands for several options. Only its scale and output may be given other values.
SCHEMES: dict[str, dict[str, str]] = {
    "w8a8": {"dtype": "int8", "dtype_b": "int8", "scale": "token", "out_dtype": "bf16"},
    "w8a16": {"dtype": "fp16", "dtype_b": "int8"},
    "w4a8": {"dtype": "int8", "dtype_b": "int4"},
    "mxa8w4": {"dtype": "mxfp8", "dtype_b": "mxfp4"},
}
_INSTEAD = {  # for formats that some chip lacks
    **dict.fromkeys(("mxfp8", "mxfp8_e5m2", "fp8", "fp8_e5m2", "hif8"), "for 8-bit layers use dtype w8a8"),
    **dict.fromkeys(("mxfp4", "int4"), "for 4-bit weights use dtype w4a8"),
}


def dtype_name(value: object) -> str:
    """Gives our name for a value of `dtype`, which is a format or a scheme."""
    if squash(value) in SCHEMES:
        return squash(value)
    if squash(value) not in FORMAT_SPELLINGS:
        raise unknown("dtype", value, [*FORMATS, *SCHEMES])
    return format_name(value)


def spelt_out(options: Mapping[str, Any]) -> dict[str, Any]:
    """Replaces a scheme in `dtype` by the options that it stands for, and drops options that are None."""
    given = {name: value for name, value in options.items() if value is not None}
    name = dtype_name(given["dtype"]) if "dtype" in given else None
    if name not in SCHEMES:
        return given
    scheme = SCHEMES[name]
    if format_name(given.get("dtype_b", scheme["dtype_b"]), "dtype_b") != scheme["dtype_b"]:
        raise InputError(f"dtype {name} has {scheme['dtype_b']} weights, so dtype_b cannot be {given['dtype_b']}")
    return scheme | given | {"dtype": scheme["dtype"]}


def scheme_or_dtype(options: Mapping[str, Any]) -> str:
    """Names the scheme that a problem's options spell out, or else the format of A."""
    for name, scheme in SCHEMES.items():
        if all(options[option] == value for option, value in scheme.items() if option != "out_dtype"):
            return name
    return options["dtype"]


def is_weight_only(dtype: str, dtype_b: str) -> bool:
    """Whether B alone holds integers. A scale then belongs to B, and is applied as B is widened."""
    return FORMATS[dtype_b].integer and not FORMATS[dtype].integer


def scales_on_vector_cores(chip: Chip, dtype: str, dtype_b: str, out_dtype: str, scale: str) -> bool:
    """Whether the sums need a scale that the write-out cannot apply."""
    if scale == "none" or is_weight_only(dtype, dtype_b):
        return False
    return scale == "token" or out_dtype not in chip.types[dtype].scaled_outputs


def checked_types(chip: Chip, given: Mapping[str, Any], *, bias: bool, scale: str) -> dict[str, Any]:
    """Gives the formats of A, B, C and the bias, with defaults filled in. Refuses those that the chip lacks."""

    def supported(option: str, allowed: list[str], context: str, advice: str = "") -> str:
        name = format_name(given.get(option, allowed[0]), option)
        if name not in allowed:
            offered = "; ".join(filter(None, (f"it supports {', '.join(dict.fromkeys(allowed))}", advice)))
            raise InputError(f"{chip.name} has no {option} {name}{context}; {offered}")
        return name

    given = {"dtype": "mxfp8", **given}
    dtype = supported("dtype", list(chip.types), "", _INSTEAD.get(format_name(given["dtype"]), ""))
    inputs, context = chip.types[dtype], f" for {dtype} inputs"
    dtype_b = supported("dtype_b", inputs.pairs_with + inputs.widens, context)
    weight_only = is_weight_only(dtype, dtype_b)
    if scale == "token" and not inputs.dequantised_outputs:
        quantised = ", ".join(name for name, each in chip.types.items() if each.dequantised_outputs)
        raise InputError(f"scale token is for inputs in {quantised}, not {dtype}; for int8 layers use dtype w8a8")
    if scale == "none" or weight_only:
        advice = "other outputs need scale token, channel or tensor" if FORMATS[dtype].integer else ""
        advice = "for bf16 use dtype bf16 with dtype_b int8" if weight_only and dtype == "fp16" else advice
        out_dtype = supported("out_dtype", inputs.outputs, context + " without a scale" * (scale == "none"), advice)
    else:
        outputs = (inputs.scaled_outputs if scale != "token" else []) + inputs.dequantised_outputs
        out_dtype = supported("out_dtype", outputs, f"{context} with a scale")
    biases = inputs.biases
    if scales_on_vector_cores(chip, dtype, dtype_b, out_dtype, scale):  # they add a floating-point bias after the scale
        biases = [out_dtype, "fp32", *biases] if scale == "token" else [*biases, out_dtype, "fp32"]
    if str(given.get("bias_dtype", "none")).lower() != "none":
        bias_dtype = supported("bias_dtype", biases, context)
    else:
        bias_dtype = biases[0] if bias else "none"
    formats = {"dtype": dtype, "dtype_b": dtype_b, "out_dtype": out_dtype}
    return formats | {"bias": bias_dtype != "none", "bias_dtype": bias_dtype}
