"""What a call may cost at most, so that a fault which only wastes cycles or bursts is seen too.

The bounds come from the shapes alone. They hold under `ideal` timing, and leave some room.
"""

from collections.abc import Iterable

from bittrue.golden._shapes import ceil_div
from bittrue.testbenches.calls.results import Result
from bittrue.vectors.timing import IDEAL, Timing

#: Of the strided DMA.
WORD_BYTES, BURST_BYTES, MOST_IN_FLIGHT = 16, 256, 32


def spans(size_bytes: int, unit_bytes: int) -> int:
    """Return the most aligned units that a run of bytes can touch."""
    return ceil_div(size_bytes - 1, unit_bytes) + 1


def first_excess(limits: Iterable[tuple[str, int, int]]) -> str | None:
    """Describe the first (what, count, most) whose count is over its limit."""
    over = (f"the call has {n:,} {what}, over {most:,}" for what, n, most in limits if n > most)
    return next(over, None)


def in_flight(result: Result, reads: int, writes: int) -> list[tuple[str, int, int]]:
    return [
        (f"{way} in flight on {name}", traffic.outstanding_max, most)
        for name, port in result.ports.items()
        for way, traffic, most in (("reads", port.read, reads), ("writes", port.write, writes))
    ]


def cycles(result: Result, timing: Timing, most: int) -> list[tuple[str, int, int]]:
    """Allow 5% more. Bus models with a latency of over one cycle also get the memory's cycles."""
    ways = [way for port in result.ports.values() for way in (port.read, port.write)]
    is_prompt = all(way.latency_min_cycles <= 1 for way in ways)
    waited = 0 if is_prompt else sum(way.memory_cycles for way in ways)
    return [("cycles", result.cycles, most + most // 20 + waited)] if timing == IDEAL else []
