"""`bittrue sim` and `bittrue replay`."""

import itertools
import logging
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from bittrue.cli import common, shared
from bittrue.cli.outputs import Views, check_waves
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.reports import terminal
from bittrue.testbenches.analysis.parting import first_difference
from bittrue.testbenches.bench import loader
from bittrue.testbenches.run.coverage import store
from bittrue.testbenches.run.coverage.summary import summarise
from bittrue.testbenches.run.coverage.tally import Tally
from bittrue.testbenches.run.regression import (
    Settings,
    case_files,
    is_one_waveform,
    regression_cases,
    run_cases,
)
from bittrue.testbenches.run.report import BenchReport, Report
from bittrue.testbenches.run.transactions import csv_log
from bittrue.testbenches.toolchain import compiler
from bittrue.vectors import files, manifest
from bittrue.vectors.case import Case

_log = logging.getLogger(__name__)


@shared.options(
    shared.SEED,
    shared.MIXED_CONDITIONS,
    shared.BACKEND,
    shared.OUT,
    shared.REPORTS,
    shared.BASELINE,
    shared.VERBOSE,
)
def sim(
    views: Views,
    benches: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[BENCH]...",
            help="Exports with their C++, .py files or built-in names. Default: the "
            "project's, or else all built in.",
        ),
    ] = None,
    examples: Annotated[
        int, typer.Option(min=0, help="Calls drawn from the strategy.")
    ] = Settings.examples,
    case: common.CaseGlob = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Simulators at once. Default: one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the cases on this Dask cluster.")
    ] = None,
    coverage: Annotated[
        bool, typer.Option("--coverage", help="Count lines and toggles too. That is slow.")
    ] = False,
    coverage_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add up coverage over runs, in this file.")
    ] = None,
    waves: common.Waves = None,
    no_waves: common.NoWaves = False,
    transactions: common.Transactions = None,
) -> None:
    """Run the regression: directed cases, the corpus, and calls drawn from the strategy."""
    views.check_inputs([Path(name) for name in benches or ()], coverage_file, transactions)
    check_waves(waves)
    if coverage_file:
        store.check(coverage_file)
    settings = views.settings(
        examples=examples, only=case, waves=waves, scheduler=scheduler, coverage=coverage
    )
    names = benches or loader.builtin_names()
    regress(views, names, settings, jobs, coverage_file, transactions, traces=not no_waves)


def regress(
    views: Views,
    names: Sequence[str],
    settings: Settings,
    jobs: int | None = None,
    coverage_file: Path | None = None,
    transactions: Path | None = None,
    traces: bool = True,
) -> NoReturn:
    conditions, case, runs = views.conditions, settings.only, []
    timing = conditions.timing()
    settings = replace(settings, timing=timing, jobs=jobs or compiler.jobs())
    with progress() as shown, csv_log(transactions) as log:
        chosen = [bench for name in names for bench in loader.load(name)]
        views.check_baseline([bench.name for bench in chosen], timing.name if timing else None)
        for tally in map(Tally, chosen):
            shown.subject = tally.bench.name if chosen[1:] else ""
            if conditions.platform_name:
                settings = replace(settings, timing=conditions.timing(tally.bench.design.clock_mhz))
            if cases := _peeked(regression_cases(tally.bench, settings), may_be_empty=not case):
                runs.append((run_cases(tally.bench, cases, settings, tally=tally, log=log), tally))
                settings = _keep_failing_waves(settings, runs[-1][0])
        if not runs:
            raise InputError(f"no case matches {case!r}")
        if coverage_file:
            store.merge(coverage_file, [tally for _, tally in runs])
    reports = [replace(report, coverage=summarise(tally)) for report, tally in runs]
    views.finish(Report(tuple(reports)), traced=chosen if traces else ())


@shared.options(shared.BACKEND, shared.OUT, shared.REPORTS, shared.BASELINE, shared.VERBOSE)
def replay(
    views: Views,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A case file, or a folder of them.")],
    bench: common.SavedBench = None,
    waves: common.Waves = None,
    no_waves: common.NoWaves = False,
    transactions: common.Transactions = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="EXPORT", help="Name the first signal that differs in this export."),
    ] = None,
) -> None:
    """Run saved cases against the outputs that they hold."""
    check_waves(waves)
    settings = views.settings(waves=waves)
    if (path / manifest.NAME).exists():
        manifest.load(path)  # It refuses a vector set whose raw files are damaged.
    paths = case_files(path) if path.is_dir() else [path]
    if not paths:
        raise InputError(f"{path} holds no case files (*{files.SUFFIX})")
    views.check_inputs([*paths, path / manifest.NAME, Path(bench or "")], transactions)
    if against and paths[1:]:
        raise InputError(f"--against takes one case, and {path} holds {len(paths)}")
    groups: dict[str, dict[Case, str]] = {}
    for file in paths:
        case = files.load(file)
        words = ["bittrue", "replay", str(file), *(["--bench", bench] if bench else [])]
        groups.setdefault(case.bench, {})[case] = shlex.join(words + settings.backend.flags)
    reports, targets, parting = [], [], None
    with progress(), csv_log(transactions) as log:
        for name, commands in groups.items():
            target = loader.for_saved(name, next(iter(commands)).rtl, bench)
            if any(case.rtl != target.design.rtl_hash for case in commands):
                _log.warning(
                    "the RTL of %s is not the one that these cases were saved from", target.name
                )
                if bench is None and loader.is_builtin(name):
                    _log.warning("that is the built-in bench; give your own with --bench")
            if against:
                parting = first_difference(target, next(iter(commands)), against)
            targets.append(target)
            reports.append(run_cases(target, commands, settings, commands.get, log=log))
            settings = _keep_failing_waves(settings, reports[-1])
    extra: dict[str, Any] = {}
    if parting:
        terminal.make_console().print(parting.describe())
        extra["against"] = asdict(parting)
    is_traced = not no_waves and not against
    views.finish(Report(tuple(reports)), traced=targets if is_traced else (), **extra)


def _peeked(cases: Iterator[Case], may_be_empty: bool) -> Iterator[Case] | None:
    """A bench of which `--case` chooses nothing is not even built."""
    first = list(itertools.islice(cases, 1))
    return itertools.chain(first, cases) if first or may_be_empty else None


def _keep_failing_waves(settings: Settings, report: BenchReport) -> Settings:
    is_taken = is_one_waveform(settings.waves) and not report.passed
    return replace(settings, waves=None) if is_taken else settings
