"""What every way of controlling a device has in common."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from bittrue.testbenches.ports.kind import Captured
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.transfers import Needs, Plan
from bittrue.testbenches.sim.engine import Engine
from bittrue.testbenches.sim.native.harness import Goal
from bittrue.vectors.timing import Timing


@dataclass
class Job:
    """One call of a batch."""

    plan: Plan
    #: What must happen between the call before and this one.
    needs: Needs = Needs.NOTHING
    gap_cycles: int = 0
    captured: Captured = field(default_factory=dict)
    #: Where the host has to infer them: the cycles of ap_start and of ap_done.
    inferred_start: int | None = None
    inferred_done: int | None = None


@dataclass(frozen=True)
class Batch:
    """Calls that follow each other with no pause. A lone call is a batch of one."""

    jobs: Sequence[Job]
    timing: Timing
    seed: int

    @property
    def plans(self) -> list[Plan]:
        return [job.plan for job in self.jobs]


class Control(abc.ABC):
    """Takes one powered-up device through its batches."""

    #: A call that needs any of these cannot share a batch with the call before it.
    ends_batch: ClassVar[Needs]

    def __init__(self, engine: Engine, ports: Ports) -> None:
        self._engine, self._harness, self._ports = engine, engine.harness, ports
        self._export, self._options = ports.export, ports.options

    async def recover_from_reset(self) -> None:
        await self._engine.recover_from_reset()

    async def prepare(self, batch: Batch) -> None:
        """Put the first call's inputs in place, and open the streams of all."""
        self._stage(batch.jobs)
        self._harness.present()
        await self._write(batch.jobs[0].plan)
        self._open(batch)

    @abc.abstractmethod
    async def start(self, batch: Batch) -> None:
        """Start the first call, and do not wait for it."""

    async def run(self, batch: Batch) -> None:
        """Make all the calls, up to the end of the last."""
        await self.start(batch)
        await self._engine.wait(Goal.CALLS)

    async def conclude(self, batch: Batch) -> None:
        """Read the last call's results, and let the device come to rest."""
        # A host reads registers as soon as it sees done, so they must be right by then.
        await self._read_back(batch.jobs[-1])
        await self._settle()

    async def check_at_rest(self, batch: Batch) -> None:
        """Called last, so it may change the timing."""
        return

    def _stage(self, jobs: Sequence[Job]) -> None:
        self._engine.open_batch(len(jobs))
        for call, job in enumerate(jobs[1:], 1):
            self._harness.schedule(call, Needs.DONE in job.needs, job.gap_cycles)
        plans = [job.plan for job in jobs]
        for kind in self._ports.in_use:
            kind.load(self._engine, plans)

    async def _write(self, plan: Plan) -> None:
        for kind in self._ports.in_use:
            await kind.write(self._engine, plan)

    def _open(self, batch: Batch) -> None:
        plans = batch.plans
        for kind in self._ports.in_use:
            kind.open(self._engine, plans)

    async def _read_back(self, job: Job) -> None:
        for kind in self._ports.in_use:
            job.captured |= await kind.read_back(self._engine, job.plan)

    async def _settle(self) -> None:
        await self._engine.wait(Goal.QUIET, self._options.settle_cycles)

    def _capture_pins(self, batch: Batch) -> None:
        """Without an ap_done pin, an output pin is read once the device is at rest."""
        for _ in batch.jobs:
            self._harness.capture_outputs()
