"""Yosys's combinational cells, in terms of `Logic`. Its manual defines them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from bittrue.testbenches.sparse.logic import (
    ONE,
    UNKNOWN,
    ZERO,
    Bit,
    Logic,
    Signal,
    constant,
    inverted,
    number_of,
    resized,
)


@dataclass(frozen=True)
class Operation:
    logic: Logic
    ports: Mapping[str, Signal]
    #: The ports that are signed.
    signed: str
    #: Of the result.
    bits: int

    def extended(self, port: str, bits: int) -> Signal:
        is_signed = all(name in self.signed for name in self.ports)
        return resized(self.ports[port], bits, is_signed)

    def both(self, least_bits: int = 0) -> tuple[Signal, Signal]:
        bits = max(least_bits, *map(len, self.ports.values()))
        return self.extended("A", bits), self.extended("B", bits)

    def shifted(self) -> Signal:
        """Return the operand of a shift, whose sign does not depend on the amount's."""
        return resized(self.ports["A"], max(self.bits, len(self.ports["A"])), "A" in self.signed)


class UnsupportedError(Exception):
    """Its text names the construct."""


def result(kind: str, cell: Operation) -> Signal:
    if kind in _FLAGS:
        return resized((_FLAGS[kind](cell),), cell.bits)
    if kind not in _WORDS:
        raise UnsupportedError(f"a cell of Yosys's type {kind}")
    return _WORDS[kind](cell)[: cell.bits]


def _bitwise(op: str, cell: Operation) -> Signal:
    return cell.logic.bitwise(op, cell.extended("A", cell.bits), cell.extended("B", cell.bits))


def _arithmetic(op: str, cell: Operation) -> Signal:
    return cell.logic.arithmetic(op, cell.extended("A", cell.bits), cell.extended("B", cell.bits))


def _negated(logic: Logic, signal: Signal, when: Bit = ONE) -> Signal:
    return logic.choose(when, logic.arithmetic("-", constant(0, len(signal)), signal), signal)


def _division(op: str, cell: Operation) -> Signal:
    logic, (a, b) = cell.logic, cell.both(cell.bits)
    if cell.signed != "AB":
        return logic.arithmetic(op, a, b)
    size = logic.arithmetic(op, _negated(logic, a, a[-1]), _negated(logic, b, b[-1]))
    (is_negative,) = logic.bitwise("^", a[-1:], b[-1:]) if op == "/" else a[-1:]
    if op == "/" and len(a) in (32, 64):
        # Verilator gives zero for the one quotient that would overflow a C integer.
        size = logic.choose(logic.every((size[-1], *a[-1:], *b[-1:])), constant(0, len(a)), size)
    return _negated(logic, size, is_negative)


def _shift(op: str, cell: Operation) -> Signal:
    return cell.logic.shift(op, cell.shifted(), cell.ports["B"])


def _arithmetic_shift(cell: Operation) -> Signal:
    logic, signal = cell.logic, cell.shifted()
    signs = (signal[-1] if "A" in cell.signed else ZERO,) * len(signal)
    size = logic.shift(">>", logic.bitwise("^", signal, signs), cell.ports["B"])
    return logic.bitwise("^", size, signs)


def _either_way(cell: Operation, signal: Signal) -> Signal:
    """Shift right, or left by an amount that is negative."""
    logic, amount = cell.logic, cell.ports["B"]
    right = logic.shift(">>", signal, amount)[: cell.bits]
    if "B" not in cell.signed or amount[-1] == ZERO:
        return right
    left = logic.shift("<<", signal[: cell.bits], _negated(logic, amount))
    return logic.choose(amount[-1], left, right)


def _part_select(cell: Operation) -> Signal:
    """The bits from outside the operand are unknown."""
    logic, signal = cell.logic, cell.ports["A"]
    bits = max(cell.bits, len(signal))
    flipped = logic.bitwise("^", signal, (UNKNOWN,) * len(signal))
    return logic.bitwise("^", _either_way(cell, resized(flipped, bits)), (UNKNOWN,) * cell.bits)


def _power(cell: Operation) -> Signal:
    base, exponent = cell.shifted(), cell.ports["B"]
    if number_of(base) != 2 or len(base) < 3:
        raise UnsupportedError("a power whose base is not 2")
    power = cell.logic.shift("<<", constant(1, cell.bits), exponent)
    is_negative = exponent[-1] if "B" in cell.signed else ZERO
    return cell.logic.choose(is_negative, constant(0, cell.bits), power)


