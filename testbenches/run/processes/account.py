"""Adds up what was recorded of one process: its bins, its waits and its loops."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bittrue.testbenches.ports.observers import Counts
from bittrue.testbenches.readers.vitis.schedule import Span
from bittrue.testbenches.run.processes.activity import Activity, Track
from bittrue.testbenches.run.processes.find import MEMORY, Bin, Process, State
from bittrue.testbenches.run.processes.loops import Loop

#: The label of the cycles outside every loop.
NO_LOOP = -1
# Tools count a function's first and last cycles differently, so a few cycles are no gap.
_GAP_SHARE, _GAP_CYCLES = 0.01, 3


def is_gap(measured: float | None, reported: Span | None) -> bool:
    """Whether cycles are too far outside the HLS report's range."""
    if measured is None or reported is None:
        return False
    low, high = reported
    return max(low - measured, measured - high) > max(_GAP_SHARE * high, _GAP_CYCLES)


@dataclass(frozen=True)
class LoopAccount:
    loop: Loop
    #: With those of the loops inside it.
    cycles: int
    #: Those in which a port held it up.
    waiting_cycles: int
    #: How often it was entered.
    runs: int
    trips: int

    @property
    def cycles_per_run(self) -> float | None:
        return self.cycles / self.runs if self.runs else None

    @property
    def interval_cycles(self) -> float | None:
        """The mean from one trip to the next. A pipeline's filling and draining do not count."""
        if not self.trips:
            return None
        if self.loop.is_pipelined:
            return len(self.loop.states) + self.waiting_cycles / self.trips
        return self.cycles / self.trips

    @property
    def has_gap(self) -> bool:
        reported = self.loop.reported
        if reported is None:
            return False
        if reported.latency_cycles or not reported.interval_cycles or not self.interval_cycles:
            return is_gap(self.cycles_per_run, reported.latency_cycles)
        slowest = reported.interval_cycles[1] * (1 + _GAP_SHARE)
        return self.loop.is_pipelined and self.interval_cycles > slowest


