"""The regression: a bench's directed cases, its corpus, and calls drawn from its strategy."""

import contextlib
import fnmatch
import functools
import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import hypothesis
from hypothesis.internal.conjecture import providers

from bittrue._cache import digest
from bittrue.errors import InputError
from bittrue.testbenches import farm, workers
from bittrue.testbenches.bench import Bench, describe_error
from bittrue.testbenches.coverage.tally import Tally
from bittrue.testbenches.report import BenchReport, CaseReport
from bittrue.testbenches.runner import Outcome, Runner, file_stem
from bittrue.testbenches.simulator import Backend
from bittrue.vectors import files
from bittrue.vectors.case import Call, Case, Values, checked_seed
from bittrue.vectors.timing import IDEAL, RANDOM, ZYNQ, Timing, as_timing

_log = logging.getLogger(__name__)

DEFAULT_OUT = Path("bittrue-out")
_CALLS_PER_CASE = 4
_DRAWN_TIMINGS = (RANDOM, RANDOM, IDEAL, RANDOM, ZYNQ)
# Each diagnosis reruns its case several times, and more of them would say the same.
_DIAGNOSED_FAILURES = 3
_HYPOTHESIS_INTERNALS = ("CONSTANTS_CACHE", "_get_local_constants", "_local_constants")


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
        if self.coverage and not self.backend.is_native:
            raise InputError("--coverage needs Verilator and the native bus models")
        if self.scheduler and self.waves:
            raise InputError("--waves is for this machine; replay a failing case with it")


def is_one_waveform(waves: Path | None) -> bool:
    """Whether `Settings.waves` is a file, and not a folder."""
    return waves is not None and waves.suffix.lower() == ".fst"


def hypothesis_settings(examples: int, *phases: hypothesis.Phase) -> hypothesis.settings:
    return hypothesis.settings(
        max_examples=examples,
        phases=phases,
        database=None,
        deadline=None,
        derandomize=False,
        print_blob=False,
        report_multiple_bugs=False,
        verbosity=hypothesis.Verbosity.quiet,
        suppress_health_check=list(hypothesis.HealthCheck),
    )


@contextlib.contextmanager
def seed_alone() -> Iterator[None]:
    """Hypothesis mixes in the literals of all local modules that are loaded, so an edit to any of
    them would change what a seed draws. It has no public switch for that; a test guards this one.
    """
    if not all(hasattr(providers, name) for name in _HYPOTHESIS_INTERNALS):
        yield
        return
    cache, harvest = providers.CONSTANTS_CACHE, providers._get_local_constants
    cache.cache.clear()
    providers._get_local_constants = type(providers._local_constants)
    try:
        yield
    finally:
        providers._get_local_constants = harvest
        cache.cache.clear()


def draw_calls(bench: Bench, count: int, seed: int) -> list[Values]:
    drawn: list[Values] = []
    if bench.strategy is None or not count:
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


def corpus(bench: Bench) -> Iterator[Case]:
    """Yield the saved cases that are this bench's: by its name, or else by its top module."""
    names = [sibling.name for sibling in bench._siblings]
    for path in case_files(bench._corpus):
        case = files.load(path)
        if case.bench not in names:
            heirs = [other.name for other in bench._siblings if other._export.top == case.top]
            case = replace(case, bench=heirs[0] if heirs else case.bench)
            if not heirs and bench is bench._siblings[0]:
                _log.warning("%s is not run here: it is for the top module %s", path, case.top)
        if case.bench == bench.name:
            yield replace(case, name=f"corpus/{path.stem}")


def case_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() == files.SUFFIX)
    return sorted(path for path in found if not path.name.startswith("."))


def regression_cases(bench: Bench, settings: Settings) -> Iterator[Case]:
    def wanted(name: str) -> bool:
        return settings.only in (None, name) or fnmatch.fnmatchcase(name, settings.only or "")

    def made(stem: str, calls: Sequence[Values], timing: Timing) -> Iterator[Case]:
        if wanted(name := f"{stem}/{timing.name}") or wanted(stem):
            sequence = [Call(arguments) for arguments in calls]
            yield bench._case(name, sequence, timing, case_seed(settings.seed, name))

    for stem, calls in bench._directed.items():
        for timing in [settings.timing] if settings.timing else bench._timings[stem]:
            yield from made(stem, calls, timing)
    for case in corpus(bench):
        if wanted(case.name):
            yield replace(case, timing=settings.timing or case.timing)
    drawn = draw_calls(bench, settings.examples, settings.seed)
    for index, start in enumerate(range(0, len(drawn), _CALLS_PER_CASE)):
        timing = settings.timing or _DRAWN_TIMINGS[index % len(_DRAWN_TIMINGS)]
        yield from made(f"drawn-{index + 1}", drawn[start : start + _CALLS_PER_CASE], timing)


def run_cases(
    bench: Bench,
    cases: Iterable[Case],
    settings: Settings,
    command_for: Callable[[Case], str | None] = lambda case: None,
    tally: Tally | None = None,
) -> BenchReport:
    """Run cases. `command_for` gives the command that repeats one, if it needs no new file."""
    reports: list[CaseReport] = []
    with contextlib.ExitStack() as stack:
        detective = functools.cache(lambda: stack.enter_context(Runner(bench, settings.backend)))
        for outcome in stack.enter_context(contextlib.closing(_outcomes(bench, cases, settings))):
            case, failures = outcome.case, sum(not report.passed for report in reports)
            if outcome.failure and failures < _DIAGNOSED_FAILURES:
                stem = settings.out / file_stem(bench.name, case.name)
                outcome = detective().investigate(outcome, stem, command_for(case))
            if tally and not outcome.failure:
                tally.add(case, [verdict.result for verdict in outcome.verdicts], outcome.counts)
            reports.append(outcome.report())
            _log.debug("%s: finished case %d, %s", bench.name, len(reports), case.name)
    return BenchReport(bench.name, tuple(reports))


def _outcomes(
    bench: Bench, cases: Iterable[Case], settings: Settings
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
                    yield runner.run(case, waves / f"{file_stem(bench.name, case.name)}.fst")
                else:
                    yield (outcome := runner.run(case, waves))
                    waves = None if outcome.failure else waves


def check(
    bench: Bench, seed: int, examples: int, timing: Timing | str | None = None, **backend: Any
) -> None:
    __tracebackhide__ = True
    settings = Settings(
        checked_seed(seed), examples, (timing and as_timing(timing)) or None, Backend(**backend)
    )
    report = run_cases(bench, regression_cases(bench, settings), settings)
    failures = [f"{case.name}: {case.failure.describe()}" for case in report.cases if case.failure]
    if not report.passed:
        summary = report.problem or f"{len(failures)} of {len(report.cases)} cases failed"
        raise AssertionError(
            "\n\n".join([f"{bench.name}: {summary}", *failures[:_DIAGNOSED_FAILURES]])
        )
