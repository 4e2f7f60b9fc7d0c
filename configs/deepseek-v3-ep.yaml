# DeepSeek-V3 on one of 32 Ascend 950PRs, each with 8 of the 256 experts. Its weights are requantised to MXFP8.
chip: 950pr
dtype: mxfp8
model:
  config: models/deepseek-v3.json
  runtime: vllm-ascend
  tp: 4
  dp: 8
  ep: 32
  tokens: [32, 128, 512, 2048, 8192, 32768]  # in a step, on all ranks together
  layers:
    router: {dtype: bf16}
    lm_head: {dtype: bf16, m: [4, 16, 64, 256]}  # one row for each sequence, not for each token
