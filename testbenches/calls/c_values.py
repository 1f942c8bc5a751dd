"""From the values of a call to the words of each port: their types, and the parts of a whole.

Where the export tells a word's C type, a call gives real values, structs and whole arrays. It may
also give the words themselves, as it must where the type is unknown. The data tells which it is.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bittrue.errors import InputError
from bittrue.golden import fixed
from bittrue.testbenches.design.c_types import CType
from bittrue.testbenches.design.elements import Data, Element, element_of, parse_element
from bittrue.testbenches.design.export import Argument, Export
from bittrue.testbenches.design.packed import dtype_of, packed, padded
from bittrue.testbenches.design.wholes import Whole
from bittrue.vectors.case import Call
from bittrue.vectors.stream import Stream, data_of


@dataclass(frozen=True)
class PortCall:
    #: With each whole split into its parts.
    call: Call
    #: The arguments whose values are raw words.
    raw: frozenset[str] = frozenset()
    #: The wholes that are not raw, with the value that gives each one's shape.
    wholes: Mapping[Whole, Data | None] | None = None


def in_parts(export: Export, call: Call) -> PortCall:
    if not export.wholes and not export.has_declared_types:
        return PortCall(call)
    expected = {name: value for name, value in (call.expected or {}).items() if value is not None}
    whole_values: dict[Whole, Data | None] = {}
    looks_raw: dict[str, bool] = {}
    for name, value in {**expected, **call.arguments}.items():
        data = data_of(value)
        if whole := _meant_whole(export, name, data):
            whole_values[whole] = data
        elif (argument := export.carriers(name)[0]).declared:
            looks_raw[argument.name] = _looks_raw(argument, data)
    # Integers are raw bits only in a call that has no real value: 2 beside 0.5 means 2.0.
    reals = {name: is_raw for name, is_raw in looks_raw.items() if _is_real(export.argument(name))}
    has_reals = not all(reals.values()) or any(
        scalar.is_real for whole in whole_values for scalar in whole.c_type.scalars()
    )
    raw = {
        n for n, is_raw in looks_raw.items() if is_raw and not (has_reals and _is_one(export, n))
    }
    if raw and not has_reals:
        parts = {part.argument for whole in whole_values for part in whole.parts}
        raw |= {
            a.name for a in export.arguments if a.declared and a.name not in {*looks_raw, *parts}
        }
    named = {*call.arguments, *expected}
    for whole in export.wholes:
        parts = {part.argument for part in whole.parts}
        if whole in whole_values and (twice := sorted(parts & named - {whole.name})):
            raise InputError(f"`{twice[0]}` is a part of `{whole.name}`, which is given too")
        if whole not in whole_values and not parts & (named | raw) and whole.name not in named:
            whole_values[whole] = None
    arguments = _split(export, call.arguments, whole_values, only_outputs=False)
    due = call.expected and _split(export, call.expected, whole_values, only_outputs=True)
    return PortCall(replace(call, arguments=arguments, expected=due), frozenset(raw), whole_values)


def _split(
    export: Export, values: Mapping[str, Any], wholes: Mapping[Whole, Any], only_outputs: bool
) -> dict[str, Any]:
    split = {}
    for name, value in values.items():
        whole = export.whole(name)
        if whole is None or whole not in wholes:
            split[export.carriers(name)[0].name] = value
            continue
        parts = [p for p in whole.parts if not only_outputs or export.argument(p.argument).way_out]
        if not parts:
            raise InputError(f"the model returned `{name}`, which is not an output of the device")
        try:
            split |= {p.argument: None if value is None else _taken(whole, p, value) for p in parts}
        except InputError as error:
            raise InputError(f"argument `{name}`: {error}") from None
    return split


def _taken(whole: Whole, part: Any, value: Any) -> Data:
    if isinstance(value, Stream):
        raise whole.refuse("it has several ports, so it takes no Stream")
    return whole.take(part, value)


def _meant_whole(export: Export, name: str, data: Data) -> Whole | None:
    """A reshaped array has one port, whose name it may share."""
    whole = export.whole(name)
    if whole is None or len(whole.parts) > 1:
        return whole
    is_all = whole.has_extents and data.size == whole.c_type.count
    if is_all and data.ndim:
        return whole
    if _looks_raw(export.carriers(name)[0], data):
        return None
    is_in_words = data.ndim == 2 and data.shape[1] == whole.parts[0].lanes
    return None if is_in_words and not whole.cuts and not whole.parts[0].spans else whole


def _is_real(argument: Argument) -> bool:
    return argument.declared is not None and any(s.is_real for s in argument.declared.scalars())


def _is_one(export: Export, name: str) -> bool:
    """Whether a word is one number, so that an integer could be either its value or its bits."""
    declared = export.argument(name).declared
    return declared is not None and not declared.shape and not declared.fields


def _looks_raw(argument: Argument, data: Data) -> bool:
    declared = argument.declared
    if declared is None or isinstance(data, fixed.Array):
        scalar = declared and declared.scalar
        return bool(declared) and not (scalar and scalar.is_real)
    kind, bits = data.dtype.kind, 8 * data.dtype.itemsize
    is_integer = kind in "biu" or (kind == "O" and all(isinstance(v, int) for v in data.flat))
    if declared.is_complex:
        return is_integer or data.dtype == np.float32 or kind == "V"
    if declared.is_opaque:
        return False
    if declared.fields:
        names = {field.name for field in declared.fields}
        word_bits = packed(declared, argument.packing).bits
        return kind != "V" or (set(data.dtype.names or ()) != names and bits == word_bits)
    scalar = declared.scalar
    assert scalar is not None
    if not declared.shape:
        is_bits = kind in "fcV" and bits == scalar.bits
        return is_integer if scalar.is_real else is_bits or _is_its_bytes(argument, scalar, data)
    if not data.ndim or kind == "V":
        return True
    way = argument.way_in or argument.way_out
    if not argument.memory_port and way and way.kind in ("pin", "register"):
        return False
    if data.size == math.prod(argument.shape or (0,)) and not argument.memory_port:
        return False
    is_wide = kind == "O" or bits >= packed(declared, argument.packing).bits
    return is_integer and (
        scalar.is_real or (is_wide and data.shape[1:][-1:] != declared.shape[-1:])
    )


def _is_its_bytes(argument: Argument, scalar: Element, data: Data) -> bool:
    """Whether an array of another type is, by its size, the very memory of a declared array."""
    size_bytes = math.prod(argument.shape or (0,)) * scalar.storage_bytes
    is_other = data.dtype.itemsize != scalar.storage_bytes and data.dtype != np.int64  # type: ignore[union-attr]
    return bool(argument.memory_port) and is_other and data.nbytes == size_bytes  # type: ignore[union-attr]


def element_for(
    argument: Argument, data: Data | None, is_raw: bool, packs: bool, is_memory: bool = False
) -> Element | None:
    """Return the C type of an argument's words, or None if the array's own type is to be used."""
    declared = argument.declared
    if declared is None:
        element = parse_element(argument.c_type) if argument.c_type else None
    elif is_raw:
        element = None
        if is_memory and isinstance(data, np.ndarray):
            _check_whole_words(declared, argument, data)
    elif declared.is_opaque:
        return _own_struct(declared, argument, data, is_memory)
    elif declared.shape or declared.fields:
        return packed(declared, argument.packing)
    else:
        element = _lenient(
            declared, data, is_word=packs and (not is_memory or "ap_" in declared.name)
        )
    if isinstance(data, fixed.Array):
        return element or parse_element(str(data.format))
    if element and element.is_container and packs and data is not None and data.ndim:
        narrower = data.dtype != object and 8 * data.dtype.itemsize < element.bits
        if narrower or data.dtype.kind in "fcV":
            return _in_slots(element, data) if is_memory else None
    return element


def _lenient(declared: CType, data: Data | None, is_word: bool) -> Element:
    """Vivado HLS's files do not always tell an integer's sign, so either fits."""
    element = declared.scalar
    assert element is not None
    if element.is_real or element.name == "bool":
        return element
    signed = element.signed
    if isinstance(data, np.ndarray) and data.dtype.kind in "iu":
        is_as_wide = data.dtype.itemsize == element.storage_bytes and data.dtype != np.int64
        signed = data.dtype.kind == "i" if is_as_wide else signed
    is_container = element.is_container or is_word
    return replace(element, signed=signed, either_sign=True, is_container=is_container)


def _in_slots(word: Element, data: Any) -> Element | None:
    """In memory a word takes a power of two of bytes, so rows that fill one need padding."""
    size, slot, item = (word.bits + 7) // 8, word.storage_bytes, data.dtype.itemsize
    if size == slot:
        return None
    if data.dtype.kind in "iuf" and data.ndim > 1 and data.shape[-1] * item == size:
        name = data.dtype.name + "_t" * (data.dtype.kind != "f")
        return packed(CType(name, shape=data.shape[-1:]), "natural")
    if data.dtype.names and item == size:
        fields = data.dtype.fields.values()
        formats, offsets = zip(*((each[0], each[1]) for each in fields), strict=True)
        spread: Any = {"names": data.dtype.names, "formats": formats, "offsets": offsets}
        return element_of(np.dtype(spread | {"itemsize": slot}))
    if (data.shape[-1] * item if data.ndim > 1 and not data.dtype.names else data.nbytes) % slot:
        raise InputError(
            f"each {word.name} has {size} bytes, and takes {slot} in memory. Pass one row of "
            f"{size} bytes for each, or Python integers"
        )
    return None


def _own_struct(
    declared: CType, argument: Argument, data: Data | None, is_memory: bool
) -> Element | None:
    """A report tells only a struct's size, so the fields of the array passed must fill that."""
    if not isinstance(data, np.ndarray):
        return None
    if not data.dtype.names:
        if is_memory:
            _check_whole_words(declared, argument, data)
        return None
    way = argument.way_in or argument.way_out
    assert way is not None
    bits = declared.size_bits if is_memory else way.bits
    candidates = (element_of(data.dtype), padded(data.dtype))
    if fitting := next((each for each in candidates if each.bits == bits), None):
        return fitting
    if not is_memory and bits % candidates[0].bits == 0:
        return None  # Several go in one word of a stream.
    sizes = " or ".join(dict.fromkeys(str(each.bits // 8) for each in candidates))
    raise InputError(
        f"each {declared.name} takes {bits / 8:g} bytes, but the array's fields take {sizes}, "
        "with or without C's padding. Give it the struct's fields, in their order"
    )


def _check_whole_words(declared: CType, argument: Argument, data: Any) -> None:
    if declared.scalar and not declared.shape:
        return
    size = declared.size_bits // 8 or packed(declared, argument.packing).storage_bytes
    if data.dtype != object and data.nbytes % size:
        layout = "" if declared.is_opaque else f": {dtype_of(declared)}"
        raise InputError(
            f"each {declared} takes {size} bytes with its padding{layout}. The array has "
            f"{data.nbytes} bytes, which is not a whole number of them"
        )
