"""Makes calls on a device, as a host program would: load, start, wait, read back."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bittrue.errors import DeviceError, InputError
from bittrue.testbenches.calls.plan import call_random, make_plan
from bittrue.testbenches.calls.trace import Record, Trace
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.axi_lite import AxiLite
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.transfers import Needs, Plan
from bittrue.testbenches.sim.control.base import Batch, Control, Job
from bittrue.testbenches.sim.control.free_running import FreeRunning
from bittrue.testbenches.sim.control.pins import PinControl
from bittrue.testbenches.sim.control.register_checks import RegisterChecks
from bittrue.testbenches.sim.control.registers import RegisterControl
from bittrue.testbenches.sim.control.samples import SampleControl
from bittrue.testbenches.sim.engine import Engine
from bittrue.vectors.case import Call
from bittrue.vectors.timing import Timing

# The default limit on a call that keeps moving data, which grows with its arguments.
_BASE_CYCLES, _CYCLES_PER_BYTE = 5_000_000, 2_000
# A reset is synchronous, so outputs mean nothing until its first edge has passed.
_POWER_UP_GRACE_EDGES = 1
# Vitis kernels pass the reset through three registers, which start out asserted.
_RESET_GRACE_EDGES = 4


class Caller:
    """Calls one powered-up device any number of times."""

    def __init__(self, engine: Engine, options: Options) -> None:
        self._engine, self._harness = engine, engine.harness
        self._export, self._options = engine.export, options
        self._ports = Ports(self._export, options)
        self._checks = RegisterChecks(engine, options)
        kind: type[Control] = PinControl if self._export.is_started_by_pin else RegisterControl
        self._control = (FreeRunning if self._export.runs_freely else kind)(engine, self._ports)
        self._is_in_reset = True

    async def power_up(self) -> None:
        for pin in self._export.pins:
            if pin.name in self._export.tied_high:
                self._harness.poke(pin, 1)
        await self._engine.hold_reset(_POWER_UP_GRACE_EDGES)

    async def drive(self, calls: Sequence[Call], timing: Timing, seed: int, index: int) -> Trace:
        """Make calls, of which the first is number `index` of the case with this `seed`.

        Bad arguments raise InputError before anything is sent. A fault ends the trace.
        """
        planned = self._plan(calls, timing, seed, index)
        control = self._control_for([job for job, _ in planned])
        records: list[Record] = []
        for first, batch in self._batches(control, calls, planned, timing):
            try:
                if (cycles := calls[first].reset_after_cycles) is not None and self._export.resets:
                    # The call is planned again, since the device may change its arrays.
                    ((job, _),) = self._plan(calls[first : first + 1], timing, seed, index + first)
                    await self._abort(control, replace(batch, jobs=[job]), cycles)
                records += await self._run(control, batch)
            except DeviceError as error:
                stuck = min(self._harness.calls_ended, len(batch.jobs) - 1)
                hints = batch.plans[stuck].hints if error.kind in ("hang", "out_of_bounds") else []
                fault = DeviceError(error.kind, "\n  ".join([str(error), *hints]))
                return Trace(self._ports, len(calls), records, fault, first + stuck)
        return Trace(self._ports, len(calls), records)

    # ---- Planning ----

    def _plan(
        self, calls: Sequence[Call], timing: Timing, seed: int, index: int
    ) -> list[tuple[Job, int]]:
        """Return each call's job, and the seed of its stalls."""
        planned: list[tuple[Job, int]] = []
        for number, call in enumerate(calls, index):
            overlaps = planned and call.gap_cycles is not None and self._options.overlap
            earlier = planned[-1][0].plan if overlaps else None
            rng = call_random(seed, number)
            plan = make_plan(self._ports, call, timing.scatter, rng, earlier)
            needs = self._ports.needs(earlier, plan) if earlier else Needs.QUIET
            planned.append((Job(plan, needs, call.gap_cycles or 0), rng.getrandbits(64)))
        return planned

    def _control_for(self, jobs: Sequence[Job]) -> Control:
        plans = [job.plan for job in jobs]
        if not any(plan.samples for plan in plans):
            return self._control
        if not all(plan.samples for plan in plans):
            raise InputError("pass arrays of samples in every call, or in none")
        lite = self._ports[AxiLite]
        if any(lite.outputs(plans[0])):
            raise InputError("an output in a register cannot be read once for each sample")
        if any(lite.settings(plan) != lite.settings(plans[0]) for plan in plans):
            raise InputError(
                "samples never pause, so there is no time to write a register between two calls. "
                "Give its argument the same value in all."
            )
        return SampleControl(self._engine, self._ports)

    def _batches(
        self,
        control: Control,
        calls: Sequence[Call],
        planned: Sequence[tuple[Job, int]],
        timing: Timing,
    ) -> Iterator[tuple[int, Batch]]:
        """Yield each batch, with the place of its first call."""
        firsts = [
            number
            for number, (call, (job, _)) in enumerate(zip(calls, planned, strict=True))
            if not number or job.needs & control.ends_batch or call.reset_after_cycles is not None
        ]
        for first, end in zip(firsts, [*firsts[1:], len(calls)], strict=False):
            yield first, Batch([job for job, _ in planned[first:end]], timing, planned[first][1])

    # ---- Running ----

    async def _run(self, control: Control, batch: Batch) -> list[Record]:
        await self._leave_reset(control)
        began = time.perf_counter()
        await self._prepare(control, batch)
        self._harness.start_measuring()
        await control.run(batch)
        await self._checks.at_done(batch.timing)
        await control.conclude(batch)
        measured = self._harness.records()
        plans, stamps = batch.plans, [stamps for stamps, _ in measured]
        for kind in self._ports:
            collected = kind.collect(self._engine, plans, stamps)
            for job, captured in zip(batch.jobs, collected, strict=False):
                job.captured |= captured
        seconds = (time.perf_counter() - began) / len(plans)
        last_cycles = stamps[-1].ended - stamps[-1].began
        await self._checks.after_call(self._ports[AxiLite].inputs(plans[-1]), seed=last_cycles)
        await control.check_at_rest(batch)
        records = []
        for job, (times, traffic) in zip(batch.jobs, measured, strict=True):
            if times.started is None and job.inferred_done is not None:
                times = replace(times, started=job.inferred_start, done=job.inferred_done)
            records.append(Record(job.plan, job.captured, times, traffic, seconds))
        return records

    async def _abort(self, control: Control, batch: Batch, cycles: int) -> None:
        await self._leave_reset(control)
        await self._prepare(control, batch)
        await control.start(batch)
        await self._engine.pause(cycles)
        await self._reset()

    async def _reset(self) -> None:
        await self._engine.hold_reset(_RESET_GRACE_EDGES)
        self._is_in_reset = True
        for kind in self._ports:
            kind.after_reset()

    async def _leave_reset(self, control: Control) -> None:
        if isinstance(control, SampleControl) and not self._is_in_reset:
            await self._reset()
        if self._is_in_reset:
            self._is_in_reset = False
            await control.recover_from_reset()
            await self._checks.after_reset()

    async def _prepare(self, control: Control, batch: Batch) -> None:
        options = self._options
        limit = options.max_cycles or max(map(self._default_limit, batch.plans))
        self._harness.set_timing(
            batch.timing, batch.seed, options.watchdog_cycles, limit, options.address_first
        )
        self._engine.set_stalls(batch.timing, batch.seed)
        await control.prepare(batch)

    def _default_limit(self, plan: Plan) -> int:
        base = max(_BASE_CYCLES, 2 * self._options.watchdog_cycles)
        return base + _CYCLES_PER_BYTE * plan.size_bytes * (1 + self._options.warmup)
