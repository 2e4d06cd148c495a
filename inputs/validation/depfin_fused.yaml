# A mapping of FSRCNN on depfin.yaml: all layers fused, in tiles of one row.
stacks: all
layers:
  - {match: Conv, tile: {OY: 1}}
