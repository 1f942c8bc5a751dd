"""Searches for small FIFO depths, and confirms them on the design's own FIFOs."""

import bisect
import contextlib
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from bittrue.errors import InputError
from bittrue.testbenches.analysis.leftovers import Leftovers, find_leftovers
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.run.fifos import probes, waits
from bittrue.testbenches.run.fifos.find import MAX_DEPTH, Fifo, find_fifos
from bittrue.testbenches.run.fifos.probes import Depths, Usage
from bittrue.testbenches.run.regression import Settings, bench_report, case_seed, regression_cases
from bittrue.testbenches.run.report import BenchReport, CaseReport
from bittrue.testbenches.run.runner import Outcome, Runner, file_stem
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors.case import Case
from bittrue.vectors.timing import IDEAL, RANDOM

_log = logging.getLogger(__name__)

# Deep enough that a FIFO seldom limits the throughput.
_ROOMY_DEPTH = 4096
_CONFIRMING_SEEDS = 3


@dataclass(frozen=True)
class Trial:
    """Some cases on one set of depths, up to the first failure."""

    cases: tuple[CaseReport, ...]
    #: Over the cases with `ideal` timing, and a failing one.
    usage: Mapping[Fifo, Usage]
    peaks: Mapping[Fifo, int]
    last: Outcome

    @property
    def passed(self) -> bool:
        return self.last.failure is None

    @property
    def hung(self) -> bool:
        return self.last.failure is not None and self.last.failure.kind == "hang"

    @property
    def cycles(self) -> int:
        return sum(case.cycles for case in self.cases if case.timing == IDEAL.name)


@dataclass(frozen=True)
class Advice:
    depths: Depths
    #: The least that does not fail, with the other FIFOs at their `depths`.
    least: Depths
    #: Those that cannot be part of a deadlock at any depth.
    proved: set[Fifo]
    #: With `ideal` timing: the best seen with deep FIFOs.
    best_cycles: int
    #: The design's own FIFOs at `depths`, on new seeds.
    confirmation: Trial


@dataclass(frozen=True)
class Study:
    #: Of the design as it is.
    report: BenchReport
    usage: Mapping[Fifo, Usage]
    cycles: int
    #: None if it was not asked for, or no depths make the design pass.
    advice: Advice | None
    leftovers: Leftovers


def study(bench: BenchDefinition, settings: Settings, slack_percent: float | None) -> Study:
    """Profile the FIFOs. With a slack, also find depths that lose at most that much throughput."""
    if not (fifos := find_fifos(bench.design)):
        raise InputError(
            f"{bench.design.top} has no FIFOs between its processes. Those of a DATAFLOW region "
            "are found by their ports, such as if_full_n, and their DEPTH parameter."
        )
    calm = list(regression_cases(bench, replace(settings, timing=IDEAL)))
    if not calm:
        raise InputError(f"{bench.name} has no case to run")
    cases, declared = [*calm, *_stalling(calm, settings.seed, 0)], {f: f.depth for f in fifos}
    with Runner(
        bench, settings.backend, export=probes.probed(bench.design, declared), verifies=False
    ) as runner:
        now = _trial(runner, cases, declared)
        leftovers = find_leftovers(runner, calm, declared)
    reports = list(now.cases)
    if not now.passed:
        with Runner(bench, settings.backend, verifies=False) as plain:
            stem = settings.out / file_stem(bench.name, now.last.case.name)
            failure = plain.investigate(now.last, stem).failure
        assert failure is not None
        message = failure.message.partition(f"\n{waits.SIZING_ADVICE}")[0]
        reports[-1] = replace(now.last, failure=replace(failure, message=message)).report()
    advice = None
    if slack_percent is not None and (now.passed or now.hung) and not leftovers.growing:
        fresh = [c for k in range(_CONFIRMING_SEEDS) for c in _stalling(calm, settings.seed, k + 1)]
        advice = _advise(bench, cases, [*calm, *fresh], declared, slack_percent, settings.backend)
    if advice and now.hung:  # Only with these depths does every call come to its end.
        export = probes.probed(bench.design, advice.depths)
        with Runner(bench, settings.backend, export=export, verifies=False) as runner:
            leftovers = find_leftovers(runner, calm, advice.depths)
    report = replace(bench_report(bench, reports), latent_fault=leftovers.fault)
    return Study(report, now.usage, now.cycles, None if leftovers.growing else advice, leftovers)


