"""Runs cases on a bench's device, and writes up a failure."""

import contextlib
import logging
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from bittrue._files import write_unclaimed
from bittrue._user_code import describe_error
from bittrue.errors import DeviceError, InputError, ToolError
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.calls.plan import as_call, is_sampled
from bittrue.testbenches.calls.results import elapsed_cycles, fitted, total_traffic
from bittrue.testbenches.client.process import KilledError
from bittrue.testbenches.client.sparse import new_simulator
from bittrue.testbenches.cpp.faults import CppFaultError
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.observers import Observer, Records, Window
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.run import report
from bittrue.testbenches.run.causes import (
    Reruns,
    calls_made,
    other_latencies,
    state_seed_of,
    without_overlap,
)
from bittrue.testbenches.run.coverage import code
from bittrue.testbenches.run.fifos import probes, waits
from bittrue.testbenches.run.fifos.find import Fifo, find_fifos
from bittrue.testbenches.run.fifos.probes import Depths, Usage
from bittrue.testbenches.run.location import located
from bittrue.testbenches.run.report import CaseReport, Failure, span_of
from bittrue.testbenches.run.transactions import Recorder, Transfers
from bittrue.testbenches.run.tuning import Tuner
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.sim.messages import CallRequest, Verdict
from bittrue.testbenches.toolchain import builds
from bittrue.vectors import files
from bittrue.vectors.case import Call, Case, Values
from bittrue.vectors.images import encode_png

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    case: Case
    #: One for each call that ran to its end.
    verdicts: tuple[Verdict, ...]
    failure: Failure | None
    #: Verilator's line and toggle counts, from `code.pack`.
    counts: bytes = b""
    #: What each observer recorded; nothing if the simulator died.
    observed: Sequence[Records] = ()

    def report(self) -> CaseReport:
        results = [verdict.result for verdict in self.verdicts]
        comparisons = [verdict.comparison for verdict in self.verdicts if verdict.comparison]
        cycles = elapsed_cycles(results)
        return CaseReport(
            name=self.case.name,
            timing=self.case.timing.name,
            seed=self.case.seed,
            calls=len(results),
            compared=sum(comparison.compared for comparison in comparisons),
            cycles=cycles,
            sim_seconds=_seconds(self.verdicts),
            ports=fitted(total_traffic(result.ports for result in results), cycles),
            unchecked=tuple({name: 0 for c in comparisons for name in c.unchecked}),
            failure=self.failure,
            prefilled=report.in_all([comparison.prefilled for comparison in comparisons]),
            notes=tuple({note: 0 for c in comparisons for note in c.notes}),
            overlap=self.case.overlaps,
            latency_cycles=span_of(result.latency_cycles for result in results),
            interval_cycles=span_of(result.interval_cycles for result in results),
            is_steady=self.case.timing.is_steady,
            case=self.case if self.failure and self.failure.cycle is not None else None,
        )


def file_stem(*names: str) -> str:
    """Return a file name for a bench and a case, whatever characters their names hold."""
    return re.sub(r"[^\w.-]+", "-", "-".join(names), flags=re.ASCII).strip("-.")[:120] or "case"


def command_name(bench: BenchDefinition, out: Path) -> str:
    """Return what names a bench in a command. One that no file holds is written to one in `out`."""
    if bench.origin.command_name is None:
        path = saved(out / file_stem(f"{bench.name}_bench"), ".py", bench.as_source().encode())
        bench.origin = replace(bench.origin, command_name=str(path or bench.name))
    return bench.origin.command_name or bench.name


def replay_command(bench: BenchDefinition, backend: Backend, path: Path) -> str:
    name = command_name(bench, path.parent)
    return shlex.join(["bittrue", "replay", str(path), "--bench", name, *backend.flags])


