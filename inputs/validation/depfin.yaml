# DepFiN, as branch `validation` of KULeuven-MICAS/stream records it. The chip's paper was not consulted.
# Each value is from there, unless marked as assumed. All energies are placeholders, and are not validated.

name: depfin
clock: 1 GHz  # assumed: the measurement is in cycles

offchip: {bandwidth: 64 bit/cycle, energy: 10 pJ/bit}

core_types:
  conv:
    runs: [conv]
    array: {pixels: 128, channels: 16}
    op_energy: 0.04 pJ
    accumulator: 16 bit
    dataflows:
      - {pixels: OX, channels: K}
    memories:  # assumed: registers keep pace with their PEs
      - {name: input_reg, size: 1 B, holds: [inputs], shared_by: [channels], energy: 0.001 pJ/bit}
      - {name: weight_reg, size: 1 B, holds: [weights], shared_by: [pixels], energy: 0.001 pJ/bit}
      - {name: sum_reg, size: 2 B, holds: [outputs], shared_by: [], energy: 0.001 pJ/bit}
      - {name: weight_sram, size: 512 KiB, holds: [weights], bandwidth: 128 bit/cycle, energy: 0.1 pJ/bit}
      - name: activation_sram
        size: 1 MiB
        holds: [inputs, outputs]
        energy: 0.1 pJ/bit
        ports:
          - {bandwidth: 1024 bit/cycle, carries: {inputs: [to_array, fill]}}
          # assumed: the port that takes outputs also reads them
          - {bandwidth: 1024 bit/cycle, carries: {outputs: [from_array, to_array, fill, drain]}}

cores: [conv]
