# bf16 with CATLASS on an Ascend 910B3: Llama-3-8B on one of four ranks.
chip: 910b3
dtype: bf16
target: catlass
max_kernels: 8  # each CATLASS tiling is a kernel to compile
model:
  config: models/llama-3-8b.json
  tp: 4
  tokens: {from: 1, to: 4096}
  layers:
    lm_head: {m: {from: 1, to: 256}}
