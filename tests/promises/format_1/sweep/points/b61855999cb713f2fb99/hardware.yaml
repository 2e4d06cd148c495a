name: duo
clock: 500 MHz
offchip: {bandwidth: 64 bit/cycle, energy: 10 pJ/bit}
core_types:
  matrix:
    runs: [conv, matmul, elementwise]
    array: {rows: 8, cols: 8}
    op_energy: 0.5 pJ
    accumulator: 32 bit
    dataflows: [{rows: K, cols: C}]
    memories:
      - {name: sram, size: 64 KiB, holds: [inputs, weights, outputs], shared_by: [rows, cols], energy: 0 pJ/bit}
cores: [{type: matrix, count: 2}]
links:
  - {between: [0, 1], bandwidth: 32 bit/cycle, energy: 0 pJ/bit}
