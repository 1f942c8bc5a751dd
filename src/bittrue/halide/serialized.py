"""Reads the FlatBuffers that Halide serialises a pipeline to.

Fields are named by their slots in Halide's src/halide_ir.fbs, where a union takes two slots: its
kind, and then its table. The slots change between releases, so only one release is read.
"""

import math
import struct
from collections.abc import Iterator

import numpy as np
from flatbuffers import number_types as numbers
from flatbuffers.table import Table

from bittrue.errors import InputError
from bittrue.golden._shapes import ceil_div
from bittrue.halide.checks import check
from bittrue.halide.syntax import (
    BOOL,
    Buffer,
    Definition,
    Expr,
    Func,
    Parameter,
    Pipeline,
    Range,
    Type,
    as_array,
)

RELEASE = 21
MAX_NODES = 1_000_000
_KINDS = (
    None, "IntImm", "UIntImm", "FloatImm", "StringImm", "Cast", "Reinterpret", "Add", "Sub", "Mul",
    "Div", "Mod", "Min", "Max", "EQ", "NE", "LT", "LE", "GT", "GE", "And", "Or", "Not", "Select",
    "Load", "Ramp", "Broadcast", "Let", "Call", "Variable", "Shuffle", "VectorReduce", None,
)  # fmt: skip
_ARITHMETIC, _LOGICAL = _KINDS[7:14], _KINDS[14:22]
_CALLS = ("Image", "Extern", "Extern", "Math", "Func", "Intrinsic", "Intrinsic")
_CODES = ("int", "uint", "float", "handle", "float")
_VECTORIZED, _UNROLLED = 2, 3
_DAMAGED = (struct.error, LookupError, TypeError, ValueError, AttributeError, OverflowError)


class _Record:
    """One table. A field that is absent reads as zero, or as empty."""

    def __init__(self, content: bytearray, position: int) -> None:
        self._table = Table(content, position)

    def _at(self, slot: int) -> int:
        return int(self._table.Offset(4 + 2 * slot))

    def _inner(self, position: int) -> "_Record":
        return _Record(self._table.Bytes, self._table.Indirect(position))

    def number(self, slot: int, flags: object = numbers.Uint8Flags) -> int:
        return int(self._table.GetSlot(4 + 2 * slot, 0, flags))

    def text(self, slot: int) -> str:
        return self.data(slot).decode(errors="replace")

    def data(self, slot: int) -> bytes:
        return bytes(self._table.String(self._table.Pos + at)) if (at := self._at(slot)) else b""

    def record(self, slot: int) -> "_Record":
        if not (at := self._at(slot)):
            raise ValueError("a field is missing")
        return self._inner(self._table.Pos + at)

    def _items(self, slot: int) -> range:
        if not (at := self._at(slot)):
            return range(0)
        start = self._table.Vector(at)
        return range(start, start + 4 * self._table.VectorLen(at), 4)

    def records(self, slot: int) -> list["_Record"]:
        return [self._inner(position) for position in self._items(slot)]

    def texts(self, slot: int) -> tuple[str, ...]:
        return tuple(self._table.String(at).decode(errors="replace") for at in self._items(slot))

    def overwrite(self, slot: int, value: bytes) -> None:
        if at := self._at(slot):
            start = self._table.Pos + at
            self._table.Bytes[start : start + len(value)] = value

    def empty(self, slot: int) -> None:
        if items := self._items(slot):
            self._table.Bytes[items.start - 4 : items.start] = bytes(4)


def read(content: bytes) -> Pipeline:
    copy = bytearray(content)
    try:
        root = _Record(copy, int.from_bytes(content[:4], "little"))
        release = int(version := root.text(8).partition(".")[0])
        if release != RELEASE:
            raise InputError(f"it is from Halide {version}, and only Halide {RELEASE} is read")
        reader = _Reader(root)
        funcs = {func.name: func for func in map(reader.func, root.records(0))}
        outputs, buffers = root.texts(1), dict(_buffers(root))
        _make_portable(root)
        check(pipeline := Pipeline(funcs, outputs, reader.parameters, buffers, bytes(copy)))
    except InputError:
        raise
    except _DAMAGED:
        raise InputError("it is not a serialised Halide pipeline, or it is damaged") from None
    return pipeline


def _type(record: _Record) -> Type:
    return Type(_CODES[record.number(0)], record.number(1))


def _constant(expr: Expr | None) -> int | None:
    return expr.number if expr and expr.kind == "Constant" else None


