"""`bittrue fifos`."""

from pathlib import Path
from typing import Annotated

import typer

from bittrue.cli import common, shared
from bittrue.cli.outputs import Views
from bittrue.cli.progress import progress
from bittrue.reports import fifo_view, terminal
from bittrue.testbenches.analysis.fifo_sizing import study
from bittrue.testbenches.run.report import BenchReport, Report


@shared.options(shared.SEED, shared.NATIVE_BACKEND, shared.OUT, shared.JSON)
def fifos(
    views: Views,
    bench: common.BenchName,
    slack: Annotated[
        float, typer.Option(metavar="PERCENT", help="Throughput that smaller depths may cost.")
    ] = 1.0,
    profile: Annotated[
        bool, typer.Option("--profile", help="Only show how the FIFOs are used.")
    ] = False,
    examples: Annotated[int, typer.Option(min=0, help="Calls drawn from the strategy.")] = 8,
    case: common.CaseGlob = None,
) -> None:
    """Profile a dataflow design's FIFOs, explain a deadlock, and find small depths."""
    views.check_native("fifos")
    views.check_inputs([Path(bench)])
    common.check_percent("--slack", slack)
    with progress():
        chosen = common.one_bench(bench, "fifos")
        settings = views.settings(examples=examples, only=case)
        found = study(chosen, settings, None if profile else slack)
    console, reports = terminal.make_console(), [found.report]
    fifo_view.show(console, found)
    if not (found.advice or profile or found.report.passed or found.leftovers.growing):
        console.print("No depths were found with which it passes, so look for another cause.")
    if found.advice and not found.advice.confirmation.passed:
        reports.append(BenchReport("suggested depths", found.advice.confirmation.cases))
    views.finish(Report(tuple(reports)), cases=False, bandwidth=False, **fifo_view.figures(found))
