name: trio
clock: 1 GHz
offchip: {bandwidth: 64 bit/cycle, burst: 1 B, energy: 10 pJ/bit}
host: {throughput: 8 op/cycle}
compression: {activations: bitmask}
core_types:
  sparse:
    sparsity: ["2:4"]
    array: {rows: 8, cols: 8}
    op_energy: 0.5 pJ
    accumulator: 32 bit
    static_power: 2 pJ/cycle
    gated_power: 1 pJ/cycle
    wake_time: 10 cycles
    dataflows: [{rows: K, cols: C}]
    memories:
      - {name: sram, size: 64 KiB, holds: [inputs, weights, outputs], shared_by: [rows, cols], energy: 0 pJ/bit}
  crossbar:
    macro:
      rows: 64
      columns: 64
      count: 1
      depth: 1
      cell: 1 bit
      input_slice: 1 bit
      read_time: 1 cycles
      cell_energy: 0.001 pJ
      row_energy: 0 pJ
      column_energy: 0 pJ
      macro_energy: 0 pJ
      programming: {row_time: 1 cycles, energy: 1 pJ/bit}
    runs: [matmul]
    accumulator: 32 bit
    memories:
      - {name: sram, size: 64 KiB, holds: [inputs, outputs], shared_by: [rows, columns, macros], energy: 0 pJ/bit}
cores: [{type: sparse, count: 2}, crossbar]
links:
  - {bus: [0, 1, 2], bandwidth: 32 bit/cycle, energy: 0 pJ/bit}
