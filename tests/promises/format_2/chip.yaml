name: trio
clock: 1 GHz
offchip: {bandwidth: 64 bit/cycle, energy: 10 pJ/bit, burst: 1 B}
compression: {activations: bitmask}
host: {throughput: 8 op/cycle}
core_types:
  sparse:
    clock: 500 MHz
    array: {rows: 8, cols: 8}
    op_energy: 0.5 pJ
    dataflows: [{rows: K, cols: C}]
    sparsity: ["2:4"]
    static_power: 2 mW
    gated_power: 1 mW
    wake_time: 10 cycles
    memories: [{name: sram, size: 64 KiB, holds: [inputs, weights, outputs], energy: 0 pJ/bit}]
  crossbar:
    runs: [matmul]
    macro: {rows: 64, columns: 64, cell_energy: 1 fJ, programming: {row_time: 1 cycle, energy: 1 pJ/bit}}
    memories: [{name: sram, size: 64 KiB, holds: [inputs, outputs], energy: 0 pJ/bit}]
cores: [sparse, sparse, crossbar]
links: [{bus: [0, 1, 2], bandwidth: 32 bit/cycle}]
