# Sources:
#   platform    hicann/runtime:src/platform/platform_config/<SoC>.ini
#   cube-perf   cannmirror/asc-devkit:tests/perf/{load_data,fixpipe,mmad}_perf/README.md
#   copy        cannmirror/asc-devkit:examples/01_simd_cpp_api/05_best_practices/04_memory_access/data_copy/README.md
#   pypto       hicann/pypto:docs/zh/api/operation/pypto-{matmul,scaled_mm}.md
#   cube-doc    cannmirror/asc-devkit:docs/zh/api/附录/Cube指令理论性能汇总.md
#   profiled    worked out from the pipe times of the shipped measurements
#   fit         written by `make calibrate`, from autotune/accuracy/data/priors.yaml and the shipped measurements
#   assumed     our judgement; nothing published fixes it
family: "950"
short_names: {950pr: Ascend950PR_9589, 950dt: Ascend950DT_9581}
ub_linked: true  # whether L0C writes to UB, and UB to L1

constants:
  l1_bytes: {value: 524288, unit: B, source: platform}
  l0a_bytes: {value: 65536, unit: B, source: platform}
  l0b_bytes: {value: 65536, unit: B, source: platform}
  l0c_bytes: {value: 262144, unit: B, source: platform}
  ub_bytes: {value: 253952, unit: B, source: platform}
  bias_table_bytes: {value: 4096, unit: B, source: platform}
  fixpipe_buffer_bytes: {value: 4096, unit: B, source: platform}
  launch_us: {value: 3.09, unit: us, source: fit}
  core_launch_us: {value: 0, unit: us per core, source: assumed}
  flag_cycles: {value: 60.4, unit: cycles, source: fit}
  step_cycles: {value: 100, unit: cycles, source: assumed}
  tile_cycles: {value: 300, unit: cycles, source: assumed}
  queue_steps: {value: 8, unit: K steps, source: assumed}
  overlap_loss: {value: 0.0374, unit: of the run, source: fit}
  hbm_share: {value: 0.98, unit: of hbm_tb_s, source: fit}
  l2_rate: {value: 2940, unit: B/cycle, source: fit}
  l2_rate_cores: {value: 32, unit: cores, source: platform}
  l2_share: {value: 0.732, unit: of l2_bytes, source: fit}
  l2_write_cost: {value: 0.5, unit: of a read, source: assumed}
  hit_rate: {value: 122, unit: B/cycle, source: fit}
  miss_rate: {value: 91.8, unit: B/cycle, source: fit}
  memory_clock_mhz: {value: 1650, unit: MHz, source: platform}
  shared_miss_wait: {value: 0.75, unit: of a miss, source: assumed}
  drifted_miss_wait: {value: 1, unit: of shared_miss_wait, source: assumed}
  same_address_cycles: {value: 0.29, unit: cycles, source: copy}
  load_cycles: {value: 63.6, unit: cycles, source: fit}
  load_latency: {value: 335, unit: cycles, source: fit}
  slice_load_cycles: {value: 0, unit: cycles, source: assumed}
  cuts_requests: {value: 0, unit: 1 or 0, source: assumed}
  request_cycles: {value: 0, unit: cycles, source: assumed}
  block_row_cycles: {value: 0, unit: cycles, source: assumed}
  row_cost: {value: 0.0888, unit: per wasted byte, source: fit}
  miss_row_cost: {value: 0.1, unit: per wasted byte, source: assumed}
  l2_row_cost: {value: 0.119, unit: per wasted byte, source: fit}
  hbm_row_cost: {value: 0.032, unit: per waste squared, source: copy}
  odd_pitch_store: {value: 2.83, unit: factor, source: fit}
  even_pitch_cost: {value: 0.0, unit: at 64 KiB, source: assumed}
  l0a_rate: {value: 256, unit: B/cycle, source: cube-perf}
  l0b_rate: {value: 256, unit: B/cycle, source: cube-perf}
  l0b_transposing_rate: {value: 128, unit: B/cycle, source: cube-doc}
  scale_rate: {value: 32, unit: B/cycle, source: cube-perf}
  copy_cycles: {value: 14, unit: cycles, source: profiled}
  l0_swap_cycles: {value: 0, unit: cycles, source: assumed}
  bank_conflict: {value: 1.22, unit: factor, source: profiled}
  mmad_latency: {value: 95, unit: cycles, source: profiled}
  store_rate: {value: 92.4, unit: B/cycle, source: fit}
  store_l2_rate: {value: 86, unit: B/cycle/core, source: assumed}
  store_cycles: {value: 26, unit: cycles, source: cube-perf}
  reduce_us: {value: 4.0, unit: us, source: assumed}
  barrier_us: {value: 4, unit: us, source: assumed}
  reduce_part_cycles: {value: 0, unit: cycles, source: assumed}
  call_cycles: {value: 1940, unit: cycles, source: assumed}
  call_step_cycles: {value: 190, unit: cycles, source: assumed}
  call_load_cycles: {value: 570, unit: cycles, source: assumed}
  accumulate_rate: {value: 39, unit: B/cycle, source: assumed}
  repack_rate: {value: 20, unit: B/cycle, source: assumed}
  reduce_rate: {value: 2048, unit: B/cycle, source: assumed}
  vector_rate: {value: 64, unit: B/cycle, source: assumed}
  vector_pass_rate: {value: 256, unit: B/cycle, source: platform}
  ub_link_rate: {value: 128, unit: B/cycle, source: platform}
  handover_cycles: {value: 150, unit: cycles, source: assumed}

