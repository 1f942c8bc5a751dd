"""Finds out what a mismatch depends on, by changing one thing at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.readers.stated import with_latencies
from bittrue.testbenches.run import report
from bittrue.testbenches.run.report import Failure
from bittrue.testbenches.sim.messages import Verdict
from bittrue.vectors.case import Case
from bittrue.vectors.timing import IDEAL, RANDOM

_LATENCIES, _RAMS_TRIED_ALONE = (2, 3), 3


def state_seed_of(case: Case) -> int | None:
    return case.seed if case.random_state else None


def without_overlap(case: Case) -> Case:
    return replace(case, calls=tuple(replace(call, gap_cycles=None) for call in case.calls))


def calls_made(case: Case, failure: Failure) -> int:
    """Return how many calls had a part in a failure. Those that overlap it may have caused it."""
    end = failure.call_index + 1
    while end < len(case.calls) and case.calls[end].gap_cycles is not None:
        end += 1
    return end


@dataclass(frozen=True)
class Reruns:
    bench: BenchDefinition
    #: Makes the calls with these indices, from the initial state with this seed.
    play: Callable[[Case, Sequence[int], int | None], tuple[Sequence[Verdict], Failure | None]]
    #: Runs a case with no input changing before ap_done.
    play_with_stable_inputs: Callable[[Case], Failure | None]

    def causes(self, case: Case, verdicts: Sequence[Verdict], failure: Failure) -> tuple[str, ...]:
        """Return the changes that alter the failing call's result."""
        last, end, state = failure.call_index, calls_made(case, failure), state_seed_of(case)
        seen = _signature(verdicts, failure)

        def differs(changed: Case, first: int = 0, state_seed: int | None = state) -> bool:
            return bool(_signature(*self.play(changed, range(first, end), state_seed)) != seen)

        other_timing = replace(case, timing=RANDOM if case.timing == IDEAL else IDEAL)
        other_states = (None if case.random_state else case.seed, case.seed + 1)
        needs_overlap = case.overlaps and differs(without_overlap(case))
        may_need_history = last > 0 and not self.bench.has_state and not needs_overlap
        causes = {
            report.TIMING: differs(other_timing),
            report.STATE: any(differs(case, state_seed=seed) for seed in other_states),
            report.EARLIER_CALL: may_need_history and differs(case, first=last),
            report.OVERLAP: needs_overlap,
        }
        if case.calls[last].reset_after_cycles is not None:
            calls = list(case.calls)
            calls[last] = replace(calls[last], reset_after_cycles=None)
            causes[report.RESET] = differs(replace(case, calls=tuple(calls)))
        if self.bench.options.overlap and (causes[report.TIMING] or needs_overlap):
            causes[report.EARLY_INPUTS] = self._needs_stable_inputs(
                replace(case, calls=case.calls[:end])
            )
        return tuple(cause for cause, matters in causes.items() if matters)

    def _needs_stable_inputs(self, case: Case) -> bool:
        if not self.bench.design.is_started_by_pin:
            return False
        # With no overlap at all, only what happens after ap_ready tells the two runs apart.
        lone = replace(without_overlap(case), timing=RANDOM)
        fails = self.play(lone, range(len(lone.calls)), state_seed_of(case))[1] is not None
        return fails and self.play_with_stable_inputs(lone) is None


def other_latencies(export: Export, options: Options) -> Iterator[tuple[dict[str, int], Export]]:
    """Yield the export with slower RAMs, of those whose latency neither it nor the user tells."""
    ports, stated = Ports(export, options), export.by_carrier(options.ram_latency)
    untold = [
        argument.name
        for argument in export.arguments
        if (way := argument.way_in) and way.kind == "ram" and ports.carrying(way).is_read(way)
        if not way.depth and way.latency_cycles == 1 and argument.name not in stated
    ]
    groups = [untold, *([name] for name in untold if 1 < len(untold) <= _RAMS_TRIED_ALONE)]
    for cycles in _LATENCIES if untold else ():
        for names in groups:
            latencies = dict.fromkeys(names, cycles)
            yield latencies, with_latencies(export, latencies)


def _signature(verdicts: Sequence[Verdict], failure: Failure | None) -> Any:
    if failure is None or failure.kind != "mismatch":
        return failure and failure.kind
    comparison = verdicts[-1].comparison
    return failure.call_index, comparison and comparison.fingerprint
