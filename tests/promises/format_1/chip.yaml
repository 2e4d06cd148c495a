name: duo
clock: 500 MHz
offchip: {bandwidth: 4 GB/s, energy: 80 pJ/B}
core_types:
  matrix:
    runs: [conv, matmul, elementwise]
    array: {rows: 8, cols: 8}
    op_energy: 500 fJ
    dataflows: [{rows: K, cols: C}]
    memories:
      - {name: sram, size: 64 KiB, holds: [inputs, weights, outputs], energy: 0 pJ/bit}
cores: [{type: matrix, count: 2}]
links:
  - {between: [0, 1], bandwidth: 32 bit/cycle}