# Rates: cube-perf. Pairings, outputs and biases: pypto, and the HiFloat8 programs of cann-samples.
# What the vector cores widen and dequantise follows the programs of CATLASS and cann-samples, and their like.
types:
  mxfp8: {macs_per_cycle: 8192, pairs_with: [mxfp8, mxfp8_e5m2], outputs: [bf16, fp16, fp32], scaled_outputs: [int8], biases: [fp32, bf16, fp16], widens: [mxfp4]}
  mxfp8_e5m2: {macs_per_cycle: 8192, pairs_with: [mxfp8_e5m2, mxfp8], outputs: [bf16, fp16, fp32], scaled_outputs: [int8], biases: [fp32, bf16, fp16]}
  mxfp4: {macs_per_cycle: 16384, pairs_with: [mxfp4], outputs: [bf16, fp16, fp32], scaled_outputs: [int8], biases: [fp32, bf16, fp16]}
  bf16: {macs_per_cycle: 4096, pairs_with: [bf16], outputs: [bf16, fp32], scaled_outputs: [int8], biases: [fp32, bf16], widens: [int8]}
  fp16: {macs_per_cycle: 4096, pairs_with: [fp16], outputs: [fp16, fp32], scaled_outputs: [int8], biases: [fp32, fp16], widens: [int8]}
  fp32: {macs_per_cycle: 256, pairs_with: [fp32], outputs: [fp32], scaled_outputs: [int8], biases: [fp32]}
  tf32: {macs_per_cycle: 2048, pairs_with: [tf32], outputs: [fp32], scaled_outputs: [int8], biases: [fp32]}
  int8: {macs_per_cycle: 8192, pairs_with: [int8], outputs: [int32], scaled_outputs: [fp16, int8], biases: [int32], widens: [int4], dequantised_outputs: [bf16, fp16]}
  fp8: {macs_per_cycle: 8192, pairs_with: [fp8, fp8_e5m2], outputs: [bf16, fp16, fp32], scaled_outputs: [int8], biases: [fp32, bf16, fp16], dequantised_outputs: [bf16, fp16]}
  fp8_e5m2: {macs_per_cycle: 8192, pairs_with: [fp8_e5m2, fp8], outputs: [bf16, fp16, fp32], scaled_outputs: [int8], biases: [fp32, bf16, fp16], dequantised_outputs: [bf16, fp16]}
  hif8: {macs_per_cycle: 8192, pairs_with: [hif8], outputs: [bf16, fp16, fp32], scaled_outputs: [bf16, int8], biases: [fp32, bf16, fp16], dequantised_outputs: [bf16, fp16]}

