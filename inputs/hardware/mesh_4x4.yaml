# Sixteen alike cores of 256 PEs in a mesh, with an off-chip port at each corner. All run every kind of layer.
#
# Energies are those of ZigZag 3.8.5's example hardware (tpu_like.yaml, at
# commit 3d12a96e; MICAS, KU Leuven), divided by the width of an access. They are not measurements.
#   8-bit multiply-accumulate   0.04 pJ
#   128 B register file         0.095 pJ / 8 bit = 0.012 pJ/bit
#   2 MiB SRAM                  read 416.16 pJ / 2048 bit = 0.203, write 378.4 pJ / 2048 bit = 0.185 pJ/bit
#   DRAM                        read 700 pJ / 64 bit = 10.9, write 750 pJ / 64 bit = 11.7 pJ/bit
# Assumed: an SRAM's energy per bit goes with the square root of its size, so
#   512 KiB   0.203 and 0.185 x sqrt(1/4) = 0.102 and 0.093 pJ/bit
# Also assumed: any operation costs what a multiply-accumulate does, a hop costs 0.1 pJ/bit and 1 cycle,
# the mesh's routing and efficiency, and all sizes and bandwidths.
# Registers have no bandwidth, since they are built to keep pace with their PEs.

name: mesh_4x4
clock: 1 GHz

offchip:
  bandwidth: 64 bit/cycle  # of each port
  read_energy: 10.9 pJ/bit
  write_energy: 11.7 pJ/bit
  cores: [[0], [3], [12], [15]]

core_types:
  matrix:
    runs: [conv, matmul, pool, elementwise, reduce]
    array: {rows: 16, cols: 16}
    op_energy: 0.04 pJ
    accumulator: 32 bit
    dataflows:
      - {rows: K, cols: C}
      - {rows: K, cols: [C, FY, FX]}  # for few input channels
      - {rows: G, cols: [FY, FX]}  # for depthwise layers and pooling
    memories:
      - {name: weight_reg, size: 128 B, holds: [weights], shared_by: [], energy: 0.012 pJ/bit}
      - {name: sum_reg, size: 128 B, holds: [outputs], shared_by: [cols], energy: 0.012 pJ/bit}
      - name: sram_512KB
        size: 512 KiB
        holds: [inputs, weights, outputs]
        shared_by: [rows, cols]
        read_bandwidth: 1536 bit/cycle
        write_bandwidth: 512 bit/cycle
        read_energy: 0.102 pJ/bit
        write_energy: 0.093 pJ/bit

cores: [{type: matrix, count: 16}]

links:
  - mesh: {rows: 4, cols: 4}
    routing: xy
    bandwidth: 128 bit/cycle
    efficiency: 0.9
    latency: 1 cycle
    energy: 0.1 pJ/bit
