"""The regression: a bench's directed cases, its corpus, and calls drawn from its strategy."""

import contextlib
import fnmatch
import functools
import itertools
import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import hypothesis

from bittrue._cache import digest
from bittrue._user_code import describe_error
from bittrue.errors import InputError
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.run import farm, workers
from bittrue.testbenches.run.coverage.tally import Tally
from bittrue.testbenches.run.drawing import hypothesis_settings, seed_alone
from bittrue.testbenches.run.report import BenchReport, CaseReport, Coverage, DrawnCalls, Evidence
from bittrue.testbenches.run.runner import Outcome, Runner, file_stem
from bittrue.testbenches.run.transactions import CsvLog
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors import files
from bittrue.vectors.case import Call, Case, Values
from bittrue.vectors.timing import IDEAL, RANDOM, ZYNQ, Timing

_log = logging.getLogger(__name__)

DEFAULT_OUT = Path("bittrue-out")
_CALLS_PER_CASE = 4
_DRAWN_TIMINGS = (RANDOM, RANDOM, IDEAL, RANDOM, ZYNQ)
# Which drawn cases overlap their calls. Over ten cases, each timing comes both with and without.
_DRAWN_OVERLAP = (False, True, True, False, False, True, False, False, True, True)
# In a gap, the next call's stream data waits at a device that may be idle.
_STALLED_GAP_CYCLES = (None, 0, 8, 0)
_MOST_CALLS_IN_FLIGHT = 256
# Each diagnosis reruns its case several times, and more of them would say the same.
DIAGNOSED_FAILURES = 3


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    #: How many calls to draw from the strategy.
    examples: int = 40
    #: Replaces every case's own timing.
    timing: Timing | None = None
    backend: Backend = field(default_factory=Backend)
    #: A glob pattern over case names.
    only: str | None = None
    #: A `.fst` file, which keeps the first failure or else the last case; or a folder for all.
    waves: Path | None = None
    #: Where failing cases and their pictures go.
    out: Path = DEFAULT_OUT
    #: Simulators at once on this machine, or else the address of a Dask scheduler.
    jobs: int = 1
    scheduler: str | None = None
    #: Count lines and toggles.
    coverage: bool = False

    def __post_init__(self) -> None:
        if self.coverage and self.backend != Backend():
            raise InputError("--coverage needs Verilator and the native bus models")
        if self.scheduler and self.waves:
            raise InputError("--waves is for this machine; replay a failing case with it")

    def waves_for(self, stem: str) -> Path | None:
        is_folder = self.waves and not is_one_waveform(self.waves)
        return self.waves / f"{stem}.fst" if self.waves and is_folder else self.waves


def is_one_waveform(waves: Path | None) -> bool:
    """Whether `Settings.waves` is a file, and not a folder."""
    return waves is not None and waves.suffix.lower() == ".fst"


def draw_calls(bench: BenchDefinition, count: int, seed: int) -> list[Values]:
    bench.activate()
    drawn: list[Values] = []
    if not count or bench.strategy is None:
        return drawn

    @hypothesis.seed(seed)
    @hypothesis_settings(count, hypothesis.Phase.generate)
    @hypothesis.given(bench.strategy)
    def collect(arguments: Values) -> None:
        drawn.append(arguments)

    try:
        with seed_alone():
            collect()
    except (Exception, SystemExit) as error:
        raise InputError(f"{bench.name}: the strategy failed: {describe_error(error)}") from error
    return drawn


def case_seed(seed: int, name: str) -> int:
    return int(digest([str(seed), name])[:8], 16)


def corpus(bench: BenchDefinition) -> Iterator[Case]:
    """Yield the saved cases that are this bench's: by its name, or else by its top module."""
    names = [sibling.name for sibling in bench.origin.siblings]
    for path in case_files(bench.origin.corpus):
        case = files.load(path)
        if case.bench not in names:
            heirs = [other.name for other in bench.origin.siblings if other.design.top == case.top]
            case = replace(case, bench=heirs[0] if heirs else case.bench)
            if not heirs and bench is bench.origin.siblings[0]:
                _log.warning("%s is not run here: it is for the top module %s", path, case.top)
        if case.bench == bench.name:
            yield replace(case, name=f"corpus/{path.stem}")


def case_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() == files.SUFFIX)
    return sorted(path for path in found if not path.name.startswith("."))


