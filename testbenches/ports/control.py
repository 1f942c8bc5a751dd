"""The block-level pins of ap_ctrl_hs and ap_ctrl_chain. sim/control/ uses these native models."""

from collections.abc import Iterator

from bittrue.errors import InputError
from bittrue.testbenches.design.export import CONTROL_PINS, Interface
from bittrue.testbenches.ports.free_pins import FreePins
from bittrue.testbenches.ports.kind import NativePort, PortKind
from bittrue.testbenches.ports.transfers import Plan

#: The names of the native ports that belong to no interface.
PROBE, SAMPLE_CLOCK = "the control nets", "the sample clock"


class ControlPins(PortKind):
    protocols = ("ap_ctrl",)
    order = 20

    @classmethod
    def claim(cls, pins: FreePins) -> None:
        if "ap_start" not in pins.free:
            return
        if "ap_done" not in pins.free:
            raise InputError("the top has ap_start but no ap_done")
        roles = (
            r for r in ("start", "done", "ready", "idle", "continue") if f"ap_{r}" in pins.free
        )
        pins.claim(CONTROL_PINS, "ap_ctrl", {role: pins.free[f"ap_{role}"] for role in roles})

    def describe(self, interface: Interface) -> str:
        return ", ".join(pin.name for pin in interface.pins.values())

    def takes_table(self, plan: Plan) -> bool:
        return True

    def native_ports(self, interface: Interface) -> list[NativePort]:
        pins = dict(interface.pins)
        if returned := [pin for pin in self.export.pins if pin.name == "ap_return"]:
            pins["return"] = returned[0]
        return [NativePort("control_pins", interface.name, pins)]

    def other_native_ports(self) -> Iterator[NativePort]:
        if self.export.probes and not self.export.runs_freely:
            nets = {net.name.removeprefix("ap_"): net for net in self.export.probes}
            yield NativePort("control_probe", PROBE, nets)
        if self.export.sampling:
            yield NativePort("sample_clock", SAMPLE_CLOCK, {})