def _words(signal: Signal, bits: int) -> list[Signal]:
    return [signal[start : start + bits] for start in range(0, len(signal), bits)]


def _cases(cell: Operation) -> Signal:
    """Yosys lists the cases of a statement last to first."""
    cases = list(zip(cell.ports["S"], _words(cell.ports["B"], cell.bits), strict=True))
    return cell.logic.select(cases[::-1], cell.ports["A"])


def _indexed(cell: Operation) -> Signal:
    words = _words(cell.ports["A"], cell.bits)
    for bit in cell.ports["S"]:
        pairs = zip(words[::2], words[1::2], strict=True)
        words = [cell.logic.choose(bit, odd, even) for even, odd in pairs]
    return words[0]


def _demultiplexed(cell: Operation) -> Signal:
    logic, data, index = cell.logic, cell.ports["A"], cell.ports["S"]
    hits = (logic.equal(index, constant(n, len(index))) for n in range(1 << len(index)))
    return tuple(bit for hit in hits for bit in logic.choose(hit, data, constant(0, len(data))))


def _merged(cell: Operation) -> Signal:
    logic, a, b, mask = cell.logic, cell.ports["A"], cell.ports["B"], cell.ports["S"]
    return logic.bitwise("|", logic.bitwise("&", a, inverted(mask)), logic.bitwise("&", b, mask))


def _equal(cell: Operation) -> Bit:
    return cell.logic.equal(*cell.both())


def _identical(cell: Operation) -> Bit:
    """No signal is ever X, so none is identical with an X that is written out."""
    return ZERO if any(UNKNOWN in signal for signal in cell.ports.values()) else _equal(cell)


def _less(cell: Operation, is_swapped: bool = False) -> Bit:
    a, b = cell.both()
    if is_swapped:
        a, b = b, a
    return cell.logic.less(a, b, cell.signed == "AB")


def _truths(cell: Operation) -> list[Bit]:
    return [cell.logic.some(signal) for signal in cell.ports.values()]


_FLAGS: dict[str, Callable[[Operation], Bit]] = {
    "$eq": _equal,
    "$ne": lambda cell: _equal(cell) ^ 1,
    "$eqx": _identical,
    "$nex": lambda cell: _identical(cell) ^ 1,
    "$lt": _less,
    "$ge": lambda cell: _less(cell) ^ 1,
    "$gt": lambda cell: _less(cell, is_swapped=True),
    "$le": lambda cell: _less(cell, is_swapped=True) ^ 1,
    "$logic_and": lambda cell: cell.logic.every(_truths(cell)),
    "$logic_or": lambda cell: cell.logic.some(_truths(cell)),
    "$logic_not": lambda cell: _truths(cell)[0] ^ 1,
    "$reduce_or": lambda cell: _truths(cell)[0],
    "$reduce_bool": lambda cell: _truths(cell)[0],
    "$reduce_and": lambda cell: cell.logic.every(cell.ports["A"]),
    "$reduce_xor": lambda cell: cell.logic.parity(cell.ports["A"]),
    "$reduce_xnor": lambda cell: cell.logic.parity(cell.ports["A"]) ^ 1,
}
_WORDS: dict[str, Callable[[Operation], Signal]] = {
    "$pos": lambda cell: cell.extended("A", cell.bits),
    "$not": lambda cell: inverted(cell.extended("A", cell.bits)),
    "$neg": lambda cell: _negated(cell.logic, cell.extended("A", cell.bits)),
    "$and": partial(_bitwise, "&"),
    "$or": partial(_bitwise, "|"),
    "$xor": partial(_bitwise, "^"),
    "$xnor": lambda cell: inverted(_bitwise("^", cell)),
    "$add": partial(_arithmetic, "+"),
    "$sub": partial(_arithmetic, "-"),
    "$mul": partial(_arithmetic, "*"),
    "$div": partial(_division, "/"),
    "$mod": partial(_division, "%"),
    "$pow": _power,
    "$shl": partial(_shift, "<<"),
    "$sshl": partial(_shift, "<<"),
    "$shr": partial(_shift, ">>"),
    "$sshr": _arithmetic_shift,
    "$shift": lambda cell: _either_way(cell, cell.shifted()),
    "$shiftx": _part_select,
    "$mux": _cases,
    "$pmux": _cases,
    "$bmux": _indexed,
    "$demux": _demultiplexed,
    "$bwmux": _merged,
}
KINDS = frozenset(_FLAGS | _WORDS)
