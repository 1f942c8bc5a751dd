"""A flat design, as Yosys writes it in JSON."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

#: A net's number, or a constant: "0", "1", "x" or "z".
Bit = int | str
REGISTER, MEMORY = "$dff", "$mem_v2"


@dataclass(frozen=True, eq=False)
class Cell:
    kind: str
    parameters: Mapping[str, str]
    #: The bits of each port, from the lowest.
    inputs: Mapping[str, Sequence[Bit]]
    outputs: Mapping[str, Sequence[Bit]]

    def number(self, parameter: str) -> int:
        return int(self.parameters.get(parameter) or "0", 2)

    @property
    def is_signed(self) -> bool:
        return all(self.number(f"{port}_SIGNED") for port in self.inputs)

    def operand(self, port: str, width: int) -> list[Bit]:
        """Return an input, extended or cut to a width."""
        bits = self.inputs[port]
        return [*bits, *[bits[-1] if self.is_signed else "0"] * width][:width]


class Netlist:
    def __init__(self, text: str, top: str) -> None:
        module = json.loads(text)["modules"][top]
        self.pins: dict[str, list[Bit]] = {name: p["bits"] for name, p in module["ports"].items()}
        self.cells: list[Cell] = []
        #: The cell that drives a net, and the place in its output.
        self.drivers: dict[Bit, tuple[Cell, int]] = {}
        self._readers: dict[Bit, list[Cell]] = defaultdict(list)
        for each in module["cells"].values():
            ports, ways = each["connections"], each["port_directions"]
            inputs = {name: bits for name, bits in ports.items() if ways[name] == "input"}
            outputs = {name: bits for name, bits in ports.items() if name not in inputs}
            self.cells.append(cell := Cell(each["type"], each["parameters"], inputs, outputs))
            for bits in outputs.values():
                self.drivers |= {bit: (cell, index) for index, bit in enumerate(bits)}
            for bit in {bit for bits in inputs.values() for bit in bits}:
                self._readers[bit].append(cell)

    def downstream(self, sources: Iterable[Cell], clocks: float) -> tuple[set[Cell], list[Cell]]:
        """Return the cells that those reach within so many clocks, and the state just beyond."""
        inside, layer = set[Cell](), list(sources)
        while layer and clocks >= 0:
            inside.update(layer)
            beyond: dict[Cell, None] = {}
            for cell in layer:
                bits = (bit for bits in cell.outputs.values() for bit in bits)
                for reader in (reader for bit in bits for reader in self._readers.get(bit, ())):
                    if reader not in inside and reader.kind in (REGISTER, MEMORY):
                        beyond[reader] = None
                    elif reader not in inside:
                        inside.add(reader)
                        layer.append(reader)
            layer, clocks = list(beyond), clocks - 1
        return inside, layer
