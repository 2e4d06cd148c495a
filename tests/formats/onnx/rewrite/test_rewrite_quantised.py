"""Quantised graphs keep their layers, and their tensors their widths."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from rewrite_models import assumes, check, integers, model, node, normal, on_host, run, widths

from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError

SCALES = {"s": np.float32(0.1), "t": np.float32(0.3), "z": np.uint8(100), "wz": np.int8(0)}
PER_CHANNEL = np.array([0.01, 0.02, 0.03, 0.04], np.float32)


def unsigned(*shape):
    return integers(np.uint8, 80, 120, *shape)


def signed(*shape):
    return integers(np.int8, -20, 20, *shape)


@pytest.mark.parametrize(
    ("quantised", "shape", "constants", "macs"),
    [
        (
            node("QLinearConv", "x,s,z,w,ws,wz,t,z,b", strides=[2, 2]),
            (1, 3, 5, 5),
            {
                "w": signed(4, 3, 3, 3),
                "ws": PER_CHANNEL,
                "wz": np.zeros(4, np.int8),
                "b": integers(np.int32, -900, 900, 4),
            },
            4 * 4 * 27,
        ),
        (node("ms.QLinearConv", "x,s,z,w,s,wz,t,z", channels_last=1), (1, 5, 4, 3), {"w": signed(2, 3, 1, 1)}, 120),
        (node("QLinearMatMul", "x,s,z,w,s,wz,t,z"), (2, 3, 5), {"w": signed(5, 4)}, 120),
        (
            node("ms.QGemm", "x,s,z,w,s,wz,b,t,z", transB=1, alpha=0.5),
            (3, 5),
            {"w": signed(4, 5), "b": integers(np.int32, -900, 900, 4)},
            60,
        ),
        (node("ms.QLinearAdd", "x,s,z,w,t,z,t,z"), (3, 5), {"w": unsigned(5)}, 0),
        (node("ms.QLinearMul", "x,s,z,x,t,z,t,z"), (3, 5), {}, 0),
        (node("ms.QLinearSigmoid", "x,s,z,s,z"), (3, 5), {}, 0),
        (node("ms.QLinearLeakyRelu", "x,s,z,s,z", alpha=0.4), (3, 5), {}, 0),
        (node("ms.QLinearSoftmax", "x,s,z,p,o", axis=-1, opset=13), (3, 5), {"p": np.float32(2**-8)}, 0),
        (node("ms.QLinearGlobalAveragePool", "x,s,z,s,z", channels_last=1), (1, 2, 3, 4), {}, 0),
        (node("ms.NhwcMaxPool", "x", kernel_shape=[2, 2]), (1, 2, 3, 4), {}, 0),
        (node("ms.QLinearAveragePool", "x,s,z,s,z", kernel_shape=[2, 2]), (1, 2, 3, 4), {}, 0),
    ],
)
def test_one_layer_at_its_own_widths(quantised, shape, constants, macs):
    feeds, constants = {"x": unsigned(*shape)}, SCALES | constants | {"o": np.uint8(0)}
    check([quantised], feeds, constants, macs, tolerance=1)
    (layer,) = read_workload(model([quantised], feeds, constants), activation_bits=32, weight_bits=32).layers
    assert (layer.name, layer.origin, set(widths(layer))) == ("y", ("y",), {8})


def test_concat_is_a_view():
    nodes = [node("ms.QLinearConcat", "t,z,x,s,z,x,t,z", "c", axis=1), node("ms.QLinearSigmoid", "c,t,z,s,z")]
    assert len(check(nodes, {"x": unsigned(2, 3)}, SCALES, tolerance=1).layers) == 1


@pytest.mark.parametrize(
    ("op", "x", "w"), [("ConvInteger", (1, 3, 4, 4), (2, 3, 2, 2)), ("MatMulInteger", (2, 3), (3, 4))]
)
def test_accumulators_are_stored_only_if_nothing_rescales_them(op, x, w):
    feeds, constants, product = {"x": unsigned(*x)}, SCALES | {"w": unsigned(*w)}, node(op, "x,w,z,z", "a")
    assert [widths(layer) for layer in check([product], feeds, constants).layers] == [[8, 8, 32]]
    nodes = [product, node("Cast", "a", "f", to=1), node("Mul", "f,s")]
    workload = read_workload(model(nodes, feeds, constants), activation_bits=16)
    assert [widths(layer) for layer in workload.layers] == [[8, 8, 16]]


def test_matmul_to_float():
    constants = SCALES | {"w": signed(3, 4), "ws": PER_CHANNEL, "b": normal(4)}
    check([node("ms.MatMulIntegerToFloat", "x,w,s,ws,z,,b")], {"x": unsigned(2, 3)}, constants, macs=24)
    dynamic = model([node("ms.DynamicQuantizeMatMul", "x,w,ws,,b")], {"x": normal(2, 3)}, constants)
    (layer,) = read_workload(dynamic, activation_bits=16, weight_bits=16).layers
    assert (layer.name, layer.macs, widths(layer)) == ("y", 24, [8, 8, 16])


def test_a_tensor_that_is_also_read_as_float_stays_float():
    nodes = [node("Relu", "x", "r"), node("QuantizeLinear", "r,s,z", "q"), node("DequantizeLinear", "q,s,z", "d")]
    nodes += [node("MatMul", "d,w", "m"), node("Add", "m,r")]
    workload = read_workload(model(nodes, {"x": normal(2, 3)}, SCALES | {"w": normal(3, 3)}), activation_bits=16)
    assert workload.tensors["r"].bits == 16


def test_a_scale_that_is_computed_goes_to_the_host():
    nodes = [node("ReduceMax", "x", "s", keepdims=0), node("QuantizeLinear", "x,s")]
    assert on_host(read_workload(model(nodes, {"x": normal(2, 3)}))) == ["y"]


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_block_quantised_weights(bits):
    def product(data, output):
        return node("ms.MatMulNBits", f"{data},w,s", output, K=32, N=32, bits=bits, block_size=16)

    constants = {"w": unsigned(32, 2, 2 * bits), "s": normal(64)}
    workload = read_workload(model([product("x", "a"), product("a", "y")], {"x": normal(3, 32)}, constants))
    assert [(layer.macs, widths(layer)) for layer in workload.layers] == [(3 * 32 * 32, [8, bits, 8])] * 2
    assert [t.shape for t in workload.tensors.values() if t.kind == "constant"] == [(32, 32), (64,)]


def test_a_packed_embedding_table():
    lookup = node("ms.GatherBlockQuantized", "table,i,s", bits=4, block_size=16)
    original = model([lookup], {"i": np.array([[1, 2, 3]])}, {"table": unsigned(9, 16), "s": normal(9, 2)})
    workload = read_workload(original)
    assert workload.layers[0].output.shape == run(original, {"i": np.array([[1, 2, 3]])})[0].shape
    assert workload.tensors["table/unpacked"].bits == 4


def test_quantised_embedding_with_its_norm():
    embed = node("ms.QEmbedLayerNormalization", "i,,words,places,,g,g,,s,t,,s,t,z,z,,z,z", "y,n", epsilon=0.1)
    constants = SCALES | {"words": unsigned(9, 4), "places": unsigned(5, 4), "g": unsigned(4)}
    check([embed], {"i": integers(np.int32, 0, 9, 2, 3)}, constants)


FEEDS = {"x": normal(1, 3, 8, 8)}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self._feeds = iter([FEEDS])

    def get_next(self):
        return next(self._feeds, None)


def static(**options):
    return lambda source, target: quantization.quantize_static(source, target, Calibration(), **options)


@pytest.mark.parametrize(
    ("quantise", "product_widths"),
    [
        (static(quant_format=quantization.QuantFormat.QDQ, per_channel=True), [8, 8]),
        (static(activation_type=quantization.QuantType.QInt16, weight_type=quantization.QuantType.QInt4), [16, 4]),
        (
            static(quant_format=quantization.QuantFormat.QOperator, activation_type=quantization.QuantType.QUInt8),
            [8, 8],
        ),
        (quantization.quantize_dynamic, [None, 8]),
    ],
)
def test_every_quantised_form_has_the_layers_of_the_float_network(tmp_path, quantise, product_widths):
    nodes = [node("Conv", "x,w1,b", "c1", pads=[1] * 4), node("Relu", "c1", "r1")]
    nodes += [node("Conv", "r1,w2,b", "c2", pads=[1] * 4), node("Add", "c2,r1", "sum"), node("Relu", "sum", "r2")]
    nodes += [node("MaxPool", "r2", "p", kernel_shape=[2, 2], strides=[2, 2]), node("Flatten", "p", "f")]
    nodes += [node("Gemm", "f,w3,b", "g", transB=1), node("Sigmoid", "g", "a"), node("MatMul", "a,w4")]
    shapes = {"w1": (4, 3, 3, 3), "w2": (4, 4, 3, 3), "w3": (4, 64), "w4": (4, 2), "b": (4,)}
    original = model(nodes, FEEDS, {name: normal(*shape) for name, shape in shapes.items()}, opset=21)
    original.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, (1, 2)))
    onnx.save(original, tmp_path / "float.onnx")
    quantise(tmp_path / "float.onnx", tmp_path / "quantised.onnx")
    workload = read_workload(tmp_path / "quantised.onnx", activation_bits=32, weight_bits=32)
    assert [(x.kind, x.dims) for x in workload.layers] == [(x.kind, x.dims) for x in read_workload(original).layers]
    assert workload.total_macs == 64 * 4 * (27 + 36) + 4 * 64 + 8
    for layer in workload.layers:
        assert not layer.macs or all(
            due in (None, bits) for due, bits in zip(product_widths, widths(layer), strict=False)
        )


def test_dynamically_quantised_lstm(tmp_path):
    lstm = node("LSTM", "x,w,r", hidden_size=5, direction="bidirectional")
    original = model([lstm], {"x": normal(3, 2, 4)}, {"w": normal(2, 20, 4), "r": normal(2, 20, 5)}, opset=17)
    original.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, (3, 2, 2, 5)))
    quantization.quantize_dynamic(original, tmp_path / "quantised.onnx")
    workload = read_workload(tmp_path / "quantised.onnx", weight_bits=32)
    assert workload.total_macs == 2 * 3 * 2 * 20 * 9
    assert {o.bits for layer in workload.layers for o in layer.inputs if o.is_constant} == {8}


def stream_style(**attributes):
    nodes = [node("Conv", "x,w", "a", **attributes), node("Relu", "a", "r"), node("Conv", "r,v")]
    return model(nodes, {"x": normal(1, 2, 4)}, {"w": normal(2, 2, 1), "v": normal(3, 2, 1)})


def test_streams_attributes_set_widths():
    original = stream_style(weight_size=4, act_size=16, output_size=24)
    workload = read_workload(original)
    assert [widths(layer) for layer in workload.layers] == [[16, 4, 16], [16, 8, 8]]
    assert assumes(workload, '"output_size" is not used')
    assert original == stream_style(weight_size=4, act_size=16, output_size=24)


def test_a_weight_size_of_0_sets_nothing():
    workload = read_workload(stream_style(weight_size=0, act_size=16))
    assert widths(workload.layers[0]) == [16, 8, 16]
    assert assumes(workload, '"weight_size" of 0 sets no width')


def test_a_width_with_no_type_is_refused():
    with pytest.raises(InputError, match=r'node "a" \(Conv\): its "weight_size" is 6'):
        read_workload(stream_style(weight_size=6))
