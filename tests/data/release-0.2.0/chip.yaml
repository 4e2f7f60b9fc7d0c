format: 1
name: "Ascend910B3"
constants:
  cores: {value: 20, unit: "cores", source: "base chip"}
  clock_mhz: {value: 1800, unit: "MHz", source: "base chip"}
  hbm_tb_s: {value: 1.6, unit: "TB/s", source: "base chip"}
  l2_bytes: {value: 201326592, unit: "B", source: "base chip"}
  l1_bytes: {value: 524288, unit: "B", source: "base chip"}
  l0a_bytes: {value: 65536, unit: "B", source: "base chip"}
  l0b_bytes: {value: 65536, unit: "B", source: "base chip"}
  l0c_bytes: {value: 131072, unit: "B", source: "base chip"}
  ub_bytes: {value: 196608, unit: "B", source: "base chip"}
  bias_table_bytes: {value: 1024, unit: "B", source: "base chip"}
  fixpipe_buffer_bytes: {value: 2048, unit: "B", source: "base chip"}
  launch_us: {value: 5.42, unit: "us", source: "fitted to m.csv"}
  core_launch_us: {value: 0.162, unit: "us per core", source: "fitted to m.csv"}
  flag_cycles: {value: 0.0, unit: "cycles", source: "base chip"}
  step_cycles: {value: 125.0, unit: "cycles", source: "base chip"}
  tile_cycles: {value: 300.0, unit: "cycles", source: "base chip"}
  queue_steps: {value: 8.0, unit: "K steps", source: "base chip"}
  overlap_loss: {value: 0.0319, unit: "of the run", source: "fitted to m.csv"}
  hbm_share: {value: 0.898, unit: "of hbm_tb_s", source: "base chip"}
  l2_rate: {value: 2100.0, unit: "B/cycle", source: "base chip"}
  l2_rate_cores: {value: 20.0, unit: "cores", source: "base chip"}
  l2_share: {value: 1.0, unit: "of l2_bytes", source: "base chip"}
  l2_write_cost: {value: 0.5, unit: "of a read", source: "base chip"}
  hit_rate: {value: 142.0, unit: "B/cycle", source: "base chip"}
  miss_rate: {value: 40.6, unit: "B/cycle", source: "fitted to m.csv"}
  memory_clock_mhz: {value: 1800.0, unit: "MHz", source: "base chip"}
  shared_miss_wait: {value: 0.745, unit: "of a miss", source: "fitted to m.csv"}
  drifted_miss_wait: {value: 0.547, unit: "of shared_miss_wait", source: "fitted to m.csv"}
  same_address_cycles: {value: 0.29, unit: "cycles", source: "base chip"}
  load_cycles: {value: 45.0, unit: "cycles", source: "base chip"}
  load_latency: {value: 60.0, unit: "cycles", source: "base chip"}
  slice_load_cycles: {value: 1550.0, unit: "cycles", source: "base chip"}
  cuts_requests: {value: 1.0, unit: "1 or 0", source: "base chip"}
  request_cycles: {value: 4.15, unit: "cycles", source: "base chip"}
  block_row_cycles: {value: 13.7, unit: "cycles", source: "base chip"}
  row_cost: {value: 0.657, unit: "per wasted byte", source: "base chip"}
  miss_row_cost: {value: 0.211, unit: "per wasted byte", source: "base chip"}
  l2_row_cost: {value: 0.432, unit: "per wasted byte", source: "base chip"}
  hbm_row_cost: {value: 0.035, unit: "per waste squared", source: "base chip"}
  odd_pitch_store: {value: 1.82, unit: "factor", source: "base chip"}
  even_pitch_cost: {value: 1.34, unit: "at 64 KiB", source: "fitted to m.csv"}
  l0a_rate: {value: 256.0, unit: "B/cycle", source: "base chip"}
  l0b_rate: {value: 128.0, unit: "B/cycle", source: "base chip"}
  l0b_transposing_rate: {value: 128.0, unit: "B/cycle", source: "base chip"}
  scale_rate: {value: 32.0, unit: "B/cycle", source: "base chip"}
  copy_cycles: {value: 24.0, unit: "cycles", source: "base chip"}
  l0_swap_cycles: {value: 42.9, unit: "cycles", source: "fitted to m.csv"}
  bank_conflict: {value: 1.22, unit: "factor", source: "base chip"}
  mmad_latency: {value: 62.0, unit: "cycles", source: "base chip"}
  store_rate: {value: 116.0, unit: "B/cycle", source: "base chip"}
  store_l2_rate: {value: 86.0, unit: "B/cycle/core", source: "base chip"}
  store_cycles: {value: 20.0, unit: "cycles", source: "base chip"}
  reduce_us: {value: 4.05, unit: "us", source: "base chip"}
  barrier_us: {value: 2.6, unit: "us", source: "base chip"}
  reduce_part_cycles: {value: 417.0, unit: "cycles", source: "base chip"}
  call_cycles: {value: 1270.0, unit: "cycles", source: "base chip"}
  call_step_cycles: {value: 220.0, unit: "cycles", source: "base chip"}
  call_load_cycles: {value: 1010.0, unit: "cycles", source: "base chip"}
  accumulate_rate: {value: 40.3, unit: "B/cycle", source: "base chip"}
  repack_rate: {value: 17.6, unit: "B/cycle", source: "base chip"}
  reduce_rate: {value: 126.0, unit: "B/cycle", source: "base chip"}
  vector_rate: {value: 64.0, unit: "B/cycle", source: "base chip"}
  vector_pass_rate: {value: 256.0, unit: "B/cycle", source: "base chip"}
  ub_link_rate: {value: 128.0, unit: "B/cycle", source: "base chip"}
  handover_cycles: {value: 400.0, unit: "cycles", source: "base chip"}
