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
from bittrue.networks.clustering import PRECISIONS, Precision
from bittrue.networks.datasets import to_int8
from bittrue.networks.network import COPIES, INPUT, POOLS, Layer, Network, Prior, Shape
from bittrue.networks.scales import listed, peak, settle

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
# Integer weights, and each output channel's step.
_Codes = tuple[NDArray[np.int8], _Reals]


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
    A network that was quantised before keeps the weights that fit, and at 8 bits its ranges.
    """
    kind = clustering.as_precision(precision)
    check(network, quantised=False)
    x = calibration_sample(network, calibration)
    corrected &= len(x) >= MIN_CORRECTION_INPUTS
    # Ternary hardware has only the pool that keeps its input's scale.
    weights = (layer.weights for layer in network.layers if layer.weights is not None)
    if kind.name != "ternary" and not all(map(clustering.is_already_ternary, weights)):
        network = replace(network, layers=tuple(_as_mean(network, each) for each in network.layers))
    prior = network.prior or Prior({}, {})
    kept = _kept_weights(network, prior, kind)
    network, settled = settle(network, x, prior.ranges if kind.bits == 8 else {})
    scale = settled.get(INPUT) or (peak(x, "the input") or 1.0) / 127
    source = replace(network.input, scale=scale)
    real: _Tensors = {INPUT: x}
    integer: _Tensors = {INPUT: to_int8(x, source)}
    scales, layers = {INPUT: source.scale}, []
    last_reader = {name: layer for layer in network.layers for name in layer.inputs}
    for layer in network.layers:
        _log.debug("%s: quantising %s", kind.title, layer.name)
        with np.errstate(over="ignore", invalid="ignore"):
            y = real[layer.name] = inference.apply(layer, real)
        given, shape = [scales[name] for name in layer.inputs], network.shape_of(layer.inputs[0])
        fixed = settled.get(layer.name)
        if layer.weights is not None:
            is_narrow = fixed or layer.name in last_reader or (int8_convs and layer.op == "conv")
            bits = 8 if is_narrow else 16
            scaled = replace(layer, scale=fixed or _output_scale(layer, y, given[0], bits))
            codes = kept.get(layer.name) or clustering.cluster(layer.weights, kind)
            is_fitted = corrected and layer.name not in kept
            result = _weighted(scaled, codes, given[0], bits, real, integer, is_fitted)
        elif layer.op in (*POOLS, *COPIES):
            result = replace(layer, scale=given[0])
        elif layer.op in curves.OPS:
            result = _tabulated(layer, given[0], y, fixed)
        else:
            result = _rescaled(layer, given, shape, y, fixed)
        integer[layer.name], scales[layer.name] = inference.apply(result, integer), result.scale
        layers.append(result)
        for name in {name for name in layer.inputs if last_reader[name] is layer}:
            del real[name], integer[name]
    quantised = replace(network, input=source, layers=tuple(layers), prior=None)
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


def own_precision(network: Network) -> Precision:
    """Return the least precision that keeps the weights that were trained quantised.

    The 8-bit weights of a model that was calibrated, and so has ranges, do not count.
    """
    prior = network.prior or Prior({}, {})
    sizes = [codes.max() for codes in prior.largest_codes.values()]
    most = max((size for size in sizes if size <= 8 or not prior.ranges), default=0)
    return next((each for each in PRECISIONS if most <= -each.low), PRECISIONS[-1])


def _kept_weights(network: Network, prior: Prior, kind: Precision) -> dict[str, _Codes]:
    # Clustering itself leaves ternary weights as they are.
    fitting = {
        name: codes
        for name, codes in prior.largest_codes.items()
        if kind.bits == 8 or 1 < codes.max() <= -kind.low
    }
    found = {
        layer.name: clustering.recover(layer.weights, fitting[layer.name])
        for layer in network.layers
        if layer.weights is not None and layer.name in fitting
    }
    if lost := [name for name, codes in found.items() if codes is None]:
        _log.warning(
            "The model's weights are not symmetric int8 for each output channel at %s, so they are "
            "quantised again.", listed(lost),
        )  # fmt: skip
    return {name: codes for name, codes in found.items() if codes}


def _weighted(
    layer: Layer,
    clustered: _Codes,
    input_scale: float,
    bits: int,
    real: _Tensors,
    integer: _Tensors,
    corrected: bool,
) -> Layer:
    """Quantise a layer that already has its output's scale."""
    assert layer.weights is not None
    (codes, steps), bias, scale = clustered, _bias(layer), layer.scale
    # The real value of one step of each channel's sum.
    units = steps * input_scale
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
    )


def _bias(layer: Layer) -> _Reals:
    return np.zeros(layer.shape[0]) if layer.bias is None else layer.bias.astype(np.float64)


def _output_scale(layer: Layer, output: NDArray[Any], input_scale: float, bits: int) -> float:
    assert layer.weights is not None
    most = peak(output, f"layer {layer.name!r}")
    if not most:
        # Calibration shows nothing, so allow for three sigma of full-scale inputs of random sign.
        rows, bias = layer.weights.reshape(layer.shape[0], -1).astype(np.float64), _bias(layer)
        most = float((3 * 127 * input_scale * np.linalg.norm(rows, axis=1) + np.abs(bias)).max())
    largest = (most or 1.0) * (SCORE_HEADROOM if bits == 16 else 1)
    return min(largest, layer.ceiling) / (2 ** (bits - 1) - 1)


def _as_mean(network: Network, layer: Layer) -> Layer:
    """Give an average over a whole map a scale of its own."""
    covers = layer.window.kernel == network.shape_of(layer.inputs[0])[1:]
    if layer.op == "avgpool" and covers and not any(layer.window.padding):
        return replace(layer, op="mean", window=Window())
    return layer


def _rescaled(
    layer: Layer, scales: list[float], shape: Shape, output: NDArray[Any], fixed: float | None
) -> Layer:
    """Quantise a `mean`, `add` or `mul`, whose inputs have these scales and the first `shape`."""
    # Each has the real value of one step of its sum, and the most that its inputs can give.
    if layer.op == "add":
        unit, most = max(scales) / 2 ** (MULTIPLIER_BITS - 1), 127 * sum(scales)
        layer = replace(layer, factors=tuple(round(scale / unit) for scale in scales))
    elif layer.op == "mul":
        unit, most = math.prod(scales), 127 * 127 * math.prod(scales)
    else:
        unit, most = scales[0] / math.prod(shape[1:]), 127 * scales[0]
    scale = fixed or (peak(output, f"layer {layer.name!r}") or most) / 127
    requant = _requant(np.full(layer.shape[0], unit / scale), layer.slope, 8)
    return replace(layer, requant=requant, scale=scale)


def _tabulated(
    layer: Layer, input_scale: float, output: NDArray[Any], fixed: float | None
) -> Layer:
    def function(x: _Reals) -> _Reals:
        return inference.apply(layer, {layer.inputs[0]: x})

    name, inputs = f"layer {layer.name!r}", np.arange(-128.0, 128.0) * input_scale
    scale = fixed or (peak(output, name) or peak(function(inputs), name) or 1.0) / 127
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
