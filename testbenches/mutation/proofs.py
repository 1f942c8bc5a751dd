"""Proves that a fault cannot be seen, with Yosys and the model checker that comes with it."""

import logging
import math
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from bittrue._cache import cached
from bittrue._templating import render
from bittrue.errors import ToolError
from bittrue.testbenches.exports.model import Export
from bittrue.testbenches.mutation.faults import SWITCH_MODULE, Fault, planted
from bittrue.testbenches.mutation.gates import FALSE
from bittrue.testbenches.mutation.netlist import MEMORY, REGISTER, Bit, Cell, Netlist
from bittrue.testbenches.mutation.spread import Changes
from bittrue.testbenches.mutation.values import Values
from bittrue.testbenches.toolchain import tools
from bittrue.testbenches.toolchain.synthesis import READ_OPTIONS

_log = logging.getLogger(__name__)

# Property-directed reachability, for at most this many seconds of processor time.
_SEARCH = "read fault.aig; scleanup; pdr -T 3"
# How many clocks a fault is followed forwards, and the logic around it backwards. Most faults that
# cannot be seen die in the first register, and that is far less to prove.
_ATTEMPTS = ((1, 6), (math.inf, 1))
_CLOCKED = {REGISTER: ("CLK", "CLK_POLARITY"), MEMORY: ("WR_CLK", "WR_CLK_POLARITY")}
_STATEFUL = re.compile(r"^[^$]|ff|latch|mem|^\$sr$|^\$fsm$")
_PAYLOAD = re.compile(r"(AW|AR|W|R|B|T)(?!VALID|READY)")


def equivalent(export: Export, faults: Sequence[Fault]) -> set[Fault]:
    """Return those that no inputs can make visible at a pin, on any clock after a reset."""
    proved = set()
    try:
        netlist = _netlist(planted(export, faults, for_proof=True))
        for index, fault in enumerate(faults, 1):
            _log.debug("%s: examining survivor %d of %d", export.top, index, len(faults))
            if _is_hidden(export, netlist, fault):
                proved.add(fault)
    except ToolError as error:  # Without proofs the score is only lower.
        _log.warning("survivors cannot be proved equivalent, so they count: %s", error)
    return proved


def _netlist(export: Export) -> Netlist:
    program = tools.yosys()
    script = render("testbenches/fault_netlist.ys.j2", export=export, options=READ_OPTIONS)

    def fill(folder: Path) -> None:
        _log.info("Reading %s with Yosys", export.top)
        for path in Path(export.folder).glob("[!.]*"):
            (folder / path.name).symlink_to(path)
        (folder / "netlist.ys").write_text(script)
        tools.run_tool([program, "-q", "netlist.ys"], folder, program.parent)

    folder = cached("netlists", [str(program), Path(export.folder).name, script], fill)
    netlist = Netlist((folder / "netlist.json").read_text(), export.top)
    clocks = {bit for name in export.clocks for bit in netlist.pins[name]}
    for cell in netlist.cells:
        if cell.kind != SWITCH_MODULE and not _is_understood(cell, clocks):
            raise ToolError(f"{export.top} has state that is not on its clock's rising edge")
    return netlist


def _is_understood(cell: Cell, clocks: set[Bit]) -> bool:
    if cell.kind not in _CLOCKED:
        return not _STATEFUL.search(cell.kind)
    port, polarity = _CLOCKED[cell.kind]
    rises = cell.number(polarity) == (1 << len(cell.inputs[port])) - 1
    return rises and set(cell.inputs[port]) <= clocks and not cell.number("RD_CLK_ENABLE")


def _is_hidden(export: Export, netlist: Netlist, fault: Fault) -> bool:
    number = list(f"{fault.number:032b}"[::-1])
    # A module that is instantiated twice has two switches for each of its faults.
    switches = [
        c for c in netlist.cells if c.kind == SWITCH_MODULE and c.inputs["number"] == number
    ]
    return bool(switches) and any(_attempt(export, netlist, switches, *how) for how in _ATTEMPTS)


def _attempt(
    export: Export, netlist: Netlist, switches: Sequence[Cell], forwards: float, backwards: int
) -> bool:
    resets = {netlist.pins[name][0]: is_high for name, is_high in export.resets.items()}
    values = Values(netlist, SWITCH_MODULE, resets)
    changes, gates = Changes(values, switches, forwards), values.gates
    try:
        seen = gates.any(_visible(export, values, changes))
        if resets:
            seen = gates.both(seen, values.has_started)
        seen = gates.either(seen, changes.escapes())
        if seen == FALSE:
            return True
        for _ in range(backwards):
            values.deepen()
    except RecursionError:  # A loop through logic, or through different bits of one word
        return False
    return _never_rises(gates.encode(seen))


def _visible(export: Export, values: Values, changes: Changes) -> Iterator[int]:
    """Yield when each output may differ. An AXI channel's payload counts only under its VALID."""
    pins, valids = values.netlist.pins, {}
    for interface in export.interfaces.values():
        for role, pin in interface.pins.items():
            channel = _PAYLOAD.match(role) if interface.is_axi else None
            if channel and (valid := interface.pins.get(f"{channel[1]}VALID")):
                valids[pin.name] = valid.name
    for pin in export.pins:
        changed = FALSE if pin.is_input else changes.any(pins[pin.name])
        if changed and pin.name in valids:
            changed = values.gates.both(changed, values.any(pins[valids[pin.name]]))
        yield changed


def _never_rises(aiger: bytes) -> bool:
    folder = tools.yosys().parent
    with tempfile.TemporaryDirectory(prefix="bittrue-") as scratch:
        (Path(scratch) / "fault.aig").write_bytes(aiger)
        said = tools.run_tool([folder / "yosys-abc", "-s", "-c", _SEARCH], Path(scratch), folder)
    return "Property proved" in said
