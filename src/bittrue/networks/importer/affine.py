"""Batch norm and arithmetic with constants, which fold into the layer before or the one after.

As much as is exact goes backward. There it scales a whole output channel, so ternary weights stay
ternary. What a ReLU or a pool holds back is an offset and a sign, and the next layer with weights
takes those in and stays ternary too.
"""

import logging
import math
from dataclasses import astuple, replace

import numpy as np

from bittrue.errors import InputError
from bittrue.networks.clustering import is_already_ternary
from bittrue.networks.importer.builder import Builder
from bittrue.networks.importer.operators import Step, reads
from bittrue.networks.importer.tensor import Affine, Floats, Tensor
from bittrue.networks.network import INPUT, POOLS, Curve, Layer

BATCH_NORM_ATTRIBUTES = "epsilon momentum spatial training_mode"

_log = logging.getLogger(__name__)


@reads("BatchNormalization", BATCH_NORM_ATTRIBUTES)
def _batch_norm(step: Step) -> Tensor:
    gain, bias, mean = batch_norm_constants(step)
    return _apply(step, step.tensor(), gain, bias - gain * mean)


def batch_norm_constants(step: Step) -> tuple[Floats, Floats, Floats]:
    """Return the gain, the bias and the mean, shaped to broadcast to the input."""
    if step.get("training_mode") or any(step.node.outputs[1:]):
        raise step.refused("it is in training mode. Call model.eval() before exporting.")
    step.only("spatial", 1)
    x = step.tensor()
    scale, bias, mean, variance = values = [step.floats(index) for index in range(1, 5)]
    if any(value.shape != x.dims[:1] for value in values):
        raise step.refused(f"its constants do not fit {x.dims[0]} channels")
    gain = scale / np.sqrt(variance + step.get("epsilon", 1e-5))
    shape = (-1,) + (1,) * (len(x.dims) - 1)
    return gain.reshape(shape), bias.reshape(shape), mean.reshape(shape)


def with_constant(step: Step) -> Tensor:
    """Read an Add, Sub, Mul or Div of which one input is a constant."""
    op, is_first = step.node.op, isinstance(step.operands[0], Tensor)
    x = step.tensor(0 if is_first else 1)
    constant = fitted(step, x, step.floats(1 if is_first else 0))
    one, zero = np.ones_like(constant), np.zeros_like(constant)
    if op == "Add":
        return _apply(step, x, one, constant)
    if op == "Sub":
        return _apply(step, x, one, -constant) if is_first else _apply(step, x, -one, constant)
    if op == "Div" and not is_first:
        raise step.refused("it divides by a computed tensor, which is not supported")
    return _apply(step, x, constant if op == "Mul" else 1 / constant, zero)


def fitted(step: Step, x: Tensor, constant: Floats) -> Floats:
    """Return a constant with the rank of `x`, if it broadcasts to it."""
    shape = (1,) * (len(x.dims) + 1 - constant.ndim) + constant.shape
    full = (1, *x.dims)
    if len(shape) != len(full) or any(n not in (1, m) for n, m in zip(shape, full, strict=True)):
        raise step.refused(f"its constant of {list(constant.shape)} does not fit {list(full)}")
    return constant.reshape(shape[1:])


def _apply(step: Step, x: Tensor, gain: Floats, offset: Floats) -> Tensor:
    if x.affine:
        gain, offset = gain * x.affine.gain, gain * x.affine.offset + offset
    if not (np.isfinite(gain).all() and np.isfinite(offset).all()):
        raise step.refused("its constants give a scale or an offset that is not finite")
    x = _fold_backward(step.builder, replace(x, affine=Affine(gain, offset, step.node)))
    is_left = x.affine and ((x.affine.gain != 1).any() or x.affine.offset.any())
    return x if is_left else replace(x, affine=None)


