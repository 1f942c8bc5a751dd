"""Readers of the operators that only copy values: concatenation and nearest-neighbour resizing."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.networks.importer import affine
from bittrue.networks.importer.model_file import quoted
from bittrue.networks.importer.operators import Step, reads
from bittrue.networks.importer.tensor import Affine, Tensor, unless_sorted

_TO_FIRST, _TO_LAST = (2, 0, 1), (1, 2, 0)

_Array = NDArray[Any]
# Where each output i lies in the input, if n pixels become m.
_PLACES: dict[str, Callable[[_Array, int, int], _Array]] = {
    "asymmetric": lambda i, n, m: i * n / m,
    "align_corners": lambda i, n, m: i * (n - 1) / max(m - 1, 1),
    "tf_half_pixel_for_nn": lambda i, n, m: (i + 0.5) * n / m,
    **dict.fromkeys(
        ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric"),
        lambda i, n, m: (i + 0.5) * n / m - 0.5,
    ),
}
_ROUNDINGS: dict[str, Callable[[_Array], _Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda place: np.ceil(place - 0.5),
    "round_prefer_ceil": lambda place: np.floor(place + 0.5),
}


@reads("Concat", "axis")
def _concat(step: Step) -> Tensor:
    parts = [step.tensor(index) for index in range(len(step.operands))]
    rank = len(parts[0].dims)
    (axis,) = step.axes([step.get("axis")], rank + 1)
    if len(parts) == 1:
        return parts[0]
    if len({(len(x.dims), x.dims[:axis], x.dims[axis + 1 :]) for x in parts}) > 1:
        raise step.refused(f"its inputs of {[list(x.dims) for x in parts[:8]]} do not line up")
    refusal = step.refused("it is supported only along the channels of images, or along vectors")
    if (rank, axis) not in ((1, 0), (3, 0), (3, 2)):
        raise refusal
    if rank == 1:
        parts = [x.reshaped((x.size, 1, 1)) for x in parts]
    elif axis == 2:
        parts = [x.transposed(_TO_FIRST) for x in parts]
    try:
        shapes = [step.builder.image(step.node, x) for x in parts]
    except InputError:
        raise refusal from None
    shape = (sum(each[0] for each in shapes), *shapes[0][1:])
    y = step.builder.add(step.node, "concat", parts[0], shape, *parts[1:])
    # It can take in no activation, so nothing may change it.
    y = replace(y, owned=(), affine=_waiting(step, parts))
    return y.reshaped(shape[:1]) if rank == 1 else y.transposed(_TO_LAST) if axis else y


def _waiting(step: Step, parts: list[Tensor]) -> Affine | None:
    """Return the gains and offsets that wait on these images, for all their channels in turn."""
    nodes = [x.affine.node for x in parts if x.affine]
    if not nodes:
        return None
    pairs = [np.ones((2, x.dims[0])) * affine.per_channel(step, x, is_padded=False) for x in parts]
    gain, offset = np.concatenate(pairs, axis=1)[..., None, None]
    return Affine(gain, offset, nodes[-1])


@reads("Upsample", "mode scales")
@reads(
    "Resize",
    "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
    "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
)
def _resize(step: Step) -> Tensor:
    step.only("mode", "nearest")
    step.only("antialias", 0)
    step.only("keep_aspect_ratio_policy", "stretch")
    x = step.tensor()
    factors = _factors(step, x)
    if factors == [1, 1, 1]:
        return x
    is_last = factors[0] != 1
    if is_last:
        x, factors = x.transposed(_TO_FIRST), [factors[axis] for axis in _TO_FIRST]
    if factors[0] != 1:
        raise step.refused("it resizes the channels, which is not supported")
    channels, height, width = step.builder.image(step.node, x)
    y = step.builder.add(
        step.node, "resize", x, (channels, height * factors[1], width * factors[2])
    )
    for before, after in zip(x.dims[1:], y.dims[1:], strict=True):
        _check_repeats(step, before, after)
    y = replace(y, affine=_waiting(step, [x]))
    return y.transposed(_TO_LAST) if is_last else y


@reads("Tile")
def _tile(step: Step) -> Tensor:
    """Keras's UpSampling2D tiles a new axis after the rows, and then one after the columns."""
    x, builder, repeats = step.tensor(), step.builder, step.integers(1) or []
    tiled = [axis - 1 for axis, count in enumerate(repeats) if count != 1]
    if len(repeats) == len(x.dims) + 1 and not tiled:
        return x
    axis = tiled[0] if len(repeats) == len(x.dims) + 1 and len(tiled) == 1 else 0
    if axis < 1 or x.dims[axis] != 1 or repeats[axis + 1] < 1:
        raise step.refused("it is supported only where it repeats each row, or each column")
    factor, order = repeats[axis + 1], builder.order_of(x)
    channels, height, width = old = builder.shape_of(x)
    indices = (np.arange(x.size) if order is None else order).reshape(x.dims)
    channel, row, column = np.unravel_index(indices, old)
    is_rows = np.ptp(row, axis=axis - 1).any() if x.dims[axis - 1] > 1 else height == 1
    shape = (channels, height * factor, width) if is_rows else (channels, height, width * factor)
    if x.owned and builder.layers[x.source].op == "resize":
        x = replace(x, source=builder.remove(x.source).inputs[0], owned=x.owned[:-1])
    y = builder.add(step.node, "resize", x, shape)
    copy = np.arange(factor).reshape(-1, *[1] * (len(x.dims) - 1 - axis))
    places = (row * factor + copy, column) if is_rows else (row, column * factor + copy)
    moved = np.ravel_multi_index((channel, *places), shape)
    y = replace(y, dims=moved.shape, order=unless_sorted(moved.ravel()))
    return replace(y, affine=x.affine)


