"""From an export to the C++ of its sparse device, by way of Yosys."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bittrue._templating import render
from bittrue.errors import InputError
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.sparse import edits
from bittrue.testbenches.sparse.cells import UnsupportedError
from bittrue.testbenches.sparse.circuit import IS_REGISTER, Circuit
from bittrue.testbenches.sparse.netlist import REGISTERS, Netlist
from bittrue.testbenches.sparse.power_up import random_variables
from bittrue.testbenches.sparse.program import program
from bittrue.testbenches.sparse.schedule import scheduled
from bittrue.testbenches.toolchain import builds, tools

_ERROR = re.compile(r"^(\S+:\d+):\d+: error: (.*)|^ERROR: (.*)", re.M)


def generate(export: Export, work: Path, reference: Path) -> tuple[list[Path], str]:
    """Return the files to compile, and the Verilog that gives Verilator the same initial state.

    That Verilog names variables in a copy of the RTL, which goes into the new folder `reference`.
    """
    export = replace(export, folder=str(_written(reference, edits.with_named_blocks(export))))
    try:
        circuit = Circuit(read_netlist(export, work / "rtl"), export)
    except UnsupportedError as error:
        raise InputError(
            f"the sparse engine cannot model {export.top} exactly: it has {error}. "
            "Use Verilator, which is the default."
        ) from None
    schedule = scheduled(circuit)
    variables = random_variables(circuit, export)
    files = program(export, circuit, schedule, variables)
    for name, text in files.items():
        (work / name).write_text(text)
    start = render("testbenches.sparse/start.sv.j2", variables=variables.values())
    return [work / name for name in files if name.endswith(".cpp")], start


def read_netlist(export: Export, folder: Path) -> Netlist:
    _written(folder, edits.for_yosys(export))
    (folder / "bittrue_device.sv").write_text(builds.wrapper(export, has_plain_clock=True))
    script = render(
        "testbenches.sparse/netlist.ys.j2", export=export, registers=REGISTERS, mark=IS_REGISTER
    )
    (folder / "netlist.ys").write_text(script)
    yosys = tools.yosys()
    try:
        tools.run_tool([yosys, "-s", "netlist.ys"], folder, yosys.parent)
    except tools.ProgramError as error:
        if not error.is_refusal or not (found := _ERROR.search(error.output)):
            raise
        what = f"{found[2]}, at {found[1]}" if found[1] else found[3]
        raise UnsupportedError(f"what Yosys does not read: {what}") from None
    return Netlist((folder / "netlist.json").read_bytes())


def _written(folder: Path, files: Mapping[str, bytes]) -> Path:
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder
