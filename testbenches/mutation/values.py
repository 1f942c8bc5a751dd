"""The value of each net in a design with no fault, as gates.

Only control logic is modelled. Any other net may have any value, which can make a proof fail but
never succeed.
"""

from collections.abc import Callable, Iterable, Mapping

from bittrue.testbenches.mutation.gates import FALSE, TRUE, Gates
from bittrue.testbenches.mutation.netlist import REGISTER, Bit, Cell, Netlist

BITWISE = ("$not", "$pos", "$buf", "$and", "$or", "$xor")
_TESTS = ("$reduce_or", "$reduce_bool", "$logic_not", "$logic_and", "$logic_or")
_ORDERS = {"$lt": ("AB", 1), "$ge": ("AB", 0), "$gt": ("BA", 1), "$le": ("BA", 0)}
CHOICES = ("$mux", "$bwmux", "$pmux")
# Wider sums and registers are data. To model them bit by bit would only slow the proof.
CONTROL_BITS = 16


class Values:
    """The design with no fault. It starts in any state, and its first clock is a reset."""

    def __init__(self, netlist: Netlist, switch: str, resets: Mapping[Bit, bool]) -> None:
        self.gates = gates = Gates()
        self.netlist, self._switch = netlist, switch
        self.has_started = gates.register()
        gates.following[self.has_started] = TRUE
        #: Registers whose next value is still to be built. That keeps the recursion shallow.
        self._pending: dict[int, Callable[[], int]] = {}
        self._exact: set[int] = set()
        self._words: dict[Cell, list[int]] = {}
        self._known: dict[Bit, int] = {"0": FALSE, "1": TRUE}
        for pin, is_high in resets.items():
            self._known[pin] = gates.choose(self.has_started, gates.free(), int(is_high))

    def __getitem__(self, bit: Bit) -> int:
        if bit in ("x", "z"):
            return self.gates.free()
        if bit not in self._known:
            driver = self.netlist.drivers.get(bit)
            self._known[bit] = self._output(*driver) if driver else self.gates.free()
        return self._known[bit]

    def any(self, bits: Iterable[Bit]) -> int:
        return self.gates.any([self[bit] for bit in bits])

    def delayed(self, following: Callable[[], int], is_exact: bool = True) -> int:
        """Return a register. Unless it `is_exact`, it holds anything until `deepen` gets to it."""
        self._pending[register := self.gates.register()] = following
        if is_exact:
            self._exact.add(register)
        else:
            self.gates.following[register] = self.gates.free()
        return register

    def deepen(self) -> None:
        """Model the design one clock further back."""
        due = list(self._pending)
        while due:
            for register in due:
                self.gates.following[register] = self._pending.pop(register)()
            due = sorted(self._exact.intersection(self._pending))

    def _output(self, cell: Cell, index: int) -> int:
        gates, kind, ports = self.gates, cell.kind, cell.inputs
        if kind == self._switch:
            return FALSE
        if kind == REGISTER and len(ports["D"]) <= CONTROL_BITS:
            held = self.delayed(lambda: self[ports["D"][index]], is_exact=False)
            return gates.choose(self.has_started, held, gates.free())
        if kind in CHOICES:
            default, arms = multiplexer(cell, index)
            if len(arms) == 1:
                return gates.choose(self[arms[0][0]], self[arms[0][1]], self[default])
            chosen = gates.any([gates.both(self[select], self[bit]) for select, bit in arms])
            return gates.choose(self.any(ports["S"]), chosen, self[default])
        if kind in BITWISE:
            a, *rest = (self[cell.operand(port, index + 1)[index]] for port in ports)
            joins = {"$and": gates.both, "$or": gates.either, "$xor": gates.differ}
            return joins[kind](a, *rest) if rest else a ^ (kind == "$not")
        if cell not in self._words:
            self._words[cell] = self._word(cell)
        word = self._words[cell]
        return (word[index] if index < len(word) else FALSE) if word else gates.free()

    def _word(self, cell: Cell) -> list[int]:
        """Return a result's bits, up to the last that can be 1. Or none, if it is not modelled."""
        gates, kind, ports = self.gates, cell.kind, cell.inputs
        if kind in _TESTS:
            a, *rest = (self.any(bits) for bits in ports.values())
            join = gates.both if kind == "$logic_and" else gates.either
            return [join(a, *rest) if rest else a ^ (kind == "$logic_not")]
        if kind == "$reduce_and":
            return [gates.any([self[bit] ^ 1 for bit in ports["A"]]) ^ 1]
        if kind in ("$eq", "$ne", *_ORDERS):
            order, inverts = _ORDERS.get(kind, ("AB", kind == "$eq"))
            width = max(map(len, ports.values()))
            x, y = ([self[bit] for bit in cell.operand(port, width)] for port in order)
            if kind not in _ORDERS:
                return [gates.any(map(gates.differ, x, y)) ^ inverts]
            x[-1], y[-1] = x[-1] ^ cell.is_signed, y[-1] ^ cell.is_signed
            return [gates.add(x, [bit ^ 1 for bit in y], TRUE)[-1] ^ inverts]
        if kind in ("$add", "$sub") and (width := len(cell.outputs["Y"])) <= CONTROL_BITS:
            x, y = ([self[bit] for bit in cell.operand(port, width)] for port in "AB")
            negates = int(kind == "$sub")
            return gates.add(x, [bit ^ negates for bit in y], negates)
        return []


def multiplexer(cell: Cell, index: int) -> tuple[Bit, list[tuple[Bit, Bit]]]:
    """Return one bit of a multiplexer: its default, and each select with what it selects."""
    ports = cell.inputs
    selects = [ports["S"][index]] if cell.kind == "$bwmux" else ports["S"]
    return ports["A"][index], list(zip(selects, ports["B"][index :: len(ports["A"])], strict=True))
