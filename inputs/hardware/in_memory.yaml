# A digital and an analog in-memory core beside a vector core, in the manner of DIANA (Ueyoshi et al., ISSCC 2022).
# It is no model of that chip. The macros' energies follow from counts of gates at 28 nm and 0.9 V, as in Sun,
# Houshmand and Verhelst (ICCAD 2023). The analog core is the more frugal, and holds more; the digital one is faster.
name: in_memory
clock: 500 MHz
offchip: {bandwidth: 128 bit/cycle, energy: 11 pJ/bit}

core_types:
  digital:
    macro:
      rows: 128
      columns: 256
      count: 16
      cell_energy: 4.1 fJ      # a product of two bits, and its share of the adder tree
      column_energy: 15 fJ     # its share of the accumulator
      programming: {row_time: 1 cycle, energy: 0.012 pJ/bit}
    memories: &memories
      - {name: sram, size: 512 KiB, holds: [inputs, outputs], bandwidth: 1024 bit/cycle, energy: 0.1 pJ/bit}
  analog:
    macro:
      rows: 1152
      columns: 512
      count: 4
      input_slice: 2 bit
      adc: {columns: 4, time: 8 ns, energy: 0.7 pJ}
      cell_energy: 0.57 fJ     # a product, and its share of the bit line
      row_energy: 81 fJ        # a DAC of 2 bits
      column_energy: 50 fJ     # its share of the shifted sum and the accumulator
      programming: {row_time: 2 cycles, energy: 0.012 pJ/bit}
    memories: *memories
  vector:
    array: {lanes: 64}
    op_energy: 0.1 pJ
    memories:
      - {name: sram, size: 256 KiB, holds: [inputs, weights, outputs], bandwidth: 1024 bit/cycle, energy: 0.07 pJ/bit}

cores: [digital, analog, vector]
links:
  - {bus: [0, 1, 2], bandwidth: 256 bit/cycle, energy: 0.1 pJ/bit}
