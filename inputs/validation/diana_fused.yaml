# A mapping of resnet18_start.onnx on diana.yaml: all layers fused, so that the cores work side by side.
# The cores are as recorded. The schedule is not recorded, so the stack and the tiles are assumed.
stacks: all
layers:
  - {match: conv1, cores: [0]}
  - {match: Conv, cores: [1]}
  - {match: "*", tile: {OY: 1}}
