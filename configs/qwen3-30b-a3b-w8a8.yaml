# Qwen3-30B-A3B in W8A8 on one Ascend 910B3, with its weights stored as vllm-ascend stores them.
chip: 910b3
dtype: w8a8  # leave this out, with the two dtypes below, where `config` is a quantised checkpoint's folder
model:
  config: models/qwen3-30b-a3b.json
  runtime: vllm-ascend
  tokens: [1, 4, 16, 64, 256, 1024, 4096]
  layers:
    router: {dtype: bf16}
    lm_head: {dtype: bf16, m: [1, 4, 16, 64, 256]}  # one row for each sequence, not for each token
