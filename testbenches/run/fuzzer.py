"""Has Hypothesis search for a failing case and shrink it, then confirms and saves it."""

import contextlib
import functools
import itertools
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import hypothesis

from bittrue._cache import digest
from bittrue._user_code import describe_error
from bittrue.errors import InputError, ToolError
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.run.causes import calls_made, without_overlap
from bittrue.testbenches.run.close_up import NotRepeatedError, close_up
from bittrue.testbenches.run.coverage.summary import summarise
from bittrue.testbenches.run.coverage.tally import Tally
from bittrue.testbenches.run.drawing import hypothesis_settings, seed_alone
from bittrue.testbenches.run.lookahead import Lookahead, lookahead
from bittrue.testbenches.run.regression import bench_report, case_seed
from bittrue.testbenches.run.report import CPP, BenchReport, CaseReport, Failure, merged
from bittrue.testbenches.run.runner import (
    Outcome,
    Runner,
    file_stem,
    replay_command,
    saved,
)
from bittrue.testbenches.run.scenarios import Scenario, count_values, scenarios, size_of
from bittrue.testbenches.run.time_limit import TimeIsUp, TimeLimit
from bittrue.testbenches.run.zeroing import is_same_failure, zeroed
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.toolchain.compiler import jobs
from bittrue.vectors import files
from bittrue.vectors.case import Call, Case

_log = logging.getLogger(__name__)

