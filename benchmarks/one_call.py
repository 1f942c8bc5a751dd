"""What one checked call costs in a process of its own: time, start-up and memory."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from workloads import WORKLOADS, case_of

from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend


@dataclass(frozen=True)
class Cost:
    cycles: int
    seconds: float
    #: All the rest of the process's life: imports, builds, the simulator's start.
    startup_seconds: float
    peak_bytes: int
    #: Of the arguments and the expected outputs.
    data_bytes: int = 0
    #: The peak once the golden model has returned.
    held_bytes: int = 0

    @property
    def rate(self) -> float:
        return self.cycles / self.seconds


def peak_bytes(status: str) -> int:
    """Read a process's most resident memory from its /proc status."""
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def _peak_of(process: psutil.Process) -> int:
    return peak_bytes(Path(f"/proc/{process.pid}/status").read_text())


def measure(name: str, size: int, cache: Path | None = None) -> Cost:
    """`seconds` has the golden model and the simulation."""
    environment = os.environ | ({"BITTRUE_CACHE": str(cache)} if cache else {})
    began = time.perf_counter()
    said = subprocess.check_output([sys.executable, __file__, name, str(size)], env=environment)
    figures = json.loads(said)
    return Cost(**figures, startup_seconds=time.perf_counter() - began - figures["seconds"])


def _call(name: str, size: int) -> dict[str, float]:
    work = WORKLOADS[name]
    bench, arguments = work.bench(), work.arguments(size)
    with Runner(bench, Backend()) as runner:
        runner._simulator.power_up(0)
        began = time.perf_counter()
        case = case_of(bench, arguments)
        with_model = _peak_of(psutil.Process())
        Path("/proc/self/clear_refs").write_text("5")  # The peak starts anew.
        outcome = runner.run(case)
        seconds = time.perf_counter() - began
        own, children = _peak_of(psutil.Process()), sum(map(_peak_of, psutil.Process().children()))
    assert outcome.failure is None, outcome.failure
    values = (*arguments.values(), *case.calls[0].expected.values())
    return {
        "cycles": outcome.report().cycles,
        "seconds": seconds,
        "peak_bytes": max(with_model, own) + children,
        "held_bytes": own + children,
        "data_bytes": sum(np.asarray(value).nbytes for value in values),
    }


if __name__ == "__main__":
    print(json.dumps(_call(sys.argv[1], int(sys.argv[2]))))
