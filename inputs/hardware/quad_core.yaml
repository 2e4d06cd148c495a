# Four unlike cores of 1,024 PEs (0-3), a pooling core (4) and a vector core (5). Off-chip memory is core 6.
#
# Energies are those of ZigZag 3.8.5's example hardware (tpu_like.yaml and edge_tpu_like.yaml, at
# commit 3d12a96e; MICAS, KU Leuven), divided by the width of an access. They are not measurements.
#   8-bit multiply-accumulate   0.04 pJ
#   1 B and 2 B registers       0.01 pJ / 8 bit = 0.02 pJ / 16 bit = 0.00125 pJ/bit
#   128 B register file         0.095 pJ / 8 bit = 0.012 pJ/bit
#   2 MiB SRAM                  read 416.16 pJ / 2048 bit = 0.203, write 378.4 pJ / 2048 bit = 0.185 pJ/bit
#   DRAM                        read 700 pJ / 64 bit = 10.9, write 750 pJ / 64 bit = 11.7 pJ/bit
# Assumed: an SRAM's energy per bit goes with the square root of its size, so
#   1 MiB     0.203 and 0.185 x sqrt(1/2)  = 0.144 and 0.131 pJ/bit
#   256 KiB   0.203 and 0.185 x sqrt(1/8)  = 0.072 and 0.065 pJ/bit
# and so does a register file's: 16 B is 0.012 x sqrt(1/8) = 0.004 pJ/bit.
# Also assumed: a 4 B register costs per bit what a 2 B one does, any operation costs what a
# multiply-accumulate does, a link costs 0.1 pJ/bit, the DMA engines, and all sizes and bandwidths.
# Registers have no bandwidth, since they are built to keep pace with their PEs.

name: quad_core
clock: 1 GHz

offchip:
  bandwidth: 128 bit/cycle
  read_energy: 10.9 pJ/bit
  write_energy: 11.7 pJ/bit

core_types:
  channels:  # weight-stationary, for layers with many channels and for matmuls
    runs: [conv, matmul]
    array: {rows: 32, cols: 32}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dma: {setup: 8 cycles, issue_interval: 2 cycles}
    dataflows:
      - {rows: K, cols: C}
    memories:
      - {name: weight_reg, size: 128 B, holds: [weights], shared_by: [], energy: 0.012 pJ/bit}
      - {name: input_reg, size: 128 B, holds: [inputs], shared_by: [rows], energy: 0.012 pJ/bit}
      - {name: sum_reg, size: 128 B, holds: [outputs], shared_by: [cols], energy: 0.012 pJ/bit}
      - &sram_W
        name: sram_1MB_W
        size: 1 MiB
        holds: [weights]
        shared_by: [rows, cols]
        bandwidth: 1024 bit/cycle
        read_energy: 0.144 pJ/bit
        write_energy: 0.131 pJ/bit
      - &sram_A
        name: sram_1MB_A
        size: 1 MiB
        holds: [inputs, outputs]
        shared_by: [rows, cols]
        read_bandwidth: 2048 bit/cycle
        write_bandwidth: 1024 bit/cycle
        read_energy: 0.144 pJ/bit
        write_energy: 0.131 pJ/bit

  windows:  # flattens the filter window, so that a first layer of 3 channels fills the array
    runs: [conv, matmul]
    array: {rows: 64, cols: 16}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dma: {setup: 8 cycles, issue_interval: 2 cycles}
    dataflows:
      - {rows: K, cols: [C, FY, FX]}
    memories:
      - {name: weight_reg, size: 128 B, holds: [weights], shared_by: [], energy: 0.012 pJ/bit}
      - {name: input_reg, size: 128 B, holds: [inputs], shared_by: [rows], energy: 0.012 pJ/bit}
      - {name: sum_reg, size: 128 B, holds: [outputs], shared_by: [cols], energy: 0.012 pJ/bit}
      - *sram_W
      - *sram_A

  pixels:  # output-stationary, for large feature maps
    runs: [conv, matmul]
    array: {rows: 32, cols: 32}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dma: {setup: 8 cycles, issue_interval: 2 cycles}
    dataflows:
      - {rows: K, cols: [OY, OX]}
    memories:
      - {name: weight_reg, size: 128 B, holds: [weights], shared_by: [cols], energy: 0.012 pJ/bit}
      - {name: input_reg, size: 128 B, holds: [inputs], shared_by: [rows], energy: 0.012 pJ/bit}
      - {name: sum_reg, size: 4 B, holds: [outputs], shared_by: [], energy: 0.00125 pJ/bit}
      - *sram_W
      - *sram_A

  depthwise:  # unrolls groups, which leave the other arrays nearly idle
    runs: [conv, matmul]
    array: {rows: 32, cols: 32}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dma: {setup: 8 cycles, issue_interval: 2 cycles}
    dataflows:
      - {rows: G, cols: [OY, OX]}
      - {rows: K, cols: OX}
    memories:
      - {name: weight_reg, size: 128 B, holds: [weights], shared_by: [cols], energy: 0.012 pJ/bit}
      - {name: input_reg, size: 16 B, holds: [inputs], shared_by: [], energy: 0.004 pJ/bit}
      - {name: sum_reg, size: 4 B, holds: [outputs], shared_by: [], energy: 0.00125 pJ/bit}
      - *sram_W
      - {<<: *sram_A, read_bandwidth: 8192 bit/cycle}  # no two groups share an input: 8 bits for each PE

  pooling:
    runs: [pool, reduce]
    array: {lanes: 64}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dma: {setup: 8 cycles, issue_interval: 2 cycles}
    dataflows:
      - {lanes: G}
    memories:
      - name: sram_256KB
        size: 256 KiB
        holds: [inputs, weights, outputs]
        shared_by: [lanes]
        read_bandwidth: 2560 bit/cycle
        write_bandwidth: 2048 bit/cycle
        read_energy: 0.072 pJ/bit
        write_energy: 0.065 pJ/bit

  vector:
    runs: [elementwise, reduce]
    array: {lanes: 64}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dma: {setup: 8 cycles, issue_interval: 2 cycles}
    dataflows:
      - {lanes: G}
      - {lanes: [B, OY, OX]}
      - {lanes: [C, FY, FX]}
    memories:
      - name: sram_256KB
        size: 256 KiB
        holds: [inputs, weights, outputs]
        shared_by: [lanes]
        read_bandwidth: 2560 bit/cycle
        write_bandwidth: 2048 bit/cycle
        read_energy: 0.072 pJ/bit
        write_energy: 0.065 pJ/bit

cores: [channels, windows, pixels, depthwise, pooling, vector]

links:
  - {ring: [0, 1, 2, 3], bandwidth: 256 bit/cycle, energy: 0.1 pJ/bit}
  - {bus: [0, 1, 2, 3, 4, 5], bandwidth: 256 bit/cycle, energy: 0.1 pJ/bit}
