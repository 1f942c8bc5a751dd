"""Finds a design's FIFOs by their ports, and the processes at their two ends."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyslang import ast

from bittrue.testbenches.design.export import Export, Pin
from bittrue.testbenches.readers.verilog import (
    instance_tree,
    instances,
    is_adapter,
    names_in,
    nets_by_port,
)

_log = logging.getLogger(__name__)

MAX_DEPTH = 1 << 20
# Ping-pong buffers also make processes wait.
_BUFFER_PORTS = {"i_full_n", "t_empty_n"}


@dataclass(frozen=True)
class Family:
    """A kind of FIFO module, by its ports."""

    clock: str
    reset: str
    write: tuple[str, ...]
    room: str
    data_in: str
    read: tuple[str, ...]
    valid: str
    data_out: str
    #: Its depths must be powers of two, and it holds one word more.
    is_ours: bool = False

    @property
    def ports(self) -> set[str]:
        sides = (*self.write, self.room, self.data_in, *self.read, self.valid, self.data_out)
        return {self.clock, self.reset, *sides}


_FAMILIES = (
    Family(
        "clk", "reset", ("if_write", "if_write_ce"), "if_full_n", "if_din",
        ("if_read", "if_read_ce"), "if_empty_n", "if_dout",
    ),
    Family(
        "clk_i", "rst_i", ("in_valid_i",), "in_ready_o", "in_data_i",
        ("out_ready_i",), "out_valid_o", "out_data_o", is_ours=True,
    ),
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Fifo:
    #: Its path below the top.
    name: str
    family: Family
    module: str
    parameters: Mapping[str, str]
    pins: tuple[Pin, ...]
    depth: int
    #: A word takes two clocks to pass, through RAM, instead of one.
    is_registered: bool
    #: Processes, or ports of the top. None if the wiring does not show it.
    producer: str | None
    consumer: str | None
    #: Nothing but FIFOs was seen to join the processes beside it.
    is_plain: bool
    #: The file and bytes where its instantiation names the module and the parameters.
    file: str
    span: tuple[int, int]

    @property
    def width_bits(self) -> int:
        return next(pin.bits for pin in self.pins if pin.name == self.family.data_in)

    @property
    def scope(self) -> str:
        return self.name.rpartition(".")[0]

    def depths(self, most: int) -> Sequence[int]:
        """Return the depths that it can have, up to the first that reaches `most`."""
        if self.family.is_ours:
            return [1 << bits for bits in range(1, max(most - 1, 1).bit_length() + 1)]
        return range(min(self.depth, 2), max(most, min(self.depth, 2)) + 1)


def find_fifos(export: Export) -> tuple[Fifo, ...]:
    with instance_tree(Path(export.folder), export.sources, export.top) as (top, manager):
        found = list(fifos_below(top, manager))
    sites = [(fifo.file, fifo.span) for fifo in found]
    if shared := [
        fifo.name for fifo, site in zip(found, sites, strict=True) if sites.count(site) > 1
    ]:
        _log.warning(
            "%s and %d more FIFOs share one instantiation, and are left out",
            shared[0],
            len(shared) - 1,
        )
    return tuple(fifo for fifo in found if fifo.name not in shared)


def fifos_below(parent: Any, manager: Any, is_top: bool = True) -> Iterator[Fifo]:
    children = [
        i for i in instances(parent.body, nested=False) if isinstance(i, ast.InstanceSymbol)
    ]
    wiring = _Wiring(parent, [child for child in children if not _family(child)], is_top)
    for child in children:
        if family := _family(child):
            statement = child.syntax.parent
            start, end = statement.type.location, child.syntax.sourceRange.start
            if len(statement.instances) != 1 or not manager.isFileLoc(start):
                _log.warning("%s is not instantiated on its own, and is left out", child.name)
                continue
            nets, parameters = (
                nets_by_port(child),
                [p for p in child.body.parameters if not p.isLocalParam],
            )
            parts = (part.definition.name for part in instances(child.body))
            yield Fifo(
                name=_path(child),
                family=family,
                module=child.definition.name,
                parameters={p.name: str(p.value) for p in parameters},
                pins=tuple(Pin(p.name, p.type.bitWidth, _is_input(p)) for p in child.body.portList),
                depth=next(int(p.value.value) for p in parameters if p.name == "DEPTH"),
                is_registered=any(part.endswith("_ram") for part in parts),
                producer=wiring.end(nets, family.write[0], family.data_in, family.room),
                consumer=wiring.end(nets, family.read[0], family.data_out, family.valid),
                is_plain=not wiring.has_buffers,
                file=Path(manager.getFileName(start)).name,
                span=(start.offset, end.offset),
            )
        elif not is_adapter(child.definition.name):
            yield from fifos_below(child, manager, is_top=False)


def _family(instance: Any) -> Family | None:
    ports = {port.name for port in instance.body.portList}
    has_depth = any(p.name == "DEPTH" and not p.isLocalParam for p in instance.body.parameters)
    return next((family for family in _FAMILIES if has_depth and family.ports <= ports), None)


def _path(instance: Any) -> str:
    return instance.hierarchicalPath.partition(".")[2]


def _is_input(port: Any) -> bool:
    return port.direction == ast.ArgumentDirection.In


class _Wiring:
    """The nets of one module, and the processes on them."""

    def __init__(self, parent: Any, processes: Sequence[Any], is_top: bool) -> None:
        self._ports = {port.name for port in parent.body.portList} if is_top else set()
        self._drivers: dict[str, str] = {}
        self._readers: dict[str, str] = {}
        self._sources: dict[str, list[str]] = {}
        self.has_buffers = False
        for process in processes:
            inputs = {port.name for port in process.body.portList if _is_input(port)}
            self.has_buffers |= {port.name for port in process.body.portList} >= _BUFFER_PORTS
            for port, nets in nets_by_port(process).items():
                for net in nets:
                    (self._readers if port in inputs else self._drivers).setdefault(
                        net, _path(process)
                    )
        for member in parent.body:
            if isinstance(member, ast.ContinuousAssignSymbol):
                target, _, source = str(member.syntax).partition("=")
                self._sources |= dict.fromkeys(names_in(target)[:1], names_in(source))

    def end(self, nets: Mapping[str, list[str]], request: str, data: str, flag: str) -> str | None:
        """Return who makes a FIFO's request; else who is on its data, or reads its flag."""
        seen = list(nets.get(request, ()))
        for net in seen:
            if net in self._ports or net in self._drivers:
                return self._drivers.get(net, net)
            seen += [source for source in self._sources.get(net, ()) if source not in seen]
        for net in (*nets.get(data, ()), *nets.get(flag, ())):
            if process := self._drivers.get(net) or self._readers.get(net):
                return process
        return None
