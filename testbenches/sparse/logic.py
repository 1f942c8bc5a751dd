"""Word-level logic that simplifies itself, and shares equal parts, as it is built.

A signal is a tuple of bits, lowest first. A bit is a number, and `bit ^ 1` is its inverse. So
slices, extensions, constants and inverters cost nothing.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

Bit = int
Signal = tuple[Bit, ...]

ZERO, ONE = 0, 1
#: Verilog's X. It is 0 or 1 everywhere, for a whole power-up.
UNKNOWN = 2
#: In an arm of `Logic.select`: a bit that nothing reads while that arm is selected.
UNUSED = -2

# An AND of at most this many bits is copied into the AND that reads it.
_FLATTENED_BITS = 3
_LEAST_SWITCH_CASES = 4
WORD_BITS = 64


@dataclass(eq=False, slots=True)
class Value:
    """The result of an operation, or with no `op` something that is stored.

    | `op` | `operands` |
    |---|---|
    | `+ - * / % & \\| ^ == < << >>` | Two, unsigned |
    | `every`, `parity` | One |
    | `select` | A condition and its arm for each case, and then the default. The first match wins |
    | `switch` | The subject, an arm for each of `labels`, and the default |
    | `read` | The address, and the one bit that stands for the memory |
    """

    number: int
    first: Bit
    bits: int
    op: str = ""
    operands: tuple[Signal, ...] = ()
    labels: tuple[int, ...] = ()
    #: A mask of the bits that it reads of each other value.
    inputs: "dict[Value, int]" = field(default_factory=dict)

    @property
    def signal(self) -> Signal:
        return tuple(range(self.first, self.first + 2 * self.bits, 2))

    def place(self, bit: Bit) -> int:
        return (bit - self.first) >> 1


def constant(number: int, bits: int) -> Signal:
    return tuple(number >> place & 1 for place in range(bits))


def number_of(signal: Signal) -> int | None:
    """None if it is not constant."""
    if any(bit > ONE for bit in signal):
        return None
    return sum(bit << place for place, bit in enumerate(signal))


def inverted(signal: Signal) -> Signal:
    return tuple([bit ^ 1 for bit in signal])


def resized(signal: Signal, bits: int, is_signed: bool = False) -> Signal:
    fill = signal[-1] if is_signed and signal else ZERO
    return signal[:bits] + (fill,) * (bits - len(signal))


def trimmed(signal: Signal, is_signed: bool = False) -> Signal:
    """Return it without its extension."""
    bits = len(signal)
    while bits > 1 and signal[bits - 1] == (signal[bits - 2] if is_signed else ZERO):
        bits -= 1
    return signal[:bits]


class Logic:
    def __init__(self) -> None:
        #: Each comes after those that it reads.
        self.values: list[Value] = []
        self._owners: list[Value | None] = [None]
        self._known: dict[object, Signal] = {}
        self.unknown = self.stored(1)

    def stored(self, bits: int) -> Value:
        value = Value(len(self.values), 2 * len(self._owners), bits)
        self.values.append(value)
        self._owners += [value] * bits
        return value

    def owner(self, bit: Bit) -> Value | None:
        """None for a constant."""
        return self._owners[bit >> 1]

    def inputs(self, signals: Iterable[Signal]) -> dict[Value, int]:
        """Return a mask of the bits that these signals have of each value."""
        masks: dict[Value, int] = {}
        for signal in signals:
            for bit in signal:
                if value := self._owners[bit >> 1]:
                    masks[value] = masks.get(value, 0) | 1 << ((bit - value.first) >> 1)
        return masks

    def apply(self, op: str, bits: int, *operands: Signal, labels: tuple[int, ...] = ()) -> Signal:
        key = op, bits, operands, labels
        if key not in self._known:
            value = self.stored(bits)
            value.op, value.operands, value.labels = op, operands, labels
            value.inputs = self.inputs(operands)
            self._known[key] = value.signal
        return self._known[key]

    # ---- One-bit results ----

    def every(self, bits: Iterable[Bit]) -> Bit:
        wanted = set(bits) - {ONE}
        if 1 < len(wanted) <= _FLATTENED_BITS:
            for bit in list(wanted):
                if (inner := self._and_inputs(bit)) and len(inner) <= _FLATTENED_BITS:
                    wanted = (wanted - {bit}) | set(inner)
        if ZERO in wanted or any(bit ^ 1 in wanted for bit in wanted):
            return ZERO
        if len(wanted) < 2:
            return wanted.pop() if wanted else ONE
        return self.apply("every", 1, tuple(sorted(wanted)))[0]

    def _and_inputs(self, bit: Bit) -> Signal | None:
        """None unless the bit is the uninverted output of an AND."""
        value = self.owner(bit)
        return value.operands[0] if value and value.op == "every" and bit == value.first else None

    def some(self, bits: Iterable[Bit]) -> Bit:
        return self.every(bit ^ 1 for bit in bits) ^ 1

    def parity(self, signal: Signal) -> Bit:
        return self.apply("parity", 1, signal)[0]

    def equal(self, a: Signal, b: Signal) -> Bit:
        columns = [(x, y) for x, y in dict.fromkeys(zip(a, b, strict=True)) if x != y]
        wanted = [max(x, y) ^ min(x, y) ^ 1 for x, y in columns if min(x, y) <= ONE]
        if rest := [column for column in columns if min(column) > ONE]:
            wanted += self.apply("==", 1, *zip(*rest, strict=True))
        return self.every(wanted)

    def less(self, a: Signal, b: Signal, is_signed: bool) -> Bit:
        if is_signed:
            bits = max(len(trimmed(a, True)), len(trimmed(b, True)))
            a, b = ((*each[: bits - 1], each[bits - 1] ^ 1) for each in (a, b))
        while a and a[-1] == b[-1]:
            a, b = a[:-1], b[:-1]
        if not a or max(a[-1], b[-1]) <= ONE:
            return b[-1] if a else ZERO
        return self.apply("<", 1, a, b)[0]

    # ---- Results as wide as the operands ----

    def bitwise(self, op: str, a: Signal, b: Signal) -> Signal:
        columns = list(zip(a, b, strict=True))
        results = {column: _gate(op, *column) for column in columns}
        gates = [column for column, bit in results.items() if bit == UNUSED]
        if len(gates) == 1 and op != "^":
            results[gates[0]] = (self.every if op == "&" else self.some)(gates[0])
        elif gates:
            made = self.apply(op, len(gates), *zip(*gates, strict=True))
            results.update(zip(gates, made, strict=True))
        return tuple([results[column] for column in columns])

    def arithmetic(self, op: str, a: Signal, b: Signal) -> Signal:
        """The result of a division by zero is zero, as in Verilator."""
        if op in "+-" and number_of(b) == 0:
            return a
        choices = [(len(a), False)]
        for is_signed in {"+": (False, True), "*": (False, True), "-": (True,)}.get(op, ()):
            widths = len(trimmed(a, is_signed)), len(trimmed(b, is_signed))
            choices.append((sum(widths) if op == "*" else max(widths) + 1, is_signed))
        bits, is_signed = min(choices)
        if is_signed and len(a) <= WORD_BITS:  # The extension would cost more than it saves.
            bits, is_signed = len(a), False
        return resized(self.apply(op, bits, a[:bits], b[:bits]), len(a), is_signed)

    def shift(self, op: str, signal: Signal, amount: Signal) -> Signal:
        bits = len(signal)
        if (places := number_of(amount)) is not None:
            zeros = (ZERO,) * min(places, bits)
            return (zeros + signal)[:bits] if op == "<<" else signal[len(zeros) :] + zeros
        needed = bits.bit_length()
        amount = trimmed((*amount[:needed], self.some(amount[needed:])))
        return self.apply(op, bits, signal, amount)

    def choose(self, condition: Bit, if_true: Signal, if_false: Signal) -> Signal:
        return self.select([(condition, if_true)], if_false)

    def select(self, cases: Sequence[tuple[Bit, Signal]], default: Signal) -> Signal:
        """Return the arm of the first case whose condition holds."""
        cases, default = _possible(cases, default)
        if len(cases) == 1 and cases[0][0] & 1:
            # Swap the arms of an inverted condition, so that both forms share one multiplexer.
            ((condition, arm),) = cases
            cases, default = [(condition ^ 1, default)], arm
        conditions = [condition for condition, _ in cases]
        columns = [_filled(c) for c in zip(*(arm for _, arm in cases), default, strict=True)]
        results = {column: _selected(conditions, column) for column in columns}
        if differing := [column for column, bit in results.items() if bit == UNUSED]:
            made = self._select(conditions, list(zip(*differing, strict=True)))
            results.update(zip(differing, made, strict=True))
        return tuple([results[column] for column in columns])

    def _select(self, conditions: Sequence[Bit], arms: Sequence[Signal]) -> Signal:
        bits = len(arms[0])
        if len(conditions) == 1 and bits == 1 and min(arms)[0] <= ONE:
            fixed, other = min(arms)[0], max(arms)[0]
            is_other = conditions[0] ^ (arms[0][0] == fixed)
            return (self.every((is_other, other ^ fixed)) ^ fixed,)
        if switch := self._as_switch(conditions):
            subject, labels = switch
            return self.apply("switch", bits, subject, *arms, labels=labels)
        pairs = zip(conditions, arms, strict=False)
        return self.apply("select", bits, *(s for c, arm in pairs for s in ((c,), arm)), arms[-1])

    def _as_switch(self, conditions: Sequence[Bit]) -> tuple[Signal, tuple[int, ...]] | None:
        """Return the subject and the labels, if each condition compares it with a constant."""
        subjects, labels = set(), []
        for bit in conditions:
            if not (tested := self._and_inputs(bit)):
                return None
            subjects.add(tuple([each & ~1 for each in tested]))
            labels.append(sum((~each & 1) << n for n, each in enumerate(tested)))
        subject = subjects.pop()
        fits = len(subject) <= WORD_BITS or is_one_hot(labels)
        is_switch = fits and not subjects and len(labels) >= _LEAST_SWITCH_CASES
        return (subject, tuple(labels)) if is_switch else None

    # ---- Registers ----

    def enabled(self, following: Signal, present: Signal, depth: int = 12) -> tuple[Bit, Signal]:
        """Split a register's next value into an enable, and the value that it takes if enabled."""
        if following == present:
            return ZERO, (UNUSED,) * len(present)
        sources = {self.owner(bit) for bit in following} - {None}
        mux = sources.pop() if len(sources) == 1 else None
        if not depth or not mux or mux.op != "select":
            return ONE, following
        *pairs, default = mux.operands
        parts = [
            self.enabled(
                tuple([bit if bit <= ONE else arm[mux.place(bit)] ^ bit & 1 for bit in following]),
                present,
                depth - 1,
            )
            for arm in (*pairs[1::2], default)
        ]
        if all(enable == ONE for enable, _ in parts):
            return ONE, following
        *arms, (default_enable, default_data) = parts
        cases = list(zip((condition for (condition,) in pairs[::2]), arms, strict=True))
        (enable,) = self.select([(c, (enable,)) for c, (enable, _) in cases], (default_enable,))
        return enable, self.select([(c, data) for c, (_, data) in cases], default_data)