def _fold_backward(builder: Builder, x: Tensor) -> Tensor:
    assert x.affine
    passes_sign = passes_offset = True
    for name in reversed(x.owned):
        layer = builder.layers[name]
        passes_sign &= layer.slope == 1 and layer.op != "maxpool"
        passes_offset &= layer.slope == 1
        passes_offset &= layer.op != "avgpool" or not any(layer.window.padding)
        if layer.op not in (*POOLS, "resize"):
            break
    else:
        return x
    if layer.op in ("clip", "hardswish") or layer.ceiling < math.inf:
        return _fold_into_bounds(builder, x, layer)
    if layer.weights is None or layer.bias is None:
        return x

    gain, offset = x.affine.gain, x.affine.offset
    sign = np.ones_like(gain) if passes_sign else np.where(gain < 0, -1.0, 1.0)
    back_offset = sign * offset if passes_offset else np.zeros_like(offset)
    scales = of_source_channels(builder, x, sign * gain)
    shifts = of_source_channels(builder, x, back_offset)
    if scales is None or shifts is None:
        return x
    weights = (layer.weights.T * scales).T
    builder.change(name, weights=weights, bias=layer.bias * scales + shifts)
    return replace(x, affine=Affine(sign, offset - sign * back_offset, x.affine.node))


def _fold_into_bounds(builder: Builder, x: Tensor, layer: Layer) -> Tensor:
    """A layer that clips has the same bounds for all channels, so it can take only one gain."""
    assert x.affine
    gain = float(x.affine.gain.flat[0])
    if gain <= 0 or np.ptp(x.affine.gain):
        return x
    if layer.weights is None or layer.bias is None:
        builder.change(layer.name, curve=Curve(*(gain * n for n in astuple(layer.curve))))
    else:
        weights, bias = gain * layer.weights, gain * layer.bias
        builder.change(layer.name, weights=weights, bias=bias, ceiling=gain * layer.ceiling)
    return replace(x, affine=replace(x.affine, gain=np.ones_like(x.affine.gain)))


def settled(step: Step, x: Tensor) -> Tensor:
    """Return `x` with any waiting gain and offset made a layer: a depthwise 1×1 convolution."""
    if not x.affine:
        return x
    gain, bias = (of_source_channels(step.builder, x, v) for v in (x.affine.gain, x.affine.offset))
    if gain is None or bias is None:
        raise stuck(x, f"it varies within a channel, and {step.node} follows")
    fields = {"weights": gain.reshape(-1, 1, 1, 1), "bias": bias, "groups": len(gain)}
    return step.builder.add_alike(x.affine.node, "conv", replace(x, affine=None), **fields)


def of_source_channels(builder: Builder, x: Tensor, values: Floats) -> Floats | None:
    """Return one of `values` for each channel of the source, unless they vary within a channel."""
    spread = np.broadcast_to(values, x.dims)
    rows = in_source_order(builder, x, spread.ravel()).reshape(builder.shape_of(x)[0], -1)
    return None if np.ptp(rows, axis=1).any() else rows[:, 0]


def in_source_order(builder: Builder, x: Tensor, values: Floats) -> Floats:
    """Reorder a last axis that runs over the elements of `x`."""
    order = builder.order_of(x)
    if order is None:
        return values
    moved = np.empty_like(values)
    moved[..., order] = values
    return moved


def per_channel(step: Step, x: Tensor, *, is_padded: bool) -> tuple[Floats, Floats]:
    """Return the gain and offset that wait on each channel of an image, or on all at once."""
    if not x.affine:
        return np.ones(1), np.zeros(1)
    found = x.affine.per_channel()
    if found is None:
        raise stuck(x, f"it varies within a channel, and {step.node} follows")
    if is_padded and found[1].any():
        raise stuck(x, f"it adds an offset, and {step.node} then pads with zeros")
    return found


def fold_forward(
    step: Step, weights: Floats, bias: Floats, gain: Floats, offset: Floats
) -> tuple[Floats, Floats]:
    """Return a layer that takes in a gain and offset, which broadcast to its weights."""
    scaled = weights * gain
    if (np.abs(gain) != 1).any() and is_already_ternary(weights) and not is_already_ternary(scaled):
        _log.warning(
            "The weights of %s are no longer ternary, because its inputs are scaled unequally. "
            "If that is input normalisation, export the model without it and give --mean and "
            "--std.", step.node,
        )  # fmt: skip
    if offset.any():
        bias = bias + (weights * offset).reshape(len(weights), -1).sum(axis=1)
    return scaled, bias


def stuck(x: Tensor, reason: str) -> InputError:
    assert x.affine
    advice = (
        "Export the model without its input normalisation, and give --mean and --std."
        if x.source == INPUT
        else "Put it straight after a convolution or a fully connected layer, before the ReLU."
    )
    return x.affine.node.refused(f"it cannot be folded exactly: {reason}. {advice}")
