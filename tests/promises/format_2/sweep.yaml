workloads: [../format_1/layers.yaml]
hardware: chip.yaml
vary:
  core_types.sparse.clock: [500 MHz, 1 GHz]
search: {mapping: mapping.yaml, evaluations: 1}
