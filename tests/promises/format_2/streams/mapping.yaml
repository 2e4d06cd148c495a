# 2576 cycles, 345611.536 pJ. To get them again, give this file as --mapping, with another --out, to:
# stream-sim run scenario.yaml --hardware chip.yaml
stacks: none
prefetch: 0
priority: [slow, quick]
layers:
  - {match: slow/wide, cores: [0], split: none, tile: whole, order: [K, OY], minimize: latency, dataflow: best, preload: false, sparsity: "2:4", input_density: 0.5}
  - {match: slow/point, cores: [0], split: none, tile: whole, order: [K, OY], minimize: edp, dataflow: best, preload: false, sparsity: "2:4", input_density: 0.5}
  - {match: quick/fc, cores: [2], split: none, tile: whole, stationary: weights, minimize: latency, dataflow: best, preload: false}
# Written by stream-sim, which will not replace it once it is edited. Checksum abd14529
