"""The things that get built, each cached by the content that it is made from."""

import functools
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import cocotb_tools.config

from bittrue._cache import cached, entry, is_whole
from bittrue._templating import package_texts, render
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.toolchain import compiler, tools

_log = logging.getLogger(__name__)

HOST_TOP = "bittrue_host"
#: What a coverage build writes: the counts from before the reset took hold, and those since.
POWER_UP_FILE, COUNTS_FILE = "bittrue_power_up.dat", "bittrue_coverage.dat"
_LIBRARY, _SECONDS = "device.so", "seconds.txt"
_NATIVE = [f"bittrue.testbenches.{name}" for name in ("ports", "ports.native", "sim.native")]


@functools.cache
def harness_library() -> Path:
    """Return the native bus models, checks and counters. They depend on no design."""
    files = (file for package in _NATIVE for file in resources.files(package).iterdir())
    texts = {f.name: f.read_text("utf-8") for f in files if f.name.endswith((".h", ".cpp"))}
    # Each header in ports/ itself defines the models of one kind.
    kinds = sorted(f.name for f in resources.files(_NATIVE[0]).iterdir() if f.name.endswith(".h"))

    def fill(folder: Path) -> None:
        _log.info("Compiling the bus models")
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        includes = (word for header in kinds for word in ("-include", header))
        flags = ["-O3", "-fvisibility=hidden", *includes]
        compiler.link_library([*flags, "api.cpp"], folder / "harness.so")

    key = [*compiler.identity(), *(texts[name] for name in sorted(texts))]
    return cached("builds", key, fill) / "harness.so"


def wrapper(
    export: Export, waves: bool = False, has_plain_clock: bool = False, start: str = ""
) -> str:
    """Return the module `bittrue_device`, whose pin `p<n>` is the export's nth signal."""
    how = {"waves": waves, "has_plain_clock": has_plain_clock, "start": start}
    return render("testbenches.toolchain/device.sv.j2", export=export, **how)


def device_library(
    export: Export, waves: bool, coverage: bool = False, is_quick: bool = False, start: str = ""
) -> Path:
    """Return the fastest build that there is of the Verilated device."""
    build = DeviceBuild(export, waves, coverage, is_quick, start)
    guided = build.guided_folder / _LIBRARY
    return guided if guided.exists() and is_whole(guided.parent) else build.library()


@dataclass(frozen=True)
class DeviceBuild:
    """The Verilated device, as a library that the native harness clocks."""

    export: Export
    waves: bool = False
    coverage: bool = False
    is_quick: bool = False
    #: Verilog that sets the initial state from `seed`. All that it leaves unset, and every X, is
    #: then that seed's lowest bit.
    start: str = ""

    def library(self) -> Path:
        def fill(folder: Path) -> None:
            _log.info("Verilating %s", self.export.top)
            began = time.monotonic()
            self.write(folder)
            (folder / _SECONDS).write_text(str(time.monotonic() - began))

        return cached("builds", self._key, fill) / _LIBRARY

    def seconds(self) -> float:
        """Return how long it took to build."""
        return float(self.library().with_name(_SECONDS).read_text())

    def write(self, folder: Path, guidance: tuple[str, ...] = ()) -> Path:
        """Build it in `folder`. `guidance` is the compiler's flags for a profile."""
        files = {"POWER_UP_FILE": POWER_UP_FILE, "COUNTS_FILE": COUNTS_FILE}
        # The regions' functions are not Verilator's public interface. Only this release's are used.
        inlines_eval = tools.verilator().release == (5, 52)
        main = render(
            "testbenches.toolchain/device.cpp.j2", export=self.export, waves=self.waves,
            start=self.start, coverage=self.coverage and files, inlines_eval=inlines_eval,
        )  # fmt: skip
        (folder / "device.sv").write_text(wrapper(self.export, self.waves, start=self.start))
        sources = [*_sources(self.export), folder / "device.sv"]
        how = compiler.Build(self.waves, self.is_quick, bool(self.start), guidance)
        objects, libraries = compiler.verilate(folder, sources, self._flags, main, how)
        compiler.link_library(objects, folder / _LIBRARY, [*libraries, *guidance])
        compiler.discard_work(folder)
        return folder / _LIBRARY

    @property
    def guided_key(self) -> list[str]:
        return [*self._key, "guided"]

    @property
    def guided_folder(self) -> Path:
        """It has no library if a profile-guided build was tried, and was no faster."""
        return entry("builds", self.guided_key)

    @functools.cached_property
    def _key(self) -> list[str]:
        how = self.start, *self._flags, str((self.waves, self.is_quick))
        return [*compiler.identity(), *device_identity(self.export), *how]

    @property
    def _flags(self) -> list[str]:
        flags = ["--top-module", "bittrue_device", "-O3"]
        if self.coverage:
            flags += ["--coverage-line", "--coverage-toggle", "--coverage-underscore"]
        if tools.verilator().release >= (5, 52):
            flags.append("-fno-ico-change-detect")  # Only the clock hangs on the wrapper's inputs.
        return flags


