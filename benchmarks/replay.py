"""The device alone: a case's inputs are recorded, and played to each build with no bus model."""

import contextlib
import ctypes
import os
import re
import time
from pathlib import Path

import jinja2

from bittrue import Bench
from bittrue._cache import cached
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.sim.native.harness import DeviceModel
from bittrue.testbenches.toolchain import builds, compiler, tools
from bittrue.vectors.case import Case

_HERE = Path(__file__).parent
_HANDSHAKE = re.compile(r"(VALID|READY|ap_done|_vld|_write|_read|_ce\d)$")


def stock_library(export: Export) -> Path:
    """Return the device as `verilator --cc --build` makes it, with no option but for warnings."""
    inputs = [pin for pin in export.pins if pin.is_input and pin.name not in export.clocks]
    template = jinja2.Template((_HERE / "stock.cpp.j2").read_text(), trim_blocks=True)
    main, tool = template.render(export=export, inputs=inputs), tools.verilator()

    def fill(folder: Path) -> None:
        (folder / "main.cpp").write_text(main)
        (folder / "exports.map").write_text("{ global: bt_*; local: *; };\n")
        linking = " ".join(("-shared -Wl,--version-script=exports.map", *tool.link_flags))
        command = ["--cc", "--exe", "--build", "-j", "0", "--prefix", "Vtop", "-Mdir", "."]
        command += ["-Wno-fatal", "--no-timing", "--timescale", "1ns/1ps", f"-I{export.folder}"]
        command += ["-CFLAGS", "-fPIC -fno-semantic-interposition", "-LDFLAGS", linking]
        sources = (os.path.join(export.folder, name) for name in export.sources)  # noqa: PTH118
        tool.verilate([*command, "--top-module", export.top, "main.cpp", *sources], folder)

    return cached("builds", [repr(tool), export.rtl_hash, main], fill) / "Vtop"


class Recording:
    def __init__(self, bench: Bench, case: Case) -> None:
        self._export = export = bench.design
        library = _recorder(export)

        with Runner(bench, Backend()) as runner:
            (simulator := runner._simulator).load(library)
            assert not (failure := runner.run(case).failure), failure
            simulator.end_device()
            self._inputs = (simulator._process.folder / "recording.bin").read_bytes()
        self._replay = ctypes.CDLL(str(library)).bt_replay
        self._replay.restype = ctypes.c_uint64

    def rate(self, library: Path) -> float:
        """Return the cycles a second."""
        cycles, seconds = self._play(library, None)
        return cycles / seconds

    def digest(self, library: Path) -> int:
        """Return a hash of the handshakes in every cycle."""
        digest = ctypes.c_uint64()
        self._play(library, ctypes.byref(digest))
        return digest.value

    def _play(self, library: Path, digest: object) -> tuple[int, float]:
        with contextlib.chdir(self._export.folder):  # The ROM files are there.
            device = DeviceModel(str(library), self._export, 0, None)
        pins = (ctypes.c_void_p * len(device.storage))(*device.storage.values())
        first = ctypes.cast(self._inputs, ctypes.c_void_p)
        clocked = device.library.bt_device_clock, ctypes.c_void_p(device.handle), pins
        end = ctypes.c_void_p(first.value + len(self._inputs))
        began = time.process_time()
        cycles = self._replay(*clocked, first, end, digest)
        seconds = time.process_time() - began
        device.close()
        return cycles, seconds


def _recorder(export: Export) -> Path:
    source = (_HERE / "replay.cpp").read_text()
    outputs = ((n, pin) for n, pin in enumerate(export.pins) if not pin.is_input and pin.bits == 1)
    defines = {
        "RECORDED": f'"{builds.device_library(export, waves=False)}"',
        "INPUT_BYTES": ",".join(str(pin.bytes * pin.is_input) for pin in export.signals),
        "HANDSHAKES": ",".join(str(n) for n, pin in outputs if _HANDSHAKE.search(pin.name)),
    }
    flags = ["-O2", *(f"-D{name}={value}" for name, value in defines.items())]

    def fill(folder: Path) -> None:
        (folder / "replay.cpp").write_text(source)
        compiler.link_library([*flags, "replay.cpp"], folder / "replay.so", ["-ldl"])

    return cached("builds", [*compiler.identity(), source, *flags], fill) / "replay.so"
