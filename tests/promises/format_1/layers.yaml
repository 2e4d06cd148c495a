name: pair
input: [1, 16, 8, 8]
layers:
  - {op: conv, name: wide, channels: 16, kernel: 3, padding: same}
  - {op: relu}
  - {op: conv, name: point, channels: 8, kernel: 1}
