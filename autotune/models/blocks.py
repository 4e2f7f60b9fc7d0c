"""The linear layers of each kind of attention and MLP, on one rank, as vLLM shards them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from autotune.models.schemes import Scheme
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import flag, whole_number

MAX_BLOCKS = 10_000
MAX_FIGURE = 2**24
VOCABULARY_STEP = 64


@dataclass(frozen=True)
class Layer:
    layer: str
    k: int
    n: int
    blocks: tuple[int, ...]  # the transformer blocks that have it
    experts: int = 0  # routed experts on all ranks; k and n are then one expert's
    experts_per_token: int = 0
    groups: int = 1  # experts on this rank
    prefill_only: bool = False
    bias: bool = False
    scheme: Scheme | None = None  # None if the checkpoint does not say

    @property
    def count(self) -> int:
        """Calls in one forward pass. All of a block's experts are one call."""
        return len(self.blocks)

    def rows(self, tokens: int) -> int:
        """Gives the m that this many tokens bring to the rank, on average and rounded up."""
        return -(-tokens * self.experts_per_token * self.groups // self.experts) if self.experts else tokens


class Figures:
    """The figures of one config, and their shares on one rank."""

    def __init__(self, values: Mapping[str, Any], tp: int, ep: int):
        self.values, self.tp, self.ep = values, tp, ep
        self.hidden = self.size("hidden_size", "n_embd")
        self.blocks = tuple(range(self.size("num_hidden_layers", "num_layers", "n_layer", high=MAX_BLOCKS)))
        self.heads = self.size("num_attention_heads", "n_head")

    def size(self, *keys: str, default: int | None = None, low: int = 1, high: int = MAX_FIGURE) -> int:
        """Gives the value of the first of these keys that the config has."""
        for key in keys:
            if key in self.values:
                size = whole_number(key, self.values[key])
                if not low <= size <= high:
                    raise InputError(f"{key} must be between {low} and {high}, not {size}")
                return size
        if default is None:
            raise InputError(f"{keys[0]} is missing")
        return default

    def is_on(self, key: str) -> bool:
        return flag(key, self.values.get(key, False))

    def listed(self, key: str) -> set[int]:
        """Gives the blocks that a key lists."""
        if not isinstance(listed := self.values.get(key, []), list):
            raise InputError(f"{key} must be a list of layer numbers")
        return {whole_number(key, block) for block in listed}

    def every(self, step: int) -> tuple[int, ...]:
        """Gives the last block of each `step`."""
        return self.blocks[step - 1 :: step]

    def others(self, blocks: Sequence[int]) -> tuple[int, ...]:
        return tuple(sorted(set(self.blocks) - set(blocks)))

    def shard(self, size: int, what: str, ranks: int | None = None) -> int:
        if size % (ranks or self.tp):
            raise InputError(f"tp {self.tp} does not divide {what} ({size})")
        return size // (ranks or self.tp)


def attention(f: Figures, blocks: tuple[int, ...], gated: bool = False) -> Iterator[Layer]:
    """A gate on the output doubles the query's width."""
    heads = f.shard(f.heads, "the attention heads")
    grouped = f.is_on("multi_query_attention")
    kv_heads = f.size("multi_query_group_num") if grouped else f.size("num_key_value_heads", default=f.heads)
    kv_heads = 1 if f.tp % kv_heads == 0 else f.shard(kv_heads, "the key-value heads")  # too few are replicated
    if "head_dim" not in f.values and f.hidden % f.heads:
        raise InputError(f"head_dim is missing, and {f.heads} heads do not divide the hidden size {f.hidden}")
    head = f.size("head_dim", default=f.hidden // f.heads)
    yield Layer("qkv", f.hidden, ((2 if gated else 1) * heads + 2 * kv_heads) * head, blocks)
    yield Layer("o", heads * head, f.hidden, blocks)


def latent_attention(f: Figures) -> Iterator[Layer]:
    heads = f.shard(f.heads, "the attention heads")
    q_rank, kv_rank = f.size("q_lora_rank", default=0), f.size("kv_lora_rank")
    plain, rotary, value = f.size("qk_nope_head_dim"), f.size("qk_rope_head_dim"), f.size("v_head_dim")
    if q_rank:
        yield Layer("qkv_a", f.hidden, q_rank + kv_rank + rotary, f.blocks)
        yield Layer("q_b", q_rank, heads * (plain + rotary), f.blocks)
    else:
        yield Layer("q", f.hidden, heads * (plain + rotary), f.blocks)
        yield Layer("kv_a", f.hidden, kv_rank + rotary, f.blocks)
    yield Layer("kv_b", kv_rank, heads * (plain + value), f.blocks, prefill_only=True)
    yield Layer("o", heads * value, f.hidden, f.blocks)


def indexer(f: Figures) -> Iterator[Layer]:
    """Sparse attention's choice of keys, which every rank works out in full."""
    heads, head = f.size("index_n_heads"), f.size("index_head_dim")
    yield Layer("indexer_q", f.size("q_lora_rank"), heads * head, f.blocks)
    yield Layer("indexer_k", f.hidden, head + heads, f.blocks)


def linear_attention(f: Figures, blocks: tuple[int, ...]) -> Iterator[Layer]:
    keys = f.shard(f.size("linear_num_key_heads"), "the linear key heads") * f.size("linear_key_head_dim")
    heads = f.shard(f.size("linear_num_value_heads"), "the linear value heads")
    values = heads * f.size("linear_value_head_dim")
    yield Layer("linear_qkvz", f.hidden, 2 * keys + 2 * values, blocks)
    yield Layer("linear_ba", f.hidden, 2 * heads, blocks)
    yield Layer("linear_out", values, f.hidden, blocks)


def gated_mlp(f: Figures, prefix: str, width: int, blocks: tuple[int, ...], ranks: int = 0) -> Iterator[Layer]:
    width = f.shard(width, f"the width of {prefix}gate_up", ranks)
    yield Layer(f"{prefix}gate_up", f.hidden, 2 * width, blocks)
    yield Layer(f"{prefix}down", width, f.hidden, blocks)


def dense_mlp(f: Figures, blocks: tuple[int, ...], width_key: str = "intermediate_size") -> Iterator[Layer]:
    if blocks:
        yield from gated_mlp(f, "", f.size(width_key, "ffn_hidden_size"), blocks)


def routed_experts(f: Figures, blocks: tuple[int, ...], width_key: str = "moe_intermediate_size") -> Iterator[Layer]:
    """Expert parallelism shares out whole experts. Only the ranks of tp beyond ep split an expert's width."""
    if not blocks:
        return
    experts = f.size("num_local_experts", "num_experts", "n_routed_experts")
    per_token = f.size("num_experts_per_tok", "experts_per_token", high=experts)
    if experts % f.ep:
        raise InputError(f"ep {f.ep} does not divide the experts ({experts})")
    yield Layer("router", f.hidden, experts, blocks)
    for layer in gated_mlp(f, "experts_", f.size(width_key), blocks, max(1, f.tp // f.ep)):
        yield replace(layer, experts=experts, experts_per_token=per_token, groups=experts // f.ep)


def lm_head(f: Figures) -> Layer:
    vocabulary = f.size("padded_vocab_size", "vocab_size")
    n = f.shard(vocabulary + -vocabulary % VOCABULARY_STEP, "the padded vocabulary")
    return Layer("lm_head", f.hidden, n, f.blocks[-1:])
