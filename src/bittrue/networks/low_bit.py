"""The layers of a network that was trained quantised: their levels, sums and results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden import _low_bit
from bittrue.golden._low_bit import BIPOLAR, TERNARY, Levels
from bittrue.golden._shapes import Window
from bittrue.networks.network import Layer

_Integers = NDArray[np.int64]


def apply(layer: Layer, tensors: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    if layer.op == "maxpool":
        return _low_bit.max_pool(tensors[layer.inputs[0]], layer.window)
    return ended(layer, sums(layer, tensors))


def ended(layer: Layer, totals: _Integers) -> NDArray[Any]:
    """Return the activations or the scores that a layer gives for these sums."""
    if layer.thresholds:
        return _low_bit.threshold(totals, layer.thresholds)
    assert layer.scores
    scores = _low_bit.score(totals, layer.scores)
    return np.maximum(scores, 0) if layer.slope == 0 else scores


def sums(layer: Layer, tensors: Mapping[str, NDArray[Any]]) -> _Integers:
    inputs = [tensors[name].astype(np.int64) for name in layer.inputs]
    if layer.op == "add":
        return layer.factors[0] * inputs[0] + layer.factors[1] * inputs[1]
    x = as_read(layer, inputs[0])
    if layer.weights is None:
        return _low_bit.window_sums(x, layer.window)
    if layer.op == "fc":
        weights = layer.weights[..., None, None]
        return _low_bit.conv(x.reshape(len(x), *weights.shape[1:]), weights, Window())
    return _low_bit.conv(x, layer.weights, layer.window, layer.groups)


def as_read(layer: Layer, x: _Integers) -> _Integers:
    """Return what a `conv`, `fc` or `sum` takes its input for, before any padding."""
    factors, offsets = np.array(layer.factors or (1,)), np.array(layer.offsets or (0,))
    return x * factors[:, None, None] + offsets[:, None, None]


def largest_sums(layer: Layer, inputs: Sequence[Levels]) -> NDArray[np.float64]:
    """Return, for each channel, a magnitude that its sum cannot pass."""
    if layer.op == "add":
        pairs = zip(layer.factors, inputs, strict=True)
        return np.full(layer.shape[0], float(sum(abs(f) * x.magnitude for f, x in pairs)))
    largest = float(np.abs(as_read(layer, inputs[0].values)).max())
    if layer.weights is None:
        return np.full(layer.shape[0], largest * np.prod(layer.window.kernel))
    return largest * np.abs(layer.weights.reshape(layer.shape[0], -1).astype(int)).sum(axis=1)


def stored_levels(layer: Layer) -> Levels:
    """Return the narrowest levels that hold a layer's weights. Only trained ones can be bipolar."""
    assert layer.weights is not None
    low, high = int(layer.weights.min()), int(layer.weights.max())
    if low >= -1 and high <= 1:
        return BIPOLAR if layer.weights.all() and not layer.requant else TERNARY
    return Levels(min(low, 0), max(high, 0))
