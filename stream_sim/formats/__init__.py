"""Readers and writers: ONNX, our YAML files, and those of each peer."""
