"""What was read from an export."""

import difflib
import keyword
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

from bittrue.errors import InputError
from bittrue.testbenches.design.c_types import CType, Field, Packing
from bittrue.testbenches.design.wholes import Cut, Part, Whole

STREAMS = ("axis", "ap_fifo", "ap_hs", "ap_vld")
RETURN = "return"
#: The name of the interface that holds ap_start, ap_done and the other block-level pins.
CONTROL_PINS = "ap_ctrl"
#: The two ways in which an old m_axi adapter of the vendor's breaks AXI.
HANGS_ON_EARLY_DATA = "can hang if write data is taken before its address"
WAITS_FOR_AWREADY = "waits for AWREADY before it raises WVALID"

_T = TypeVar("_T")


@dataclass(frozen=True)
class Pin:
    name: str
    bits: int
    is_input: bool

    @cached_property
    def bytes(self) -> int:
        return (self.bits + 7) // 8


@dataclass(frozen=True)
class Interface:
    """Pins that one bus model serves, by role. Every stream uses AXI-Stream's role names."""

    name: str
    #: The HLS name, such as `m_axi` or `ap_fifo`. A module in ports/ serves each.
    protocol: str
    pins: Mapping[str, Pin]

    @property
    def is_axi(self) -> bool:
        return self.protocol in ("m_axi", "s_axilite", "axis")

    @cached_property
    def has_handshake(self) -> bool:
        return any(role.endswith("READY") for role in self.pins)

    @property
    def is_source(self) -> bool:
        """Whether this is a stream into the device."""
        return self.protocol in STREAMS and self.pins["TDATA"].is_input

    @cached_property
    def data(self) -> Pin:
        roles = ("TDATA", "RDATA", "WDATA", "q0", "d0", "q1", "d1")
        known = next((self.pins[role] for role in roles if role in self.pins), None)
        return known or max(self.pins.values(), key=lambda pin: pin.bits)

    @property
    def address_widths(self) -> list[int]:
        """Of an AXI port's address channels, in bits."""
        return [pin.bits for role, pin in self.pins.items() if role.endswith("ADDR")]


