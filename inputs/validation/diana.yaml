# DIANA, as branch `validation` of KULeuven-MICAS/stream records it. That is Stream's description, not a datasheet's.
# Each value is from there, unless marked as assumed. All energies are placeholders, and are not validated.

name: diana
clock: 1 GHz  # assumed: the measurement is in cycles

offchip: {bandwidth: 128 bit/cycle, energy: 10 pJ/bit}

core_types:
  digital:
    runs: [conv]
    array: {pixels: 16, channels: 16}
    op_energy: 0.04 pJ
    accumulator: 16 bit
    dataflows:
      - {pixels: OX, channels: K}
    memories:  # assumed: registers keep pace with their PEs
      - {name: input_reg, size: 1 B, holds: [inputs], shared_by: [channels], energy: 0.001 pJ/bit}
      - {name: weight_reg, size: 1 B, holds: [weights], shared_by: [pixels], energy: 0.001 pJ/bit}
      - {name: sum_reg, size: 2 B, holds: [outputs], shared_by: [], energy: 0.001 pJ/bit}
      - {name: weight_sram, size: 64 KiB, holds: [weights], bandwidth: 128 bit/cycle, energy: 0.1 pJ/bit}
      - &activation_sram
        name: activation_sram
        size: 256 KiB
        holds: [inputs, outputs]
        read_bandwidth: 512 bit/cycle  # assumed: of its two ports, one reads and one writes
        write_bandwidth: 512 bit/cycle
        energy: 0.1 pJ/bit

  analog:  # assumed: a step takes one cycle, as on a digital array
    runs: [conv]
    array: {inputs: 16, outputs: 16, window_rows: 3, window_cols: 3}
    op_energy: 0.04 pJ
    accumulator: 16 bit
    dataflows:
      - {inputs: C, outputs: K, window_rows: FY, window_cols: FX}
    memories:
      - {name: weight_reg, size: 1 B, holds: [weights], shared_by: [], energy: 0.001 pJ/bit}  # assumed: one weight
      - {name: weight_sram, size: 256 KiB, holds: [weights], bandwidth: 8192 bit/cycle, energy: 0.1 pJ/bit}
      - *activation_sram

  pooling:
    runs: [pool]
    array: {pixels: 16, window_rows: 2, window_cols: 2}
    op_energy: 0.04 pJ
    accumulator: 16 bit
    dataflows:
      - {pixels: OX, window_rows: FY, window_cols: FX}
    memories:  # a core must have a memory for weights, though these two read none
      - &only_memory {<<: *activation_sram, holds: [inputs, weights, outputs]}

  vector:
    runs: [elementwise]
    array: {lanes: 64}
    op_energy: 0.04 pJ
    accumulator: 16 bit
    dataflows:
      - {lanes: G}
    memories: [*only_memory]

cores: [digital, analog, pooling, vector]

shared_memories:
  - {memory: activation_sram, cores: [0, 1, 2, 3]}
