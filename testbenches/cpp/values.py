"""Between an argument's numbers in the C++ program and the value that a call has for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.testbenches.cpp.slots import FieldPath, Fields, Scalar, Slot, differing, entries_of
from bittrue.testbenches.design.c_types import CType
from bittrue.testbenches.design.elements import Data, as_data
from bittrue.testbenches.design.packed import dtype_of, field_of
from bittrue.vectors.stream import SIDE_CHANNELS, Stream, data_of


@dataclass(frozen=True)
class Form:
    """How a call spells one slot."""

    slot: Slot
    #: The type of the value, whose fields may be fewer than the C type's, or nested otherwise.
    c_type: CType
    #: The field of `c_type` that each field of the slot goes to.
    targets: Mapping[FieldPath, FieldPath]
    #: The fields that are side channels of a stream, and the channel of each.
    sides: Mapping[FieldPath, str] = field(default_factory=dict)
    #: Whether any number of entries can be passed, so that even one is an array.
    is_open: bool = False
    #: Whether the ports take a real number's bits, since nothing tells the export its type.
    is_raw: bool = False

    def value(self, fields: Fields, is_input: bool = False) -> Any:
        """A side channel that `fields` lacks is None. An input that a DMA could send is plain."""
        data = self._data(fields)
        sides = {name: path for path, name in self.sides.items() if name in SIDE_CHANNELS}
        if not self.sides or not np.ndim(data):
            return data
        usual = self.dma_sides(entries_of(fields))
        if is_input and not any(differing(fields[p], usual[p]).any() for p in sides.values()):
            return data
        return Stream(data, **{name: fields[p].ravel() for name, p in sides.items() if p in fields})

    def fields(self, value: Any) -> Fields:
        """Undo `value`. The fields that the value has no place for are left out."""
        data, fields = as_data(data_of(value)), {}
        for path, target in self.targets.items():
            scalar = self.slot.scalars[path]
            numbers = self._numbers(scalar, field_of(self.c_type, data, target))
            if numbers.size % (each := math.prod(scalar.shape)):
                raise InputError(
                    f"each entry is {self.slot.parameter.c_type}, but it has the shape {data.shape}"
                )
            fields[path] = numbers.reshape(-1, each)
        fields |= self.dma_sides(entries_of(fields))
        for path, channel in self.sides.items():
            # The bus models drive TSTRB as they do TKEEP.
            given = getattr(value, "keep" if channel == "strb" else channel, None)
            if given is not None:
                fields[path] = self._numbers(self.slot.scalars[path], as_data(given)).reshape(-1, 1)
        return fields

    def dma_sides(self, entries: int) -> Fields:
        """Return the side channels as a DMA drives them: all kept, and TLAST on the final beat."""
        zeros, ones = self.slot.filled(1, 0), self.slot.filled(1, 0xFF)
        sides = {}
        for path, channel in self.sides.items():
            sides[path] = np.repeat(
                (ones if channel in ("keep", "strb") else zeros)[path], entries, 0
            )
            if channel == "last":
                sides[path][-1:] = ones[path] if self.slot.scalars[path].element.bits == 1 else 1
        return sides

    def _data(self, fields: Fields) -> Any:
        parameter, entries = self.slot.parameter, entries_of(fields)
        is_declared = entries == parameter.count and not parameter.is_stream
        outer = (
            (parameter.extents or ())
            if is_declared and (parameter.extents or not self.is_open)
            else (entries,)
        )
        if not self.c_type.fields:
            (path,) = self.targets
            scalar = self.slot.scalars[path]
            return self._real(scalar, fields[path].reshape((*outer, *scalar.shape)))
        first, target = next(iter(self.targets.items()))
        one = replace(self.c_type, shape=())
        count = fields[first].size // one.at(target).count
        inner = self.c_type.shape if count != entries and count % self.c_type.count == 0 else ()
        data = np.zeros(count, dtype_of(one))
        for path, target in self.targets.items():
            place = np.asarray(field_of(one, data, target))
            place[...] = np.asarray(self._real(self.slot.scalars[path], fields[path])).reshape(
                place.shape
            )
        if count == entries:
            return data.reshape(outer)
        return data.reshape(
            inner if count == math.prod(inner) and not self.is_open else (-1, *inner)
        )

    def _real(self, scalar: Scalar, numbers: NDArray[Any]) -> Data:
        element = scalar.element
        if self.is_raw:
            return numbers.view(f"u{numbers.itemsize}") if element.layout is not None else numbers
        if element.format is None:
            return numbers
        is_exact = element.bits <= 53
        return as_data(
            element.format.to_float(numbers) if is_exact else element.format.from_raw(numbers)
        )

    def _numbers(self, scalar: Scalar, data: Data) -> NDArray[Any]:
        element, size = scalar.element, scalar.element.storage_bytes
        if self.is_raw or not element.is_real:
            bits = 8 * size if element.name == "bool" else element.bits
            element = replace(element, bits=bits, format=None, layout=None, either_sign=True)
        return np.asarray(scalar.raw.decode(element.encode(data, size)))


def plain_form(slot: Slot) -> Form:
    """Return the form of a slot that is spelled as its C type is."""
    c_type, parameter = slot.parameter.c_type, slot.parameter
    is_beat = c_type.name.startswith("hls::axis<")
    sides = {path: path[0] for path in slot.scalars if is_beat and path[0] != "data"}
    targets = {path: path[is_beat:] for path in slot.scalars if path not in sides}
    is_open = parameter.is_stream or parameter.extents is None
    return Form(slot, c_type.at(("data",)) if is_beat else c_type, targets, sides, is_open)
