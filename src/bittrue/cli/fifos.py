"""`bittrue fifos`."""

from pathlib import Path
from typing import Annotated

import typer

from bittrue.cli import common
from bittrue.cli.outputs import Views, check_outputs
from bittrue.cli.progress import progress
from bittrue.reports import fifo_view, terminal
from bittrue.testbenches.analysis.fifo_sizing import study
from bittrue.testbenches.run.regression import DEFAULT_OUT, Settings
from bittrue.testbenches.run.report import BenchReport, Report


def fifos(
    bench: common.BenchName,
    slack: Annotated[
        float, typer.Option(metavar="PERCENT", help="Throughput that smaller depths may cost.")
    ] = 1.0,
    profile: Annotated[
        bool, typer.Option("--profile", help="Only show how the FIFOs are used.")
    ] = False,
    examples: Annotated[int, typer.Option(min=0, help="Calls drawn from the strategy.")] = 8,
    case: common.CaseGlob = None,
    seed: common.Seed = 0,
    out: common.Out = DEFAULT_OUT,
    json: common.JsonFile = None,
    simulator: common.NativeSimulator = "verilator",
) -> None:
    """Profile a dataflow design's FIFOs, explain a deadlock, and find small depths."""
    backend = common.native_backend(simulator, "fifos")
    views = Views(json, seed=seed)
    check_outputs([Path(bench)], json)
    common.check_percent("--slack", slack)
    with progress():
        chosen = common.one_bench(bench, "fifos")
        settings = Settings(seed, examples, only=case, out=out, backend=backend)
        found = study(chosen, settings, None if profile else slack)
    console, reports = terminal.make_console(), [found.report]
    fifo_view.show(console, found)
    if not (found.advice or profile or found.report.passed or found.leftovers.growing):
        console.print("No depths were found with which it passes, so look for another cause.")
    if found.advice and not found.advice.confirmation.passed:
        reports.append(BenchReport("suggested depths", found.advice.confirmation.cases))
    views.finish(Report(tuple(reports)), cases=False, bandwidth=False, **fifo_view.figures(found))
