"""Finds a design's processes, and the nets that tell what each is doing."""

import enum
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyslang import ast

from bittrue.testbenches.design.export import Export, Pin, Watch
from bittrue.testbenches.readers.verilog import instance_tree, is_adapter, own_instances, signals_of
from bittrue.testbenches.readers.vitis.schedule import Schedules, Span
from bittrue.testbenches.run.processes.loops import STATE, Loop, find_loops

_WAIT = re.compile(r"(\w+?)(?:_TDATA)?_blk_n(?:_(AR|R|AW|W|B))?")
_PROGRESS = re.compile(r"ap_(idle|ready|done_reg|enable_reg_pp\d+_it(er)?0|block_pp\w+_subdone)")
# The flag that a port waits for, with the process's own request. A FIFO's side is called `if`.
_HANDSHAKES = {"empty_n": "read", "full_n": "write", "TVALID": "TREADY", "TREADY": "TVALID"}
# The module with which bittrue's own designs count a process's cycles.
_COUNTER = "bt_activity"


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
        kind, port = _counted(own) if self.is_counter else self._bin(nets, own)
        at = own.get(STATE) if kind != Bin.IDLE and port != _CONTINUE else None
        return State(kind, port, own, tuple(loop for loop in self.loops if at in loop.states))

    def _bin(self, nets: Mapping[str, int], own: Mapping[str, int]) -> tuple[Bin, str | None]:
        if own.get("ap_idle"):
            return Bin.IDLE, None
        if own.get("ap_done_reg") and not own.get("ap_continue", 1):
            return Bin.BLOCKED, _CONTINUE
        moves = any(wait.request and nets[wait.request] and nets[wait.flag] for wait in self.waits)
        held = [] if moves else [wait for wait in self.waits if not nets[wait.flag]]
        if not held:
            return Bin.BUSY, None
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


def _counted(nets: Mapping[str, int]) -> tuple[Bin, str | None]:
    if not nets["running_i"]:
        return Bin.IDLE, None
    if nets["blocked_i"]:
        return Bin.BLOCKED, "output"
    return (Bin.BUSY, None) if nets["fed_i"] else (Bin.STARVED, "input")


def find_processes(export: Export) -> Process:
    """Return the top, which holds the others."""
    schedules = Schedules(export.home)
    with instance_tree(Path(export.folder), export.sources, export.top) as (top, _):
        return _process(top, export.top, "", schedules)


def watched(top: Process) -> list[Process]:
    """Return the processes that have something to tell. A dataflow top has its children's."""
    return [each for each in top.family() if each.nets and not (each is top and top.is_region)]


def _process(instance: Any, name: str, prefix: str, schedules: Schedules) -> Process:
    signals, ports = signals_of(instance), _ports(instance)
    process = Process(name, prefix, children=list(_below(instance, prefix, schedules)))
    has_machine = any(re.fullmatch(r"ap_CS_\w*fsm", signal) for signal in signals)
    process.is_region = bool(process.children) and not has_machine
    schedule = schedules.of(instance.definition.name)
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
        process.loops = find_loops(str(instance.definition.syntax), states, schedule)
    process.nets = {prefix + net: Pin(prefix + net, signals[net], False) for net in wanted}
    if not process.is_region:
        # A function waits on whatever holds up a function that it has called.
        waits = [*_stated_waits(signals, ports, prefix)]
        waits += [wait for child in process.children for wait in child.waits if not wait.request]
        process.waits = waits or list(_inferred_waits(ports, prefix))
    for net in (net for wait in process.waits for net in (wait.flag, wait.request) if net):
        process.nets[net] = Pin(net, 1, False)
    return process


def _below(parent: Any, prefix: str, schedules: Schedules) -> Iterator[Process]:
    for child in own_instances(parent):
        name, ports = prefix + child.name, _ports(child)
        has_control = ports.get("ap_start") and {"ap_done", "ap_idle"} <= ports.keys()
        if child.definition.name == _COUNTER:
            nets = (Pin(f"{name}.{net}", 1, False) for net in ("running_i", "fed_i", "blocked_i"))
            own = name.removesuffix("_activity")
            yield Process(own, f"{name}.", {net.name: net for net in nets}, is_counter=True)
        elif is_adapter(child.definition.name):
            continue
        elif has_control or any(_inferred_waits(ports, "")):
            yield _process(child, name, f"{name}.", schedules)
        else:
            yield from _below(child, f"{name}.", schedules)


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
        yield Wait(shown, Bin.STARVED if is_input else Bin.BLOCKED, prefix + net)


def _inferred_waits(ports: Mapping[str, bool], prefix: str) -> Iterator[Wait]:
    for flag, request in _HANDSHAKES.items():
        for port in (n.removesuffix(f"_{flag}") for n in ports if n.endswith(f"_{flag}")):
            if ports[f"{port}_{flag}"] and f"{port}_{request}" in ports and port != "start":
                kind = Bin.STARVED if flag in ("empty_n", "TVALID") else Bin.BLOCKED
                yield Wait(port, kind, f"{prefix}{port}_{flag}", f"{prefix}{port}_{request}")
