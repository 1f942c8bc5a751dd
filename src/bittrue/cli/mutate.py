"""`bittrue mutate`."""

from pathlib import Path
from typing import Annotated

import typer

from bittrue.cli import common, shared
from bittrue.cli.outputs import Views
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.reports import mutation_view, terminal
from bittrue.testbenches.analysis.mutation import campaign
from bittrue.testbenches.run.report import BenchReport, Report


class _TooFewCaught(BenchReport):
    @property
    def problem(self) -> str:
        return "every case passes, but the mutation score is below --min-score"


@shared.options(shared.SEED, shared.NATIVE_BACKEND, shared.OUT, shared.JSON, shared.PAGE)
def mutate(
    views: Views,
    bench: common.BenchName,
    mutants: Annotated[int, typer.Option(min=1, help="Faults to plant.")] = 120,
    min_score: Annotated[
        float, typer.Option(metavar="PERCENT", help="Fail if a smaller share is caught.")
    ] = 0,
    proofs: Annotated[
        bool, typer.Option(help="Use Yosys to prove survivors equivalent. Otherwise all count.")
    ] = True,
    examples: Annotated[int, typer.Option(min=0, help="Calls drawn from the strategy.")] = 40,
) -> None:
    """Plant faults in the RTL, and report the share that the regression catches."""
    views.check_native("mutate")
    views.check_inputs([Path(bench)])
    settings = views.settings(examples=examples)
    if not 0 <= min_score <= 100:
        raise InputError(f"--min-score is a percentage from 0 to 100, not {min_score:g}")
    with progress():
        chosen = common.one_bench(bench, "mutate")
        found = campaign.mutate(chosen, settings, mutants, proofs)
    if not found.report.passed:
        terminal.make_console().print("No fault was tried: the bench must first pass without one.")
        views.finish(Report((found.report,)), cases=False, bandwidth=False)
    mutation_view.show(terminal.make_console(), found)
    report = found.report
    if min_score and (100 * found.killed < min_score * found.total or not found.total):
        report = _TooFewCaught(report.name, report.cases)
    figures = mutation_view.figures(found, settings.seed, min_score)
    views.finish(Report((report,)), cases=False, bandwidth=False, mutation=figures)
