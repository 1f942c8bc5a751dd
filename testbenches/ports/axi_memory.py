"""m_axi: pointer arguments, whose data lies in a memory that the device reads and writes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from bittrue.testbenches.design.elements import Bytes
from bittrue.testbenches.design.export import WAITS_FOR_AWREADY, Binding, Interface
from bittrue.testbenches.ports.axi_signals import claim_axi
from bittrue.testbenches.ports.free_pins import FreePins
from bittrue.testbenches.ports.kind import Bus, Captured, NativePort, PortKind
from bittrue.testbenches.ports.transfers import Needs, Output, Plan, Stamps
from bittrue.vectors.manifest import Kind


class AxiMemory(PortKind):
    protocols = ("m_axi",)
    bindings: ClassVar[Mapping[str, Kind]] = {"base_zero": "buffer"}
    order = 10
    counts_traffic = True

    @classmethod
    def claim(cls, pins: FreePins) -> None:
        claim_axi(pins)

    def route(self, way: Binding) -> str:
        return "from address 0"

    def add_output(self, plan: Plan, output: Output) -> None:
        has_notes = bool(self.export.deviations)
        super().add_output(plan, replace(output, notes=self.notes()) if has_notes else output)

    def notes(self) -> tuple[str, ...]:
        deviations = self.export.deviations
        return tuple(
            f"the vendor's adapter on {', '.join(p for p in deviations if deviations[p] == how)} "
            f"{how}, which AXI forbids. It was verified on a memory that tolerates that, as your "
            "interconnect must"
            for how in dict.fromkeys(deviations.values())
        )

    def needs(self, earlier: Plan, later: Plan) -> Needs:
        return Needs.DONE if later.reuses_addresses else Needs.NOTHING

    def native_ports(self, interface: Interface) -> Iterator[NativePort]:
        for role, model in (("ARVALID", "axi_read"), ("AWVALID", "axi_write")):
            if role in interface.pins:
                yield NativePort(model, interface.name, interface.pins, is_axi=True)

    def load(self, bus: Bus, plans: Sequence[Plan]) -> None:
        for port, deviation in self.export.deviations.items():
            # The write half is the one that has the port's name.
            bus.load(port, 0, None, 0, True, deviation == WAITS_FOR_AWREADY)
        for call, plan in enumerate(plans):
            # Of two buffers at one address, a burst is given to the first, so that is the longer.
            for buffer in sorted(plan.buffers, key=lambda b: -b.content.size if b.inside else 0):
                bus.map(call, buffer)

    def collect(self, bus: Bus, plans: Sequence[Plan], stamps: Sequence[Stamps]) -> list[Captured]:
        for plan in plans:
            for buffer in plan.buffers:
                if buffer.backup is not None and buffer.backup[-1]:
                    output = plan.outputs[buffer.name]
                    before = buffer.backup[:-1].reshape(-1, output.size_bytes)
                    plan.outputs[buffer.name] = replace(output, before=before)
        return [{buffer.name: buffer.content for buffer in plan.buffers} for plan in plans]

    def decode(self, output: Output, captured: Bytes) -> Any:
        """A free-running device may go on writing, and two results must not share memory."""
        return output.decode(captured, not self.export.runs_freely and not output.shared_bytes)
