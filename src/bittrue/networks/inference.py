"""Running a network: in integers through the golden models, or in floats before quantisation.

The input's type chooses: bytes for a quantised network, and float for the other kind.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden import _elementwise, _layers, conv
from bittrue.golden._shapes import Window
from bittrue.networks import curves, low_bit
from bittrue.networks.network import COPIES, INPUT, POOLS, Layer, Network

Array = NDArray[Any]

# A batch is cut so that its largest tensor has about this many values.
_BATCH_VALUES = 1 << 20


def run(network: Network, x: Array) -> Array:
    """Return the first output, as (N, C, H, W). Only it and `x` take memory that grows with N."""
    parts = batches(network, x)
    return np.concatenate([activations(network, part)[network.outputs[0]] for part in parts])


def activations(network: Network, x: Array) -> dict[str, Array]:
    """Return the input and every layer's output, by name. Each is (N, C, H, W)."""
    check_input(network, x)
    tensors, run_layer = {INPUT: x}, low_bit.apply if network.is_trained else apply
    for layer in network.layers:
        tensors[layer.name] = run_layer(layer, tensors)
    return tensors


def apply(layer: Layer, tensors: Mapping[str, Array]) -> Array:
    """Return one layer's output. Integer weights without a `requant` give their exact sums."""
    inputs, op = [tensors[name] for name in layer.inputs], _OPS[layer.op]
    if inputs[0].dtype.kind == "f":
        y = op.real(layer, *inputs)
        y = y if layer.slope == 1 else np.where(y < 0, y * np.float32(layer.slope), y)
        return y if layer.ceiling == math.inf else np.minimum(y, layer.ceiling)
    y = op.integer(layer, *inputs)
    if layer.requant is not None:
        bias = np.zeros(layer.shape[0], np.int32) if layer.bias is None else layer.bias
        return _layers.requantize(y, bias, layer.requant)
    return _layers.relu(y) if layer.slope == 0 else y


def batches(network: Network, x: Array) -> Iterator[Array]:
    """Cut `x` into parts whose activations take little memory."""
    check_input(network, x)
    step = max(1, _BATCH_VALUES // largest_tensor(network))
    return (x[first : first + step] for first in range(0, max(1, len(x)), step))


def largest_tensor(network: Network) -> int:
    """Return how many values it has for one input."""
    return max(map(math.prod, (network.input.shape, *(layer.shape for layer in network.layers))))


def check_input(network: Network, x: Array) -> None:
    if x.shape[1:] != tuple(network.input.shape):
        needed = ", ".join(map(str, network.input.shape))
        raise InputError(f"the input is {x.shape}, and the network takes (N, {needed})")
    if network.is_trained:
        if x.dtype.kind not in "iu" or not np.isin(x, network.input.levels.values).all():
            raise InputError(f"this network's input is the integers {network.input.levels}")
        return
    if x.dtype != np.int8 and x.dtype.kind != "f":
        raise InputError(f"the input must be int8 or float, not {x.dtype}")
    for layer in network.layers:
        is_float = layer.requant is None and layer.table is None
        if layer.op not in (*POOLS, *COPIES) and is_float != (x.dtype.kind == "f"):
            needed = "float" if is_float else "int8"
            raise InputError(f"this network takes {needed} input, not {x.dtype}")


def _weights(layer: Layer) -> Array:
    assert layer.weights is not None
    return layer.weights


def _real_sums(layer: Layer, x: Array, weights: Array, window: Window) -> Array:
    sums = _layers.correlate(x, weights, window, np.float32, layer.groups)
    return sums if layer.bias is None else sums + layer.bias[:, None, None]


def _real_conv(layer: Layer, x: Array) -> Array:
    return _real_sums(layer, x, _weights(layer), layer.window)


def _real_fc(layer: Layer, x: Array) -> Array:
    weights = _weights(layer)[..., None, None]
    return _real_sums(layer, x.reshape(len(x), *weights.shape[1:]), weights, Window())


def _real_max_pool(layer: Layer, x: Array) -> Array:
    return functools.reduce(np.maximum, _layers.taps(x, layer.window, -np.inf))


def _real_mean(layer: Layer, x: Array) -> Array:
    return x.mean(axis=(-2, -1), dtype=np.float64, keepdims=True).astype(x.dtype)


def _real_average_pool(layer: Layer, x: Array) -> Array:
    if layer.window == Window(x.shape[-2:]):
        return _real_mean(layer, x)
    total = functools.reduce(np.add, _layers.taps(x, layer.window, 0))
    return total / math.prod(layer.window.kernel)


def _factors(layer: Layer, x: Array) -> tuple[int, int]:
    return layer.shape[1] // x.shape[-2], layer.shape[2] // x.shape[-1]


def _real_resize(layer: Layer, x: Array) -> Array:
    rows, columns = _factors(layer, x)
    return x.repeat(rows, axis=-2).repeat(columns, axis=-1)


@dataclass(frozen=True)
class _Op:
    """Each form takes the layer and its inputs, and stops short of the activation."""

    #: Gives sums, if the layer has a `requant`.
    integer: Callable[..., Array]
    real: Callable[..., Array]


_ACTIVATION = _Op(
    lambda layer, x: _elementwise.look_up(x, layer.table),
    lambda layer, x: curves.evaluate(layer.op, layer.curve, x),
)
_OPS = {
    "conv": _Op(
        lambda layer, x: _layers.conv(x, layer.weights, layer.window, layer.groups), _real_conv
    ),
    "fc": _Op(lambda layer, x: _layers.fully_connected(x, layer.weights), _real_fc),
    "maxpool": _Op(lambda layer, x: _layers.max_pool(x, layer.window), _real_max_pool),
    "avgpool": _Op(lambda layer, x: _layers.average_pool(x, layer.window), _real_average_pool),
    "concat": _Op(lambda _, *xs: conv.concatenate(xs), lambda _, *xs: np.concatenate(xs, axis=-3)),
    "resize": _Op(lambda layer, x: conv.resize(x, _factors(layer, x)), _real_resize),
    "mean": _Op(lambda layer, x: _elementwise.map_sums(x), _real_mean),
    "add": _Op(lambda layer, a, b: _elementwise.add(a, b, layer.factors), lambda _, a, b: a + b),
    "mul": _Op(lambda layer, a, b: _elementwise.multiply(a, b), lambda _, a, b: a * b),
    **dict.fromkeys(curves.OPS, _ACTIVATION),
}
