"""A network as plain data. The same classes describe it in floats and in integers."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from bittrue.golden._shapes import Requant, Window

#: (channels, height, width). A vector is (count, 1, 1).
Shape = tuple[int, int, int]
#: The name by which layers read the network's input.
INPUT = "input"


@dataclass(frozen=True, eq=False)
class Layer:
    #: Also the name of its output. It is unique, and an identifier in C and Verilog: conv1, pool2.
    name: str
    #: `conv`, `fc`, `maxpool` or `avgpool`.
    op: str
    inputs: tuple[str, ...]
    shape: Shape
    window: Window = Window()  # noqa: RUF009
    #: (outputs, inputs, rows, columns) for `conv`. For `fc` it is (outputs, inputs), with the
    #: inputs in channel, row, column order. float32, or int8 once quantised.
    weights: NDArray[Any] | None = None
    #: float32, or int32 in the units of the sum.
    bias: NDArray[Any] | None = None
    #: What negative results are multiplied by: 0 for ReLU, 1 for no activation. A quantised layer
    #: with weights has it inside `requant`.
    slope: float = 1.0
    #: Only a quantised layer with weights has one.
    requant: Requant | None = None
    #: The real value of one step of its output.
    scale: float = 1.0
    #: The ONNX node that it came from. This is a user's text.
    node: str = ""


@dataclass(frozen=True)
class Input:
    """A pixel p of channel c is the real value (p / 255 - mean[c]) / std[c]."""

    shape: Shape
    #: One value for all channels, or one for each.
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    #: The real value of one step of the int8 input.
    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Network:
    #: A user's text.
    name: str
    input: Input
    #: Each comes after the layers that it reads.
    layers: tuple[Layer, ...]
    outputs: tuple[str, ...]

    def shape_of(self, name: str) -> Shape:
        return self.input.shape if name == INPUT else self.layer(name).shape

    def layer(self, name: str) -> Layer:
        return next(layer for layer in self.layers if layer.name == name)
