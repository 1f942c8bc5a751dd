"""`bittrue fuzz`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from bittrue._files import check_writable
from bittrue.cli import common
from bittrue.cli.outputs import Views, check_outputs
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.testbenches.bench import loader
from bittrue.testbenches.run.fuzzer import Findings, Fuzzer
from bittrue.testbenches.run.regression import DEFAULT_OUT
from bittrue.testbenches.run.report import Report
from bittrue.testbenches.sim.backend import Backend

_log = logging.getLogger(__name__)

_DEFAULT_EXAMPLES = 1000


def fuzz(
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
    seed: common.Seed = 0,
    out: common.Out = DEFAULT_OUT,
    bus_models: common.BusModels = "native",
    simulator: common.SimulatorName = "verilator",
    json: common.JsonFile = None,
    junit: common.JunitFile = None,
    html: common.HtmlFile = None,
    no_html: common.NoHtml = False,
) -> None:
    """Search for a failing case, shrink it, confirm it in a fresh process, and save it."""
    views = Views(
        json, junit, html=html, no_html=no_html, folder=out, seed=seed, simulator=simulator
    )
    check_outputs([Path(bench)], json, junit, html)
    backend = Backend(bus_models, simulator)
    check_writable(out / "case")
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
            findings.append(Fuzzer(each, backend, out, not no_resets).run(seed, limit, share))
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