def is_one_hot(labels: Iterable[int]) -> bool:
    return all(label.bit_count() == 1 for label in labels)


def _gate(op: str, x: Bit, y: Bit) -> Bit:
    """Return the output of a gate that need not be built, and else UNUSED."""
    low, high = min(x, y), max(x, y)
    if op == "^":
        return x ^ y if low <= ONE or x >> 1 == y >> 1 else UNUSED
    deciding = ZERO if op == "&" else ONE
    if deciding in (x, y) or x == y ^ 1:
        return deciding
    return high if low <= ONE or x == y else UNUSED


def _possible(
    cases: Sequence[tuple[Bit, Signal]], default: Signal
) -> tuple[list[tuple[Bit, Signal]], Signal]:
    """Drop the cases that cannot be selected, and the arms that nothing reads."""
    arms: dict[Bit, Signal] = {}
    for condition, arm in cases:
        if condition == ONE:
            default = arm
            break
        if condition != ZERO and max(arm) != UNUSED:
            arms.setdefault(condition, arm)
    if arms and max(default) == UNUSED:
        default = arms.popitem()[1]
    return list(arms.items()), default


def _filled(column: Signal) -> Signal:
    if UNUSED not in column:
        return column
    fill = UNKNOWN if max(column) == UNUSED else max(column)
    return tuple([fill if bit == UNUSED else bit for bit in column])


def _selected(conditions: Sequence[Bit], column: Signal) -> Bit:
    """Return the output of a one-bit multiplexer that need not be built, and else UNUSED."""
    if column.count(column[0]) == len(column):
        return column[0]
    return conditions[0] ^ column[1] if column in ((ONE, ZERO), (ZERO, ONE)) else UNUSED
