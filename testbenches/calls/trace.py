"""What the ports recorded while calls were made, and the results that it stands for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bittrue.errors import DeviceError
from bittrue.testbenches.calls.results import PortTraffic, Result, fitted
from bittrue.testbenches.ports.kind import Captured
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.transfers import Plan, Stamps


@dataclass(frozen=True)
class Record:
    """One call that has ended."""

    plan: Plan
    captured: Captured
    stamps: Stamps
    ports: Mapping[str, PortTraffic]
    sim_seconds: float


@dataclass(frozen=True)
class Trace:
    """Calls that were made together."""

    ports: Ports
    #: How many were asked for. Each has a record, unless there was a fault.
    calls: int
    records: Sequence[Record]
    #: What ended the trace early, and the oldest call that was then in flight.
    fault: DeviceError | None = None
    faulted_call: int = 0

    def results(self) -> Iterator[Result]:
        """Yield each record's result. Raises DeviceError at one that breaks a rule of its port."""
        for record, following in zip(self.records, [*self.records[1:], None], strict=False):
            yield self._result(record, following.stamps if following else None)

    def _result(self, record: Record, following: Stamps | None) -> Result:
        planned, stamps = record.plan.outputs, record.stamps
        outputs = {
            name: self.ports.giving(output).decode(output, record.captured[name])
            for name, output in planned.items()
        }
        streams = {
            name: self.ports.giving(output).stream(output, record.captured[name])
            for name, output in planned.items()
        }
        aliases = {alias: name for name in outputs for alias in planned[name].argument.aliases}
        for whole, like in record.plan.wholes.items():
            if (value := whole.joined(outputs, like)) is not None:
                outputs[whole.name], aliases[f"{whole.name}_"] = value, whole.name
        cycles = stamps.ended - stamps.began
        latency = interval = None
        if stamps.started is not None and not self.ports.export.runs_freely:
            latency = max(stamps.done - stamps.started, 0)
        if following and following.started is not None and stamps.started is not None:
            interval = following.started - stamps.started
        return Result(
            outputs,
            cycles,
            fitted(record.ports, cycles),
            record.sim_seconds,
            aliases,
            latency,
            interval,
            {name: stream for name, stream in streams.items() if stream is not None},
            stamps.began,
            stamps.done,
        )
