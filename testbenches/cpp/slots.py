"""The top's arguments as they lie in the C++ program's memory."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.testbenches.design.c_types import CType
from bittrue.testbenches.design.elements import Bytes, Element
from bittrue.testbenches.design.export import RETURN
from bittrue.testbenches.design.function import CParameter, Function

FieldPath = tuple[str, ...]
#: The numbers in each scalar field of an argument, with one row for each entry of the array or the
#: stream. An ap_fixed is its raw integer.
Fields = dict[FieldPath, NDArray[Any]]
#: What one call is given, or leaves, by the name of each slot.
Frame = dict[str, Fields]


@dataclass(frozen=True)
class Scalar:
    """One scalar field of an entry, which may lie in arrays."""

    element: Element
    offset_bits: int
    slot_bits: int
    shape: tuple[int, ...]
    strides_bytes: tuple[int, ...]

    @functools.cached_property
    def raw(self) -> Element:
        return Element("", self.element.bits, self.element.signed, layout=self.element.layout)

    def read(self, memory: Bytes) -> NDArray[Any]:
        view = self._view(memory)
        rows = view.reshape(-1, view.shape[-1])
        if shift := self.offset_bits % 8:
            rows = np.packbits(np.unpackbits(rows, 1, bitorder="little")[:, shift:], 1, "little")
        return np.asarray(self.raw.decode(rows)).reshape(len(memory), math.prod(self.shape))

    def write(self, memory: Bytes, numbers: NDArray[Any]) -> None:
        view, shift = self._view(memory), self.offset_bits % 8
        rows = self.raw.encode(numbers, view.shape[-1])
        if shift or self.slot_bits % 8:
            bits = np.unpackbits(view.reshape(rows.shape), 1, bitorder="little")
            bits[:, shift : shift + self.slot_bits] = np.unpackbits(
                rows, 1, self.slot_bits, "little"
            )
            rows = np.packbits(bits, 1, "little")
        view[...] = rows.reshape(view.shape)

    def _view(self, memory: Bytes) -> Bytes:
        size = (self.offset_bits % 8 + self.slot_bits + 7) // 8
        shape, strides = (len(memory), *self.shape, size), (memory.shape[1], *self.strides_bytes, 1)
        if not len(memory):
            return np.zeros(shape, np.uint8)
        return np.ndarray(shape, np.uint8, memory, self.offset_bits // 8, strides)


@dataclass(frozen=True, eq=False)
class Slot:
    """An argument, or one stream of an array of streams, or the result."""

    name: str
    parameter: CParameter
    #: Of the parameter, and of the stream within it.
    number: int
    index: int = 0

    @property
    def is_stream(self) -> bool:
        return self.parameter.is_stream

    @functools.cached_property
    def entry_bytes(self) -> int:
        return _size_bytes(self.parameter.c_type) * self.parameter.c_type.count

    @functools.cached_property
    def scalars(self) -> dict[FieldPath, Scalar]:
        return dict(_scalars(self.parameter.c_type, (), 0, (), ()))

    def split(self, content: bytes) -> Fields:
        memory = np.frombuffer(content, np.uint8).reshape(-1, self.entry_bytes)
        return {path: scalar.read(memory) for path, scalar in self.scalars.items()}

    def join(self, fields: Fields, onto: bytes | None = None) -> bytes:
        """Undo `split`. What `fields` lacks is as in `onto`, or else zero."""
        memory = np.zeros((entries_of(fields), self.entry_bytes), np.uint8)
        if onto is not None:
            memory.ravel()[: len(onto)] = np.frombuffer(onto, np.uint8)[: memory.size]
        for path, numbers in fields.items():
            self.scalars[path].write(memory, numbers)
        return memory.tobytes()

    def filled(self, entries: int, byte: int) -> Fields:
        """Return valid numbers whose bits are those of one byte, over and over."""
        one = self.split(bytes([byte]) * self.entry_bytes)
        return {path: np.repeat(numbers, entries, axis=0) for path, numbers in one.items()}


def slots_of(function: Function) -> list[Slot]:
    parameters = list(function.parameters)
    if function.result:
        parameters.append(CParameter(RETURN, "", function.result, (), is_writable=True))
    slots = []
    for number, each in enumerate(parameters):
        if each.is_stream and each.extents:
            names = ("_".join(map(str, (each.name, *at))) for at in np.ndindex(each.extents))
            slots += [Slot(name, each, number, index) for index, name in enumerate(names)]
        else:
            slots.append(Slot(each.name, each, number))
    return slots


def entries_of(fields: Fields) -> int:
    return len(next(iter(fields.values())))


def first_entries(fields: Fields, count: int) -> Fields:
    return {path: numbers[:count] for path, numbers in fields.items()}


def differing(one: NDArray[Any], other: NDArray[Any]) -> NDArray[np.bool_]:
    """Floats are compared by their bits, except that all NaNs are alike."""
    if one.dtype.kind != "f":
        return np.asarray(one != other, bool)
    bits = f"u{one.itemsize}"
    return (one.view(bits) != other.view(bits)) & ~(np.isnan(one) & np.isnan(other))


def _size_bytes(c_type: CType) -> int:
    """A complex number has no size of its own, and a type that was never used may have none."""
    if c_type.size_bits:
        return (c_type.size_bits + 7) // 8
    if c_type.scalar:
        return min(c_type.scalar.storage_bytes, 8 * -(-c_type.scalar.bits // 64))
    return sum(_size_bytes(field.type) for field in c_type.fields)


def _scalars(
    c_type: CType, path: FieldPath, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]
) -> Iterator[tuple[FieldPath, Scalar]]:
    size = _size_bytes(c_type)
    shape += c_type.shape
    strides += tuple(size * math.prod(c_type.shape[n + 1 :]) for n in range(len(c_type.shape)))
    if element := c_type.scalar:
        element = replace(element, is_container=False)
        yield path, Scalar(element, offset, c_type.size_bits or 8 * size, shape, strides)
    for number, field in enumerate(c_type.fields):
        start = (
            8 * number * _size_bytes(field.type) if field.offset_bits is None else field.offset_bits
        )
        yield from _scalars(field.type, (*path, field.name), offset + start, shape, strides)
