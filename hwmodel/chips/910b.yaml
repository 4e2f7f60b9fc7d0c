# Sources:
#   platform    hicann/runtime:src/platform/platform_config/<SoC>.ini
#   cube-perf   cannmirror/asc-devkit:tests/perf/{load_data,fixpipe,mmad}_perf/README.md
#   copy        cannmirror/asc-devkit:examples/01_simd_cpp_api/05_best_practices/04_memory_access/data_copy/README.md
#   pypto       hicann/pypto:docs/zh/api/operation/pypto-{matmul,scaled_mm}.md
#   cube-doc    cannmirror/asc-devkit:docs/zh/api/附录/Cube指令理论性能汇总.md
#   mskpp       Ascend/mskpp:csrc/prof_data/resource910b.cpp
#   limits      cannmirror/asc-devkit:docs/zh/guide/编程指南/高级编程/硬件实现/硬件约束/NPU架构版本2201.md
#   profiled    worked out from the pipe times of the shipped measurements
#   fit         written by `make calibrate`, from autotune/accuracy/data/priors.yaml and the shipped measurements
#   assumed     our judgement; nothing published fixes it
family: 910b
short_names: {910b1: Ascend910B1, 910b2: Ascend910B2, 910b3: Ascend910B3, 910b4: Ascend910B4, "910_93": Ascend910_9391}
ub_linked: false  # whether L0C writes to UB, and UB to L1

constants:
  l1_bytes: {value: 524288, unit: B, source: platform}
  l0a_bytes: {value: 65536, unit: B, source: platform}
  l0b_bytes: {value: 65536, unit: B, source: platform}
  l0c_bytes: {value: 131072, unit: B, source: platform}
  ub_bytes: {value: 196608, unit: B, source: platform}
  bias_table_bytes: {value: 1024, unit: B, source: platform}
  fixpipe_buffer_bytes: {value: 2048, unit: B, source: platform}
  launch_us: {value: 3.59, unit: us, source: fit}
  core_launch_us: {value: 0.071, unit: us per core, source: fit}
  flag_cycles: {value: 0, unit: cycles, source: assumed}
  step_cycles: {value: 125, unit: cycles, source: assumed}
  tile_cycles: {value: 300, unit: cycles, source: assumed}
  queue_steps: {value: 8, unit: K steps, source: assumed}
  overlap_loss: {value: 0.032, unit: of the run, source: fit}
  hbm_share: {value: 0.898, unit: of hbm_tb_s, source: fit}
  l2_rate: {value: 2100, unit: B/cycle, source: fit}
  l2_rate_cores: {value: 20, unit: cores, source: platform}
  l2_share: {value: 1, unit: of l2_bytes, source: fit}
  l2_write_cost: {value: 0.5, unit: of a read, source: assumed}
  hit_rate: {value: 142, unit: B/cycle, source: fit}
  miss_rate: {value: 42.3, unit: B/cycle, source: fit}
  memory_clock_mhz: {value: 1800, unit: MHz, source: platform}
  shared_miss_wait: {value: 0.75, unit: of a miss, source: fit}
  drifted_miss_wait: {value: 0.569, unit: of shared_miss_wait, source: fit}
  same_address_cycles: {value: 0.29, unit: cycles, source: assumed}
  load_cycles: {value: 45, unit: cycles, source: assumed}
  load_latency: {value: 60, unit: cycles, source: assumed}
  slice_load_cycles: {value: 1550, unit: cycles, source: fit}
  cuts_requests: {value: 1, unit: 1 or 0, source: limits}
  request_cycles: {value: 4.15, unit: cycles, source: fit}
  block_row_cycles: {value: 13.7, unit: cycles, source: fit}
  row_cost: {value: 0.657, unit: per wasted byte, source: fit}
  miss_row_cost: {value: 0.211, unit: per wasted byte, source: fit}
  l2_row_cost: {value: 0.432, unit: per wasted byte, source: fit}
  hbm_row_cost: {value: 0.035, unit: per waste squared, source: copy}
  odd_pitch_store: {value: 1.82, unit: factor, source: fit}
  even_pitch_cost: {value: 1.35, unit: at 64 KiB, source: fit}
  l0a_rate: {value: 256, unit: B/cycle, source: cube-perf}
  l0b_rate: {value: 128, unit: B/cycle, source: cube-perf}
  l0b_transposing_rate: {value: 128, unit: B/cycle, source: cube-doc}
  scale_rate: {value: 32, unit: B/cycle, source: cube-perf}
  copy_cycles: {value: 24, unit: cycles, source: profiled}
  l0_swap_cycles: {value: 42.4, unit: cycles, source: fit}
  bank_conflict: {value: 1.22, unit: factor, source: profiled}
  mmad_latency: {value: 62, unit: cycles, source: profiled}
  store_rate: {value: 116, unit: B/cycle, source: mskpp}
  store_l2_rate: {value: 86, unit: B/cycle/core, source: platform}
  store_cycles: {value: 20, unit: cycles, source: cube-perf}
  reduce_us: {value: 4.05, unit: us, source: fit}
  barrier_us: {value: 2.6, unit: us, source: fit}
  reduce_part_cycles: {value: 417, unit: cycles, source: fit}
  call_cycles: {value: 1270, unit: cycles, source: fit}
  call_step_cycles: {value: 220, unit: cycles, source: fit}
  call_load_cycles: {value: 1010, unit: cycles, source: fit}
  accumulate_rate: {value: 40.3, unit: B/cycle, source: fit}
  repack_rate: {value: 17.6, unit: B/cycle, source: fit}
  reduce_rate: {value: 126, unit: B/cycle, source: fit}
  vector_rate: {value: 64, unit: B/cycle, source: assumed}
  vector_pass_rate: {value: 256, unit: B/cycle, source: platform}
  ub_link_rate: {value: 128, unit: B/cycle, source: assumed}
  handover_cycles: {value: 400, unit: cycles, source: assumed}

