"""ResNet-18 (He and others, 2016) in ONNX, from weights with timm's or torchvision's names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper


def to_onnx(weights: Mapping[str, NDArray[Any]]) -> onnx.ModelProto:
    """The height and width are dynamic."""
    nodes, constants = [], []

    def node(op: str, name: str, *inputs: str, stored: str = "", **attributes: Any) -> str:
        keys = [f"{name}.{part}" for part in stored.split()]
        constants.extend(numpy_helper.from_array(weights[k].astype(np.float32), k) for k in keys)
        nodes.append(helper.make_node(op, [*inputs, *keys], [name], name, **attributes))
        return name

    def conv(x: str, name: str, norm: str, stride: int = 1) -> str:
        pad = weights[f"{name}.weight"].shape[2] // 2
        x = node("Conv", name, x, stored="weight", strides=[stride] * 2, pads=[pad] * 4)
        return node("BatchNormalization", norm, x, stored="weight bias running_mean running_var")

    def block(x: str, name: str) -> str:
        shrinks = f"{name}.downsample.0.weight" in weights
        y = node("Relu", f"{name}.act1", conv(x, f"{name}.conv1", f"{name}.bn1", 1 + shrinks))
        y = conv(y, f"{name}.conv2", f"{name}.bn2")
        if shrinks:
            x = conv(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        return node("Relu", f"{name}.act2", node("Add", f"{name}.add", y, x))

    x = node("Relu", "act1", conv("image", "conv1", "bn1", 2))
    x = node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for name in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        x = block(x, name)
    x = node("Flatten", "flatten", node("GlobalAveragePool", "pool", x))
    x = node("Gemm", "fc", x, stored="weight bias", transB=1)

    if left := {key for key in weights if key.endswith(".weight")} - {c.name for c in constants}:
        raise ValueError(f"it has layers that ResNet-18 has not, such as {min(left)}")
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, (1, 3, "height", "width"))
    scores = helper.make_tensor_value_info(x, TensorProto.FLOAT, (1, len(weights["fc.bias"])))
    graph = helper.make_graph(nodes, "resnet18", [image], [scores], constants)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
