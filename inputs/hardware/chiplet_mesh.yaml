# 36 chiplets in a mesh, each with a global buffer, in the spirit of NVIDIA's Simba. It is no model of that chip.
#
# Published (the abstracts of Zimmer et al., VLSI 2019, and Shao et al., MICRO 2019):
#   36 chiplets in a mesh; 4 TOP/s for one alone, and 128 TOP/s for all; 0.11 pJ an operation at best
# As in Stream 1.13's example (simba_chiplet.yaml; MICAS, KU Leuven):
#   16 PEs of 8 x 8 multipliers a chiplet, here one array of 32 x 32; 24-bit sums; a global buffer of 256 KiB
# Derived: the clock, as 128 TOP/s / (36 x 1,024 x 2).
# Assumed: all else. That is the other sizes, every bandwidth, latency and energy, the dataflows, that a chiplet
# runs every kind of layer, and the DRAM with its ports at two edges of the mesh.
# Also assumed: the DMA engines, the interleaving over DRAM's ports, and the mesh's routing and efficiency.

name: chiplet_mesh
clock: 1.736 GHz

offchip:
  name: dram
  size: 4 GiB
  bandwidth: 25.6 GB/s  # of each port
  efficiency: 0.8
  burst: 32 B
  interleave: 1 KiB
  layout: channels_last
  latency: 60 ns
  energy: 8 pJ/bit
  cores: [[6], [24], [11], [29]]

buffers:
  - name: global
    size: 256 KiB
    cores: each
    holds: [inputs, outputs]
    bandwidth: 1024 bit/cycle
    latency: 4 cycles
    energy: 0.07 pJ/bit
    dma: {setup: 16 cycles, issue_interval: 4 cycles, outstanding: 128, request: 64 B}

core_types:
  chiplet:
    runs: [conv, matmul, pool, elementwise, reduce]
    array: {rows: 32, cols: 32}
    op_energy: 0.1 pJ
    accumulator: 24 bit
    tile_overhead: 32 cycles
    dma: {setup: 16 cycles, issue_interval: 4 cycles, outstanding: 64, request: 64 B}
    dataflows:
      - {rows: K, cols: [C, FY, FX]}
      - {rows: G, cols: [FY, FX]}  # for depthwise layers and pooling
    memories:
      - {name: weight_reg, size: 2 B, holds: [weights], shared_by: [], energy: 0.002 pJ/bit}
      - {name: sums, size: 1536 B, holds: [outputs], shared_by: [cols], energy: 0.01 pJ/bit}
      # The buffers of all 16 PEs, as one of each kind.
      - name: weight_buffer
        size: 512 KiB
        holds: [weights]
        shared_by: [rows, cols]
        bandwidth: 8192 bit/cycle
        energy: 0.03 pJ/bit
      - name: io_buffer
        size: 128 KiB
        holds: [inputs, outputs]
        shared_by: [rows, cols]
        bandwidth: 1024 bit/cycle
        energy: 0.02 pJ/bit

cores: [{type: chiplet, count: 36}]

links:
  - {mesh: {rows: 6, cols: 6}, routing: xy, bandwidth: 128 bit/cycle, efficiency: 0.9, latency: 20 ns, energy: 1 pJ/bit}
