import json

import pytest

import autotune
from autotune.sweeps.spec import read_job
from locations import ROOT, TEST_DATA

CHECKPOINTS = TEST_DATA / "checkpoints"
DEEPSEEK, QWEN = (ROOT / f"configs/models/{name}.json" for name in ("deepseek-v3", "qwen3-30b-a3b"))


def plan(config, model=(), **keys):
    job = read_job({"model": {"config": CHECKPOINTS / config, "tokens": 8, **dict(model)}, **keys}, {})
    return {shape.name: shape for shape in job.shapes}, " ".join(job.notes)


def test_the_checkpoint_decides_unless_the_sweep_has_a_dtype():
    shapes, notes = plan("modelslim-sidecar", chip="910b3")
    assert [shapes[name].problem.dtype_label for name in ("qkv", "down")] == ["w8a8", "bf16"] and not notes
    shapes, notes = plan("ct-mxfp8", dtype="mxfp8")
    assert {each.problem.dtype for each in shapes.values()} == {"mxfp8"}
    assert notes == "The checkpoint has lm_head in bf16, but the sweep tunes mxfp8."


def test_a_format_that_we_lack_leaves_the_usual_dtype_and_says_so():
    shapes, notes = plan(DEEPSEEK)
    assert {each.problem.dtype for each in shapes.values()} == {"mxfp8"} and "fp8 in 128x128 blocks" in notes
    with pytest.raises(autotune.InputError, match=r"128x128 blocks.*give one"):
        plan(DEEPSEEK, chip="910b3")


def test_a_layer_has_its_own_bias_where_the_target_can_add_it():
    shapes, _ = plan("qwen2-bias", dtype="bf16")
    assert [name for name, shape in shapes.items() if shape.problem.bias] == ["qkv"]
    assert not plan("qwen2-bias", dtype="bf16", bias=False)[0]["qkv"].problem.bias
    shapes, notes = plan("qwen2-bias", target="cann-samples")
    assert not shapes["qkv"].problem.bias and "bias of qkv is left out" in notes


def test_blocks_with_one_problem_share_a_shape(tmp_path):
    config = json.loads((CHECKPOINTS / "ct-mxfp8/config.json").read_text())
    config["quantization_config"]["ignore"].append("model.layers.0.mlp.down_proj")
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert [plan(tmp_path, dtype=dtype)[0]["down"].calls for dtype in (None, "bf16")] == [1, 2]


def test_experts_are_one_grouped_problem_with_this_ranks_rows():
    shapes, _ = plan(DEEPSEEK, {"tp": 4, "dp": 8, "ep": 32, "tokens": [512, {"from": 1, "to": 64}]}, routing="skewed")
    experts = shapes["experts_gate_up"]
    assert (experts.problem.groups, experts.problem.n, experts.problem.routing) == (8, 4096, "skewed")
    assert (experts.m_ranges, experts.calls, shapes["o"].m_ranges) == (((1, 16), (128, 128)), 58, ((1, 8), (64, 64)))


def test_a_prefill_layer_is_not_counted_in_decode(tmp_path):
    small = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 64}
    small |= {"q_lora_rank": 64, "kv_lora_rank": 64, "vocab_size": 64}
    (tmp_path / "config.json").write_text(json.dumps(json.loads(DEEPSEEK.read_text()) | small))
    model = {"config": tmp_path, "tokens": [2, 3], "decode_tokens": 2}
    result = autotune.sweep(model=model, out=tmp_path / "out", jobs=1, space={"kernel": "swat"})
    rows = result.summary
    expected = [
        rows["time_us"][(rows["m"] == 2) & (rows["name"] != "kv_b")].sum(),
        rows["time_us"][rows["m"] == 3].sum(),
    ]
    assert list(result.forward_pass["tuned_us"]) == pytest.approx(expected, abs=0.01)
    assert list(result.forward_pass["note"]) == ["decode: without kv_b", ""]


@pytest.mark.parametrize(
    ("keys", "dense", "experts"),
    [
        ({"dtype": "bf16"}, (True, None), (False, None)),
        ({"dtype": "mxfp8"}, (False, None), (True, None)),
        ({"dtype": "w8a8", "chip": "910b3"}, (False, ["nz"]), (False, ["nz"])),
        ({"dtype": "w8a8", "trans_b": True, "space": {"layout": "nd"}}, (True, "nd"), (True, "nd")),
    ],
)
def test_weights_are_stored_as_the_server_stores_them(keys, dense, experts):
    shapes, _ = plan(QWEN, {"runtime": "vllm-ascend"}, **keys)
    found = {name: (each.problem.trans_b, (each.options.space or {}).get("layout")) for name, each in shapes.items()}
    assert (found["qkv"], found["experts_down"]) == (dense, experts)


def test_backward_passes_turn_the_problem_and_keep_activations_plain():
    shapes, _ = plan("qwen2-bias", {"passes": ["forward", "dgrad", "wgrad"]}, dtype="bf16", allow_nz=True)
    problems = (shapes[name].problem for name in ("qkv", "qkv.dgrad", "qkv.wgrad"))
    assert [(p.m, p.k, p.n, p.trans_a, p.trans_b, p.bias) for p in problems] == [
        (8, 512, 768, False, True, True),
        (8, 768, 512, False, False, False),
        (768, 8, 512, True, False, False),
    ]
    assert (shapes["o.wgrad"].options.allow_nz, shapes["o.wgrad"].options.space) == (False, {"layout": ["nd"]})


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"passes": "wgrad", "tokens": {"to": 8}}, "list their counts"),
        ({"passes": "dgard"}, "did you mean 'dgrad'"),
        ({"passes": "dgrad", "runtime": "vllm-ascend"}, "only the forward pass"),
        ({"runtime": "vllm"}, "vllm-ascend"),
        ({"dp": 0}, "dp must be"),
    ],
)
def test_bad_keys_are_refused(model, cause):
    with pytest.raises(autotune.InputError, match=cause):
        plan("qwen2-bias", model)


def test_a_shape_without_a_default_adds_time_and_no_gain(tmp_path):
    generic = {"name": "odd", "shape": "8x64x64", "calls": 2, "dtype": "fp8", "scale": "token"}
    result = autotune.sweep(shapes=[generic, {"shape": "8x64x64", "calls": 1}], out=tmp_path, jobs=1)
    (odd, usual), (total,) = (frame.to_dict("records") for frame in (result.summary, result.forward_pass))
    assert total["default_us"] == pytest.approx(2 * odd["time_us"] + usual["default_us"], abs=0.01)
    assert "no gain is counted for odd" in total["note"]


def test_nz_weights_have_the_examples_tile_as_their_default():
    problem = {"m": 16, "k": 512, "n": 512, "dtype": "w8a8", "chip": "910b3", "trans_b": False}
    plain, served = (autotune.search(**problem, space={"layout": layout}).default.config for layout in ("nd", "nz"))
    assert served == plain | {"layout": "nz"}
