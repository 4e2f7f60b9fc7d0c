"""The architectures that we know: their blocks, their biases, and what a checkpoint calls their layers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from autotune.models.blocks import (
    Figures,
    Layer,
    attention,
    dense_mlp,
    gated_mlp,
    indexer,
    latent_attention,
    linear_attention,
    routed_experts,
)
from hwmodel.support.errors import InputError


def _dense(f: Figures) -> Iterator[Layer]:
    yield from attention(f, f.blocks)
    yield from dense_mlp(f, f.blocks)


def _gpt2(f: Figures) -> Iterator[Layer]:
    if f.values.get("add_cross_attention"):
        raise InputError("GPT-2 with add_cross_attention is not supported")
    yield from attention(f, f.blocks)
    width = f.shard(f.size("n_inner", default=4 * f.hidden), "the width of up")
    yield Layer("up", f.hidden, width, f.blocks)
    yield Layer("down", width, f.hidden, f.blocks)


def _mixtral(f: Figures) -> Iterator[Layer]:
    yield from attention(f, f.blocks)
    yield from routed_experts(f, f.blocks, "intermediate_size")


def _qwen_mlps(f: Figures, has_shared: bool) -> Iterator[Layer]:
    dense = f.listed("mlp_only_layers")
    sparse = tuple(block for block in f.every(f.size("decoder_sparse_step", default=1)) if block not in dense)
    yield from dense_mlp(f, f.others(sparse))
    yield from routed_experts(f, sparse)
    if sparse and has_shared and (width := f.size("shared_expert_intermediate_size", low=0)):
        yield from gated_mlp(f, "shared_", width, sparse)
        yield Layer("shared_gate", f.hidden, 1, sparse)


def _qwen2_moe(f: Figures) -> Iterator[Layer]:
    yield from attention(f, f.blocks)
    yield from _qwen_mlps(f, has_shared=True)


def _qwen3_moe(f: Figures) -> Iterator[Layer]:
    yield from attention(f, f.blocks)
    yield from _qwen_mlps(f, has_shared=False)


def _qwen3_next(f: Figures) -> Iterator[Layer]:
    full = f.every(f.size("full_attention_interval", default=4))
    if "layer_types" in f.values:
        if not isinstance(kinds := f.values["layer_types"], list) or len(kinds) < len(f.blocks):
            raise InputError(f"layer_types must list the kind of each of the {len(f.blocks)} layers")
        full = tuple(block for block in f.blocks if kinds[block] == "full_attention")
    yield from attention(f, full, gated=f.is_on("attn_output_gate")) if full else ()
    yield from linear_attention(f, f.others(full)) if f.others(full) else ()
    yield from _qwen_mlps(f, has_shared=True)


def _deepseek_mlps(f: Figures) -> Iterator[Layer]:
    first, step = f.size("first_k_dense_replace", low=0), f.size("moe_layer_freq", default=1)
    sparse = tuple(block for block in f.blocks[first:] if block % step == 0)
    yield from dense_mlp(f, f.others(sparse))
    yield from routed_experts(f, sparse)
    if sparse and (shared := f.size("n_shared_experts", default=0, low=0)):
        yield from gated_mlp(f, "shared_", shared * f.size("moe_intermediate_size"), sparse)


def _deepseek(f: Figures) -> Iterator[Layer]:
    yield from latent_attention(f)
    yield from _deepseek_mlps(f)


def _deepseek_v32(f: Figures) -> Iterator[Layer]:
    yield from latent_attention(f)
    yield from indexer(f)
    yield from _deepseek_mlps(f)


def _glm4_moe(f: Figures) -> Iterator[Layer]:
    yield from attention(f, f.blocks)
    yield from _deepseek_mlps(f)


def _llama4(f: Figures) -> Iterator[Layer]:
    sparse = f.every(f.size("interleave_moe_layer_step", default=1))
    if "moe_layers" in f.values:
        sparse = tuple(sorted(f.listed("moe_layers") & set(f.blocks)))
    yield from attention(f, f.blocks)
    yield from dense_mlp(f, f.others(sparse), "intermediate_size_mlp")
    yield from routed_experts(f, sparse, "intermediate_size")
    yield from gated_mlp(f, "shared_", f.size("intermediate_size"), sparse) if sparse else ()


# A layer's module within its block. Modules that the server fuses share a scheme, so the first stands for all.
_MODULES = {
    **{"qkv": "self_attn.q_proj", "o": "self_attn.o_proj", "gate_up": "mlp.gate_proj", "down": "mlp.down_proj"},
    **{"qkv_a": "self_attn.q_a_proj", "q_b": "self_attn.q_b_proj", "q": "self_attn.q_proj"},
    **{"kv_a": "self_attn.kv_a_proj_with_mqa", "kv_b": "self_attn.kv_b_proj"},
    **{"indexer_q": "self_attn.indexer.wq_b", "indexer_k": "self_attn.indexer.wk"},
    **{"linear_qkvz": "linear_attn.in_proj_qkvz", "linear_ba": "linear_attn.in_proj_ba"},
    **{"linear_out": "linear_attn.out_proj", "router": "mlp.gate", "shared_gate": "mlp.shared_expert_gate"},
    **{"experts_gate_up": "mlp.experts.0.gate_proj", "experts_down": "mlp.experts.0.down_proj"},
    **{"shared_gate_up": "mlp.shared_experts.gate_proj", "shared_down": "mlp.shared_experts.down_proj"},
}
_ATTENTION, _MLP = ("qkv", "o", "qkv_a", "kv_a"), ("gate_up", "up", "down")
_ALWAYS = ""  # as the key of biases that no option turns off


@dataclass(frozen=True)
class Family:
    layers: Callable[[Figures], Iterator[Layer]]
    defaults: Mapping[str, Any] = field(default_factory=dict)  # of the config class; saved files may leave these out
    biases: Mapping[str, tuple[str, ...]] = field(default_factory=lambda: {"attention_bias": _ATTENTION})  # by key
    modules: Mapping[str, str] = field(default_factory=dict)  # where they are not the usual
    block_list: str = "model.layers"
    head: str = "lm_head"
    nested_defaults: Mapping[str, int] = field(default_factory=dict)  # further ones, which a `text_config` leaves out

    def has_bias(self, layer: str, f: Figures) -> bool:
        return any(layer in layers and (key == _ALWAYS or f.is_on(key)) for key, layers in self.biases.items())

    def module(self, layer: str, block: int) -> str:
        """Gives the name that a checkpoint has for a layer of one block."""
        if layer == "lm_head":
            return self.head
        return f"{self.block_list}.{block}.{self.modules.get(layer) or _MODULES[layer]}"


_LLAMA_7B = {"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32, "vocab_size": 32000}
_LLAMA = Family(
    _dense,
    biases={"attention_bias": _ATTENTION, "mlp_bias": _MLP},
    nested_defaults=_LLAMA_7B | {"intermediate_size": 11008},
)
_MISTRAL = Family(_dense, nested_defaults=_LLAMA_7B | {"intermediate_size": 14336, "num_key_value_heads": 8})
_PHI3 = Family(_dense, modules={"qkv": "self_attn.qkv_proj", "gate_up": "mlp.gate_up_proj"})
_GEMMA = Family(_dense, {"head_dim": 256})
_GEMMA3 = Family(_dense, {"vocab_size": 262208, "head_dim": 256, "num_attention_heads": 8, "num_key_value_heads": 4})
_GPT2 = Family(
    _gpt2,
    biases={_ALWAYS: _ATTENTION + _MLP},
    modules={"qkv": "attn.c_attn", "o": "attn.c_proj", "up": "mlp.c_fc", "down": "mlp.c_proj"},
    block_list="transformer.h",
)
_INTERNLM2 = Family(
    _dense,
    {"bias": True},
    {"bias": _ATTENTION},
    {"qkv": "attention.wqkv", "o": "attention.wo", "gate_up": "feed_forward.w1", "down": "feed_forward.w2"},
    head="output",
)
_INTERNLM3 = Family(_dense, biases={"qkv_bias": ("qkv",), "bias": ("o", *_MLP)})
_CHATGLM = Family(
    _dense,
    biases={"add_qkv_bias": ("qkv",), "add_bias_linear": _ATTENTION + _MLP},
    modules={"qkv": "self_attention.query_key_value", "o": "self_attention.dense"}
    | {"gate_up": "mlp.dense_h_to_4h", "down": "mlp.dense_4h_to_h"},
    block_list="transformer.encoder.layers",
    head="transformer.output_layer",
)
_GLM = Family(_dense, {"attention_bias": True}, {"attention_bias": ("qkv",)}, {"gate_up": "mlp.gate_up_proj"})
_GLM4_MOE = Family(_glm4_moe, {"first_k_dense_replace": 1}, {"attention_bias": ("qkv",)})
_MIXTRAL = Family(
    _mixtral,
    modules={"router": "block_sparse_moe.gate"}
    | {"experts_gate_up": "block_sparse_moe.experts.0.w1", "experts_down": "block_sparse_moe.experts.0.w2"},
)
_GPT_OSS = Family(
    _mixtral,
    {"head_dim": 64, "attention_bias": True},
    {"attention_bias": _ATTENTION, _ALWAYS: ("router", "experts_gate_up", "experts_down")},
    {"router": "mlp.router"},
)
_LLAMA4 = Family(
    _llama4,
    {"head_dim": 128},
    modules={
        layer: module.replace("mlp.", "feed_forward.").replace("shared_experts", "shared_expert")
        for layer, module in (_MODULES | {"router": "mlp.router"}).items()
    },
)
_QWEN_SHARED = {"shared_gate_up": "mlp.shared_expert.gate_proj", "shared_down": "mlp.shared_expert.down_proj"}
_QWEN2 = Family(_dense, biases={_ALWAYS: ("qkv",)})
_QWEN3 = Family(_dense, {"head_dim": 128})
_QWEN3_NEXT = Family(_qwen3_next, {"head_dim": 256, "attn_output_gate": True}, modules=_QWEN_SHARED)
_QWEN3_5 = replace(
    _QWEN3_NEXT, modules=_QWEN_SHARED | {"linear_qkvz": "linear_attn.in_proj_qkv", "linear_ba": "linear_attn.in_proj_b"}
)

# Each model_type, with its family and the architectures that are its language model.
MODEL_TYPES: dict[str, tuple[Family, *tuple[str, ...]]] = {
    "llama": (_LLAMA, "LlamaForCausalLM"),
    "llama4": (_LLAMA4, "Llama4ForConditionalGeneration", "Llama4ForCausalLM"),
    "mistral": (_MISTRAL, "MistralForCausalLM"),
    "mixtral": (_MIXTRAL, "MixtralForCausalLM"),
    "phi3": (_PHI3, "Phi3ForCausalLM"),
    "qwen2": (_QWEN2, "Qwen2ForCausalLM"),
    "qwen2_vl": (_QWEN2, "Qwen2VLForConditionalGeneration"),
    "qwen2_5_vl": (_QWEN2, "Qwen2_5_VLForConditionalGeneration"),
    "qwen2_moe": (Family(_qwen2_moe, {"qkv_bias": True}, {"qkv_bias": ("qkv",)}, _QWEN_SHARED), "Qwen2MoeForCausalLM"),
    "qwen3": (_QWEN3, "Qwen3ForCausalLM"),
    "qwen3_vl": (_QWEN3, "Qwen3VLForConditionalGeneration"),
    "qwen3_moe": (Family(_qwen3_moe), "Qwen3MoeForCausalLM"),
    "qwen3_vl_moe": (Family(_qwen3_moe), "Qwen3VLMoeForConditionalGeneration"),
    "qwen3_next": (_QWEN3_NEXT, "Qwen3NextForCausalLM"),
    "qwen3_5_moe": (_QWEN3_5, "Qwen3_5MoeForConditionalGeneration", "Qwen3_5MoeForCausalLM"),
    "gemma": (_GEMMA, "GemmaForCausalLM"),
    "gemma2": (_GEMMA, "Gemma2ForCausalLM"),
    "gemma3": (_GEMMA3, "Gemma3ForConditionalGeneration", "Gemma3ForCausalLM"),
    "chatglm": (_CHATGLM, "ChatGLMModel", "ChatGLMForConditionalGeneration"),
    "glm": (_GLM, "GlmForCausalLM"),
    "glm4": (_GLM, "Glm4ForCausalLM"),
    "glm4_moe": (_GLM4_MOE, "Glm4MoeForCausalLM"),
    "glm_moe_dsa": (Family(_deepseek_v32, {"index_n_heads": 32, "index_head_dim": 128}), "GlmMoeDsaForCausalLM"),
    "internlm2": (_INTERNLM2, "InternLM2ForCausalLM"),
    "internlm3": (_INTERNLM3, "InternLM3ForCausalLM"),
    "gpt2": (_GPT2, "GPT2LMHeadModel"),
    "gpt_oss": (_GPT_OSS, "GptOssForCausalLM"),
    "minimax_m2": (_MIXTRAL, "MiniMaxM2ForCausalLM"),
    "deepseek_v2": (Family(_deepseek), "DeepseekV2ForCausalLM"),
    "deepseek_v3": (Family(_deepseek), "DeepseekV3ForCausalLM"),
    "deepseek_v32": (Family(_deepseek_v32, {"index_n_heads": 64, "index_head_dim": 128}), "DeepseekV32ForCausalLM"),
}


def find_family(name: str) -> Family | None:
    """Finds a family by an architecture or a model_type. That of a `text_config` may end in `_text`."""
    found = (family for kind, (family, *names) in MODEL_TYPES.items() if name.removesuffix("_text") in (kind, *names))
    return next(found, None)
