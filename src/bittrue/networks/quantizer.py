"""From a float network to an integer one. docs/networks.md states the method.

Layers are quantised in order, with the calibration inputs running through both networks, so that
each layer is fitted to what the integer layers before it really give.
"""

import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden import _elementwise
from bittrue.golden._shapes import MAX_SHIFT, MULTIPLIER_BITS, Requant, Window
from bittrue.networks import clustering, curves, inference
from bittrue.networks.checks import check
from bittrue.networks.datasets import to_int8
from bittrue.networks.network import INPUT, POOLS, Layer, Network, Shape

_log = logging.getLogger(__name__)

MAX_CALIBRATION_INPUTS = 512
#: With fewer inputs than this, a channel's mean and spread are mostly noise.
MIN_CORRECTION_INPUTS = 32
#: Scores can be this many times the largest in calibration before they saturate and tie.
SCORE_HEADROOM = 8

# Of the largest tensor, over all the calibration inputs.
_CALIBRATION_VALUES = 1 << 24
_MAX_BIAS = 2**30
_MAX_GAIN = 2.0

_Tensors = dict[str, NDArray[Any]]
_Reals = NDArray[np.float64]


def quantize(
    network: Network,
    calibration: NDArray[np.floating],
    precision: str | int = "ternary",
    corrected: bool = True,
    *,
    int8_convs: bool = False,
) -> Network:
    """Return `network` in integers. `calibration` holds real inputs, as (N, C, H, W).

    `corrected` fits gains and biases to those inputs; turn it off if they are only stand-ins.
    With `int8_convs`, even a last convolution gives 8 bits, as a device must, in place of 16.
    """
    kind = clustering.as_precision(precision)
    check(network, quantised=False)
    x = calibration_sample(network, calibration)
    corrected &= len(x) >= MIN_CORRECTION_INPUTS
    source = replace(network.input, scale=(_peak(x, "the input") or 1.0) / 127)
    real: _Tensors = {INPUT: x}
    integer: _Tensors = {INPUT: to_int8(x, source)}
    scales, layers = {INPUT: source.scale}, []
    last_reader = {name: layer for layer in network.layers for name in layer.inputs}
    # Ternary hardware has only the pool that keeps its input's scale.
    weights = (layer.weights for layer in network.layers if layer.weights is not None)
    rescales = kind.name != "ternary" and not all(map(clustering.is_already_ternary, weights))
    for layer in network.layers:
        _log.debug("%s: quantising %s", kind.title, layer.name)
        with np.errstate(over="ignore", invalid="ignore"):
            real[layer.name] = inference.apply(layer, real)
        given, shape = [scales[name] for name in layer.inputs], network.shape_of(layer.inputs[0])
        if layer.weights is not None:
            is_narrow = layer.name in last_reader or (int8_convs and layer.op == "conv")
            bits = 8 if is_narrow else 16
            result = _weighted(layer, kind, given[0], bits, real, integer, corrected)
        elif rescales and layer.op == "avgpool" and _covers(layer.window, shape):
            mean = replace(layer, op="mean", window=Window())
            result = _rescaled(mean, given, shape, real[layer.name])
        elif layer.op in POOLS:
            result = replace(layer, scale=given[0])
        elif layer.op in curves.OPS:
            result = _tabulated(layer, given[0], real[layer.name])
        else:
            result = _rescaled(layer, given, shape, real[layer.name])
        integer[layer.name], scales[layer.name] = inference.apply(result, integer), result.scale
        layers.append(result)
        for name in {name for name in layer.inputs if last_reader[name] is layer}:
            del real[name], integer[name]
    quantised = replace(network, input=source, layers=tuple(layers))
    check(quantised)
    return quantised


def calibration_sample(network: Network, values: NDArray[np.floating]) -> NDArray[np.float32]:
    """Return the inputs that `quantize` uses. They are drawn, since data is often sorted."""
    inference.check_input(network, values)
    if values.dtype.kind != "f" or not len(values):
        raise InputError("calibration needs at least one input, in floats")
    fitting = _CALIBRATION_VALUES // inference.largest_tensor(network)
    count = min(MAX_CALIBRATION_INPUTS, max(1, fitting))
    # Unlike the newer generators, RandomState gives the same numbers in every NumPy release.
    chosen = np.random.RandomState(0).permutation(len(values))[:count]
    return values[np.sort(chosen)].astype(np.float32, copy=False)


