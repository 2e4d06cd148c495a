# One core with the 4,096 PEs of quad_core's four, behind the same off-chip port. It runs every kind of layer.
#
# Energies are those of ZigZag 3.8.5's example hardware (tpu_like.yaml, at
# commit 3d12a96e; MICAS, KU Leuven), divided by the width of an access. They are not measurements.
#   8-bit multiply-accumulate   0.04 pJ
#   128 B register file         0.095 pJ / 8 bit = 0.012 pJ/bit
#   2 MiB SRAM                  read 416.16 pJ / 2048 bit = 0.203, write 378.4 pJ / 2048 bit = 0.185 pJ/bit
#   DRAM                        read 700 pJ / 64 bit = 10.9, write 750 pJ / 64 bit = 11.7 pJ/bit
# Assumed: an SRAM's energy per bit goes with the square root of its size, so
#   4 MiB     0.203 and 0.185 x sqrt(2) = 0.287 and 0.262 pJ/bit
# Also assumed: any operation costs what a multiply-accumulate does, and all sizes and bandwidths.
# Registers have no bandwidth, since they are built to keep pace with their PEs.

name: single_core
clock: 1 GHz

offchip:
  bandwidth: 128 bit/cycle
  read_energy: 10.9 pJ/bit
  write_energy: 11.7 pJ/bit

core_types:
  matrix:
    runs: [conv, matmul, pool, elementwise, reduce]
    array: {rows: 64, cols: 64}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dataflows:
      - {rows: K, cols: C}
      - {rows: K, cols: [C, FY, FX]}  # for few input channels
      - {rows: G, cols: [FY, FX]}  # for depthwise layers and pooling
    memories:
      - {name: weight_reg, size: 128 B, holds: [weights], shared_by: [], energy: 0.012 pJ/bit}
      - {name: sum_reg, size: 128 B, holds: [outputs], shared_by: [cols], energy: 0.012 pJ/bit}
      - name: sram_4MB_W
        size: 4 MiB
        holds: [weights]
        shared_by: [rows, cols]
        bandwidth: 2048 bit/cycle
        read_energy: 0.287 pJ/bit
        write_energy: 0.262 pJ/bit
      - name: sram_4MB_A
        size: 4 MiB
        holds: [inputs, outputs]
        shared_by: [rows, cols]
        read_bandwidth: 6144 bit/cycle
        write_bandwidth: 2048 bit/cycle
        read_energy: 0.287 pJ/bit
        write_energy: 0.262 pJ/bit

cores: [matrix]
