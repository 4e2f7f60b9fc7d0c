"""A model's linear layers on one rank, each with its bias and format, from a Hugging Face checkpoint's files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from autotune.models.blocks import Figures, Layer, lm_head
from autotune.models.families import MODEL_TYPES, Family, find_family
from autotune.models.quantization import SchemeOf, read_quantization
from autotune.models.schemes import Scheme, float_format
from hwmodel.support.errors import InputError
from hwmodel.support.files import MIB, read_json

MAX_CONFIG_BYTES = 64 * MIB  # ModelSlim may describe every expert in it
_TEXT_KEYS = ("text_config", "llm_config", "language_config")


@dataclass(frozen=True)
class Model:
    architecture: str
    layers: tuple[Layer, ...]  # a name is there once for each scheme that it has
    activations: str  # their format; bf16 unless the config says otherwise
    files: tuple[Path, ...]  # that it was read from

    @property
    def lacking(self) -> list[str]:
        """The checkpoint's formats for which we have no dtype."""
        return list(dict.fromkeys(each.scheme.lacking for each in self.layers if each.scheme and each.scheme.lacking))


def read_model(path: Path | str, tp: int = 1, ep: int = 1) -> Model:
    """Reads the layers of one rank. `path` is a config.json or the folder that holds it."""
    for name, ranks in (("tp", tp), ("ep", ep)):
        if ranks < 1:
            raise InputError(f"{name} must be at least 1, not {ranks}")
    if max(tp, ep) % min(tp, ep):
        raise InputError(f"one of tp {tp} and ep {ep} must divide the other")
    path = Path(path) / "config.json" if Path(path).is_dir() else Path(path)
    config = read_json(path, MAX_CONFIG_BYTES)
    try:
        return _model(path, config, tp, ep)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _model(path: Path, config: Any, tp: int, ep: int) -> Model:
    if not isinstance(config, dict) or not _name(config):
        raise InputError("no architectures or model_type; is it a Hugging Face config.json?")
    text = next((config[key] for key in _TEXT_KEYS if config.get(key)), config)
    if not isinstance(text, dict):
        raise InputError("text_config must hold keys and values")
    family = _family(config, text)
    given = {key: value for key, value in text.items() if value is not None}
    figures = Figures({**(family.nested_defaults if text is not config else {}), **family.defaults, **given}, tp, ep)
    layers = [*family.layers(figures), lm_head(figures)]
    if ep > 1 and not any(layer.experts for layer in layers):
        raise InputError(f"ep {ep} shares out experts, and this model has none")
    layers = [replace(layer, bias=family.has_bias(layer.layer, figures)) for layer in layers]

    stated = (float_format(each.get(key)) for each in (text, config) for key in ("dtype", "torch_dtype"))
    own_format = next(filter(None, stated), None)
    settings = config.get("quantization_config") or text.get("quantization_config") or config.get("compression_config")
    scheme_of, files = read_quantization(path.parent, settings)
    plain = Scheme(own_format or "bf16")
    if scheme_of:
        layers = [each for layer in layers for each in _by_scheme(layer, family, scheme_of, plain)]
    elif own_format:
        layers = [replace(layer, scheme=plain) for layer in layers]
    return Model(_name(config), tuple(layers), str(plain), (path, *files))


def _name(config: Mapping[str, Any]) -> str:
    """By `architectures` where there is one, since classifiers and draft models share their base's `model_type`."""
    named = config.get("architectures") or config.get("model_type") or ""
    return str(named[0] if isinstance(named, list) else named)


def _family(config: Mapping[str, Any], text: Mapping[str, Any]) -> Family:
    """A wrapper that we do not know has the family of the language model inside it."""
    names = [name := _name(config)]
    if text is not config and not name.endswith("Classification"):
        names += [_name(text), str(text.get("model_type"))]
    if family := next(filter(None, map(find_family, names)), None):
        return family
    kind = f" (model_type {str(text['model_type'])[:40]!r})" if text.get("model_type", name) != name else ""
    raise InputError(
        f"cannot derive the layers of {name[:80]!r}{kind}; list its shapes instead. "
        f"Supported: causal LMs of {', '.join(MODEL_TYPES)}"
    )


def _by_scheme(layer: Layer, family: Family, scheme_of: SchemeOf, plain: Scheme) -> Iterator[Layer]:
    """Gives the layer once for each scheme, with the blocks that have that scheme."""
    blocks: dict[Scheme, list[int]] = {}
    for block in layer.blocks:
        scheme = scheme_of(layer.layer, _spellings(family.module(layer.layer, block)))
        blocks.setdefault(scheme or plain, []).append(block)
    return (replace(layer, scheme=scheme, blocks=tuple(own)) for scheme, own in blocks.items())


def _spellings(module: str) -> list[str]:
    """A block's experts may be one tensor, and a wrapper puts its language model in one of two places."""
    names = [module]
    if "experts.0." in module:
        names.append(module.replace("experts.0.gate_proj", "experts.gate_up_proj").replace("experts.0.", "experts."))
    wrapped = (f"language_model.{name}" for name in names)
    return [*names, *wrapped, *(name.replace("model.", "model.language_model.", 1) for name in names)]