class Account:
    """The sums over the cases of a profile, laid end to end."""

    def __init__(self, process: Process, name: str) -> None:
        self.process, self.name = process, name
        self._state = functools.cache(process.state)
        self._cycles: Counter[int] = Counter()
        # From one value of the watched nets to the next. A case starts from None.
        self._steps: Counter[tuple[int | None, int]] = Counter()
        self._changes: list[NDArray[np.int64]] = []
        #: How far the tracks reach.
        self.known_cycles = 0

    def add(self, counts: Counts) -> None:
        if not counts.values:
            return
        if self.known_cycles == self.cycles:
            states = [self._state(value) for value in counts.values]
            labels = np.array([(state.bin, self._innermost(state)) for state in states])
            starts, indices = counts.changes.T
            self._changes.append(np.column_stack([starts + self.cycles, labels[indices]]))
            self.known_cycles += counts.known_cycles
        self._cycles.update(dict(zip(counts.values, counts.cycles.tolist(), strict=True)))
        self._steps[None, counts.values[0]] += 1
        for before, after, count in counts.steps.tolist():
            self._steps[counts.values[before], counts.values[after]] += count

    def _innermost(self, state: State) -> int:
        return self.process.loops.index(state.loops[-1]) if state.loops else NO_LOOP

    @property
    def cycles(self) -> int:
        return self._cycles.total()

    # ---- Once every case has been added ----

    @functools.cached_property
    def _seen(self) -> list[tuple[State, int]]:
        return [(self._state(value), cycles) for value, cycles in self._cycles.items()]

    @functools.cached_property
    def activity(self) -> Activity:
        bins = (sum(cycles for state, cycles in self._seen if state.bin == kind) for kind in Bin)
        return Activity(self.name, *bins)

    @functools.cached_property
    def waits(self) -> list[tuple[Bin, str, int]]:
        """The cycles that it was starved or blocked on each port, the longest first."""
        waits: Counter[tuple[Bin, str]] = Counter()
        for state, cycles in self._seen:
            if state.port:
                waits[state.bin, state.port] += cycles
        return [(kind, port, cycles) for (kind, port), cycles in waits.most_common()]

    @property
    def memory_cycles(self) -> int:
        buses = {wait.port for wait in self.process.waits if wait.is_memory} | {MEMORY}
        return sum(cycles for _, port, cycles in self.waits if port in buses)

    @property
    def own_cycles(self) -> int:
        """Those that no other process is to blame for."""
        return self.activity.busy_cycles + self.memory_cycles

    @functools.cached_property
    def calls(self) -> int:
        """How often it took its arguments; 0 if it has no handshake."""
        return sum(cycles for state, cycles in self._seen if state.nets.get("ap_ready"))

    @property
    def busy_cycles_per_call(self) -> float | None:
        return self.activity.busy_cycles / self.calls if self.calls else None

    @property
    def has_gap(self) -> bool:
        """Calls that overlap share their cycles, so only more than the report's is a gap."""
        measured, reported = self.busy_cycles_per_call, self.process.reported_cycles
        return reported is not None and is_gap(measured, (0, reported[1]))

    @functools.cached_property
    def bin_track(self) -> Track:
        return self._track(1)

    @functools.cached_property
    def loop_track(self) -> Track:
        """Its labels are indices into the process's loops."""
        return self._track(2)

    def _track(self, column: int) -> Track:
        changes = np.concatenate([np.zeros((0, 3), np.int64), *self._changes])
        return Track.of(changes[:, 0], changes[:, column], self.known_cycles)

    @functools.cached_property
    def loops(self) -> list[LoopAccount]:
        steps = [
            (None if before is None else self._state(before), self._state(after), count)
            for (before, after), count in self._steps.items()
        ]
        return [self._loop(loop, steps) for loop in self.process.loops]

    def _loop(self, loop: Loop, steps: Sequence[tuple[State | None, State, int]]) -> LoopAccount:
        inside = [(state, cycles) for state, cycles in self._seen if loop in state.loops]
        entries = sum(n for a, b, n in steps if loop in b.loops and not (a and loop in a.loops))
        runs = self.calls if loop.is_whole and self.calls else entries
        waiting = sum(cycles for state, cycles in inside if state.is_held)
        if loop.is_pipelined:
            issued = sum(cycles for state, cycles in inside if _issues(state, loop))
            trips = issued - runs * _issues_exit_test(loop, issued, runs)
        else:
            # A trip ends in a latch. A pass that leaves earlier has only made the exit test.
            ends = ((b, n) for a, b, n in steps if a and a.at in loop.latches and loop in a.loops)
            trips = sum(
                n for after, n in ends if after.at == loop.header or loop not in after.loops
            )
        low, high = (loop.reported and loop.reported.trips) or (0, 0)
        if low == high > 0 and trips >= low:
            # A free-running device has entered the loop once more, to wait for the next call.
            runs = min(runs, round(trips / low))
        return LoopAccount(loop, sum(cycles for _, cycles in inside), waiting, runs, max(trips, 0))


def _issues(state: State, loop: Loop) -> bool:
    """Whether a pipeline starts an iteration."""
    number = loop.pipeline or 0
    enables = f"ap_enable_reg_pp{number}_iter0", f"ap_reg_ppiten_pp{number}_it0"  # New, and old
    is_enabled = next((state.nets[net] for net in enables if net in state.nets), 1)
    return state.at == loop.header and bool(is_enabled) and not state.is_held


def _issues_exit_test(loop: Loop, issued: int, runs: int) -> bool:
    """A constant trip count in the report settles it, if the count agrees but for that test."""
    low, high = (loop.reported and loop.reported.trips) or (0, None)
    if low == high and issued in (runs * low, runs * (low + 1)):
        return issued > runs * low
    return loop.issues_exit_test
