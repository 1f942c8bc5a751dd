"""ap_ctrl_none, and a device that restarts itself: calls are frames that follow each other."""

from bittrue.errors import DeviceError
from bittrue.testbenches.design.export import CONTROL_PINS
from bittrue.testbenches.ports.axi_lite import access, writing
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.stream import Streams
from bittrue.testbenches.ports.transfers import Needs, Plan
from bittrue.testbenches.sim.control.base import Batch, Control
from bittrue.testbenches.sim.control.register_map import AUTO_RESTART, CONTROL, START
from bittrue.testbenches.sim.engine import Engine
from bittrue.testbenches.sim.native.harness import Goal

# With no done to wait for, a warm-up ends with a longer silence than a call.
_DRAIN_CYCLES = 2000


class FreeRunning(Control):
    ends_batch = ~Needs.NOTHING

    def __init__(self, engine: Engine, ports: Ports) -> None:
        super().__init__(engine, ports)
        self._previous: Plan | None = None

    async def recover_from_reset(self) -> None:
        self._previous = None
        await super().recover_from_reset()

    async def prepare(self, batch: Batch) -> None:
        plan, previous = batch.jobs[0].plan, self._previous
        for kind in self._ports:
            await kind.watch(self._engine, plan)
        self._stage(batch.jobs)
        self._harness.present()
        await self._write(plan)
        if previous is None:
            await self._start_for_good()
        if self._options.warmup and not (previous and self._has_same_settings(previous, plan)):
            # The old settings are still queued inside the device, and they expect the old sizes.
            for inputs in filter(None, (previous, plan)):
                await self._warm_up(batch, inputs)
            await self._engine.wait(Goal.QUIET, _DRAIN_CYCLES)
            self._stage(batch.jobs)
        self._previous = batch.jobs[-1].plan
        self._open(batch)

    async def start(self, batch: Batch) -> None:
        self._harness.run_freely()

    async def run(self, batch: Batch) -> None:
        try:
            await super().run(batch)
        except DeviceError as error:
            # Neither option helps a device that has stopped taking its input.
            if error.kind != "hang" or "takes no more" in str(error) or "TKEEP" in str(error):
                raise
            hint = "A free-running device that drops its first inputs needs warmup=, and one that"
            raise DeviceError(
                "hang", f"{error}\n  {hint} holds its last results needs flush=."
            ) from None

    async def conclude(self, batch: Batch) -> None:
        await self._settle()
        # A pass that began with the previous call's scalars may have to end first.
        two_passes = 2 * (self._export.longest_pass_cycles or 0)
        has_scalars = any(not o.frame and not o.is_stored for o in batch.plans[-1].outputs.values())
        if has_scalars and two_passes > self._options.settle_cycles:
            await self._engine.pause(two_passes - self._options.settle_cycles)
        self._capture_pins(batch)
        await self._read_back(batch.jobs[-1])

    async def _start_for_good(self) -> None:
        """With `auto_restart`, the device is started once, after its first arguments."""
        control = self._export.control_interface
        if control == CONTROL_PINS:
            self._engine.load(CONTROL_PINS, 0, None, 0, True)
        elif control:
            await access(self._engine, control, [writing(CONTROL, AUTO_RESTART | START)])

    def _has_same_settings(self, one: Plan, other: Plan) -> bool:
        return all(kind.settings(one) == kind.settings(other) for kind in self._ports)

    async def _warm_up(self, batch: Batch, inputs: Plan) -> None:
        for _ in range(self._options.warmup):
            self._stage(batch.jobs[:1])
            self._ports[Streams].open_for_warm_up(self._engine, inputs)
            self._harness.run_freely()
            await self._engine.wait(Goal.CALLS)
