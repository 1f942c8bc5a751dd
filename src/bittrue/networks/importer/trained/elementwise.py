"""Readers of the steps between two layers: arithmetic, batch norm, activations and quantisers."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from bittrue.golden._low_bit import Levels
from bittrue.networks.importer import activations, affine, qdq, qonnx
from bittrue.networks.importer.operators import OPERATORS, Step, reads
from bittrue.networks.importer.qonnx import Quantiser
from bittrue.networks.importer.tensor import Floats, Grid, Tensor
from bittrue.networks.importer.trained import endings
from bittrue.networks.importer.trained.chain import ROUNDING, Function
from bittrue.networks.importer.trained.state import READERS, Coded, coded, column, progress
from bittrue.networks.low_bit_checks import MAX_BITS

_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
# Runtimes approximate the sigmoid and tanh to about this.
_CURVE_ERROR = 16 * ROUNDING
_INTEGERS = {
    **{f"uint{bits}": Levels(0, 2**bits - 1) for bits in (2, 4, 8, 16)},
    **{f"int{bits}": Levels(-(2**bits) // 2, 2**bits // 2 - 1) for bits in (2, 4, 8, 16)},
}


def _then(step: Step, x: Coded, *functions: Callable[[Floats], Floats]) -> Coded:
    """Return `x` after one more step: a function, and its margin if it has one."""
    return replace(x, chain=x.chain.then(Function(step.node, *functions)), averaged=None)


def with_constant(step: Step) -> Coded:
    """Read an Add, Sub, Mul or Div of which one input is a constant."""
    is_first, operation = isinstance(step.operands[0], Coded), _ARITHMETIC[step.node.op]
    x = coded(step, 0 if is_first else 1)
    constant = column(step, x, step.floats(1 if is_first else 0))
    if step.node.op == "Div" and not (is_first and constant.all()):
        raise step.refused("it divides by zero or by a computed tensor, which is not supported")
    return _then(step, x, lambda v: operation(v, constant) if is_first else operation(constant, v))


@reads("BatchNormalization", affine.BATCH_NORM_ATTRIBUTES, table=READERS)
def _batch_norm(step: Step) -> Coded:
    x = coded(step)
    gain, bias, mean = (column(step, x, each) for each in affine.batch_norm_constants(step))
    # Runtimes differ in how they round the gain, and in whether the mean goes into the bias first.
    return _then(
        step,
        x,
        lambda v: (v - mean) * gain + bias,
        lambda v: 6 * ROUNDING * ((np.abs(v) + np.abs(mean)) * np.abs(gain) + np.abs(bias)),
    )


@reads(
    "Cast",
    "to saturate round_mode",
    after_pad=True,
    after_softmax=True,
    on_integers=True,
    table=READERS,
)
def _cast(step: Step) -> Tensor | NDArray[Any]:
    if step.get("to") in (TensorProto.FLOAT16, TensorProto.BFLOAT16):
        raise step.refused("a model that was trained quantised must compute in float32")
    return OPERATORS["Cast"].read(step)


@reads("Relu", table=READERS)
def _relu(step: Step) -> Coded:
    return _then(step, coded(step), lambda v: np.maximum(v, 0))


@reads("LeakyRelu", "alpha", table=READERS)
def _leaky_relu(step: Step) -> Coded:
    slope = float(np.float32(step.get("alpha", 0.01)))
    if not 0 <= slope < math.inf:
        raise step.refused(f"its alpha must be a number from 0, not {slope:g}")
    return _then(step, coded(step), lambda v: np.where(v < 0, slope * v, v))


@reads("Sigmoid Tanh", table=READERS)
def _smooth(step: Step) -> Coded:
    curve = np.tanh if step.node.op == "Tanh" else lambda v: (np.tanh(v / 2) + 1) / 2
    return _then(step, coded(step), curve, lambda v: np.full_like(v, _CURVE_ERROR))


@reads("Clip", "min max", on_integers=True, table=READERS)
def _clip(step: Step) -> Coded:
    x, (low, high) = coded(step), activations.clip_bounds(step)
    if x.held:
        x = replace(x, held=Levels(int(max(low, x.held.low)), int(min(high, x.held.high))))
    return _then(step, x, lambda v: np.clip(v, low, high))


@reads(" ".join(qonnx.OPS), qonnx.ATTRIBUTES, table=READERS)
def _qonnx(step: Step) -> Coded:
    x = coded(step)
    if step.node.op == "MultiThreshold":
        rows = qonnx.threshold_rows(step.node, step.floats(1))
        axis = qonnx.channel_axis(step.node, len(x.dims) + 1) - 1
        # Find which row each of the source's channels meets.
        meets = column(step, x, _along(x, axis, np.arange(len(rows))))
        parameters = [rows[meets.astype(int)]]
    else:
        parameters = [column(step, x, step.constant(i)) for i in range(1, len(step.operands))]
    return _quantised(step, x, qonnx.quantiser(step.node, parameters))


@reads("QuantizeLinear", "axis block_size output_dtype saturate", after_softmax=True, table=READERS)
def _quantize(step: Step) -> Coded:
    x, kind = coded(step), qdq.output_type(step)
    if kind not in _INTEGERS:
        raise step.refused(f"an activation must become one of {', '.join(_INTEGERS)}")
    (scale, zero), levels = _scale_and_zero(step, x), _INTEGERS[kind]
    marked = replace(x, grid=Grid(kind, 1.0, 0, step.node), held=levels)
    if x.dropped:
        return marked
    divided = _then(step, marked, lambda v: v / scale)
    return _then(step, divided, lambda v: np.clip(np.rint(v) + zero, levels.low, levels.high))


@reads("DequantizeLinear", "axis block_size", after_softmax=True, on_integers=True, table=READERS)
def _dequantize(step: Step) -> Coded:
    x = coded(step)
    if not x.held:
        raise step.refused("it must follow a QuantizeLinear")
    scale, zero = _scale_and_zero(step, x)
    y = replace(x, grid=None, held=None)
    return y if x.dropped else _quantised(step, y, Quantiser(np.asarray, x.held, scale, zero))


def _scale_and_zero(step: Step, x: Coded) -> tuple[Floats, Floats]:
    step.only("block_size", 0)
    values = [step.floats(1), step.constant(2).astype(np.float64) if step.has(2) else np.zeros(1)]
    if (values[0] <= 0).any():
        raise step.refused("its scale must be positive")
    has_axis = any(each.size > 1 for each in values)
    (axis,) = step.axes([step.get("axis", 1)], len(x.dims) + 1) if has_axis else [0]
    scale, zero = (column(step, x, _along(x, axis, each.ravel())) for each in values)
    return scale, zero


def _along(x: Coded, axis: int, values: NDArray[Any]) -> NDArray[Any]:
    return values.reshape(-1, *[1] * (len(x.dims) - 1 - axis))


def _quantised(step: Step, x: Coded, quantiser: Quantiser) -> Coded:
    builder = progress(step)
    levels = quantiser.levels or endings.reached_levels(builder, x, quantiser.encode)
    is_narrow = levels is not None and levels.bits <= MAX_BITS
    if levels and is_narrow:
        x = endings.thresholded(builder, step.node, x, quantiser.encode, levels)
    else:  # A wider one is only another step on the way to a narrow one.
        x = _then(step, x, lambda v: quantiser.encode(v.astype(np.float32)).astype(np.float64))
    x = _then(step, x, lambda codes: codes - quantiser.zero)
    x = _then(step, x, lambda codes: codes * quantiser.scale)
    if quantiser.bias:
        x = _then(step, x, lambda v: v + quantiser.bias)
    if levels and is_narrow:
        builder.activations[x.source] = step.node.outputs[0], x, x.chain.exact(levels.values[None])
    return x
