# A systolic array of 1,024 PEs (core 0). Each PE keeps a sum until it is finished, while inputs stream along the rows
# and weights down the columns. No partial sum need leave the array.
# A vector core (1) shares its SRAM, and runs the layers without filters.
#
# Energies are those of ZigZag 3.8.5's example hardware, as worked out in quad_core.yaml. They are not measurements.
#   8-bit multiply-accumulate   0.04 pJ
#   1 B and 2 B registers       0.00125 pJ/bit
#   2 MiB SRAM                  read 0.203, write 0.185 pJ/bit
#   DRAM                        read 10.9, write 11.7 pJ/bit
# Assumed: a register of up to 8 B costs per bit what a 2 B one does, any operation costs what a
# multiply-accumulate does, and all sizes and bandwidths.
# The inner memories have no bandwidth, since they are built to keep pace with their PEs.

name: output_stationary
clock: 1 GHz

offchip:
  bandwidth: 128 bit/cycle
  read_energy: 10.9 pJ/bit
  write_energy: 11.7 pJ/bit

core_types:
  output_stationary:
    runs: [conv, matmul]
    array: {rows: 32, cols: 32}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    systolic: outputs
    dataflows:
      - {rows: [B, OY, OX], cols: K}
    memories:
      # Two sums, so that the last shifts out while the next one grows.
      - {name: sum_reg, size: 8 B, holds: [outputs], shared_by: [], energy: 0.00125 pJ/bit}
      - &sram
        name: sram_2MB
        size: 2 MiB
        holds: [inputs, weights, outputs]
        read_bandwidth: 512 bit/cycle  # an input for each row and a weight for each column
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

cores: [output_stationary, vector]

shared_memories:
  - {memory: sram_2MB, cores: [0, 1]}
