"""A device as a cocotb test reaches it. In UVM's terms, the virtual interface."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from bittrue.errors import DeviceError
from bittrue.testbenches.calls.plan import overlapping_calls
from bittrue.testbenches.calls.signatures import Signatures
from bittrue.testbenches.calls.tables import CallTable
from bittrue.testbenches.calls.trace import Trace
from bittrue.testbenches.calls.workspace import Workspace
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.sim.caller import Caller
from bittrue.testbenches.sim.engine import Engine
from bittrue.vectors.case import Call
from bittrue.vectors.timing import RANDOM


class Connection:
    """Powers the device up before the first call, and again after a fault."""

    def __init__(self, export: Export, options: Options, new_engine: Callable[[], Engine]) -> None:
        self.export, self._options, self._new_engine = export, options, new_engine
        self.timing, self.seed = RANDOM, 0
        #: With the seed, it decides the next call's stalls and addresses.
        self.calls_made = 0
        #: Each is given the trace of every `drive`.
        self.listeners: list[Callable[[Trace], None]] = []
        #: Memory in which the next calls' arguments are the simulator's own copies.
        self.workspace: Workspace | None = None
        self._signatures = Signatures()
        self._engine: Engine | None = None
        self._caller: Caller | None = None

    def calls(self, arguments: Iterable[Mapping[str, Any]]) -> list[Call]:
        return overlapping_calls(self.export, arguments)

    async def power_up(self) -> None:
        self.power_down()
        self._engine = self._new_engine()
        caller = Caller(self._engine, self._options, self._signatures)
        await caller.power_up()
        self._caller = caller

    def power_down(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = self._caller = None

    async def drive(self, calls: Sequence[Call] | CallTable) -> Trace:
        try:
            if self._caller is None:
                await self.power_up()
            assert self._caller
            how = self.timing, self.seed, self.calls_made, self.workspace
            trace = await self._caller.drive(calls, *how)
        except DeviceError as error:
            trace = Trace(Ports(self.export, self._options), len(calls), (), error)
        self.calls_made += trace.calls if trace.table else len(trace.records)
        if trace.fault:
            self._caller = None
        for listener in self.listeners:
            listener(trace)
        return trace
