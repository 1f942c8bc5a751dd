"""Has Hypothesis search for a failing case and shrink it, then confirms and saves it."""

import contextlib
import logging
import math
import time
from dataclasses import dataclass, replace
from pathlib import Path

import hypothesis

from bittrue._cache import digest
from bittrue.errors import InputError, ToolError
from bittrue.testbenches.bench import Bench, describe_error
from bittrue.testbenches.coverage.summary import summarise
from bittrue.testbenches.coverage.tally import Tally
from bittrue.testbenches.process import on_one_core
from bittrue.testbenches.regression import case_seed, hypothesis_settings, seed_alone
from bittrue.testbenches.report import BenchReport, CaseReport, Failure, merged
from bittrue.testbenches.runner import Outcome, Runner, file_stem, replay_command, saved
from bittrue.testbenches.scenarios import Scenario, count_values, scenarios, size_of
from bittrue.testbenches.simulator import Backend
from bittrue.vectors import files
from bittrue.vectors.case import Case

_log = logging.getLogger(__name__)

# Hypothesis remembers every example of a run, so a long campaign is a series of runs.
_BATCH_EXAMPLES = 2000
_RETRY_EXAMPLES = 200
# After so many examples, those that would close no hole are skipped, until so many in a row were.
_UNSTEERED_EXAMPLES, _MOST_SKIPS = 100, 150


class _FoundError(Exception):
    """Tells Hypothesis to shrink."""


class _Stop(BaseException):
    """Passes through Hypothesis without being shrunk."""


@dataclass(frozen=True)
class Findings:
    report: BenchReport
    #: Up to and including the first that failed; shrinking is not counted.
    examples: int
    #: From the end of the first example to the end of the last.
    seconds: float
    interrupted: bool


