"""Writes an ONNX graph as an exporter would, with seeded weights.

Weights are uniform draws, scaled by square roots and products alone. IEEE 754 fixes those results,
so they are the same on every machine.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

_OPSET, _IR_VERSION = 17, 8

_Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Value:
    name: str
    channels: int


class Graph:
    def __init__(self, name: str, shape: tuple[int, int, int], seed: int) -> None:
        self.input = Value("image", shape[0])
        self.model = onnx.ModelProto(ir_version=_IR_VERSION, producer_name="bittrue")
        self.model.opset_import.append(helper.make_opsetid("", _OPSET))
        self._graph = self.model.graph
        self._graph.name = name
        source = helper.make_tensor_value_info(self.input.name, TensorProto.FLOAT, (1, *shape))
        self._graph.input.append(source)
        # Unlike the newer generators, RandomState gives the same numbers in every NumPy release.
        self._random = np.random.RandomState(seed)

    def draw(self, shape: tuple[int, ...], spread: float, mean: float = 0.0) -> _Floats:
        """Return uniform values with this standard deviation."""
        return (self._random.random_sample(shape) - 0.5) * (spread * math.sqrt(12)) + mean

    def node(
        self, op: str, name: str, *inputs: Value | _Floats, channels: int = 0, **attributes: Any
    ) -> Value:
        """Add a node, and arrays as its constants. By default it keeps its input's channels."""
        names = []
        for index, x in enumerate(inputs):
            names.append(x.name if isinstance(x, Value) else f"{name}.{index}")
            if isinstance(x, Value):
                channels = channels or x.channels
            else:
                constant = numpy_helper.from_array(x.astype(np.float32), names[-1])
                self._graph.initializer.append(constant)
        self._graph.node.append(helper.make_node(op, names, [name], name, **attributes))
        return Value(name, channels)

    def conv(self, name: str, x: Value, weights: _Floats, *bias: _Floats, stride: int = 1) -> Value:
        """The weights' shape gives the kernel and the groups. Half the kernel pads each side."""
        outputs, inputs, kernel, _ = weights.shape
        return self.node(
            "Conv", name, x, weights, *bias, channels=outputs, group=x.channels // inputs,
            kernel_shape=[kernel] * 2, pads=[kernel // 2] * 4, strides=[stride] * 2,
        )  # fmt: skip

    def batch_norm(self, name: str, x: Value, gain: float, bias: _Floats) -> Value:
        """Each channel is multiplied by about `gain`."""
        shape = (x.channels,)
        scale, variance = self.draw(shape, 0.05 * gain, gain), self.draw(shape, 0.05, 1.0)
        return self.node(
            "BatchNormalization", name, x, scale, bias, self.draw(shape, 0.05), variance
        )

    def concat(self, name: str, *parts: Value) -> Value:
        return self.node("Concat", name, *parts, channels=sum(x.channels for x in parts), axis=1)

    def doubled(self, name: str, x: Value) -> Value:
        """Repeat every row and every column."""
        return self.node(
            "Resize", name, x, Value("", 0), np.array([1.0, 1.0, 2.0, 2.0]), mode="nearest",
            coordinate_transformation_mode="asymmetric", nearest_mode="floor",
        )  # fmt: skip

    def output(self, x: Value, shape: tuple[int, ...]) -> None:
        result = helper.make_tensor_value_info(x.name, TensorProto.FLOAT, (1, *shape))
        self._graph.output.append(result)