# Cores, clock and L2: platform. HBM of a 950PR: ddr_rate x 32 x 1650 MHz, which matches the stated 1.6 and 1.4 TB/s.
# HBM of a 950DT: the 3.5 TB/s that deepseek-ai/DeepGEMM-Ascend reaches (4.0 is stated), scaled by ddr_rate.
parts:
  - {socs: [Ascend950PR_9589], cores: 32, clock_mhz: 1650, l2_bytes: 134217728, hbm_tb_s: 1.64}
  - {socs: [Ascend950PR_958b], cores: 32, clock_mhz: 1650, l2_bytes: 117440512, hbm_tb_s: 1.43}
  - {socs: [Ascend950PR_9579], cores: 28, clock_mhz: 1650, l2_bytes: 134217728, hbm_tb_s: 1.64}
  - {socs: [Ascend950PR_957b, Ascend950PR_957bx, Ascend950PR_957c], cores: 28, clock_mhz: 1650, l2_bytes: 117440512, hbm_tb_s: 1.43}
  - {socs: [Ascend950PR_957d], cores: 28, clock_mhz: 1650, l2_bytes: 100663296, hbm_tb_s: 1.21}
  - {socs: [Ascend950PR_9599], cores: 36, clock_mhz: 1800, l2_bytes: 134217728, hbm_tb_s: 1.64}
  - {socs: [Ascend950PR_950z], cores: 4, clock_mhz: 1650, l2_bytes: 16777216, hbm_tb_s: 0.21}
  - {socs: [Ascend950DT_9581, Ascend950DT_9582, Ascend950DT_9581x, Ascend950DT_9582x], cores: 32, clock_mhz: 1650, l2_bytes: 134217728, hbm_tb_s: 3.5}
  - {socs: [Ascend950DT_9583, Ascend950DT_9584], cores: 32, clock_mhz: 1650, l2_bytes: 117440512, hbm_tb_s: 3.06}
  - {socs: [Ascend950DT_9585, Ascend950DT_9586], cores: 32, clock_mhz: 1650, l2_bytes: 134217728, hbm_tb_s: 2.67}
  - {socs: [Ascend950DT_9587, Ascend950DT_9588], cores: 32, clock_mhz: 1650, l2_bytes: 117440512, hbm_tb_s: 2.36}
  - {socs: [Ascend950DT_9571, Ascend950DT_9572], cores: 28, clock_mhz: 1650, l2_bytes: 134217728, hbm_tb_s: 3.5}
  - {socs: [Ascend950DT_9573, Ascend950DT_9574], cores: 28, clock_mhz: 1650, l2_bytes: 117440512, hbm_tb_s: 3.06}
  - {socs: [Ascend950DT_9575, Ascend950DT_9576], cores: 28, clock_mhz: 1650, l2_bytes: 134217728, hbm_tb_s: 2.67}
  - {socs: [Ascend950DT_9577, Ascend950DT_9578], cores: 28, clock_mhz: 1650, l2_bytes: 117440512, hbm_tb_s: 2.36}
  - {socs: [Ascend950DT_9591, Ascend950DT_9592, Ascend950DT_95A1, Ascend950DT_95A2], cores: 36, clock_mhz: 1800, l2_bytes: 134217728, hbm_tb_s: 3.5}
  - {socs: [Ascend950DT_9595, Ascend950DT_9596], cores: 36, clock_mhz: 1800, l2_bytes: 134217728, hbm_tb_s: 2.67}
  - {socs: [Ascend950DT_950x], cores: 8, clock_mhz: 1650, l2_bytes: 33554432, hbm_tb_s: 0.83}
  - {socs: [Ascend950DT_950y], cores: 8, clock_mhz: 1650, l2_bytes: 33554432, hbm_tb_s: 0.61}