@dataclass(frozen=True)
class Binding:
    """One way in which a value enters or leaves the device.

    The kinds are `register`, `pin`, `stream`, `ram` and two more. A `window` is an array inside an
    AXI-Lite bundle. `base_zero` is a pointer with no address register, whose data starts at address
    0 of its port.
    """

    kind: str
    #: The interface, or for a `pin` the pin.
    where: str
    bits: int
    offset: int = 0
    #: Words in a `window`, or in a `ram` if a report tells.
    depth: int = 0
    #: The register whose bit 0 marks the value as valid.
    valid: int | None = None
    #: A `window` that answers the host's writes, and drops them.
    is_read_only: bool = False
    #: The cycles from a RAM's address to its data.
    latency_cycles: int = 1

    @cached_property
    def word_offsets(self) -> range:
        """Of a `register`."""
        return range(self.offset, self.offset + (self.bits + 7) // 8, 4)


@dataclass(frozen=True)
class Argument:
    name: str
    rtl_name: str
    way_in: Binding | None
    way_out: Binding | None
    c_type: str | None = None
    #: The m_axi port that a pointer's data crosses. None for other arguments, and where the
    #: export does not tell; then an array passed for a register or a pin makes it a pointer.
    memory_port: str | None = None
    #: The device may read it at any time up to ap_done, as it does an ap_stable input.
    is_stable: bool = False
    #: The C parameter that it carries, or a part of.
    c_name: str | None = None
    #: What one word holds, where that is more than `c_type` says to `parse_element`. A call may
    #: still give such an argument as raw words; calls/c_values.py tells the two apart.
    declared: CType | None = None
    packing: Packing = "natural"
    #: The extents of the C array, or the `depth` of a pointer, where known.
    shape: tuple[int, ...] | None = None
    #: `in`, `out` or `inout`, where a report tells.
    direction: str | None = None
    #: Other names that it answers to.
    other_names: tuple[str, ...] = ()

    @cached_property
    def aliases(self) -> set[str]:
        """The tool renames `in` to `in_r` or `in_V`. Python cannot spell `in`, so `in_` works."""
        names = {self.name, self.rtl_name, re.sub(r"(_V_data_V|_V_V|_V|_r)$", "", self.rtl_name)}
        names.update(self.other_names)
        return names | {f"{name}_" for name in names if keyword.iskeyword(name)}


@dataclass(frozen=True)
class StandIn:
    """A vendor's floating-point core, for which bittrue has written the Verilog."""

    module: str
    operation: str
    latency_cycles: int
    #: The vendor does not specify the last bits of its results.
    is_approximate: bool

    @property
    def source(self) -> str:
        return f"bittrue_stand_in_{self.module}.sv"


@dataclass(frozen=True)
class Estimate:
    """The HLS report's figures for the top, as least and most. None where it gives no number."""

    latency_cycles: tuple[int, int] | None
    interval_cycles: tuple[int, int] | None


@dataclass(frozen=True)
class Watch:
    """Nets inside the device, which a build of its own brings out as one more output."""

    name: str
    #: Each is named by its path below the top. The first lies in the lowest bits.
    nets: tuple[Pin, ...]

    @property
    def pin(self) -> Pin:
        return Pin(f"watch {self.name}", sum(net.bits for net in self.nets), is_input=False)

    def split(self, value: int) -> dict[str, int]:
        """Return the value of each net."""
        values = {}
        for net in self.nets:
            value, values[net.name] = divmod(value, 1 << net.bits)
        return values


@dataclass(frozen=True)
class Sampling:
    """The timing of a device that has no handshake at all."""

    #: From one sample to the next, and from a sample to its result.
    interval_cycles: int
    latency_cycles: int


@dataclass(frozen=True, eq=False)
class Export:
    """RTL, and what was read from it."""

    #: Where it was read from, for messages.
    origin: str
    #: A private copy of the sources and ROM files, named after its content.
    folder: str
    sources: tuple[str, ...]
    roms: tuple[str, ...]
    top: str
    pins: tuple[Pin, ...]
    clocks: tuple[str, ...]
    #: Whether each reset is active high.
    resets: Mapping[str, bool]
    #: Inputs that are held at 1.
    tied_high: tuple[str, ...]
    interfaces: Mapping[str, Interface]
    control: Literal["ap_ctrl_hs", "ap_ctrl_chain", "ap_ctrl_none"]
    #: The interface that starts a call: an AXI-Lite bundle, or `CONTROL_PINS`. With `auto_restart`
    #: it is used once, and `control` is `ap_ctrl_none`.
    control_interface: str | None
    arguments: tuple[Argument, ...]
    #: Whether a report told which arguments are pointers.
    knows_pointers: bool
    #: The bits of an AXI-Lite control register that its address comment lists, with their access.
    control_bits: Mapping[str, str] = field(default_factory=dict)
    #: The bits of its interrupt enable register, and whether a read clears the status register.
    interrupt_sources: int = 0b11
    read_clears_interrupt: bool = False
    #: By m_axi port.
    deviations: Mapping[str, str] = field(default_factory=dict)
    #: The top's own ap_start and ap_done nets, if a register starts it. They time a call exactly.
    probes: tuple[Pin, ...] = ()
    estimate: Estimate | None = None
    #: `pipeline`, `dataflow` or `others`, if an HLS tool wrote the top.
    architecture: str | None = None
    #: Set if arrays can be passed for its pins, one sample at a time.
    sampling: Sampling | None = None
    #: The C arguments that are spread over several of `arguments`, or over the lanes of one.
    wholes: tuple[Whole, ...] = ()
    stand_ins: tuple[StandIn, ...] = ()
    #: The clock that it was synthesised for, if it tells.
    clock_mhz: float | None = None
    #: The HLS tool that wrote it, and the solution's folder if that is on disk.
    tool: str | None = None
    home: str | None = None
    watches: tuple[Watch, ...] = ()

    @cached_property
    def signals(self) -> tuple[Pin, ...]:
        """All that a native build lets the bus models see."""
        return (*self.pins, *self.probes, *(watch.pin for watch in self.watches))

    @cached_property
    def rtl_hash(self) -> str:
        return Path(self.folder).name

    def having(self, *protocols: str) -> list[Interface]:
        return [port for port in self.interfaces.values() if port.protocol in protocols]

    @property
    def runs_freely(self) -> bool:
        return self.control == "ap_ctrl_none"

    @property
    def is_started_by_pin(self) -> bool:
        return self.control_interface == CONTROL_PINS and not self.runs_freely

    @property
    def is_generated(self) -> bool:
        """Whether an HLS tool wrote the top."""
        return self.architecture is not None

    @property
    def may_stay_busy(self) -> bool:
        """Whether ap_idle may stay low after the last call.

        The tool never takes a loop with `rewind` back to its idle state, and may start the later
        processes of a dataflow region for good. Not every version's files show that it has.
        """
        return self.is_generated

    @cached_property
    def has_only_pins(self) -> bool:
        """Whether it runs freely, and nothing but the clock tells it that an input has come."""
        others = (port for port in self.interfaces.values() if port.protocol != "s_axilite")
        flags_only = all(port.protocol == "ap_vld" and not port.is_source for port in others)
        return self.runs_freely and flags_only and not self.waits_for_input

    @property
    def waits_for_input(self) -> bool:
        """Whether some input has a handshake, so that the device works once for each value."""
        ways = (argument.way_in for argument in self.arguments if argument.way_in)
        return any(way.kind == "stream" or way.valid is not None for way in ways)

    @property
    def longest_pass_cycles(self) -> int | None:
        """The longest that a free-running device takes from its inputs to its outputs, if known."""
        latency = self.estimate and self.estimate.latency_cycles
        return latency[1] + 1 if latency else None

    def by_name(self, values: Mapping[str, _T]) -> dict[str, _T]:
        """Return `values` under the arguments' own names instead of their aliases."""
        named = {self.own_name(name): value for name, value in values.items()}
        if len(named) < len(values):
            raise InputError(f"one argument is given under two names among {', '.join(values)}")
        return named

    def own_name(self, name: str) -> str:
        """Return the name of the argument, or of the whole, that answers to `name`."""
        if name in self._by_own_name:
            return name
        whole = self.whole(name)
        return whole.name if whole else self.argument(name).name

    def answers_to(self, own_name: str, name: str) -> bool:
        whole = self.whole(own_name)
        return self.whole(name) is whole if whole else name in self.argument(own_name).aliases

    def whole(self, name: str) -> Whole | None:
        return self._wholes.get(name)

    @cached_property
    def _wholes(self) -> dict[str, Whole]:
        named = {whole.name: whole for whole in self.wholes}
        return named | {f"{name}_": named[name] for name in named if keyword.iskeyword(name)}

    def carriers(self, name: str) -> list[Argument]:
        """Return the argument with this name, or the parts of a whole."""
        whole = self.whole(name)
        names = [part.argument for part in whole.parts] if whole else [name]
        return [self.argument(each) for each in names]

    def by_carrier(self, values: Mapping[str, _T]) -> dict[str, _T]:
        """As `by_name`, for an option: what is stated of a whole holds for each of its parts."""
        named = sorted(self.by_name(values).items(), key=lambda item: not self.whole(item[0]))
        return {part.name: value for name, value in named for part in self.carriers(name)}

    @cached_property
    def has_declared_types(self) -> bool:
        return any(argument.declared for argument in self.arguments)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What every report must say of the design."""
        rough = dict.fromkeys(core.operation for core in self.stand_ins if core.is_approximate)
        if not rough:
            return ()
        return (
            f"the stand-ins for {', '.join(rough)} are approximate: the vendor does not specify "
            "their last bits, so a board may differ there",
        )

    def is_pointer(self, argument: Argument) -> bool | None:
        """None if the export does not tell, and the argument could hold an address."""
        if self.knows_pointers or argument.memory_port:
            return argument.memory_port is not None
        way = argument.way_in
        holds_address = way is not None and way.kind in ("register", "pin") and way.bits >= 16
        return None if holds_address and self.having("m_axi") else False

    @cached_property
    def _by_own_name(self) -> dict[str, Argument]:
        names = Counter(argument.name for argument in self.arguments)
        return {argument.name: argument for argument in self.arguments if names[argument.name] == 1}

    def argument(self, name: str) -> Argument:
        if name in self._by_own_name:
            return self._by_own_name[name]
        found = [argument for argument in self.arguments if name in argument.aliases]
        if len(found) == 1:
            return found[0]
        parts = {part.argument: whole.name for whole in self.wholes for part in whole.parts}
        names = list(dict.fromkeys(parts.get(a.name, a.name) for a in self.arguments))
        close = difflib.get_close_matches(str(name), [*names, *parts], n=1)
        hint = f" Did you mean `{close[0]}`?" if close else ""
        if not close and self.having("m_axi") and not self.knows_pointers:
            hint = " A pointer without an address register is stated with ports=."
        raise InputError(
            f"{self.top} has no argument `{name}`; it has {', '.join(names) or 'none'}.{hint}"
        )


#: All that an `Export` is made of, for whoever decodes one.
RECORDS = (
    *(Export, Pin, Interface, Binding, Argument, Estimate, Sampling, StandIn, Watch),
    *(CType, Field, Whole, Part, Cut),
)
