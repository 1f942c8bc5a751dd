"""ap_memory and bram: an array in a RAM outside the device."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from bittrue.errors import InputError
from bittrue.testbenches.design.export import Argument, Binding, Interface
from bittrue.testbenches.ports.free_pins import FreePins
from bittrue.testbenches.ports.kind import Bus, Captured, Channel, Extent, NativePort, PortKind
from bittrue.testbenches.ports.transfers import Input, Needs, Output, Plan, Stamps
from bittrue.vectors.manifest import Kind

_READ_DATA, _WRITE_DATA = {"q0", "q1"}, {"d0", "d1"}
_BRAM_ROLES = {
    "Addr": "address", "EN": "ce", "WEN": "we", "Din": "d", "Dout": "q", "Clk": "clk", "Rst": "rst",
}  # fmt: skip


class Ram(PortKind):
    """Its inputs are the words of each RAM, in rows."""

    protocols = ("ap_memory", "bram")
    bindings: ClassVar[Mapping[str, Kind]] = {"ram": "ram"}
    order = 40

    @classmethod
    def claim(cls, pins: FreePins) -> None:
        for name, found in pins.groups("(?:address|ce|we|d|q)[01]").items():
            if {"address0", "ce0"} <= found.keys() and found.keys() & (_READ_DATA | _WRITE_DATA):
                binding = Binding("ram", name, pins.claim(name, "ap_memory", found).data.bits)
                pins.ways_in[name] = pins.ways_out[name] = binding
        for name, found in pins.groups(f"(?:{'|'.join(_BRAM_ROLES)})_[AB]").items():
            # A block RAM's pins get the roles of ap_memory's.
            roles = {f"{_BRAM_ROLES[r[:-2]]}{'AB'.index(r[-1])}": pin for r, pin in found.items()}
            if {"address0", "ce0"} <= roles.keys() and roles.keys() & (_READ_DATA | _WRITE_DATA):
                binding = Binding("ram", name, pins.claim(name, "bram", roles).data.bits)
                pins.ways_in[name] = pins.ways_out[name] = binding

    def route(self, way: Binding) -> str:
        latency = f", latency {way.latency_cycles}" if way.latency_cycles > 1 else ""
        return super().route(way) + latency

    def is_read(self, way: Binding) -> bool:
        return self._has(way, _READ_DATA, "out")

    def is_written(self, way: Binding) -> bool:
        return self._has(way, _WRITE_DATA, "in")

    def _has(self, way: Binding, roles: set[str], unless: str) -> bool:
        """A block RAM has all its pins, whichever way the data goes."""
        port = self.export.interfaces[way.where]
        if port.protocol == "bram" and self._arguments[way.where].direction == unless:
            return False
        return bool(port.pins.keys() & roles)

    @functools.cached_property
    def _arguments(self) -> dict[str, Argument]:
        return {
            a.way_in.where: a for a in self.export.arguments if a.way_in and a.way_in.kind == "ram"
        }

    def extent(self, way: Binding) -> Extent:
        return Extent(way.depth, is_exact=True) if way.depth else Extent(self._reach(way))

    def _reach(self, way: Binding) -> int:
        port = self.export.interfaces[way.where]
        return 1 << port.pins["address0"].bits >> self._address_shift(port)

    def _address_shift(self, port: Interface) -> int:
        """A block RAM's address counts bytes."""
        return (port.data.bytes - 1).bit_length() if port.protocol == "bram" else 0

    def add_input(self, plan: Plan, given: Input) -> None:
        if len(given.rows) > (reach := self._reach(given.way)):
            raise InputError(f"it has {len(given.rows)} values, but the device addresses {reach}")
        self.inputs(plan)[given.way.where] = given.rows.copy()

    def add_output(self, plan: Plan, output: Output) -> None:
        super().add_output(plan, replace(output, is_stored=True))

    def needs(self, earlier: Plan, later: Plan) -> Needs:
        """There is one RAM for all calls, so only a table that stays the same can be shared."""
        old, new = self.inputs(earlier), self.inputs(later)
        for _, _, way in self.outputs(earlier):
            if self.is_written(way) or not np.array_equal(old[way.where], new[way.where]):
                return Needs.DONE
        return Needs.NOTHING

    def native_ports(self, interface: Interface) -> list[NativePort]:
        return [NativePort("ram", interface.name, interface.pins)]

    def channels(self, interface: Interface) -> Iterator[Channel]:
        """Read data comes some cycles later, and is not logged."""
        pins = interface.pins
        for side in (side for side in "01" if f"ce{side}" in pins):
            roles = {"ADDR": f"address{side}", "WE": f"we{side}", "DATA": f"d{side}"}
            payload = {name: pins[role] for name, role in roles.items() if role in pins}
            yield Channel(f"port {side}", {"VALID": pins[f"ce{side}"]}, payload)

    def load(self, bus: Bus, plans: Sequence[Plan]) -> None:
        for call, plan in enumerate(plans):
            for name, words in self.inputs(plan).items():
                way = self._arguments[name].way_in
                assert way is not None
                shift = self._address_shift(self.export.interfaces[name])
                bus.load(name, call, words, len(words), way.latency_cycles, shift)

    def collect(self, bus: Bus, plans: Sequence[Plan], stamps: Sequence[Stamps]) -> list[Captured]:
        return [
            {name: self.inputs(plan)[way.where] for name, _, way in self.outputs(plan)}
            for plan in plans
        ]
