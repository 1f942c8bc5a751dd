"""bittrue with every check on, between cocotb's defaults and a bare C++ loop, on the same RTL."""

import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import commands
import cv2
import engines
import one_call
import scaling
import targets
from limit import Limit
from replay import Recording, stock_library
from usual_stack import UsualStack
from workloads import WORKLOADS, Job, case_of, frame

from bittrue.golden import fast
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.toolchain.tools import verilator
from bittrue.vectors.timing import RANDOM

ROUNDS = 9
OURS, USUAL, LIMIT, STOCK = "bittrue", "cocotb defaults", "C++ limit", "stock Verilator alone"
MOST_GOLDEN_SHARE = 0.1
LEAST_SHARES = dict.fromkeys(WORKLOADS, 0.85) | {"light": 0.6}
LEAST_RATIOS = {"fast": 50, "light": 1000}


def timed(function: Callable[[], object]) -> float:
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


@functools.cache
def empty_cache() -> tempfile.TemporaryDirectory[str]:
    """Return a cache with no design in it, only what all designs share."""
    cache = tempfile.TemporaryDirectory()
    seconds = timed(lambda: commands.bittrue("sim", "ternary-maxpool", cache=Path(cache.name)))
    print(
        f"First run on a machine, with the runtime and the bus models to compile: {seconds:.0f} s"
    )
    return cache


def side_by_side(name: str) -> None:
    work, cache = WORKLOADS[name], Path(empty_cache().name)
    bench, arguments = work.bench(), work.arguments(work.size)
    case, stalled = case_of(bench, arguments), case_of(bench, arguments, RANDOM)
    limit, recording = Limit(Job(bench, case)), Recording(bench, case)
    stock = stock_library(bench.design)
    cold, warm = (one_call.measure(name, work.short_size, cache) for _ in range(2))
    short = Job(bench, case_of(bench, work.arguments(work.short_size)))
    # A shared machine's speed drifts, so all take turns, and each ratio is within one round.
    rounds, costs = [], []
    with Runner(bench, Backend()) as runner, UsualStack(short) as usual:
        cycles = runner.run(case).report().cycles
        for _ in range(ROUNDS):
            costs.append(usual.run())
            rounds.append(
                {
                    USUAL: costs[-1].rate,
                    "bittrue, random timing": engines.checked_rate(runner, stalled),
                    OURS: engines.checked_rate(runner, case),
                    LIMIT: limit.rate(),
                    STOCK: recording.rate(stock),
                    "golden": timed(lambda: bench.model(**arguments)),
                }
            )
    medians = {key: statistics.median(each[key] for each in rounds) for key in rounds[0]}
    golden, seconds = medians.pop("golden"), cycles / medians[OURS]
    usual_cost = min(costs, key=lambda cost: cost.startup_seconds)

    def over(other: str) -> float:
        return statistics.median(each[OURS] / each[other] for each in rounds)

    print(f"{name}: {work.title}, {cycles:,} cycles in {seconds:.3f} s")
    print(f"  {'':<24}{'cycles/s':>11}{'cold start':>12}{'warm start':>12}{'memory':>10}")
    for label, cold_seconds, cost in (
        (OURS, cold.startup_seconds, warm),
        (USUAL, usual.build_seconds + usual_cost.startup_seconds, usual_cost),
    ):
        starts = f"{cold_seconds:>10.1f} s{cost.startup_seconds:>10.1f} s"
        print(f"  {label:<24}{medians.pop(label):>11,.0f}{starts}{cost.peak_bytes / 1e6:>7.0f} MB")
    for label, rate in medians.items():
        print(f"  {label:<24}{rate:>11,.0f}")
    targets.hold(f"{name}, share of the limit", over(LIMIT), "{:.0%}", LEAST_SHARES[name])
    targets.hold(f"{name}, over stock Verilator alone", over(STOCK), "{:.1f} times")
    targets.hold(f"{name}, over cocotb", over(USUAL), "{:.0f} times", LEAST_RATIOS.get(name))
    what = f"{name}, golden model ({golden * 1e3:.1f} ms) over simulation"
    targets.hold(what, golden / seconds, "{:.1%}", most=MOST_GOLDEN_SHARE)


def against_opencv() -> None:
    print("FAST golden model, 1920×1080:")
    cv2.setNumThreads(1)
    image, detector = frame(1080), cv2.FastFeatureDetector_create(20)
    for profile in fast.PROFILES:
        ours = functools.partial(fast.scores, image, 20, profile)
        pairs = [(timed(ours), timed(lambda: detector.detect(image))) for _ in range(3 * ROUNDS)]
        seconds, theirs = map(statistics.median, zip(*pairs, strict=True))
        what = f"{profile} ({seconds * 1e3:.1f} ms) over OpenCV ({theirs * 1e3:.1f} ms)"
        targets.hold(what, seconds / theirs, "{:.1f} times", most=6)


if __name__ == "__main__":
    os.environ["PATH"] += f"{os.pathsep}{verilator().program.parent}"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    parts = {name: functools.partial(side_by_side, name) for name in WORKLOADS}
    parts |= {**engines.PARTS, "opencv": against_opencv, **commands.PARTS, **scaling.PARTS}
    targets.main(__doc__, parts, engines.of_name)
