"""The table of operators, and the view of one node that its reader gets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.networks.importer.builder import Builder
from bittrue.networks.importer.model_file import Node, quoted
from bittrue.networks.importer.tensor import Floats, Operand, Tensor


@dataclass(frozen=True, eq=False)
class Step:
    builder: Builder
    node: Node
    operands: tuple[Operand, ...]

    def refused(self, reason: str) -> InputError:
        return self.node.refused(reason)

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.node.attributes.get(attribute, default)

    def only(self, attribute: str, value: object) -> None:
        """Refuse any value of an attribute but this one, which must be its default."""
        if self.get(attribute, value) != value:
            raise self.refused(f"{attribute}={quoted(self.get(attribute))} is not supported")

    def tensor(self, index: int = 0) -> Tensor:
        operand = self.operands[index]
        if not isinstance(operand, Tensor):
            raise self.refused(f"its input {index} must be computed from the network's input")
        return operand

    def has(self, index: int) -> bool:
        return index < len(self.operands) and self.operands[index] is not None

    def constant(self, index: int) -> NDArray[Any]:
        operand = self.operands[index] if self.has(index) else None
        if not isinstance(operand, np.ndarray):
            raise self.refused(f"its input {index} must be a constant")
        return operand

    def floats(self, index: int) -> Floats:
        values = self.constant(index)
        if values.dtype.kind != "f" or not values.size:
            raise self.refused(f"its input {index} must hold floats")
        return values.astype(np.float64)

    def integers(self, index: int, attribute: str = "") -> list[int] | None:
        """Return a list that is an input in later opsets, and an attribute in earlier ones."""
        if not self.has(index):
            return self.get(attribute)
        values = self.constant(index)
        if values.dtype.kind != "i" or values.size > 64:
            raise self.refused(f"its input {index} must be a short list of integers")
        return [int(value) for value in values.ravel()]

    def axes(self, axes: list[int], rank: int) -> list[int]:
        """Return the axes of a tensor with a batch axis as those of the same one without."""
        if any(not -rank <= axis < rank for axis in axes):
            raise self.refused(f"the axes {axes} do not fit a tensor that has {rank}")
        if len({axis % rank for axis in axes}) != len(axes):
            raise self.refused(f"the axes {axes} repeat")
        if any(axis % rank == 0 for axis in axes):
            raise self.refused("it works on the batch axis, which must stay first and untouched")
        return [axis % rank - 1 for axis in axes]


Reader = Callable[[Step], Tensor | NDArray[Any]]


@dataclass(frozen=True)
class Operator:
    read: Reader
    #: Those that the reader heeds, or that cannot change the result. Any other is refused.
    attributes: frozenset[str]
    #: Whether it can take a tensor whose padding is still waiting, or one that lacks its softmax.
    after_pad: bool
    after_softmax: bool
    #: Whether it can stand between a QuantizeLinear and its DequantizeLinear.
    on_integers: bool


OPERATORS: dict[str, Operator] = {}


def reads(
    ops: str,
    attributes: str = "",
    *,
    after_pad: bool = False,
    after_softmax: bool = False,
    on_integers: bool = False,
    table: dict[str, Operator] = OPERATORS,
) -> Callable[[Reader], Reader]:
    """Register a reader. Both strings are names with spaces between them."""

    def register(read: Reader) -> Reader:
        operator = Operator(
            read, frozenset(attributes.split()), after_pad, after_softmax, on_integers
        )
        table.update(dict.fromkeys(ops.split(), operator))
        return read

    return register
