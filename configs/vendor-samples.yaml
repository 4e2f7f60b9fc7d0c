# Shapes that the performance samples of Huawei's cann-samples run, in both MX formats.
chip: 950pr
dtype: [mxfp8, mxfp4]
shapes:
  - [4096, 1024, 32768]
  - [4096, 1024, 4096]
  - [4096, 2048, 7168]
  - [128, 4096, 81920]
  - [8448, 4096, 4096]
  - [8448, 4096, 12288]
