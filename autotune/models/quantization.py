"""Finds which scheme a checkpoint's files give each of its modules."""

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import translate
from pathlib import Path
from typing import Any

from autotune.models.schemes import Scheme, compressed_scheme, method_scheme, named_scheme
from hwmodel.support.errors import InputError
from hwmodel.support.files import MIB, read_json

MODELSLIM_FILE, MODELOPT_FILE = "quant_model_description.json", "hf_quant_config.json"
MAX_DESCRIPTION_BYTES = 256 * MIB  # it has some nine lines for each expert of each block
_EXCLUDING_KEYS = ("ignore", "ignored_layers", "modules_to_not_convert", "exclude_modules", "llm_int8_skip_modules")
_ROUTERS = ("router", "shared_gate")  # servers run them unquantised, listed or not

# From our name of a layer and the names that its module may have, to its scheme; None where it is not quantised.
SchemeOf = Callable[[str, Sequence[str]], Scheme | None]


def read_quantization(folder: Path, config: Any) -> tuple[SchemeOf | None, tuple[Path, ...]]:
    """Reads a `quantization_config`, or a file beside it. Also gives that file, if one was read."""
    if (path := folder / MODELSLIM_FILE).is_file():
        return _modelslim(_mapping(read_json(path, MAX_DESCRIPTION_BYTES), MODELSLIM_FILE)), (path,)
    if config:
        return _from_config(config if isinstance(config, dict) else {"quant_method": config}), ()
    if (path := folder / MODELOPT_FILE).is_file():
        data = _mapping(read_json(path, MAX_DESCRIPTION_BYTES), MODELOPT_FILE)
        settings = _mapping(data.get("quantization", data), f"quantization in {MODELOPT_FILE}")
        return _one_method(settings) if settings.get("quant_algo") else None, (path,)
    return None, ()


def _from_config(config: Mapping[str, Any]) -> SchemeOf:
    if any(key.endswith(".weight") for key in config):
        return _modelslim(config)
    return _compressed_tensors(config) if config.get("config_groups") else _one_method(config)


def _modelslim(description: Mapping[str, Any]) -> SchemeOf:
    """A module that the description lacks has the scheme of the model as a whole."""

    def scheme_of(layer: str, names: Sequence[str]) -> Scheme | None:
        stated = (description[key] for name in names for key in (f"{name}.weight", name) if key in description)
        usual = None if layer in (*_ROUTERS, "lm_head") else description.get("model_quant_type")
        scheme = next(stated, usual)
        return None if not scheme or str(scheme).strip().upper() == "FLOAT" else named_scheme(scheme)

    return scheme_of


def _compressed_tensors(config: Mapping[str, Any]) -> SchemeOf:
    is_ignored = _matcher(config, _EXCLUDING_KEYS)
    by_name, by_class = [], []
    for name, given in _mapping(config["config_groups"], "config_groups").items():
        group = _mapping(given, f"the group {name[:40]}")
        weights, inputs = (_mapping(group.get(key) or {}, key) for key in ("weights", "input_activations"))
        scheme = compressed_scheme(weights, inputs) if weights else None
        by_name.append((_matcher(group, ("targets",)), scheme))
        by_class += [scheme] if "Linear" in (_texts(group, "targets") or ["Linear"]) else []

    def scheme_of(layer: str, names: Sequence[str]) -> Scheme | None:
        if layer in _ROUTERS or is_ignored(names):
            return None
        return [*(scheme for is_target, scheme in by_name if is_target(names)), *by_class, None][0]

    return scheme_of


def _one_method(config: Mapping[str, Any]) -> SchemeOf:
    scheme, is_excluded = method_scheme(config), _matcher(config, _EXCLUDING_KEYS)
    has_head = config.get("lm_head") is True or "exclude_modules" in config  # ModelOpt lists all that it leaves out
    experts_only = config.get("quant_method") == "mxfp4"

    def scheme_of(layer: str, names: Sequence[str]) -> Scheme | None:
        is_covered = layer.startswith("experts_") if experts_only else has_head or layer != "lm_head"
        return scheme if is_covered and layer not in _ROUTERS and not is_excluded(names) else None

    return scheme_of


def _matcher(config: Mapping[str, Any], keys: Sequence[str]) -> Callable[[Sequence[str]], bool]:
    """Makes a test of whether the lists under these keys name a module: by `re:`, by `*`, or by parts of its path."""
    plain, patterns = set(), []
    for text in (text for key in keys for text in _texts(config, key)):
        try:
            if text.startswith("re:"):
                patterns.append(re.compile(text[3:]))
            elif "*" in text:
                patterns += [re.compile(translate(each)) for each in (text, f"{text}.*")]
            else:
                plain.add(text)
        except re.error as error:
            raise InputError(f"{text[:60]!r} is not a regular expression: {error}") from None

    def matches(name: str) -> bool:
        path = name.split(".")
        runs = (".".join(path[start:end]) for end in range(len(path) + 1) for start in range(end))
        return not plain.isdisjoint(runs) or any(pattern.match(name) for pattern in patterns)

    return lambda names: any(map(matches, names))


def _texts(config: Mapping[str, Any], key: str) -> list[str]:
    listed = config.get(key) or []
    if not isinstance(listed, list | str):
        raise InputError(f"{key} must be a list of module names")
    return [listed] if isinstance(listed, str) else [str(each) for each in listed]


def _mapping(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{what} must hold keys and values")
    return value
