"""The reader of arithmetic, where two branches can join."""

import numpy as np

from bittrue.networks import curves
from bittrue.networks.importer import affine
from bittrue.networks.importer.builder import Builder
from bittrue.networks.importer.operators import Step, reads
from bittrue.networks.importer.tensor import Tensor


@reads("Add Sub Mul Div")
def _arithmetic(step: Step) -> Tensor:
    if not all(isinstance(operand, Tensor) for operand in step.operands):
        return affine.with_constant(step)
    if step.node.op not in ("Add", "Mul"):
        raise step.refused("both its inputs are computed, and only Add and Mul can join branches")
    builder, operands = step.builder, (step.tensor(0), step.tensor(1))
    if step.node.op == "Mul":
        for x, gate in (operands, operands[::-1]):
            if _is_own_gate(builder, x, gate):
                layer = builder.remove(gate.source)
                return builder.add_alike(step.node, curves.GATED[layer.op], x, curve=layer.curve)
    x, other = (affine.settled(step, each) for each in sorted(operands, key=lambda x: -x.size))
    if not line_up(builder, x, other):
        raise step.refused(
            f"its inputs of {list(x.dims)} and {list(other.dims)} do not line up. The channels, "
            "rows and columns of one must each match the other's, or be 1."
        )
    return builder.add_alike(step.node, step.node.op.lower(), x, other)


def _is_own_gate(builder: Builder, x: Tensor, gate: Tensor) -> bool:
    """Say whether `gate` is a function of `x` that nothing else reads, as in x × sigmoid(x)."""
    if not gate.owned or x.affine or gate.affine:
        return False
    layer = builder.layers[gate.source]
    if layer.op not in curves.GATED or layer.inputs != (x.source,) or layer.slope != 1:
        return False
    return line_up(builder, x, gate)


def line_up(builder: Builder, x: Tensor, other: Tensor) -> bool:
    """Say whether ONNX pairs the same elements as a layer that reads the two sources would."""
    shape, other_shape = builder.shape_of(x), builder.shape_of(other)
    if not (_repeats(other.dims, x.dims) and _repeats(other_shape, shape)):
        return False
    order, other_order = builder.order_of(x), builder.order_of(other)
    if order is None and other_order is None and (x.dims, other.dims) == (shape, other_shape):
        return True
    places = np.arange(other.size)
    theirs = (places if other_order is None else other_order).reshape(other.dims)
    ours = np.broadcast_to(places.reshape(other_shape), shape).ravel()
    return np.array_equal(
        np.broadcast_to(theirs, x.dims).ravel(), ours if order is None else ours[order]
    )


def _repeats(small: tuple[int, ...], large: tuple[int, ...]) -> bool:
    return len(small) == len(large) and all(n in (1, m) for n, m in zip(small, large, strict=True))
