# 2766 cycles, 261168 pJ. To get them again, give this file as --mapping, with another --out, to:
# stream-sim run layers.yaml --hardware chip.yaml
stacks: none
prefetch: 0
layers:
  - {match: wide, cores: [0], split: none, tile: whole, order: [K, OY], minimize: latency, dataflow: best, preload: false, sparsity: "2:4", input_density: 0.5}
  - {match: point, cores: [0], split: none, tile: whole, order: [K, OY], minimize: latency, dataflow: best, preload: false, sparsity: "2:4", input_density: 0.5}
# Written by stream-sim, which will not replace it once it is edited. Checksum a3d2d58b
