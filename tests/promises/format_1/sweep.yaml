workloads: [layers.yaml]
hardware: chip.yaml
vary:
  offchip.bandwidth: [32 bit/cycle, 64 bit/cycle]
search: {mapping: mapping.yaml, evaluations: 1}
