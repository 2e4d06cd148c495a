networks:
  - {name: slow, workload: ../format_1/layers.yaml, rate: 10 kHz, mapping: mapping.yaml}
  - name: quick
    workload: {input: [1, 64], layers: [{op: matmul, name: fc, columns: 8}]}
    rate: 20 kHz
    deadline: 10 us
