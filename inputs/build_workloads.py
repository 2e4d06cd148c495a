"""Writes the networks in `inputs/workloads/` and `inputs/validation/`: python inputs/build_workloads.py

Each weight is a ConstantOfShape node, so the files are small and yet valid models that run.
Batch norms are merged into the convolutions, as exporters do for inference.
"""

from pathlib import Path
from typing import Any

import onnx
from onnx import TensorProto, helper

OPSET, IR_VERSION = 17, 8


class Network:
    """A graph under construction. A method adds a node and returns its output, `<node>.out`."""

    def __init__(self, name: str, input_shape: tuple[int, ...]) -> None:
        self.name, self.input_shape = name, input_shape
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.channels = {"input": input_shape[1]}

    def weight(self, name: str, *shape: int) -> str:
        self.initializers.append(helper.make_tensor(f"{name}.shape", TensorProto.INT64, [len(shape)], shape))
        self.nodes.append(helper.make_node("ConstantOfShape", [f"{name}.shape"], [name], name))
        return name

    def scalar(self, name: str, value: float) -> str:
        self.initializers.append(helper.make_tensor(name, TensorProto.FLOAT, [], [value]))
        return name

    def node(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        output = f"{name}.out"
        self.nodes.append(helper.make_node(op, inputs, [output], name, **attributes))
        self.channels[output] = self.channels[inputs[0]]
        return output

    def conv(
        self, name: str, x: str, channels: int, kernel: int, stride: int = 1, groups: int = 1, padded: bool = True
    ) -> str:
        weight = self.weight(f"{name}.weight", channels, self.channels[x] // groups, kernel, kernel)
        bias = self.weight(f"{name}.bias", channels)
        y = self.node("Conv", name, x, weight, bias, group=groups, **_window(kernel, stride, padded))
        self.channels[y] = channels
        return y

    def classifier(self, x: str, classes: int) -> onnx.ModelProto:
        x = self.node("Flatten", "flatten", self.node("GlobalAveragePool", "avgpool", x))
        weight, bias = self.weight("fc.weight", classes, self.channels[x]), self.weight("fc.bias", classes)
        self.node("Gemm", "fc", x, weight, bias, transB=1)
        return self.finish((1, classes))

    def finish(self, output_shape: tuple[int, ...]) -> onnx.ModelProto:
        """The model whose output is that of the last node."""
        self.nodes[-1].output[0] = "output"
        inputs = [helper.make_tensor_value_info("input", TensorProto.FLOAT, self.input_shape)]
        outputs = [helper.make_tensor_value_info("output", TensorProto.FLOAT, output_shape)]
        graph = helper.make_graph(self.nodes, self.name, inputs, outputs, self.initializers)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, producer_name="stream-sim", ir_version=IR_VERSION, opset_imports=opsets)


def _window(kernel: int, stride: int, padded: bool = True) -> dict[str, list[int]]:
    return {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [kernel // 2 if padded else 0] * 4}


def resnet18() -> onnx.ModelProto:
    net = Network("resnet18", (1, 3, 224, 224))
    x = net.node("Relu", "relu", net.conv("conv1", "input", 64, 7, stride=2))
    x = net.node("MaxPool", "maxpool", x, **_window(3, 2))
    for stage, channels in enumerate((64, 128, 256, 512), start=1):
        for block in range(2):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = net.node("Relu", f"{name}.relu1", net.conv(f"{name}.conv1", x, channels, 3, stride))
            y = net.conv(f"{name}.conv2", y, channels, 3)
            if stride > 1:
                x = net.conv(f"{name}.downsample", x, channels, 1, stride)
            x = net.node("Relu", f"{name}.relu2", net.node("Add", f"{name}.add", y, x))
    return net.classifier(x, 1000)


def mobilenetv2() -> onnx.ModelProto:
    net = Network("mobilenetv2", (1, 3, 224, 224))
    limits = net.scalar("zero", 0), net.scalar("six", 6)

    def conv_relu6(name: str, x: str, channels: int, kernel: int, stride: int = 1, groups: int = 1) -> str:
        return net.node("Clip", f"{name}.relu6", net.conv(name, x, channels, kernel, stride, groups), *limits)

    stages = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    blocks = [(channels, 1 if i else stride) for channels, repeats, stride in stages for i in range(repeats)]
    x = conv_relu6("conv1", "input", 32, 3, stride=2)
    for number, (channels, stride) in enumerate(blocks, start=1):
        name = f"block{number}"
        y = x if number == 1 else conv_relu6(f"{name}.expand", x, 6 * net.channels[x], 1)
        y = conv_relu6(f"{name}.depthwise", y, net.channels[y], 3, stride, groups=net.channels[y])
        y = net.conv(f"{name}.project", y, channels, 1)
        x = net.node("Add", f"{name}.add", y, x) if stride == 1 and channels == net.channels[x] else y
    return net.classifier(conv_relu6("conv2", x, 1280, 1), 1000)


def fsrcnn() -> onnx.ModelProto:
    """Upscales by 4. The last layer gives the 16 pixels of each 4 × 4 patch as channels."""
    net = Network("fsrcnn", (1, 1, 540, 960))
    maps = [(f"map{number}", 12, 3) for number in range(1, 5)]
    x = "input"
    for name, channels, kernel in [("extract", 56, 5), ("shrink", 12, 1), *maps, ("expand", 56, 1)]:
        x = net.conv(name, x, channels, kernel)
        x = net.node("PRelu", f"{name}.prelu", x, net.weight(f"{name}.slope", channels, 1, 1))
    net.conv("upsample", x, 16, 3)
    return net.finish((1, 16, 540, 960))


def resnet18_start() -> onnx.ModelProto:
    """What DIANA was measured on. Unlike ResNet-18, it pools 2 × 2 and has a convolution on its first shortcut."""
    net = Network("resnet18_start", (1, 3, 224, 224))
    x = net.node("MaxPool", "maxpool", net.conv("conv1", "input", 64, 7, stride=2), **_window(2, 2, padded=False))
    y = net.conv("conv3", net.conv("conv2", x, 64, 3), 64, 3)
    x = net.node("Add", "add1", y, net.conv("shortcut", x, 64, 1))
    net.node("Add", "add2", net.conv("conv5", net.conv("conv4", x, 64, 3), 64, 3), x)
    return net.finish((1, 64, 56, 56))


def alexnet_convs() -> onnx.ModelProto:
    """What Eyeriss was measured on. The pooling layers only give each convolution its size."""
    net = Network("alexnet_convs", (4, 3, 227, 227))
    pool = _window(3, 2, padded=False)
    x = net.node("MaxPool", "pool1", net.conv("conv1", "input", 96, 11, stride=4, padded=False), **pool)
    x = net.node("MaxPool", "pool2", net.conv("conv2", x, 256, 5, groups=2), **pool)
    x = net.conv("conv4", net.conv("conv3", x, 384, 3), 384, 3, groups=2)
    net.conv("conv5", x, 256, 3, groups=2)
    return net.finish((4, 256, 13, 13))


NETWORKS = (resnet18, mobilenetv2, fsrcnn)
VALIDATION_NETWORKS = (resnet18_start, alexnet_convs)

if __name__ == "__main__":
    for folder, networks in (("workloads", NETWORKS), ("validation", VALIDATION_NETWORKS)):
        for build in networks:
            onnx.save(build(), Path(__file__).parent / folder / f"{build.__name__}.onnx")
