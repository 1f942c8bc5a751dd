"""A Halide pipeline as plain data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError


class RefusalError(InputError):
    """What cannot become hardware. `reason` continues a sentence that starts with the name."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"`{plain_name(name)}` cannot be compiled: {reason}")


def plain_name(name: str) -> str:
    """Halide tells Funcs of one name apart by `$` and a number."""
    return name.partition("$")[0]


@dataclass(frozen=True)
class Type:
    #: int, uint, float or handle
    code: str
    bits: int

    @property
    def is_integer(self) -> bool:
        return self.code in ("int", "uint")

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.code == "int" else 0

    @property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    @property
    def dtype(self) -> str:
        return "bool" if self.bits == 1 else f"{self.code}{self.bits}"


BOOL = Type("uint", 1)


@dataclass(frozen=True, eq=False)
class Expr:
    #: Halide's name for the node. A call is Func, Input, Buffer, Intrinsic, Math or Extern.
    kind: str
    type: Type
    operands: tuple["Expr", ...] = ()
    name: str = ""
    #: A constant's value, or the element of a Tuple that a call takes.
    number: int = 0

    def nodes(self) -> Iterator["Expr"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.operands


@dataclass(frozen=True)
class Range:
    name: str
    first: Expr
    extent: Expr


@dataclass(frozen=True)
class Definition:
    arguments: tuple[Expr, ...]
    values: tuple[Expr, ...]
    predicate: Expr | None
    #: The reduction's variables, innermost first.
    ranges: tuple[Range, ...]
    #: For each Var, how many of its values the schedule unrolls or vectorises.
    lanes: Mapping[str, int]

    def nodes(self) -> Iterator[Expr]:
        ranges = (bound for each in self.ranges for bound in (each.first, each.extent))
        for root in (*self.arguments, *self.values, *ranges, self.predicate):
            yield from root.nodes() if root else ()


@dataclass(frozen=True, eq=False)
class Func:
    name: str
    variables: tuple[str, ...]
    types: tuple[Type, ...]
    #: The pure definition, and then the updates. An extern stage has none.
    definitions: tuple[Definition, ...]
    #: The constant extents that its bounds, its buffer's constraints or its estimates give.
    extents: Mapping[int, int]

    def nodes(self) -> Iterator[Expr]:
        return (node for each in self.definitions for node in each.nodes())


@dataclass(frozen=True)
class Parameter:
    """An ImageParam, or with `dimensions` None a Param."""

    name: str
    type: Type
    dimensions: int | None
    #: The fields from here on are set only from a Python source, and only if constant there.
    extents: Mapping[int, int] = field(default_factory=dict)
    low: int | None = None
    high: int | None = None
    default: int | None = None

    @property
    def limits(self) -> tuple[int, int]:
        low = self.type.low if self.low is None else self.low
        return low, self.type.high if self.high is None else self.high


@dataclass(frozen=True, eq=False)
class Buffer:
    """Data that the pipeline holds. The array's axes are in Halide's order."""

    data: NDArray[Any]
    origin: tuple[int, ...]


@dataclass(frozen=True)
class Pipeline:
    funcs: Mapping[str, Func]
    outputs: tuple[str, ...]
    parameters: Mapping[str, Parameter]
    buffers: Mapping[str, Buffer]
    #: The serialised pipeline, with a schedule that runs at any size on the CPU.
    portable: bytes

    def measured(self) -> set[tuple[str, int]]:
        """Return each input's dimensions whose bounds the pipeline asks for."""
        nodes = (node for func in self.funcs.values() for node in func.nodes())
        fields = (n.name.rsplit(".", 2) for n in nodes if n.kind == "Bound")
        return {(name, int(dimension)) for name, _, dimension in fields}


def as_array(data: bytes, kind: Type) -> NDArray[Any]:
    return np.frombuffer(data, kind.dtype if kind.is_integer else f"V{kind.bits // 8}")
