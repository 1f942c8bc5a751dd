"""Builds and runs usual_test.py with cocotb's own runner and its default options."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cocotb_tools.runner import get_runner
from one_call import Cost, peak_bytes
from workloads import Job


def run(job: Job) -> tuple[Cost, float]:
    """Return the call's cost, and the seconds of the build."""
    export, streams = job.export, job.export.having("axis")
    described = {
        "ports": [port.name for port in export.having("m_axi")],
        "sources": [port.name for port in streams if port.is_source],
        "sinks": [port.name for port in streams if not port.is_source],
        "base": job.base,
        "registers": job.registers,
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder, runner = Path(scratch), get_runner("verilator")
        (folder / "job.json").write_text(json.dumps(described))
        job.memory().tofile(folder / "memory.bin")
        job.stream.tofile(folder / "stream.bin")
        for rom in export.roms:
            (folder / rom).symlink_to(Path(export.folder) / rom)
        began = time.perf_counter()
        runner.build(
            sources=[Path(export.folder) / name for name in export.sources],
            includes=[export.folder],
            hdl_toplevel=export.top,
            build_args=["-Wno-fatal"],
            build_dir=folder,
            timescale=("1ns", "1ps"),
            log_file=folder / "build.log",
        )
        built = time.perf_counter()
        runner.test("usual_test", export.top, log_file=folder / "log")
        whole = time.perf_counter() - built
        if not (folder / "figures.json").exists():
            sys.exit((folder / "log").read_text())
        job.check(*(np.fromfile(folder / name, np.uint8) for name in ("memory.bin", "stream.bin")))
        figures = json.loads((folder / "figures.json").read_text())
    seconds, peak = figures["seconds"], peak_bytes(figures["status"])
    return Cost(int(figures["cycles"]), seconds, whole - seconds, peak), built - began
