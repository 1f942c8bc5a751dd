"""Matches each argument of the C++ with the ports of the export, or says why they do not fit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bittrue.errors import InputError
from bittrue.testbenches.cpp.slots import FieldPath, Slot
from bittrue.testbenches.cpp.values import Form, plain_form
from bittrue.testbenches.design.c_types import CType, packing_for, side_fields, without_fields
from bittrue.testbenches.design.elements import Element, parse_element
from bittrue.testbenches.design.export import RETURN, Argument, Export
from bittrue.testbenches.design.function import Function


@dataclass(frozen=True)
class Route:
    """How one slot gets into the device, and out of it."""

    #: The name that a call gives it.
    name: str
    form: Form
    #: Whether a call has a value for it. An array that the device fills has one too, as in C.
    is_passed: bool
    is_output: bool
    #: It is an array in a memory, which keeps what the device does not write.
    is_stored: bool
    #: The device takes or gives its entries one after another, and as many as it likes.
    is_streamed: bool
    #: Whether the device shows that it has not written the value.
    has_valid: bool
    is_in_dram: bool
    #: It is spread over several ports, or over the lanes of one.
    is_split: bool
    #: How many entries a pointer's port has room for, where a report or a pragma tells.
    depth: int | None

    @property
    def slot(self) -> Slot:
        return self.form.slot


class _MisfitError(Exception):
    pass


def routes_of(function: Function, slots: Sequence[Slot], export: Export) -> list[Route]:
    try:
        routes = [_route(slot, export) for slot in slots]
        used = {part.name for route in routes for part in export.carriers(route.name)}
        for argument in export.arguments:
            if argument.name not in used and (argument.way_in or argument.name == RETURN):
                raise _MisfitError(f"the export has `{argument.name}`, and the source does not")
    except _MisfitError as error:
        raise misfit(function, str(error)) from None
    return routes


def plain_route(slot: Slot, is_given: bool) -> Route:
    """Return the route of a slot when there is no export. What is not given is an output."""
    parameter = slot.parameter
    is_output = parameter.is_writable and not (slot.is_stream and is_given)
    return Route(
        slot.name,
        plain_form(slot),
        is_passed=is_given or not is_output,
        is_output=is_output,
        is_stored=is_given and not slot.is_stream,
        is_streamed=slot.is_stream or (parameter.extents is None and not is_given),
        has_valid=False,
        is_in_dram=False,
        is_split=False,
        depth=None,
    )


def misfit(function: Function, why: str) -> InputError:
    return InputError(
        f"the source at {function.place} does not fit the export: {why}. If it was changed after "
        "C synthesis, run that again. Otherwise state the right one, with --source or --cflags."
    )


def _route(slot: Slot, export: Export) -> Route:
    name, parameter = _name_in(export, slot), slot.parameter
    carriers, whole = export.carriers(name), export.whole(name)
    first = carriers[0]
    way = first.way_in or first.way_out
    assert way is not None
    port = export.interfaces.get(way.where) if way.kind == "stream" else None
    is_in_dram = export.is_pointer(first) is not False and parameter.is_pointer
    is_stored = is_in_dram or all((a.way_in or way).kind in ("ram", "window") for a in carriers)
    is_queue = port is not None and port.protocol != "ap_vld"
    is_streamed = is_queue and not whole and (parameter.is_pointer or parameter.is_stream)
    is_streamed &= port is not None and (
        port.protocol != "ap_hs" or parameter.count > 1 or slot.is_stream
    )
    has_input, has_output = (any(getattr(a, w) for a in carriers) for w in ("way_in", "way_out"))
    if slot.is_stream and has_input == has_output:
        raise _MisfitError(f"`{name}` is a stream in the source, but not in the export")
    if first.memory_port and not parameter.is_pointer and not parameter.is_writable:
        raise _MisfitError(f"`{name}` is a pointer in the export, but not in the source")
    pins = port.pins if port and port.protocol == "axis" else {}
    form = _form(slot, export, name, side_fields(parameter.c_type, pins))
    is_all_scalars = whole is not None and all(part.is_scalar for part in whole.parts)
    depth = first.shape[0] if first.shape and parameter.extents is None and not whole else None
    if not whole and way.depth and parameter.extents and not first.declared:
        _check_extent(name, parameter.count, way.depth, way.kind == "ram")
    return Route(
        name,
        replace(form, is_open=slot.is_stream or is_stored or is_streamed or bool(form.sides)),
        is_passed=has_input or (is_all_scalars and not slot.is_stream),
        is_output=(has_output or is_in_dram) and parameter.is_writable,
        is_stored=is_stored,
        is_streamed=is_streamed or slot.is_stream,
        has_valid=(way.kind == "stream" or way.valid is not None) and not export.runs_freely,
        is_in_dram=is_in_dram,
        is_split=whole is not None,
        depth=depth or (way.depth if way.kind == "ram" and not whole else None) or None,
    )


def _check_extent(name: str, declared: int, depth: int, is_exact: bool) -> None:
    if is_exact and declared != depth:
        raise _MisfitError(
            f"`{name}` has {declared:,} values in the source, and {depth:,} in the export"
        )


def _name_in(export: Export, slot: Slot) -> str:
    c_name = slot.parameter.name
    if slot.name == c_name and export.whole(c_name):
        return c_name
    own = [a for a in export.arguments if a.c_name == c_name]
    if slot.name != c_name:
        numbers = re.findall(r"\d+", slot.name.removeprefix(c_name))
        own = [a for a in own if re.findall(r"\d+", a.name.removeprefix(c_name)) == numbers]
    own = own or [a for a in export.arguments if slot.name in a.aliases]
    if len(own) == 1:
        return own[0].name
    if own:
        names = ", ".join(argument.name for argument in own[:4])
        raise _MisfitError(
            f"`{slot.name}` is {_declared(slot)}, which does not split into the ports {names}"
        )
    raise _MisfitError(f"the source has `{slot.name}`, and the export does not")


def _declared(slot: Slot) -> CType:
    return slot.parameter.c_type.array(*(() if slot.is_stream else slot.parameter.extents or ()))


def _form(slot: Slot, export: Export, name: str, side_names: dict[str, str]) -> Form:
    sides: dict[FieldPath, str] = {(field,): channel for field, channel in side_names.items()}
    own = [path for path in slot.scalars if path not in sides]
    whole, argument = export.whole(name), export.carriers(name)[0]
    known = whole.c_type if whole else argument.declared or _reported(argument)
    if known is None or known.is_opaque:
        return _untyped_form(slot, export, argument, own, sides)
    theirs = [path for path in known.paths() if known.at(path).scalar]
    targets = {
        path: target
        for target in theirs
        if (path := _source_of(target, own, len(theirs))) is not None
    }
    if len(targets) < len(theirs):
        raise _MisfitError(
            f"`{name}` is {slot.parameter.c_type} in the source, and {known} in the export"
        )
    for path, target in targets.items():
        ours, their = slot.scalars[path].element, known.at(target).scalar
        assert their is not None
        if not _is_alike(ours, their):
            label = ".".join((name, *path))
            hint = " (a `long` has 32 bits on Windows)" * ("long" in ours.name and their.bits == 32)
            raise _MisfitError(
                f"`{label}` is {ours.name} in the source, and {their.name} in the export{hint}"
            )
    return Form(slot, known, targets, sides)


def _reported(argument: Argument) -> CType | None:
    element = parse_element(argument.c_type or "")
    return CType(element.name) if element else None


def _source_of(target: FieldPath, own: Sequence[FieldPath], count: int) -> FieldPath | None:
    """The export leaves out a struct that only wraps another, or a beat's `data`."""
    if len(own) == count == 1:
        return own[0]
    exact = [path for path in own if path == target]
    found = exact or [path for path in own if target and path[-len(target) :] == target]
    return found[0] if len(found) == 1 else None


def _is_alike(ours: Element, theirs: Element) -> bool:
    if ours.name == "bool" or theirs.name == "bool":
        return {ours.bits, theirs.bits} <= {1, 8}
    points = [each.format.fraction_bits if each.format else 0 for each in (ours, theirs)]
    is_same_kind = (ours.layout is None) == (theirs.layout is None)
    return ours.bits == theirs.bits and points[0] == points[1] and is_same_kind


def _untyped_form(
    slot: Slot,
    export: Export,
    argument: Argument,
    own: Sequence[FieldPath],
    sides: dict[FieldPath, str],
) -> Form:
    """The source's type would have become the port's, had it fitted."""
    way = argument.way_in or argument.way_out
    assert way is not None
    word = without_fields(slot.parameter.c_type, [path[0] for path in sides])
    if len(own) > 1 or not packing_for(word, way.bits, rounds_up=True):
        raise _MisfitError(
            f"`{slot.name}` is {_declared(slot)}, which does not fill its {way.bits} bits"
        )
    return Form(slot, CType(slot.scalars[own[0]].element.name), {own[0]: ()}, sides, is_raw=True)
