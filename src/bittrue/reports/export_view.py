"""What was read from an export, for people and as JSON."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from rich.console import Console

from bittrue.reports.terminal import table
from bittrue.testbenches.bench.guesses import shown_name
from bittrue.testbenches.design.export import CONTROL_PINS, Argument, Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.registry import Ports

_ROUTES_SHOWN = 4


def figures(export: Export) -> dict[str, Any]:
    document = dataclasses.asdict(export)
    del document["folder"]
    return document


def show(console: Console, export: Export) -> None:
    resets = (
        f"{name} (active {'high' if high else 'low'})" for name, high in export.resets.items()
    )
    where = {None: "free-running", CONTROL_PINS: "by pins"}.get(export.control_interface)
    facts = {
        "Top": export.top,
        "Read from": export.origin,
        "Files": f"{len(export.sources)} Verilog, {len(export.roms)} ROM",
        "Clock": ", ".join(export.clocks) or "none",
        "Reset": ", ".join(resets) or "none",
        "Control": f"{export.control}, {where or f'in {export.control_interface}'}",
    }
    for label, fact in facts.items():
        console.print(f"{label + ':':<11}{fact}")
    ports = Ports(export, Options())
    interfaces = table("", "interface", "protocol", "details", left=3)
    for interface in export.interfaces.values():
        details = ports.serving(interface).describe(interface)
        interfaces.add_row(interface.name, interface.protocol, details)
    arguments = table("", "argument", "C type", "direction", "carried by", left=4)
    for row in _argument_rows(ports):
        arguments.add_row(*row)
    console.print(interfaces, arguments, soft_wrap=False)
    if export.stand_ins:
        cores = table("", "floating-point core", "stand-in", "results", "latency", left=3)
        for core in export.stand_ins:
            results = "approximate" if core.is_approximate else "exact"
            cores.add_row(core.module, core.operation, results, str(core.latency_cycles))
        console.print(cores, soft_wrap=False)
    if any(argument.c_type is None for argument in export.arguments):
        console.print(
            "Where the C type is `?`, the value passed gives it, or state it with types=."
        )


def _argument_rows(ports: Ports) -> Iterator[tuple[str, str, str, str]]:
    export = ports.export
    owners = {part.argument: whole for whole in export.wholes for part in whole.parts}
    for argument in export.arguments:
        whole = owners.pop(argument.name, None)
        if whole is None and not any(argument in export.carriers(w.name) for w in export.wholes):
            name, c_type = shown_name(export, argument), _spelling(argument)
            yield name, c_type, _direction(ports, argument), _route(ports, argument)
        elif whole:
            parts = export.carriers(whole.name)
            owners = {name: other for name, other in owners.items() if other is not whole}
            routes = [_route(ports, part) for part in parts]
            if len(routes) > _ROUTES_SHOWN:
                routes = [routes[0], f"... {len(routes) - 2} more", routes[-1]]
            directions = {way for part in parts for way in _direction(ports, part).split(", ")}
            c_type = str(whole.c_type) + "[]" * (not whole.has_extents)
            c_type = f"stream of {c_type}" if whole.repeats else c_type
            yield whole.name, c_type, ", ".join(sorted(directions)), "\n".join(routes)


def _spelling(argument: Argument) -> str:
    c_type = argument.c_type or "?"
    if argument.shape and not c_type.endswith("]"):
        return c_type.removesuffix("*").rstrip() + "".join(f"[{size}]" for size in argument.shape)
    is_unmarked = (
        argument.memory_port and argument.c_type and "*" not in c_type and "&" not in c_type
    )
    return f"{c_type}*" if is_unmarked and not argument.shape else c_type


def _direction(ports: Ports, argument: Argument) -> str:
    if argument.memory_port:
        return "pointer"
    way_in, way_out = argument.way_in, argument.way_out
    directions = {
        "in": way_in and ports.carrying(way_in).is_read(way_in),
        "out": way_out and ports.carrying(way_out).is_written(way_out),
    }
    return ", ".join(name for name, is_used in directions.items() if is_used)


def _route(ports: Ports, argument: Argument) -> str:
    ways = filter(None, (argument.way_in, argument.way_out))
    routes = dict.fromkeys(ports.carrying(way).route(way) for way in ways)
    return "; ".join([*filter(None, [argument.memory_port]), *routes])
