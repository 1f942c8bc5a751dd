"""What the importer knows of an ONNX tensor that is computed from the image."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.networks.importer.model_file import Node
from bittrue.networks.network import Shape

Floats = NDArray[np.float64]
Order = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Affine:
    """`gain * x + offset`. Both have one shape, of the tensor's rank, which broadcasts to it."""

    gain: Floats
    offset: Floats
    #: The last node that went into it, which an error names.
    node: Node

    def per_channel(self) -> tuple[Floats, Floats] | None:
        """Return the gain and offset along the first axis, if they vary along no other."""
        gain, offset = (x.reshape(len(x), -1) for x in (self.gain, self.offset))
        if np.ptp(gain, axis=1).any() or np.ptp(offset, axis=1).any():
            return None
        return gain[:, 0], offset[:, 0]

    def uniform(self) -> tuple[float, float] | None:
        """Return the gain and offset, if all elements have the same."""
        if np.ptp(self.gain) or np.ptp(self.offset):
            return None
        return float(self.gain.flat[0]), float(self.offset.flat[0])


@dataclass(frozen=True, eq=False)
class Padding:
    """Zeros before and after each axis."""

    before: tuple[int, ...]
    after: tuple[int, ...]
    node: Node


@dataclass(frozen=True)
class Grid:
    """An integer q of this type stands for (q − zero) × scale."""

    type: str
    scale: float
    zero: int
    node: Node = field(compare=False)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A layer's output, then rearranged, then scaled, then padded. No field has the batch axis.

    Those three steps have no layer of their own, so they wait here for one that can take them in.
    """

    #: A layer's name, or INPUT.
    source: str
    dims: tuple[int, ...]
    #: For each element, its index in the source. None if it is in the source's order.
    order: Order | None = None
    affine: Affine | None = None
    padding: Padding | None = None
    #: The chain of layers, ending in the source, that nothing else reads. Only these may change.
    owned: tuple[str, ...] = ()
    #: A softmax that was left out, so that no layer may follow.
    dropped: Node | None = None
    #: Between a QuantizeLinear and its DequantizeLinear, the model holds it as integers.
    grid: Grid | None = None

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    @property
    def padded_dims(self) -> tuple[int, ...]:
        if not self.padding:
            return self.dims
        return tuple(map(sum, zip(self.dims, self.padding.before, self.padding.after, strict=True)))

    def indices(self) -> Order:
        return np.arange(self.size) if self.order is None else self.order

    def reshaped(self, dims: tuple[int, ...]) -> "Tensor":
        def moved(values: Floats) -> Floats:
            if values.size == 1:
                return values.reshape((1,) * len(dims))
            return np.broadcast_to(values, self.dims).reshape(dims)

        affine = self.affine
        if affine:
            affine = Affine(moved(affine.gain), moved(affine.offset), affine.node)
        return replace(self, dims=dims, affine=affine)

    def transposed(self, axes: tuple[int, ...]) -> "Tensor":
        def moved(values: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(values[axis] for axis in axes)

        affine, padding = self.affine, self.padding
        if affine:
            affine = Affine(affine.gain.transpose(axes), affine.offset.transpose(axes), affine.node)
        if padding:
            padding = Padding(moved(padding.before), moved(padding.after), padding.node)
        order = unless_sorted(self.indices().reshape(self.dims).transpose(axes).ravel())
        return replace(self, dims=moved(self.dims), order=order, affine=affine, padding=padding)


@dataclass(frozen=True, eq=False)
class Origin:
    """The ONNX tensor that holds just the values of a layer's output, or of the input."""

    tensor: str
    #: The layer's.
    shape: Shape
    #: For each of the tensor's elements, its index in the layer. None if they are in that order.
    order: Order | None


#: A node's input: computed from the image, constant, or left out.
Operand = Tensor | NDArray[Any] | None


def unless_sorted(order: Order) -> Order | None:
    return None if (order[1:] > order[:-1]).all() else order


def channels_last(shape: tuple[int, ...]) -> Order:
    """Return the order of a (channels, height, width) source when it is stored as Keras does."""
    return np.arange(math.prod(shape)).reshape(shape).transpose(1, 2, 0).ravel()
