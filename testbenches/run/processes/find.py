"""Finds a design's processes, and the nets that tell what each is doing."""

import enum
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyslang import ast

from bittrue.testbenches.design.export import Export, Pin, Watch
from bittrue.testbenches.readers.verilog import (
    instance_tree,
    is_adapter,
    nets_by_port,
    own_instances,
    signals_of,
)
from bittrue.testbenches.readers.vitis.schedule import Schedules, Span
from bittrue.testbenches.run.fifos.find import fifos_below
from bittrue.testbenches.run.processes.loops import STATE, Loop, find_loops

_WAIT = re.compile(r"(\w+?)(?:_TDATA)?_blk_n(?:_(AR|R|AW|W|B))?")
_PROGRESS = re.compile(
    r"ap_(idle|ready|done_reg|enable_reg_pp\d+_iter0|reg_ppiten_pp\d+_it0|block_pp\w+_subdone)"
)
# The flag that a port waits for, with the process's own request. A FIFO's side is called `if`.
_HANDSHAKES = {"empty_n": "read", "full_n": "write", "TVALID": "TREADY", "TREADY": "TVALID"}
# The module with which bittrue's own designs count a process's cycles.
_COUNTER = "bt_activity"
_NEXT_STATE = "ap_NS_fsm"
#: What a pipeline waits on while a bus adapter holds data that has already arrived.
MEMORY = "a memory adapter"


class Bin(enum.IntEnum):
    BUSY = 0
    STARVED = 1
    BLOCKED = 2
    IDLE = 3


@dataclass(frozen=True)
class Wait:
    port: str
    kind: Bin
    #: The net that is low while the port holds the process up.
    flag: str
    #: Where the flag says only that the port could, the net with which the process uses the port.
    request: str | None = None
    #: It is a channel of a memory bus, so no other process is the cause.
    is_memory: bool = False


@dataclass(eq=False)
class Process:
    """A dataflow process, a sub-function, a dataflow region, or the top."""

    #: Its path below the top, or the top's own name.
    name: str
    #: What the names of its nets start with.
    prefix: str
    nets: dict[str, Pin] = field(default_factory=dict)
    waits: list[Wait] = field(default_factory=list)
    loops: tuple[Loop, ...] = ()
    #: For one call, in the HLS report.
    reported_cycles: Span | None = None
    children: list["Process"] = field(default_factory=list)
    #: Its children run side by side.
    is_region: bool = False
    is_counter: bool = False
    #: For each state that is a pipeline's stage, the net that is high while it stands still.
    stall_nets: dict[int, str] = field(default_factory=dict)

    @property
    def watch(self) -> Watch:
        return Watch(self.name, tuple(self.nets.values()))

    @property
    def is_inferred(self) -> bool:
        """Whether its waits are inferred from the flags at its ports."""
        return any(wait.request for wait in self.waits)

    def family(self) -> Iterator["Process"]:
        yield self
        for child in self.children:
            yield from child.family()

    def state(self, value: int) -> "State":
        nets = self.watch.split(value)
        own = {name.removeprefix(self.prefix): bits for name, bits in nets.items()}
        stalls = own.get(self.stall_nets.get(own.get(STATE, -1), ""))
        kind, port = _counted(own) if self.is_counter else self._bin(nets, own, stalls)
        at = own.get(STATE) if kind != Bin.IDLE and port != _CONTINUE else None
        is_held = kind != Bin.BUSY if stalls is None else bool(stalls)
        loops = tuple(loop for loop in self.loops if at in loop.states)
        return State(kind, port, own, loops, is_held)

    def _bin(
        self, nets: Mapping[str, int], own: Mapping[str, int], stalls: int | None
    ) -> tuple[Bin, str | None]:
        """`stalls` is None outside a pipeline's stages."""
        if own.get("ap_idle"):
            return Bin.IDLE, None
        if own.get("ap_done_reg") and not own.get(_CONTINUE, 1):
            return Bin.BLOCKED, _CONTINUE
        # The flags of a memory bus follow its pins, from which an adapter shields the function.
        # So they count only while the function stands still.
        moves = stalls == 0 or own.get(_NEXT_STATE) not in (None, own.get(STATE))
        moves |= any(wait.request and nets[wait.request] and nets[wait.flag] for wait in self.waits)
        held = [] if moves else [wait for wait in self.waits if not nets[wait.flag]]
        if not held:
            is_adapter_late = stalls and any(wait.is_memory for wait in self.waits)
            return (Bin.STARVED, MEMORY) if is_adapter_late and not moves else (Bin.BUSY, None)
        # What the process asks for comes first; and then a full output, which no input can cure.
        wait = max(held, key=lambda wait: (nets.get(wait.request or "", 0), wait.kind))
        return wait.kind, wait.port


