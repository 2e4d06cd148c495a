stacks: none
prefetch: 0
layers:
  - {match: Conv, cores: [0], split: none, tile: whole, order: [K, OY], sparsity: "2:4", input_density: 0.5}