def regression_cases(bench: BenchDefinition, settings: Settings) -> Iterator[Case]:
    def wanted(name: str) -> bool:
        return settings.only in (None, name) or fnmatch.fnmatchcase(name, settings.only or "")

    def made(stem: str, calls: Sequence[Call], timing: Timing, suffix: str = "") -> Iterator[Case]:
        if wanted(name := f"{stem}/{timing.name}{suffix}") or wanted(stem):
            is_drawn = stem not in bench.directed.sequences
            case = bench.make_case(name, calls, timing, case_seed(settings.seed, name), is_drawn)
            yield from [case] if case.calls or not is_drawn else []

    bench.activate()
    overlaps = bench.options.overlap
    # Calls through AXI-Lite tend to be long, so there the drawn cases are left to do it.
    overlaps_directed = overlaps and (
        bench.cpp is not None or bench.strategy is None or not bench.design.control_bits
    )
    for stem, calls in bench.directed.sequences.items():
        timings = [settings.timing] if settings.timing else bench.directed.timings[stem]
        for timing in timings:
            yield from made(stem, _in_turn(calls), timing)
        # A case with timings of its own is there for its cycles, which overlap would change.
        if overlaps_directed and len(calls) > 1 and stem not in bench.directed.stated_timings:
            for timing in timings:
                yield from made(stem, _overlapping(calls), timing, "-overlapped")
    for case in corpus(bench):
        if wanted(case.name):
            yield replace(case, timing=settings.timing or case.timing)
    drawn = draw_calls(bench, settings.examples, settings.seed)
    for index, start in enumerate(range(0, len(drawn), _CALLS_PER_CASE)):
        timing = settings.timing or _DRAWN_TIMINGS[index % len(_DRAWN_TIMINGS)]
        sequence = _in_turn(drawn[start : start + _CALLS_PER_CASE])
        if overlaps and _DRAWN_OVERLAP[index % len(_DRAWN_OVERLAP)]:
            gaps = _STALLED_GAP_CYCLES if timing.stall_probability else (None, 0, 0, 0)
            sequence = [replace(c, gap_cycles=gap) for c, gap in zip(sequence, gaps, strict=False)]
        yield from made(f"drawn-{index + 1}", sequence, timing)
    if overlaps and drawn and (count := calls_to_fill(bench.design)) > _CALLS_PER_CASE:
        repeated = list(itertools.islice(itertools.cycle(drawn), count))
        for timing in [settings.timing] if settings.timing else (IDEAL, RANDOM):
            yield from made("pipeline-full", _overlapping(repeated), timing)


def calls_to_fill(export: Export) -> int:
    """Return how many calls keep a pipeline full for a while, going by the HLS report."""
    estimate = export.estimate
    if not export.is_started_by_pin or not estimate:
        return 0
    if not estimate.latency_cycles or not estimate.interval_cycles:
        return 0
    in_flight = estimate.latency_cycles[1] // max(estimate.interval_cycles[0], 1)
    return min(2 * in_flight, _MOST_CALLS_IN_FLIGHT)


def _in_turn(calls: Sequence[Values]) -> list[Call]:
    return [Call(arguments) for arguments in calls]


def _overlapping(calls: Sequence[Values]) -> list[Call]:
    return [Call(values, gap_cycles=0 if index else None) for index, values in enumerate(calls)]


def run_cases(
    bench: BenchDefinition,
    cases: Iterable[Case],
    settings: Settings,
    command_for: Callable[[Case], str | None] = lambda case: None,
    tally: Tally | None = None,
    log: CsvLog | None = None,
) -> BenchReport:
    """Run cases. `command_for` gives the command that repeats one, if it needs no new file.

    For a `log`, each case is run once more, with its ports recorded.
    """
    reports: list[CaseReport] = []
    with contextlib.ExitStack() as stack:
        detective = functools.cache(lambda: stack.enter_context(Runner(bench, settings.backend)))
        for outcome in stack.enter_context(contextlib.closing(_outcomes(bench, cases, settings))):
            case, failures = outcome.case, sum(not report.passed for report in reports)
            if outcome.failure and failures < DIAGNOSED_FAILURES:
                stem = settings.out / file_stem(bench.name, case.name)
                outcome = detective().investigate(outcome, stem, command_for(case))
            if log:
                log(bench.name, case.name, detective().transactions(case)[1])
            if tally and not outcome.failure:
                tally.add(case, [verdict.result for verdict in outcome.verdicts], outcome.counts)
            reports.append(outcome.report())
            _log.debug("%s: finished case %d, %s", bench.name, len(reports), case.name)
    return bench_report(bench, reports)


def bench_report(
    bench: BenchDefinition, cases: Sequence[CaseReport], coverage: Coverage | None = None
) -> BenchReport:
    export = bench.design
    evidence = Evidence(export.origin, export.top, export.rtl_hash, export.tool)
    report = BenchReport(
        bench.name,
        tuple(cases),
        coverage,
        export.estimate,
        evidence=evidence,
        clock_mhz=export.clock_mhz,
    )
    if not (cpp := bench.cpp):
        return report
    discards = cpp.discards
    drawn = DrawnCalls(discards.legal, discards.count, discards.problem) if discards.drawn else None
    return replace(report, model_notes=tuple(cpp.notes), drawn_calls=drawn)


def _outcomes(
    bench: BenchDefinition, cases: Iterable[Case], settings: Settings
) -> Generator[Outcome, None, None]:
    backend, waves, coverage = settings.backend, settings.waves, settings.coverage
    make_runner = functools.partial(Runner, bench, backend, waves is not None, coverage=coverage)
    if settings.scheduler:
        yield from farm.on_cluster(bench, cases, backend, coverage, settings.scheduler)
    elif settings.jobs > 1 and not waves:
        yield from workers.on_cores(cases, make_runner, settings.jobs)
    else:
        with make_runner() as runner:
            for case in cases:
                if waves and not is_one_waveform(waves):
                    yield runner.run(case, settings.waves_for(file_stem(bench.name, case.name)))
                else:
                    yield (outcome := runner.run(case, waves))
                    waves = None if outcome.failure else waves
