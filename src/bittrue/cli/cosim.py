"""`bittrue cosim`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bittrue._files import write_atomically
from bittrue.cli import common, shared
from bittrue.cli.outputs import Views, check_waves, command
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.reports import terminal
from bittrue.testbenches.bench import loader
from bittrue.testbenches.bench.definition import TEST_BENCH, BenchDefinition
from bittrue.testbenches.cpp.model import CppModel, stated_model
from bittrue.testbenches.run.cosim import Cosimulation, cosimulate
from bittrue.testbenches.run.recorded import RecordedBench, replay_recording
from bittrue.testbenches.run.report import Report
from bittrue.testbenches.run.runner import command_name, file_stem, saved
from bittrue.vectors import files

_SHOWN_LINES = 15


@shared.options(
    shared.SEED,
    shared.MIXED_CONDITIONS,
    shared.BACKEND,
    shared.OUT,
    shared.REPORTS,
    shared.BASELINE,
    shared.VERBOSE,
)
def cosim(
    views: Views,
    export: Annotated[
        str,
        typer.Argument(
            metavar="EXPORT", help="A solution or component folder, or a bench with a C++ model."
        ),
    ],
    source: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A source, in place of the project's. May be repeated."),
    ] = None,
    tb: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A test bench's code or data. May be repeated."),
    ] = None,
    cflags: Annotated[
        list[str] | None, typer.Option(metavar="FLAGS", help="More flags for the compiler.")
    ] = None,
    tolerance: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=ULPS", help="How far a floating-point output may differ."),
    ] = None,
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Replay the vendor's sim/tv vectors instead.")
    ] = False,
    waves: common.Waves = None,
    no_waves: common.NoWaves = False,
) -> None:
    """Run a project's own C test bench, with each call made on both the C++ and the RTL."""
    views.check_inputs([Path(export), *(source or ()), *(tb or ())])
    check_waves(waves)
    settings, conditions = views.settings(examples=0, waves=waves), views.conditions
    ulps = _tolerances(tolerance or ())
    if recorded:
        if source or tb or cflags:
            raise InputError(
                "--recorded compiles no C++, so it takes no --source, --tb or --cflags"
            )
        with progress():
            taped = RecordedBench(Path(export).absolute())
            settings = replace(settings, timing=conditions.timing(taped.design.clock_mhz))
            report = replay_recording(taped, settings, command())
        views.finish(Report((report,)), traced=[] if no_waves else [taped])
    model = stated_model(Path(), source or (), None, " ".join(cflags or ()), tb or ())
    with progress():
        bench = _bench(export, model, ulps, settings.out)
        chosen = conditions.timing(bench.design.clock_mhz if conditions.platform_name else None)
        views.check_baseline([bench.name], chosen.name if chosen else None)
        done = cosimulate(bench, replace(settings, timing=chosen), command())
    _show(bench, done, settings.out)
    views.finish(
        Report((done.report,)),
        traced=[] if no_waves else [bench],
        test_bench_status=done.ending.status,
    )


def _tolerances(stated: Sequence[str]) -> dict[str, int]:
    pairs = [each.partition("=")[::2] for each in stated]
    for text, (name, ulps) in zip(stated, pairs, strict=True):
        if not name or not ulps.isascii() or not ulps.isdigit() or len(ulps) > 18:
            raise InputError(f"--tolerance takes NAME=ULPS, such as y=4, not {text!r}")
    return {name: int(ulps) for name, ulps in pairs}


def _bench(export: str, model: CppModel, tolerance: dict[str, int], out: Path) -> BenchDefinition:
    is_stated = bool(model.sources or model.flags or model.test_bench or tolerance)
    if export.lower().endswith(".py"):
        if is_stated:
            raise InputError(f"{export} is a bench, so state its files, flags and tolerance in it")
        return common.one_bench(export, "cosim")
    bench = loader.of_export(export, model, tolerance=tolerance)
    if not is_stated:
        return bench
    # The other commands take no such options, so they need a file that states them.
    bench.origin = replace(bench.origin, command_name=None)
    command_name(bench, out)
    return bench


def _show(bench: BenchDefinition, done: Cosimulation, out: Path) -> None:
    assert bench.cpp is not None
    console, project = terminal.make_console(), bench.cpp.programs.project
    for label, sources in (("Source", project.sources), ("Test bench", project.test_bench)):
        console.print(f"{label}: {', '.join(os.path.relpath(each.path) for each in sources)}")
    stem, lines = out / file_stem(bench.name, TEST_BENCH), done.ending.output.splitlines()
    if len(lines) > _SHOWN_LINES:
        write_atomically(log := stem.with_name(f"{stem.name}.log"), done.ending.output)
        console.print(f"It printed {len(lines):,} lines, which are in {log}. The last:")
    for line in lines[-_SHOWN_LINES:]:
        console.print(f"  | {line[:400]}")
    if done.report.passed and (path := saved(stem, files.SUFFIX, files.to_bytes(done.case))):
        console.print(f"Its calls: {command('replay', path, '--bench', command_name(bench, out))}")
