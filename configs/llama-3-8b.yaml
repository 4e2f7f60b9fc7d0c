# Llama-3-8B on one Ascend 950PR: its five linear layers, for every token count up to 8192.
chip: 950pr
dtype: mxfp8
model:
  config: models/llama-3-8b.json
  tp: 1
  tokens: {from: 1, to: 8192}
