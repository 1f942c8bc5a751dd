"""The network while it is being read: its layers so far, and how its input is laid out."""

import logging
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.networks.importer.model_file import MAX_VALUES, Model, Node, quoted
from bittrue.networks.importer.tensor import Order, Origin, Tensor, channels_last, unless_sorted
from bittrue.networks.network import COPIES, INPUT, POOLS, Input, Layer, Network, Prior, Shape

#: In the input, or in one layer's output, for one image.
MAX_ACTIVATIONS = 1 << 25

_CHANNEL_COUNTS = (1, 3, 4)
_log = logging.getLogger(__name__)


class Builder:
    """Weights are float64 here, so that each is rounded once however much is folded into it."""

    def __init__(self, model: Model) -> None:
        if math.prod(model.dims) > MAX_ACTIVATIONS:
            raise InputError(f"its input has more than {MAX_ACTIVATIONS:,} values for one image")
        self.batch = model.batch
        self.layers: dict[str, Layer] = {}
        self.origins: dict[str, Origin] = {}
        #: What a model that was quantised before says, as in `Prior`.
        self.ranges: dict[str, tuple[float, float]] = {}
        self.largest_codes: dict[str, NDArray[Any]] = {}
        #: The integers behind each constant that a quantiser made, by tensor.
        self.codes: dict[str, NDArray[Any]] = {}
        self._model = model
        self._counts: Counter[str] = Counter()
        self._weights = 0
        # A file does not say which axis holds the channels. The first layer to read the input does.
        self._input_shape: Shape | None = None
        self._input_order: Order | None = None

    def add(
        self, node: Node, op: str, x: Tensor, shape: Shape, *others: Tensor, **fields: Any
    ) -> Tensor:
        """Add a layer that reads the sources of `x` and of any `others`, and return its output."""
        if math.prod(shape) > MAX_ACTIVATIONS:
            raise node.refused(f"its output has more than {MAX_ACTIVATIONS:,} values for one image")
        # Layers can share one constant in the file, and each gets its own copy here.
        self._weights += np.size(fields.get("weights", ()))
        if self._weights > MAX_VALUES:
            raise node.refused(f"with it the network has more than {MAX_VALUES:,} weights")
        kind = "pool" if op in POOLS else op
        self._counts[kind] += 1
        name = f"{kind}{self._counts[kind]}"
        inputs = tuple(each.source for each in (x, *others))
        self.layers[name] = Layer(name, op, inputs, shape, node=node.name, **fields)
        return Tensor(name, shape, owned=(name,) if others else (*x.owned, name))

    def add_alike(self, node: Node, op: str, x: Tensor, *others: Tensor, **fields: Any) -> Tensor:
        """Add a layer that works on each element alone, so that its output is laid out like `x`."""
        y = self.add(node, op, x, self.shape_of(x), *others, **fields)
        return replace(x, source=y.source, order=self.order_of(x), owned=y.owned)

    def change(self, name: str, **fields: Any) -> None:
        self.layers[name] = replace(self.layers[name], **fields)
        # Neither it nor a layer after it still gives the values of the tensor that it did.
        stale = {name}
        for layer in self.layers.values():
            if layer.name in stale or stale.intersection(layer.inputs):
                stale.add(layer.name)
                self.origins.pop(layer.name, None)
                self.ranges.pop(layer.name, None)

    def remove(self, name: str) -> Layer:
        """Take back a layer that nothing reads."""
        layer = self.layers.pop(name)
        self.origins.pop(name, None)
        self.ranges.pop(name, None)
        if name == f"{layer.op}{self._counts[layer.op]}":
            self._counts[layer.op] -= 1
        return layer

    def note_origin(self, tensor: str, x: Tensor) -> None:
        if not (x.affine or x.padding or x.dropped or x.grid or x.source in self.origins):
            self.origins[x.source] = Origin(tensor, self.shape_of(x), self.order_of(x))

    def shape_of(self, x: Tensor) -> Shape:
        if x.source != INPUT:
            return self.layers[x.source].shape
        return self._input_shape or self._guess_input()

    def order_of(self, x: Tensor) -> Order | None:
        """Return the index of each element of `x` among its source's channels, rows and columns."""
        self.shape_of(x)
        if x.source != INPUT or self._input_order is None:
            return x.order
        return unless_sorted(self._input_order[x.indices()])

    def image(self, node: Node, x: Tensor) -> Shape:
        """Check that `x` is its source as (channels, height, width), and return that shape."""
        if len(x.dims) != 3:
            raise node.refused(
                f"it is {len(x.dims) - 1}-D, and only 1-D and 2-D windows are supported"
            )
        shape = (x.dims[0], x.dims[1], x.dims[2])
        if x.source == INPUT and self._input_shape is None:
            self._settle_input(shape, last=x.order is not None)
        if self.shape_of(x) != shape or self.order_of(x) is not None:
            raise node.refused(
                "its input was reshaped or transposed so that channels, rows and columns are "
                "mixed, which is not supported"
            )
        return shape

    def note_channels(self, node: Node, x: Tensor, axis: int) -> None:
        """Take an end axis of the input for its channels, if no layer has shown them yet."""
        if self._input_shape is None and len(x.dims) in (2, 3) and axis in (0, len(x.dims) - 1):
            x = x.transposed((axis, *(each for each in range(len(x.dims)) if each != axis)))
            self.image(node, x if len(x.dims) == 3 else x.reshaped((x.dims[0], 1, x.dims[1])))

    def is_never_negative(self, name: str) -> bool:
        waiting = {name}
        for layer in reversed(self.layers.values()):
            if layer.name in waiting and layer.slope != 0:
                if layer.op not in (*POOLS, *COPIES):
                    return False
                waiting.update(layer.inputs)
        return INPUT not in waiting

    def finish(self, name: str, outputs: tuple[str, ...]) -> Network:
        layers = tuple(map(_in_float32, self.layers.values()))
        prior = (
            Prior(self.ranges, self.largest_codes) if self.ranges or self.largest_codes else None
        )
        shape = self._input_shape or self._guess_input()
        is_last = self._input_order is not None and shape[0] > 1
        source = Input(shape, channels="last" if is_last else "first")
        return Network(name, source, layers, outputs, prior)

    def _settle_input(self, shape: Shape, last: bool) -> None:
        self._input_shape, self._input_order = shape, channels_last(shape) if last else None

    def _guess_input(self) -> Shape:
        """Choose a shape for an input that is only flattened."""
        dims, last = self._model.dims, False
        if len(dims) == 1:
            shape = (dims[0], 1, 1)
        elif len(dims) == 2:
            shape = (1, dims[0], dims[1])
        else:
            first, last = dims[0] in _CHANNEL_COUNTS, dims[2] in _CHANNEL_COUNTS
            if first == last:
                last = self._model.producer in ("tf2onnx", "keras2onnx")
                _log.warning(
                    "No layer shows where the channels of the input %s are. They are taken to be "
                    "%s.", list(dims), "last" if last else "first",
                )  # fmt: skip
            shape = (dims[2], dims[0], dims[1]) if last else (dims[0], dims[1], dims[2])
        self._settle_input(shape, last)
        return shape


def _in_float32(layer: Layer) -> Layer:
    if layer.weights is None or layer.bias is None:
        return layer
    weights, bias = (np.ascontiguousarray(x, np.float32) for x in (layer.weights, layer.bias))
    if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
        raise InputError(f"node {quoted(layer.node)}: its weights or biases are not all finite")
    return replace(layer, weights=weights, bias=bias)
