"""A pipeline as stages, each of which is one expression at a pixel (X, Y)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bittrue.halide.syntax import Parameter, Type
from bittrue.halide.values import Value, leaf, walk

MAX_SIDE = 4096
AXES = ("x", "y")
X, Y = (leaf(axis, -2 * MAX_SIDE, 2 * MAX_SIDE - 1) for axis in AXES)
# The other kinds of leaf. A `tap` has a Tap as its detail, a `param` its name, an `extent` the name
# and the dimension of an input or an output, and an `entry` a table's name and constant indices.
TAP, PARAM, EXTENT, ENTRY = "tap", "param", "extent", "entry"


@dataclass(eq=False)
class Stage:
    #: Of the Func or the input that it comes from.
    name: str
    low: int
    high: int
    #: Its value. One that reads a table has the indices instead, and an input's channel nothing.
    values: tuple[Value, ...] = ()
    table: str | None = None

    def leaves(self) -> list[Value]:
        return [value for value in walk(self.values) if not value.operands and value.uses]

    def taps(self) -> list["Tap"]:
        return [value.detail for value in self.leaves() if value.op == TAP]


@dataclass(frozen=True)
class Tap:
    """An earlier stage's value, at coordinates that depend on X and on Y."""

    stage: Stage
    at: tuple[Value, Value]


@dataclass(frozen=True, eq=False)
class Stream:
    """An input, or one value of an output, that moves in raster order."""

    name: str
    type: Type
    #: Which of its dimensions are x, y and any channel.
    dimensions: tuple[int, ...]
    channels: Sequence[Stage]
    #: For an output, its place in its Func's Tuple, or None if there is no Tuple.
    element: int | None = None


@dataclass(frozen=True)
class Table:
    """An input that is read at any address. Its dimensions are in Halide's order."""

    parameter: Parameter
    origin: tuple[int, ...]
    extents: tuple[int, ...]


@dataclass(frozen=True)
class Stages:
    inputs: Sequence[Stream]
    outputs: Sequence[Stream]
    tables: Mapping[str, Table]
    #: Each after those that it reads.
    in_order: Sequence[Stage]
    warnings: Sequence[str]

    def taps(self) -> Iterator[tuple[Stage, Tap]]:
        return ((stage, tap) for stage in self.in_order for tap in stage.taps())