def device_identity(export: Export) -> list[str]:
    """Return all that the wrapped device depends on. Filling in the templates would take longer."""
    wiring = export.pins, export.probes, export.watches, export.clocks, export.resets
    return [*_identity(export), repr(wiring), *package_texts(f"{__package__}")]


@functools.cache
def host_program() -> Path:
    """Return the simulator in which cocotb runs when the device is a library."""
    text = f"module {HOST_TOP} (input clk);\nendmodule\n"
    folder = cached("exports", [text], lambda into: (into / "host.sv").write_text(text))
    return _cocotb_program([folder / "host.sv"], HOST_TOP, [text], waves=False)


def cocotb_program(export: Export, waves: bool) -> Path:
    """Return the device in cocotb's own main loop, where Python sees every pin."""
    return _cocotb_program(_sources(export), export.top, _identity(export), waves)


def icarus_program(export: Export, waves: bool) -> Path:
    extra = render("testbenches.toolchain/icarus.v.j2", export=export, waves=waves)
    folder = tools.icarus()

    def fill(into: Path) -> None:
        _log.info("Compiling %s with Icarus", export.top)
        (into / "extra.v").write_text(extra)
        tops = ("-s", export.top, "-s", "bittrue_extra")
        command = [
            str(folder / "iverilog"),
            "-g2012",
            *tops,
            f"-I{export.folder}",
            "-o",
            "device.vvp",
        ]
        tools.run_tool([*command, "extra.v", *_sources(export)], into, folder)

    return cached("builds", [str(folder), *_identity(export), extra], fill) / "device.vvp"


def _cocotb_program(sources: Sequence[Path], top: str, key: Sequence[str], waves: bool) -> Path:
    main = (cocotb_tools.config.share_dir / "lib" / "verilator" / "verilator.cpp").read_text()
    libs = cocotb_tools.config.libs_dir
    flags = ["--top-module", top, "--vpi"]
    # Making every signal public, as cocotb's runner does, would only slow the design down.
    public = f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n'

    def fill(folder: Path) -> None:
        _log.info("Building cocotb's simulator for %s", top)
        (folder / "public.vlt").write_text(public)
        objects, libraries = compiler.verilate(
            folder, [folder / "public.vlt", *sources], flags, main, compiler.Build(waves)
        )
        # cocotb's libraries are found through LD_LIBRARY_PATH, so the build serves any environment.
        cocotb = (f"-L{libs}", f"-Wl,-rpath-link,{libs}", "-lcocotbvpi_verilator")
        rest = (*tools.verilator().link_flags, "-Wl,--allow-shlib-undefined", "-pthread", "-ldl")
        compiler.cxx([*objects, *cocotb, *libraries, *rest, "-o", "simulator"], folder)
        compiler.discard_work(folder)

    key = [*compiler.identity(), *key, main, public, *flags, str(waves)]
    return cached("builds", key, fill) / "simulator"


def _sources(export: Export) -> list[Path]:
    return [Path(export.folder) / name for name in export.sources]


def _identity(export: Export) -> list[str]:
    return [export.rtl_hash, export.top, *export.sources]
