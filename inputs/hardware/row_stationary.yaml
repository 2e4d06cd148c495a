# Six sets of 12 x 14 PEs, 1,008 in all (core 0). Each PE keeps rows of filters and slides them along a row of the
# input. Filter rows lie down the array and output rows across it, so the PEs of a diagonal share an input row.
# A vector core (1) shares its SRAM, and runs the layers without filters.
#
# Energies are those of ZigZag 3.8.5's example hardware, as worked out in quad_core.yaml. They are not measurements.
#   8-bit multiply-accumulate   0.04 pJ
#   1 B and 2 B registers       0.00125 pJ/bit
#   128 B register file         0.012 pJ/bit
#   2 MiB SRAM                  read 0.203, write 0.185 pJ/bit
#   DRAM                        read 10.9, write 11.7 pJ/bit
# Assumed: a register file's energy per bit goes with the square root of its size, so
#   64 B      0.012 x sqrt(1/2) = 0.008 pJ/bit
#   16 B      0.012 x sqrt(1/8) = 0.004 pJ/bit
# Also assumed: a register of up to 8 B costs per bit what a 2 B one does, any operation costs what a
# multiply-accumulate does, and all sizes and bandwidths.
# The inner memories have no bandwidth, since they are built to keep pace with their PEs.

name: row_stationary
clock: 1 GHz

offchip:
  bandwidth: 128 bit/cycle
  read_energy: 10.9 pJ/bit
  write_energy: 11.7 pJ/bit

core_types:
  row_stationary:
    runs: [conv, matmul]
    array: {rows: 12, cols: 14, sets: 6}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dataflows:
      - {rows: {FY: 3, C: 4}, cols: OY, sets: K}
      - {rows: {FY: 3, C: 4}, cols: {OY: 7, K: 2}, sets: K}  # for small feature maps
      - {rows: {FY: 4, C: 3}, cols: OY, sets: K}  # for a first layer's tall filters
      - {rows: {FY: 3, G: 4}, cols: OY, sets: G}  # for depthwise layers
      - {rows: C, cols: {OY: 7, K: 2}, sets: K}  # for filters of one row, and matmuls
    memories:
      - {name: weight_spad, size: 128 B, holds: [weights], shared_by: [], energy: 0.012 pJ/bit}
      - {name: input_spad, size: 16 B, holds: [inputs], shared_by: [], keeps_overlap: true, energy: 0.004 pJ/bit}
      - {name: sum_spad, size: 64 B, holds: [outputs], shared_by: [], energy: 0.008 pJ/bit}
      - &sram
        name: sram_2MB
        size: 2 MiB
        holds: [inputs, weights, outputs]
        read_bandwidth: 512 bit/cycle  # enough only if the PEs reuse what they hold
        write_bandwidth: 512 bit/cycle
        read_energy: 0.203 pJ/bit
        write_energy: 0.185 pJ/bit

  vector:
    runs: [pool, elementwise, reduce]
    array: {lanes: 64}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dataflows:
      - {lanes: G}
      - {lanes: [B, OY, OX]}
      - {lanes: [C, FY, FX]}
    memories:
      - {name: sum_reg, size: 4 B, holds: [outputs], shared_by: [], energy: 0.00125 pJ/bit}
      - {<<: *sram, read_bandwidth: 2560 bit/cycle, write_bandwidth: 2048 bit/cycle}

cores: [row_stationary, vector]

shared_memories:
  - {memory: sram_2MB, cores: [0, 1]}
