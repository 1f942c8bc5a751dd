"""The pyuvm agent: a sequencer, a driver that starts calls, and a passive monitor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyuvm

from bittrue.errors import DeviceError, InputError
from bittrue.testbenches.calls.results import Result
from bittrue.testbenches.calls.trace import Trace
from bittrue.testbenches.ports.transfers import Output
from bittrue.testbenches.sim.connection import Connection
from bittrue.vectors.case import Call


class CallItem(pyuvm.uvm_sequence_item):
    """One call, given as a dict of arguments. Several calls overlap, as in `call_many`."""

    def __init__(self, *calls: Mapping[str, Any] | Call) -> None:
        super().__init__("calls")
        self.calls: Any = calls


@dataclass(frozen=True)
class StartedCall:
    """What the driver publishes for each call."""

    #: As they were passed.
    arguments: Mapping[str, Any]
    #: The outputs that a case has stored for it.
    expected: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class FinishedCall:
    """What the monitor publishes for each call. With neither field, a fault nearby cut it short."""

    result: Result | None = None
    fault: DeviceError | None = None
    _outputs: Mapping[str, Output] = field(default_factory=dict, repr=False)


class CallDriver(pyuvm.uvm_driver):
    """Makes each item's calls, and publishes a `StartedCall` for each on `ap`."""

    def __init__(self, name: str, parent: Any, connection: Connection) -> None:
        super().__init__(name, parent)
        self._connection = connection
        self.ap = pyuvm.uvm_analysis_port("ap", self)

    async def run_phase(self) -> None:
        while True:
            item = await self.seq_item_port.get_next_item()
            try:
                await self._drive(item.calls)
            except InputError as error:
                self._refuse(error)
            self.seq_item_port.item_done()

    async def _drive(self, given: Sequence[Any]) -> None:
        is_prepared = all(isinstance(call, Call) for call in given)
        calls = given if is_prepared else self._connection.calls(given)
        for passed, call in zip(given, calls, strict=True):
            self.ap.write(StartedCall(call.arguments if is_prepared else passed, call.expected))
        await self._connection.drive(calls)

    def _refuse(self, error: InputError) -> None:
        raise error


class Monitor(pyuvm.uvm_monitor):
    """Assembles a `FinishedCall` from what the ports recorded of each call, and publishes it on
    `ap`. It drives nothing, and knows nothing of the driver.
    """

    def __init__(self, name: str, parent: Any, connection: Connection) -> None:
        super().__init__(name, parent)
        self.ap = pyuvm.uvm_analysis_port("ap", self)
        connection.listeners.append(self._observe)

    def _observe(self, trace: Trace) -> None:
        finished: list[FinishedCall] = []
        fault, faulted_call = trace.fault, trace.faulted_call
        try:
            for record, result in zip(trace.records, trace.results(), strict=True):
                finished.append(FinishedCall(result, None, record.plan.outputs))
        except DeviceError as error:
            fault, faulted_call = error, len(finished)
        for call in range(len(finished), trace.calls):
            finished.append(FinishedCall(fault=fault if call == faulted_call else None))
        for each in finished:
            self.ap.write(each)


class Agent(pyuvm.uvm_agent):
    """Start sequences of `CallItem`s on its `sequencer`. `connection` comes from `connect`."""

    _driver_class, _monitor_class = CallDriver, Monitor

    def __init__(self, name: str, parent: Any, connection: Connection) -> None:
        super().__init__(name, parent)
        self.sequencer = pyuvm.uvm_sequencer("sequencer", self)
        self.driver = self._driver_class("driver", self, connection)
        self.monitor = self._monitor_class("monitor", self, connection)

    def connect_phase(self) -> None:
        self.driver.seq_item_port.connect(self.sequencer.seq_item_export)
