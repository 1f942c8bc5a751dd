"""Runs cases with every process watched, and finds the one that limits the device."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bittrue.errors import InputError
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.ports.observers import Counts, value_counts
from bittrue.testbenches.run.causes import without_overlap
from bittrue.testbenches.run.processes.account import Account, LoopAccount
from bittrue.testbenches.run.processes.find import Bin, Process, find_processes, watched
from bittrue.testbenches.run.regression import Settings, bench_report, regression_cases
from bittrue.testbenches.run.report import BenchReport
from bittrue.testbenches.run.runner import Runner, file_stem
from bittrue.vectors.case import Case

# A test bench may go through a whole data set, and its first calls tell as much.
_CYCLES_A_CASE = 500_000


@dataclass(frozen=True)
class Profile:
    report: BenchReport
    #: In the order of the Verilog. A dataflow region has none of its own.
    accounts: tuple[Account, ...]
    #: None if the Verilog shows no process.
    bottleneck: Account | None
    #: Other processes run beside the bottleneck, so that they can make it wait.
    is_dataflow: bool
    #: The names of those whose later calls were left out.
    shortened_cases: tuple[str, ...]

    @property
    def cycles(self) -> int:
        return self.accounts[0].cycles if self.accounts else 0

    @property
    def loops(self) -> list[tuple[Account, LoopAccount]]:
        return [(account, loop) for account in self.accounts for loop in account.loops]

    @property
    def bottleneck_loop(self) -> LoopAccount | None:
        """The innermost loop with most of the bottleneck's work, or else its longest loop."""
        if self.bottleneck is None:
            return None
        family, half = set(self.bottleneck.process.family()), self.bottleneck.own_cycles / 2
        own = [(a.process, each) for a, each in self.loops if a.process in family and each.cycles]
        if large := [(p, each) for p, each in own if each.cycles - each.waiting_cycles > half]:
            return max(large, key=lambda pair: (len(pair[0].prefix), pair[1].loop.depth))[1]
        return max((each for _, each in own), key=lambda each: each.cycles, default=None)

    def busy_meanwhile(self) -> list[tuple[Account, int]]:
        """Return the cycles in which each other process works while the bottleneck does not."""
        assert self.bottleneck is not None
        track, own = self.bottleneck.bin_track, self.bottleneck.process
        is_lost, busy = track.labels != Bin.BUSY, []
        related = {a.process for a in self.accounts if own in a.process.family()}
        related |= {each for a in self.accounts for c in a.process.children for each in c.family()}
        for account in (each for each in self.accounts if each.process not in related):
            cycles = account.bin_track.cycles_between(track.edges, Bin.BUSY)
            busy.append((account, int(cycles[is_lost].sum())))
        return sorted((pair for pair in busy if pair[1]), key=lambda pair: -pair[1])


def profile(bench: BenchDefinition, settings: Settings, has_model: bool = True) -> Profile:
    """A failure ends the run, and the profile has the cycles up to it."""
    top = find_processes(bench.design)
    processes = [each for each in watched(top) if not each.is_region]
    names = _short_names(processes)
    accounts = {each: Account(each, names[each]) for each in processes}
    export = replace(bench.design, watches=tuple(each.watch for each in processes))
    pins, reports, shortened = [watch.pin for watch in export.watches], [], []
    with Runner(bench, settings.backend, export=export, verifies=False) as runner:
        for case in _cases(bench, settings):
            if not settings.only and len(case.calls) > (most := _most_calls(bench.design)):
                case = replace(case, calls=case.calls[:most])
                shortened.append(case.name)
            outcome = runner.run(case, observers=[value_counts(pin) for pin in pins])
            for account, pin, records in zip(
                accounts.values(), pins, outcome.observed, strict=False
            ):
                account.add(Counts.of(records, pin))
            if outcome.failure and not has_model:
                raise InputError(
                    f"{bench.name} does not take the guessed inputs. Run `bittrue init`, give the "
                    f"bench their real sizes, and profile that.\n{outcome.failure.message}"
                )
            if outcome.failure:
                with Runner(bench, settings.backend, verifies=False) as plain:
                    stem = settings.out / file_stem(bench.name, case.name)
                    outcome = plain.investigate(outcome, stem)
            reports.append(outcome.report())
            if outcome.failure:
                break
    if not reports:
        raise InputError(
            f"no case matches {settings.only!r}" if settings.only else f"{bench.name} has no case"
        )
    accounts = {process: account for process, account in accounts.items() if account.cycles}
    if not any(account.activity.active_cycles for account in accounts.values()):
        accounts = {}  # Logic without a state machine is always idle.
    limit, is_dataflow = _limit(top, accounts, False)
    report = replace(bench_report(bench, reports), has_model=has_model)
    return Profile(report, tuple(accounts.values()), limit, is_dataflow, tuple(shortened))


def _cases(bench: BenchDefinition, settings: Settings) -> Iterator[Case]:
    """Calls that overlap share their cycles, so they are profiled only if they are asked for."""
    for case in regression_cases(bench, settings):
        if settings.only or not case.overlaps:
            yield case
        elif case.name.startswith("drawn-"):
            yield without_overlap(case)


def _most_calls(export: Export) -> int:
    _, latency_cycles = (export.estimate and export.estimate.latency_cycles) or (0, 0)
    return max(_CYCLES_A_CASE // max(latency_cycles, 1), 2)


def _short_names(processes: Sequence[Process]) -> dict[Process, str]:
    """An instance's own name serves, unless two have it."""
    names = {each: each.name.rpartition(".")[2] for each in processes}
    uses = Counter(names.values())
    return {each: name if uses[name] == 1 else each.name for each, name in names.items()}


def _limit(
    process: Process, accounts: Mapping[Process, Account], in_region: bool
) -> tuple[Account | None, bool]:
    """In a region it is the process with the most work, and in a function the call that has most
    of its time. Also return whether it lies in a region.
    """
    own = accounts.get(process)
    if in_region and own:
        return own, True
    found = [_limit(child, accounts, in_region or not own) for child in process.children]
    known = [(account, is_inside) for account, is_inside in found if account]
    if not known:
        return own, in_region
    child, is_inside = max(known, key=lambda pair: pair[0].own_cycles)
    if own and 2 * child.activity.active_cycles <= own.activity.active_cycles:
        return own, in_region
    return child, is_inside
