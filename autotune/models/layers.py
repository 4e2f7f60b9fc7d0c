"""A model's linear layers on one tensor-parallel rank, as vLLM shards them, from its Hugging Face config.json."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autotune.models.quantization_config import Quantization, read_quantization
from hwmodel.support.errors import InputError
from hwmodel.support.files import MIB, read_json
from hwmodel.support.parsing import flag, whole_number

MAX_CONFIG_BYTES = 16 * MIB
MAX_BLOCKS = 10_000
MAX_FIGURE = 2**24
VOCABULARY_STEP = 64


@dataclass(frozen=True)
class Layer:
    layer: str
    k: int
    n: int
    count: int  # calls in one forward pass; a grouped call of all experts counts once
    experts: int = 0  # k and n are then one expert's
    experts_per_token: int = 0


@dataclass(frozen=True)
class Model:
    architecture: str
    layers: tuple[Layer, ...]
    quantization: Quantization | None


class _Figures:
    """The figures of one config, and their shares on one rank."""

    def __init__(self, values: Mapping[str, Any], tp: int):
        self.values, self.tp = values, tp
        self.hidden = self.size("hidden_size", "n_embd")
        self.blocks = self.size("num_hidden_layers", "num_layers", "n_layer", high=MAX_BLOCKS)
        self.heads = self.size("num_attention_heads", "n_head")

    def size(self, *keys: str, default: int | None = None, low: int = 1, high: int = MAX_FIGURE) -> int:
        """The value of the first of these keys that the config has."""
        for key in keys:
            if key in self.values:
                size = whole_number(key, self.values[key])
                if not low <= size <= high:
                    raise InputError(f"{key} must be between {low} and {high}, not {size}")
                return size
        if default is None:
            raise InputError(f"{keys[0]} is missing")
        return default

    def shard(self, size: int, what: str) -> int:
        if size % self.tp:
            raise InputError(f"tp {self.tp} does not divide {what} ({size})")
        return size // self.tp


def _attention(f: _Figures) -> Iterator[Layer]:
    heads = f.shard(f.heads, "the attention heads")
    grouped = flag("multi_query_attention", f.values.get("multi_query_attention", False))
    kv_heads = f.size("multi_query_group_num") if grouped else f.size("num_key_value_heads", default=f.heads)
    kv_heads = 1 if f.tp % kv_heads == 0 else f.shard(kv_heads, "the key-value heads")  # too few are replicated
    if "head_dim" not in f.values and f.hidden % f.heads:
        raise InputError(f"head_dim is missing, and {f.heads} heads do not divide the hidden size {f.hidden}")
    head = f.size("head_dim", default=f.hidden // f.heads)
    yield Layer("qkv", f.hidden, (heads + 2 * kv_heads) * head, f.blocks)
    yield Layer("o", heads * head, f.hidden, f.blocks)


def _latent_attention(f: _Figures) -> Iterator[Layer]:
    heads = f.shard(f.heads, "the attention heads")
    q_rank, kv_rank = f.size("q_lora_rank", default=0), f.size("kv_lora_rank")
    plain, rotary, value = f.size("qk_nope_head_dim"), f.size("qk_rope_head_dim"), f.size("v_head_dim")
    if q_rank:
        yield Layer("qkv_a", f.hidden, q_rank + kv_rank + rotary, f.blocks)
        yield Layer("q_b", q_rank, heads * (plain + rotary), f.blocks)
    else:
        yield Layer("q", f.hidden, heads * (plain + rotary), f.blocks)
        yield Layer("kv_a", f.hidden, kv_rank + rotary, f.blocks)
    yield Layer("kv_b", kv_rank, heads * (plain + value), f.blocks)
    yield Layer("o", heads * value, f.hidden, f.blocks)


def _gated_mlp(f: _Figures, prefix: str, width: int, count: int, **routing: int) -> Iterator[Layer]:
    width = f.shard(width, f"the width of {prefix}gate_up")
    yield Layer(f"{prefix}gate_up", f.hidden, 2 * width, count, **routing)
    yield Layer(f"{prefix}down", width, f.hidden, count, **routing)


def _mlps(f: _Figures, moe_blocks: int = 0, expert_width_key: str = "moe_intermediate_size") -> Iterator[Layer]:
    if moe_blocks < f.blocks:
        yield from _gated_mlp(f, "", f.size("intermediate_size", "ffn_hidden_size"), f.blocks - moe_blocks)
    if moe_blocks:
        experts = f.size("num_local_experts", "num_experts", "n_routed_experts")
        routing = {"experts": experts, "experts_per_token": f.size("num_experts_per_tok", high=experts)}
        yield Layer("router", f.hidden, experts, moe_blocks)
        yield from _gated_mlp(f, "experts_", f.size(expert_width_key), moe_blocks, **routing)


def _dense(f: _Figures) -> Iterator[Layer]:
    yield from _attention(f)
    yield from _mlps(f)


def _gpt2(f: _Figures) -> Iterator[Layer]:
    if f.values.get("add_cross_attention"):
        raise InputError("GPT-2 with add_cross_attention is not supported")
    yield from _attention(f)
    width = f.shard(f.size("n_inner", default=4 * f.hidden), "the width of up")
    yield Layer("up", f.hidden, width, f.blocks)
    yield Layer("down", width, f.hidden, f.blocks)


def _mixtral(f: _Figures) -> Iterator[Layer]:
    yield from _attention(f)
    yield from _mlps(f, f.blocks, "intermediate_size")


def _qwen3_moe(f: _Figures) -> Iterator[Layer]:
    listed, step = f.values.get("mlp_only_layers", []), f.size("decoder_sparse_step", default=1)
    if not isinstance(listed, list):
        raise InputError("mlp_only_layers must be a list of layer numbers")
    dense = {whole_number("mlp_only_layers", block) for block in listed}
    yield from _attention(f)
    yield from _mlps(f, sum(block not in dense and (block + 1) % step == 0 for block in range(f.blocks)))


def _deepseek(f: _Figures) -> Iterator[Layer]:
    first, step = f.size("first_k_dense_replace", low=0), f.size("moe_layer_freq", default=1)
    moe_blocks = sum(block % step == 0 for block in range(first, f.blocks))
    yield from _latent_attention(f)
    yield from _mlps(f, moe_blocks)
    if moe_blocks and (shared := f.size("n_shared_experts", default=0, low=0)):
        yield from _gated_mlp(f, "shared_", shared * f.size("moe_intermediate_size"), moe_blocks)


def _lm_head(f: _Figures) -> Layer:
    vocabulary = f.size("padded_vocab_size", "vocab_size")
    return Layer("lm_head", f.hidden, f.shard(vocabulary + -vocabulary % VOCABULARY_STEP, "the padded vocabulary"), 1)


@dataclass(frozen=True)
class _Family:
    model_type: str
    blocks: Callable[[_Figures], Iterator[Layer]]
    defaults: Mapping[str, int] = field(default_factory=dict)  # of the config class; saved files may leave these out


_GEMMA3_DEFAULTS = {"vocab_size": 262208, "head_dim": 256, "num_attention_heads": 8, "num_key_value_heads": 4}
ARCHITECTURES = {
    "LlamaForCausalLM": _Family("llama", _dense),
    "MistralForCausalLM": _Family("mistral", _dense),
    "Phi3ForCausalLM": _Family("phi3", _dense),
    "Qwen2ForCausalLM": _Family("qwen2", _dense),
    "Qwen3ForCausalLM": _Family("qwen3", _dense, {"head_dim": 128}),
    "GemmaForCausalLM": _Family("gemma", _dense, {"head_dim": 256}),
    "Gemma2ForCausalLM": _Family("gemma2", _dense, {"head_dim": 256}),
    "Gemma3ForCausalLM": _Family("gemma3_text", _dense, _GEMMA3_DEFAULTS),
    "Gemma3ForConditionalGeneration": _Family("gemma3", _dense, _GEMMA3_DEFAULTS),
    "ChatGLMModel": _Family("chatglm", _dense),
    "ChatGLMForConditionalGeneration": _Family("chatglm", _dense),
    "GlmForCausalLM": _Family("glm", _dense),
    "Glm4ForCausalLM": _Family("glm4", _dense),
    "GPT2LMHeadModel": _Family("gpt2", _gpt2),
    "MixtralForCausalLM": _Family("mixtral", _mixtral),
    "Qwen3MoeForCausalLM": _Family("qwen3_moe", _qwen3_moe),
    "DeepseekV2ForCausalLM": _Family("deepseek_v2", _deepseek),
    "DeepseekV3ForCausalLM": _Family("deepseek_v3", _deepseek),
}


def read_model(path: Path | str, tp: int = 1) -> Model:
    """The layers of one of `tp` ranks. `path` is a config.json or the folder that holds it."""
    if tp < 1:
        raise InputError(f"tp must be at least 1, not {tp}")
    path = Path(path) / "config.json" if Path(path).is_dir() else path
    config = read_json(path, MAX_CONFIG_BYTES)
    try:
        architecture = _architecture(config)
        family, text_config = ARCHITECTURES[architecture], config.get("text_config") or config
        if not isinstance(text_config, dict):
            raise InputError("text_config must hold keys and values")
        given = {key: value for key, value in text_config.items() if value is not None}
        figures = _Figures({**family.defaults, **given}, tp)
        layers = (*family.blocks(figures), _lm_head(figures))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    quantization = config.get("quantization_config") or given.get("quantization_config")
    return Model(architecture, layers, read_quantization(quantization))


def _architecture(config: Any) -> str:
    """By `architectures` where there is one, since classifiers and draft models share their base's `model_type`."""
    named = (config.get("architectures") or config.get("model_type")) if isinstance(config, dict) else None
    if not named:
        raise InputError("no architectures or model_type; is it a Hugging Face config.json?")
    name = str(named[0] if isinstance(named, list) else named)
    for architecture, family in ARCHITECTURES.items():
        if name in (architecture, family.model_type):
            return architecture
    known = ", ".join(dict.fromkeys(family.model_type for family in ARCHITECTURES.values()))
    kind = f" (model_type {str(config['model_type'])[:40]!r})" if config.get("model_type", name) != name else ""
    raise InputError(
        f"cannot derive the layers of {name[:80]!r}{kind}; list its shapes instead. Supported: causal LMs of {known}"
    )
