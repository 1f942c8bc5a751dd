"""A network as plain data. The same classes describe it in floats and in integers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._low_bit import INT8, Levels, Scores, Thresholds
from bittrue.golden._shapes import Requant, Window

#: (channels, height, width). A vector is (count, 1, 1).
Shape = tuple[int, int, int]
#: The name by which layers read the network's input.
INPUT = "input"
#: These keep their input's scale, and are the same before and after quantisation.
POOLS = ("maxpool", "avgpool")
#: So do these, which only copy: they have no activation, and all their inputs have one scale.
COPIES = ("concat", "resize")


@dataclass(frozen=True)
class Curve:
    """An activation layer works on gain × x + offset, clipped from `low` to `high`."""

    gain: float = 1.0
    offset: float = 0.0
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True, eq=False)
class Layer:
    #: Also the name of its output. It is unique, and an identifier in C and Verilog: conv1, pool2.
    name: str
    #: `conv`, `fc`, one of POOLS or COPIES, `mean`, `add`, `mul`, or an activation in `curves.OPS`.
    #: A network that was trained quantised has `conv`, `fc`, `maxpool`, `add` and `sum`.
    op: str
    inputs: tuple[str, ...]
    #: A `resize` repeats its input's rows and columns to fill it.
    shape: Shape
    window: Window = Window()  # noqa: RUF009
    #: (outputs, inputs / groups, rows, columns) for `conv`. For `fc` it is (outputs, inputs), with
    #: the inputs in channel, row, column order. float32, or int8 once quantised. Trained codes
    #: that need it are int16.
    weights: NDArray[Any] | None = None
    #: float32, or int32 in the units of the sum.
    bias: NDArray[Any] | None = None
    #: What negative results are multiplied by: 0 for ReLU, 1 for no activation, and others for
    #: LeakyReLU. Quantisation puts it inside `requant` or `table`, where there is one.
    slope: float = 1.0
    #: Only a quantised layer has one, and not a pool, a copy or an activation.
    requant: Requant | None = None
    #: The real value of one step of its output.
    scale: float = 1.0
    #: The ONNX node that it came from. This is a user's text.
    node: str = ""
    #: Of a `conv`. It is depthwise if there is one for each input channel.
    groups: int = 1
    #: The most that a layer with weights gives: 6 for ReLU6. Once quantised, it saturates by then.
    ceiling: float = math.inf
    #: Of an activation.
    curve: Curve = Curve()
    #: Of a quantised activation: the int8 output for each input from −128 to 127.
    table: NDArray[Any] | None = None
    #: Of a quantised `add`: what each input is multiplied by, to bring both to one scale.
    #: A trained `conv`, `fc` or `sum` takes a level q for factor × q + offset, and pads that with
    #: zeros. It has none of each, one, or one for each input channel.
    factors: tuple[int, ...] = ()
    offsets: tuple[int, ...] = ()
    #: A trained layer's sums end in one of these two, in place of `bias` and `requant`.
    thresholds: Thresholds | None = None
    scores: Scores | None = None

    @property
    def macs(self) -> int:
        """For one image. A weight of zero counts too."""
        return 0 if self.weights is None else self.weights.size * math.prod(self.shape[1:])


@dataclass(frozen=True)
class Input:
    """A pixel p of channel c is the real value (p / 255 - mean[c]) / std[c]."""

    shape: Shape
    #: One value for all channels, or one for each.
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    #: The real value of one step of the int8 input.
    scale: float = 1.0
    #: From a real value to a level, in place of `scale`, if the network was trained quantised.
    thresholds: Thresholds | None = None
    #: `last` if the model's own input has its channels last.
    channels: str = "first"

    @property
    def levels(self) -> Levels:
        return self.thresholds.levels if self.thresholds else INT8

    @property
    def dtype(self) -> type[np.int8 | np.uint8]:
        return np.int8 if self.levels.high <= INT8.high else np.uint8


@dataclass(frozen=True, eq=False)
class Prior:
    """What a model that was quantised before says about a float network's tensors, by name."""

    #: The least and the greatest real value that each can hold.
    ranges: Mapping[str, tuple[float, float]]
    #: The magnitude of each output channel's largest weight, in steps. Unlike the step itself,
    #: it stays true when a batch norm is folded in.
    largest_codes: Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Network:
    #: A user's text.
    name: str
    input: Input
    #: Each comes after the layers that it reads.
    layers: tuple[Layer, ...]
    outputs: tuple[str, ...]
    #: Only a float network has one.
    prior: Prior | None = None

    @property
    def is_trained(self) -> bool:
        """Whether it was trained quantised, so that its activations come from thresholds."""
        return self.input.thresholds is not None

    def levels_of(self, name: str) -> Levels:
        """Return the integers that the input or a hidden layer can hold, once quantised."""
        while name != INPUT and not (layer := self.layer(name)).thresholds:
            name = layer.inputs[0]
        thresholds = self.input.thresholds if name == INPUT else layer.thresholds
        return thresholds.levels if thresholds else INT8

    def shape_of(self, name: str) -> Shape:
        return self.input.shape if name == INPUT else self.layer(name).shape

    def layer(self, name: str) -> Layer:
        return next(layer for layer in self.layers if layer.name == name)

    def results_of(self, layers: Sequence[Layer]) -> list[str]:
        """Return the tensors that a range of layers makes for the rest, or for the user."""
        inside = {layer.name for layer in layers}
        later = (name for layer in self.layers if layer.name not in inside for name in layer.inputs)
        return [name for name in dict.fromkeys([*self.outputs, *later]) if name in inside]
