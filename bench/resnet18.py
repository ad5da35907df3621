"""Writes timm's ResNet-18 as ONNX, straight from its weights, so that the tests need no PyTorch."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.workload import Tensors


class _Graph:
    def __init__(self, weights: Tensors) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def weight(self, name: str) -> str:
        self.initializers.append(numpy_helper.from_array(self.weights[name], name))
        return name

    def halved_weight(self, name: str) -> str:
        """Stored in fp16, which halves the file. The model still computes in fp32."""
        self.initializers.append(numpy_helper.from_array(self.weights[name].astype(np.float16), name))
        return self.add("Cast", name, to=TensorProto.FLOAT)

    def conv_norm(self, x: str, conv: str, norm: str, stride: int) -> str:
        side = self.weights[f"{conv}.weight"].shape[-1]
        kernel = self.halved_weight(f"{conv}.weight")
        x = self.add("Conv", x, kernel, kernel_shape=[side] * 2, strides=[stride] * 2, pads=[side // 2] * 4)
        parts = ["weight", "bias", "running_mean", "running_var"]
        return self.add("BatchNormalization", x, *(self.weight(f"{norm}.{part}") for part in parts))

    def block(self, x: str, name: str, stride: int) -> str:
        y = self.add("Relu", self.conv_norm(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = self.conv_norm(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            x = self.conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.add("Relu", self.add("Add", y, x))


def export(weights: Tensors) -> onnx.ModelProto:
    graph = _Graph(weights)
    x = graph.add("Relu", graph.conv_norm("image", "conv1", "bn1", 2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, stride in enumerate([1, 2, 2, 2], start=1):
        x = graph.block(graph.block(x, f"layer{stage}.0", stride), f"layer{stage}.1", 1)
    x = graph.add("Flatten", graph.add("GlobalAveragePool", x))
    graph.add("Gemm", x, graph.halved_weight("fc.weight"), graph.weight("fc.bias"), transB=1)
    graph.nodes[-1].output[0] = "logits"

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 224, 224])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1000])
    proto = helper.make_graph(graph.nodes, "resnet18", [image], [logits], graph.initializers)
    return helper.make_model_gen_version(proto, opset_imports=[helper.make_opsetid("", 20)])
