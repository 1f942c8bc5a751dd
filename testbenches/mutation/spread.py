"""Follows a fault through a netlist, by marking each net that it may have changed.

Marks err on one side only: a cell that is not modelled passes on every change. So a pin that is
never marked never differs. That leaves the model checker the control logic alone. Two whole copies
of a design, multipliers and memories included, are too much for it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

from bittrue.testbenches.mutation.gates import FALSE, TRUE
from bittrue.testbenches.mutation.netlist import MEMORY, REGISTER, Bit, Cell
from bittrue.testbenches.mutation.values import BITWISE, CHOICES, CONTROL_BITS, Values, multiplexer

# A register up to this width has one mark. A wider one is an array, and has one for each byte.
_NUMBER_BITS = 64


class Changes:
    """Where one fault may have made a difference. `switches` are the cells that turn it on.

    It is followed through so many `clocks` of registers, and holds only as long as none `escapes`.
    """

    def __init__(self, values: Values, switches: Sequence[Cell], clocks: float) -> None:
        self._values, self._gates, self._switches = values, values.gates, switches
        self._reached, self._beyond = values.netlist.downstream(switches, clocks)
        self._known: dict[Bit, int] = {}
        self._marks: dict[tuple[object, ...], int] = {}
        self._wholes: dict[Cell, int] = {}

    def __getitem__(self, bit: Bit) -> int:
        if bit not in self._known:
            driver = self._values.netlist.drivers.get(bit)
            is_reached = driver is not None and driver[0] in self._reached
            self._known[bit] = self._output(*driver) if driver and is_reached else FALSE
        return self._known[bit]

    def any(self, bits: Iterable[Bit]) -> int:
        return self._gates.any([self[bit] for bit in bits])

    def escapes(self) -> int:
        """Return when a change enters state that is not followed."""
        found = []
        for cell in self._beyond:
            if cell.kind == REGISTER:
                found.append(self.any(cell.inputs["D"]))
            else:
                found.append(self.any(cell.inputs["RD_ADDR"]))
                found += [self._written(cell, column) for column in range(cell.number("WIDTH"))]
        return self._gates.any(found)

    def _unless(self, changed: int, masks: Callable[[], int]) -> int:
        """The mask is built only if it matters, since it brings all its logic along."""
        return changed and self._gates.both(changed, masks() ^ 1)

    def _output(self, cell: Cell, index: int) -> int:
        gates, kind, ports = self._gates, cell.kind, cell.inputs
        if cell in self._switches:
            return TRUE
        if kind == REGISTER and len(ports["D"]) <= CONTROL_BITS:
            return self._values.delayed(lambda: self[ports["D"][index]])
        if kind == REGISTER:
            part = _part(len(ports["D"]), index)
            return self._mark((cell, "bits", part), lambda _: self.any(ports["D"][k] for k in part))
        if kind == MEMORY:
            return self._read(cell, index)
        if kind in CHOICES:
            return self._choice(*multiplexer(cell, index), len(ports["A"]) > CONTROL_BITS)
        if kind in ("$and", "$or"):
            a, b = (cell.operand(port, index + 1)[index:] for port in "AB")
            return self._gate(a, b, deciding=int(kind == "$or"))
        if kind in ("$logic_and", "$logic_or"):
            deciding = int(kind == "$logic_or")
            return FALSE if index else self._gate(ports["A"], ports["B"], deciding)
        if kind in BITWISE:
            return self.any(cell.operand(port, index + 1)[index] for port in ports)
        if cell not in self._wholes:
            self._wholes[cell] = gates.any([self.any(bits) for bits in ports.values()])
        return self._wholes[cell]

    def _gate(self, a: Sequence[Bit], b: Sequence[Bit], deciding: int) -> int:
        """An operand that has the deciding value, and is unchanged, hides the other."""
        gates, values, x, y = self._gates, self._values, self.any(a), self.any(b)
        first = self._unless(x, lambda: values.any(b) ^ deciding ^ 1)
        second = self._unless(y, lambda: values.any(a) ^ deciding ^ 1)
        return gates.any([first, second, gates.both(x, y)])

    def _choice(self, default: Bit, arms: Sequence[tuple[Bit, Bit]], is_data: bool) -> int:
        gates, values = self._gates, self._values
        selects, bits = zip(*arms, strict=True)
        chosen = [self[bit] and gates.both(self[bit], values[select]) for select, bit in arms]
        chosen.append(self._unless(self[default], lambda: values.any(selects)))

        def all_agree() -> int:
            unlike = [gates.differ(values[default], values[bit]) for bit in bits if bit != default]
            return gates.any([*unlike, self.any([default, *bits])]) ^ 1

        return gates.any(
            [*chosen, self.any(selects) if is_data else self._unless(self.any(selects), all_agree)]
        )

    def _mark(self, key: tuple[object, ...], following: Callable[[int], int]) -> int:
        """Return a register that stands for several bits of state."""
        if key not in self._marks:
            self._marks[key] = self._values.delayed(lambda: following(self._marks[key]))
        return self._marks[key]

    def _read(self, memory: Cell, index: int) -> int:
        gates, (port, column) = self._gates, divmod(index, memory.number("WIDTH"))
        address = _address(memory, "RD_ADDR", port)
        if not set(memory.inputs["WR_ADDR"]) <= {"0", "1"}:
            stored = self._mark((memory, "column", column), partial(self._column, memory, column))
            return gates.either(stored, self.any(address))
        # It is only written at fixed places, so it is an array of registers.
        part = _part(memory.number("WIDTH"), column)
        if (key := (memory, "port", port, part)) not in self._marks:
            words = [self.any(address)]
            for word, writers in _writers(memory).items():
                pairs = zip(address, word, strict=True)
                unlike = gates.any([self._values[bit] ^ int(wanted) for bit, wanted in pairs])
                if unlike != TRUE:
                    following = partial(self._word, memory, writers, part)
                    words.append(
                        gates.both(unlike ^ 1, self._mark((memory, word, part), following))
                    )
            self._marks[key] = gates.any(words)
        return self._marks[key]

    def _column(self, memory: Cell, column: int, before: int) -> int:
        """Once a change may have been written to a column of a RAM, it stays marked."""
        # What is written before the reset has taken hold is arbitrary with or without the fault.
        written = self._gates.both(self._values.has_started, self._written(memory, column))
        return self._gates.either(before, written)

    def _written(self, memory: Cell, column: int) -> int:
        ports, changes = memory.inputs, []
        for port, at in enumerate(range(column, len(ports["WR_EN"]), memory.number("WIDTH"))):
            enable = ports["WR_EN"][at]
            what = self.any([ports["WR_DATA"][at], *_address(memory, "WR_ADDR", port)])
            changes += [self[enable], what and self._gates.both(what, self._values[enable])]
        return self._gates.any(changes)

    def _word(self, memory: Cell, writers: Sequence[int], part: range, marked: int) -> int:
        """A later port overrides an earlier one, and only a write of every bit clears the mark."""
        gates, width = self._gates, memory.number("WIDTH")
        for port in writers:
            enables, data = (
                [memory.inputs[name][port * width + k] for k in part]
                for name in ("WR_EN", "WR_DATA")
            )
            kept = gates.both(marked, gates.any([self._values[bit] ^ 1 for bit in enables]))
            written = gates.both(self.any(data), self._values.any(enables))
            marked = gates.any([kept, written, self.any(enables)])
        return marked


def _part(width: int, index: int) -> range:
    """Return the bits of a wide register that share a mark with this one."""
    if width <= _NUMBER_BITS:
        return range(width)
    return range(index - index % 8, min(index - index % 8 + 8, width))


def _address(memory: Cell, name: str, port: int) -> Sequence[Bit]:
    bits = memory.number("ABITS")
    return memory.inputs[name][port * bits : (port + 1) * bits]


@lru_cache(maxsize=64)
def _writers(memory: Cell) -> dict[tuple[Bit, ...], list[int]]:
    """Return the write ports at each constant address."""
    found: dict[tuple[Bit, ...], list[int]] = {}
    for port in range(memory.number("WR_PORTS")):
        found.setdefault(tuple(_address(memory, "WR_ADDR", port)), []).append(port)
    return found
