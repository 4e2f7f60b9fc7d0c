"""What a Hugging Face `quantization_config` means for a model's matmuls."""

from dataclasses import dataclass
from typing import Any

_DTYPES = {  # by the name of the method
    **dict.fromkeys(("fp8", "fbgemm_fp8"), "fp8"),
    **dict.fromkeys(("w8a8", "w8a8_int8", "w8a8_dynamic", "smoothquant"), "int8"),
    "mxfp8": "mxfp8",
    "mxfp4": "mxfp4",
}
_SCHEMES = {"int8": "int8", "int4": "int4", "float8": "fp8"}  # of compressed-tensors, by type and bits


@dataclass(frozen=True)
class Quantization:
    description: str
    dtype: str | None  # None where it is none of ours, as when only the weights are quantised

    def __str__(self) -> str:
        return f"{self.description} ({f'dtype {self.dtype}' if self.dtype else 'no dtype of autotune'})"


def read_quantization(config: Any) -> Quantization | None:
    if not config:
        return None
    settings = config if isinstance(config, dict) else {"quant_method": config}
    method = str(settings.get("quant_algo") or settings.get("quant_method") or "unnamed method").lower()[:40]
    words, dtype = [method], _DTYPES.get(method)
    if fmt := settings.get("fmt"):
        words.append(str(fmt))
        dtype = f"{dtype}_e5m2" if fmt == "e5m2" and dtype in ("fp8", "mxfp8") else dtype
    if bits := settings.get("bits"):
        words.append(f"with {bits}-bit weights")
    if isinstance(block := settings.get("weight_block_size"), list):
        words.append(f"in {'x'.join(map(str, block))} blocks")
    if isinstance(groups := settings.get("config_groups"), dict):
        pairs = sorted({(_scheme(each, "weights"), _scheme(each, "input_activations")) for each in groups.values()})
        words += [f"with {weights} weights and {inputs} inputs" for weights, inputs in pairs]
        schemes = {scheme for pair in pairs for scheme in pair}
        dtype = _SCHEMES.get(schemes.pop()) if len(schemes) == 1 else None
    return Quantization(" ".join(" ".join(words).split())[:120], dtype)


def _scheme(group: Any, operand: str) -> str:
    scheme = group.get(operand) if isinstance(group, dict) else None
    return f"{scheme.get('type')}{scheme.get('num_bits')}" if isinstance(scheme, dict) else "unquantised"