def _stalling(cases: Sequence[Case], seed: int, round_: int) -> list[Case]:
    names = (f"{case.name.removesuffix('/ideal')}/random" for case in cases)
    return [
        replace(case, name=name, timing=RANDOM, seed=case_seed(seed, f"{name}/{round_}"))
        for name, case in zip(names, cases, strict=True)
    ]


def _trial(runner: Runner, cases: Sequence[Case], depths: Depths) -> Trial:
    reports, usage, peaks = [], dict.fromkeys(depths, Usage()), dict.fromkeys(depths, 0)
    for case in cases:
        outcome, seen = runner.run_probed(case, depths)
        reports.append(outcome.report())
        for fifo, used in seen.items():
            peaks[fifo] = max(peaks[fifo], used.peak)
            if case.timing == IDEAL or outcome.failure:
                usage[fifo] = usage[fifo].then(used)
        if outcome.failure:
            break
    return Trial(tuple(reports), usage, peaks, outcome)


def _advise(
    bench: BenchDefinition,
    cases: Sequence[Case],
    confirming: Sequence[Case],
    declared: Depths,
    slack: float,
    backend: Backend,
) -> Advice | None:
    elastic = probes.probed(bench.design, declared, elastic=True)
    with contextlib.ExitStack() as stack:
        tried: dict[tuple[int, ...], Trial] = {}

        @functools.cache
        def runner_on(chosen: Backend) -> Runner:
            return stack.enter_context(Runner(bench, chosen, export=elastic, verifies=False))

        def attempt(depths: Depths) -> Trial:
            if (key := tuple(depths.values())) not in tried:
                fits = all(depth < probes.ring_words(fifo) for fifo, depth in depths.items())
                tried[key] = _trial(runner_on(backend if fits else Backend()), cases, depths)
            return tried[key]

        if (depths := _working(attempt, declared)) is None:
            return None
        roomy = {fifo: max(depth, _ROOMY_DEPTH) for fifo, depth in depths.items()}
        if attempt(roomy).passed and attempt(roomy).cycles < attempt(depths).cycles:
            depths = roomy
        best = attempt(depths)

        def is_quick(trial: Trial) -> bool:
            return trial.passed and trial.cycles * (1 - slack / 100) <= best.cycles

        # A FIFO that never filled would do the same with one word more than its peak.
        depths = {f: min(depth, f.depths(best.peaks[f] + 1)[-1]) for f, depth in depths.items()}
        smallest = {fifo: fifo.depths(0)[0] for fifo in depths}
        if is_quick(attempt(smallest)):
            depths = smallest
        for fifo in sorted(depths, key=lambda fifo: -fifo.width_bits * depths[fifo]):
            _log.debug("%s: sizing %s", bench.name, fifo.name)
            depths[fifo] = _least(attempt, depths, fifo, is_quick)
        least = {f: _least(attempt, depths, f, lambda trial: trial.passed) for f in depths}
    with Runner(
        bench, backend, export=probes.probed(bench.design, depths), verifies=False
    ) as runner:
        confirmation = _trial(runner, confirming, depths)
    return Advice(depths, least, waits.never_deadlock(list(depths)), best.cycles, confirmation)


def _working(attempt: Callable[[Depths], Trial], declared: Depths) -> dict[Fifo, int] | None:
    """Double the FIFOs that a deadlock is blamed on, until there is none."""
    depths = dict(declared)
    while (trial := attempt(depths)).hung:
        blamed = waits.suspects(trial.usage)
        if not blamed or max(depths[fifo] for fifo in blamed) >= MAX_DEPTH:
            return None
        depths |= {fifo: 2 * depths[fifo] for fifo in blamed}
    return depths if trial.passed else None


def _least(
    attempt: Callable[[Depths], Trial], depths: Depths, fifo: Fifo, suits: Callable[[Trial], bool]
) -> int:
    """The depth that it has suits, and a deeper FIFO is taken to be no worse."""
    choices = fifo.depths(depths[fifo])

    def works(depth: int) -> bool:
        return suits(attempt({**depths, fifo: depth}))

    return choices[bisect.bisect_left(choices, True, hi=len(choices) - 1, key=works)]
