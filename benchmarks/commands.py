"""The wall time of whole commands, as a user waits for them."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import psutil
import targets
from workloads import frame

from bittrue.testbenches.toolchain.tools import verilator

_CHECKOUT = Path(__file__).parents[1]
_SAMPLE_SECONDS = 0.05


def bittrue(*arguments: object, cache: Path | None = None) -> tuple[dict[str, Any], float, int]:
    """Return the report, the seconds, and the most that all its processes held together."""
    environment = os.environ | ({"BITTRUE_CACHE": str(cache)} if cache else {})
    command = [sys.executable, "-m", "bittrue", *map(str, arguments), "--json", "report.json"]
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=scratch, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process))
            time.sleep(_SAMPLE_SECONDS)
        seconds = time.perf_counter() - began
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
        return json.loads((Path(scratch) / "report.json").read_text()), seconds, peak


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def run_fast() -> None:
    print("One frame, with a warm cache:")
    with tempfile.TemporaryDirectory() as scratch:
        cv2.imwrite(image := f"{scratch}/frame.png", frame(1080))
        seconds = [bittrue("run", "fast", image, "--out", "corners.npy")[1] for _ in range(4)]
    targets.hold("run fast at 1080p", sorted(seconds[1:])[1], "{:.1f} s", most=3)


def make_sim() -> None:
    print("The regression, in a fresh clone with empty caches:", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["git", "clone", "-q", _CHECKOUT, "clone"], cwd=scratch, check=True)
        environment = os.environ | {"BITTRUE_CACHE": f"{scratch}/cache", "PIP_NO_CACHE_DIR": "1"}
        environment.pop("PYTHONPATH", None)
        # Verilator's installation counts too.
        ours = str(verilator().program.parent)
        environment["PATH"] = os.pathsep.join(p for p in os.get_exec_path() if p != ours)
        make = [shutil.which("make") or "make", "-C", f"{scratch}/clone", "sim"]
        for what, most in (("make sim, the first time", 300), ("make sim, again", 60)):
            began = time.perf_counter()
            done = subprocess.run(make, env=environment, capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stdout + done.stderr)
            targets.hold(what, time.perf_counter() - began, "{:.0f} s", most=most)


def fuzzing() -> None:
    print("Fuzzing FAST:", flush=True)
    native, other = (
        bittrue("fuzz", "fast", "--examples", count, "--bus-models", models)[0][
            "examples_per_second"
        ]
        for models, count in (("native", 3000), ("cocotbext", 40))
    )
    targets.hold("fuzz", native, "{:.0f} examples a second", least=100)
    targets.hold(f"fuzz, over cocotbext ({other:.1f})", native / other, "{:.0f} times", least=5)


def profiling() -> None:
    print("Profiling the ternary LeNet, with a warm cache:", flush=True)
    how = ("ternary", "--timing", "ideal", "--examples", 8, "--case", "drawn-*")
    ratios = []
    for _ in range(6):
        plain, watched = bittrue("sim", *how, "--jobs", 1), bittrue("profile", *how)
        seconds = (report["benches"][0]["sim_seconds"] for report, _, _ in (watched, plain))
        ratios.append(next(seconds) / next(seconds))
    targets.hold(
        "its simulation, over a plain one", statistics.median(ratios[1:]), "{:.2f}", most=2
    )


def cosim() -> None:
    print("Co-simulating examples/gain, with a warm cache:", flush=True)
    seconds = [bittrue("cosim", _CHECKOUT / "examples" / "gain")[1] for _ in range(4)]
    targets.hold("cosim", statistics.median(seconds[1:]), "{:.1f} s", most=3)


PARTS = {"run": run_fast, "sim": make_sim, "fuzz": fuzzing, "profile": profiling, "cosim": cosim}
