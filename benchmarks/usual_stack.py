"""Builds and runs usual_test.py with cocotb's own runner and its default options."""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Self

import numpy as np
from cocotb_tools.runner import get_runner
from one_call import Cost, peak_bytes
from workloads import Job


class UsualStack:
    """It is built once, in a folder that lasts as long as the `with` block."""

    def __init__(self, job: Job) -> None:
        self._job, self._scratch = job, tempfile.TemporaryDirectory()
        self._folder, self._runner = Path(self._scratch.name), get_runner("verilator")
        export, streams = job.export, job.export.having("axis")
        described = {
            "ports": [port.name for port in export.having("m_axi")],
            "sources": [port.name for port in streams if port.is_source],
            "sinks": [port.name for port in streams if not port.is_source],
            "base": job.base,
            "registers": job.registers,
        }
        (self._folder / "job.json").write_text(json.dumps(described))
        for rom in export.roms:
            (self._folder / rom).symlink_to(Path(export.folder) / rom)
        began = time.perf_counter()
        self._runner.build(
            sources=[Path(export.folder) / name for name in export.sources],
            includes=[export.folder],
            hdl_toplevel=export.top,
            build_args=["-Wno-fatal"],
            build_dir=self._folder,
            timescale=("1ns", "1ps"),
            log_file=self._folder / "build.log",
        )
        self.build_seconds = time.perf_counter() - began

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._scratch.cleanup()

    def run(self) -> Cost:
        """Make the call, in a new process."""
        job, folder = self._job, self._folder
        job.memory().tofile(folder / "memory.bin")
        job.stream.tofile(folder / "stream.bin")
        (folder / "figures.json").unlink(missing_ok=True)
        began = time.perf_counter()
        self._runner.test("usual_test", job.export.top, log_file=folder / "log")
        whole = time.perf_counter() - began
        if not (folder / "figures.json").exists():
            sys.exit((folder / "log").read_text())
        job.check(*(np.fromfile(folder / name, np.uint8) for name in ("memory.bin", "stream.bin")))
        figures = json.loads((folder / "figures.json").read_text())
        seconds, peak = figures["seconds"], peak_bytes(figures["status"])
        return Cost(int(figures["cycles"]), seconds, whole - seconds, peak)
