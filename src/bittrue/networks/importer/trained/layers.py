"""Readers of the operators that add up levels, and of max pooling."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._shapes import Window
from bittrue.networks.importer import affine, joins, layers, pools, windows
from bittrue.networks.importer.model_file import check_size
from bittrue.networks.importer.operators import Step, reads
from bittrue.networks.importer.tensor import Floats, Tensor
from bittrue.networks.importer.trained import elementwise, endings, integers
from bittrue.networks.importer.trained.chain import ROUNDING, Chain, Function, Line
from bittrue.networks.importer.trained.state import READERS, Coded, coded, progress
from bittrue.networks.network import INPUT, Layer, Shape


@reads("Conv", f"{windows.ATTRIBUTES} group", after_pad=True, table=READERS)
@windows.also_in_1d
def _conv(step: Step) -> Tensor:
    (real, window), groups = layers.conv_parts(step), step.get("group", 1)
    known = step.builder.codes.get(step.node.inputs[1])
    shape = (len(real), *window.output_size(*step.tensor().dims[1:]))
    bias = layers.bias_of(step, len(real))
    return _weighted(step, "conv", shape, real, known, bias, window=window, groups=groups)


@reads("Gemm MatMul", "alpha beta transA transB", table=READERS)
def _fully_connected(step: Step) -> Tensor:
    x, (real, bias) = coded(step), layers.matrix_parts(step)
    known = step.builder.codes.get(step.node.inputs[1])
    if known is not None:
        known = affine.in_source_order(step.builder, x, known if step.get("transB") else known.T)
    real = affine.in_source_order(step.builder, x, real)
    if x.averaged and x.unquantised and x.owned:
        # An average with no quantiser is linear, so each weight is spread over its window.
        pool, shape = step.builder.remove(x.source), step.builder.shape_of(x.averaged)
        check_size(len(real) * math.prod(shape))
        real = _spread(real, pool, shape) / math.prod(pool.window.kernel)
        known = None if known is None else _spread(known, pool, shape)
        step = replace(step, operands=(x.averaged, *step.operands[1:]))
    y = _weighted(step, "fc", (len(real), 1, 1), real, known, bias)
    return y.reshaped((*x.dims[:-1], len(real)))


def _spread(rows: NDArray[Any], pool: Layer, shape: Shape) -> Floats:
    """Turn weights on the sums of a pool's windows into weights on its input, of this `shape`."""
    (channels, height, width), (top, left, bottom, right) = shape, pool.window.padding
    padded = np.zeros((len(rows), channels, top + height + bottom, left + width + right))
    down, across = pool.window.stride
    for row, column in np.ndindex(pool.window.kernel):
        taps = padded[..., row::down, column::across]
        taps[..., : pool.shape[1], : pool.shape[2]] += rows.reshape(-1, *pool.shape)
    return padded[..., top : top + height, left : left + width].reshape(len(rows), -1)


def _weighted(
    step: Step,
    op: str,
    shape: Shape,
    real: Floats,
    known: NDArray[Any] | None,
    bias: Floats,
    **fields: Any,
) -> Coded:
    builder = progress(step)
    if not (np.isfinite(real).all() and np.isfinite(bias).all()):
        raise step.refused("its weights or biases are not all finite")
    rows = None if known is None else known.astype(np.float64).reshape(len(real), -1)
    weights = integers.weights_of(real.reshape(len(real), -1), rows)
    codes = weights.codes.reshape(real.shape).astype(np.int16)
    stored = codes.astype(np.int8) if (codes == codes.astype(np.int8)).all() else codes
    groups, window = fields.get("groups", 1), fields.get("window", Window())
    y = _add_sums(
        step, coded(step), op, shape, weights, bias, groups, window, {"weights": stored, **fields}
    )
    if weights.is_rounded:
        builder.rounded.append(y.source)
    return y


