"""The wall time and peak memory of whole inferences, from the command's start to its end."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from importlib import resources
from pathlib import Path

import numpy as np
import psutil

import bittrue
from bittrue.testbenches.benches import conv

_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Workload:
    arguments: tuple[str, ...]
    most_cycles: int
    most_bytes: float
    most_seconds: float = float("inf")


WORKLOADS = {
    "efficientnet-b0": Workload(("--engine", "pointwise"), 6_830_000, 1e9, 60),
    "yolov7-tiny": Workload(("--engine", "conv"), 119_000_000, 2e9),
}


def resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def run(model: str, *arguments: str) -> tuple[dict, float, int]:
    """Return the report, the seconds, and the most that bittrue and its simulator held together."""
    image = str(resources.files("bittrue.vectors") / "data" / "camera.png")
    command = [sys.executable, "-m", "bittrue", "run", "net", model, "--input", image, *arguments]
    with tempfile.TemporaryDirectory() as scratch:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [*command, "--json", "r.json"], cwd=scratch, stdout=subprocess.DEVNULL
        )
        while process.poll() is None:
            peak = max(peak, resident_bytes(process))
            time.sleep(_SAMPLE_SECONDS)
        if process.returncode:
            sys.exit(f"{model} failed")
        return json.loads((Path(scratch) / "r.json").read_text()), time.perf_counter() - began, peak


def measure(model: str, work: Workload) -> bool:
    run(model, *work.arguments, "--size", "32")  # The build is left out.
    report, seconds, peak = run(model, *work.arguments)
    print(
        f"{model}: {report['cycles']:,} cycles (target: {work.most_cycles:,}), "
        f"{report['utilisation']:.1%} of the lanes\n"
        f"  {seconds:.1f} s in all, {report['sim_seconds'] / seconds:.0%} of it simulating; "
        f"{peak / 1e6:.0f} MB at the peak (target: {work.most_bytes / 1e6:.0f})",
        flush=True,
    )
    in_time = report["cycles"] <= work.most_cycles and seconds < work.most_seconds
    return in_time and peak < work.most_bytes


def long_call() -> bool:
    """One call on the same data, with its commands repeated: only the cycles grow."""
    call, peaks = conv.chain((32, 20, 20), ("conv", conv.same(3), 32)), []
    with bittrue.simulate(conv.export(), timing="random", max_cycles=1 << 40) as dut:
        dut.call(**call)
        for repeats in (20, 200):
            longer = {"program": np.tile(call["program"], repeats), "commands": repeats}
            cycles = dut.call(**{**call, **longer}).cycles
            (simulator,) = psutil.Process().children()
            status = Path(f"/proc/{simulator.pid}/status").read_text()
            peaks.append(1024 * int(status.partition("VmHWM:")[2].split()[0]))
            print(
                f"{cycles:>11,} cycles in one call: the simulator peaks at {peaks[-1] / 1e6:.1f} MB"
            )
    return peaks[1] < 1.02 * peaks[0]


BENCHMARKS = {name: partial(measure, name, work) for name, work in WORKLOADS.items()}
BENCHMARKS["long-call"] = partial(long_call)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS)
    only = parser.parse_args().only
    met = [benchmark() for name, benchmark in BENCHMARKS.items() if only in (None, name)]
    sys.exit(0 if all(met) else "A target was missed.")
