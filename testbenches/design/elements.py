"""C types, and the bytes that stand for a value of each."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden import fixed

Bytes = NDArray[np.uint8]
#: An argument or an output, scalars included, once it has been made an array.
Data = NDArray[Any] | fixed.Array

MAX_TYPE_LENGTH = 256
# Scaling 53 bits by a smaller power of two neither overflows nor rounds.
_EXACT_EXPONENT = 900
_INTEGER_BITS = {"char": 8, "short": 16, "int": 32, "": 32, "long": 64, "long long": 64}
_FLOATS = {"half": "<f2", "float": "<f4", "double": "<f8"}
_FLOATS |= {f"float{8 * size}": f"<f{size}" for size in (2, 4, 8)}


@dataclass(frozen=True)
class Element:
    """The type of one value. It is an integer unless `format` or `layout` is set."""

    name: str
    bits: int
    signed: bool = False
    format: fixed.Format | None = None
    #: A float, complex or structured type, whose bytes pass through as NumPy holds them.
    layout: np.dtype[Any] | None = None
    #: Only the width is known, so both signed and unsigned values fit.
    either_sign: bool = False
    #: A bus word rather than a number: narrower values are packed into it, as a DMA would.
    is_container: bool = False

    @functools.cached_property
    def storage_bytes(self) -> int:
        """Its size in memory: C and HLS both round integers up to a power of two."""
        if self.layout is not None:
            return self.layout.itemsize
        return 1 << ((self.bits + 7) // 8 - 1).bit_length()

    @functools.cached_property
    def raw_range(self) -> tuple[int, int]:
        half = 1 << self.bits - 1
        low = -half if self.signed or self.either_sign else 0
        return low, half - 1 if self.signed and not self.either_sign else 2 * half - 1

    @property
    def is_real(self) -> bool:
        return self.format is not None or self.layout is not None

    @property
    def lanes(self) -> int:
        """How many of an array's values one word holds."""
        return 1

    def word_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the shape of the words that hold an array of this shape."""
        return shape

    def part(self, name: str | None, dtype: np.dtype[Any]) -> "Element":
        """Return the type of a field whose values have this `dtype`, or with None of a lane."""
        return self if name is None else element_of(dtype)

    def numbers(self) -> list[tuple[int, "Element"]]:
        """Return each number in it, with its offset in bits. The rest is padding."""
        return [(0, self)] if self.layout is None else list(_numbers(self.layout))

    def encode(self, values: Data, size_bytes: int) -> Bytes:
        """Return one little-endian row of `size_bytes` for each value."""
        if self.layout is not None:
            rows = self._floats(values).view(np.uint8).reshape(values.size, self.layout.itemsize)
            return widened(rows, size_bytes)
        if values.ndim == 0 and not self.format and type(values) is np.ndarray:
            value, (low, high) = values.item(), self.raw_range
            if type(value) is int and low <= value <= high:
                word = (value & (1 << 8 * size_bytes) - 1).to_bytes(size_bytes, "little")
                return np.ndarray((1, size_bytes), np.uint8, bytearray(word))
        raw = (self.format.quantize(values) if self.format else self._integers(values)).ravel()
        if size_bytes in (1, 2, 4, 8) and raw.dtype != object:
            return raw.astype(f"<u{size_bytes}").view(np.uint8).reshape(-1, size_bytes)
        if size_bytes < 8 and raw.dtype != object:
            return raw.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :size_bytes].copy()
        mask = (1 << 8 * size_bytes) - 1
        joined = b"".join((int(value) & mask).to_bytes(size_bytes, "little") for value in raw)
        return np.frombuffer(joined, np.uint8).reshape(-1, size_bytes).copy()

    def decode(self, rows: Bytes, like: Data | None = None) -> Data:
        """Undo `encode`. The result has the type of `like` if that can hold every value."""
        dtype = like.dtype if isinstance(like, np.ndarray) else None
        if self.layout is not None:
            values = np.ascontiguousarray(rows[:, : self.layout.itemsize]).view(self.layout)[:, 0]
            if dtype is None or dtype.names:
                return values.astype(values.dtype if dtype is None else dtype)
            return values.astype(np.result_type(values, dtype))
        raw = self._raw(rows)
        if self.format:
            if self.bits > 53 or isinstance(like, fixed.Array):
                return self.format.from_raw(raw)
            if abs(self.format.fraction_bits) < _EXACT_EXPONENT:
                return raw * 2.0**-self.format.fraction_bits
            return self.format.to_float(raw)
        if dtype is not None and dtype.kind in "iu":
            is_signed = dtype.kind == "i"
            if (
                is_signed >= self.signed
                and self.bits - self.signed <= 8 * dtype.itemsize - is_signed
            ):
                return raw.astype(dtype, copy=False)
        return raw

    def is_stored_as(self, values: Data | None, size_bytes: int) -> bool:
        """Whether the bytes of an array are just what `encode` gives and `decode` takes."""
        if type(values) is not np.ndarray or self.format:
            return False
        dtype = values.dtype
        if self.layout is not None:
            return dtype == self.layout and dtype.kind == "f" and dtype.itemsize == size_bytes
        is_full = self.bits == 8 * size_bytes == 8 * dtype.itemsize
        return is_full and dtype.str[:2] in (("<i", "|i") if self.signed else ("<u", "|u"))

    def view(self, rows: Bytes, like: Data | None) -> Data:
        """As `decode`, but without a copy where none is needed."""
        if self.is_stored_as(like, rows.shape[1]) and rows.flags.c_contiguous:
            return rows.view(like.dtype)[:, 0]  # type: ignore[union-attr]
        return self.decode(rows, like)

    def _raw(self, rows: Bytes) -> NDArray[Any]:
        size = self.storage_bytes
        if size > 8:
            words = [int.from_bytes(row.tobytes(), "little") % (1 << self.bits) for row in rows]
            sign = self.signed << self.bits - 1
            return np.array([(word ^ sign) - sign for word in words], object)
        padded = widened(rows if rows.shape[1] <= size else rows[:, :size], size)
        raw = padded.view(f"<{'i' if self.signed else 'u'}{size}")[:, 0]
        # A bool's whole byte must be 0 or 1. The spare bits of other types mean nothing.
        spare_bits = 0 if self.name == "bool" else 8 * size - self.bits
        return raw << spare_bits >> spare_bits if spare_bits else raw

    def _floats(self, values: Data) -> NDArray[Any]:
        try:
            with np.errstate(over="ignore"):
                return np.ravel(np.asarray(values).astype(self.layout, casting="same_kind"))
        except TypeError:
            raise InputError(f"{np.asarray(values).dtype} values are not {self.name}") from None

    def _integers(self, values: Data) -> NDArray[Any]:
        if isinstance(values, fixed.Array):
            values = np.asarray(values.raw if values.format.fraction_bits == 0 else values)
        if values.dtype.kind not in "biufO":
            raise InputError(f"{values.dtype} values are not {self.name}")
        if values.dtype.kind in "fO":
            with np.errstate(invalid="ignore"):
                broken = np.ravel(values)[np.ravel(values % 1 != 0)]
            if broken.size:
                raise InputError(f"{broken[0]} is not an integer, as {self.name} requires")
            values = np.array([int(value) for value in values.flat], object)
        low, high = self.raw_range
        limits = _limits(values.dtype) if values.dtype.kind in "iu" else None
        may_overflow = values.size and not (limits and low <= limits[0] and limits[1] <= high)
        for extreme in (int(values.min()), int(values.max())) if may_overflow else ():
            if not low <= extreme <= high:
                raise InputError(f"{extreme} does not fit {self.name}, which holds {low} to {high}")
        return values


def widened(rows: Bytes, size_bytes: int) -> Bytes:
    """Return a copy in which zeros fill each row up."""
    if rows.shape[1] == size_bytes:
        return rows.copy()
    wide = np.zeros((len(rows), size_bytes), np.uint8)
    wide[:, : rows.shape[1]] = rows
    return wide


@functools.cache
def _limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _numbers(layout: np.dtype[Any], start: int = 0) -> Iterator[tuple[int, Element]]:
    if layout.fields:
        for part, offset, *_ in layout.fields.values():
            yield from _numbers(part, start + offset)
    elif layout.subdtype or layout.kind == "c":
        part = layout.base if layout.subdtype else np.finfo(layout).dtype
        for offset in range(0, layout.itemsize, part.itemsize):
            yield from _numbers(part, start + offset)
    else:
        yield 8 * start, element_of(layout)


@functools.cache
def parse_element(c_type: str) -> Element | None:
    """Return the type of the values behind a C type, or None for a struct or an unknown name."""
    text = re.sub(r"\b(const\b|volatile\b|std::|hls::)|[*&]|\[\d*\]", "", c_type)
    text = " ".join(text.split())
    if len(text) > MAX_TYPE_LENGTH:
        return None
    if wrapper := re.fullmatch(r"(stream|axis)\s*<\s*(.*?)(\s*,\s*[\w'\\]+)*\s*>", text):
        inner = parse_element(wrapper[2])
        is_word = inner and wrapper[1] == "axis" and wrapper[2].startswith(("ap_int", "ap_uint"))
        return replace(inner, is_container=True) if inner and is_word else inner
    if beat := re.fullmatch(r"(?:ap_axi([us])|qdma_axis)\s*<\s*(\d+).*>", text):
        return parse_element(f"axis<ap_{'' if beat[1] == 's' else 'u'}int<{beat[2]}>>")
    if text.startswith("ap_"):
        try:
            form = fixed.Format.parse(text)
        except InputError:
            return None
        if form.is_ap_int:
            return Element(text, form.width, form.signed, is_container=form.width > 64)
        return Element(str(form), form.width, form.signed, format=form)
    if text in _FLOATS:
        return element_of(np.dtype(_FLOATS[text]), text)
    if text == "bool":
        return Element(text, 1)
    if sized := re.fullmatch(r"(u?)_?int(8|16|32|64)(_t)?", text):
        return Element(text, int(sized[2]), not sized[1])
    words = text.replace("size_t", "unsigned long").split()
    size = " ".join(word for word in words if word not in ("signed", "unsigned", "int"))
    if words and size in _INTEGER_BITS and not {"signed", "unsigned"} <= set(words):
        return Element(text, _INTEGER_BITS[size], "unsigned" not in words)
    return None


def element_of(dtype: np.dtype[Any], name: str = "") -> Element:
    """Return the element that an array of `dtype` holds."""
    if dtype.kind in "biu":
        return Element(dtype.name, 8 * dtype.itemsize, dtype.kind == "i")
    if dtype.hasobject:
        raise InputError("its width is unknown; state its C type with types=")
    return Element(name or dtype.name, 8 * dtype.itemsize, layout=dtype.newbyteorder("<"))


def as_data(value: Any) -> Data:
    """Return a scalar, a list or an array as an array of numbers."""
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return value
    if type(value) is float or type(value) is int:
        return np.asarray(value)
    if isinstance(value, fixed.Array):
        return value
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError("its rows differ in length") from None
    if array.dtype.kind == "f" and isinstance(value, list | tuple):
        # NumPy turns a mix of negative and very large integers into floats.
        exact = np.array(value, object)
        array = exact if exact.size and all(isinstance(v, int) for v in exact.flat) else array
    plain = array.dtype.kind in "biufc" or (array.dtype.names and not array.dtype.hasobject)
    numbers = (int, float, np.integer, np.floating)
    if not plain and not all(isinstance(item, numbers) for item in array.flat):
        raise InputError(
            f"a {type(value).__name__} of this kind is not a number or an array of them"
        )
    return array
