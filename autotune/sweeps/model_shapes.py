"""Turns a sweep's `model` into shapes: each layer's own problem, in each pass, at the m that the tokens bring to it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ascend_kernels.problem import Problem
from ascend_kernels.targets import ANY
from autotune.models.blocks import Layer
from autotune.models.layers import Model, read_model
from autotune.models.runtimes import RUNTIMES
from autotune.sweeps.job import Shape
from autotune.sweeps.m_ranges import MRange, holds, nearest_below, parse_m_ranges
from autotune.sweeps.scope import PlacedError, Scope, blaming, inside, keyed, path_in
from autotune.sweeps.stored_layouts import first_target_with_nz
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import one_of, whole_number

PASSES = ("forward", "dgrad", "wgrad")
DECODE_TOKENS = 256  # vLLM's usual limit on the sequences in a step
_KEYS = ("config", "tokens", "tp", "ep", "dp", "layers", "runtime", "passes", "decode_tokens")
_FORWARD_ONLY = {"bias": False, "bias_dtype": "none", "relu": False, "epilogue": "none"}


class ModelShapes:
    def __init__(self, data: Any, folder: Path):
        given = keyed(data, _KEYS, "model")
        for key in ("config", "tokens"):
            if key not in given:
                raise PlacedError(f"model: {key} is missing")
        with blaming("model.tokens"):
            self._tokens = parse_m_ranges(given["tokens"])
        with blaming("model"):
            tp, ep, self._dp = (whole_number(key, given.get(key, 1)) for key in ("tp", "ep", "dp"))
            if self._dp < 1:
                raise InputError(f"dp must be at least 1, not {self._dp}")
            self._decode_tokens = whole_number("decode_tokens", given.get("decode_tokens", DECODE_TOKENS))
            self._runtime = one_of("runtime", given["runtime"], RUNTIMES) if "runtime" in given else None
            self._passes = _passes(given.get("passes", "forward"))
            self._trains = self._passes != ["forward"]
            if self._runtime and self._trains:
                raise InputError(f"{self._runtime} runs only the forward pass; leave out runtime or passes")
            self._model = read_model(path_in(folder, given["config"]), tp, ep)
        self._layer_names = dict.fromkeys(each.layer for each in self._model.layers)
        self._own_options = keyed(given.get("layers", {}), self._layer_names, "model.layers")
        self._experts_alone = ep > 1  # otherwise each copy of the model has its own
        self.files = self._model.files
        self.name = _model_name(self._model, {"tp": tp, "ep": ep, "dp": self._dp})
        powers = (2**power for power in range(32) if holds(self._tokens, 2**power))
        self.token_counts = tuple(sorted({*powers, *(end for m_range in self._tokens for end in m_range)}))
        self._remarks: dict[str, dict[str, None]] = {}  # each sentence, with the layers that take the place of its {}
        if ep > tp and "dp" not in given:
            self._remark(f"Layers other than the experts get all tokens. If ranks share them, give dp: {ep // tp}.")

    @property
    def notes(self) -> list[str]:
        """What the user must know about the shapes that were made."""
        return [sentence.replace("{}", ", ".join(layers), 1) for sentence, layers in self._remarks.items()]

    def _remark(self, sentence: str, layer: Layer | None = None) -> None:
        self._remarks.setdefault(sentence, {}).update({layer.layer: None} if layer else {})

    def shapes(self, outer: Scope) -> Iterator[Shape]:
        """Gives the shapes of all layers. Blocks in which a layer has the same problem share one shape."""
        for name in self._layer_names:
            alike: dict[Any, Shape] = {}
            for layer in (each for each in self._model.layers if each.layer == name):
                for shape in self._of_layer(outer, layer):
                    earlier = alike.get(key := (shape.name, *shape.problem.to_dict().values()))
                    alike[key] = replace(shape, calls=layer.count + (earlier.calls or 0)) if earlier else shape
            yield from alike.values()

    def _of_layer(self, outer: Scope, layer: Layer) -> Iterator[Shape]:
        place = f"model.layers.{layer.layer}"
        grouped = _over(outer, {"groups": layer.groups})
        own, scopes = grouped.entered(self._own_options.get(layer.layer, {}), ("m",), place)
        if len(scopes) > 1:
            raise PlacedError(f"{place}: a layer takes one value of each option, not a list")
        if self._trains and scopes[0].values.get("allow_nz"):
            self._remark("Training changes the weights in every step, so allow_nz is ignored.")
            scopes = [_over(scopes[0], {"allow_nz": False})]
        with blaming(inside(place, "m")):
            m_ranges = parse_m_ranges(own["m"]) if "m" in own else self._m_ranges(layer)
        runs_at = {
            tokens: nearest_below(m_ranges, self._rows(layer, tokens))
            for tokens in self.token_counts
            if not layer.prefill_only or self._trains or -(-tokens // self._dp) > self._decode_tokens
        }
        sizes = {"m": max(high for _, high in m_ranges), "k": layer.k, "n": layer.n}
        scope = self._with_checkpoint(scopes[0], layer, sizes, place)
        if self._runtime:
            scope = self._as_served(scope, layer, sizes, place)
        problem, options = scope.checked(sizes, place)
        if options.target == ANY.name and "target" not in scopes[0].values:
            self._remark("Only the generic kernel runs {}, so there is no default to gain on, and no export.", layer)
        forward = Shape(layer.layer, problem, m_ranges, options, layer.count, runs_at, outer.variant)
        if "forward" in self._passes:
            yield forward
        if self._trains and layer.experts:
            self._remark("The backward passes of {} are left out, as they are grouped.", layer)
        elif self._trains:
            yield from self._backward(forward, _under(scopes[0], self._unquantised(scopes[0])), place)

    def _rows(self, layer: Layer, tokens: int) -> int:
        return layer.rows(tokens if layer.experts and self._experts_alone else -(-tokens // self._dp))

    def _m_ranges(self, layer: Layer) -> tuple[MRange, ...]:
        return tuple(sorted({(self._rows(layer, low), self._rows(layer, high)) for low, high in self._tokens}))

    def _with_checkpoint(self, scope: Scope, layer: Layer, sizes: Mapping[str, int], place: str) -> Scope:
        """Adds the layer's format and bias, where the sweep gives none."""
        if "dtype" in scope.values:
            tuned = _label(scope.problem(sizes, place))
            if layer.scheme and layer.scheme.dtype != tuned:
                self._remark(f"The checkpoint has {{}} in {layer.scheme}, but the sweep tunes {tuned}.", layer)
        elif self._model.lacking:
            lacking = f"The checkpoint has {' and '.join(self._model.lacking)}, for which autotune has no dtype"
            try:
                self._remark(f"{lacking}, so the sweep tunes {scope.problem(sizes, place).dtype}.")
            except PlacedError as error:
                raise PlacedError(f"{error}. {lacking}; give one") from None
        elif layer.scheme:
            scope = _under(scope, layer.scheme.options(self._model.activations))
        if not layer.bias or "bias" in scope.values:
            return scope
        biased = _under(scope, {"bias": True})
        if "target" in scope.values and not biased.accepts(sizes):
            self._remark(f"The bias of {{}} is left out, since {scope.values['target']} has no kernel with it.", layer)
            return scope
        return biased

    def _unquantised(self, scope: Scope) -> dict[str, str]:
        """Gradients have the format of the activations, however the checkpoint stores the weights."""
        decides = self._model.layers[0].scheme and not self._model.lacking
        return {"dtype": self._model.activations} if decides and "dtype" not in scope.values else {}

    def _as_served(self, scope: Scope, layer: Layer, sizes: Mapping[str, int], place: str) -> Scope:
        """Adds the transpose and the layout in which the server stores the weight, where the sweep gives none."""
        problem = scope.problem(sizes, place)
        if not (storage := RUNTIMES[str(self._runtime)].get((problem.dtype, problem.dtype_b, bool(layer.experts)))):
            unknown = f"How {self._runtime} stores {{}} in {_label(problem)} is not known"
            self._remark(f"{unknown}, so the usual transpose and layout are tuned.", layer)
            return scope
        scope, space = _under(scope, {"trans_b": storage.trans_b}), scope.values.get("space", {})
        if storage.layout == "nd" or "layout" in space:
            return scope
        target = first_target_with_nz(scope.problem(sizes, place)) or ANY.name
        return _under(_over(scope, {"space": {**space, "layout": ["nz"]}}), {"target": target})

    def _backward(self, forward: Shape, scope: Scope, place: str) -> Iterator[Shape]:
        """With Y = X W, dgrad is dY W' and wgrad is X' dY, or its transpose where W is stored [n,k]."""
        p, scope = forward.problem, _over(scope, _FORWARD_ONLY)
        if "dgrad" in self._passes:
            turned = _over(scope, {"trans_a": False, "trans_b": not p.trans_b})
            problem, options = turned.checked({"m": p.m, "k": p.n, "n": p.k}, place)
            yield replace(forward, name=f"{forward.name}.dgrad", problem=problem, options=options)
        if "wgrad" not in self._passes:
            return
        if any(low < high for low, high in forward.m_ranges):
            raise PlacedError("model.passes: wgrad sums over the tokens, so list their counts in place of a range")
        # Both operands are activations, which nobody can repack as NZ beforehand.
        plain = {"space": {**scope.values.get("space", {}), "layout": ["nd"]}}
        scope = _over(scope, {"trans_a": True, "trans_b": False, **plain})
        m, n = (p.n, p.k) if p.trans_b else (p.k, p.n)
        for rows, _ in forward.m_ranges:
            problem, options = scope.checked({"m": m, "k": rows, "n": n}, place)
            runs_at = {tokens: m for tokens, own in (forward.m_at_tokens or {}).items() if own == rows}
            name, m_ranges = f"{forward.name}.wgrad", ((m, m),)
            yield Shape(name, problem, m_ranges, options, forward.calls, runs_at, forward.variant)


def _model_name(model: Model, ranks: Mapping[str, int]) -> str:
    """Names it by its file, or by the folder of a config.json, as in "llama-3-8b (LlamaForCausalLM, tp 4)"."""
    file = model.files[0].absolute()
    details = [model.architecture, *(f"{name} {count}" for name, count in ranks.items() if count > 1)]
    return f"{file.parent.name if file.stem == 'config' else file.stem} ({', '.join(details)})"


def _passes(given: Any) -> list[str]:
    named = {one_of("pass", each, PASSES) for each in (given if isinstance(given, list | tuple) else [given])}
    if not named:
        raise InputError(f"passes is empty; choose from {', '.join(PASSES)}")
    return [each for each in PASSES if each in named]


def _under(scope: Scope, values: Mapping[str, Any]) -> Scope:
    """Adds options that come from the model, and that the sweep's own replace."""
    return _over(scope, {name: value for name, value in values.items() if name not in scope.values})


def _over(scope: Scope, values: Mapping[str, Any]) -> Scope:
    places = {name: f"model's {name}" for name in values}
    return replace(scope, values={**scope.values, **values}, places={**scope.places, **places})


def _label(problem: Problem) -> str:
    return "w8a16" if problem.weight_only else problem.dtype_label