# Rates: cube-perf. Pairings, outputs and biases: pypto; int4 is taken to follow int8.
# What the vector cores widen and dequantise follows the programs of CATLASS and cann-samples, and their like.
types:
  bf16: {macs_per_cycle: 4096, pairs_with: [bf16], outputs: [bf16, fp32], scaled_outputs: [int8], biases: [fp32], widens: [int8]}
  fp16: {macs_per_cycle: 4096, pairs_with: [fp16], outputs: [fp16, fp32], scaled_outputs: [int8], biases: [fp32, fp16], widens: [int8]}
  fp32: {macs_per_cycle: 1024, pairs_with: [fp32], outputs: [fp32], scaled_outputs: [int8], biases: [fp32]}
  tf32: {macs_per_cycle: 2048, pairs_with: [tf32], outputs: [fp32], scaled_outputs: [int8], biases: [fp32]}
  int8: {macs_per_cycle: 8192, pairs_with: [int8], outputs: [int32], scaled_outputs: [fp16, int8], biases: [int32], widens: [int4], dequantised_outputs: [bf16, fp16]}
  int4: {macs_per_cycle: 16384, pairs_with: [int4], outputs: [int32], scaled_outputs: [fp16, int8], biases: [int32], dequantised_outputs: [bf16, fp16]}

# Cores, clock and L2: platform. HBM: 1.6 TB/s is stated for the 64 GB cards, and 0.8 is reported for the 32 GB ones.
parts:
  - {socs: [Ascend910B1, Ascend910_9391, Ascend910_9392], cores: 24, clock_mhz: 1850, l2_bytes: 201326592, hbm_tb_s: 1.6}
  - {socs: [Ascend910B2, Ascend910B2C, Ascend910_9381, Ascend910_9382], cores: 24, clock_mhz: 1800, l2_bytes: 201326592, hbm_tb_s: 1.6}
  - {socs: [Ascend910B3, Ascend910_9372], cores: 20, clock_mhz: 1800, l2_bytes: 201326592, hbm_tb_s: 1.6}
  - {socs: [Ascend910B4], cores: 20, clock_mhz: 1500, l2_bytes: 100663296, hbm_tb_s: 0.8}
  - {socs: [Ascend910B4-1, Ascend910_9363], cores: 20, clock_mhz: 1500, l2_bytes: 176160768, hbm_tb_s: 0.8}
  - {socs: [Ascend910_9362], cores: 20, clock_mhz: 1500, l2_bytes: 176160768, hbm_tb_s: 1.6}
