"""Models of the memory systems of some boards. docs/bandwidth.md has the source of each figure."""

from dataclasses import dataclass

from bittrue.errors import InputError
from bittrue.vectors.timing import Timing


@dataclass(frozen=True)
class Platform:
    name: str
    megabytes_per_second: float
    latency_ns: float
    outstanding_bursts: int
    #: Taken for an export that does not tell its own.
    usual_clock_mhz: float

    def timing(self, clock_mhz: float) -> Timing:
        latency = max(round(self.latency_ns * clock_mhz / 1000), 1)
        return Timing(
            name=self.name,
            read_latency_cycles=latency,
            write_latency_cycles=latency,
            max_bytes_per_cycle=self.megabytes_per_second / clock_mhz,
            max_outstanding_bursts=self.outstanding_bursts,
        )

    @property
    def note(self) -> str:
        return (
            f"`{self.name}` is a model, not a board: {self.megabytes_per_second:,.0f} MB/s for all "
            f"ports together, and a latency of {self.latency_ns:.0f} ns"
        )


PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform("zynq-7000", 3_200, 690, 8, 100),
        Platform("ultra96", 3_940, 245, 16, 200),
        Platform("kria", 14_400, 245, 16, 200),
        Platform("alveo-ddr", 16_830, 245, 32, 300),
        Platform("alveo-hbm", 13_280, 245, 32, 300),
    )
}


def as_platform(name: str) -> Platform:
    if name not in PLATFORMS:
        raise InputError(f"unknown platform {name!r}; choose from {', '.join(PLATFORMS)}")
    return PLATFORMS[name]
