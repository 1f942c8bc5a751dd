"""Readers of the operators that become layers, and of the ReLUs that are fused into them."""

import math
from dataclasses import replace

import numpy as np

from bittrue.golden._shapes import Window
from bittrue.networks.importer import affine, pools, windows
from bittrue.networks.importer.operators import OPERATORS, Step, reads
from bittrue.networks.importer.tensor import Affine, Floats, Tensor


@reads("Conv", f"{windows.ATTRIBUTES} group", after_pad=True)
@windows.also_in_1d
def _conv(step: Step) -> Tensor:
    x, (weights, window), groups = step.tensor(), conv_parts(step), step.get("group", 1)
    channels, height, width = x.dims
    gain, offset = affine.per_channel(step, x, is_padded=any(window.padding))
    if groups > 1 and len(gain) > 1:
        # Each output meets only the channels of its own group.
        rows = np.arange(channels).reshape(groups, -1).repeat(len(weights) // groups, axis=0)
        gain, offset = gain[rows], offset[rows]
    weights, bias = affine.fold_forward(
        step, weights, bias_of(step, len(weights)), gain[..., None, None], offset[..., None, None]
    )
    shape = (len(weights), *window.output_size(height, width))
    return step.builder.add(
        step.node, "conv", x, shape, window=window, weights=weights, bias=bias, groups=groups
    )


def conv_parts(step: Step) -> tuple[Floats, Window]:
    """Return a Conv's weights and window, if they fit its input."""
    x, weights, groups = step.tensor(), step.floats(1), step.get("group", 1)
    channels, _, _ = step.builder.image(step.node, x)
    if weights.ndim != 4 or weights.shape[1] * groups != channels or len(weights) % groups:
        raise step.refused(
            f"its weights of {list(weights.shape)} do not fit {channels} channels"
            + f" in {groups} groups" * (groups != 1)
        )
    kernel = list(weights.shape[2:])
    if step.get("kernel_shape", kernel) != kernel:
        raise step.refused(f"its kernel_shape differs from that of its weights, {kernel}")
    return weights, windows.window_of(step, x, kernel)


def matrix_parts(step: Step) -> tuple[Floats, Floats]:
    """Return a Gemm's or MatMul's weights, with a row for each output, and its bias."""
    step.only("transA", 0)
    x, matrix = step.tensor(), step.floats(1)
    if x.dims[-1] != x.size:
        raise step.refused(f"its input of {list(x.dims)} is not a vector. Flatten it first.")
    weights = step.get("alpha", 1.0) * (matrix if step.get("transB") else matrix.T)
    if weights.ndim != 2 or weights.shape[1] != x.size:
        raise step.refused(f"its weights of {list(matrix.shape)} do not fit {x.size} inputs")
    return weights, step.get("beta", 1.0) * bias_of(step, len(weights))


@reads("Gemm MatMul", "alpha beta transA transB")
def _fully_connected(step: Step) -> Tensor:
    x, (weights, bias) = step.tensor(), matrix_parts(step)
    if x.affine:
        gain, offset = x.affine.gain.ravel(), x.affine.offset.ravel()
        weights, bias = affine.fold_forward(step, weights, bias, gain, offset)
    weights = affine.in_source_order(step.builder, x, weights)
    y = step.builder.add(step.node, "fc", x, (len(weights), 1, 1), weights=weights, bias=bias)
    return y.reshaped((*x.dims[:-1], len(weights)))


def bias_of(step: Step, outputs: int) -> Floats:
    bias = step.floats(2) if step.has(2) else np.zeros(1)
    if bias.shape not in ((), (1,), (1, 1), (outputs,), (1, outputs)):
        raise step.refused(f"its bias of {list(bias.shape)} does not fit {outputs} outputs")
    return np.zeros(outputs) + bias.ravel()


def _add_pool(step: Step, x: Tensor, window: Window) -> Tensor:
    is_max = "Max" in step.node.op
    # Max pooling ignores its own padding, which is the same as zeros if nothing is below zero.
    if is_max and x.padding and not step.builder.is_never_negative(x.source):
        raise pools.zeros_could_win(step, x.padding)
    is_padded = bool(x.padding) if is_max else any(window.padding)
    gain, offset = affine.per_channel(step, x, is_padded=is_padded)
    if is_max and (gain < 0).any():
        raise affine.stuck(x, f"it has a negative scale, and {step.node} follows")
    shape = (x.dims[0], *window.output_size(*x.dims[1:]))
    y = step.builder.add(step.node, "maxpool" if is_max else "avgpool", x, shape, window=window)
    if not x.affine:
        return y
    return replace(y, affine=Affine(gain[:, None, None], offset[:, None, None], x.affine.node))


pools.register(_add_pool, OPERATORS)


@reads("Relu")
def _relu(step: Step) -> Tensor:
    return rectified(step, step.tensor())


def rectified(step: Step, x: Tensor) -> Tensor:
    builder = step.builder
    if x.affine and (x.affine.offset.any() or (x.affine.gain < 0).any()):
        raise affine.stuck(x, f"it has an offset or a negative scale, and {step.node} follows")
    if builder.is_never_negative(x.source):
        return x
    pools = (name for name in reversed(x.owned) if builder.layers[name].op == "maxpool")
    if name := _activated_layer(step, x) or next(pools, None):
        builder.change(name, slope=0.0)
        return x
    return builder.add_alike(step.node, "maxpool", x, slope=0.0)


@reads("LeakyRelu", "alpha")
def _leaky_relu(step: Step) -> Tensor:
    x, builder, slope = step.tensor(), step.builder, step.get("alpha", 0.01)
    if not 0 <= slope < math.inf:
        raise step.refused(f"its alpha must be a number from 0, not {slope:g}")
    if x.affine and (x.affine.offset.any() or (x.affine.gain < 0).any()):
        x = affine.settled(step, x)
    if slope == 0 or builder.is_never_negative(x.source):
        return rectified(step, x)
    name = _activated_layer(step, x)
    if name and builder.layers[name].op != "avgpool":
        builder.change(name, slope=slope * builder.layers[name].slope)
        return x
    # A pool has no multiplier to hold a slope, so it takes a table.
    return builder.add_alike(step.node, "clip", x, slope=slope)


def _activated_layer(step: Step, x: Tensor) -> str | None:
    """A rising function commutes with maxima and copies. Before them, it costs no hardware."""
    layers = (step.builder.layers[name] for name in reversed(x.owned))
    return next((each.name for each in layers if each.op not in ("maxpool", "resize")), None)
