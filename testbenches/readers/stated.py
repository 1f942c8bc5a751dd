"""Applies what a user has stated to what was read from an export."""

from collections.abc import Mapping
from dataclasses import replace

from bittrue.errors import InputError
from bittrue.testbenches.design.c_types import CType, packing_for, parse_c_type
from bittrue.testbenches.design.elements import parse_element
from bittrue.testbenches.design.export import Argument, Export, Sampling
from bittrue.testbenches.design.options import Options


def with_stated(export: Export, options: Options) -> Export:
    for name in (*options.framing, *options.addresses):
        export.carriers(name)
    for name, to in export.by_name(options.same_buffer).items():
        if export.argument(to).name in export.by_name(options.same_buffer):
            raise InputError(f"same_buffer: `{name}` must point to a buffer's owner, not to `{to}`")
    for name in export.by_carrier(options.tolerance):
        argument = export.argument(name)
        if not argument.way_out and export.is_pointer(argument) is False:
            raise InputError(f"tolerance: `{name}` is not an output")
    export = _without_keep(export, options)
    if options.auto_restart:
        export = _restarting(export, options)
    if (options.warmup or options.flush) and not export.runs_freely:
        raise InputError(f"warmup and flush are for free-running devices; {export.top} is not one")
    export = with_latencies(export, options.ram_latency)
    types = export.by_carrier(options.types)
    stable = export.by_carrier(dict.fromkeys(options.stable))
    arguments = []
    for argument in export.arguments:
        if argument.name in types:
            argument = _with_type(export, argument, types[argument.name])
        arguments.append(replace(argument, is_stable=True) if argument.name in stable else argument)
    return replace(export, arguments=tuple(arguments), sampling=_sampling(export, options))


def _with_type(export: Export, argument: Argument, spelling: str) -> Argument:
    stated, way = parse_c_type(spelling), argument.way_in or argument.way_out
    element, known = parse_element(spelling), argument.declared
    assert way is not None
    if element and known and known.shape and known.scalar and known.scalar.bits == element.bits:
        # It names the type of each value in the word.
        return replace(argument, c_type=spelling, declared=CType(element.name, shape=known.shape))
    is_pointer = export.is_pointer(argument) is not False
    if stated and (stated.shape or stated.fields) and not (is_pointer and element):
        is_axi = way.kind in ("stream", "window") and export.interfaces[way.where].is_axi
        if packing := "natural" if is_pointer else packing_for(stated, way.bits, is_axi):
            return replace(argument, c_type=spelling, declared=stated, packing=packing)
        if not element:
            raise InputError(
                f"types: {stated} does not fill the {way.bits} bits of `{argument.name}`"
            )
    if not element:
        raise InputError(
            f"types: {spelling!r} for `{argument.name}` is not a C type that bittrue knows. "
            "Examples: 'int', 'uint8_t', 'float', 'ap_uint<12>', 'ap_fixed<16,6,AP_RND,AP_SAT>', "
            "'std::complex<float>', 'hls::vector<short,4>'"
        )
    return replace(argument, c_type=spelling, declared=None)


def with_latencies(export: Export, stated: Mapping[str, int]) -> Export:
    cycles = export.by_carrier(stated)
    arguments = (
        _with_latency(a, cycles[a.name]) if a.name in cycles else a for a in export.arguments
    )
    return replace(export, arguments=tuple(arguments))


def _with_latency(argument: Argument, cycles: int) -> Argument:
    if not argument.way_in or argument.way_in.kind != "ram":
        raise InputError(f"ram_latency: `{argument.name}` is not an ap_memory or bram port")
    way = replace(argument.way_in, latency_cycles=cycles)
    return replace(argument, way_in=way, way_out=way)


def _without_keep(export: Export, options: Options) -> Export:
    interfaces = dict(export.interfaces)
    for name in export.by_carrier(dict.fromkeys(options.undriven_keep)):
        way = export.argument(name).way_out
        if way is None or way.kind != "stream" or "TKEEP" not in export.interfaces[way.where].pins:
            raise InputError(f"undriven_keep: `{name}` is not an output stream with a TKEEP")
        stream = interfaces[way.where]
        pins = {role: pin for role, pin in stream.pins.items() if role not in ("TKEEP", "TSTRB")}
        interfaces[way.where] = replace(stream, pins=pins)
    return replace(export, interfaces=interfaces)


def _restarting(export: Export, options: Options) -> Export:
    """A device that restarts itself is, to its host, one that runs freely."""
    if export.runs_freely:
        raise InputError(f"auto_restart is for a device with ap_start, which {export.top} lacks")
    if options.check_registers or options.check_interrupt:
        raise InputError(
            "check_registers and check_interrupt need a device that falls idle between calls, "
            "which it never does with auto_restart"
        )
    if export.having("m_axi", "ap_memory", "bram") and not export.waits_for_input:
        raise InputError(
            f"with auto_restart, {export.top} would work on its arrays again and again, and "
            "nothing would tell when a call is over. It needs an input stream."
        )
    return replace(export, control="ap_ctrl_none")


def _sampling(export: Export, options: Options) -> Sampling | None:
    if not export.has_only_pins:
        if options.sample_latency is not None:
            raise InputError(
                f"sample_latency is for a free-running device whose inputs have no handshake; "
                f"{export.top} is not one"
            )
        return None
    if options.sample_latency is not None:
        return Sampling(1, options.sample_latency)
    if not export.clocks:
        return Sampling(1, 0)
    estimate = export.estimate
    if not estimate or not estimate.latency_cycles or not estimate.interval_cycles:
        return None
    (latency, longest), (interval, widest) = estimate.latency_cycles, estimate.interval_cycles
    # Only the end of the reset tells in which cycle of its interval a device is.
    is_in_step = widest <= 1 or (bool(export.resets) and not export.having("s_axilite"))
    if latency != longest or interval != widest or not is_in_step:
        return None
    return Sampling(max(interval, 1), latency)
