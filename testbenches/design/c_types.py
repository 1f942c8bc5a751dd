"""A C type as a tree of scalars, arrays and structs, and where the tool puts each of its values."""

import math
import re
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from bittrue.testbenches.design.elements import MAX_TYPE_LENGTH, Element, parse_element

#: `natural` is C's layout, with its padding. The others leave out all padding, or all but what
#: rounds each scalar up to whole bytes. The first value is always in the lowest bits.
Packing = Literal["natural", "bits", "bytes"]
PACKINGS: tuple[Packing, ...] = ("natural", "bits", "bytes")
MAX_VALUES = 1 << 16
_COMPLEX = "std::complex"
_SIDE_FIELD = re.compile(r"_?t?(last|keep|strb|user|id|dest)", re.I)


@dataclass(frozen=True)
class Field:
    name: str
    type: "CType"
    #: Its place in C's layout, if a compiler told it.
    offset_bits: int | None = None


@dataclass(frozen=True)
class CType:
    #: For a scalar, a spelling that `parse_element` knows.
    name: str
    fields: tuple[Field, ...] = ()
    #: It is an array of this shape.
    shape: tuple[int, ...] = ()
    #: `sizeof` of one value, if a report or a compiler told it. A struct's fields may be unknown.
    size_bits: int = 0

    @property
    def scalar(self) -> Element | None:
        return None if self.fields else parse_element(self.name)

    @property
    def is_complex(self) -> bool:
        return self.name.startswith(_COMPLEX)

    @property
    def is_opaque(self) -> bool:
        return not self.fields and self.scalar is None

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return self.name + "".join(f"[{size}]" for size in self.shape)

    def array(self, *shape: int) -> "CType":
        return replace(self, shape=(*shape, *self.shape))

    def at(self, path: tuple[str, ...]) -> "CType":
        """Return a field, with the extents of all the arrays that it lies in."""
        if not path:
            return self
        (field,) = (field for field in self.fields if field.name == path[0])
        return field.type.at(path[1:]).array(*self.shape)

    def paths(self) -> Iterator[tuple[str, ...]]:
        """Yield the path of the type itself, and of every field within it."""
        yield ()
        for field in self.fields:
            yield from ((field.name, *path) for path in field.type.paths())

    def scalars(self) -> list[Element]:
        found = (self.at(path).scalar for path in self.paths())
        return [scalar for scalar in found if scalar]


@dataclass(frozen=True)
class Member:
    """One scalar field of a type, with the place of each of its values."""

    path: tuple[str, ...]
    element: Element
    offsets_bits: tuple[int, ...]
    #: The room that each value takes.
    slot_bits: int


@dataclass(frozen=True)
class Layout:
    members: tuple[Member, ...]
    size_bits: int
    alignment_bits: int


def complex_of(part: CType) -> CType:
    return CType(f"{_COMPLEX}<{part.name}>", (Field("real", part), Field("imag", part)))


def side_fields(beat: CType, roles: Container[str]) -> dict[str, str]:
    """Return the fields that are pins of a stream with these roles, and the channel of each."""
    found = ((field.name, _SIDE_FIELD.fullmatch(field.name)) for field in beat.fields)
    return {
        name: side[1].lower() for name, side in found if side and f"T{side[1].upper()}" in roles
    }


def without_fields(c_type: CType, names: Collection[str]) -> CType:
    """Return a struct's other fields, or the type of the only one."""
    kept = [replace(field, offset_bits=None) for field in c_type.fields if field.name not in names]
    if not names:
        return c_type
    if len(kept) == 1:
        return kept[0].type.array(*c_type.shape)
    return replace(c_type, fields=tuple(kept), size_bits=0)


def lay_out(c_type: CType, packing: Packing) -> Layout:
    one = _lay_out_one(c_type, packing)
    starts = range(0, c_type.count * one.size_bits, one.size_bits)
    members = tuple(
        replace(member, offsets_bits=tuple(s + at for s in starts for at in member.offsets_bits))
        for member in one.members
    )
    return Layout(members, c_type.count * one.size_bits, one.alignment_bits)


def _lay_out_one(c_type: CType, packing: Packing) -> Layout:
    if scalar := c_type.scalar:
        bits = {
            "natural": 8 * scalar.storage_bytes,
            "bits": scalar.bits,
            "bytes": _rounded_up(scalar.bits, 8),
        }[packing]
        return Layout((Member((), scalar, (0,), bits),), bits, bits if packing == "natural" else 1)
    members: list[Member] = []
    end, alignment = 0, 1
    for field in c_type.fields:
        inner = lay_out(field.type, packing)
        start = _rounded_up(end, inner.alignment_bits)
        if packing == "natural" and field.offset_bits is not None:
            start = field.offset_bits
        for member in inner.members:
            offsets = tuple(start + offset for offset in member.offsets_bits)
            members.append(replace(member, path=(field.name, *member.path), offsets_bits=offsets))
        end, alignment = start + inner.size_bits, max(alignment, inner.alignment_bits)
    size = c_type.size_bits if packing == "natural" else 0
    return Layout(tuple(members), size or _rounded_up(end, alignment), alignment)


def _rounded_up(bits: int, step: int) -> int:
    return bits + -bits % step


def packing_for(c_type: CType, word_bits: int, rounds_up: bool) -> Packing | None:
    """Return the layout in which a type fills a word. An AXI word `rounds_up` its bits."""
    parts = [c_type.at(path) for path in c_type.paths()]
    if any(part.is_opaque for part in parts) or sum(part.count for part in parts) > MAX_VALUES:
        return None
    sizes = {packing: lay_out(c_type, packing).size_bits for packing in PACKINGS}
    roundings = [sizes]
    if rounds_up:
        roundings.append({packing: _rounded_up(bits, 8) for packing, bits in sizes.items()})
        roundings.append({packing: 1 << (bits - 1).bit_length() for packing, bits in sizes.items()})
    fitting = (packing for each in roundings for packing in each if each[packing] == word_bits)
    return next(fitting, None)


def parse_c_type(spelling: str) -> CType | None:
    """Return the values behind a spelling, without its pointer or stream. None if it is unknown."""
    text = " ".join(re.sub(r"\b(const|volatile|struct|class)\b|[*&]", "", spelling).split())
    if len(text) > MAX_TYPE_LENGTH:
        return None
    if extents := re.fullmatch(r"(.*?)\s*\[(\d{1,9})\]((?:\[\d+\])*)", text):
        inner = parse_c_type(extents[1] + extents[3])
        return inner and inner.array(int(extents[2]))
    if parse_element(text):
        return CType(text)
    template = re.fullmatch(r"(?:\w+::)*(\w+)\s*<\s*(.*?)((?:\s*,\s*[\w'\\]+)*)\s*>", text)
    if not template or not (inner := parse_c_type(template[2])):
        return None
    count = re.match(r"\s*,\s*(\d{1,9})", template[3])
    if template[1] in ("array", "vector") and count and int(count[1]):
        return inner.array(int(count[1]))
    if template[1] == "complex" and inner.scalar and not inner.shape:
        return complex_of(inner)
    return inner if template[1] in ("stream", "axis") else None
