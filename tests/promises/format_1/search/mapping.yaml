# 799 cycles, 325406.72 pJ. To get them again, give this file as --mapping to:
# stream-sim run layers.yaml --hardware rich_chip.yaml --batch=2
stacks: none
prefetch: unlimited
layers:
  - {match: wide, cores: [0], split: none, tile: whole, stationary: weights, minimize: latency, dataflow: best, preload: false}
  - {match: point, cores: [0], split: none, tile: whole, stationary: inputs, minimize: latency, dataflow: best, preload: false}
