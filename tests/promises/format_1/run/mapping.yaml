# 2928 cycles, 395264 pJ. To get them again, give this file as --mapping to:
# stream-sim run layers.yaml --hardware chip.yaml
stacks: none
prefetch: 0
layers:
  - {match: wide, cores: [0], split: none, tile: whole, stationary: weights, minimize: latency, dataflow: best, preload: false}
  - {match: point, cores: [0], split: none, tile: whole, stationary: weights, minimize: latency, dataflow: best, preload: false}