# A finished process waits for this while the ping-pong buffer that it fills is still being read.
_CONTINUE = "ap_continue"


@dataclass(frozen=True)
class State:
    """What a process does in a cycle."""

    bin: Bin
    #: What it waits on.
    port: str | None
    #: The values of its own nets.
    nets: Mapping[str, int]
    #: Those that it is in, outermost first.
    loops: tuple[Loop, ...]
    #: It stands still. A pipeline also does that for a function that it has called.
    is_held: bool

    @property
    def at(self) -> int | None:
        """The state of its state machine."""
        return self.nets.get(STATE)


def _counted(nets: Mapping[str, int]) -> tuple[Bin, str | None]:
    if not nets["running_i"]:
        return Bin.IDLE, None
    if nets["blocked_i"]:
        return Bin.BLOCKED, "output"
    return (Bin.BUSY, None) if nets["fed_i"] else (Bin.STARVED, "input")


def find_processes(export: Export) -> Process:
    """Return the top, which holds the others."""
    with instance_tree(Path(export.folder), export.sources, export.top) as (top, manager):
        design = _Design(Schedules(export.home), _wired_waits(top, manager))
        return _process(top, export.top, "", design)


@dataclass(frozen=True)
class _Design:
    schedules: Schedules
    #: By instance, for those whose own ports and nets tell nothing.
    wired_waits: Mapping[str, Sequence[Wait]]


def _wired_waits(top: Any, manager: Any) -> dict[str, list[Wait]]:
    """Return what the FIFOs at an instance, and the top's streams, could hold it up by."""
    waits: dict[str, list[Wait]] = {}
    for fifo in fifos_below(top, manager):
        family, name = fifo.family, fifo.name.rpartition(".")[2]
        ends = (
            (fifo.consumer, Bin.STARVED, family.valid, family.read[0]),
            (fifo.producer, Bin.BLOCKED, family.room, family.write[0]),
        )
        for end, kind, flag, request in ends:
            if end and not family.is_ours and "[" not in fifo.name:
                wait = Wait(name, kind, f"{fifo.name}.{flag}", f"{fifo.name}.{request}")
                waits.setdefault(end, []).append(wait)
    streams = list(_inferred_waits(_ports(top), ""))
    for child in (child for child in own_instances(top) if child.name in waits):
        nets = {net for own in nets_by_port(child).values() for net in own}
        waits[child.name] += [wait for wait in streams if wait.flag in nets]
    return waits


def watched(top: Process) -> list[Process]:
    """Return the processes that have something to tell. A dataflow top has its children's."""
    return [each for each in top.family() if each.nets and not (each is top and top.is_region)]


