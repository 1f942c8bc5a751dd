"""What the fuzzer draws: calls, bus timing, overlap, placement, initial state and resets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.design.elements import as_data
from bittrue.vectors.case import Call, Case
from bittrue.vectors.stream import data_of
from bittrue.vectors.timing import IDEAL, RANDOM, Timing

_MOST_CALLS = 4
# A device that is started by pin may be a deep pipeline, and its calls are short.
_MOST_PIPELINED_CALLS = 16
# Where the first choice is the simplest, a failure shrinks towards it.
_RARELY = st.sampled_from([False] * 7 + [True])
_SOMETIMES = st.sampled_from([False] * 4 + [True])
_MOSTLY = st.sampled_from([False] + [True] * 7)
_STALLS = st.sampled_from([0.0, 0.25, 0.6])
_LATENCIES: st.SearchStrategy[int | tuple[int, int]] = st.sampled_from([1, (1, 8), (1, 40), 69])
_SEEDS = st.integers(0, 2**32 - 1)
_GAP_CYCLES = st.sampled_from([None, 0, 0, 0, 0, 0, 1, 2, 7])
_RESET_CYCLES = st.integers(0, 40) | st.integers(0, 2000)


@dataclass(frozen=True)
class Scenario:
    calls: Sequence[Call]
    timing: Timing
    seed: int
    random_state: bool


@st.composite
def _timings(draw: st.DrawFn) -> Timing:
    stalls, latency = draw(_STALLS), draw(_LATENCIES)
    timing = Timing(
        name=IDEAL.name,
        read_latency_cycles=latency,
        write_latency_cycles=latency,
        stall_probability=stalls,
        longest_stall_cycles=RANDOM.longest_stall_cycles if stalls else 0,
        ready_waits_for_valid=bool(stalls),
        reorder=isinstance(latency, tuple),
        scatter=draw(_MOSTLY),
    )
    return timing if timing == IDEAL else replace(timing, name="drawn")


@st.composite
def _calls(draw: st.DrawFn, bench: BenchDefinition, resets: bool) -> Call:
    assert bench.strategy is not None
    # What a reset does to state that a model keeps is the device's own business.
    resets = resets and bool(bench.design.resets) and not bench.has_state
    arguments = draw(bench.strategy)
    return Call(arguments, None, draw(_RESET_CYCLES) if resets and draw(_RARELY) else None)


@st.composite
def _overlapping(
    draw: st.DrawFn, bench: BenchDefinition, one: st.SearchStrategy[Call]
) -> list[Call]:
    most = _MOST_PIPELINED_CALLS if bench.design.is_started_by_pin else _MOST_CALLS
    pairs = draw(st.lists(st.tuples(one, _GAP_CYCLES), min_size=2, max_size=most))
    return [pairs[0][0], *(replace(call, gap_cycles=gap) for call, gap in pairs[1:])]


def scenarios(bench: BenchDefinition, resets: bool = True) -> st.SearchStrategy[Scenario]:
    one = _calls(bench, resets)
    several = st.lists(one, min_size=2, max_size=_MOST_CALLS)
    if bench.options.overlap:
        several |= _overlapping(bench, one)
    single = one.map(lambda call: [call])
    calls = _SOMETIMES.flatmap(lambda repeats: several if repeats else single)
    return st.builds(Scenario, calls, _timings(), _SEEDS, _MOSTLY)


def count_values(calls: Sequence[Call]) -> int:
    values = (value for call in calls for value in call.arguments.values())
    return sum(as_data(data_of(value)).size for value in values)


def size_of(case: Case) -> tuple[int, int]:
    """Order failures by their values, then by how much of the environment they need."""
    resets = sum(call.reset_after_cycles is not None for call in case.calls)
    overlaps = sum(call.gap_cycles is not None for call in case.calls)
    timing = case.timing
    needs = (timing.stall_probability > 0, timing.read_latency_cycles != 1, timing.scatter)
    return count_values(case.calls), resets + overlaps + sum(needs) + case.random_state
