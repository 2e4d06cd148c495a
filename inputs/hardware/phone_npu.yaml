# Tensor and vector engines under one L2, in the spirit of the NPU of Samsung's Exynos 2400.
# It is no model of that chip.
#
# Published (Park et al., ISSCC 2025, as chipcraft.tech summarises it; the paper was not at hand):
#   two engines of 8,192 multipliers and two shallow ones of 512; vector engines of 4 x 32 lanes;
#   a shared scratchpad of 6 MB; 1,196 MHz
# Assumed: all else. That is the arrays' shapes and dataflows, one vector engine, the engines' own memories, 6 MB as
# 6 MiB, the DRAM, the host, and every bandwidth, latency and energy.
# Also assumed: the DMA engines.

name: phone_npu
clock: 1196 MHz

offchip:
  name: dram
  size: 8 GiB
  bandwidth: 51.2 GB/s
  efficiency: 0.7
  burst: 32 B
  layout: channels_last
  latency: 100 ns
  energy: 6 pJ/bit

buffers:
  - name: l2
    size: 6 MiB
    cores: all
    read_bandwidth: 2048 bit/cycle
    write_bandwidth: 2048 bit/cycle
    latency: 10 cycles
    energy: 0.2 pJ/bit
    dma: {setup: 24 cycles, issue_interval: 8 cycles, outstanding: 64, request: 64 B}

host: {throughput: 50 GOP/s, latency: 50 us, op_energy: 10 pJ}

core_types:
  general:
    runs: [conv, matmul]
    array: {pixels: 8, filters: 32, depth: 32}
    op_energy: 0.08 pJ
    accumulator: 32 bit
    tile_overhead: 64 cycles
    dma: {setup: 24 cycles, issue_interval: 8 cycles, outstanding: 16, request: 256 B}
    dataflows:
      - {pixels: [OY, OX], filters: K, depth: [C, FY, FX]}
    memories:
      - {name: weight_reg, size: 2 B, holds: [weights], shared_by: [pixels], energy: 0.002 pJ/bit}
      - {name: sums, size: 128 B, holds: [outputs], shared_by: [depth], energy: 0.005 pJ/bit}
      - name: l1
        size: 256 KiB
        holds: [inputs, weights, outputs]
        shared_by: [pixels, filters, depth]
        read_bandwidth: 4096 bit/cycle
        write_bandwidth: 2048 bit/cycle
        energy: 0.04 pJ/bit
  shallow:
    runs: [conv, matmul, pool]
    array: {pixels: 16, filters: 32}
    op_energy: 0.1 pJ
    accumulator: 32 bit
    tile_overhead: 64 cycles
    dma: {setup: 24 cycles, issue_interval: 8 cycles, outstanding: 16, request: 256 B}
    dataflows:
      - {pixels: [OY, OX], filters: G}  # for depthwise layers and pooling
      - {pixels: C, filters: K}  # for a matrix times a vector
    memories:
      - {name: sum_reg, size: 8 B, holds: [outputs], shared_by: [], energy: 0.002 pJ/bit}
      - name: l1
        size: 128 KiB
        holds: [inputs, weights, outputs]
        shared_by: [pixels, filters]
        read_bandwidth: 4096 bit/cycle
        write_bandwidth: 1024 bit/cycle
        energy: 0.03 pJ/bit
  vector:
    runs: [pool, elementwise, reduce]
    array: {lanes: 128}
    op_energy: 0.2 pJ
    accumulator: 32 bit
    tile_overhead: 64 cycles
    dma: {setup: 24 cycles, issue_interval: 8 cycles, outstanding: 16, request: 256 B}
    dataflows:
      - {lanes: G}
      - {lanes: [B, OY, OX]}
      - {lanes: [C, FY, FX]}
    memories:
      - {name: sum_reg, size: 4 B, holds: [outputs], shared_by: [], energy: 0.002 pJ/bit}
      - name: l1
        size: 128 KiB
        holds: [inputs, weights, outputs]
        shared_by: [lanes]
        read_bandwidth: 2048 bit/cycle
        write_bandwidth: 1024 bit/cycle
        energy: 0.03 pJ/bit

cores: [{type: general, count: 2}, {type: shallow, count: 2}, vector]
