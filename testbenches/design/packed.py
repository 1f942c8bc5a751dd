"""A word that holds several values: an array, a struct or a complex number."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden import fixed
from bittrue.testbenches.design.c_types import CType, Member, Packing, lay_out
from bittrue.testbenches.design.elements import Bytes, Data, Element, element_of


@dataclass(frozen=True, kw_only=True)
class Packed(Element):
    """A struct's values are a structured array, and an array's are on the last axes."""

    c_type: CType
    members: tuple[Member, ...]

    @functools.cached_property
    def storage_bytes(self) -> int:
        size = (self.bits + 7) // 8
        return size if self.c_type.fields else 1 << (size - 1).bit_length()

    @functools.cached_property
    def lanes(self) -> int:
        return self.c_type.count

    def part(self, name: str | None, dtype: np.dtype[Any]) -> Element:
        one = CType(self.c_type.name, self.c_type.fields)
        if name is None and not self.c_type.shape:
            return self
        inner = one if name is None else one.at((name,))
        return inner.scalar or packed(CType(inner.name, inner.fields), "natural")

    def word_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        for axes in range(len(shape) + 1):
            inner = math.prod(shape[len(shape) - axes :])
            if inner and inner % self.lanes == 0 and (axes or self.lanes == 1):
                outer, words = shape[: len(shape) - axes], inner // self.lanes
                return outer if words == 1 else (*outer, words)
        if 0 in shape:
            return (0,)
        raise InputError(
            f"each word holds {self.c_type}, so {math.prod(shape)} values do not fill whole words"
        )

    def is_stored_as(self, values: Data | None, size_bytes: int) -> bool:
        return False

    def numbers(self) -> list[tuple[int, Element]]:
        return [(at, member.element) for member in self.members for at in member.offsets_bits]

    def encode(self, values: Data, size_bytes: int) -> Bytes:
        words = math.prod(self.word_shape(values.shape))
        unit = self._unit_bits
        rows = np.zeros((words, 8 * size_bytes // unit), np.uint8)
        for number, member in enumerate(self.members):
            try:
                field = field_of(self.c_type, values, member.path)
                if field.size != words * len(member.offsets_bits):
                    raise InputError(f"it is declared as {self.c_type.at(member.path)}")
                own = member.element.encode(field, (member.slot_bits + 7) // 8)
            except InputError as error:
                place = f"field `{'.'.join(member.path)}`: " if member.path else ""
                raise InputError(f"{place}{error}") from None
            if unit == 1:
                own = np.unpackbits(own, 1, member.slot_bits, "little")
            places = self._places[number]
            rows[:, places] = own.reshape(words, places.size)
        return np.packbits(rows, 1, "little") if unit == 1 else rows

    def decode(self, rows: Bytes, like: Data | None = None) -> Data:
        unit, shape = self._unit_bits, (len(rows), *self.c_type.shape)
        units = np.unpackbits(rows, 1, bitorder="little") if unit == 1 else rows
        values = np.zeros(shape, self.layout) if self.c_type.fields else None
        for member, places in zip(self.members, self._places, strict=True):
            own = units[:, places].reshape(-1, member.slot_bits // unit)
            own = np.packbits(own, 1, "little") if unit == 1 else own
            if values is None:
                return member.element.decode(own, like).reshape(shape)
            field = np.asarray(field_of(self.c_type, values, member.path))
            field[...] = np.asarray(member.element.decode(own)).reshape(field.shape)
        assert values is not None
        return values

    @functools.cached_property
    def _unit_bits(self) -> int:
        """Bytes are moved whole, unless some value starts or ends inside one."""
        edges = (edge for m in self.members for edge in (m.slot_bits, *m.offsets_bits))
        return 1 if any(edge % 8 for edge in edges) else 8

    @functools.cached_property
    def _places(self) -> list[NDArray[np.intp]]:
        """The units of a word that each member takes."""
        unit = self._unit_bits
        return [
            (np.array(m.offsets_bits)[:, None] // unit + np.arange(m.slot_bits // unit)).ravel()
            for m in self.members
        ]


@functools.cache
def packed(c_type: CType, packing: Packing) -> Packed:
    layout = lay_out(c_type, packing)
    dtype = dtype_of(CType(c_type.name, c_type.fields)) if c_type.fields else None
    return Packed(
        str(c_type), layout.size_bits, layout=dtype, c_type=c_type, members=layout.members
    )


def dtype_of(c_type: CType) -> np.dtype[Any]:
    """Return the NumPy type of a C type's values, which for ap_fixed are real."""
    if scalar := c_type.scalar:
        integer = f"<{'i' if scalar.signed else 'u'}{min(scalar.storage_bytes, 8)}"
        base = np.dtype(scalar.layout or ("<f8" if scalar.format else integer))
    elif c_type.is_complex:
        part = c_type.fields[0].type.scalar
        base = np.dtype("<c8" if part and part.layout is not None and part.bits <= 32 else "<c16")
    else:
        base = np.dtype([(field.name, dtype_of(field.type)) for field in c_type.fields])
    return np.dtype((base, c_type.shape)) if c_type.shape else base


def has_dtype(c_type: CType) -> bool:
    """Whether NumPy's own types hold each field exactly."""
    most = 53 if c_type.is_complex else 64
    scalars = c_type.scalars() if c_type.fields else []
    return all(s.layout is not None or s.bits <= (53 if s.format else most) for s in scalars)


def field_of(c_type: CType, values: Data, path: tuple[str, ...]) -> Data:
    """Return one field of a struct's values, as a view."""
    if not path:
        return values
    array: Any = values.to_float() if isinstance(values, fixed.Array) else values
    inner = CType(c_type.name, c_type.fields).at(path[:1])
    if c_type.is_complex and array.dtype.kind in "biufc":
        return field_of(inner, np.asarray(getattr(array, path[0])), path[1:])
    names = [field.name for field in c_type.fields]
    if set(array.dtype.names or ()) != set(names):
        given = ", ".join(array.dtype.names) if array.dtype.names else "none"
        raise InputError(
            f"{c_type.name} has the fields {', '.join(names)}, but the array has {given}. "
            f"Pass an array whose dtype is {dtype_of(CType(c_type.name, c_type.fields))}"
        )
    return field_of(inner, array[path[0]], path[1:])


def padded(dtype: np.dtype[Any]) -> Element:
    """Return a user's own structured type, with the padding that C gives such a struct."""
    return element_of(_aligned(dtype))


def _aligned(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.subdtype:
        return np.dtype((_aligned(dtype.base), dtype.shape))
    if not dtype.names:
        return dtype
    return np.dtype([(name, _aligned(dtype[name])) for name in dtype.names], align=True)
