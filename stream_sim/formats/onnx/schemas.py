"""Works around the gaps in ONNX's own shape inference."""

import numpy as np
from onnx import TensorProto, defs, numpy_helper

from stream_sim.formats.onnx.graph import Node

# Before opset 11, their inference passes over a negative axis, which runtimes count from the back.
_WITH_AXES = ("Concat", "Flatten", "Squeeze", "Unsqueeze")


def with_inference(schema: defs.OpSchema) -> defs.OpSchema:
    """Some versions infer no shapes, as GreaterOrEqual before opset 16. The nearest that does has the same."""
    if schema.domain:
        return schema
    if schema.name in _WITH_AXES and schema.since_version < 11:
        return defs.get_schema(schema.name, 11)
    if schema.deprecated:
        return defs.get_schema(schema.name, schema.since_version - 1)
    if schema.has_type_and_shape_inference_function:
        return schema
    opsets = range(schema.since_version, defs.onnx_opset_version() + 1)
    later = (defs.get_schema(schema.name, opset) for opset in opsets)
    return next((each for each in later if each.has_type_and_shape_inference_function), schema)


def known_inputs(node: Node) -> dict[str, TensorProto]:
    """Those whose values are at hand, by name. A Pad's axes may be int32, but its inference reads only int64."""
    known = {name: value.data for name, value in node.named_inputs.items() if value.data is not None}
    if node.op == "Pad":
        known |= {name: known[name].astype(np.int64) for name in node.proto.input[3:] if name in known}
    return {name: numpy_helper.from_array(data) for name, data in known.items()}
