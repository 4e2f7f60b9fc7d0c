# DeepSeek-V3 on one of eight tensor-parallel ranks. Its weights are requantised from FP8 blocks to MXFP8.
chip: 950pr
dtype: mxfp8
model:
  config: models/deepseek-v3.json
  tp: 8
  tokens: {from: 1, to: 4096}
  layers:
    router: {dtype: bf16}
    lm_head: {dtype: bf16, m: {from: 1, to: 256}}  # one row for each sequence, not for each token
