"""The searches that are raced: layers of real models, at token counts from 1 to 8192, for each kind of kernel."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from autotune.models.layers import read_model
from autotune.tuning.search import Search, split_options

REPORTED_SEED = 2027
MOST_TOKENS = 8192

_MODELS = sorted((Path(__file__).parents[2] / "configs" / "models").glob("*.json"))
_TENSOR_RANKS, _EXPERT_RANKS = (1, 2, 4, 8), 16
_DENSE: tuple[dict[str, str], ...] = (
    {"chip": "950pr", "dtype": "mxfp8"},
    {"chip": "950pr", "dtype": "bf16"},
    {"chip": "910b3", "dtype": "bf16", "target": "catlass"},
    {"chip": "910b3", "dtype": "bf16", "target": "cann"},
    {"chip": "910b3", "dtype": "w8a8"},
    {"chip": "910b3", "dtype": "w8a16"},
)
_GROUPED = (_DENSE[0], _DENSE[2], _DENSE[4])
_KINDS = (*((each, False) for each in _DENSE), *((each, True) for each in _GROUPED))


def draw_shapes(seed: int, count: int) -> Iterator[dict[str, Any]]:
    """Yields a search's keywords. The kinds take turns, and the token counts cover their range in even ratios."""
    rng = np.random.default_rng(seed)
    token_counts = MOST_TOKENS ** ((rng.permutation(count) + rng.random(count)) / count)
    for index, tokens in enumerate(token_counts.round().astype(int).tolist()):
        options, is_grouped = _KINDS[index % len(_KINDS)]
        ranks = {"ep": _EXPERT_RANKS} if is_grouped else {"tp": int(rng.choice(_TENSOR_RANKS))}
        paths = [path for path in _MODELS if not is_grouped or any(each.experts for each in read_model(path).layers)]
        layers = read_model(paths[rng.integers(len(paths))], **ranks).layers
        layers = [each for each in layers if bool(each.experts) == is_grouped and each.layer != "lm_head"]
        layer = layers[rng.integers(len(layers))]
        shape = options | {"m": layer.rows(tokens), "k": layer.k, "n": layer.n}
        if is_grouped:  # a device runs one routing at a time
            shape["group_rows"] = rng.multinomial(shape["m"], np.full(layer.groups, 1 / layer.groups)).tolist()
        yield shape


def search_of(shape: dict[str, Any], **options: Any) -> Search:
    """NZ weights are left out, since they are not recommended unless the user asks."""
    return Search(*split_options(shape | {"space": {"layout": ["nd"]}} | options))
