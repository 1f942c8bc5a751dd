"""Results as data. The terminal, JSON and JUnit views all render these."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bittrue.testbenches.calls.results import PortTraffic, bottleneck, total_traffic
from bittrue.testbenches.design.export import Estimate
from bittrue.vectors.case import Case
from bittrue.vectors.timing import IDEAL

#: The least and the most of some count of cycles.
Span = tuple[int, int]

#: What `Failure.depends_on` can name.
TIMING, STATE, EARLIER_CALL = "bus timing", "initial state", "an earlier call"
RESET, OVERLAP = "the reset in mid-call", "overlap"
EARLY_INPUTS = "inputs that change after ap_ready"
RAM_LATENCY = "the read latency of a RAM"
#: The kinds of failure that are not the RTL's: a fault in the model's C++, and a C test bench that
#: fails although the RTL equals the C++.
CPP, TEST_BENCH = "cpp", "test_bench"

_NOT_JUDGED = "not judged, since bittrue injected stalls. Use --timing ideal or --platform"
_ADVICE = {
    EARLIER_CALL: "If the device is meant to keep state, make the model a class.",
    OVERLAP: (
        "It comes out differently if each call waits until the device is silent. If yours always "
        "do, state overlap=False."
    ),
    EARLY_INPUTS: "If an input is ap_stable, name it in stable=.",
}


def span_of(counts: Iterable[int | None]) -> Span | None:
    known = [count for count in counts if count is not None]
    return (min(known), max(known)) if known else None


def in_all(lists: Sequence[Sequence[str]]) -> tuple[str, ...]:
    return tuple(name for name in lists[0] if all(name in each for each in lists)) if lists else ()


def joined(spans: Iterable[Span | None]) -> Span | None:
    return span_of(count for span in spans for count in span or ())


@dataclass(frozen=True)
class FirstWrong:
    """Where the first wrong value left the device, or where it should have."""

    port: str
    #: Counted from power-up.
    cycle: int
    #: Of the value's first byte; in a RAM, of its word.
    address: int | None = None
    #: Of a stream, from 0 in each call.
    beat: int | None = None


@dataclass(frozen=True)
class Failure:
    #: `mismatch`, a `DeviceError.kind`, `CPP` or `TEST_BENCH`.
    kind: str
    #: Which call of the case failed, from 0.
    call_index: int
    message: str
    #: What changed the result when it alone was changed. None if that was not tried.
    depends_on: tuple[str, ...] | None = None
    passes_from_zero: bool = False
    case_file: str | None = None
    picture: str | None = None
    waves: str | None = None
    #: The command that repeats it.
    command: str | None = None
    #: The cycle to look at. For a hang, it is the last in which data moved.
    cycle: int | None = None
    first_wrong: FirstWrong | None = None
    #: Lines on that place, and the transfers around it.
    location: tuple[str, ...] = ()
    #: The processes and loops that were at work in that cycle.
    active: tuple[str, ...] = ()
    #: A GTKWave file that opens `waves` there.
    waves_view: str | None = None

    def describe(self) -> str:
        label = "C++ fault" if self.kind == CPP else self.kind
        place = "" if self.kind == TEST_BENCH else f"{label} in call {self.call_index + 1}: "
        lines = [place + self.message, *self.location]
        if self.depends_on:
            lines.append(f"The result depends on {' and on '.join(self.depends_on)}.")
            if self.passes_from_zero:
                lines.append("It passes if all state starts at zero, as just after configuration.")
            lines += [advice for cause, advice in _ADVICE.items() if cause in self.depends_on]
        elif self.depends_on is not None:
            lines.append(
                "Reruns gave the same wrong result, so the logic or the model is at fault."
            )
        lines += [f"Picture: {self.picture}"] if self.picture else []
        lines += self.close_up
        return "\n".join([*lines, f"Repeat: {self.command}"] if self.command else lines)

    @property
    def close_up(self) -> list[str]:
        """What a traced rerun has added."""
        lines = [f"Active in cycle {self.cycle}:"] if self.active else []
        lines += [f"  {line}" for line in self.active]
        lines += [f"Waveform: {self.waves}"] if self.waves else []
        if self.waves_view:
            lines.append(f"Open it at the fault: {shlex.join(['gtkwave', self.waves_view])}")
        return lines


@dataclass(frozen=True)
class CaseReport:
    name: str
    timing: str
    seed: int
    #: The counts cover the calls that ran to their end.
    calls: int
    compared: int
    cycles: int
    sim_seconds: float
    ports: Mapping[str, PortTraffic]
    unchecked: tuple[str, ...]
    failure: Failure | None
    #: Whether calls were started as soon as the device was ready.
    overlap: bool = False
    latency_cycles: Span | None = None
    interval_cycles: Span | None = None
    notes: tuple[str, ...] = ()
    #: Arrays that held the expected values before every call.
    prefilled: tuple[str, ...] = ()
    #: As `Timing.is_steady`.
    is_steady: bool = True
    #: Kept if the failure has a cycle, for a traced rerun.
    case: Case | None = field(default=None, repr=False, compare=False)

    @property
    def passed(self) -> bool:
        return self.failure is None

    @property
    def bottleneck(self) -> str:
        return bottleneck(self.ports) if self.is_steady else _NOT_JUDGED


def merged(first: CaseReport | None, second: CaseReport) -> CaseReport:
    """Add up two cases that passed."""
    if first is None:
        return second
    return replace(
        first,
        timing=first.timing if first.timing == second.timing else "mixed",
        calls=first.calls + second.calls,
        compared=first.compared + second.compared,
        cycles=first.cycles + second.cycles,
        sim_seconds=first.sim_seconds + second.sim_seconds,
        ports=total_traffic([first.ports, second.ports]),
        unchecked=tuple(sorted({*first.unchecked, *second.unchecked})),
        notes=tuple(dict.fromkeys([*first.notes, *second.notes])),
        prefilled=in_all([first.prefilled, second.prefilled]),
        overlap=first.overlap or second.overlap,
        is_steady=first.is_steady and second.is_steady,
        latency_cycles=joined([first.latency_cycles, second.latency_cycles]),
        interval_cycles=joined([first.interval_cycles, second.interval_cycles]),
    )


@dataclass(frozen=True)
class Share:
    """One kind of coverage. What is waived is in neither count."""

    hit: int
    total: int
    holes: tuple[str, ...]
    #: Each waiver that excused something: its pattern, its reason, and how many.
    waived: tuple[tuple[str, str, int], ...]

    def as_data(self) -> dict[str, Any]:
        waived = [dict(zip(("name", "reason", "count"), each, strict=True)) for each in self.waived]
        return {"hit": self.hit, "total": self.total, "holes": self.holes, "waived": waived}


@dataclass(frozen=True)
class PointReport:
    name: str
    about: str
    cases: tuple[str, ...]
    #: How many calls hit each.
    covers: Mapping[str, int]
    met: bool


@dataclass(frozen=True)
class Coverage:
    functional: Share
    #: None unless the build counted them.
    line: Share | None
    toggle: Share | None
    plan: tuple[PointReport, ...]

    @property
    def shares(self) -> dict[str, Share | None]:
        return {"functional": self.functional, "line": self.line, "toggle": self.toggle}

    def as_data(self) -> dict[str, Any]:
        shares = {kind: share and share.as_data() for kind, share in self.shares.items()}
        return {**shares, "plan": [vars(point) for point in self.plan]}


@dataclass(frozen=True)
class DrawnCalls:
    """How many of them a C++ model could take."""

    legal: int
    discarded: int
    #: Set if nearly all were discarded.
    problem: str | None


@dataclass(frozen=True)
class Evidence:
    """What was verified."""

    export: str
    top: str
    #: Of the Verilog and the ROM files.
    rtl_hash: str
    hls_tool: str | None


@dataclass(frozen=True)
class Speed:
    """The sums over the cases that ran under one timing."""

    timing: str
    is_steady: bool
    calls: int
    cycles: int
    ports: Mapping[str, PortTraffic]

    @classmethod
    def of(cls, cases: Sequence[CaseReport]) -> "Speed":
        return cls(
            cases[0].timing,
            all(case.is_steady for case in cases),
            sum(case.calls for case in cases),
            sum(case.cycles for case in cases),
            total_traffic(case.ports for case in cases),
        )

    def microseconds_per_call(self, clock_mhz: float) -> float:
        return self.cycles / self.calls / clock_mhz

    @property
    def bottleneck(self) -> str:
        return bottleneck(self.ports) if self.is_steady else _NOT_JUDGED


@dataclass(frozen=True)
class BenchReport:
    name: str
    cases: tuple[CaseReport, ...]
    coverage: Coverage | None = None
    estimate: Estimate | None = None
    model_notes: tuple[str, ...] = ()
    drawn_calls: DrawnCalls | None = None
    evidence: Evidence | None = None
    clock_mhz: float | None = None
    #: A fault of the design that no case has run long enough to show.
    latent_fault: str | None = None
    #: Only a profile may be made without one.
    has_model: bool = True

    @property
    def speeds(self) -> list[Speed]:
        """One for each timing, with the best to judge by first."""
        by_timing: dict[str, list[CaseReport]] = {}
        for case in (case for case in self.cases if case.cycles and case.calls):
            by_timing.setdefault(case.timing, []).append(case)
        speeds = map(Speed.of, by_timing.values())
        return sorted(speeds, key=lambda each: (not each.is_steady, each.timing != IDEAL.name))

    @property
    def bottleneck(self) -> str:
        return speeds[0].bottleneck if (speeds := self.speeds) else bottleneck({})

    @property
    def timed_cases(self) -> list[CaseReport]:
        """The cases to set beside the HLS report, which assumes that nothing ever stalls."""
        passed = [case for case in self.cases if case.passed]
        return [case for case in passed if case.timing == IDEAL.name] or passed

    @property
    def latency_cycles(self) -> Span | None:
        return joined(case.latency_cycles for case in self.timed_cases)

    @property
    def interval_cycles(self) -> Span | None:
        return joined(case.interval_cycles for case in self.timed_cases)

    @property
    def compared(self) -> int:
        return sum(case.compared for case in self.cases)

    @property
    def problem(self) -> str | None:
        """Why it fails, beyond what its cases show."""
        if self.latent_fault or not all(case.passed for case in self.cases):
            return self.latent_fault
        if self.drawn_calls and self.drawn_calls.problem:
            return self.drawn_calls.problem
        if self.compared or not self.has_model:
            return None
        return "nothing was compared: the model returned no values, or the bench has no cases"

    @property
    def passed(self) -> bool:
        return not self.problem and all(case.passed for case in self.cases)

    @property
    def ports(self) -> dict[str, PortTraffic]:
        return total_traffic(case.ports for case in self.cases)

    @property
    def unchecked(self) -> list[str]:
        return sorted({name for case in self.cases for name in case.unchecked})

    @property
    def notes(self) -> list[str]:
        notes = list(dict.fromkeys(note for case in self.cases for note in case.notes))
        notes += self.model_notes
        return notes + [
            f"`{name}` held the expected values before every call, so a device that never writes "
            "it would pass. Leave it out of the arguments"
            for name in in_all([case.prefilled for case in self.cases])
        ]

    @property
    def remarks(self) -> list[str]:
        """What every view says besides the verdict."""
        skipped = [f"Not compared: {', '.join(self.unchecked)}"] if self.unchecked else []
        return skipped + [f"Note: {note}" for note in self.notes]


@dataclass(frozen=True)
class Report:
    benches: tuple[BenchReport, ...]
    #: The version of each tool that had a part in it.
    tools: Mapping[str, str] = field(default_factory=dict)
    seed: int | None = None

    @property
    def cases(self) -> list[CaseReport]:
        return [case for bench in self.benches for case in bench.cases]

    @property
    def passed(self) -> bool:
        return bool(self.benches) and all(bench.passed for bench in self.benches)

    @property
    def record(self) -> list[str]:
        """What a reader needs to trust the verdict, or to repeat it."""
        lines = []
        for each in dict.fromkeys(bench.evidence for bench in self.benches if bench.evidence):
            made_by = f", from {each.hls_tool}" if each.hls_tool else ""
            lines.append(f"Export: {each.export} ({each.top}{made_by}), hash {each.rtl_hash}")
        if self.tools:
            versions = ", ".join(f"{name} {version}" for name, version in self.tools.items())
            seed = "" if self.seed is None else f"; seed {self.seed}"
            lines.append(f"Tools: {versions}{seed}")
        return lines

    @property
    def verdict(self) -> str:
        if not self.passed:
            return "FAIL"
        return "PASS" if all(bench.has_model for bench in self.benches) else "NOT CHECKED"
