# Solution 0, on hardware.yaml.
stacks: none
prefetch: 0
layers:
  - {match: wide, cores: [0], split: none, tile: whole, stationary: weights, minimize: latency, dataflow: best, preload: false}
  - {match: point, cores: [0], split: none, tile: whole, stationary: weights, minimize: latency, dataflow: best, preload: false}
