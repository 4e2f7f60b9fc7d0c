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
  launch_us: {value: 4.5, unit: "us", source: "user"}
  core_launch_us: {value: 0.114, unit: "us per core", source: "base chip"}
  flag_cycles: {value: 0.0, unit: "cycles", source: "base chip"}
  step_cycles: {value: 125.0, unit: "cycles", source: "base chip"}
  tile_cycles: {value: 300.0, unit: "cycles", source: "base chip"}
  queue_steps: {value: 8.0, unit: "K steps", source: "base chip"}
  hbm_share: {value: 0.934, unit: "of hbm_tb_s", source: "base chip"}
  l2_rate: {value: 2090.0, unit: "B/cycle", source: "base chip"}
  l2_share: {value: 1.0, unit: "of l2_bytes", source: "base chip"}
  l2_write_cost: {value: 0.5, unit: "of a read", source: "base chip"}
  hit_rate: {value: 163.0, unit: "B/cycle", source: "base chip"}
  miss_rate: {value: 41.4, unit: "B/cycle", source: "base chip"}
  shared_miss_wait: {value: 0.685, unit: "of a miss", source: "base chip"}
  same_address_cycles: {value: 0.29, unit: "cycles", source: "base chip"}
  load_cycles: {value: 45.0, unit: "cycles", source: "base chip"}
  load_latency: {value: 60.0, unit: "cycles", source: "base chip"}
  row_cost: {value: 0.652, unit: "per wasted byte", source: "base chip"}
  miss_row_cost: {value: 0.213, unit: "per wasted byte", source: "base chip"}
  l2_row_cost: {value: 0.458, unit: "per wasted byte", source: "base chip"}
  hbm_row_cost: {value: 0.035, unit: "per waste squared", source: "base chip"}
  odd_pitch_rate: {value: 18.0, unit: "B/cycle", source: "base chip"}
  odd_pitch_store: {value: 2.15, unit: "factor", source: "base chip"}
  even_pitch_cost: {value: 1.87, unit: "at 64 KiB", source: "base chip"}
  l0a_rate: {value: 256.0, unit: "B/cycle", source: "base chip"}
  l0b_rate: {value: 128.0, unit: "B/cycle", source: "base chip"}
  l0b_transposing_rate: {value: 128.0, unit: "B/cycle", source: "base chip"}
  scale_rate: {value: 32.0, unit: "B/cycle", source: "base chip"}
  copy_cycles: {value: 24.0, unit: "cycles", source: "base chip"}
  bank_conflict: {value: 1.22, unit: "factor", source: "base chip"}
  mmad_latency: {value: 62.0, unit: "cycles", source: "base chip"}
  store_rate: {value: 116.0, unit: "B/cycle", source: "base chip"}
  store_l2_rate: {value: 86.0, unit: "B/cycle/core", source: "base chip"}
  store_cycles: {value: 20.0, unit: "cycles", source: "base chip"}
  reduce_us: {value: 10.3, unit: "us", source: "base chip"}
  reduce_rate: {value: 107.0, unit: "B/cycle", source: "base chip"}
  vector_rate: {value: 64.0, unit: "B/cycle", source: "base chip"}
# Last and in quotes, so that a file that was cut off is refused.
base: "Ascend910B3"