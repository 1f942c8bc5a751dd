"""Reads the QuantizeLinear and DequantizeLinear pairs of a model that was quantised before.

The network stays in floats. A pair adds no layer: it leaves a range, or a weight's integer codes,
for the quantiser to use in place of its own.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper

from bittrue.networks.importer import affine, constants, layers, qonnx
from bittrue.networks.importer.model_file import Node
from bittrue.networks.importer.operators import Step, reads
from bittrue.networks.importer.tensor import Grid, Tensor
from bittrue.networks.network import INPUT

ADVICE = (
    "Only the QDQ form of a quantised model is read. Make it from the float model, with "
    "onnxruntime.quantization.quantize_static(..., quant_format=QuantFormat.QDQ)."
)

_TYPES = ("int8", "uint8", "int16", "uint16")
_MOVES = ("Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
# A range that ends this near a whole number was cut there by a Clip, and not by calibration.
_CEILING_TOLERANCE = 1e-6

_Array = NDArray[Any]


def is_other_form(op: str) -> bool:
    """Say whether an operator computes on integers, as in the QOperator and dynamic forms."""
    return any(word in op for word in ("QLinear", "QGemm", "Integer", "DynamicQuantize"))


@reads(
    "QuantizeLinear", "axis block_size output_dtype saturate", after_pad=True, after_softmax=True
)
def _quantize(step: Step) -> Tensor:
    x, builder = step.tensor(), step.builder
    grid = _grid(step, output_type(step))
    if x.dropped:
        return replace(x, grid=grid)
    x, limits = affine.settled(step, x), np.iinfo(grid.type)
    low, high = ((end - grid.zero) * grid.scale for end in (limits.min, limits.max))
    if low == 0 and x.source != INPUT:
        # Tools drop a ReLU or a ReLU6 where this saturation does its work.
        x = layers.rectified(step, x)
        layer = builder.layers[x.source]
        is_whole = math.isfinite(high) and abs(high - round(high)) < _CEILING_TOLERANCE * high
        if is_whole and x.owned and layer.weights is not None:
            builder.change(x.source, ceiling=min(float(round(high)), layer.ceiling))
    # Readers may round one tensor in several ways, and the widest serves them all.
    earlier = builder.ranges.get(x.source, (low, high))
    builder.ranges[x.source] = min(low, earlier[0]), max(high, earlier[1])
    # What the next layer reads is the rounded tensor, so that is the one to compare with.
    builder.origins.pop(x.source, None)
    return replace(x, grid=grid)


@reads("DequantizeLinear", "axis block_size", after_pad=True, after_softmax=True, on_integers=True)
def _dequantize(step: Step) -> Tensor:
    x = step.tensor()
    if not x.grid or _grid(step, x.grid.type) != x.grid:
        raise step.refused("it must undo a QuantizeLinear with the same scale and zero point")
    return replace(x, grid=None)


def output_type(step: Step) -> str:
    if step.has(2):
        return str(step.constant(2).dtype)
    kind = step.get("output_dtype")
    known = kind in helper.get_all_tensor_dtypes()
    return str(helper.tensor_dtype_to_np_dtype(kind)) if known else "unknown" if kind else "uint8"


def _grid(step: Step, kind: str) -> Grid:
    step.only("block_size", 0)
    scale, zero = step.floats(1), step.constant(2) if step.has(2) else np.zeros(1, np.uint8)
    if kind not in _TYPES or zero.dtype.name not in _TYPES:
        raise step.refused(f"an activation must become one of {', '.join(_TYPES)}")
    if scale.size != 1 or zero.size != 1:
        raise step.refused("an activation must have one scale and zero point for all its channels")
    if not 0 < scale.item() < math.inf:
        raise step.refused(f"its scale must be a positive number, not {scale.item()}")
    return Grid(kind, scale.item(), int(zero.item()), step.node)


def constant_codes(
    node: Node, inputs: Mapping[str, _Array], codes: Mapping[str, _Array]
) -> _Array | None:
    """Return the integers behind a constant node's result, given the `codes` of earlier ones."""
    if node.op == "DequantizeLinear":
        scale = node.inputs[1]
        return constants.fold(node, {**inputs, scale: np.ones_like(inputs[scale])}, 0)[0]
    if node.op in qonnx.OPS:
        return constants.quantised(node, inputs)[1]
    if node.op in _MOVES and node.inputs[0] in codes:
        return constants.fold(node, {**inputs, node.inputs[0]: codes[node.inputs[0]]}, 0)[0]
    if node.op in ("Mul", "Div") and node.inputs[0] in codes:
        # QKeras scales its weights after their quantiser. Users of the codes check that they fit.
        shape = np.broadcast_shapes(*(array.shape for array in inputs.values()))
        return np.broadcast_to(codes[node.inputs[0]], shape)
    return None


def note_weights(step: Step, y: Tensor) -> None:
    """Record the codes of the weights that this node gave the layer `y`, if they have any."""
    codes = step.builder.codes
    if step.node.op in ("Conv", "Gemm", "MatMul") and step.node.inputs[1] in codes:
        sizes = np.abs(codes[step.node.inputs[1]])
        if (sizes % 1).any():  # Around a zero point of a half, they are odd numbers of halves.
            sizes = 2 * sizes
        rows = sizes if step.node.op == "Conv" or step.get("transB") else sizes.T
        step.builder.largest_codes[y.source] = rows.reshape(len(rows), -1).max(axis=1)
