"""The fast path: C++ clocks a Verilated library, and Python wakes only between transactions."""

import time

from cocotb.simtime import convert
from cocotb.triggers import Timer

from bittrue.testbenches.design.export import Export
from bittrue.testbenches.ports.observers import Window
from bittrue.testbenches.sim.activity import SPACING_CYCLES, Activity
from bittrue.testbenches.sim.engine import CLOCK_PERIOD_NS, Engine
from bittrue.testbenches.sim.native.harness import DeviceModel, Goal, Harness, Status

# How often a long wait reports its progress.
_SLICE_SECONDS = 0.25
# cocotb's time follows the device's in steps, since each costs more than a short call's cycles.
_MOST_LAG_CYCLES = 10_000


class NativeEngine(Engine):
    """One power-up of the device."""

    def __init__(
        self,
        export: Export,
        harness: str,
        device: str,
        state_seed: int,
        waves: str | None,
        activity: Activity,
    ) -> None:
        super().__init__(export)
        self._activity = activity
        self._steps_per_cycle = convert(CLOCK_PERIOD_NS, "ns", to="step")
        self._cocotb_cycle = 0
        self._device = DeviceModel(device, export, state_seed, waves)
        self.harness = Harness(harness, export, self._device.storage, drives_axi=True)

    def dump_only(self, window: Window) -> None:
        self._device.dump_only(window)

    async def wait(self, goal: Goal, cycles: int = 0) -> None:
        status, slice_cycles = self.harness.aim(goal, cycles), 10_000
        while status == Status.RUNNING:
            if self._activity.wants_sample and self._device.has_state:
                status = self._sample_activity()
                continue
            began, first = time.perf_counter(), self.harness.cycle
            status = self.harness.run(self._device, slice_cycles)
            seconds, cycle = time.perf_counter() - began, self.harness.cycle
            self._activity.add_run(seconds, cycle - first)
            if seconds < _SLICE_SECONDS / 2:
                slice_cycles *= 2
            if (lag_cycles := cycle - self._cocotb_cycle) >= _MOST_LAG_CYCLES:
                self._cocotb_cycle += lag_cycles
                await Timer(lag_cycles * self._steps_per_cycle, "step")
            if status == Status.RUNNING:
                self.on_progress(cycle)
        if status == Status.FAULTED:
            raise self.harness.fault()

    def _sample_activity(self) -> int:
        if (status := self.harness.run(self._device, SPACING_CYCLES)) == Status.RUNNING:
            before = self._device.state()
            status = self.harness.run(self._device, 1)
            self._activity.add_sample(before, self._device.state())
            self.on_progress(self.harness.cycle)
        return status

    def close(self) -> None:
        self.harness.close()
        self._device.close()
