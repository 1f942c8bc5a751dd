"""Runs a bench's regression on each planted fault, up to its first failure."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bittrue.errors import InputError, ToolError
from bittrue.testbenches.analysis.mutation import proofs
from bittrue.testbenches.analysis.mutation.faults import CHOICE_FILE, Fault, draw_faults, planted
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.readers.gather import gather
from bittrue.testbenches.readers.sources import safe_name
from bittrue.testbenches.run.causes import state_seed_of
from bittrue.testbenches.run.regression import Settings, bench_report, regression_cases, run_cases
from bittrue.testbenches.run.report import BenchReport
from bittrue.testbenches.run.runner import Outcome, Runner
from bittrue.vectors.case import Case

_log = logging.getLogger(__name__)

# A call's way to the simulator and back takes about as long as this many cycles.
_CALL_CYCLES = 1000
# A bench may allow a call any time at all. A mutant gets a base number of cycles, plus 10 times
# the case's own. The base is above a small call's default `max_cycles`, so that limit is met first.
_PATIENCE_CYCLES, _PATIENCE_FACTOR = 8_000_000, 10


@dataclass(frozen=True)
class Mutant:
    fault: Fault
    #: The case that caught it, and the kind of its failure.
    caught_by: tuple[str, str] | None
    #: It was proved that no inputs could show it.
    is_equivalent: bool = False
    #: It ran so long that it was given up. The bench had not failed it, so it is not caught.
    was_abandoned: bool = False

    @property
    def survived(self) -> bool:
        return self.caught_by is None and not self.is_equivalent


@dataclass(frozen=True)
class Campaign:
    #: Of the design with no fault. Unless that passes, there are no mutants.
    report: BenchReport
    mutants: tuple[Mutant, ...] = ()
    #: Where the user's sources are, and the name there of each file of the private copy.
    origin: str = ""
    file_names: Mapping[str, str] = field(default_factory=dict)

    def file(self, mutant: Mutant) -> str:
        return self.file_names.get(mutant.fault.site.file, mutant.fault.site.file)

    @property
    def killed(self) -> int:
        return sum(mutant.caught_by is not None for mutant in self.mutants)

    @property
    def total(self) -> int:
        """The denominator, which has all but the equivalent mutants."""
        return sum(not mutant.is_equivalent for mutant in self.mutants)

    @property
    def score(self) -> float:
        return self.killed / self.total if self.total else 0.0


class _OutOfPatienceError(Exception):
    pass


class FaultRunner(Runner):
    """Runs an export from `planted`."""

    def run_with(self, fault: Fault | None, case: Case, most_cycles: float = math.inf) -> Outcome:
        def watch(cycle: int) -> None:
            if cycle > most_cycles:
                raise _OutOfPatienceError

        self._simulator.files = {CHOICE_FILE: f"{fault.number if fault else 0:x}\n"}
        self._simulator.on_progress = watch
        try:
            return Outcome(case, *self._play(case, range(len(case.calls)), state_seed_of(case)))
        finally:
            self._simulator.power_down()


def mutate(bench: BenchDefinition, settings: Settings, count: int, prove: bool = True) -> Campaign:
    """`settings.seed` decides both the faults and the regression."""
    export = bench.design
    if not (faults := draw_faults(export, count, settings.seed)):
        raise InputError(
            f"{export.top} has no assignment, condition or operator to plant a fault in"
        )
    if len(faults) < count:
        _log.warning("%s has room for only %d faults", export.top, len(faults))
    cases = list(regression_cases(bench, settings))
    with FaultRunner(bench, settings.backend, export=planted(export, faults)) as runner:
        report = bench_report(bench, [runner.run_with(None, c).report() for c in cases])
        if not report.passed:
            return Campaign(_without_switches(bench, cases, settings, report))
        costs = {
            case: ran.cycles + _CALL_CYCLES * len(case.calls)
            for case, ran in zip(cases, report.cases, strict=True)
        }
        mutants, kills = [], Counter[Case]()
        for fault in faults:
            _log.debug("%s: mutant %d of %d", bench.name, fault.number, len(faults))
            mutants.append(_hunt(runner, fault, costs, kills))
    left = [mutant.fault for mutant in mutants if mutant.survived]
    proved = proofs.equivalent(export, left) if prove and left else set()
    judged = tuple(replace(mutant, is_equivalent=mutant.fault in proved) for mutant in mutants)
    names = {safe_name(name): name for name in gather(bench.export).verilog}
    return Campaign(report, judged, export.origin, names)


def _without_switches(
    bench: BenchDefinition, cases: Sequence[Case], settings: Settings, failed: BenchReport
) -> BenchReport:
    """Return the failure as `sim` shows it, on the user's own RTL."""
    report = run_cases(bench, cases, settings)
    if report.passed:
        name, failure = next((case.name, case.failure) for case in failed.cases if case.failure)
        raise ToolError(
            f"{bench.name} passes, but its copy with every fault switched off fails {name}. The "
            f"copy starts from another random state, so try `sim` with other seeds.\n"
            f"{failure.describe()}"
        )
    return report


def _hunt(
    runner: FaultRunner, fault: Fault, costs: Mapping[Case, int], kills: Counter[Case]
) -> Mutant:
    """Try the cases with the most kills per cycle first. `kills` counts them."""
    was_abandoned, shortest = False, min(costs, key=costs.__getitem__)
    for case in sorted(costs, key=lambda case: costs[case] / (1 + kills[case])):
        # The bench's own limit is lowest there, and all would take too long.
        if was_abandoned and case is not shortest:
            continue
        most_cycles = _PATIENCE_CYCLES + _PATIENCE_FACTOR * costs[case]
        try:
            failure = runner.run_with(fault, case, most_cycles).failure
            if failure and failure.kind == "crash":  # A simulator can also be killed from outside.
                failure = runner.run_with(fault, case, most_cycles).failure
        except _OutOfPatienceError:
            was_abandoned = True
            continue
        if failure:
            kills[case] += 1
            return Mutant(fault, (case.name, failure.kind))
    return Mutant(fault, None, was_abandoned=was_abandoned)
