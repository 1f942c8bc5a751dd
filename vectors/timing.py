"""How the memory and the streams around a device behave."""

from dataclasses import dataclass

from bittrue.errors import InputError

_MAX_CYCLES, _MAX_BURSTS = 1_000_000, 1 << 16


@dataclass(frozen=True, kw_only=True)
class Timing:
    """A bus timing. The defaults are `ideal`; a latency is a number, or a range to draw from."""

    name: str = "custom"
    #: From a read request to its first beat.
    read_latency_cycles: int | tuple[int, int] = 1
    #: From a write's last beat to its response.
    write_latency_cycles: int | tuple[int, int] = 1
    #: The mean share of cycles in which a channel stalls. It varies from phase to phase.
    stall_probability: float = 0.0
    #: Some phases open with an unbroken stall of up to this length.
    longest_stall_cycles: int = 0
    #: The first transfer of a call gets no READY before it shows VALID, on both AW and W.
    ready_waits_for_valid: bool = False
    #: Responses with different IDs overtake each other, and read data interleaves. A write becomes
    #: visible at any time up to its response, so a read can overtake it.
    reorder: bool = False
    #: The share of bursts that are answered with SLVERR.
    error_probability: float = 0.0
    #: Buffers are aligned only to the bus, across 4 KB boundaries, and above 4 GB if they can be.
    #: A call's registers are written in any order.
    scatter: bool = False
    #: The most that all m_axi ports and streams can move together, on average.
    max_bytes_per_cycle: float | None = None
    #: The most bursts in flight, on each m_axi port and in each direction.
    max_outstanding_bursts: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError(f"a timing's name must be text, not {self.name!r}")
        for field in ("ready_waits_for_valid", "reorder", "scatter"):
            if getattr(self, field) not in (False, True):
                raise InputError(f"{field} must be True or False, not {getattr(self, field)!r}")
        for field in ("read_latency_cycles", "write_latency_cycles"):
            value = getattr(self, field)
            bounds = tuple(value) if isinstance(value, tuple | list) else (value, value)
            whole = len(bounds) == 2 and all(isinstance(bound, int) for bound in bounds)
            if not whole or not 1 <= bounds[0] <= bounds[1] <= _MAX_CYCLES:
                raise InputError(
                    f"{field} must be 1 to {_MAX_CYCLES:,} or a (low, high) pair, not {value!r}"
                )
            if isinstance(value, list):
                object.__setattr__(self, field, bounds)  # A timing is hashed.
        for field, most in (("stall_probability", 0.9), ("error_probability", 1)):
            value = getattr(self, field)
            if not isinstance(value, int | float) or not 0 <= value <= most:
                raise InputError(f"{field} must be 0 to {most}, not {value!r}")
        longest = self.longest_stall_cycles
        if not isinstance(longest, int) or not 0 <= longest <= _MAX_CYCLES:
            raise InputError(f"longest_stall_cycles must be 0 to {_MAX_CYCLES:,}, not {longest!r}")
        cap, bursts = self.max_bytes_per_cycle, self.max_outstanding_bursts
        if cap is not None and not (isinstance(cap, int | float) and 0.01 <= cap <= 1e9):
            raise InputError(f"max_bytes_per_cycle must be 0.01 to 1e9, not {cap!r}")
        if bursts is not None and not (isinstance(bursts, int) and 1 <= bursts <= _MAX_BURSTS):
            raise InputError(f"max_outstanding_bursts must be 1 to {_MAX_BURSTS:,}, not {bursts!r}")

    @property
    def is_steady(self) -> bool:
        """Whether it leaves nothing to chance that costs cycles, so that speed can be judged."""
        ranges = map(latency_range, (self.read_latency_cycles, self.write_latency_cycles))
        return not self.stall_probability and all(low == high for low, high in ranges)


def latency_range(latency_cycles: int | tuple[int, int]) -> tuple[int, int]:
    return (latency_cycles, latency_cycles) if isinstance(latency_cycles, int) else latency_cycles


IDEAL = Timing(name="ideal")
RANDOM = Timing(
    name="random",
    read_latency_cycles=(1, 40),
    write_latency_cycles=(1, 40),
    stall_probability=0.25,
    longest_stall_cycles=128,
    ready_waits_for_valid=True,
    reorder=True,
    scatter=True,
)
# A Zynq-7020 was seen to repeat a lone 64-beat read every 134 clocks. Of those, 64 carry data and
# one lets the master ask again. No write was measured, so writes get the same latency.
ZYNQ = Timing(name="zynq", read_latency_cycles=69, write_latency_cycles=69)

PRESETS = {timing.name: timing for timing in (IDEAL, RANDOM, ZYNQ)}


def as_timing(timing: Timing | str) -> Timing:
    if isinstance(timing, Timing):
        return timing
    if not isinstance(timing, str) or timing not in PRESETS:
        raise InputError(f"unknown timing {timing!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[timing]
