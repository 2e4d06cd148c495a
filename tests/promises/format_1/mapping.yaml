stacks: none
prefetch: 0
layers:
  - {match: Conv, cores: [0], split: none, tile: whole}
