# A systolic array of 1,024 PEs (core 0). Each PE keeps a weight while the pixels stream past, and each column
# adds into accumulators for 4,096 pixels. Up to that size of feature map, a weight need leave the SRAM only once.
# A vector core (1) shares its SRAM, and runs the layers without filters.
#
# Energies are those of ZigZag 3.8.5's example hardware, as worked out in quad_core.yaml. They are not measurements.
#   8-bit multiply-accumulate   0.04 pJ
#   1 B and 2 B registers       0.00125 pJ/bit
#   2 MiB SRAM                  read 0.203, write 0.185 pJ/bit
#   DRAM                        read 10.9, write 11.7 pJ/bit
# Assumed: an SRAM's energy per bit goes with the square root of its size, so
#   16 KiB    0.203 x sqrt(1/128) = 0.018 pJ/bit
# Also assumed: a register of up to 8 B costs per bit what a 2 B one does, any operation costs what a
# multiply-accumulate does, and all sizes and bandwidths.
# The inner memories have no bandwidth, since they are built to keep pace with their PEs.

name: weight_stationary
clock: 1 GHz

offchip:
  bandwidth: 128 bit/cycle
  read_energy: 10.9 pJ/bit
  write_energy: 11.7 pJ/bit

core_types:
  weight_stationary:
    runs: [conv, matmul]
    array: {rows: 32, cols: 32}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    systolic: weights
    dataflows:
      - {rows: [C, FY, FX], cols: K}
    memories:
      # Two weights, so that the next shifts in while the present one is in use.
      - {name: weight_reg, size: 2 B, holds: [weights], shared_by: [], energy: 0.00125 pJ/bit}
      - {name: accumulators, size: 16 KiB, holds: [outputs], shared_by: [rows], energy: 0.018 pJ/bit}
      - &sram
        name: sram_2MB
        size: 2 MiB
        holds: [inputs, weights, outputs]
        read_bandwidth: 512 bit/cycle  # an input for each row and a weight for each column
        write_bandwidth: 512 bit/cycle  # too narrow for a row of partial sums at every step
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

cores: [weight_stationary, vector]

shared_memories:
  - {memory: sram_2MB, cores: [0, 1]}