def _weighted(
    layer: Layer,
    precision: clustering.Precision,
    input_scale: float,
    bits: int,
    real: _Tensors,
    integer: _Tensors,
    corrected: bool,
) -> Layer:
    assert layer.weights is not None
    codes, steps = clustering.cluster(layer.weights, precision)
    # The real value of one step of each channel's sum.
    units = steps * input_scale
    bias = np.zeros(len(codes)) if layer.bias is None else layer.bias.astype(np.float64)
    scale = _output_scale(layer, real[layer.name], input_scale, bias, bits)
    if corrected and not clustering.is_already_ternary(layer.weights):
        linear = replace(layer, slope=1.0, ceiling=math.inf)
        sums = inference.apply(replace(linear, weights=codes), integer)
        units, bias = _fit(sums, inference.apply(linear, real), units)
    # A channel with no weights to speak of is its bias, in units that int32 can hold.
    wanted = units
    units = np.maximum(np.where(units > 0, units, scale / 256), np.abs(bias) / _MAX_BIAS)
    codes = np.rint(codes.T * (wanted / units).astype(np.float32)).T.astype(np.int8, order="C")
    return replace(
        layer,
        weights=codes,
        bias=np.rint(bias / units).astype(np.int32),
        requant=_requant(units / scale, layer.slope, bits),
        scale=scale,
    )


def _output_scale(
    layer: Layer, output: NDArray[Any], input_scale: float, bias: _Reals, bits: int
) -> float:
    assert layer.weights is not None
    peak = _peak(output, f"layer {layer.name!r}")
    if not peak:
        # Calibration shows nothing, so allow for three sigma of full-scale inputs of random sign.
        rows = layer.weights.reshape(len(bias), -1).astype(np.float64)
        peak = float((3 * 127 * input_scale * np.linalg.norm(rows, axis=1) + np.abs(bias)).max())
    largest = (peak or 1.0) * (SCORE_HEADROOM if bits == 16 else 1)
    return min(largest, layer.ceiling) / (2 ** (bits - 1) - 1)


def _covers(window: Window, shape: Shape) -> bool:
    return window.kernel == shape[1:] and not any(window.padding)


def _rescaled(layer: Layer, scales: list[float], shape: Shape, output: NDArray[Any]) -> Layer:
    """Quantise a `mean`, `add` or `mul`, whose inputs have these scales and the first `shape`."""
    # Each has the real value of one step of its sum, and the most that its inputs can give.
    if layer.op == "add":
        unit, most = max(scales) / 2 ** (MULTIPLIER_BITS - 1), 127 * sum(scales)
        layer = replace(layer, factors=tuple(round(scale / unit) for scale in scales))
    elif layer.op == "mul":
        unit, most = math.prod(scales), 127 * 127 * math.prod(scales)
    else:
        unit, most = scales[0] / math.prod(shape[1:]), 127 * scales[0]
    scale = (_peak(output, f"layer {layer.name!r}") or most) / 127
    requant = _requant(np.full(layer.shape[0], unit / scale), layer.slope, 8)
    return replace(layer, requant=requant, scale=scale)


def _tabulated(layer: Layer, input_scale: float, output: NDArray[Any]) -> Layer:
    def function(x: _Reals) -> _Reals:
        return inference.apply(layer, {layer.inputs[0]: x})

    name, inputs = f"layer {layer.name!r}", np.arange(-128.0, 128.0) * input_scale
    scale = (_peak(output, name) or _peak(function(inputs), name) or 1.0) / 127
    return replace(layer, table=_elementwise.tabulate(function, input_scale, scale), scale=scale)


def _fit(sums: NDArray[Any], target: NDArray[Any], units: _Reals) -> tuple[_Reals, _Reals]:
    """Return the units and biases that give each channel the float one's spread and mean."""
    axes = (0, 2, 3)
    spread, wanted = units * sums.std(axes), target.std(axes, dtype=np.float64)
    gain = np.divide(wanted, spread, out=np.ones_like(units), where=spread > 0)
    units = units * np.clip(gain, 1 / _MAX_GAIN, _MAX_GAIN)
    return units, target.mean(axes, dtype=np.float64) - units * sums.mean(axes)


def _requant(factors: _Reals, slope: float, bits: int) -> Requant:
    """Write each factor as multiplier / 2**shift, with as many significant bits as fit.

    A factor too large for the multiplier saturates the output either way, and one too small for
    the shift cannot move it.
    """
    _, exponents = np.frexp(factors * max(1.0, slope))
    shift = np.clip(MULTIPLIER_BITS - exponents, 0, MAX_SHIFT)
    positive, negative = (
        np.minimum(np.rint(np.ldexp(f, shift)), 2**MULTIPLIER_BITS - 1).astype(np.int64)
        for f in (factors, factors * slope)
    )
    return Requant(positive, negative, shift.astype(np.int64), bits)


def _peak(values: NDArray[Any], name: str) -> float:
    if not math.isfinite(peak := float(np.abs(values).max())):
        raise InputError(f"{name} reaches NaN or infinity on the calibration data")
    return peak
