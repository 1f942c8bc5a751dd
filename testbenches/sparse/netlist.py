"""Yosys's JSON, as cells in the order of their evaluation."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bittrue.testbenches.sparse.cells import UnsupportedError

#: A number, or one of "0", "1", "x" and "z".
Net = int | str

REGISTERS = ("$dff", "$aldff")
#: Each bit of their result depends only on that bit of each word that they take.
_SLICEABLE = ("$and", "$or", "$xor", "$xnor", "$not", "$mux", "$pmux", "$bwmux")
_RESULTS = {"$dff": "Q", "$aldff": "Q", "$dlatch": "Q", "$memrd_v2": "DATA"}


@dataclass(frozen=True, eq=False)
class Cell:
    name: str
    kind: str
    parameters: Mapping[str, Any]
    inputs: Mapping[str, Sequence[Net]]
    result: Sequence[Net]
    #: Its file and line.
    place: str

    def number(self, parameter: str) -> int:
        return int(self.parameters.get(parameter, "0"), 2)

    @property
    def memory(self) -> str:
        return str(self.parameters["MEMID"]).removeprefix("\\")

    @property
    def immediate_inputs(self) -> list[Net]:
        """The nets that its result follows with no clock edge."""
        ports = {"$dff": (), "$aldff": ("ALOAD", "AD")}.get(self.kind, self.inputs)
        return [net for port in ports for net in self.inputs[port]]

    def refusal(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{what}, at {self.place}" if self.place else what)


class Netlist:
    """Buffers are removed: a net that one drives takes the number of the net at its source."""

    def __init__(self, text: bytes) -> None:
        (module,) = json.loads(text)["modules"].values()
        self._sources: dict[Net, Net] = {}
        cells = []
        for name, cell in module["cells"].items():
            ports = cell["connections"]
            if cell["type"] == "$buf":
                self._connect(ports["Y"], ports["A"], cell)
            elif cell["type"] != "$anyconst":  # An X is a net with no driver.
                cells.append((name, cell))
        self._follow_buffers()
        self.cells = [self._cell(*each) for each in cells]
        self.pins = {name: self.nets(port["bits"]) for name, port in module["ports"].items()}
        self.memories: Mapping[str, Any] = module.get("memories", {})
        #: By name, each with its `bits` and `attributes`.
        self.wires: Mapping[str, Any] = module["netnames"]
        self.drivers: dict[Net, Cell] = {}
        for cell in self.cells:
            for net in cell.result:
                if net in self._sources or self.drivers.setdefault(net, cell) is not cell:
                    raise cell.refusal("a net with two drivers")

    def nets(self, written: Sequence[Net]) -> list[Net]:
        return list(map(self._sources.get, written, written))

    def in_order(self, needed: Iterable[Net]) -> list[Cell]:
        """Return the cells that these nets depend on, each after its combinational inputs."""
        cells = self._reached(needed)
        order, looped = _sorted(cells)
        if looped:
            # A vector may feed its own higher bits, which is no loop between the bits.
            order, looped = _sorted([*order, *(bit for cell in looped for bit in _sliced(cell))])
        if looped:
            raise looped[0].refusal("a loop through combinational logic")
        return order

    def _reached(self, needed: Iterable[Net]) -> list[Cell]:
        writers = defaultdict(list)
        for cell in self.cells:
            if cell.kind == "$memwr_v2":
                writers[cell.memory].append(cell)
        found: dict[Cell, None] = {}
        pending = [needed]
        while pending:
            for driver in dict.fromkeys(map(self.drivers.get, pending.pop())):
                if driver and driver not in found:
                    found[driver] = None
                    also = writers.pop(driver.memory, []) if driver.kind == "$memrd_v2" else []
                    found |= dict.fromkeys(also)
                    pending += [nets for cell in (driver, *also) for nets in cell.inputs.values()]
        return list(found)

    def _connect(self, sinks: Sequence[Net], sources: Sequence[Net], buffer: Any) -> None:
        for sink, source in zip(sinks, sources, strict=True):
            if self._sources.setdefault(sink, source) != source:
                raise self._cell("", buffer).refusal("a net with two drivers")

    def _follow_buffers(self) -> None:
        sources = self._sources
        for net, source in sources.items():
            passed = {net}
            while source in sources:
                passed.add(source)
                source = sources[source]
                if source in passed:
                    source = "x"  # A ring of wires has no driver.
            sources.update(dict.fromkeys(passed, source))

    def _cell(self, name: str, cell: Any) -> Cell:
        ports, output = cell["connections"], _RESULTS.get(cell["type"], "Y")
        inputs = {port: self.nets(nets) for port, nets in ports.items() if port != output}
        place = re.sub(r"(:\d+).*", r"\1", cell["attributes"].get("src", ""))
        return Cell(name, cell["type"], cell["parameters"], inputs, ports.get(output, ()), place)


def _sorted(cells: Sequence[Cell]) -> tuple[list[Cell], list[Cell]]:
    """Return the cells that are on no loop, in order if there is none, and those that may be."""
    drivers = {net: cell for cell in cells for net in cell.result}
    before = {
        cell: [each for each in dict.fromkeys(map(drivers.get, cell.immediate_inputs)) if each]
        for cell in cells
    }
    order, after = _peeled(before)
    if len(order) == len(cells):
        return order, []
    placed = set(order)
    order += _peeled({cell: after[cell] for cell in cells if cell not in placed})[0]
    placed = set(order)
    return order, [cell for cell in cells if cell not in placed]


def _peeled(before: Mapping[Cell, Sequence[Cell]]) -> tuple[list[Cell], dict[Cell, list[Cell]]]:
    """Sort as far as loops allow. Also returns the cells that come directly after each."""
    after: dict[Cell, list[Cell]] = {cell: [] for cell in before}
    for cell, earlier in before.items():
        for each in earlier:
            after[each].append(cell)
    waiting = {cell: len(earlier) for cell, earlier in before.items()}
    ready, order = [cell for cell in before if not waiting[cell]], []
    while ready:
        order.append(ready.pop())
        for cell in after[order[-1]]:
            waiting[cell] -= 1
            if not waiting[cell]:
                ready.append(cell)
    return order, after


def _sliced(cell: Cell) -> Iterator[Cell]:
    bits = len(cell.result)
    words = [port for port in cell.inputs if port != "S" or cell.kind == "$bwmux"]
    if cell.kind not in _SLICEABLE or any(len(cell.inputs[port]) % bits for port in words):
        yield cell
        return
    for place, net in enumerate(cell.result):
        # A $pmux has a word for each case in one port, and that bit of each is taken.
        own = slice(place, None, bits) if cell.kind == "$pmux" else slice(place, place + 1)
        inputs = {**cell.inputs, **{port: cell.inputs[port][own] for port in words}}
        yield replace(cell, inputs=inputs, result=[net])
