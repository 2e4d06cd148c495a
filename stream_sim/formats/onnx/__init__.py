"""From an ONNX model to a workload."""
