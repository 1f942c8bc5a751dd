"""The tests that pytest gets for a bench: one for each case, and then one for the whole."""

import logging
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from bittrue._files import check_writable, write_atomically
from bittrue.errors import InputError, ToolError
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.run.regression import DEFAULT_OUT, Settings, is_one_waveform
from bittrue.testbenches.run.report import Report
from bittrue.testbenches.run.stepwise import Stepwise
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.toolchain import tools
from bittrue.vectors.case import checked_seed
from bittrue.vectors.timing import as_timing

_log = logging.getLogger(__name__)


class Benches:
    """The benches of one pytest session. Only the one that is running keeps a simulator."""

    def __init__(self, config: pytest.Config) -> None:
        def path(text: str | None) -> Path | None:
            return config.invocation_params.dir / text if text else None

        option, self._words = config.option, config.invocation_params.args
        self._page, waves = path(option.bittrue_html), path(option.bittrue_waves)
        if is_one_waveform(waves):
            raise InputError("--bittrue-waves takes a folder, which gets a file for each case")
        if option.bittrue_examples < 0:
            raise InputError("--bittrue-examples takes a number from 0")
        if self._page:
            check_writable(self._page)
        self._settings = Settings(
            checked_seed(option.bittrue_seed),
            option.bittrue_examples,
            as_timing(option.bittrue_timing) if option.bittrue_timing else None,
            Backend(simulator=option.bittrue_simulator),
            waves=waves,
            # The commands that a failure prints may be pasted in another folder.
            out=config.invocation_params.dir / DEFAULT_OUT,
        )
        self._runs: list[Stepwise] = []

    def tests_of(self, bench: BenchDefinition) -> dict[str, Callable[[], None]]:
        whole = f"bench[{bench.name}]"
        try:
            run = Stepwise(bench, self._settings)
        except (InputError, ToolError) as error:
            # An error in collecting would stop every other test too.
            return {whole: _bound(pytest.fail, str(error), False)}
        self._runs.append(run)
        tests: dict[str, Callable[[], None]] = {}
        for index, case in enumerate(run.cases):
            name = f"bench[{bench.name}:{case.name}]"
            tests[f"{name}{index}" if name in tests else name] = _bound(self._case, run, index)
        return tests | {whole: _bound(self._whole, run)}

    def finish(self) -> Path | None:
        """End the simulators, and return the HTML report if one was written."""
        for run in self._runs:
            run.close()
        reports = tuple(each for each in map(Stepwise.report, self._runs) if each.cases)
        if not self._page or not reports:
            return None
        from bittrue.reports import json_view
        from bittrue.reports.html import to_html

        report = Report(
            reports, tools.versions(self._settings.backend.simulator), self._settings.seed
        )
        command = shlex.join(["pytest", *map(str, self._words)])
        write_atomically(self._page, to_html(json_view.to_document(report), command))
        return self._page

    def _case(self, run: Stepwise, index: int) -> None:
        for other in (other for other in self._runs if other is not run):
            other.close()
        failure = run.run(index).failure
        _log_remarks(run)
        if failure:
            pytest.fail(failure.describe(), pytrace=False)

    def _whole(self, run: Stepwise) -> None:
        """It runs the cases that were left out, so that it is the regression even alone."""
        failed = [report for report in map(run.run, range(len(run.cases))) if report.failure]
        run.close()
        _log_remarks(run)
        if failed and failed[0].failure:
            first = f"The first is {failed[0].name}: {failed[0].failure.describe()}"
            pytest.fail(f"{len(failed)} of {len(run.cases)} cases failed. {first}", pytrace=False)
        if problem := run.report().problem:
            pytest.fail(problem, pytrace=False)


def _log_remarks(run: Stepwise) -> None:
    for remark in run.report().remarks:
        _log.warning("%s: %s", run.bench.name, remark)


def _bound(function: Callable[..., Any], *arguments: Any) -> Callable[[], None]:
    """pytest would take a parameter, even one of a partial, for a fixture."""
    return lambda: function(*arguments)
