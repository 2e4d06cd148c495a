# Solution 0, on hardware.yaml.
stacks: none
prefetch: 0
layers:
  - {match: wide, cores: [0], split: none, tile: whole, order: [K, OY], minimize: latency, dataflow: best, preload: false, sparsity: "2:4", input_density: 0.5}
  - {match: point, cores: [0], split: none, tile: whole, order: [K, OY], minimize: latency, dataflow: best, preload: false, sparsity: "2:4", input_density: 0.5}