class _Reader:
    def __init__(self, root: _Record) -> None:
        self._nodes = 0
        self._output_buffers = {each.text(4): each for each in root.records(5)}
        self.parameters: dict[str, Parameter] = {}
        for each in root.records(6):
            dimensions = each.number(2, numbers.Int32Flags) if each.number(0) else None
            self.parameters[each.text(3)] = Parameter(
                each.text(3), _type(each.record(1)), dimensions
            )

    def func(self, record: _Record) -> Func:
        variables, types = record.texts(5), tuple(map(_type, record.records(2)))
        is_extern = bool(record.text(12))
        definitions = [] if is_extern else [record.record(7), *record.records(8)]
        extents = {n: extent for n, extent in self._extents(record, variables) if extent}
        return Func(
            record.text(0), variables, types, tuple(map(self._definition, definitions)), extents
        )

    def _extents(
        self, func: _Record, variables: tuple[str, ...]
    ) -> Iterator[tuple[int, int | None]]:
        """Yield (dimension, extent). A later one overrides an earlier one."""
        buffers = [self._output_buffers[n] for n in func.texts(10) if n in self._output_buffers]
        constraints = buffers[0].records(6) if buffers else []
        for bounds_slot, constraint_slot in ((5, 8), (4, 2)):  # The estimates, then what is certain
            for bound in func.record(6).records(bounds_slot):
                yield variables.index(bound.text(0)), _constant(self._optional(bound, 3))
            for index, constraint in enumerate(constraints):
                yield index, _constant(self._optional(constraint, constraint_slot))

    def _definition(self, record: _Record) -> Definition:
        schedule = record.record(7)
        ranges = tuple(
            Range(each.text(0), self._expr(each, 1), self._expr(each, 3))
            for each in schedule.records(0)
        )
        arguments, values = self._exprs(record, 5), self._exprs(record, 3)
        predicate = self._optional(record, 1)
        return Definition(arguments, values, predicate, ranges, self._lanes(schedule))

    def _lanes(self, schedule: _Record) -> dict[str, int]:
        extents: dict[str, int] = {}
        for split in schedule.records(1):
            if factor := _constant(self._optional(split, 3)):
                extents[split.text(1)] = ceil_div(extents.get(split.text(0), 0), factor)
                extents[split.text(2)] = factor
        lanes: dict[str, int] = {}
        for loop in schedule.records(2):
            if loop.number(1) in (_VECTORIZED, _UNROLLED):
                variable = loop.text(0).partition(".")[0]
                lanes[variable] = lanes.get(variable, 1) * (extents.get(loop.text(0)) or 1)
        return lanes

    def _exprs(self, record: _Record, slot: int) -> tuple[Expr, ...]:
        pairs = zip(record.data(slot), record.records(slot + 1), strict=True)
        return (*[self._node(_KINDS[kind], each) for kind, each in pairs],)

    def _optional(self, record: _Record, slot: int) -> Expr | None:
        return self._expr(record, slot) if _KINDS[record.number(slot)] else None

    def _expr(self, record: _Record, slot: int) -> Expr:
        return self._node(_KINDS[record.number(slot)], record.record(slot + 1))

    def _node(self, kind: str | None, record: _Record) -> Expr:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise InputError(f"it has over {MAX_NODES:,} operations")
        if kind in _ARITHMETIC or kind in _LOGICAL:
            a, b = self._expr(record, 0), self._expr(record, 2)
            return Expr(str(kind), BOOL if kind in _LOGICAL else a.type, (a, b))
        match kind:
            case "IntImm" | "UIntImm":
                flags = numbers.Int64Flags if kind == "IntImm" else numbers.Uint64Flags
                return Expr("Constant", _type(record.record(1)), number=record.number(0, flags))
            case "FloatImm":
                return Expr(kind, _type(record.record(1)))
            case "Cast" | "Reinterpret":
                return Expr("Cast", _type(record.record(2)), (self._expr(record, 0),))
            case "Not":
                return Expr(kind, BOOL, (self._expr(record, 0),))
            case "Select":
                operands = self._expr(record, 0), self._expr(record, 2), self._expr(record, 4)
                return Expr(kind, operands[1].type, operands)
            case "Let":
                value, body = self._expr(record, 1), self._expr(record, 3)
                return Expr(kind, body.type, (value, body), record.text(0))
            case "Variable":
                name, owner = record.text(0), record.text(2) or record.text(3)
                kind = "Variable" if not owner else "Param" if owner == name else "Bound"
                if kind == "Bound" and not name.rpartition(".")[2].isdecimal():
                    kind = "Handle"
                return Expr(kind, _type(record.record(1)), name=name)
            case "Call":
                if (kind := _CALLS[record.number(3)]) == "Image":
                    kind = "Input" if record.text(7) else "Buffer"
                index = record.number(5, numbers.Int32Flags)
                arguments = self._exprs(record, 1)
                return Expr(kind, _type(record.record(8)), arguments, record.text(0), index)
        return Expr(str(kind), Type("handle", 64))


def _buffers(root: _Record) -> Iterator[tuple[str, Buffer]]:
    for record in (each for each in root.records(7) if each.number(0)):
        origin, extents, strides = (
            [dimension.number(slot, numbers.Int32Flags) for dimension in record.records(4)]
            for slot in range(3)
        )
        flat = as_array(record.data(5), _type(record.record(2)))
        if math.prod(extents) > flat.size:
            raise ValueError("a buffer is cut short")
        places = zip(np.indices(extents, sparse=True), strides, strict=True)
        yield record.text(1), Buffer(np.asarray(flat[sum(i * s for i, s in places)]), (*origin,))


def _make_portable(root: _Record) -> None:
    """Take out of the schedules what limits a frame's size, or needs another processor."""
    root.empty(2)  # The requirements' kinds, and their tables
    root.empty(3)
    for func in root.records(0):
        func.record(6).empty(4)  # Bounds
        func.record(6).overwrite(7, b"\0")  # The kind of memory
        for definition in [] if func.text(12) else [func.record(7), *func.records(8)]:
            definition.empty(8)  # Specialisations
            schedule = definition.record(7)
            schedule.empty(3)  # Prefetches
            for split in schedule.records(1):
                if _KINDS[split.number(3)] == "IntImm":
                    split.record(4).overwrite(0, (1).to_bytes(8, "little"))
            for loop in schedule.records(2):
                loop.overwrite(1, b"\0")  # Serial
                loop.overwrite(2, b"\0")  # On no device
