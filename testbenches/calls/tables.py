"""Many calls of one signature, and their results, with one array for each argument."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden import fixed
from bittrue.testbenches.calls.counters import Measured
from bittrue.testbenches.calls.results import Result, counted_result
from bittrue.testbenches.design.elements import Data, as_data
from bittrue.vectors.case import Call

# Fewer calls, or larger values, gain nothing from being stacked.
_LEAST_CALLS, _MOST_VALUES = 4, 4096


@dataclass(frozen=True, eq=False)
class CallTable:
    """Calls of which each starts as soon as the device is ready, and nothing is expected."""

    calls: int
    #: The first axis is the call. Python's integers are a list, since no one dtype stands for them.
    columns: Mapping[str, Data | list[int]]

    def __len__(self) -> int:
        return self.calls

    def __iter__(self) -> Iterator[Call]:
        return map(self.call, range(self.calls))

    def call(self, index: int) -> Call:
        columns = self.columns.items()
        row = {k: as_data(c[index]) if isinstance(c, list) else c[index, ...] for k, c in columns}
        return Call(row, gap_cycles=0)


def tabulated(first: Call, calls: Sequence[Mapping[str, Any]]) -> CallTable | None:
    """Stack the values as they were passed, if all are like the first's.

    `first` is that call as `as_arguments` gives it, so it has the arguments' own names.
    """
    names = calls[0].keys()
    if len(calls) < _LEAST_CALLS or any(type(c) is not dict or c.keys() != names for c in calls):
        return None
    columns: dict[str, Any] = {}
    for name, own_name in zip(names, first.arguments, strict=True):
        columns[own_name] = _column([call[name] for call in calls])
        if columns[own_name] is None:
            return None
    return CallTable(len(calls), columns)


def _column(values: list[Any]) -> Data | list[int] | None:
    sample, kinds = values[0], set(map(type, values))
    if kinds == {int}:
        return values
    if len(kinds) > 1:
        return None
    if isinstance(sample, float | bool | np.number | np.bool_):
        return np.array(values)
    if isinstance(sample, fixed.Array) and all(each.format == sample.format for each in values):
        raw = _stacked([each.raw for each in values])
        return None if raw is None else sample.format.from_raw(raw)
    is_plain = kinds == {np.ndarray} and sample.dtype.kind in "biufc"
    return _stacked(values) if is_plain else None


def _stacked(arrays: list[NDArray[Any]]) -> NDArray[Any] | None:
    is_alike = len({(array.dtype, array.shape) for array in arrays}) == 1
    if not is_alike or arrays[0].size > _MOST_VALUES or arrays[0].dtype.hasobject:
        return None
    return np.array(arrays, arrays[0].dtype)


@dataclass(frozen=True, eq=False)
class ResultTable:
    """The results of a `CallTable` that was started by pin, and ran as one batch."""

    #: The first axis is the call.
    outputs: Mapping[str, NDArray[Any]]
    aliases: Mapping[str, str]
    sim_seconds: float
    #: The fields of `Measured`.
    calls: int
    ports: str
    words: NDArray[np.uint8]

    def results(self) -> list[Result]:
        measured, names = Measured(self.ports, self.calls, self.words.tobytes()), [*self.outputs]
        began, started, done, ended = measured.cycles()
        rows = zip(
            zip(*self.outputs.values(), strict=True) if names else [()] * self.calls,
            (ended - began).tolist(),
            np.maximum(done - started, 0).tolist(),
            [*np.diff(started).tolist(), None],
            began.tolist(),
            done.tolist(),
            measured.counters(),
            strict=True,
        )
        seconds, aliases = self.sim_seconds / self.calls, self.aliases
        return [
            counted_result(
                {
                    "outputs": dict(zip(names, outputs, strict=False)),
                    "cycles": cycles,
                    "sim_seconds": seconds,
                    "_aliases": aliases,
                    "latency_cycles": latency,
                    "interval_cycles": interval,
                    "_began_cycle": began_cycle,
                    "_done_cycle": done_cycle,
                },
                counters,
            )
            for outputs, cycles, latency, interval, began_cycle, done_cycle, counters in rows
        ]
