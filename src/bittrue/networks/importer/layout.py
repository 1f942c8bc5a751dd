"""Readers of the operators that compute nothing: they move, pad or pass on their input."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from onnx import helper

from bittrue.networks.importer.model_file import FLOAT_TYPES
from bittrue.networks.importer.operators import Step, reads
from bittrue.networks.importer.tensor import Padding, Tensor


@reads("Identity", after_pad=True, after_softmax=True, on_integers=True)
def _identity(step: Step) -> Tensor:
    return step.tensor()


@reads("Dropout", "ratio seed", after_pad=True, after_softmax=True)
def _dropout(step: Step) -> Tensor:
    if step.has(2) and step.constant(2).any():
        raise step.refused("it is in training mode. Call model.eval() before exporting.")
    return step.tensor()


@reads("Cast", "to saturate round_mode", after_pad=True, after_softmax=True, on_integers=True)
def _cast(step: Step) -> Tensor:
    if grid := step.tensor().grid:
        if step.get("to") != helper.np_dtype_to_tensor_dtype(np.dtype(grid.type)):
            raise step.refused(f"it casts quantised {grid.type} values to another type")
    elif step.get("to") not in FLOAT_TYPES:
        raise step.refused("only a cast between floats of 16 bits or more is supported")
    return step.tensor()


@reads("Shape", "start end", after_pad=True, after_softmax=True, on_integers=True)
def _shape(step: Step) -> NDArray[np.int64]:
    shape = np.array((step.builder.batch, *step.tensor().padded_dims), np.int64)
    return shape[step.get("start") : step.get("end")]


@reads("Transpose", "perm", after_pad=True, after_softmax=True)
def _transpose(step: Step) -> Tensor:
    x = step.tensor()
    rank = len(x.dims) + 1
    perm = step.get("perm", list(reversed(range(rank))))
    if len(perm) != rank or perm[0] != 0:
        raise step.refused(f"perm={perm[:8]} must list {rank} axes, with the batch axis first")
    return x.transposed(tuple(step.axes(perm[1:], rank)))


@reads("Reshape", "allowzero", after_softmax=True)
def _reshape(step: Step) -> Tensor:
    old = (step.builder.batch, *step.tensor().dims)
    new = step.integers(1) or []
    if not step.get("allowzero"):
        new = [old[i] if size == 0 and i < len(old) else size for i, size in enumerate(new)]
    if new.count(-1) == 1 and math.prod(new) < 0:
        new[new.index(-1)] = math.prod(old) // -math.prod(new)
    return _reshaped(step, new)


@reads("Flatten", "axis", after_softmax=True)
def _flatten(step: Step) -> Tensor:
    old, axis = (step.builder.batch, *step.tensor().dims), step.get("axis", 1)
    return _reshaped(step, [math.prod(old[:axis]), math.prod(old[axis:])])


@reads("Squeeze", "axes", after_softmax=True)
def _squeeze(step: Step) -> Tensor:
    dims, listed = step.tensor().dims, step.integers(1, "axes")
    if not listed:
        raise step.refused("it names no axes, so it would drop a batch of one. Use flatten(1).")
    axes = step.axes(listed, len(dims) + 1)
    kept = (size for axis, size in enumerate(dims) if axis not in axes)
    return _reshaped(step, [step.builder.batch, *kept])


@reads("Unsqueeze", "axes", after_softmax=True)
def _unsqueeze(step: Step) -> Tensor:
    dims, listed = list(step.tensor().dims), step.integers(1, "axes") or []
    for axis in sorted(step.axes(listed, 1 + len(dims) + len(listed))):
        dims.insert(axis, 1)
    return _reshaped(step, [step.builder.batch, *dims])


def _reshaped(step: Step, new: list[int]) -> Tensor:
    x, batch = step.tensor(), step.builder.batch
    if not 2 <= len(new) <= 8 or min(new) < 1 or (new[0], math.prod(new[1:])) != (batch, x.size):
        raise step.refused(
            f"it turns {[batch, *x.dims]} into {new[:8]}, and each image must keep all its values "
            "behind the batch axis"
        )
    return x.reshaped(tuple(new[1:]))


@reads("Pad", "mode pads value", after_pad=True)
def _pad(step: Step) -> Tensor:
    x = step.tensor()
    rank = len(x.dims) + 1
    pads = step.integers(1, "pads") or []
    axes = step.integers(3) if step.has(3) else list(range(rank))
    if axes is None or len(pads) != 2 * len(axes):
        raise step.refused("its pads do not fit its input")
    if not any(pads):
        return x
    step.only("mode", "constant")
    if step.get("value") or (step.has(2) and step.constant(2).any()):
        raise step.refused("only padding with zeros is supported")
    if min(pads) < 0:
        raise step.refused("negative pads, which crop, are not supported")
    waiting = x.padding or Padding((0,) * len(x.dims), (0,) * len(x.dims), step.node)
    before, after = list(waiting.before), list(waiting.after)
    padded = [i for i in range(len(axes)) if pads[i] or pads[len(axes) + i]]
    for i, axis in zip(padded, step.axes([axes[i] for i in padded], rank), strict=True):
        before[axis] += pads[i]
        after[axis] += pads[len(axes) + i]
    return replace(x, padding=Padding(tuple(before), tuple(after), step.node))


@reads("Softmax LogSoftmax", "axis")
def _softmax(step: Step) -> Tensor:
    x, is_old = step.tensor(), step.node.opset < 13
    (axis,) = step.axes([step.get("axis", 1 if is_old else -1)], len(x.dims) + 1)
    # Over only some of the scores, it could change which of them all is the largest.
    if (math.prod(x.dims[axis:]) if is_old else x.dims[axis]) != x.size:
        raise step.refused("it is supported only over all the scores of an image")
    return replace(x, dropped=step.node)
