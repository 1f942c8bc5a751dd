"""Sorts a pipeline's inputs into streams and tables, by how they are read."""

import math
from collections.abc import Mapping, Sequence

from bittrue.halide import values
from bittrue.halide.stages import ENTRY, EXTENT, TAP, Stage, Stream, Table, Tap
from bittrue.halide.syntax import Parameter, RefusalError
from bittrue.halide.values import Value

MAX_TABLE_ENTRIES, MAX_CHANNELS = 16_384, 16


def pixel_dimensions(arguments: Sequence[Value]) -> tuple[int, int] | None:
    """Return which arguments are a pixel's x and y, if just one is each."""
    found = [[n for n, a in enumerate(arguments) if _follows(a, axis)] for axis in "xy"]
    return (found[0][0], found[1][0]) if [len(each) for each in found] == [1, 1] else None


def _follows(argument: Value, axis: str) -> bool:
    # `x % 4` is the address of a small table, such as a dither matrix.
    return argument.uses - {EXTENT} == {axis} and argument.op not in ("mod", "and")


def tap(stage: Stage, x: Value, y: Value) -> Value:
    return values.leaf(TAP, stage.low, stage.high, Tap(stage, (x, y)))


class Inputs:
    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self._parameters = parameters
        self._dimensions: dict[str, tuple[int, ...]] = {}
        self._channels: dict[str, list[Stage]] = {}
        self._reached: dict[str, list[tuple[int, int]]] = {}

    def read(self, reader: str, name: str, arguments: Sequence[Value]) -> Value | None:
        """Return the value, or None for a table's entry whose address is not constant."""
        value: Value | None
        if pixel := pixel_dimensions(arguments):
            value = self._streamed(reader, name, arguments, pixel)
        else:
            self._reach(reader, name, arguments)
            kind, indices = self._parameters[name].type, tuple(each.low for each in arguments)
            is_fixed = all(each.is_constant for each in arguments)
            value = values.leaf(ENTRY, kind.low, kind.high, (name, indices)) if is_fixed else None
        if name in self._dimensions and name in self._reached:
            raise RefusalError(
                reader,
                f"`{name}` is read both in raster order and at other addresses, as in a warp",
            )
        return value

    def _streamed(
        self, reader: str, name: str, arguments: Sequence[Value], pixel: tuple[int, int]
    ) -> Value:
        others = [n for n in range(len(arguments)) if n not in pixel]
        channel = arguments[others[0]] if others else values.constant(0)
        stated = self._parameters[name].extents.get(others[0]) if others else None
        if len(others) > 1 or channel.low < 0 or channel.high >= (stated or MAX_CHANNELS):
            raise RefusalError(
                reader,
                f"it reads `{name}` at more than x, y and one of its channels, of which there may "
                f"be {MAX_CHANNELS}",
            )
        if self._dimensions.setdefault(name, (*pixel, *others)) != (*pixel, *others):
            raise RefusalError(reader, f"`{name}` is read both as it is and transposed")
        # Without a stated count, an image that has a second channel is taken to be RGB.
        count = stated or (channel.high + 1 if channel.high != 1 else 3)
        kind, stages = self._parameters[name].type, self._channels.setdefault(name, [])
        stages += [Stage(name, kind.low, kind.high) for _ in range(len(stages), count)]
        taps = [tap(stage, arguments[pixel[0]], arguments[pixel[1]]) for stage in stages]
        value = taps[channel.high]
        for number in range(channel.low, channel.high):
            value = values.select(values.apply("equal", channel, number), taps[number], value)
        return value

    def _reach(self, reader: str, name: str, arguments: Sequence[Value]) -> None:
        before = self._reached.get(name) or [(0, 0)] * len(arguments)
        self._reached[name] = [
            (min(low, each.low), max(high, each.high))
            for (low, high), each in zip(before, arguments, strict=True)
        ]
        if math.prod(self._table(name).extents) > MAX_TABLE_ENTRIES:
            raise RefusalError(
                reader,
                f"it reads `{name}` out of raster order, as a warp does, and at over "
                f"{MAX_TABLE_ENTRIES:,} addresses. If that is a small table, clamp the index",
            )

    def _table(self, name: str) -> Table:
        parameter, reached = self._parameters[name], self._reached[name]
        origin = tuple(0 if n in parameter.extents else low for n, (low, _) in enumerate(reached))
        extents = (
            parameter.extents.get(n, high + 1 - low) for n, (low, high) in enumerate(reached)
        )
        return Table(parameter, origin, tuple(extents))

    def tables(self) -> dict[str, Table]:
        return {name: self._table(name) for name in self._parameters if name in self._reached}

    def streams(self) -> list[Stream]:
        return [
            Stream(name, each.type, self._dimensions[name], self._channels[name])
            for name, each in self._parameters.items()
            if name in self._dimensions
        ]

    def constant_extents(self) -> dict[tuple[str, int], int]:
        """Return the extents that no register sets, by input and dimension."""
        found = {(s.name, n): len(s.channels) for s in self.streams() for n in s.dimensions[2:]}
        for name, parameter in self._parameters.items():
            if name not in self._dimensions:
                found |= {(name, n): extent for n, extent in parameter.extents.items()}
        return found
