"""Runs images through a ternary design, and accounts for each layer's cycles."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bittrue.networks.pipeline import timing
from bittrue.networks.pipeline.design import Design
from bittrue.networks.pipeline.memories import from_stream
from bittrue.networks.pipeline.sources import BINS
from bittrue.testbenches.kernels.ternary import bench as ternary
from bittrue.testbenches.run.processes.activity import Activity
from bittrue.testbenches.run.regression import bench_report
from bittrue.testbenches.run.report import BenchReport
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors.case import Call
from bittrue.vectors.timing import Timing

# The activity counters have 32 bits, and stalls can make a call several times as long.
_CALL_CYCLES = 1 << 28


@dataclass(frozen=True)
class Classification:
    report: BenchReport
    #: The device's, as (images, channels, rows, columns). A failure cuts them short.
    scores: NDArray[np.signedinteger]
    layers: tuple[Activity, ...]
    #: For `ideal` timing, and as many images as there are scores.
    predicted_cycles: int

    @property
    def bottleneck(self) -> Activity:
        return max(self.layers, key=lambda layer: layer.busy_cycles)


def classify(
    design: Design,
    images: NDArray[np.int8],
    bus_timing: Timing,
    seed: int,
    backend: Backend,
    failure_stem: Path,
    command: str,
    waves: Path | None = None,
) -> Classification:
    """`command` is what repeats a failure, and `failure_stem` where its files go."""
    bench = ternary.bench(design)
    step = min(max(_CALL_CYCLES // timing.frame_cycles(design), 1), ternary.MAX_FRAMES)
    calls = [Call(ternary.call(images[at : at + step])) for at in range(0, len(images), step)]
    with Runner(bench, backend, traces=waves is not None, verifies=False) as runner:
        outcome = runner.run(bench.make_case("images", calls, bus_timing, seed), waves)
        if outcome.failure and len(images) == 1:
            outcome = runner.investigate(outcome, failure_stem, command)
        elif outcome.failure:  # Finding the cause would repeat the whole data set several times.
            outcome = replace(outcome, failure=replace(outcome.failure, command=command))
    results, shape = [v.result for v in outcome.verdicts], design.stages[-1].layer.shape
    batches = [from_stream(result["scores"], shape) for result in results]
    return Classification(
        report=bench_report(bench, [outcome.report()]),
        scores=np.concatenate([np.zeros((0, *shape), np.int16), *batches]),
        layers=tuple(
            Activity(name, *(sum(int(r[f"{name}_{kind}"]) for r in results) for kind in BINS))
            for name in (stage.layer.name for stage in design.stages)
        ),
        predicted_cycles=sum(timing.call_cycles(design, len(batch)) for batch in batches),
    )
