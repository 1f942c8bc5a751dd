"""`--timing`, `--platform` and `--clock-mhz`, which together decide a run's timing and clock."""

from dataclasses import dataclass, replace

from bittrue.errors import InputError
from bittrue.testbenches.run.report import BenchReport
from bittrue.vectors.platforms import as_platform
from bittrue.vectors.timing import Timing, as_timing

_LEAST_MHZ, _MOST_MHZ = 1, 10_000


@dataclass(frozen=True)
class Conditions:
    timing_name: str | None = None
    platform_name: str | None = None
    clock_mhz: float | None = None

    def __post_init__(self) -> None:
        if self.timing_name and self.platform_name:
            raise InputError("--platform is a timing of its own, so it takes no --timing")
        if self.clock_mhz is not None and not _LEAST_MHZ <= self.clock_mhz <= _MOST_MHZ:
            raise InputError(
                f"--clock-mhz is {_LEAST_MHZ} to {_MOST_MHZ:,}, not {self.clock_mhz:g}"
            )
        self.timing()

    def timing(self, target_mhz: float | None = None) -> Timing | None:
        """Return the timing that was chosen, if any, for an export with this target clock."""
        if not self.platform_name:
            return as_timing(self.timing_name) if self.timing_name else None
        platform = as_platform(self.platform_name)
        return platform.timing(self.clock_mhz or target_mhz or platform.usual_clock_mhz)

    def applied_to(self, bench: BenchReport) -> BenchReport:
        clock_mhz = self.clock_mhz or bench.clock_mhz
        if not self.platform_name:
            return replace(bench, clock_mhz=clock_mhz)
        platform = as_platform(self.platform_name)
        notes = [*bench.model_notes, platform.note]
        if not clock_mhz:
            clock_mhz = platform.usual_clock_mhz
            notes.append(f"a clock of {clock_mhz:g} MHz is assumed. State yours with --clock-mhz")
        return replace(bench, clock_mhz=clock_mhz, model_notes=tuple(notes))