class Fuzzer:
    def __init__(self, bench: Bench, backend: Backend, out: Path) -> None:
        self._bench, self._backend, self._out = bench, backend, out
        self._passed: CaseReport | None = None
        self._smallest: Outcome | None = None
        self._error: Exception | None = None
        self._examples = self._skipped = self._skips_in_a_row = 0
        self._tally, self._steers_from = Tally(bench), _UNSTEERED_EXAMPLES
        self._first_end = self._last_end = 0.0
        self._seconds = math.inf

    def run(self, seed: int, examples: int | None, seconds: float | None) -> Findings:
        """Search until either limit. After Ctrl-C, the smallest failure so far is still saved."""
        interrupted = False
        self._steers_from = min(_UNSTEERED_EXAMPLES, (examples or 2 * _UNSTEERED_EXAMPLES) // 2)
        try:
            with Runner(self._bench, self._backend) as runner, on_one_core(), seed_alone():
                self._search(runner, seed, examples or math.inf, seconds or math.inf)
        except KeyboardInterrupt:
            interrupted = True
        cases = [replace(self._passed, name="passing examples", seed=seed)] if self._passed else []
        if self._smallest:
            cases.append(self._record(self._smallest, interrupted).report())
        elif self._error:
            raise self._error
        report = BenchReport(
            self._bench.name, tuple(cases), summarise(self._tally, with_cases=False)
        )
        return Findings(report, self._examples, self._last_end - self._first_end, interrupted)

    def _search(self, runner: Runner, seed: int, examples: float, seconds: float) -> None:
        self._seconds = seconds
        with contextlib.suppress(_Stop):
            while self._examples < examples and not self._smallest:
                count = int(min(examples - self._examples, _BATCH_EXAMPLES))
                # Skipped examples move the seed on too, or a batch of them would come again.
                self._explore(
                    runner, case_seed(seed, str(self._examples + self._skipped)), count, math.inf
                )
            # Shrinking can stick at a size that needs one alignment. A new, smaller start cannot.
            ceiling = math.inf
            while self._smallest and size_of(self._smallest.case)[0] < ceiling:
                ceiling = size_of(self._smallest.case)[0]
                self._explore(runner, case_seed(seed, f"below {ceiling}"), _RETRY_EXAMPLES, ceiling)
            if self._smallest and len(self._smallest.case.calls) > 1:
                self._try_alone(runner, self._smallest.case)

    def _try_alone(self, runner: Runner, case: Case) -> None:
        """Each call has its own stalls, so earlier ones may only have led to the unlucky ones."""
        with contextlib.suppress(_FoundError, InputError):
            for seed in range(_RETRY_EXAMPLES):
                self._attempt(
                    runner, Scenario(case.calls[-1:], case.timing, seed, case.random_state)
                )

    def _explore(self, runner: Runner, seed: int, count: int, ceiling: float) -> None:
        """Run Hypothesis once, on the scenarios that have fewer values than `ceiling`."""

        @hypothesis.seed(seed)
        @hypothesis_settings(count, hypothesis.Phase.generate, hypothesis.Phase.shrink)
        @hypothesis.given(scenarios(self._bench))
        def attempt(scenario: Scenario) -> None:
            if not self._smallest and self._last_end - self._first_end > self._seconds:
                raise _Stop
            try:
                if ceiling == math.inf or count_values(scenario.calls) < ceiling:
                    self._attempt(runner, scenario)
            except (InputError, ToolError) as error:
                # While shrinking, an input that the model refuses is just not a smaller failure.
                if not self._smallest or isinstance(error, ToolError):
                    self._error = error
                    raise _Stop from None

        try:
            attempt()
        except (Exception, SystemExit) as error:
            if not self._smallest:
                message = f"{self._bench.name}: the strategy failed: {describe_error(error)}"
                raise InputError(message) from error

    def _attempt(self, runner: Runner, scenario: Scenario) -> None:
        case = self._bench._case("fuzz", scenario.calls, scenario.timing, scenario.seed)
        if self._skips(case):
            return
        outcome = runner.run(replace(case, random_state=scenario.random_state))
        if not self._smallest:
            self._examples += 1
            self._last_end = time.perf_counter()
            self._first_end = self._first_end or self._last_end
            _log.debug("%s: %s examples", self._bench.name, f"{self._examples:,}")
        if outcome.failure is None:
            if not self._smallest:
                self._passed = merged(self._passed, outcome.report())
                self._tally.add(case, [verdict.result for verdict in outcome.verdicts], once=True)
            return
        if not self._smallest:
            _log.info("%s: example %d fails; shrinking it", self._bench.name, self._examples)
        # Calls after the failing one were never made.
        made = replace(outcome.case, calls=outcome.case.calls[: outcome.failure.call_index + 1])
        if not self._smallest or size_of(made) <= size_of(self._smallest.case):
            self._smallest = replace(outcome, case=made)
            _log.debug("%s: shrinking, now %d values", self._bench.name, size_of(made)[0])
        raise _FoundError

    def _skips(self, case: Case) -> bool:
        """Drawing costs less than simulating, so while there are holes, it is done more often."""
        is_steering = self._examples >= self._steers_from and self._skips_in_a_row < _MOST_SKIPS
        if self._smallest or not is_steering or not self._tally.open_covers:
            return False
        skips = not self._tally.would_close_a_hole(case)
        self._skipped += skips
        self._skips_in_a_row = (self._skips_in_a_row + 1) * skips
        return skips

    def _record(self, found: Outcome, interrupted: bool) -> Outcome:
        """Save a failure at once, then confirm it in a fresh process and add its waveform."""
        assert found.failure is not None
        name = f"fuzz-{digest([files.to_bytes(found.case)])[:8]}"
        case = replace(found.case, name=name)
        stem = self._out / file_stem(self._bench.name, name)
        if not (path := saved(stem, files.SUFFIX, files.to_bytes(case))):
            return replace(found, case=case)
        command = replay_command(self._bench, self._backend, path)
        failure = replace(found.failure, case_file=str(path), command=command)
        doubt = "It was interrupted, so it may not be fully shrunk, confirmed or traced."
        try:
            if not interrupted:
                _log.info("%s: saved %s; confirming it in a fresh process", self._bench.name, path)
                failure, doubt = self._confirmed(case, stem, failure)
        except KeyboardInterrupt:
            pass
        except ToolError as error:
            doubt = f"It could not be confirmed: {error}"
        failure = replace(failure, message=f"{failure.message}\n{doubt}".strip())
        saved(stem, ".txt", f"{failure.describe()}\n".encode(errors="backslashreplace"))
        return replace(found, case=case, failure=failure)

    def _confirmed(self, case: Case, stem: Path, failure: Failure) -> tuple[Failure, str]:
        """Return the failure as a fresh process gives it, and any doubt about it."""
        with Runner(self._bench, self._backend) as fresh:
            again = fresh.run(case)
            confirmed = again.failure and fresh.investigate(again, stem).failure
        if not confirmed:
            return failure, "It did not fail again in a fresh process, so it is not repeatable."
        waves = stem.with_name(f"{stem.name}.fst")
        try:
            with Runner(self._bench, self._backend, traces=True) as traced:
                traced.run(case, waves)
        except (InputError, ToolError) as error:
            return confirmed, f"There is no waveform: {error}"
        return replace(confirmed, waves=str(waves)), ""
