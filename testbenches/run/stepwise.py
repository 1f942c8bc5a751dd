"""A bench's regression, run one case at a time as a test runner asks for each."""

from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.run.regression import (
    DIAGNOSED_FAILURES,
    Settings,
    bench_report,
    regression_cases,
)
from bittrue.testbenches.run.report import BenchReport, CaseReport
from bittrue.testbenches.run.runner import Runner, file_stem


class Stepwise:
    """The cases are made at once. They share one simulator, which `close` ends."""

    def __init__(self, bench: BenchDefinition, settings: Settings) -> None:
        bench.prepare()
        self.bench, self.cases = bench, list(regression_cases(bench, settings))
        self._settings = settings
        self._reports: dict[int, CaseReport] = {}
        self._runner: Runner | None = None

    def run(self, index: int) -> CaseReport:
        """Return a case's report. Each is simulated once, however often it is asked for."""
        if index not in self._reports:
            self.bench.activate()
            case, settings = self.cases[index], self._settings
            stem = file_stem(self.bench.name, case.name)
            runner = self._runner or Runner(self.bench, settings.backend, bool(settings.waves))
            self._runner = runner
            outcome = runner.run(case, settings.waves_for(stem))
            failures = sum(not report.passed for report in self._reports.values())
            if outcome.failure and failures < DIAGNOSED_FAILURES:
                outcome = runner.investigate(outcome, settings.out / stem)
            self._reports[index] = outcome.report()
        return self._reports[index]

    def report(self) -> BenchReport:
        """Return the report of the cases that have run."""
        return bench_report(self.bench, [self._reports[index] for index in sorted(self._reports)])

    def close(self) -> None:
        if self._runner:
            self._runner.close()
        self._runner = None