def _is_old(step: Step) -> bool:
    """Say whether the node has only scales, and one way to choose the nearest pixel."""
    return step.node.op == "Upsample" or step.node.opset < 11


def _factors(step: Step, x: Tensor) -> list[int]:
    if len(x.dims) != 3:
        raise step.refused(f"its input of {list(x.dims)} is not an image")
    dims, axes = np.array([step.builder.batch, *x.dims]), step.get("axes", [0, 1, 2, 3])
    index = 1 if _is_old(step) else 2
    scales = step.constant(index) if step.has(index) else np.array(step.get("scales", []))
    sizes = np.array(step.integers(3) or [])
    is_valid = all(-4 <= axis < 4 for axis in axes) and len({a % 4 for a in axes}) == len(axes)
    if not is_valid or sorted([scales.size, sizes.size]) != [0, len(axes)]:
        raise step.refused("it must have either a scale or a size for each of its axes")
    factors = np.ones(4)
    factors[axes] = scales.ravel() if scales.size else sizes / dims[axes]
    if factors[0] != 1 or not all(factor >= 1 and factor.is_integer() for factor in factors):
        raise step.refused(
            f"it scales by {factors.round(4).tolist()}, and only rows and columns can be enlarged, "
            "by whole factors"
        )
    return [int(factor) for factor in factors[1:]]


def _check_repeats(step: Step, before: int, after: int) -> None:
    """Refuse modes that, at this size, do not repeat every pixel equally often."""
    if _is_old(step):
        return
    mode = step.get("coordinate_transformation_mode", "half_pixel")
    rounding, outputs = step.get("nearest_mode", "round_prefer_floor"), np.arange(after)
    if mode in _PLACES and rounding in _ROUNDINGS:
        read = _ROUNDINGS[rounding](_PLACES[mode](outputs, before, after)).clip(0, before - 1)
        if np.array_equal(read, outputs // (after // before)):
            return
    raise step.refused(
        f"coordinate_transformation_mode={quoted(mode)} with nearest_mode={quoted(rounding)} does "
        "not repeat every pixel equally. Export it with 'asymmetric' and 'floor'."
    )
