"""Readers of the activations other than ReLU. Most become a layer of their own."""

import math
from dataclasses import replace

import numpy as np

from bittrue.networks.importer import affine, layers
from bittrue.networks.importer.operators import Step, reads
from bittrue.networks.importer.tensor import Tensor
from bittrue.networks.network import Curve


@reads("Sigmoid Tanh")
def _smooth(step: Step) -> Tensor:
    return _add_curve(step, step.node.op.lower(), Curve())


@reads("HardSigmoid", "alpha beta")
def _hard_sigmoid(step: Step) -> Tensor:
    return _add_curve(step, "clip", Curve(step.get("alpha", 0.2), step.get("beta", 0.5), 0.0, 1.0))


@reads("Swish", "alpha")
def _swish(step: Step) -> Tensor:
    x = affine.settled(step, step.tensor())
    return step.builder.add_alike(step.node, "swish", x, curve=Curve(step.get("alpha", 1.0)))


@reads("HardSwish")
def _hard_swish(step: Step) -> Tensor:
    x = affine.settled(step, step.tensor())
    return step.builder.add_alike(step.node, "hardswish", x, curve=Curve(1 / 6, 0.5, 0.0, 1.0))


@reads("Clip", "min max")
def _clip(step: Step) -> Tensor:
    x, builder = step.tensor(), step.builder
    low, high = clip_bounds(step)
    if low == 0 and not x.affine:
        if high == math.inf:
            return layers.rectified(step, x)
        if x.owned and (layer := builder.layers[x.source]).weights is not None:
            # Saturation does it for nothing, and no steps are spent on values that are cut off.
            builder.change(x.source, slope=0.0, ceiling=min(high, layer.ceiling))
            return x
    return _add_curve(step, "clip", Curve(low=low, high=high))


def clip_bounds(step: Step) -> tuple[float, float]:
    low, high = _bound(step, 1, "min", -math.inf), _bound(step, 2, "max", math.inf)
    if not low < high:
        raise step.refused(f"its minimum, {low}, must be less than its maximum, {high}")
    return low, high


def _bound(step: Step, index: int, attribute: str, default: float) -> float:
    if step.has(index) and step.constant(index).size != 1:
        raise step.refused(f"its {attribute} must be one number")
    bound = float(step.constant(index).item()) if step.has(index) else step.get(attribute, default)
    # Exporters write the largest float for a side that is open.
    return math.copysign(math.inf, bound) if abs(bound) >= np.finfo(np.float32).max else bound


def _add_curve(step: Step, op: str, curve: Curve) -> Tensor:
    """Add a function of gain × x + offset alone, which can take in one more gain and offset."""
    x = step.tensor()
    if x.affine and (found := x.affine.uniform()):
        gain, offset = curve.gain * found[0], curve.gain * found[1] + curve.offset
        x, curve = replace(x, affine=None), replace(curve, gain=gain, offset=offset)
    return step.builder.add_alike(step.node, op, affine.settled(step, x), curve=curve)
