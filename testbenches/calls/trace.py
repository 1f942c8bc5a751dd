"""What the ports recorded while calls were made, and the results that it stands for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import DeviceError
from bittrue.testbenches.calls.counters import Counters, Measured
from bittrue.testbenches.calls.results import Result, counted_result
from bittrue.testbenches.calls.tables import ResultTable
from bittrue.testbenches.ports.kind import Captured
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.transfers import Plan, Stamps


@dataclass(frozen=True)
class Record:
    """One call that has ended."""

    plan: Plan
    captured: Captured
    stamps: Stamps
    counters: Counters
    sim_seconds: float


@dataclass(frozen=True)
class TableRecord:
    """All the calls of a table."""

    #: The first call's.
    plan: Plan
    outputs: Mapping[str, NDArray[Any]]
    measured: Measured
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
    #: In place of the records.
    table: TableRecord | None = None

    def results(self) -> Iterator[Result]:
        """Yield each record's result. Raises DeviceError at one that breaks a rule of its port."""
        for record, following in zip(self.records, [*self.records[1:], None], strict=False):
            yield self._result(record, following.stamps if following else None)

    def result_table(self) -> ResultTable | None:
        if self.table is None:
            return None
        plan, measured = self.table.plan, self.table.measured
        joined = (w for w in plan.wholes if any(p.argument in plan.outputs for p in w.parts))
        aliases = _aliases(plan, (whole.name for whole in joined))
        words = np.frombuffer(measured.words, np.uint8)
        return ResultTable(
            self.table.outputs, aliases, self.table.sim_seconds, self.calls, measured.ports, words
        )

    def _result(self, record: Record, following: Stamps | None) -> Result:
        plan, stamps = record.plan, record.stamps
        kinds = [(name, out, self.ports.giving(out)) for name, out in plan.outputs.items()]
        outputs = {name: kind.decode(out, record.captured[name]) for name, out, kind in kinds}
        streams = {
            name: stream
            for name, output, kind in kinds
            if (stream := kind.stream(output, record.captured[name])) is not None
        }
        joined = []
        for whole, like in plan.wholes.items():
            if (value := whole.joined(outputs, like)) is not None:
                outputs[whole.name] = value
                joined.append(whole.name)
        latency = interval = None
        if stamps.started is not None and not self.ports.export.runs_freely:
            latency = max(stamps.done - stamps.started, 0)
        if following and following.started is not None and stamps.started is not None:
            interval = following.started - stamps.started
        fields = {
            "outputs": outputs,
            "cycles": stamps.ended - stamps.began,
            "sim_seconds": record.sim_seconds,
            "_aliases": _aliases(plan, joined),
            "latency_cycles": latency,
            "interval_cycles": interval,
            "_began_cycle": stamps.began,
            "_done_cycle": stamps.done,
        }
        return counted_result(fields, record.counters, streams)


def _aliases(plan: Plan, wholes: Iterable[str]) -> dict[str, str]:
    aliases = {alias: name for name, out in plan.outputs.items() for alias in out.argument.aliases}
    return aliases | {f"{name}_": name for name in wholes}
