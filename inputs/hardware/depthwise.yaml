# An array of 1,008 PEs (core 0) that takes a whole 3 x 3 window for 7 output rows of 16 channels at each step.
# Depthwise layers fill it, since it needs no channels to sum over.
# A vector core (1) shares its SRAM, and runs the layers without filters.
#
# Energies are those of ZigZag 3.8.5's example hardware, as worked out in quad_core.yaml. They are not measurements.
#   8-bit multiply-accumulate   0.04 pJ
#   1 B and 2 B registers       0.00125 pJ/bit
#   128 B register file         0.012 pJ/bit
#   2 MiB SRAM                  read 0.203, write 0.185 pJ/bit
#   DRAM                        read 10.9, write 11.7 pJ/bit
# Assumed: a register of up to 8 B costs per bit what a 2 B one does, any operation costs what a
# multiply-accumulate does, and all sizes and bandwidths.
# The inner memories have no bandwidth, since they are built to keep pace with their PEs.

name: depthwise
clock: 1 GHz

offchip:
  bandwidth: 128 bit/cycle
  read_energy: 10.9 pJ/bit
  write_energy: 11.7 pJ/bit

core_types:
  depthwise:
    runs: [conv, matmul]
    array: {channels: 16, pixels: 7, taps: 9}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dataflows:
      - {channels: G, pixels: OY, taps: {FY: 3, FX: 3}}
      - {channels: K, pixels: OY, taps: [C, FY, FX]}  # for all other layers
    memories:
      - {name: weight_reg, size: 2 B, holds: [weights], shared_by: [pixels], energy: 0.00125 pJ/bit}
      # In a depthwise layer, the only reuse of an input is the overlap of windows.
      - name: window_reg
        size: 128 B
        holds: [inputs]
        shared_by: [pixels, taps]
        keeps_overlap: true
        energy: 0.012 pJ/bit
      - {name: sum_reg, size: 8 B, holds: [outputs], shared_by: [taps], energy: 0.00125 pJ/bit}
      - &sram
        name: sram_2MB
        size: 2 MiB
        holds: [inputs, weights, outputs]
        read_bandwidth: 8192 bit/cycle  # the first windows of a row, of all 16 channels, and their filters
        write_bandwidth: 1024 bit/cycle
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

cores: [depthwise, vector]

shared_memories:
  - {memory: sram_2MB, cores: [0, 1]}
