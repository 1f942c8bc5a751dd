"""Co-simulation: the user's C test bench makes each call on the C++ and on the RTL."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from bittrue.errors import InputError
from bittrue.testbenches.bench.definition import TEST_BENCH, BenchDefinition
from bittrue.testbenches.cpp.reference import CppReference, TestBenchRun
from bittrue.testbenches.cpp.test_bench import Ending
from bittrue.testbenches.readers.vitis.project import Project
from bittrue.testbenches.run import report
from bittrue.testbenches.run.regression import (
    DIAGNOSED_FAILURES,
    Settings,
    bench_report,
    case_seed,
)
from bittrue.testbenches.run.report import BenchReport, CaseReport, Failure, merged
from bittrue.testbenches.run.runner import Outcome, Runner, file_stem
from bittrue.vectors.case import Call, Case, Values
from bittrue.vectors.timing import IDEAL, RANDOM

_WITHOUT_IT = "To check the RTL with drawn calls instead, give the same folder to: bittrue sim"


@dataclass(frozen=True)
class Cosimulation:
    report: BenchReport
    ending: Ending
    #: The test bench's calls, with the outputs of the C++.
    case: Case


def cosimulate(bench: BenchDefinition, settings: Settings, command: str) -> Cosimulation:
    """`command` repeats the whole run."""
    cpp = _reference(bench)
    timing = settings.timing or IDEAL
    name = f"{TEST_BENCH}/{timing.name}"
    blank = bench.case_of(name, (), timing, case_seed(settings.seed, name))
    waves = settings.waves_for(file_stem(bench.name, name))
    with cpp.building(), Runner(bench, settings.backend, traces=waves is not None) as runner:
        if cpp.predictor.is_sampled:
            # Such a device cannot wait for the test bench. If it gives what the C++ gave, the test
            # bench has had its results all the same.
            run = _built(cpp).run_test_bench(None, keeps_all=True)
            first = runner.run(replace(blank, calls=run.calls), waves)
            passed, failure = first.report(), first.failure
        else:
            with runner.live(blank, waves) as make:
                live = _Live(make)
                run = _built(cpp).run_test_bench(live.answer)
            passed, failure = live.passed or Outcome(blank, (), None).report(), live.failure
        case = replace(blank, calls=run.calls)
        if run.fault and not failure:
            failure = Failure(report.CPP, run.fault.call_index, str(run.fault))
        if failure:
            failure = _explained(runner, case, failure, settings, command)
            failure = replace(failure, waves=str(waves)) if waves else failure
        failure = failure or _judged(run, cpp.programs.project, command)
        notes, kept = (*passed.notes, *_notes(run)), case if failure and failure.cycle else None
        reports = [replace(passed, failure=failure, notes=notes, case=kept)]
        is_worth_it = run.calls and not (failure and failure.kind != report.TEST_BENCH)
        for again in _reruns(bench, case, settings) if is_worth_it else ():
            is_kept = settings.waves is not None and settings.waves != waves
            outcome = runner.run(
                again, settings.waves_for(file_stem(bench.name, again.name)) if is_kept else None
            )
            if outcome.failure and sum(not each.passed for each in reports) < DIAGNOSED_FAILURES:
                outcome = runner.investigate(
                    outcome, settings.out / file_stem(bench.name, again.name)
                )
            reports.append(outcome.report())
    return Cosimulation(bench_report(bench, reports), run.ending, case)


def _reference(bench: BenchDefinition) -> CppReference:
    if not bench.cpp:
        raise InputError(f"the model of {bench.name} is not C++. Run it with: bittrue sim")
    project = bench.cpp.programs.project
    if project.sources and not project.test_bench:
        listed = f" The project lists {', '.join(project.missing)}, not found." * bool(
            project.missing
        )
        raise InputError(
            f"{project.top} has no test bench.{listed} State one with --tb, or draw calls from its "
            "signature with: bittrue sim"
        )
    return bench.cpp


def _built(cpp: CppReference) -> CppReference:
    """If only the test bench does not compile, there is still a way to a verdict."""
    _ = cpp.programs.models
    try:
        _ = cpp.programs.test_bench
    except InputError as error:
        raise InputError(f"{error}\n{_WITHOUT_IT}") from None
    return cpp


class _Live:
    """Makes the test bench's calls on the RTL, and adds up those that pass."""

    def __init__(self, make: Callable[[int, Call], Outcome]) -> None:
        self._make, self._count = make, 0
        self.passed: CaseReport | None = None
        self.failure: Failure | None = None

    def answer(self, call: Call) -> tuple[Values | None, bool]:
        outcome = self._make(self._count, call)
        self._count, self.failure = self._count + 1, outcome.failure
        self.passed = merged(self.passed, replace(outcome, failure=None).report())
        if not outcome.verdicts:
            return None, False
        result = outcome.verdicts[-1].result
        return {**result.outputs, **result.streams}, not outcome.failure


def _explained(
    runner: Runner, case: Case, failure: Failure, settings: Settings, command: str
) -> Failure:
    """Save and diagnose a failure, if the calls up to it were all kept."""
    if failure.call_index >= len(case.calls):
        return replace(failure, command=command)
    case = replace(case, calls=case.calls[: failure.call_index + 1])
    outcome = Outcome(case, (), failure) if failure.kind == report.CPP else runner.run(case)
    if not outcome.failure:
        return replace(failure, command=command)
    stem = settings.out / file_stem(runner.bench.name, case.name)
    return runner.investigate(outcome, stem).failure or failure


def _judged(run: TestBenchRun, project: Project, command: str) -> Failure | None:
    ending = run.ending
    if ending.crash:
        what = f"the test bench {ending.crash}"
    elif ending.status:
        what = f"the test bench ended with the exit status {ending.status}"
    elif not run.count:
        what = f"the test bench never called {project.top}"
    else:
        return None
    lines = [f"{what}."]
    if project.missing:
        lines.append(f"The project lists {', '.join(project.missing)}, which was not found.")
    if run.count:
        lines.append("The RTL equalled the C++ in every call, so the RTL is not to blame.")
    elif not (ending.crash or ending.status):
        lines += ["If a macro switches the call on, define it with --cflags=-DNAME.", _WITHOUT_IT]
    return Failure(report.TEST_BENCH, max(run.count - 1, 0), "\n  ".join(lines), command=command)


def _notes(run: TestBenchRun) -> Iterator[str]:
    if run.count > len(run.calls):
        yield (
            f"of the test bench's {run.count:,} calls, the first {len(run.calls):,} are kept and "
            "made again"
        )
    if run.ending.has_read_empty_stream:
        yield "the test bench reads a stream that is empty, and gets zeros"


def _reruns(bench: BenchDefinition, case: Case, settings: Settings) -> Iterator[Case]:
    """Yield the same calls under stalls, and then each started as soon as the device is ready."""
    assert bench.cpp is not None
    if bench.cpp.was_polled:
        return
    in_turn = case.calls
    overlapped = tuple(replace(call, gap_cycles=0 if n else None) for n, call in enumerate(in_turn))
    variants = [] if settings.timing else [(RANDOM, "", in_turn)]
    if bench.options.overlap and len(in_turn) > 1:
        timings = [settings.timing] if settings.timing else [IDEAL, RANDOM]
        variants += [(timing, "-overlapped", overlapped) for timing in timings]
    for timing, suffix, calls in variants:
        name = f"{TEST_BENCH}/{timing.name}{suffix}"
        yield bench.case_of(name, calls, timing, case_seed(settings.seed, name))
