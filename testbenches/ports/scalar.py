"""Pins without a valid signal: ap_none, ap_stable, ap_ack and ap_return.

A free-running device that has only these takes one sample a clock, so it can be given arrays.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.testbenches.design.elements import Bytes
from bittrue.testbenches.design.export import RETURN, Binding, Pin
from bittrue.testbenches.design.records import changed
from bittrue.testbenches.ports.free_pins import FreePins
from bittrue.testbenches.ports.kind import (
    BoardInput,
    Bus,
    Captured,
    NativePort,
    PortKind,
    refuse_array,
)
from bittrue.testbenches.ports.transfers import Input, Needs, Output, Plan, Stamps
from bittrue.vectors.manifest import Kind

# Outputs that are no argument.
_STATUS = (
    r"interrupt|ap_(idle|ready|done|local_block|local_deadlock)"
    r"|event_(start|done)|stall_(start|done)_\w+"
)


class Scalars(PortKind):
    """Its inputs are an `Input` for each pin."""

    bindings: ClassVar[Mapping[str, Kind]] = {"pin": "pin"}
    order = 100  # Whatever no other kind has claimed is a scalar.

    @classmethod
    def claim(cls, pins: FreePins) -> None:
        for name, pin in pins.free.items():
            if name.endswith("_ap_ack") and name.removesuffix("_ap_ack") in pins.free:
                if pin.is_input:
                    pins.tied_high.append(name)
            elif pin.is_input:
                pins.ways_in[name] = Binding("pin", name, pin.bits)
            elif not re.fullmatch(_STATUS, name):
                pins.ways_out[name] = Binding("pin", name, pin.bits)

    def route(self, way: Binding) -> str:
        return f"pin {way.where}{' with ap_ack' * (way.where in self._acks)}, {way.bits} bits"

    @functools.cached_property
    def _acks(self) -> dict[str, Pin]:
        """By the pin that each acknowledges. Those of a free-running device tell nothing."""
        pins = () if self.export.runs_freely else self.export.pins
        return {
            pin.name.removesuffix("_ap_ack"): pin for pin in pins if pin.name.endswith("_ap_ack")
        }

    def add_input(self, plan: Plan, given: Input) -> None:
        if given.shape and self.export.sampling:
            if not len(given.rows):
                raise InputError("it needs at least one sample")
            if plan.samples not in (0, len(given.rows)):
                raise InputError(
                    f"it has {len(given.rows)} samples, but another has {plan.samples}"
                )
            plan.samples = len(given.rows)
        elif self.export.has_only_pins:
            refuse_array(given, ". If the device takes one sample a clock, state sample_latency=")
        elif given.way.where not in self._acks or not len(given.rows):
            refuse_array(given)
        self.inputs(plan)[given.way.where] = self.as_column(given)

    def needs(self, earlier: Plan, later: Plan) -> Needs:
        if later.samples:
            return Needs.NOTHING
        needs = Needs.NOTHING
        for pin, given in self.inputs(later).items():
            if pin in self._acks:
                needs |= Needs.READY | Needs.DONE  # Its acknowledge may come after ap_ready.
            if given.rows.tobytes() != self.inputs(earlier)[pin].rows.tobytes():
                needs |= Needs.READY | Needs.DONE if self.is_stable(given.argument) else Needs.READY
        for name, _, _ in self.outputs(earlier):
            if not self.export.is_started_by_pin:
                return Needs.QUIET  # Nothing tells in which cycle the pin is valid.
            # A pipeline drives such a pin from the stage that writes it, which may be an early one.
            if name != RETURN and self.export.architecture == "pipeline":
                needs |= Needs.DONE
        return needs

    def settings(self, plan: Plan) -> object:
        return {pin: given.rows.tobytes() for pin, given in self.inputs(plan).items()}

    def board_inputs(self, plan: Plan) -> Iterator[BoardInput]:
        pointers = {buffer.name for buffer in plan.buffers}
        for pin in self.export.pins:
            given = self.inputs(plan).get(pin.name)
            if given and given.argument.name not in pointers:
                yield BoardInput(pin.name, "pin", given.rows.ravel(), pin.bytes)

    def other_native_ports(self) -> Iterator[NativePort]:
        for argument in self.export.arguments:
            for way, model in ((argument.way_in, "input_pin"), (argument.way_out, "output_pin")):
                if way and way.kind == "pin":
                    pin = Pin(way.where, way.bits, way is argument.way_in)
                    ack = self._acks.get(way.where)
                    if ack and pin.is_input:
                        pins = {"pin": pin, "ack": ack}
                        yield NativePort("acknowledged_pin", _port_name(way.where), pins)
                        continue
                    yield NativePort(model, _port_name(way.where), {"pin": pin})
                    if ack:
                        yield NativePort("acknowledge", _port_name(ack.name), {"ack": ack})

    def load(self, bus: Bus, plans: Sequence[Plan]) -> None:
        for call, plan in enumerate(plans):
            for pin, given in self.inputs(plan).items():
                is_stable = self.is_stable(given.argument)
                bus.load(_port_name(pin), call, given.rows, len(given.rows), is_stable)

    def collect(self, bus: Bus, plans: Sequence[Plan], stamps: Sequence[Stamps]) -> list[Captured]:
        captured: list[Captured] = [{} for _ in plans]
        for name, _, way in self.outputs(plans[0]):
            values = bus.collect(_port_name(way.where)).reshape(-1, self.slot_bytes(way))
            first = 0
            for plan, outputs in zip(plans, captured, strict=True):
                outputs[name] = values[first : first + (plan.samples or 1)]
                first += plan.samples or 1
        return captured

    def decode(self, output: Output, captured: Bytes) -> Any:
        return output.decode_scalar(captured)

    def takes_table(self, plan: Plan) -> bool:
        return not self._acks

    def as_column(self, given: Input) -> Input:
        rows = np.array(given.rows)
        if spare_bits := -given.way.bits % 8:
            rows[:, -1] &= 0xFF >> spare_bits
        return changed(given, rows=rows)

    def load_table(self, bus: Bus, columns: Sequence[Input]) -> None:
        for given in (given for given in columns if given.way.kind == "pin"):
            is_stable = self.is_stable(given.argument)
            bus.load_each(_port_name(given.way.where), given.rows, 1, is_stable)

    def collect_table(
        self, bus: Bus, plan: Plan, began: NDArray[np.int64], ended: NDArray[np.int64]
    ) -> dict[str, Bytes] | None:
        words = {
            name: bus.collect(_port_name(way.where)).reshape(-1, self.slot_bytes(way))
            for name, _, way in self.outputs(plan)
        }
        return words if all(len(rows) == len(began) for rows in words.values()) else None


def _port_name(pin: str) -> str:
    """An interface may have the same name as a pin."""
    return f"pin {pin}"
