"""What makes a trained network's integers valid. `checks` does its names and shapes."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from bittrue.errors import InputError
from bittrue.golden import _layers, _low_bit
from bittrue.golden._low_bit import BIPOLAR, Levels, Scores, Thresholds
from bittrue.networks import low_bit
from bittrue.networks.network import INPUT, Layer, Network

MAX_BITS = 8
#: An 8-bit code less its zero point.
MAX_WEIGHT = 255
#: Of a factor, an offset, and an input value with the two applied.
READ_BITS = 32


def check_integers(network: Network) -> None:
    assert network.input.thresholds
    _check_thresholds(network.input.thresholds, network.input.shape[0], np.float32)
    levels = {INPUT: network.input.levels}
    for layer in network.layers:
        try:
            _check_layer(network, layer, levels)
        except InputError as error:
            raise InputError(f"layer {layer.name!r}: {error}") from None
        if not layer.scores:
            levels[layer.name] = (
                layer.thresholds.levels if layer.thresholds else levels[layer.inputs[0]]
            )


def _check_layer(network: Network, layer: Layer, levels: Mapping[str, Levels]) -> None:
    if wide := [name for name in layer.inputs if name not in levels]:
        raise InputError(f"it reads {wide[0]!r}, whose scores only outputs may have")
    if layer.slope != 1 and not (layer.scores and layer.slope == 0):
        raise InputError("only scores can end in a ReLU; thresholds hold every other activation")
    if layer.op == "maxpool":
        return
    if bool(layer.thresholds) == bool(layer.scores):
        raise InputError("it must have either thresholds or scores")
    if layer.weights is not None:
        _layers.integers(layer.weights, -MAX_WEIGHT, MAX_WEIGHT, "weights")
    inputs = [levels[name] for name in layer.inputs]
    counts = (2,) if layer.op == "add" else (0, 1, network.shape_of(layer.inputs[0])[0])
    _check_row(np.array(layer.factors or np.zeros(0, int)), READ_BITS, "factors", counts)
    if layer.offsets:
        _check_row(np.array(layer.offsets), READ_BITS, "offsets", counts)
    _layers.signed(low_bit.as_read(layer, inputs[0].values), READ_BITS + 1, "scaled inputs")
    largest = low_bit.largest_sums(layer, inputs)
    if largest.max() >= 2 ** (_low_bit.SUM_BITS - 1):
        raise InputError(f"its sums can have more than {_low_bit.SUM_BITS} bits")
    if layer.thresholds:
        _check_thresholds(layer.thresholds, layer.shape[0], np.int64)
    elif layer.scores:
        _check_scores(layer.scores, largest.astype(np.int64))


def _check_thresholds(thresholds: Thresholds, channels: int, dtype: type[np.generic]) -> None:
    levels, values = thresholds.levels, thresholds.values
    is_whole = all(isinstance(n, Integral) for n in (levels.low, levels.high, levels.step))
    is_plain = is_whole and levels.step == 1 and levels.low <= 0 <= levels.high
    if not (levels == BIPOLAR or (is_plain and levels.count > 1 and levels.bits <= MAX_BITS)):
        raise InputError(f"levels are ±1, or a range around 0 of 1 to {MAX_BITS} bits: {levels!r}")
    shapes = ((channels, levels.count - 1), (1, levels.count - 1))
    if not isinstance(values, np.ndarray) or values.dtype != dtype or values.shape not in shapes:
        raise InputError(f"the thresholds must be {dtype.__name__} {shapes[0]}")
    if np.isnan(values).any() or (values[:, 1:] < values[:, :-1]).any():
        raise InputError("each channel's thresholds must be in rising order")
    if _layers.integers(thresholds.falling, 0, 1, "directions").shape != values.shape[:1]:
        raise InputError("each row of thresholds needs one direction")


def _check_scores(scores: Scores, largest_sums: np.ndarray[Any, Any]) -> None:
    counts = (len(largest_sums),)
    _check_row(scores.multipliers, _low_bit.MULTIPLIER_BITS, "multipliers", counts)
    _check_row(scores.offsets, _low_bit.OFFSET_BITS, "scores' offsets", counts)
    if (
        not isinstance(scores.fraction_bits, Integral)
        or not 0 <= scores.fraction_bits < _low_bit.OFFSET_BITS
    ):
        raise InputError(f"its fraction_bits must be from 0 to {_low_bit.OFFSET_BITS - 1}")
    # This raises if the extremes overflow.
    _low_bit.score(largest_sums[:, None, None] * np.array([-1, 1]), scores)


def _check_row(values: Any, bits: int, name: str, counts: tuple[int, ...]) -> None:
    if _layers.signed(values, bits, name).shape not in [(count,) for count in counts]:
        raise InputError(f"it has {np.size(values)} {name}, and needs {counts[-1]}")
