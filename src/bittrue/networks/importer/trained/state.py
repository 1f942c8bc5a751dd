"""What the reader of a trained model knows of each tensor, and of the network so far."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._low_bit import Levels, Thresholds
from bittrue.networks import low_bit
from bittrue.networks.importer import affine
from bittrue.networks.importer.builder import Builder
from bittrue.networks.importer.model_file import Model
from bittrue.networks.importer.operators import Operator, Step
from bittrue.networks.importer.tensor import Floats, Order, Tensor
from bittrue.networks.importer.trained.chain import Chain, Crossings
from bittrue.networks.network import INPUT

#: The readers that differ from a float model's.
READERS: dict[str, Operator] = {}


@dataclass(frozen=True, eq=False)
class Coded(Tensor):
    """Its `chain` of float steps starts from the source's levels, or from unquantised sums."""

    chain: Chain = field(default_factory=Chain)
    #: The layer whose sums no quantiser has met yet, or INPUT while that is still in floats.
    unquantised: str | None = None
    #: If a max pool came since those sums: a column of the sign that they had gained by then.
    pooled: Floats | None = None
    #: If it is an average pool's result and no step has followed: what that pool read.
    averaged: "Coded | None" = None
    #: Between a QuantizeLinear and its DequantizeLinear, the integers that it can hold.
    held: Levels | None = None


@dataclass(frozen=True)
class InputGrid:
    """For an input that the model does not quantise: each level q stands for gain × q + offset."""

    levels: Levels
    gain: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Activation:
    """The ONNX tensor that holds a layer's levels, or the input's."""

    tensor: str
    #: For each of the tensor's elements, its index in the layer. None if they are in that order.
    order: Order | None
    #: What each level stands for, with a row for each channel or one for all.
    reals: Floats


class Progress(Builder):
    def __init__(self, model: Model, grid: InputGrid) -> None:
        super().__init__(model)
        self.grid = grid
        self.uses_grid = False
        self.input_thresholds: Thresholds | None = None
        self.crossings: dict[str, Crossings] = {}
        #: By layer, the tensor with its name and what each of its levels stands for.
        self.activations: dict[str, tuple[str, Coded, Floats]] = {}
        #: The layers whose weights were floats.
        self.rounded: list[str] = []

    def levels_of(self, name: str) -> Levels:
        if name == INPUT:
            assert self.input_thresholds
            return self.input_thresholds.levels
        layer = self.layers[name]
        return layer.thresholds.levels if layer.thresholds else self.levels_of(layer.inputs[0])

    def largest_sums(self, name: str) -> NDArray[np.int64]:
        """Return a column of the magnitudes that a layer's sums cannot pass. None is under 1."""
        layer = self.layers[name]
        largest = low_bit.largest_sums(layer, [self.levels_of(each) for each in layer.inputs])
        return np.clip(largest, 1, 2.0**60).astype(np.int64)[:, None]


def progress(step: Step) -> Progress:
    assert isinstance(step.builder, Progress)
    return step.builder


def coded(step: Step, index: int = 0) -> Coded:
    x = step.tensor(index)
    assert isinstance(x, Coded)
    return x


def column(step: Step, x: Coded, constant: NDArray[Any]) -> Floats:
    """Return a constant that broadcasts to `x`, with a row for each channel or one for all."""
    values = affine.fitted(step, x, constant.astype(np.float64))
    if not np.isfinite(values).all():
        raise step.refused("its constants must be finite")
    if not np.ptp(values):
        return values.reshape(-1, 1)[:1]
    axes = [axis for axis, size in enumerate(values.shape) if size > 1]
    if x.source == INPUT and len(axes) == 1:
        step.builder.note_channels(step.node, x, axes[0])
    found = affine.of_source_channels(step.builder, x, values)
    if found is None:
        raise step.refused("its constant varies within a channel, and thresholds are by channel")
    return found[:, None]
