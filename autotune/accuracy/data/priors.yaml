# The constants that calibration fits: where each starts, how far it may be expected to move, and its hard bounds.
# Units and the keys of sources are in hwmodel/chips/, meanings in docs/model.md.
"950":
  launch_us: {value: 3, spread: 1.5, bounds: [0.5, 20], basis: "judgement: at least the 0.75 us by which a task outlasts its cores"}
  flag_cycles: {value: 30, spread: 30, bounds: [0, 200], basis: "judgement: the fixed cost of one instruction (cube-perf)"}
  hbm_share: {value: 0.99, spread: 0.02, bounds: [0.5, 1], basis: "copy: 1.61 to 1.65 of 1.64 TB/s"}
  l2_rate: {value: 2900, spread: 300, bounds: [1500, 3300], basis: "copy: 4.5 TB/s measured, 5.2 stated"}
  l2_share: {value: 0.75, spread: 0.1, bounds: [0.4, 1], basis: "copy: 75 MB stays in L2, 302 MB does not"}
  hit_rate: {value: 120, spread: 25, bounds: [60, 200], basis: "mskpp: 121 B/cycle for one core"}
  miss_rate: {value: 90, spread: 25, bounds: [20, 130], basis: "judgement: over the 66 B/cycle that each core of a 950DT draws from HBM"}
  load_cycles: {value: 60, spread: 60, bounds: [0, 400], basis: "judgement: below mskpp's 110 cycles for a lone copy"}
  load_latency: {value: 300, spread: 150, bounds: [0, 900], basis: "judgement: a round trip to L2"}
  row_cost: {value: 0.1, spread: 0.05, bounds: [0, 1], basis: "copy: rows of 128 B take 29% longer"}
  l2_row_cost: {value: 0.1, spread: 0.1, bounds: [0, 1], basis: "as row_cost"}
  odd_pitch_store: {value: 2, spread: 1, bounds: [1, 6], basis: "judgement: a partly written block is read first"}
  overlap_loss: {value: 0.03, spread: 0.03, bounds: [0, 0.3], basis: "judgement: load times scatter by a few percent"}
  store_rate: {value: 93, spread: 20, bounds: [40, 128], basis: "mskpp: 93 B/cycle for one core"}
910b:
  launch_us: {value: 3, spread: 2, bounds: [0.5, 20], basis: "as on the 950"}
  core_launch_us: {value: 0.1, spread: 0.1, bounds: [0, 0.5], basis: "judgement: blocks start one after another"}
  hbm_share: {value: 0.93, spread: 0.05, bounds: [0.5, 1], basis: "copy: 1.49 of 1.6 TB/s"}
  l2_rate: {value: 2400, spread: 400, bounds: [1000, 3300], basis: "platform: 110 B/cycle for 20 to 24 cores"}
  l2_share: {value: 0.9, spread: 0.1, bounds: [0.4, 1], basis: "copy: re-reading behaves like LRU"}
  hit_rate: {value: 160, spread: 20, bounds: [80, 200], basis: "mskpp: 150 to 163 B/cycle for one core"}
  miss_rate: {value: 36, spread: 8, bounds: [20, 100], basis: "mskpp: the hit rate over 4.5"}
  shared_miss_wait: {value: 0.75, spread: 0.25, bounds: [0, 1], basis: "judgement: 1 in lockstep, less as cores drift"}
  drifted_miss_wait: {value: 0.6, spread: 0.3, bounds: [0, 1], basis: "judgement: cores drift apart after the first round"}
  request_cycles: {value: 3.2, spread: 1.5, bounds: [0, 20], basis: "mskpp: a 512 B request takes 3.2 cycles at the hit rate"}
  block_row_cycles: {value: 14, spread: 4, bounds: [0, 50], basis: "JINX0004/op_opt: a probe gives about 8 ns for a row of 32 B"}
  slice_load_cycles: {value: 1200, spread: 600, bounds: [0, 5000], basis: "JINX0004/op_opt: about 1.3 us for each piece of K, which has two loads"}
  l0_swap_cycles: {value: 30, spread: 40, bounds: [0, 300], basis: "judgement: as flag_cycles on the 950"}
  row_cost: {value: 0.75, spread: 0.25, bounds: [0, 1], basis: "judgement: 1 if every request took the same time"}
  miss_row_cost: {value: 0.15, spread: 0.05, bounds: [0, 1], basis: "copy: streaming rows of 128 B reaches 1.07 TB/s"}
  l2_row_cost: {value: 0.25, spread: 0.25, bounds: [0, 1], basis: "judgement: between hbm_row_cost and row_cost"}
  even_pitch_cost: {value: 1, spread: 1, bounds: [0, 5], basis: "judgement: half the rate at worst"}
  odd_pitch_store: {value: 2, spread: 1, bounds: [1, 6], basis: "as on the 950"}
  overlap_loss: {value: 0.03, spread: 0.03, bounds: [0, 0.3], basis: "as on the 950"}
  repack_rate: {value: 16, spread: 8, bounds: [2, 128], basis: "judgement: a vector core moves one 32 B block every other cycle"}
  reduce_us: {value: 4, spread: 2, bounds: [1, 20], basis: "judgement: a barrier across cores, and starting the vector cores"}
  reduce_part_cycles: {value: 400, spread: 300, bounds: [0, 3000], basis: "judgement: a round trip to L2 for each partial tile"}
  reduce_rate: {value: 128, spread: 25, bounds: [30, 2000], basis: "judgement: two vector cores at vector_rate"}
  barrier_us: {value: 4, spread: 1.5, bounds: [1, 20], basis: "as reduce_us"}
  call_cycles: {value: 2000, spread: 700, bounds: [0, 8000], basis: "JINX0004/op_opt: about 1.3 us for each piece of K"}
  call_step_cycles: {value: 150, spread: 75, bounds: [0, 1000], basis: "judgement: step_cycles, and the library's run-time checks"}
  call_load_cycles: {value: 600, spread: 300, bounds: [0, 3000], basis: "mskpp: 800 cycles for a lone ND to NZ copy"}
  accumulate_rate: {value: 58, spread: 25, bounds: [10, 128], basis: "judgement: half of store_rate, since L2 reads before it adds"}
