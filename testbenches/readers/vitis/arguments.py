"""Joins the ways into and out of a device with the C function's parameters."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from bittrue.errors import InputError
from bittrue.testbenches.design.export import RETURN, Argument, Binding, Interface
from bittrue.testbenches.readers.vitis.port_facts import PortFacts
from bittrue.testbenches.readers.vitis.signature import Parameter


def join_arguments(
    ways_in: Mapping[str, Binding],
    ways_out: Mapping[str, Binding],
    interfaces: Mapping[str, Interface],
    parameters: Sequence[Parameter],
    stated_ports: Mapping[str, str],
    listed_names: Collection[str],
) -> tuple[Argument, ...]:
    """Return the arguments in the C function's order, then those that only the RTL shows.

    `listed_names` are those that some report gives to a parameter or a port of its own.
    """
    rest = _from_rtl(ways_in, ways_out, listed_names)
    memories = {name.lower(): name for name, port in interfaces.items() if port.protocol == "m_axi"}
    if unknown := [port for port in stated_ports.values() if port.lower() not in memories]:
        raise InputError(f"ports: {unknown[0]} is not one of {', '.join(memories.values())}")
    listed = {parameter.name for parameter in parameters}
    stated = (Parameter(name, None, frozenset([port])) for name, port in stated_ports.items())
    parameters = [*parameters, *(parameter for parameter in stated if parameter.name not in listed)]
    joined = []
    for parameter in parameters:
        ports = [memories[name.lower()] for name in parameter.rtl_names if name.lower() in memories]
        port = ports[0] if ports else None
        mine = [argument for argument in rest if argument.name == parameter.name]
        mine = mine or [a for a in rest if _rtl_names(a, interfaces) & parameter.rtl_names]
        mine = mine or [argument for argument in rest if parameter.name in argument.aliases]
        rest = [argument for argument in rest if argument not in mine]
        if port and not mine:
            mine = [_base_zero(parameter.name, port)]
        for argument in mine:
            # A partitioned array has several ports, which keep their RTL names.
            name = parameter.name if len(mine) == 1 else argument.name
            known = {"c_type": parameter.c_type, "c_name": parameter.c_type and parameter.name}
            joined.append(replace(argument, name=name, memory_port=port, **known))  # type: ignore[arg-type]
    scalars = (way for way in ways_in.values() if way.kind in ("register", "pin"))
    if not parameters and not any(way.bits >= 16 for way in scalars):
        joined += [_base_zero(port.removeprefix("m_axi_"), port) for port in memories.values()]
    return (*joined, *rest)


def with_pointers(
    arguments: Sequence[Argument],
    interfaces: Mapping[str, Interface],
    ports: Sequence[PortFacts],
    outlines: Sequence[Parameter],
) -> tuple[Argument, ...]:
    """Return the arguments with the pointers marked, as Vivado HLS tells them."""
    memories = {name.lower(): name for name, port in interfaces.items() if port.protocol == "m_axi"}
    told = [(p.name, None, port.lower()) for p in outlines for port in p.rtl_names]
    mapped = [
        (each.parameter, each.address_name, f"m_axi_{port.name}".lower())
        for port in ports
        if port.is_memory
        for each in port.slices
    ]
    joined = list(arguments)
    for name, register, port in dict.fromkeys(mapped or told):
        if port not in memories:
            continue
        mine = [a for a in joined if a.way_in and (a.rtl_name == register or name in a.aliases)]
        # An argument that is named after its port stands for the one pointer that uses the port.
        unnamed = (a for a in joined if a.memory_port == memories[port] and not a.c_name)
        mine = mine or [a for a in unnamed if a.way_in and a.way_in.kind == "base_zero"]
        if not mine and not any(a.memory_port == memories[port] and not a.c_name for a in joined):
            joined.append(replace(_base_zero(name, memories[port]), c_name=name))
        elif mine and not mine[0].c_type:
            names = {"c_name": name, "other_names": (name,), "memory_port": memories[port]}
            joined[joined.index(mine[0])] = replace(mine[0], **names)  # type: ignore[arg-type]
    return tuple(joined)


def _base_zero(name: str, port: str) -> Argument:
    return Argument(name, name, Binding("base_zero", port, 0), None, memory_port=port)


def _from_rtl(
    ways_in: Mapping[str, Binding], ways_out: Mapping[str, Binding], listed_names: Collection[str]
) -> list[Argument]:
    # An argument that is both read and written becomes `x_i` and `x_o`. An array never does, since
    # one port serves both ways.
    pairs = {
        stem
        for name in ways_in
        if name.endswith("_i") and f"{(stem := name[:-2])}_o" in ways_out
        if name not in ways_out and f"{stem}_o" not in ways_in and name not in listed_names
    }

    def merged(ways: Mapping[str, Binding], suffix: str) -> dict[str, Binding]:
        return {
            name[:-2] if name.endswith(suffix) and name[:-2] in pairs else name: way
            for name, way in ways.items()
        }

    inputs, outputs = merged(ways_in, "_i"), merged(ways_out, "_o")
    return [
        Argument(RETURN if name == "ap_return" else name, name, inputs.get(name), outputs.get(name))
        for name in inputs | outputs
    ]


def _rtl_names(argument: Argument, interfaces: Mapping[str, Interface]) -> set[str]:
    names = {argument.rtl_name}
    for way in (argument.way_in, argument.way_out):
        if way and way.kind == "pin":
            names.add(way.where)
        elif way and interfaces[way.where].protocol not in ("m_axi", "s_axilite"):
            names |= {pin.name for pin in interfaces[way.where].pins.values()}
    return names