def _process(instance: Any, name: str, prefix: str, design: _Design) -> Process:
    signals, ports = signals_of(instance), _ports(instance)
    process = Process(name, prefix, children=list(_below(instance, prefix, design)))
    has_machine = any(re.fullmatch(r"ap_CS_\w*fsm", signal) for signal in signals)
    process.is_region = bool(process.children) and not has_machine
    schedule = design.schedules.of(instance.definition.name)
    process.reported_cycles = schedule.latency_cycles
    wanted = [s for s in signals if _PROGRESS.fullmatch(s) and signals[s] == 1]
    wanted += [_CONTINUE] if "ap_done_reg" in wanted and ports.get(_CONTINUE) else []
    if STATE in signals:
        wanted.append(STATE)
        states = {
            parameter.name: int(parameter.value.value)
            for parameter in instance.body.parameters
            if parameter.name.startswith("ap_ST_")
        }
        stalls = {
            value: f"ap_block_{n.partition('fsm_')[2]}_subdone" for n, value in states.items()
        }
        process.stall_nets = {value: net for value, net in stalls.items() if net in wanted}
        process.loops = find_loops(str(instance.definition.syntax), states, schedule)
    process.nets = {prefix + net: Pin(prefix + net, signals[net], False) for net in wanted}
    if not process.is_region:
        # A function waits on whatever holds up a function that it has called.
        waits = [*_stated_waits(signals, ports, prefix)]
        waits += [wait for child in process.children for wait in child.waits if not wait.request]
        waits = waits or list(_inferred_waits(ports, prefix))
        process.waits = waits or list(design.wired_waits.get(name, ()))
    if _NEXT_STATE in signals and any(wait.is_memory for wait in process.waits):
        process.nets[prefix + _NEXT_STATE] = Pin(prefix + _NEXT_STATE, signals[_NEXT_STATE], False)
    for net in (net for wait in process.waits for net in (wait.flag, wait.request) if net):
        process.nets[net] = Pin(net, 1, False)
    return process


def _below(parent: Any, prefix: str, design: _Design) -> Iterator[Process]:
    for child in own_instances(parent):
        name, ports = prefix + child.name, _ports(child)
        has_control = ports.get("ap_start") and {"ap_done", "ap_idle"} <= ports.keys()
        if child.definition.name == _COUNTER:
            nets = (Pin(f"{name}.{net}", 1, False) for net in ("running_i", "fed_i", "blocked_i"))
            own = name.removesuffix("_activity")
            yield Process(own, f"{name}.", {net.name: net for net in nets}, is_counter=True)
        elif is_adapter(child.definition.name):
            continue
        elif has_control or name in design.wired_waits or any(_inferred_waits(ports, "")):
            yield _process(child, name, f"{name}.", design)
        else:
            yield from _below(child, f"{name}.", design)


def _ports(instance: Any) -> dict[str, bool]:
    """Return whether each port is an input."""
    plain = (port for port in instance.body.portList if isinstance(port, ast.PortSymbol))
    return {port.name: port.direction == ast.ArgumentDirection.In for port in plain}


def _stated_waits(
    signals: Sequence[str] | Mapping[str, int], ports: Mapping[str, bool], prefix: str
) -> Iterator[Wait]:
    """The tool gives each port that can hold a function up a net that is low while it does."""
    for net in signals:
        if not (found := _WAIT.fullmatch(net)) or net.startswith("ap_"):
            continue
        port, channel = found.groups()
        names = (f"{port}_{role}" for role in ("TDATA", "dout", "din"))
        is_input = next((ports[name] for name in (*names, port) if name in ports), True)
        is_input = channel in ("AR", "R") if channel else is_input
        shown = f"{port} ({channel})" if channel else port
        yield Wait(
            shown, Bin.STARVED if is_input else Bin.BLOCKED, prefix + net, None, bool(channel)
        )


def _inferred_waits(ports: Mapping[str, bool], prefix: str) -> Iterator[Wait]:
    for flag, request in _HANDSHAKES.items():
        for port in (n.removesuffix(f"_{flag}") for n in ports if n.endswith(f"_{flag}")):
            if ports[f"{port}_{flag}"] and f"{port}_{request}" in ports and port != "start":
                kind = Bin.STARVED if flag in ("empty_n", "TVALID") else Bin.BLOCKED
                yield Wait(port, kind, f"{prefix}{port}_{flag}", f"{prefix}{port}_{request}")
