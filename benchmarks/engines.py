"""Any bench on each engine: whole cases with every check on, and the device alone."""

import contextlib
import functools
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import shapes
import targets
from replay import Recording, stock_library

from bittrue import Bench, InputError
from bittrue.testbenches.bench import loader
from bittrue.testbenches.run.regression import Settings, regression_cases
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.sparse.builds import sparse_library
from bittrue.testbenches.sparse.lockstep import TRIAL_CYCLES
from bittrue.testbenches.toolchain.builds import device_library
from bittrue.vectors.case import Case
from bittrue.vectors.timing import IDEAL

_ROUNDS = 7
#: Of the sparse device alone, over stock Verilator's.
_LEAST_GAINS = {"gather": 2, "network": 2}
_STOCK, _VERILATOR, _SPARSE = "stock Verilator", "bittrue", "bittrue, sparse"


def checked_rate(runner: Runner, case: Case) -> float:
    """Cycles a second over a whole case: power-up, transfers, protocol checks and comparison."""
    began = time.perf_counter()
    outcome = runner.run(case)
    seconds = time.perf_counter() - began
    assert outcome.failure is None, outcome.failure.message
    return outcome.report().cycles / seconds


def side_by_side(bench: Bench) -> None:
    """Time the case of the bench's regression that has the most cycles."""
    libraries = {
        _STOCK: stock_library(bench.design),
        _VERILATOR: device_library(bench.design, False),
    }
    with contextlib.ExitStack() as stack:
        runners = {_VERILATOR: stack.enter_context(Runner(bench, Backend()))}
        cases = regression_cases(bench, Settings(timing=IDEAL))
        lengths = ((runners[_VERILATOR].run(case).report().cycles, case) for case in cases)
        cycles, case = max(lengths, key=lambda pair: pair[0])
        print(f"{bench.name}: case {case.name}, {len(case.calls):,} calls, {cycles:,} cycles")
        try:
            libraries[_SPARSE] = sparse_library(bench.design)
            runners[_SPARSE] = stack.enter_context(Runner(bench, Backend(simulator="sparse")))
            for _ in range(TRIAL_CYCLES // cycles + 1):  # A new build runs in lockstep at first.
                checked_rate(runners[_SPARSE], case)
        except InputError as refusal:
            print(f"  {refusal}")
        alone = _alone(Recording(bench, case), libraries)
        whole = {
            name: functools.partial(checked_rate, each, case) for name, each in runners.items()
        }
        rounds = [[_once(timers) for timers in (alone, whole)] for _ in range(_ROUNDS)]
    print(f"  {'cycles/s':<22}{'device alone':>14}{'whole case':>14}")
    for name in libraries:
        columns = (
            [each[name] for each in side if name in each] for side in zip(*rounds, strict=True)
        )
        print(f"  {name:<22}", *(f"{statistics.median(c):>13,.0f}" for c in columns if c))
    for name in runners:
        gain = statistics.median(rates[name] / rates[_STOCK] for rates, _ in rounds)
        least = _LEAST_GAINS.get(bench.name) if name == _SPARSE else None
        targets.hold(f"{bench.name}, device alone, {name} over stock", gain, "{:.1f} times", least)


def of_name(name: str) -> None:
    try:
        for bench in loader.load_exactly(name):
            side_by_side(bench)
    except InputError as error:
        sys.exit(f"error: {error}")


def _alone(recording: Recording, libraries: Mapping[str, Path]) -> dict[str, Callable[[], float]]:
    digests = {name: recording.digest(library) for name, library in libraries.items()}
    assert len(set(digests.values())) == 1, f"the builds' handshakes differ: {digests}"
    return {name: functools.partial(recording.rate, each) for name, each in libraries.items()}


def _once(timers: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    return {name: timer() for name, timer in timers.items()}


PARTS = {make.__name__: lambda make=make: side_by_side(make()) for make in shapes.SHAPES}
