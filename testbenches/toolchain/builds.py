"""The things that get built, each cached by the content that it is made from."""

import functools
import logging
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import cocotb_tools.config

from bittrue._cache import cached
from bittrue._templating import package_texts, render
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.toolchain import compiler, tools

_log = logging.getLogger(__name__)

HOST_TOP = "bittrue_host"
#: What a coverage build writes: the counts from before the reset took hold, and those since.
POWER_UP_FILE, COUNTS_FILE = "bittrue_power_up.dat", "bittrue_coverage.dat"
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
    """Return the Verilated device, as a library that the native harness clocks.

    `start` is Verilog that sets the initial state from `seed`. All that it leaves unset, and every
    X, is then that seed's lowest bit.
    """
    # The regions' functions are not Verilator's public interface, so only this release's are used.
    inlines_eval = tools.verilator().release == (5, 52)
    flags = ["--top-module", "bittrue_device", "-O3"]
    flags += ["--coverage-line", "--coverage-toggle", "--coverage-underscore"] * coverage
    if tools.verilator().release >= (5, 52):
        flags.append("-fno-ico-change-detect")  # Only the clock hangs on the wrapper's inputs.

    def fill(folder: Path) -> None:
        _log.info("Verilating %s", export.top)
        files = {"POWER_UP_FILE": POWER_UP_FILE, "COUNTS_FILE": COUNTS_FILE}
        main = render(
            "testbenches.toolchain/device.cpp.j2", export=export, waves=waves, start=start,
            coverage=coverage and files, inlines_eval=inlines_eval,
        )  # fmt: skip
        (folder / "device.sv").write_text(wrapper(export, waves, start=start))
        sources = [*_sources(export), folder / "device.sv"]
        how = compiler.Build(waves, is_quick, has_uniform_x=bool(start))
        objects, libraries = compiler.verilate(folder, sources, flags, main, how)
        compiler.link_library(objects, folder / "device.so", libraries)
        compiler.discard_work(folder)

    key = [*compiler.identity(), *device_identity(export), start, *flags, str((waves, is_quick))]
    return cached("builds", key, fill) / "device.so"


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