class Runner:
    """Each case gets a new power-up. The process is shared, and replaced if it dies."""

    def __init__(
        self,
        bench: BenchDefinition,
        backend: Backend,
        traces: bool = False,
        export: Export | None = None,
        coverage: bool = False,
        verifies: bool = True,
        options: Options | None = None,
        is_quick: bool = False,
    ) -> None:
        """`export` and `options` replace the bench's. `coverage` counts lines and toggles.

        `verifies` applies the bench's `verify`, whose bounds are no concern of a mere run.
        `is_quick` trades the simulation's speed for the build's.
        """
        self.bench, self._backend = bench, backend
        self._simulator = new_simulator(
            export or bench.design, options or bench.options, backend, traces, coverage, is_quick
        )
        self._counts_code, self._verifies = coverage, verifies
        is_plain = backend == Backend() and not (traces or export or coverage or is_quick)
        self._tuner = Tuner(bench.design) if is_plain else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._simulator.close()

    def run(
        self,
        case: Case,
        waves: Path | None = None,
        observers: Sequence[Observer] = (),
        window: Window | None = None,
    ) -> Outcome:
        """Run a case up to its first failure. `window` is the cycles that `waves` is to have."""
        try:
            case = self.bench.completed(case)
        except CppFaultError as fault:
            return Outcome(case, (), Failure(report.CPP, fault.call_index, str(fault)))
        if self._tuner and self._tuner.is_due:
            self._tuner.tune(self._rerun)
            self._simulator.load(builds.device_library(self.bench.design, waves=False))
        label = f"{self.bench.name}: {case.name}"
        self._simulator.on_progress = lambda cycle: _log.debug("%s, cycle %s", label, f"{cycle:,}")
        power_up = state_seed_of(case), waves, observers, window
        verdicts, failure, observed = self._session(case, range(len(case.calls)), *power_up)
        if self._tuner and not failure:
            self._tuner.add(case, _seconds(verdicts))
        if failure and waves:
            failure = replace(failure, waves=str(waves))
        if not self._counts_code:
            return Outcome(case, verdicts, failure, observed=observed)
        texts = map(
            self._simulator.read_final_block_output, (builds.POWER_UP_FILE, builds.COUNTS_FILE)
        )
        return Outcome(case, verdicts, failure, code.pack(*texts))

    def transactions(self, case: Case) -> tuple[Outcome, list[Transfers]]:
        recorder = Recorder(Ports(self.bench.design, self.bench.options))
        outcome = self.run(case, observers=recorder.observers)
        return outcome, recorder.transfers(outcome.observed)

    def run_probed(self, case: Case, depths: Depths) -> tuple[Outcome, dict[Fifo, Usage]]:
        """Run a case on an export from `probes.probed`."""
        self._simulator.files = {probes.DEPTHS_FILE: probes.depths_text(depths)}
        outcome = self.run(case)
        text = self._simulator.read_final_block_output(probes.USAGE_FILE)
        return outcome, probes.read_usage(text, list(depths))

    def investigate(self, outcome: Outcome, stem: Path, command: str | None = None) -> Outcome:
        """Diagnose a failure, and write its picture and, without a `command`, its case file."""
        failure, case = outcome.failure, outcome.case
        assert failure is not None
        if command is None and (path := saved(stem, files.SUFFIX, files.to_bytes(case))):
            failure, stem = replace(failure, case_file=str(path)), path.with_suffix("")
            command = replay_command(self.bench, self._backend, path)
        failure = replace(failure, command=command)
        if failure.kind == report.CPP:
            return replace(outcome, failure=failure)
        again, log = self.transactions(case)
        if again.failure and again.failure.message == failure.message:
            failure = located(self.bench.design, failure, again.verdicts, log)
        if self.bench.cpp and failure.kind != "protocol":
            hints = self.bench.cpp.hints()
            failure = replace(failure, message="\n  ".join([failure.message, *hints]))
        if failure.kind == "mismatch":
            _log.info("%s: rerunning %s to find the cause", self.bench.name, case.name)
            reruns = Reruns(self.bench, self._play, self._play_with_stable_inputs)
            causes = reruns.causes(case, outcome.verdicts, failure)
            calls = range(calls_made(case, failure))
            from_zero = report.STATE in causes and self._play(case, calls, None)[1] is None
            failure = replace(failure, depends_on=causes, passes_from_zero=from_zero)
            call, actual = case.calls[failure.call_index], outcome.verdicts[-1].result.outputs
            failure = explained(self.bench, call, actual, failure, stem)
        elif case.overlaps and self.run(without_overlap(case)).failure is None:
            failure = replace(failure, depends_on=(report.OVERLAP,))
        if failure.kind == "hang":
            failure = replace(failure, message=self._with_fifo_states(case, failure.message))
        if latencies := self._curing_latencies(case):
            message = (
                f"{failure.message}\nIt passes with ram_latency={latencies}. State that, if the "
            )
            message += "device was built for such a RAM."
            causes = (*(failure.depends_on or ()), report.RAM_LATENCY)
            failure = replace(failure, message=message, depends_on=causes)
        return replace(outcome, failure=failure)

    def _curing_latencies(self, case: Case) -> dict[str, int] | None:
        for latencies, export in other_latencies(self.bench.design, self.bench.options):
            with Runner(self.bench, self._backend, export=export, verifies=self._verifies) as slow:
                if slow.run(case).failure is None:
                    return latencies
        return None

    def _with_fifo_states(self, case: Case, message: str) -> str:
        export = self.bench.design
        if not (depths := {fifo: fifo.depth for fifo in find_fifos(export)}):
            return message
        _log.info("%s: rerunning %s with its FIFOs probed", self.bench.name, case.name)
        try:
            with Runner(
                self.bench,
                self._backend.natively(),
                export=probes.probed(export, depths),
                verifies=False,
            ) as probed:
                again, usage = probed.run_probed(case, depths)
        except ToolError as error:  # The hang matters more than its explanation.
            return f"{message}\n(the FIFOs could not be probed: {error})"
        if not usage or again.failure is None or again.failure.kind != "hang":
            return message
        if waits.cycle_of_waits(usage):  # Then no device is merely computing.
            message = re.sub(r"\n.*raise watchdog_cycles\.", "", message)
        sizing = shlex.join(["bittrue", "fifos", self.bench.origin.command_name or "BENCH"])
        advice = f"\n{waits.SIZING_ADVICE} {sizing}" if waits.suspects(usage) else ""
        return f"{message}\n{waits.describe_deadlock(usage)}{advice}"

    @contextlib.contextmanager
    def live(self, case: Case, waves: Path | None) -> Iterator[Callable[[int, Call], Outcome]]:
        """Power up as for `case`, and yield what makes each call as it comes, given its index."""

        def make(index: int, call: Call) -> Outcome:
            verdicts, failure = self._attempt(case, index, (as_call(self.bench.design, call),))
            return Outcome(case, tuple(verdicts), failure)

        self._simulator.power_up(state_seed_of(case), waves)
        yield make
        self._simulator.power_down()

    def _rerun(self, library: Path, cases: Sequence[Case]) -> float:
        options = self._simulator.options
        with Runner(self.bench, self._backend, verifies=False, options=options) as other:
            other._tuner = None
            other._simulator.load(library)
            outcomes = [other.run(case) for case in cases]
            other._simulator.end_device()
        if any(outcome.failure for outcome in outcomes):
            raise ToolError("a case that had passed failed")
        return sum(_seconds(outcome.verdicts) for outcome in outcomes)

    def _play(
        self, case: Case, indices: Sequence[int], state_seed: int | None
    ) -> tuple[tuple[Verdict, ...], Failure | None]:
        return self._session(case, indices, state_seed)[:2]

    def _session(
        self,
        case: Case,
        indices: Sequence[int],
        state_seed: int | None,
        waves: Path | None = None,
        observers: Sequence[Observer] = (),
        window: Window | None = None,
    ) -> tuple[tuple[Verdict, ...], Failure | None, Sequence[Records]]:
        """Make the calls with these indices, between one power-up and its power-down."""
        verdicts: list[Verdict] = []
        failure = None
        try:
            self._simulator.power_up(state_seed, waves, observers, window)
            for index, calls in self._requests(case, indices):
                more, failure = self._attempt(case, index, calls)
                verdicts += more
                if failure:
                    break
        except DeviceError as error:
            failure = Failure(error.kind, 0, str(error))
        except InputError as error:
            raise InputError(f"{self.bench.name}, case {case.name}: {error}") from None
        except KilledError:
            self._simulator.power_down()  # A Dask worker is given the case again.
            raise
        observed = self._simulator.observed() if observers else ()
        self._simulator.power_down()
        return tuple(verdicts), failure, observed

    def _attempt(
        self, case: Case, index: int, calls: tuple[Call, ...]
    ) -> tuple[Sequence[Verdict], Failure | None]:
        """Make calls together, of which the first has this index, up to the first failure."""
        try:
            answer = self._simulator.call(CallRequest(calls, case.timing, case.seed, index))
        except DeviceError as error:
            return (), Failure(error.kind, index, str(error))
        for number, verdict in enumerate(answer.verdicts):
            if problem := self._problem(calls[number], verdict, case):
                return answer.verdicts[: number + 1], Failure("mismatch", index + number, problem)
        if fault := answer.failure:
            return answer.verdicts, Failure(fault.kind, index + fault.call, fault.message)
        return answer.verdicts, None

    def _requests(
        self, case: Case, indices: Sequence[int]
    ) -> Iterator[tuple[int, tuple[Call, ...]]]:
        """Yield the calls that must be sent together, with the index of the first."""
        export, first = self.bench.design, 0
        together: list[Call] = []
        for index in indices:
            call = as_call(export, case.calls[index])
            if together and call.gap_cycles is None and not is_sampled(export, call):
                yield first, tuple(together)
                together = []
            first = first if together else index
            together.append(call)
        if together:
            yield first, tuple(together)

    def _problem(self, call: Call, verdict: Verdict, case: Case) -> str | None:
        if verdict.comparison and verdict.comparison.mismatches:
            return "\n".join(verdict.comparison.mismatches)
        objection = None
        if self._verifies:
            objection = self.bench.objection(call.arguments, verdict.result, case.timing)
        if objection:
            self._simulator.confirm()
        return objection

    def _play_with_stable_inputs(self, case: Case) -> Failure | None:
        options = replace(self.bench.options, overlap=False)
        with Runner(self.bench, self._backend, verifies=self._verifies, options=options) as calm:
            return calm.run(case).failure


def _seconds(verdicts: Sequence[Verdict]) -> float:
    return sum(verdict.result.sim_seconds for verdict in verdicts)


def explained(
    bench: BenchDefinition, call: Call, actual: Values, failure: Failure, stem: Path
) -> Failure:
    """Add the bench's own words about a mismatch, and write its picture."""
    if bench.explain is None:
        return failure
    try:
        text, picture = bench.explain(call.arguments, call.expected or {}, actual)
        content = None if picture is None else encode_png(picture)
    except (Exception, SystemExit) as error:  # The mismatch matters more than its explanation.
        text, content = f"(explain failed: {describe_error(error)})", None
    path = saved(stem, ".png", content) if content else None
    message = f"{failure.message}\n{text}".strip()
    return replace(failure, message=message, picture=str(path) if path else None)


def saved(stem: Path, suffix: str, content: bytes) -> Path | None:
    """Write a file about a failure. If that cannot be done, the failure must still be reported."""
    try:
        return write_unclaimed(stem.with_name(stem.name + suffix), content)
    except InputError as error:
        _log.warning("%s. Choose another folder with --out.", error)
        return None