# Hypothesis remembers every example of a run, so a long campaign is a series of runs.
_BATCH_EXAMPLES = 2000
_RETRY_EXAMPLES = 200
# Examples are drawn before earlier ones have a verdict: one more for every 16 passes, up to 8.
_PASSES_PER_AHEAD, _MOST_AHEAD = 16, 8
# After 100 examples, those that would close no coverage hole are skipped, 150 in a row at most.
_UNSTEERED_EXAMPLES, _MOST_SKIPS = 100, 150
# Of a time limit, shrinking leaves the rest to confirming and tracing.
_SHRINKING_SHARE = 0.8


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
    def __init__(
        self, bench: BenchDefinition, backend: Backend, out: Path, resets: bool = True
    ) -> None:
        self._bench, self._backend, self._out = bench, backend, out
        self._scenarios = scenarios(bench, resets)
        # What was drawn for `_smallest`, as the model takes it.
        self._drawn_calls: Sequence[Call] = ()
        self._passed: CaseReport | None = None
        self._smallest: Outcome | None = None
        self._error: Exception | None = None
        self._examples = self._skipped = self._skips_in_a_row = self._failing_draw = 0
        self._tally, self._steers_from = Tally(bench), _UNSTEERED_EXAMPLES
        self._first_end = self._last_end = 0.0
        self._limit, self._is_shrunk = TimeLimit(None), False

    def run(self, seed: int, examples: int | None, seconds: float | None) -> Findings:
        """Search until either limit. After Ctrl-C, the smallest failure so far is still saved.

        `seconds` start when the device has been built, and bound shrinking and confirming too.
        """
        interrupted, self._limit = False, TimeLimit(seconds)
        self._steers_from = min(_UNSTEERED_EXAMPLES, (examples or 2 * _UNSTEERED_EXAMPLES) // 2)
        try:
            with self._limit.enforced(), Runner(self._bench, self._backend) as runner, seed_alone():
                self._search(runner, seed, examples or math.inf)
        except TimeIsUp:
            pass
        except KeyboardInterrupt:
            interrupted = True
        cases = [replace(self._passed, name="passing examples", seed=seed)] if self._passed else []
        if self._smallest:
            cases.append(self._record(self._smallest, interrupted).report())
        elif self._error:
            raise self._error
        report = bench_report(self._bench, cases, summarise(self._tally, with_cases=False))
        return Findings(report, self._examples, self._last_end - self._first_end, interrupted)

    def _search(self, runner: Runner, seed: int, examples: float) -> None:
        another = functools.partial(Runner, self._bench, self._backend) if jobs() > 1 else None
        with lookahead(runner, another) as ahead, contextlib.suppress(_Stop):
            while self._examples < examples and not self._smallest:
                # A short batch has only the simplest examples, and C++ may discard them all.
                spare = _RETRY_EXAMPLES if self._bench.cpp else 0
                count = int(min(examples - self._examples + spare, _BATCH_EXAMPLES))
                # Skipped examples move the seed on too, or a batch of them would come again.
                batch_seed = case_seed(seed, str(self._examples + self._skipped))
                self._scout(ahead, batch_seed, count, examples - self._examples)
            if self._smallest:
                # Hypothesis took the failing example for a pass, so it is led there again.
                self._shrink(runner, batch_seed, count, passing_draws=self._failing_draw)
            # Shrinking can stick at a size that needs one alignment. A new, smaller start cannot.
            ceiling = math.inf
            while self._smallest and size_of(self._smallest.case)[0] < ceiling:
                ceiling = size_of(self._smallest.case)[0]
                self._shrink(runner, case_seed(seed, f"below {ceiling}"), _RETRY_EXAMPLES, ceiling)
            if self._smallest and self._smallest.case.overlaps:
                lone = runner.run(without_overlap(self._smallest.case))
                if lone.failure:
                    self._keep_if_smallest(lone, self._drawn_calls)
            if self._smallest and len(self._smallest.case.calls) > 1:
                self._try_alone(runner, self._smallest.case)
            if self._smallest:
                self._zero(runner, self._smallest.case)
            self._is_shrunk = True

    def _zero(self, runner: Runner, case: Case) -> None:
        def still_fails(calls: Sequence[Call]) -> bool:
            assert self._smallest is not None
            self._check_time()
            try:
                tried = self._case(Scenario(calls, case.timing, case.seed, case.random_state))
                outcome = runner.run(tried) if len(tried.calls) == len(calls) else None
            except InputError:
                return False
            if outcome and is_same_failure(self._smallest, outcome):
                self._smallest = outcome
                return True
            return False

        pairs = zip(case.calls, self._drawn_calls, strict=False)
        zeroed([replace(call, arguments=drawn.arguments) for call, drawn in pairs], still_fails)

    def _check_time(self) -> None:
        if self._limit.has_used(_SHRINKING_SHARE):
            raise _Stop

    def _try_alone(self, runner: Runner, case: Case) -> None:
        """Each call has its own stalls, so earlier ones may only have led to the unlucky ones."""
        last = without_overlap(case).calls[-1]
        alone = [replace(last, arguments=self._drawn_calls[len(case.calls) - 1].arguments)]
        with contextlib.suppress(_FoundError, InputError):
            for seed in range(_RETRY_EXAMPLES):
                self._attempt(runner, Scenario(alone, case.timing, seed, case.random_state))

    def _scout(self, ahead: Lookahead, seed: int, count: int, most_run: float) -> None:
        """Run one batch up to its first failure, drawing while the simulator works."""
        draws, started = itertools.count(), itertools.count(1)
        waiting: dict[int, Sequence[Call]] = {}

        def judge(leaving: int) -> None:
            for draw, outcome in ahead.outcomes(leaving):
                self._count(outcome, waiting.pop(draw))
                if outcome.failure:
                    self._failing_draw = draw

        def start(scenario: Scenario) -> None:
            judge(leaving=min(self._examples // _PASSES_PER_AHEAD, _MOST_AHEAD))
            if self._smallest or self._limit.has_used(1):
                ahead.drop_waiting()
                raise _Stop
            draw, case = next(draws), self._case(scenario)
            if not case.calls:
                self._skipped += 1
                if self._bench.cpp and self._bench.cpp.discards.is_hopeless:
                    raise _Stop
            elif not self._skips(case):
                waiting[draw] = self._as_drawn(case, scenario)
                ahead.submit(draw, case)
                if next(started) >= most_run:
                    raise _Stop

        try:
            self._draw(seed, count, start)
        except (_Stop, InputError):
            judge(leaving=0)  # What was drawn earlier comes first.
            if not self._smallest:
                raise
        except KeyboardInterrupt:
            ahead.drop_unfinished()
            judge(leaving=0)
            raise
        judge(leaving=0)

    def _shrink(
        self,
        runner: Runner,
        seed: int,
        count: int,
        ceiling: float = math.inf,
        passing_draws: int = 0,
    ) -> None:
        """Look for a smaller failure, in the scenarios that have fewer values than `ceiling`."""
        draws = itertools.count()

        def attempt(scenario: Scenario) -> None:
            self._check_time()
            is_wanted = ceiling == math.inf or count_values(scenario.calls) < ceiling
            if next(draws) >= passing_draws and is_wanted:
                # An input that the model refuses is just not a smaller failure.
                with contextlib.suppress(InputError):
                    self._attempt(runner, scenario)

        self._draw(seed, count, attempt)

    def _draw(self, seed: int, count: int, use: Callable[[Scenario], None]) -> None:
        """Run Hypothesis once."""

        @hypothesis.seed(seed)
        @hypothesis_settings(count, hypothesis.Phase.generate, hypothesis.Phase.shrink)
        @hypothesis.given(self._scenarios)
        def attempt(scenario: Scenario) -> None:
            try:
                use(scenario)
            except _FoundError:
                raise
            except Exception as error:  # Hypothesis would blame the example that is being drawn.
                self._error = error
                raise _Stop from None

        try:
            attempt()
        except (Exception, SystemExit) as error:
            if not self._smallest:
                message = f"{self._bench.name}: the strategy failed: {describe_error(error)}"
                raise InputError(message) from error

    def _case(self, scenario: Scenario) -> Case:
        case = self._bench.make_case(
            "fuzz", scenario.calls, scenario.timing, scenario.seed, is_drawn=True
        )
        return replace(case, random_state=scenario.random_state)

    def _as_drawn(self, case: Case, scenario: Scenario) -> Sequence[Call]:
        """Python needs the names and types that were drawn. C++ may have left calls out."""
        return case.calls if self._bench.cpp else scenario.calls

    def _attempt(self, runner: Runner, scenario: Scenario) -> None:
        self._check_time()
        outcome = runner.run(case := self._case(scenario))
        if outcome.failure:
            self._keep_if_smallest(outcome, self._as_drawn(case, scenario))
            raise _FoundError

    def _count(self, outcome: Outcome, drawn: Sequence[Call]) -> None:
        """Add an example of the search to the findings."""
        self._examples += 1
        self._last_end = time.perf_counter()
        self._first_end = self._first_end or self._last_end
        self._limit.start()
        _log.debug("%s: %s examples", self._bench.name, f"{self._examples:,}")
        if outcome.failure:
            _log.info("%s: example %d fails; shrinking it", self._bench.name, self._examples)
            self._keep_if_smallest(outcome, drawn)
        else:
            self._passed = merged(self._passed, outcome.report())
            results = [verdict.result for verdict in outcome.verdicts]
            self._tally.add(outcome.case, results, once=True)

    def _keep_if_smallest(self, failed: Outcome, drawn: Sequence[Call]) -> None:
        assert failed.failure is not None
        made = replace(
            failed.case, calls=failed.case.calls[: calls_made(failed.case, failed.failure)]
        )
        if not self._smallest or size_of(made) <= size_of(self._smallest.case):
            self._smallest, self._drawn_calls = replace(failed, case=made), drawn
            _log.debug("%s: shrinking, now %d values", self._bench.name, size_of(made)[0])

    def _skips(self, case: Case) -> bool:
        """Drawing costs less than simulating, so while there are holes, it is done more often."""
        is_steering = self._examples >= self._steers_from and self._skips_in_a_row < _MOST_SKIPS
        if not is_steering or not self._tally.open_covers:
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
                with self._limit.enforced():
                    failure, doubt = self._confirmed(case, stem, failure)
                if not self._is_shrunk and not self._error:
                    doubt += "\nThe time ran out, so it may not be fully shrunk."
        except TimeIsUp:
            doubt = "The time ran out, so it may not be fully shrunk, confirmed or traced."
        except KeyboardInterrupt:
            pass
        except ToolError as error:
            doubt = f"It could not be confirmed: {error}"
        failure = replace(failure, message=f"{failure.message}\n{doubt.strip()}".strip())
        saved(stem, ".txt", f"{failure.describe()}\n".encode(errors="backslashreplace"))
        return replace(found, case=case, failure=failure)

    def _confirmed(self, case: Case, stem: Path, failure: Failure) -> tuple[Failure, str]:
        """Return the failure as a fresh process gives it, and any doubt about it."""
        with Runner(self._bench, self._backend) as fresh:
            again = fresh.run(case)
            confirmed = again.failure and fresh.investigate(again, stem).failure
        if not confirmed:
            return failure, "It did not fail again in a fresh process, so it is not repeatable."
        if confirmed.kind == CPP:
            return confirmed, ""
        waves = stem.with_name(f"{stem.name}.fst")
        try:
            if self._backend.is_native and confirmed.cycle is not None:
                with contextlib.suppress(NotRepeatedError):
                    closer = close_up(
                        self._bench, case, confirmed, stem, self._backend, is_whole=True
                    )
                    return closer, ""
            with Runner(self._bench, self._backend, traces=True) as traced:
                traced.run(case, waves)
        except TimeIsUp:
            return confirmed, "The time ran out before it was traced."
        except (InputError, ToolError) as error:
            return confirmed, f"There is no waveform: {error}"
        return replace(confirmed, waves=str(waves)), ""
