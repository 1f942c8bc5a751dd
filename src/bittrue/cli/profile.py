"""`bittrue profile`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bittrue._files import write_atomically
from bittrue.cli import common, shared
from bittrue.cli.outputs import Views
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.reports import profile_view, terminal
from bittrue.reports.perfetto import to_trace
from bittrue.testbenches.analysis import profile as analysis
from bittrue.testbenches.bench import loader
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.bench.unchecked import unchecked_bench
from bittrue.testbenches.run.report import Report
from bittrue.testbenches.run.runner import file_stem
from bittrue.vectors.timing import IDEAL

_log = logging.getLogger(__name__)

_DEFAULT_EXAMPLES = 4


@shared.options(
    shared.SEED, shared.CONDITIONS, shared.NATIVE_BACKEND, shared.OUT, shared.JSON, shared.PAGE
)
def profile(
    views: Views,
    bench: Annotated[
        str, typer.Argument(metavar="BENCH", help="An export, a .py file or a built-in name.")
    ],
    case: common.CaseGlob = None,
    examples: Annotated[
        int | None,
        typer.Option(
            min=0, help=f"Calls to draw. Default: {_DEFAULT_EXAMPLES} if there is no directed case."
        ),
    ] = None,
    shows_all: Annotated[bool, typer.Option("--all", help="Show every process and loop.")] = False,
    trace: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The trace for Perfetto. Default: in the output folder."),
    ] = None,
) -> None:
    """Show where the cycles go: each process and loop, beside the HLS report's estimate."""
    views.check_native("profile")
    views.check_inputs([Path(bench)], trace)
    with progress():
        chosen, has_model = _bench(bench)
        trace = trace or views.settings().out / f"{file_stem(chosen.name)}-trace.json"
        views.check_inputs([Path(bench)], trace)
        if examples is None:
            examples = 0 if chosen.directed.sequences and not case else _DEFAULT_EXAMPLES
        bus_timing = views.conditions.timing(chosen.design.clock_mhz) or IDEAL
        settings = views.settings(examples=examples, timing=bus_timing, only=case)
        found = analysis.profile(chosen, settings, has_model)
    console = terminal.make_console()
    profile_view.show(console, found, shows_all)
    if found.accounts:
        write_atomically(trace, to_trace(found))
        console.print(f"Trace for Perfetto: {trace}")
    notes = (*found.report.model_notes, *profile_view.notes(found))
    report = Report((replace(found.report, model_notes=notes),))
    views.finish(report, cases=False, bandwidth=not found.accounts, **profile_view.figures(found))


def _bench(name: str) -> tuple[BenchDefinition, bool]:
    """Return the bench, and whether it has a model. An export needs none to be profiled."""
    try:
        bench = common.one_bench(name, "profile")
        _ = bench.design, bench.directed.sequences
    except InputError as error:
        if not loader.is_export(name):
            raise
        bench = unchecked_bench(name)
        cause = str(error).splitlines()[0].removesuffix(":")
        _log.warning("the inputs are guessed and no output is checked, since %s", cause)
        return bench, False
    return bench, True
