"""A stage's expression as the body of a DSLX function.

A value has the bits that its range needs, or fewer if its readers keep only the low ones.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bittrue.halide.values import Value, signed_bits, walk

_MODULAR = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_ALL_BITS = 1 << 20


@dataclass(frozen=True)
class Bits:
    count: int
    is_signed: bool = False

    @staticmethod
    def of(low: int, high: int) -> "Bits":
        return Bits(signed_bits(low, high), True) if low < 0 else Bits(max(high.bit_length(), 1))

    def __str__(self) -> str:
        sign = "s" if self.is_signed else "u"
        return f"{sign}{self.count}" if self.count <= 64 else f"{sign}N[{self.count}]"

    def number(self, value: int) -> int:
        low = -(1 << self.count - 1) if self.is_signed else 0
        return (value - low) % (1 << self.count) + low

    def literal(self, value: int) -> str:
        return f"{self}:{self.number(value)}"


def common(*values: Value) -> Bits:
    return Bits.of(min(each.low for each in values), max(each.high for each in values))


class Body:
    """`name_of` gives each leaf's argument, and `rom_of` the constant that holds a ROM."""

    def __init__(
        self, root: Value, name_of: Mapping[Value, str], rom_of: Callable[[Value], str]
    ) -> None:
        order = walk([root])
        self._rom_of, self._names = rom_of, dict(name_of)
        self._types = _narrowed(order)
        self.lines: list[str] = []
        self.divides = False
        for value in (each for each in order if each.operands):
            self._names[value] = name = f"v{len(self.lines)}"
            self.lines.append(f"let {name}: {self._types[value]} = {self._text(value)};")
        self.result = self._as(root, common(root))

    def _as(self, value: Value, kind: Bits) -> str:
        if value.is_constant:
            return kind.literal(value.low)
        name = self._names[value]
        return name if self._types[value] == kind else f"({name} as {kind})"

    def _text(self, value: Value) -> str:
        op, kind, (a, *rest) = value.op, self._types[value], value.operands
        if op in _MODULAR:
            return f"{self._as(a, kind)} {_MODULAR[op]} {self._as(rest[0], kind)}"
        if op == "wrap":
            return self._as(a, kind).strip("()")
        if op == "select":
            return _chosen(self._as(a, Bits(1)), *(self._as(arm, kind) for arm in rest))
        if op == "rom":
            return f"{self._rom_of(value)}[{self._as(a, common(a))}] as {kind}"
        if op == "abs":
            # Inverting and adding the sign takes one carry chain, and no multiplexer.
            name, sign = self._names[a], f"u32:{common(a).count - 1}"
            return f"({name} ^ ({name} >> {sign})) as {kind} + ({name} < {common(a)}:0) as {kind}"
        (b,) = rest
        if op == "shl":
            return f"{self._as(a, kind)} << {self._as(b, common(b))}"
        if op == "shr":
            own = common(a) if a.is_constant else self._types[a]
            amount = f"u32:{min(b.low, own.count - 1)}" if b.is_constant else self._as(b, common(b))
            return f"({self._as(a, own)} >> {amount}) as {kind}"
        both = common(a, b)
        if op in ("div", "mod") and (a.low < 0 or b.low <= 0):
            self.divides, both = True, Bits(both.count + 1, True)
            function = "quotient" if op == "div" else "remainder"
            return f"{function}({self._as(a, both)}, {self._as(b, both)}) as {kind}"
        left, right = self._as(a, both), self._as(b, both)
        if op in ("div", "mod"):
            return f"({left} {'/' if op == 'div' else '%'} {right}) as {kind}"
        if op in ("less", "equal"):
            return f"{left} {'<' if op == 'less' else '=='} {right}"
        first, second = (a, b) if op == "min" else (b, a)
        return _chosen(f"{left} < {right}", self._as(first, kind), self._as(second, kind))


def _chosen(condition: str, a: str, b: str) -> str:
    return f"if {condition} {{ {a} }} else {{ {b} }}"


def _narrowed(order: list[Value]) -> dict[Value, Bits]:
    """Go from the result to the leaves, with how many low bits of each value are read."""
    types: dict[Value, Bits] = {}
    wanted = {order[-1]: _ALL_BITS}
    for value in reversed(order):
        whole = common(value)
        count = min(whole.count, wanted[value]) if value.operands else whole.count
        types[value] = Bits(count, whole.is_signed and count == whole.count)
        for index, operand in enumerate(value.operands):
            wanted[operand] = max(wanted.get(operand, 0), _bits_read(value, index, count))
    return types


def _bits_read(value: Value, index: int, count: int) -> int:
    """Return how many low bits of an operand decide `count` low bits of the value."""
    op = value.op
    if op in _MODULAR or op == "wrap" or (op == "select" and index) or (op, index) == ("shl", 0):
        return count
    if (op, index) == ("shr", 0) and value.operands[1].is_constant:
        return count + value.operands[1].low
    return _ALL_BITS
