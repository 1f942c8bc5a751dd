"""What the RTL and the reports of an export tell of its design."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bittrue.errors import InputError
from bittrue.testbenches.design.export import CONTROL_PINS, Argument, Export, Pin
from bittrue.testbenches.design.function import Function
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.design.wholes import Whole
from bittrue.testbenches.readers.interfaces import GroupedPins
from bittrue.testbenches.readers.locate import Files
from bittrue.testbenches.readers.private_copy import PrivateCopy
from bittrue.testbenches.readers.sources import loaded_roms, with_own_names
from bittrue.testbenches.readers.verilog import Design
from bittrue.testbenches.readers.vitis import estimate
from bittrue.testbenches.readers.vitis.adapters import adapter_deviations
from bittrue.testbenches.readers.vitis.address_map import RegisterMap, read_maps
from bittrue.testbenches.readers.vitis.arguments import join_arguments, with_pointers
from bittrue.testbenches.readers.vitis.c_arguments import Facts, with_c_types
from bittrue.testbenches.readers.vitis.directives import parse_pragma, read_directives
from bittrue.testbenches.readers.vitis.port_facts import read_pin_types, read_port_facts
from bittrue.testbenches.readers.vitis.signature import Signature, read_signature
from bittrue.testbenches.readers.vitis.source_types import with_source_pointers, with_source_types

_PROBES = ("ap_start", "ap_done")


def describe(files: Files, options: Options, function: Function | None) -> tuple[Export, bool]:
    """Return the design, and whether these files alone decide it."""
    try:
        return _read(files, options, function)
    except InputError as error:
        raise InputError(f"{files.origin}: {with_own_names(str(error), files)}") from None


def _read(files: Files, options: Options, function: Function | None) -> tuple[Export, bool]:
    signature = read_signature(files.reports)
    copy = PrivateCopy(files, options, signature.top)
    design = copy.design
    texts = [copy.verilog[name] for name in design.sources]
    roms = loaded_roms(texts, files.roms)

    ports = GroupedPins(design.pins, options.clocks, options.reset)
    if not ports.clocks and any(re.search(r"\bposedge\b", text) for text in texts):
        raise InputError(f"the clock of {design.top} was not found; name it with clock=")
    control_map = _add_registers(ports, design, texts, files, options)
    control: str | None = control_map.bundle or None
    control_bits, chained = control_map.control_bits, "ap_continue" in control_map.control_bits
    if pins := ports.interfaces.get(CONTROL_PINS):
        control, control_bits, chained = pins.name, {}, "continue" in pins.pins
    has_probes = bool(control_bits) and design.nets.issuperset(_PROBES)

    # The reports describe the tool's own top, and not a module above or below it.
    marked = [Path(name).stem for name in files.tops] or [design.top]
    is_described = design.top == signature.top if signature.top else design.top in marked
    reports = {**files.reports, **files.top_reports}
    if signature.top not in (None, design.top):
        signature = Signature()
    arguments, wholes = _arguments(
        design.top, ports, signature, reports if is_described else {}, options, function
    )
    stable = estimate.stable_pins(design.top, reports)
    export = Export(
        origin=files.origin,
        folder=str(copy.folder),
        sources=design.sources,
        roms=roms,
        top=design.top,
        pins=design.pins,
        clocks=ports.clocks,
        resets=ports.resets,
        tied_high=tuple(ports.tied_high),
        interfaces=ports.interfaces,
        control="ap_ctrl_chain" if chained else "ap_ctrl_hs" if control else "ap_ctrl_none",
        control_interface=control,
        arguments=tuple(_marked(argument, stable) for argument in arguments),
        knows_pointers=any(argument.memory_port and argument.c_name for argument in arguments),
        control_bits=control_bits,
        interrupt_sources=control_map.interrupt_sources or Export.interrupt_sources,
        read_clears_interrupt=control_map.read_clears_interrupt,
        deviations=adapter_deviations(texts),
        probes=tuple(Pin(name, 1, is_input=False) for name in _PROBES if has_probes),
        estimate=estimate.read_estimate(design.top, texts, reports),
        architecture=estimate.read_architecture(design.top, texts, design.nets),
        wholes=wholes,
        stand_ins=copy.stand_ins,
        clock_mhz=estimate.read_clock_mhz(design.top, texts, reports),
        tool=estimate.read_tool(texts),
        home=str(files.home) if files.home and is_described else None,
    )
    return export, not design.outsiders


def _add_registers(
    ports: GroupedPins, design: Design, texts: list[str], files: Files, options: Options
) -> RegisterMap:
    """Add the ways through each AXI-Lite bundle, and return the map that has ap_start."""
    lite = {name: port for name, port in ports.interfaces.items() if port.protocol == "s_axilite"}
    bundles = {name: max(port.address_widths) for name, port in lite.items()}
    receivers = {
        name: design.receivers.get(port.pins["AWADDR"].name, ()) if "AWADDR" in port.pins else ()
        for name, port in lite.items()
    }
    headers = [text for name, text in files.reports.items() if name.lower().endswith(".h")]
    maps = read_maps(bundles, texts, headers, options.registers, receivers)
    for each in maps:
        for ways, own in ((ports.ways_in, each.ways_in), (ports.ways_out, each.ways_out)):
            # Two exports under one top may use the same name.
            prefix = each.bundle.removeprefix("s_axi_")
            ways |= {f"{prefix}_{name}" if name in ways else name: way for name, way in own.items()}
    starting = [each for each in maps if "ap_start" in each.control_bits]
    if len(starting) > 1 and all(each.control_bits["ap_start"] for each in starting):
        raise InputError(
            f"{' and '.join(each.bundle for each in starting)} each have an ap_start, but a call "
            "starts only one block. Have your top start the others."
        )
    return starting[-1] if starting else RegisterMap("")


def _arguments(
    top: str,
    ports: GroupedPins,
    signature: Signature,
    reports: Mapping[str, str],
    options: Options,
    function: Function | None,
) -> tuple[tuple[Argument, ...], tuple[Whole, ...]]:
    parameters = signature.parameters or signature.outlines
    port_facts = read_port_facts(reports)
    listed = {each.name for each in parameters} | {each.name for each in port_facts}
    listed |= estimate.listed_objects(top, reports)
    listed |= {each.name for each in function.parameters} if function else set()
    arguments = join_arguments(
        ports.ways_in, ports.ways_out, ports.interfaces, signature.parameters, options.ports, listed
    )
    if not signature.parameters:
        arguments = with_pointers(arguments, ports.interfaces, port_facts, signature.outlines)
    directives = read_directives(reports, filter(None, (top, signature.function)))
    if function:
        directives += [parse_pragma(text) for text in function.pragmas]
        parameters = with_source_types(parameters, function, directives)
        arguments = with_source_pointers(arguments, ports.interfaces, function, directives)
    facts = Facts(ports.interfaces, parameters, port_facts, read_pin_types(reports), directives)
    return with_c_types(arguments, facts)


def _marked(argument: Argument, stable_pins: set[str]) -> Argument:
    is_stable = argument.way_in is not None and argument.way_in.where in stable_pins
    return replace(argument, is_stable=is_stable)