def _add_sums(
    step: Step,
    x: Coded,
    op: str,
    shape: Shape,
    weights: integers.Weights,
    bias: Floats,
    groups: int,
    window: Window,
    fields: dict[str, Any],
) -> Coded:
    builder = progress(step)
    x, line = endings.line_of(builder, step.node, x)
    largest, channels = builder.levels_of(x.source).magnitude, builder.shape_of(x)[0]
    made = integers.product(
        step.node, weights, bias, line, largest, channels, groups, any(window.padding)
    )
    y = builder.add(step.node, op, x, shape, factors=made.factors, offsets=made.offsets, **fields)
    return Coded(
        y.source, y.dims, owned=y.owned, chain=Chain((made.function,)), unquantised=y.source
    )


def _pool(step: Step, x: Tensor, window: Window) -> Tensor:
    assert isinstance(x, Coded)
    shape = (x.dims[0], *window.output_size(*x.dims[1:]))
    if "Max" in step.node.op:
        return _max_pool(step, x, window, shape)
    channels, area = shape[0], math.prod(window.kernel)
    ones = np.ones((channels, area))
    weights = integers.Weights(ones, ones, ones[:, :1])
    y = _add_sums(step, x, "sum", shape, weights, np.zeros(1), channels, window, {"window": window})
    # A runtime may multiply by the reciprocal, which is exact only for a power of two.
    rounding = 2 * ROUNDING / area if area & (area - 1) else 0
    mean = Function(step.node, lambda v: v / area, lambda v: rounding * np.abs(v))
    return replace(y, chain=y.chain.then(mean), averaged=x)


pools.register(_pool, READERS)


def _max_pool(step: Step, x: Coded, window: Window, shape: Shape) -> Coded:
    """Thresholds keep the order of the sums, so they go before the pool, which then is narrow."""
    builder = progress(step)
    if x.unquantised == INPUT:
        x, _ = endings.line_of(builder, step.node, x)
    if not x.unquantised:
        values = x.chain.exact(builder.levels_of(x.source).values[None])
        if (values[:, -1] < values[:, 0]).any():
            x = endings.summed(builder, step.node, x)
    signs = None
    if x.unquantised:
        largest = builder.largest_sums(x.unquantised)
        values, signs = x.chain.exact(largest * [-1, 1]), x.chain.slope(-largest, largest)
        if x.pooled is not None and (x.pooled * signs < 0).any():
            raise step.refused("a negative gain lies between it and an earlier max pool")
    if x.padding and (values < 0).any():
        raise pools.zeros_could_win(step, x.padding)
    y = builder.add(step.node, "maxpool", x, shape, window=window)
    return Coded(
        y.source, y.dims, owned=y.owned, chain=x.chain, unquantised=x.unquantised, pooled=signs
    )


@reads("Add Sub Mul Div", table=READERS)
def _arithmetic(step: Step) -> Tensor:
    if not all(isinstance(operand, Tensor) for operand in step.operands):
        return elementwise.with_constant(step)
    builder = progress(step)
    if step.node.op != "Add":
        raise step.refused("in a model that was trained quantised, only Add can join branches")
    (x, first), (other, second) = (
        endings.line_of(builder, step.node, coded(step, i)) for i in (0, 1)
    )
    if x.size != other.size or not joins.line_up(builder, x, other):
        raise step.refused(f"its inputs of {list(x.dims)} and {list(other.dims)} do not line up")
    if any(np.ptp(each.gain) or np.ptp(each.offset) for each in (first, second)):
        raise step.refused("each of its inputs must have one scale for all channels")
    # It is a dot product with two weights of 1.
    parts = (
        [[each.max()] for each in pair]
        for pair in zip(vars(first).values(), vars(second).values(), strict=True)
    )
    line, ones = Line(*map(np.array, parts)), np.ones((1, 2))
    largest = max(builder.levels_of(each.source).magnitude for each in (x, other))
    made = integers.product(
        step.node, integers.Weights(ones, ones, ones[:, :1]), np.zeros(1), line, largest, 2
    )
    y = builder.add_alike(step.node, "add", x, other, factors=((made.factors or (1,)) * 2)[:2])
    return Coded(
        y.source,
        y.dims,
        y.order,
        owned=y.owned,
        chain=Chain((made.function,)),
        unquantised=y.source,
    )