measured: ["chip Ascend910B3", "dtype bf16", "dtype fp16", "l2 cold"]
# How far predictions for this chip may be off. Written by `autotune calibrate`.
errors:
  sizes: {harness: 0.0127, launch_us: 0.381, waiting: 0.0394, new_problem: 0.05, one_buffer: 0.05, loads: 0.0235, stalls: 0.111, slices: 0.263, distance: 0.04, stream_k: 0.12, stores: 0.144, vector: 0.15, algorithm: 0.0339, reduction: 0.153, kernel: 0.00828, repeat: 0.00772, repeat_us: 0.0888, new_method: 0.1, new_mode: 0.015}
  lean: 0.5
  bias: 0.002
  landmarks:
    tile_rows: [4.0, 4.67, 4.0, 4.67, 4.0, 4.67]
    tile_cols: [5.33, 5.33, 5.33, 5.33, 5.33, 5.33]
    mmad_cycles: [5.33, 6.0, 5.33, 6.0, 5.33, 6.0]
    load_bytes: [7.5, 8.0, 7.5, 8.0, 7.5, 8.0]
    row_bytes_a: [6.0, 6.0, 6.0, 6.0, 6.0, 6.0]
    row_bytes_b: [6.0, 6.0, 6.0, 6.0, 6.0, 6.0]
    misalignment_across_k: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    misalignment_along_k: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    even_pitch_a: [6.5, 6.5, 6.5, 6.5, 6.5, 6.5]
    even_pitch_b: [6.5, 6.5, 6.5, 6.5, 6.5, 6.5]
    busy_cores: [1.99, 1.67, 2.0, 1.67, 1.99, 1.67]
    missed_bytes: [1.48, 0.32, 0.2, 1.27, 0.79, 0.65]
  draws:
    launch_us: [0.094, -0.099, 0.48, 0.078, -0.4, 0.27, 0.97, 0.71, -0.53, -0.94, -0.47, 0.031]
    core_launch_us: [-0.056, -0.001, -0.047, -0.02, 0.0036, -0.018, -0.029, -0.0046, 0.018, 0.068, 0.0035, 0.0067]
    hbm_share: [0.022, 0.0023, -0.019, -0.023, -0.012, 0.0054, -0.025, -0.0048, -0.0041, 0.014, 0.0051, 0.009]
    l2_rate: [-130.0, -25.0, 160.0, 290.0, -250.0, 300.0, 260.0, 150.0, 52.0, -63.0, 290.0, 380.0]
    l2_share: [0.09, 0.066, 0.018, -0.06, -0.00022, 0.033, -0.064, 0.02, 0.021, 0.035, -0.059, -0.033]
    hit_rate: [-3.2, -11.0, 17.0, -4.9, 3.8, -2.8, 15.0, 12.0, 6.3, -22.0, 0.58, 6.2]
    miss_rate: [-2.8, -1.5, 0.94, -3.5, -2.6, 1.2, 1.7, 6.0, -0.45, 0.95, -2.4, -1.2]
    shared_miss_wait: [-0.031, -0.012, 0.19, 0.00083, -0.1, 0.19, 0.0069, 0.27, -0.0097, -0.13, -0.0038, 0.012]
    drifted_miss_wait: [0.054, -0.12, -0.12, -0.22, 0.076, -0.065, 0.064, -0.14, 0.099, -0.049, -0.084, -0.015]
    request_cycles: [-1.7, 0.29, -0.44, 0.082, -0.057, 0.15, 0.52, -0.57, 1.1, 0.54, 0.63, 0.87]
    block_row_cycles: [1.6, 1.7, 0.15, -2.9, -0.27, -1.5, -2.8, 0.52, -1.1, -2.1, -2.1, 0.54]
    slice_load_cycles: [110.0, 400.0, -4.2, 310.0, 420.0, 350.0, -710.0, 370.0, 100.0, 130.0, 110.0, 110.0]
    l0_swap_cycles: [8.6, -7.4, -36.0, -2.3, -16.0, 21.0, -5.7, 2.0, -17.0, -9.7, 0.45, -31.0]
    row_cost: [0.038, -0.013, -0.15, -0.3, 0.064, -0.037, -0.066, -0.03, 0.23, -0.0062, 0.011, -0.19]
    miss_row_cost: [0.041, 0.023, 0.027, 0.0012, 0.023, 0.0093, 0.015, -0.0038, -0.037, 0.026, -0.048, -0.006]
    l2_row_cost: [-0.026, -0.13, 0.077, -0.025, -0.055, 0.065, -0.06, 0.17, 0.044, -0.059, -0.24, -0.16]
    even_pitch_cost: [0.59, -0.038, -0.057, 0.8, -0.65, -0.35, -0.21, 0.34, -0.34, -0.25, -0.79, 0.29]
    odd_pitch_store: [0.4, -0.24, 0.082, -0.65, -0.24, 0.69, 0.068, 1.2, -0.39, 0.29, -0.098, 0.28]
    overlap_loss: [0.00015, -0.0085, -0.012, 0.046, -0.0012, -0.031, -0.0091, 0.011, -0.0077, 0.021, 0.015, -0.0032]
    repack_rate: [-1.9, -4.0, -2.8, -5.9, 4.8, 6.4, -5.0, -4.7, -7.1, -3.9, -12.0, -4.6]
    reduce_us: [1.3, -0.35, 0.85, -0.49, 1.8, 0.2, -0.38, 2.6, -0.32, -1.2, 0.2, -0.039]
    reduce_part_cycles: [160.0, -140.0, 120.0, 130.0, -100.0, 24.0, -120.0, 350.0, -110.0, -68.0, -160.0, -52.0]
    reduce_rate: [-0.073, 9.6, -7.6, -2.3, -18.0, -10.0, 34.0, 13.0, -9.8, -17.0, -12.0, -0.27]
    barrier_us: [0.026, -0.56, -0.96, 1.1, 0.34, -0.28, -0.17, -0.4, -2.2, 0.087, -0.8, -0.75]
    call_cycles: [-220.0, 260.0, -410.0, -500.0, 220.0, 260.0, -340.0, 200.0, -100.0, 110.0, -440.0, 290.0]
    call_step_cycles: [45.0, 24.0, 21.0, -140.0, 9.8, -0.95, -5.5, -24.0, 2.1, 15.0, -9.9, -17.0]
    call_load_cycles: [180.0, -170.0, 150.0, 27.0, -120.0, -43.0, -140.0, 100.0, 52.0, -84.0, -170.0, 45.0]
    accumulate_rate: [12.0, -1.4, 5.2, -4.7, 0.84, -3.6, 3.7, -19.0, 8.1, -2.9, 4.5, -4.3]
# Last and in quotes, so that a file that was cut off is refused.
base: "Ascend910B3"