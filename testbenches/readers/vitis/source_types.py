"""Adds what the top's source declares to what the reports tell of its parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bittrue.testbenches.design.c_types import CType
from bittrue.testbenches.design.export import RETURN, Argument, Binding, Interface
from bittrue.testbenches.design.function import CParameter, Function
from bittrue.testbenches.design.packed import has_dtype
from bittrue.testbenches.readers.vitis.directives import Directive
from bittrue.testbenches.readers.vitis.signature import Parameter


def with_source_types(
    reported: Sequence[Parameter], function: Function, directives: Sequence[Directive]
) -> tuple[Parameter, ...]:
    """A type that a report spells out is kept, so that an edited source shows as a misfit."""
    known = {parameter.name: parameter for parameter in reported}
    declared = [*function.parameters]
    if function.result:
        declared.append(CParameter(RETURN, "", function.result, ()))
    for each in declared:
        names = (each.name, f"{each.name}_r", f"{each.name}_V")
        told = next((known.pop(name) for name in names if name in known), None)
        told = told or Parameter(each.name, None, frozenset())
        depths = (d.number("depth") for d in _interfaces(directives, each.name))
        depth = next(filter(None, depths), None)
        known[each.name] = replace(
            told,
            name=each.name,
            declared=_as_in_hardware(each.c_type),
            extents=None if each.is_stream else each.extents or told.extents,
            depth=(depth,) if depth and not each.is_stream else None,
            streams=each.count if each.is_stream else 0,
        )
    return tuple(known.values())


def with_source_pointers(
    arguments: Sequence[Argument],
    interfaces: Mapping[str, Interface],
    function: Function,
    directives: Sequence[Directive],
) -> tuple[Argument, ...]:
    """Mark the pointers of an export that has lost its reports."""
    ports = {name.lower(): name for name, port in interfaces.items() if port.protocol == "m_axi"}
    marked = list(arguments)
    if any(argument.memory_port and argument.c_name for argument in arguments):
        return tuple(marked)
    for parameter in function.parameters:
        stated = (d for d in _interfaces(directives, parameter.name) if _mode(d) == "m_axi")
        if not (directive := next(stated, None)):
            continue
        bundles = (directive.options.get("bundle", ""), "gmem", parameter.name)
        names = (f"m_axi_{bundle}{end}".lower() for bundle in bundles for end in ("", "_r", "_v"))
        if not (port := next((ports[name] for name in names if name in ports), None)):
            continue
        own = {parameter.name, f"{parameter.name}_offset"}
        unnamed = [a for a in marked if a.memory_port == port and not a.c_name]
        found = [a for a in marked if a.aliases & own and a.way_in] or unnamed
        base = Argument(parameter.name, parameter.name, Binding("base_zero", port, 0), None)
        base = found[0] if found else base
        marked = [argument for argument in marked if argument is not base]
        marked.append(replace(base, c_name=parameter.name, memory_port=port))
    return tuple(marked)


def _interfaces(directives: Sequence[Directive], name: str) -> list[Directive]:
    return [d for d in directives if d.kind == "interface" and d.variable == name]


def _mode(directive: Directive) -> str:
    return directive.options.get("mode", directive.options.get("type", "")).lower()


def _as_in_hardware(c_type: CType) -> CType:
    """The device has no bit-fields, and more room for an ap_int of over 64 bits."""
    if not c_type.fields:
        return replace(c_type, size_bits=0)
    if len(c_type.fields) == 1 and not has_dtype(c_type):  # It only wraps a wide word.
        return _as_in_hardware(c_type.fields[0].type).array(*c_type.shape)
    fields = tuple(replace(field, type=_as_in_hardware(field.type)) for field in c_type.fields)
    scalars = (part for part in map(c_type.at, c_type.paths()) if part.scalar)
    is_alike = all(part.size_bits == 8 * part.scalar.storage_bytes for part in scalars)  # type: ignore[union-attr]
    if is_alike and not c_type.name.startswith("hls::axis<"):
        return replace(c_type, fields=fields)
    return replace(c_type, fields=tuple(replace(f, offset_bits=None) for f in fields), size_bits=0)
