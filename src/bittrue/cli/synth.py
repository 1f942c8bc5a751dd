"""`bittrue synth`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from bittrue.cli import common
from bittrue.cli.outputs import check_outputs, write_json
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.reports import terminal
from bittrue.testbenches.analysis import synthesis
from bittrue.testbenches.bench import loader
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.reader import read_export
from bittrue.testbenches.toolchain import tools

_CAVEAT = "These are open-tool estimates. The vendor's tools will give other figures."


def synth(
    bench: Annotated[
        str, typer.Argument(metavar="BENCH", help="A built-in name, a .py file, or an export.")
    ],
    route: Annotated[
        bool, typer.Option("--route", help="Also find a clock rate, with nextpnr on an ECP5.")
    ] = False,
    seed: Annotated[
        int | None, typer.Option(min=1, max=2**31 - 1, help="Decides the placement. Default: 1.")
    ] = None,
    json: common.JsonFile = None,
) -> None:
    """Estimate a design's area and clock rate with open tools."""
    if seed is not None and not route:
        raise InputError("--seed decides the placement, so it needs --route")
    check_outputs([Path(bench)], json)
    console = terminal.make_console()
    with progress():
        name, export = _design(bench)
        if route:
            tools.nextpnr()  # Its absence should not cost a synthesis.
        area, yosys = synthesis.area(export), synthesis.yosys_version()
    # Shown at once, since routing takes minutes and can fail.
    _show_area(console, f"{name}: area for Xilinx 7-series, by {yosys}", area)
    routed = None
    if route:
        with progress():
            routed = synthesis.route(export, seed or 1)
        _show_route(console, routed)
    note = _CAVEAT + " The floating-point cores are not counted." * bool(export.stand_ins)
    console.print(note)
    document = {
        "bench": name,
        "top": export.top,
        "note": note,
        "area": {**dataclasses.asdict(area), "family": "xc7", "tool": yosys},
        "route": dataclasses.asdict(routed) if routed else None,
    }
    write_json(json, document)


def _design(given: str) -> tuple[str, Export]:
    """Synthesis needs no model, so an export can stand for a bench."""
    path = Path(given)
    is_bench = given.lower().endswith(".py") or loader.is_builtin(given)
    if not is_bench and path.exists() and not (path / "bench.py").is_file():
        export = read_export(path, Options())
        return export.top, export
    chosen = common.one_bench(given, "synth")
    return chosen.name, chosen.design


def _show_area(console: Console, title: str, area: synthesis.Area) -> None:
    rows = terminal.table("", "LUT", "FF", "BRAM36", "DSP", left=0)
    rows.add_row(f"{area.luts:,}", f"{area.flip_flops:,}", f"{area.bram36:g}", f"{area.dsps:,}")
    console.print(title, style="bold")
    console.print(rows, soft_wrap=False)


def _show_route(console: Console, route: synthesis.Route) -> None:
    path = route.critical_path
    console.print(f"Routed clock rate: {route.mhz:.1f} MHz", style="bold")
    console.print(
        f"  on an ECP5 as a stand-in: {route.device}, speed grade {route.speed_grade}, "
        f"seed {route.seed}, by {route.tool}\n"
        f"Critical path: {path.logic_ns:.2f} ns of logic and {path.routing_ns:.2f} ns of routing\n"
        f"  from {path.start}\n  to   {path.end}\n"
    )
