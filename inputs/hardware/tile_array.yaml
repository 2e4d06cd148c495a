# Four columns of four compute tiles, each column under a memory tile, in the spirit of AMD's XDNA. It is no model of
# that chip.
#
# Published (AMD, Versal AIE-ML Architecture Manual, AM020, "Summary"):
#   a tile does 512 8-bit operations a cycle, has 64 KiB of data memory, and loads 512 and stores 256 bits a cycle;
#   a stream is 32 bits wide; a memory tile has 512 KiB
# Published (AMD, Riallto, "Ryzen AI column architecture and tiles"):
#   a column has four compute tiles, a memory tile, and an interface to system memory
# Assumed: all else. That is the four columns, the clock, the registers and dataflows, two streams into a tile, the
# bandwidths of memory tiles and DRAM, which activations fold, and every latency and energy.
# Also assumed: the DMA engines, and the mesh's routing and efficiency.

name: tile_array
clock: 1 GHz

offchip:
  name: dram
  size: 4 GiB
  bandwidth: 64 bit/cycle  # of each column's interface
  ports: 4
  efficiency: 0.8
  burst: 64 B
  layout: channels_last
  latency: 100 ns
  energy: 8 pJ/bit

buffers:
  - name: memory_tile
    size: 512 KiB
    cores: [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11], [12, 13, 14, 15]]
    read_bandwidth: 192 bit/cycle
    write_bandwidth: 192 bit/cycle
    latency: 8 cycles
    energy: 0.1 pJ/bit
    dma: {setup: 16 cycles, issue_interval: 4 cycles, outstanding: 32, request: 64 B}

core_types:
  compute_tile:
    runs: [conv, matmul, pool, elementwise, reduce]
    folds: [Relu, Clip]
    array: {pixels: 4, filters: 8, depth: 8}
    op_energy: 0.15 pJ
    accumulator: 32 bit
    tile_overhead: 50 cycles
    dma: {setup: 16 cycles, issue_interval: 8 cycles}
    dataflows:
      - {pixels: [OY, OX], filters: K, depth: [C, FY, FX]}
      - {pixels: [OY, OX], filters: G, depth: [FY, FX]}  # for depthwise layers and pooling
    memories:
      - {name: sum_reg, size: 32 B, holds: [outputs], shared_by: [depth], energy: 0.005 pJ/bit}
      - {name: weight_reg, size: 4 B, holds: [weights], shared_by: [pixels], energy: 0.005 pJ/bit}
      - name: data_memory
        size: 64 KiB
        holds: [inputs, weights, outputs]
        shared_by: [pixels, filters, depth]
        read_bandwidth: 512 bit/cycle
        write_bandwidth: 256 bit/cycle
        energy: 0.04 pJ/bit

cores: [{type: compute_tile, count: 16}]

links:  # each row of this grid is a column of the chip
  - mesh: {rows: 4, cols: 4}
    routing: xy
    bandwidth: 64 bit/cycle
    efficiency: 0.95
    latency: 2 cycles
    energy: 0.05 pJ/bit
