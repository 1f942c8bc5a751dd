"""`bittrue fuzz`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from bittrue._files import check_writable
from bittrue.cli import common, shared
from bittrue.cli.outputs import Views
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.testbenches.bench import loader
from bittrue.testbenches.run.fuzzer import Findings, Fuzzer
from bittrue.testbenches.run.report import Report

_log = logging.getLogger(__name__)

_DEFAULT_EXAMPLES = 1000


@shared.options(shared.SEED, shared.BACKEND, shared.OUT, shared.REPORTS, shared.VERBOSE)
def fuzz(
    views: Views,
    bench: common.BenchName,
    examples: Annotated[
        int | None, typer.Option(min=1, help=f"Stop after this many. Default: {_DEFAULT_EXAMPLES}.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0.001, help="Stop after so long, shrinking included.")
    ] = None,
    no_resets: Annotated[
        bool, typer.Option("--no-resets", help="Never reset the device in mid-call.")
    ] = False,
) -> None:
    """Search for a failing case, shrink it, confirm it in a fresh process, and save it."""
    views.check_inputs([Path(bench)])
    settings = views.settings()
    check_writable(settings.out / "case")
    limit = examples or (None if seconds else _DEFAULT_EXAMPLES)
    findings: list[Findings] = []
    with progress():
        benches = loader.load_exactly(bench)
        if not (drawable := [each for each in benches if each.strategy is not None]):
            raise InputError(f"{bench} has no strategy to draw calls from")
        for each in (each for each in benches if each not in drawable):
            _log.warning("%s has no strategy, so it is not fuzzed", each.name)
        share = seconds and seconds / len(drawable)
        for each in drawable:
            fuzzer = Fuzzer(each, settings.backend, settings.out, not no_resets)
            findings.append(fuzzer.run(settings.seed, limit, share))
            # Trouble with a later bench must not hide this one's failure.
            if findings[-1].interrupted or not findings[-1].report.passed:
                break
    report = Report(tuple(found.report for found in findings))
    count, elapsed = sum(f.examples for f in findings), sum(f.seconds for f in findings)
    rate = (count - len(findings)) / elapsed if elapsed else 0.0
    print(f"{count:,} examples, {rate:.0f} a second")
    if findings[-1].interrupted and all(case.passed for case in report.cases):
        print("Interrupted. No failure had been found.")
        raise typer.Exit(130)
    views.finish(report, examples=count, examples_per_second=rate)
