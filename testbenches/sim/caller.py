"""Makes calls on a device, as a host program would: load, start, wait, read back."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from bittrue.errors import DeviceError, InputError
from bittrue.testbenches.calls.counters import Measured
from bittrue.testbenches.calls.signatures import Signatures
from bittrue.testbenches.calls.table_plan import TablePlan, plan_table
from bittrue.testbenches.calls.tables import CallTable
from bittrue.testbenches.calls.trace import Record, TableRecord, Trace
from bittrue.testbenches.calls.workspace import Workspace
from bittrue.testbenches.design.elements import Bytes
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
from bittrue.testbenches.sim.control.table import TableControl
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

    def __init__(self, engine: Engine, options: Options, signatures: Signatures) -> None:
        self._engine, self._harness, self._signatures = engine, engine.harness, signatures
        self._export, self._options = engine.export, options
        self._ports = Ports(self._export, options)
        self._checks = RegisterChecks(engine, options)
        kind: type[Control] = PinControl if self._export.is_started_by_pin else RegisterControl
        self._control = (FreeRunning if self._export.runs_freely else kind)(engine, self._ports)
        self._is_in_reset = True
        # A free-running device goes on after its call, and shared buffers are joined by copying.
        is_shared = options.same_buffer or options.addresses
        self._works_in_place = not self._export.runs_freely and not is_shared

    async def power_up(self) -> None:
        for pin in self._export.pins:
            if pin.name in self._export.tied_high:
                self._harness.poke(pin, 1)
        await self._engine.hold_reset(_POWER_UP_GRACE_EDGES)

    async def drive(
        self,
        calls: Sequence[Call] | CallTable,
        timing: Timing,
        seed: int,
        index: int,
        room: Workspace | None = None,
    ) -> Trace:
        """Make calls, of which the first is number `index` of the case with this `seed`.

        Bad arguments raise InputError before anything is sent. A fault ends the trace. The device
        may overwrite the arguments that lie in `room`.
        """
        if isinstance(calls, CallTable):
            if trace := await self._drive_table(calls, timing, seed, index):
                return trace
            calls = list(calls)
        planned = self._plan(calls, timing, seed, index, room if self._works_in_place else None)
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
                fault = _with_hints(error, batch.jobs[stuck].plan)
                return Trace(self._ports, len(calls), records, fault, first + stuck)
        return Trace(self._ports, len(calls), records)

    async def _drive_table(
        self, table: CallTable, timing: Timing, seed: int, index: int
    ) -> Trace | None:
        """None, with nothing sent, if the calls must be made one by one."""
        ((job, stall_seed),) = self._plan([first := table.call(0)], timing, seed, index)
        signature = self._signatures.of(first)
        if not (planned := signature and plan_table(self._ports, table, job.plan, signature)):
            return None
        control = TableControl(self._engine, self._ports, planned)
        try:
            seconds = await self._simulate(control, Batch([job], timing, stall_seed))
        except DeviceError as error:
            stuck = min(self._harness.calls_ended, len(table) - 1)
            return Trace(self._ports, len(table), (), _with_hints(error, job.plan), stuck)
        measured = self._harness.records()
        if (outputs := self._table_outputs(planned, measured)) is not None:
            record = TableRecord(job.plan, outputs, measured, seconds)
            return Trace(self._ports, len(table), (), table=record)
        jobs = [job for job, _ in self._plan(list(table), timing, seed, index)]
        return Trace(self._ports, len(table), self._records(jobs, measured, seconds))

    def _table_outputs(self, table: TablePlan, measured: Measured) -> dict[str, Any] | None:
        """None unless each call gave one word of each output."""
        began, started, _, ended = measured.cycles()
        words: dict[str, Bytes] = {}
        for kind in self._ports.in_use:
            if (own := kind.collect_table(self._engine, table.first, began, ended)) is None:
                return None
            words |= own
        return table.outputs(words) if (started >= 0).all() else None

    # ---- Planning ----

    def _plan(
        self,
        calls: Sequence[Call],
        timing: Timing,
        seed: int,
        index: int,
        room: Workspace | None = None,
    ) -> list[tuple[Job, int]]:
        """Return each call's job, and the seed of its stalls."""
        planned: list[tuple[Job, int]] = []
        for number, call in enumerate(calls, index):
            overlaps = planned and call.gap_cycles is not None and self._options.overlap
            earlier = planned[-1][0].plan if overlaps else None
            # A call that a reset cuts short needs its arguments again.
            own_room = room if call.reset_after_cycles is None else None
            how = timing.scatter, (seed, number), earlier, own_room
            plan, stall_seed = self._signatures.plan(self._ports, call, *how)
            needs = self._ports.needs(earlier, plan) if earlier else Needs.QUIET
            planned.append((Job(plan, needs, call.gap_cycles or 0), stall_seed))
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
        if len(planned) == 1:
            yield 0, Batch([planned[0][0]], timing, planned[0][1])
            return
        firsts = [
            number
            for number, (call, (job, _)) in enumerate(zip(calls, planned, strict=True))
            if not number or job.needs & control.ends_batch or call.reset_after_cycles is not None
        ]
        for first, end in zip(firsts, [*firsts[1:], len(calls)], strict=False):
            yield first, Batch([job for job, _ in planned[first:end]], timing, planned[first][1])

    # ---- Running ----

    async def _run(self, control: Control, batch: Batch) -> list[Record]:
        seconds = await self._simulate(control, batch)
        records = self._records(batch.jobs, self._harness.records(), seconds)
        last = records[-1]
        written = self._ports[AxiLite].inputs(last.plan)
        await self._checks.after_call(written, seed=last.stamps.ended - last.stamps.began)
        await control.check_at_rest(batch)
        return records

    async def _simulate(self, control: Control, batch: Batch) -> float:
        """Take a batch up to where the device is silent, and return the seconds that that took."""
        await self._leave_reset(control)
        began = time.perf_counter()
        await self._prepare(control, batch)
        self._harness.start_measuring()
        await control.run(batch)
        await self._checks.at_done(batch.timing)
        await control.conclude(batch)
        return time.perf_counter() - began

    def _records(self, jobs: Sequence[Job], measured: Measured, seconds: float) -> list[Record]:
        plans, stamps = [job.plan for job in jobs], measured.stamps()
        for kind in self._ports.in_use:
            collected = kind.collect(self._engine, plans, stamps)
            for job, captured in zip(jobs, collected, strict=False):
                job.captured |= captured
        records = []
        for job, times, counters in zip(jobs, stamps, measured.counters(), strict=True):
            if times.started is None and job.inferred_done is not None:
                times = times._replace(started=job.inferred_start, done=job.inferred_done)
            records.append(Record(job.plan, job.captured, times, counters, seconds / len(jobs)))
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


def _with_hints(error: DeviceError, plan: Plan) -> DeviceError:
    hints = plan.hints if error.kind in ("hang", "out_of_bounds") else []
    return DeviceError(error.kind, "\n  ".join([str(error), *hints]))
