"""`bittrue profile`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bittrue._files import write_atomically
from bittrue.cli import common
from bittrue.cli.conditions import Conditions
from bittrue.cli.outputs import Views, check_outputs
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.reports import profile_view, terminal
from bittrue.reports.perfetto import to_trace
from bittrue.testbenches.analysis import profile as analysis
from bittrue.testbenches.bench import loader
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.bench.unchecked import unchecked_bench
from bittrue.testbenches.run.regression import DEFAULT_OUT, Settings
from bittrue.testbenches.run.report import Report
from bittrue.testbenches.run.runner import file_stem
from bittrue.vectors.timing import IDEAL

_log = logging.getLogger(__name__)

_DEFAULT_EXAMPLES = 4


def profile(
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
    timing: common.TimingName = None,
    platform: common.PlatformName = None,
    clock_mhz: common.ClockMhz = None,
    seed: common.Seed = 0,
    trace: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The trace for Perfetto. Default: in the output folder."),
    ] = None,
    out: common.Out = DEFAULT_OUT,
    json: common.JsonFile = None,
    html: common.HtmlFile = None,
    no_html: common.NoHtml = False,
    simulator: common.NativeSimulator = "verilator",
) -> None:
    """Show where the cycles go: each process and loop, beside the HLS report's estimate."""
    backend = common.native_backend(simulator, "profile")
    conditions = Conditions(timing, platform, clock_mhz)
    views = Views(json, html=html, no_html=no_html, folder=out, seed=seed, conditions=conditions)
    check_outputs([Path(bench)], json, html, trace)
    with progress():
        chosen, has_model = _bench(bench)
        trace = trace or out / f"{file_stem(chosen.name)}-trace.json"
        check_outputs([Path(bench)], json, html, trace)
        if examples is None:
            examples = 0 if chosen.directed.sequences and not case else _DEFAULT_EXAMPLES
        bus_timing = conditions.timing(chosen.design.clock_mhz) or IDEAL
        settings = Settings(seed, examples, bus_timing, only=case, out=out, backend=backend)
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
