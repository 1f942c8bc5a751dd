"""Turns ONNX's several ways of padding a convolution or a pool into one explicit window."""

import functools
from collections.abc import Callable
from dataclasses import replace

from bittrue.golden._shapes import Window
from bittrue.networks.importer.model_file import quoted
from bittrue.networks.importer.operators import Step
from bittrue.networks.importer.tensor import Tensor

ATTRIBUTES = "auto_pad dilations kernel_shape pads strides"


def also_in_1d(read: Callable[[Step], Tensor]) -> Callable[[Step], Tensor]:
    """Let a reader of 2-D windows take a sequence, as an image of one row."""

    @functools.wraps(read)
    def either(step: Step) -> Tensor:
        x = step.tensor()
        if len(x.dims) != 2:
            return read(step)
        row = x.reshaped((x.dims[0], 1, x.dims[1]))
        if pad := x.padding:
            before, after = ((channels, 0, steps) for channels, steps in (pad.before, pad.after))
            row = replace(row, padding=replace(pad, before=before, after=after))
        attributes = dict(step.node.attributes)
        for name in attributes.keys() & {"kernel_shape", "strides", "dilations"}:
            attributes[name] = [1, *attributes[name]]
        if "pads" in attributes:
            attributes["pads"] = [size for each in attributes["pads"] for size in (0, each)]
        operands = [row, *step.operands[1:]]
        if step.node.op == "Conv" and step.constant(1).ndim == 3:
            operands[1] = step.constant(1)[:, :, None]
        y = read(Step(step.builder, replace(step.node, attributes=attributes), tuple(operands)))
        return y.reshaped((y.dims[0], y.dims[2]))

    return either


def window_of(step: Step, x: Tensor, kernel: list[int]) -> Window:
    """Return the window over the source of `x`, with any Pad node's zeros in its padding."""
    strides, pads = step.get("strides", [1, 1]), step.get("pads", [0, 0, 0, 0])
    for name, values, count, least in (
        ("kernel_shape", kernel, 2, 1), ("strides", strides, 2, 1), ("pads", pads, 4, 0),
    ):  # fmt: skip
        if len(values) != count or min(values) < least:
            raise step.refused(f"{name}={values[:8]} must be {count} numbers of {least} or more")
    step.only("dilations", [1, 1])
    before, after = (x.padding.before, x.padding.after) if x.padding else ((0, 0, 0), (0, 0, 0))
    if x.padding and (before[0] or after[0]):
        raise x.padding.node.refused("it pads the channels, which is not supported")
    (top, bottom), (left, right) = (
        _pads(step, x.padded_dims[1 + axis], kernel[axis], strides[axis], pads[axis::2])
        for axis in (0, 1)
    )
    padding = (top + before[1], left + before[2], bottom + after[1], right + after[2])
    window = Window((kernel[0], kernel[1]), (strides[0], strides[1]), padding)
    if step.node.op != "Conv" and any(pad >= kernel[i % 2] for i, pad in enumerate(padding)):
        raise step.refused(f"its padding {list(padding)} must be smaller than its kernel {kernel}")
    return window


def _pads(step: Step, size: int, kernel: int, stride: int, pads: list[int]) -> tuple[int, int]:
    """Return the node's own padding before and after one axis."""
    (before, after), mode = pads, step.get("auto_pad", "NOTSET")
    if mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise step.refused(f"auto_pad={quoted(mode)} is not supported")
    if mode != "NOTSET" and any(pads):
        raise step.refused("it has both pads and auto_pad")
    if mode.startswith("SAME"):
        total = (-(-size // stride) - 1) * stride + kernel - size
        if total < -1:
            # Runtimes disagree on whether negative padding moves the first window.
            raise step.refused(f"auto_pad={mode} is ambiguous with a stride so far past the kernel")
        before = (max(total, 0) + (mode == "SAME_LOWER")) // 2
        after = max(total, 0) - before

    span = before + size + after - kernel
    steps, extra = span // stride, 0
    # Rounding up adds a window, unless that one would start past the image.
    if step.get("ceil_mode") and span % stride and (steps + 1) * stride < before + size:
        steps, extra = steps + 1, -span % stride
        if mode != "NOTSET":
            raise step.refused(f"ceil_mode=1 is ambiguous with auto_pad={mode}")
    if steps < 0:
        raise step.refused(f"its kernel of {kernel} is larger than its input of {size}")
    if step.node.op == "AveragePool":
        if extra:
            raise step.refused(
                "with ceil_mode=1 its last window hangs over the edge and has a smaller divisor, "
                "which is not supported"
            )
        if not step.get("count_include_pad") and (before or steps * stride + kernel > size):
            raise step.refused(
                "count_include_pad=0 gives the windows at the edge a smaller divisor, which is not "
                "supported. Pad with zeros first, or not at all."
            )
    return before, after + extra
