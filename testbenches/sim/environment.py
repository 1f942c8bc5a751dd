"""The pyuvm environment. cocotb loads this module as its test, in the simulator's process.

the parent process -> HostSequence -> CallDriver -> the device -> Monitor -> Scoreboard -> parent
"""

import functools
import gc
import os
import signal
import socket
from collections.abc import Sequence
from typing import Any

import cocotb
import pyuvm

from bittrue.errors import DeviceError, InputError
from bittrue.testbenches.calls.compare import Comparison
from bittrue.testbenches.calls.tables import CallTable, ResultTable
from bittrue.testbenches.calls.trace import Trace
from bittrue.testbenches.sim import messages
from bittrue.testbenches.sim.activity import Activity
from bittrue.testbenches.sim.agent import (
    Agent,
    CallDriver,
    CallItem,
    FinishedCall,
    Monitor,
    StartedCall,
)
from bittrue.testbenches.sim.channel import SimulatorChannel
from bittrue.testbenches.sim.connection import Connection
from bittrue.testbenches.sim.engine import Engine
from bittrue.testbenches.sim.engines import pin_engine_class
from bittrue.testbenches.sim.native_engine import NativeEngine
from bittrue.testbenches.sim.scoreboard import Scoreboard
from bittrue.testbenches.sim.startup import SOCKET_VARIABLE

# Icarus turns these into a `$finish`, for which the device would be blamed. So they wait until it
# has set its handlers, which is by the end of the first reset, and then get their usual effect.
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _HostDriver(CallDriver):
    """Bad input is the parent's to report, and the simulation goes on."""

    refusal: InputError | None = None

    async def _drive(self, given: Sequence[Any] | CallTable) -> None:
        if isinstance(given, CallTable):
            started = [StartedCall(given.columns)] * len(given)
        else:
            started = [StartedCall(call.arguments, call.expected) for call in given]
        for each in started:
            self.ap.write(each)
        await self._connection.drive(given)

    def _refuse(self, error: InputError) -> None:
        self.refusal = error


class _HostMonitor(Monitor):
    """It publishes the results of a table that ran as one in one piece."""

    def _observe(self, trace: Trace) -> None:
        if table := trace.result_table():
            self.ap.write(table)
        else:
            super()._observe(trace)


class _HostAgent(Agent):
    _driver_class, _monitor_class = _HostDriver, _HostMonitor
    driver: _HostDriver


class _HostScoreboard(Scoreboard):
    """Gathers the answer to each request. The parent judges, so the check phase does not."""

    def build_phase(self) -> None:
        self._scored: list[tuple[FinishedCall, Comparison | None]] = []
        self._table: ResultTable | None = None

    def check_phase(self) -> None:
        return

    def _match(self, call: FinishedCall | ResultTable) -> None:
        if isinstance(call, FinishedCall):
            super()._match(call)
        else:
            assert list(self._expected) == [None] * call.calls
            self._table = call

    def _score(self, call: FinishedCall, comparison: Comparison | None) -> None:
        self._scored.append((call, comparison))

    def take_answer(self) -> messages.Answer:
        scored, table, self._scored, self._table = self._scored, self._table, [], None
        self._expected.clear()
        verdicts = tuple(messages.Verdict(c.result, found) for c, found in scored if c.result)
        for number, (call, _) in enumerate(scored):
            if call.fault:
                failure = messages.Failed(call.fault.kind, str(call.fault), number)
                return messages.Answer(verdicts, failure)
        return messages.Answer(verdicts, table=table)


class Environment(pyuvm.uvm_env):
    def __init__(self, name: str, parent: Any, connection: Connection) -> None:
        super().__init__(name, parent)
        self.agent = _HostAgent("agent", self, connection)
        self.scoreboard = _HostScoreboard("scoreboard", self, connection, model=None)

    def connect_phase(self) -> None:
        self.agent.driver.ap.connect(self.scoreboard.started_export)
        self.agent.monitor.ap.connect(self.scoreboard.finished_export)


class HostSequence(pyuvm.uvm_sequence):
    """Plays the parent's requests, and sends back the scoreboard's answer to each."""

    def __init__(self, channel: SimulatorChannel, setup: messages.Setup) -> None:
        super().__init__("host")
        self._channel, self._setup = channel, setup
        self._power, self._item = messages.PowerUp(0, None), CallItem()
        self.connection = Connection(setup.export, setup.options, self._new_engine)
        self._activity = Activity()
        self.env: Environment
        self._engine: Engine

    async def body(self) -> None:
        while (message := self._channel.receive()) is not None:
            try:
                answer = await self._serve(message)
            except DeviceError as error:
                answer = messages.Answer(failure=messages.Failed(error.kind, str(error)))
            except InputError as error:
                answer = messages.Answer(failure=messages.Failed("input", str(error)))
            self._channel.send(answer)

    async def _serve(self, message: Any) -> messages.Answer:
        connection, driver = self.connection, self.env.agent.driver
        if isinstance(message, messages.Collect):
            return messages.Answer(observed=self._engine.harness.observed())
        power = message.power_up if isinstance(message, messages.CallRequest) else message
        if isinstance(power, messages.PowerDown):
            connection.power_down()
        elif power:
            self._power = power
            await connection.power_up()
            _release_signals()
        if not isinstance(message, messages.CallRequest):
            return messages.Answer()
        connection.timing, connection.seed = message.timing, message.seed
        connection.calls_made, driver.refusal = message.index, None
        # Only the native bus models tell when they first write to a buffer.
        connection.workspace = self._channel.workspace if self._setup.device_library else None
        self._item.calls = message.calls
        await self.start_item(self._item)
        await self.finish_item(self._item)
        answer = self.env.scoreboard.take_answer()
        if driver.refusal:
            raise driver.refusal
        return answer

    def _new_engine(self) -> Engine:
        setup, power = self._setup, self._power
        common = setup.export, setup.harness_library
        engine: Engine
        if setup.device_library:
            library, seed = setup.device_library, power.state_seed
            engine = NativeEngine(*common, library, seed, power.waves, self._activity)
            if power.window:
                engine.dump_only(power.window)
        else:
            engine = pin_engine_class(setup.bus_models)(*common, cocotb.top, start_clock=True)
        engine.on_progress = self._send_progress
        for observer in power.observers:
            engine.harness.observe(observer)
        self._engine = engine
        return engine

    def _send_progress(self, cycle: int) -> None:
        self._channel.send(messages.Progress(cycle, self._activity.is_mostly_idle))


class HostTest(pyuvm.uvm_test):
    def build_phase(self) -> None:
        channel = SimulatorChannel(socket.socket(fileno=int(os.environ[SOCKET_VARIABLE])))
        self._sequence = HostSequence(channel, channel.receive())
        channel.send(messages.Answer())
        self.env = self._sequence.env = Environment("env", self, self._sequence.connection)

    async def run_phase(self) -> None:
        self.raise_objection()
        await self._sequence.start(self.env.agent.sequencer)
        self.drop_objection()


@functools.cache
def _release_signals() -> None:
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)


@cocotb.test()
async def serve(dut: Any) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
    gc.freeze()  # Otherwise every collection walks all that was imported.
    gc.enable()
    await pyuvm.uvm_root().run_test(HostTest)
