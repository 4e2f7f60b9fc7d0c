"""The ways in which a checkpoint stores a layer, and the problem options that each amounts to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hwmodel.formats import MX_GROUP
from hwmodel.support.parsing import whole_number

_FLOATS = {"bfloat16": "bf16", "float16": "fp16", "half": "fp16", "float32": "fp32", "float": "fp32"}


@dataclass(frozen=True)
class Scheme:
    dtype: str | None  # None for a format that we lack
    scale: str = "none"
    lacking: str = ""  # the checkpoint's own words for such a format

    def options(self, activations: str) -> dict[str, str]:
        """Spells it out as problem options, in a model whose activations have this format."""
        assert self.dtype
        half = "fp16" if activations == "fp16" else "bf16"
        if self.dtype in _FLOATS.values():
            return {"dtype": self.dtype}
        if self.dtype == "w8a16":
            return {"dtype": half, "dtype_b": "int8", "scale": self.scale}
        return {"dtype": self.dtype, "scale": self.scale, "out_dtype": half}

    def __str__(self) -> str:
        return self.dtype or self.lacking


_W8A8, _W8A8_STATIC = Scheme("w8a8", "token"), Scheme("int8", "channel")
_NAMED = {  # by ModelSlim, by ModelOpt, and as a `quant_method`
    **dict.fromkeys(("w8a8_dynamic", "w8a8_mix", "w8a8_int8"), _W8A8),
    **dict.fromkeys(("w8a8", "w8a8s", "w8a8_sq_per_channel", "smoothquant"), _W8A8_STATIC),
    **dict.fromkeys(("w4a4_dynamic", "w4a4_flatquant_dynamic"), Scheme("int4", "token")),
    **dict.fromkeys(("w8a8fp8_dynamic", "fp8_per_channel_per_token", "fbgemm_fp8"), Scheme("fp8", "token")),
    **dict.fromkeys(("w8a8_mxfp8", "mxfp8"), Scheme("mxfp8")),
    "w8a16": Scheme("w8a16", "channel"),
    "w4a8_dynamic": Scheme("w4a8", "token"),
    "w4a4_mxfp4": Scheme("mxfp4"),
    "w4a8_mxfp": Scheme("mxa8w4"),
    "fp8": Scheme("fp8", "tensor"),
}
_MX = {("float8", "float8"): "mxfp8", ("float4", "float4"): "mxfp4", ("float4", "float8"): "mxa8w4"}  # weights, inputs
_SCALED = {
    **{("int8", "int8"): "int8", ("int4", "int8"): "w4a8", ("int4", "int4"): "int4"},
    **{("float8", "float8"): "fp8", ("int8", "unquantised"): "w8a16"},
}


def float_format(torch_dtype: Any) -> str | None:
    return _FLOATS.get(str(torch_dtype).lower().removeprefix("torch."))


def lacking(words: str) -> Scheme:
    return Scheme(None, lacking=" ".join(words.split())[:120])


def named_scheme(name: Any) -> Scheme:
    return _NAMED.get(str(name).strip().lower()) or lacking(str(name))


def method_scheme(settings: Mapping[str, Any]) -> Scheme:
    """Reads a `quantization_config` that has one method for all its layers."""
    method = str(settings.get("quant_algo") or settings.get("quant_method") or "an unnamed method").lower()
    variant = "_e5m2" if settings.get("fmt") == "e5m2" else ""
    if isinstance(block := settings.get("weight_block_size"), list) and method != "mxfp8":
        if method == "fp8" and str(settings.get("scale_fmt")).lower() == "ue8m0":  # powers of two repeat as MX scales
            return Scheme(f"mxfp8{variant}")
        return lacking(f"{method} in {'x'.join(map(str, block))} blocks")
    if bits := settings.get("bits"):
        by_channel = bits == 8 and settings.get("group_size") == -1
        return _NAMED["w8a16"] if by_channel else lacking(f"{method} with {bits}-bit weights")
    if method == "mxfp4":
        return lacking("mxfp4 weights with unquantised inputs")
    scheme = named_scheme(method)
    return Scheme(f"{scheme.dtype}{variant}", scheme.scale) if scheme.dtype in ("fp8", "mxfp8") else scheme


def compressed_scheme(weights: Mapping[str, Any], inputs: Mapping[str, Any]) -> Scheme:
    """Reads one of compressed-tensors' `config_groups`."""
    stored, fed = _elements(weights), _elements(inputs)
    strategy, scale_dtype = str(weights.get("strategy") or "tensor"), str(weights.get("scale_dtype"))
    powers_of_two = "uint8" in scale_dtype or "e8m0" in scale_dtype
    is_mx = weights.get("group_size") == inputs.get("group_size") == MX_GROUP and scale_dtype == "None"
    if (is_mx or powers_of_two) and (stored, fed) in _MX:
        return Scheme(_MX[stored, fed])
    if strategy in ("tensor", "channel") and not inputs.get("group_size") and (stored, fed) in _SCALED:
        scheme = Scheme(_SCALED[stored, fed], "token" if inputs.get("strategy") == "token" else strategy)
        return _W8A8 if scheme == Scheme("int8", "token") else scheme
    return lacking(f"{stored} weights scaled by {strategy}, with {fed} inputs")


def _elements(operand: Mapping[str, Any]) -> str:
    """Names an operand's type and width, as in int8. What is left out has compressed-tensors' default."""
    if not operand:
        return "unquantised"
    return f"{str(operand.get('type', 'int')).lower()}{whole_number('num_bits', operand.get('num_bits', 8))}"
