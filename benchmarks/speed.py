"""`make bench`: bittrue with every check on, beside cocotb's defaults on the same RTL and input.

Build and start-up are left out on both sides. Both check their output against the golden model.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cocotb_tools.runner import get_runner

import bittrue
from bittrue.golden import fast as golden
from bittrue.testbenches.benches import fast
from bittrue.testbenches.exports.reader import read_export
from bittrue.testbenches.options import Options
from bittrue.testbenches.toolchain.tools import verilator
from bittrue.vectors.images import photograph

HERE = Path(__file__).parent
SRC, DST = 0x10_0000, 0x100_0000
SAMPLE_SECONDS = 5


@dataclass(frozen=True)
class Workload:
    name: str
    export: Path
    src: np.ndarray
    expected: np.ndarray
    scalars: dict[str, int]
    target: int
    types: dict[str, str]


def fast_frame() -> Workload:
    frame = np.pad(photograph(), ((0, 1080 - 512), (0, 1920 - 512)), mode="reflect")
    scalars = {name: int(value) for name, value in fast.call(frame).items() if name != "src"}
    expected = golden.scores(frame).astype(np.uint8)
    return Workload("FAST 1920x1080", fast.export(), frame, expected, scalars, 30, {})


def light_kernel() -> Workload:
    src = np.random.default_rng(0).integers(-(2**14), 2**14, 400_000, np.int16)
    export = HERE.parent / "examples" / "gain" / "solution1"
    # Raw samples, as the baseline has them. 2048 is a factor of 2.
    types = dict.fromkeys(("src", "dst", "factor"), "short")
    scalars = {"factor": 2048, "n": src.size}
    return Workload("light m_axi kernel", export, src, src * np.int16(2), scalars, 300, types)


def with_bittrue(work: Workload) -> tuple[int, list[float]]:
    """Return cycles, and the wall times of whole calls, as their caller sees them."""
    arguments = {"src": work.src, "dst": np.zeros_like(work.expected), **work.scalars}
    seconds: list[float] = []
    with bittrue.simulate(work.export, timing="ideal", types=work.types) as dut:
        dut.call(**arguments)
        while sum(seconds) < SAMPLE_SECONDS:
            began = time.perf_counter()
            result = dut.call(**arguments)
            seconds.append(time.perf_counter() - began)
            np.testing.assert_array_equal(result["dst"], work.expected)
    return result.cycles, seconds


def with_usual_stack(work: Workload) -> tuple[int, float]:
    export = read_export(work.export, Options())
    registers = []
    for name, value in {"src": SRC, "dst": DST, **work.scalars}.items():
        way = export.argument(name).way_in
        registers += [(way.offset + 4 * k, value >> 32 * k) for k in range(-(-way.bits // 32))]
    ports = [port.name for port in export.having("m_axi")]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        job = {"ports": ports, "src": SRC, "dst": DST, "registers": registers}
        (folder / "job.json").write_text(json.dumps(job))
        work.src.tofile(folder / "src.bin")
        work.expected.tofile(folder / "expected.bin")
        runner = get_runner("verilator")
        runner.build(
            sources=[Path(export.folder) / name for name in export.sources],
            includes=[export.folder],
            hdl_toplevel=export.top,
            build_args=["-Wno-fatal"],
            build_dir=folder,
            timescale=("1ns", "1ps"),
            log_file=folder / "build.log",
        )
        runner.test("usual_stack", export.top, extra_env={"JOB": scratch}, log_file=folder / "log")
        if not (folder / "figures.json").exists():
            sys.exit((folder / "log").read_text())
        figures = json.loads((folder / "figures.json").read_text())
    return int(figures["cycles"]), figures["seconds"]


def compare(work: Workload) -> bool:
    print(f"{work.name}:", flush=True)
    # A shared machine's speed drifts, so bittrue is sampled on both sides of the long baseline.
    cycles, before = with_bittrue(work)
    usual = with_usual_stack(work)
    ours = cycles, float(np.mean(before + with_bittrue(work)[1]))
    for label, (cycles, seconds) in (("bittrue", ours), ("cocotb defaults", usual)):
        print(
            f"  {label:<16}{cycles:>9,} cycles {seconds:8.3f} s {cycles / seconds:>11,.0f} cycles/s"
        )
    # The two memories differ in latency, so the lower of the two ratios counts.
    ratio = usual[1] / ours[1] * min(1, ours[0] / usual[0])
    print(f"  {ratio:.0f} times faster (target: {work.target})")
    return ratio >= work.target


def fuzz_rate(bus_models: str, examples: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.json"
        command = [sys.executable, "-m", "bittrue", "fuzz", "fast", "--json", report]
        command += ["--examples", str(examples), "--bus-models", bus_models]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        rate = json.loads(report.read_text())["examples_per_second"]
    print(f"  {bus_models:<16}{examples:>9,} examples {rate:8.1f} a second", flush=True)
    return rate


def fuzzing() -> bool:
    print("Fuzzing FAST:", flush=True)
    native = fuzz_rate("native", 3000)
    ratio = native / fuzz_rate("cocotbext", 40)
    print(f"  {ratio:.0f} times faster (targets: 100 a second, and 5 times)")
    return native >= 100 and ratio >= 5


BENCHMARKS = {
    "fast": lambda: compare(fast_frame()),
    "light": lambda: compare(light_kernel()),
    "fuzz": fuzzing,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS)
    only = parser.parse_args().only
    os.environ["PATH"] += f"{os.pathsep}{verilator().program.parent}"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    met = [run() for name, run in BENCHMARKS.items() if only in (None, name)]
    sys.exit(0 if all(met) else "A target was missed.")
