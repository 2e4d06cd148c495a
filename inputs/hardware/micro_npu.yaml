# A microcontroller's NPU with system SRAM and flash, in the spirit of Arm's Ethos-U55. It is no model of that chip.
#
# Published (Arm's Vela compiler: the accelerator ethos-u55-256, and the system Ethos_U55_High_End_Embedded):
#   256 multipliers at 500 MHz
#   SRAM at 4 GB/s, with bursts of 32 B and a latency of 32 cycles
#   flash at 0.5 GB/s, with bursts of 128 B and a latency of 64 cycles
# Assumed: all else. That is every size and energy, the array's shape and dataflows, what it runs and folds, and the
# host. Weights are not compressed, as they are on the real chip.
# Also assumed: the DMA engine.

name: micro_npu
clock: 500 MHz

offchip:  # outside the NPU
  - name: flash
    size: 16 MiB
    holds: [weights]
    bandwidth: 0.5 GB/s
    burst: 128 B
    layout: channels_last
    latency: 64 cycles
    energy: 20 pJ/bit
  - name: sram
    size: 4 MiB
    holds: [inputs, outputs]
    bandwidth: 4 GB/s
    burst: 32 B
    layout: channels_last
    latency: 32 cycles
    energy: 0.6 pJ/bit

host: {throughput: 2 op/cycle, latency: 2 us, op_energy: 10 pJ}

core_types:
  npu:
    runs: [conv, matmul, pool, elementwise]  # softmax and norms go to the host
    folds: [Relu, Clip, Sigmoid, Tanh]
    array: {pixels: 4, filters: 8, depth: 8}
    op_energy: 0.2 pJ
    accumulator: 32 bit
    tile_overhead: 32 cycles
    dma: {setup: 16 cycles, issue_interval: 8 cycles, outstanding: 16, request: 32 B}
    dataflows:
      - {pixels: [OY, OX], filters: K, depth: [C, FY, FX]}
      - {pixels: [OY, OX], filters: G}  # for depthwise layers and pooling
    memories:
      - {name: weight_reg, size: 2 B, holds: [weights], shared_by: [pixels], energy: 0.005 pJ/bit}
      - {name: sums, size: 256 B, holds: [outputs], shared_by: [depth], energy: 0.01 pJ/bit}
      - name: local
        size: 48 KiB
        holds: [inputs, weights, outputs]
        shared_by: [pixels, filters, depth]
        read_bandwidth: 512 bit/cycle
        write_bandwidth: 128 bit/cycle
        energy: 0.06 pJ/bit

cores: [npu]
