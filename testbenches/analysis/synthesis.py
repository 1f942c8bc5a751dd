"""Open-tool estimates: area from Yosys for Xilinx 7-series, clock rate from nextpnr for ECP5."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bittrue._cache import cached
from bittrue._templating import render
from bittrue.errors import InputError, ToolError
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.toolchain import tools

_log = logging.getLogger(__name__)

# LUTs that a cell takes, where it is not LUT1 to LUT6: inverters, shift registers and small RAMs.
_LUTS = {
    "INV": 1, "SRL16E": 1, "SRLC32E": 1, "RAM32X1S": 1, "RAM64X1S": 1, "RAM32X1D": 2,
    "RAM64X1D": 2, "RAM128X1S": 2, "RAM128X1D": 4, "RAM256X1S": 4, "RAM32M": 4, "RAM64M": 4,
}  # fmt: skip
# Cells that count towards no figure, or towards another. An unknown one would be an undercount.
_KNOWN = re.compile(r"LUT[1-6]|[FL]D\w+|RAMB(18|36)E1|DSP48E1|CARRY4|MUXF[78]|BUFG|\$scopeinfo")

# As a vendor's synthesis does, pass over delays and assertions, and unroll long loops.
READ_OPTIONS = "--ignore-timing --ignore-assertions --unroll-limit 1000000 --single-unit"

#: The largest ECP5 in its fastest grade, which is the nearest to a 7-series part.
DEVICE, SPEED_GRADE = "LFE5U-85F", 8
_DEVICE_OPTIONS = ("--85k", "--package", "CABGA381", "--speed", str(SPEED_GRADE))
_AIM_MHZ = 100
_MAX_ERRORS = 10
_WRAPPER = "bittrue_route_top"


@dataclass(frozen=True)
class Area:
    luts: int
    flip_flops: int
    #: A RAMB18 counts as a half.
    bram36: float
    dsps: int


@dataclass(frozen=True)
class CriticalPath:
    """The slowest path, between two registers or RAMs that are named by their place in the top."""

    start: str
    end: str
    logic_ns: float
    routing_ns: float


@dataclass(frozen=True)
class Route:
    mhz: float
    critical_path: CriticalPath
    seed: int
    tool: str
    device: str = DEVICE
    speed_grade: int = SPEED_GRADE


def yosys_version() -> str:
    program = tools.yosys()
    return " ".join(tools.run_tool([program, "-V"], None, program.parent).split()[:2])


def area(export: Export) -> Area:
    script = (
        f"synth_xilinx -family xc7 -flatten -noiopad -top {export.top}; "
        "tee -q -o .area.json stat -json"
    )
    result = _synthesise(export, "Xilinx 7-series", script, {}) / ".area.json"
    cells = json.loads(result.read_text())["design"]["num_cells_by_type"]
    cores = {core.module for core in export.stand_ins}
    return _count({cell: count for cell, count in cells.items() if cell not in cores})


def _count(cells: Mapping[str, int]) -> Area:
    if unknown := [cell for cell in cells if cell not in _LUTS and not _KNOWN.fullmatch(cell)]:
        raise ToolError(f"Yosys left cells whose area is unknown: {', '.join(unknown)}")
    return Area(
        luts=sum(n * _LUTS.get(cell, cell.startswith("LUT")) for cell, n in cells.items()),
        flip_flops=sum(n for cell, n in cells.items() if cell.startswith(("FD", "LD"))),
        bram36=cells.get("RAMB36E1", 0) + cells.get("RAMB18E1", 0) / 2,
        dsps=cells.get("DSP48E1", 0),
    )


def route(export: Export, seed: int = 1) -> Route:
    """Place and route the top, between registers, with all of its clocks joined."""
    if export.stand_ins:
        raise InputError(
            f"{export.top} has floating-point cores, whose clock rate only the vendor's tools know"
        )
    program = tools.nextpnr()
    banner = tools.run_tool([program, "--version"], None, program.parent)
    version = re.search(r"Version (?:nextpnr-)?([^\s)]+)", banner)
    script = (
        f"read_verilog .wrapper.v; synth_ecp5 -top {_WRAPPER} -run :check; "
        # Registers are named after their signals. Older nextpnr does not know $scopeinfo.
        "delete t:$scopeinfo; rename -wire -suffix $ff t:TRELLIS_FF; "
        "blackbox =A:whitebox; write_json .netlist.json"
    )
    synthesised = _synthesise(export, "ECP5", script, {".wrapper.v": _wrapper(export)})
    command = [
        str(program), *_DEVICE_OPTIONS, "--json", str(synthesised / ".netlist.json"),
        "--freq", str(_AIM_MHZ), "--timing-allow-fail", "--seed", str(seed),
        "--report", "report.json", "--log", "nextpnr.log",
    ]  # fmt: skip

    def fill(folder: Path) -> None:
        _log.info("Placing and routing %s with nextpnr", export.top)
        try:
            tools.run_tool(command, folder, program.parent)
        except ToolError:
            _refuse_if_too_large(export, folder / "nextpnr.log")
            raise

    report = json.loads((cached("route", [banner, *command], fill) / "report.json").read_text())
    if len(report["fmax"]) != 1:
        raise InputError(
            f"{export.top} has {len(report['fmax'])} clocks after synthesis, so it has no one "
            "clock rate. Gated and divided clocks are not supported."
        )
    ((clock, rate),) = report["fmax"].items()
    paths = (p["path"] for p in report["critical_paths"] if clock in p["from"] and clock in p["to"])
    path = _critical_path(max(paths, key=lambda steps: sum(step["delay"] for step in steps)))
    tool = f"nextpnr {version[1]}" if version else "nextpnr"
    return Route(round(rate["achieved"], 1), path, seed, tool)


def _wrapper(export: Export) -> str:
    connections = dict.fromkeys(export.clocks, "clock")
    bits = {"inputs": 0, "results": 0}
    for pin in export.pins:
        if pin.name not in connections:
            bus = "inputs" if pin.is_input else "results"
            connections[pin.name] = f"{bus}[{bits[bus]} +: {pin.bits}]"
            bits[bus] += pin.bits
    if not bits["results"]:
        raise InputError(f"{export.top} has no outputs, so synthesis leaves nothing to route")
    return render(
        "testbenches.analysis/route_top.v.j2",
        top=export.top,
        connections=connections,
        input_bits=bits["inputs"],
        output_bits=bits["results"],
    )


def _refuse_if_too_large(export: Export, log: Path) -> None:
    usage = re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", _text(log))
    if over := [f"{used} {cell} of {has}" for cell, used, has in usage if int(used) > int(has)]:
        raise InputError(f"{export.top} does not fit the {DEVICE}: it needs {', '.join(over)}")


def _text(log: Path) -> str:
    return log.read_text(errors="replace") if log.exists() else ""


def _critical_path(steps: list[dict[str, Any]]) -> CriticalPath:
    routing_ns = sum(step["delay"] for step in steps if step["type"] == "routing")
    return CriticalPath(
        start=_signal(steps[0]["to"]["cell"]),
        end=_signal(steps[-1]["to"]["cell"]),
        logic_ns=round(sum(step["delay"] for step in steps) - routing_ns, 2),
        routing_ns=round(routing_ns, 2),
    )


def _signal(cell: str) -> str:
    name = cell.removesuffix("$ff")
    if re.match(r"(inputs|outputs|results|signature|shifting)\b", name):
        return "(a port)"
    return name.removeprefix("dut.")


def _synthesise(export: Export, family: str, script: str, files: Mapping[str, str]) -> Path:
    """Return the folder in which Yosys read the export and ran `script`.

    An export has no file whose name begins with a dot, so `files` and the results use those.
    """
    program = tools.yosys()
    # The export's reader has made the sources' names safe to write here.
    cores = [core.source for core in export.stand_ins]
    sources = " ".join(name for name in export.sources if name not in cores)
    boxes = "".join(f"read_verilog -sv -lib {name}; " for name in cores)
    script = f"{boxes}read_slang -I . {READ_OPTIONS} --top {export.top} {sources}; {script}"

    def fill(folder: Path) -> None:
        _log.info("Synthesising %s for %s with Yosys", export.top, family)
        links = [folder / path.name for path in Path(export.folder).glob("[!.]*")]
        for link in links:
            link.symlink_to(Path(export.folder) / link.name)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        try:
            tools.run_tool([program, "-q", "-l", ".log", "-p", script], folder, program.parent)
        except ToolError:
            # What is wrong with the Verilog is in the log alone.
            if located := re.findall(r"[\w.-]+:\d+:\d+: error: .*", _text(folder / ".log")):
                raise InputError(
                    f"Yosys cannot synthesise {export.top}:\n" + "\n".join(located[:_MAX_ERRORS])
                ) from None
            raise
        for path in (*links, folder / ".log"):
            path.unlink()

    key = [str(program), yosys_version(), Path(export.folder).name, script, *files.values()]
    return cached("synthesis", key, fill)
