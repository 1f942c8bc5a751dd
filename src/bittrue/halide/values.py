"""Expressions over exact integers, each with the range that it can take.

Nothing overflows here: `wrapped` does that where Halide's types call for it. Equal expressions are
one object, and what the ranges decide is folded at once.
"""

import itertools
import operator
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bittrue.halide.syntax import Type


@dataclass(frozen=True, eq=False)
class Value:
    op: str
    operands: tuple["Value", ...]
    low: int
    high: int
    #: The kinds of leaf that it depends on.
    uses: frozenset[str]
    #: What a leaf stands for, the type of a wrap, or the entries of a ROM.
    detail: Any = None

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @property
    def is_flag(self) -> bool:
        return self.low >= 0 and self.high <= 1

    def equals(self, number: int) -> bool:
        return self.low == self.high == number

    def __add__(self, other: "Value | int") -> "Value":
        return apply("add", self, other)

    def __sub__(self, other: "Value | int") -> "Value":
        return apply("sub", self, other)

    def __mul__(self, other: "Value | int") -> "Value":
        return apply("mul", self, other)

    def __rshift__(self, other: "Value | int") -> "Value":
        return apply("shr", self, other)

    def __and__(self, other: "Value | int") -> "Value":
        return apply("and", self, other)

    def __or__(self, other: "Value | int") -> "Value":
        return apply("or", self, other)

    def __xor__(self, other: "Value | int") -> "Value":
        return apply("xor", self, other)

    def __neg__(self) -> "Value":
        return apply("sub", 0, self)


def _quotient(a: Any, b: Any) -> Any:
    """Euclidean, and 0 for a divisor of 0."""
    sign = 1 * (b > 0) - 1 * (b < 0)
    return sign * (a // (abs(b) + (b == 0)))


def _chosen(condition: Any, a: Any, b: Any) -> Any:
    """A product, since `if` does not work on arrays and `np.where` not on long integers."""
    return b + condition * (a - b)


#: Each works on Python's integers and on NumPy's arrays.
_ARITHMETIC: Mapping[str, Callable[..., Any]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul,
    "shl": operator.lshift, "shr": operator.rshift,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor,
    "div": _quotient, "mod": lambda a, b: a % (abs(b) + (b == 0)),
    "min": lambda a, b: _chosen(a < b, a, b), "max": lambda a, b: _chosen(a < b, b, a),
    "less": lambda a, b: 1 * (a < b), "equal": lambda a, b: 1 * (a == b),
    "abs": abs, "select": _chosen,
}  # fmt: skip
_ASSOCIATIVE = ("add", "mul", "and", "or", "xor", "min", "max")
_NEUTRAL = {"add": 0, "mul": 1, "or": 0, "xor": 0, "shl": 0, "shr": 0}
_known = weakref.WeakValueDictionary[Hashable, Value]()


def _made(op: str, operands: tuple[Value, ...], low: int, high: int, detail: Any = None) -> Value:
    if low == high:
        op, operands, detail = "constant", (), None
    uses = frozenset[str]().union(*(each.uses for each in operands))
    if not operands and low != high:
        uses = frozenset([op])
    key = op, operands, low, high, detail
    return _known.setdefault(key, Value(op, operands, low, high, uses, detail))


def constant(number: int) -> Value:
    return _made("constant", (), number, number)


def leaf(kind: str, low: int, high: int, detail: Hashable = None) -> Value:
    return _made(kind, (), low, high, detail)


def rom(entries: Iterable[int], index: Value) -> Value:
    """The index must stay within the entries."""
    reached = tuple(entries)[index.low : index.high + 1]
    return _made("rom", (index - index.low,), min(reached), max(reached), reached)


def wrapped(a: Value, kind: Type) -> Value:
    if a.op == "wrap" and a.detail.bits >= kind.bits:
        a = a.operands[0]
    laps = (a.low - kind.low) >> kind.bits
    if laps == (a.high - kind.low) >> kind.bits:
        return a - (laps << kind.bits)
    return _made("wrap", (a,), kind.low, kind.high, kind)


def clamped(a: Value, low: "Value | int", high: "Value | int") -> Value:
    return apply("max", apply("min", a, high), low)


def select(condition: Value, a: "Value | int", b: "Value | int") -> Value:
    return apply("select", condition, a, b)


def apply(op: str, *given: "Value | int") -> Value:
    operands = tuple(each if isinstance(each, Value) else constant(each) for each in given)
    if all(each.is_constant for each in operands):
        return constant(int(_ARITHMETIC[op](*(each.low for each in operands))))
    if (op in _ASSOCIATIVE or op == "equal") and operands[0].is_constant:
        operands = operands[::-1]
    return _simpler(op, *operands) or _made(op, operands, *_range(op, *operands))


def signed_bits(low: int, high: int) -> int:
    return 1 + max(max(high, 0).bit_length(), max(~low, 0).bit_length())


def _range(op: str, a: Value, *rest: Value) -> tuple[int, int]:
    if op == "abs":
        return max(a.low, -a.high, 0), max(a.high, -a.low)
    if op == "select":
        return min(each.low for each in rest), max(each.high for each in rest)
    (b,) = rest
    if op == "equal":
        return 0, int(a.low <= b.high and b.low <= a.high)
    if op == "mod":
        most = max(b.high, -b.low, 1) - 1
        return 0, min(most, a.high) if a.low >= 0 else most
    if op in ("and", "or", "xor"):
        half = 1 << signed_bits(min(a.low, b.low), max(a.high, b.high)) - 1
        highs = [each.high for each in (a, b) if each.low >= 0]
        if op == "and" and highs:
            return 0, min(highs)
        return (0 if len(highs) == 2 else -half), half - 1
    # The others are monotonic in each operand, but a quotient only on each side of zero.
    seconds = [b.low, b.high, *(n for n in (-1, 0, 1) if op == "div" and b.low <= n <= b.high)]
    corners = [_ARITHMETIC[op](*pair) for pair in itertools.product((a.low, a.high), seconds)]
    return min(corners), max(corners)


def _simpler(op: str, a: Value, *rest: Value) -> Value | None:
    if op == "abs":
        return a if a.low >= 0 else -a if a.high <= 0 else None
    if op == "select":
        return _simpler_choice(a, *rest)
    (b,) = rest
    if op in ("min", "max") and (a is b or a.high <= b.low or b.high <= a.low):
        return a if (a.high <= b.low) == (op == "min") else b
    if a is b and op in ("sub", "xor", "less", "equal"):
        return constant(int(op == "equal"))
    return _simpler_with_constant(op, a, b.low) if b.is_constant else None


def _simpler_choice(condition: Value, a: Value, b: Value) -> Value | None:
    if condition.is_constant or a is b:
        return a if condition.low else b
    if a.is_flag and b.is_flag and a.is_constant:
        return condition | b if a.low else (condition ^ 1) & b
    if a.is_flag and b.is_flag and b.is_constant:
        return (condition ^ 1) | a if b.low else condition & a
    return None


def _simpler_with_constant(op: str, a: Value, number: int) -> Value | None:
    is_power = number > 0 and number.bit_count() == 1
    is_mask = number >= 0 and (number + 1).bit_count() == 1
    if _NEUTRAL.get(op) == number or (op == "and" and is_mask and 0 <= a.low <= a.high <= number):
        return a
    if op == "sub":
        return a + -number
    if op == "shl":
        return a * (1 << number)
    if op == "or" and number == 1 and a.is_flag:
        return constant(1)
    if op in _ASSOCIATIVE and a.op == op and a.operands[1].is_constant:
        return apply(op, a.operands[0], apply(op, a.operands[1], number))
    if op in ("div", "mod") and is_power:
        return a >> number.bit_length() - 1 if op == "div" else a & number - 1
    if op in ("div", "mod") and number > 0 and a.low < 0:
        laps = -(a.low // number)  # With these added, the division is unsigned.
        return apply(op, a + laps * number, number) - (laps if op == "div" else 0)
    return _simpler_equality(a, number) if op == "equal" else None


def _simpler_equality(a: Value, number: int) -> Value | None:
    if not a.low <= number <= a.high:
        return constant(0)
    if a.is_flag:
        return a if number else a ^ 1
    if a.op == "select" and any(arm.is_constant for arm in a.operands[1:]):
        condition, *arms = a.operands
        return select(condition, *[apply("equal", arm, number) for arm in arms])
    if a.op == "add" and number in (a.low, a.high):
        # A sum is at its least only if each term is. That turns counting flags into an AND.
        ends = [apply("equal", t, t.low if number == a.low else t.high) for t in a.operands]
        return ends[0] & ends[1]
    return None


def walk(roots: Iterable[Value]) -> list[Value]:
    """Return all that the roots are made of, each after its operands."""
    done: dict[Value, None] = {}
    pending = list(roots)[::-1]
    while pending:
        if missing := [each for each in pending[-1].operands if each not in done]:
            pending += missing[::-1]
        else:
            done[pending.pop()] = None
    return list(done)


def evaluate(root: Value, of_leaf: Callable[[Value], Any]) -> Any:
    """Compute an expression on arrays."""
    results: dict[Value, Any] = {}
    for value in walk([root]):
        operands = [results[each] for each in value.operands]
        if value.op == "wrap":
            result = (operands[0] - value.low) % (1 << min(value.detail.bits, 62)) + value.low
        elif value.op == "rom":
            result = np.take(value.detail, operands[0], mode="clip")
        elif operands:
            result = _ARITHMETIC[value.op](*operands)
        else:
            result = value.low if value.is_constant else of_leaf(value)
        results[value] = result
    return results[root]


def balanced(root: Value) -> Value:
    """Turn each chain of one operator, such as a reduction makes, into a tree."""
    order = walk([root])
    readers = Counter(operand for value in order for operand in value.operands)
    terms: dict[Value, list[Value]] = {}
    rebuilt: dict[Value, Value] = {}

    def terms_of(operand: Value, op: str, wrap: Type | None) -> list[Value]:
        """Return the operand's own terms if it continues the chain, and else itself."""
        inner = operand
        # A wrap inside a sum that is wrapped to the same type changes nothing.
        if readers[operand] == 1 and operand.op == "wrap" and operand.detail == wrap:
            inner = operand.operands[0]
        return terms[inner] if readers[inner] == 1 and inner.op == op else [rebuilt[operand]]

    wraps = {v.operands[0]: v.detail for v in order if v.op == "wrap"}
    for value in order:
        operands = tuple(rebuilt[each] for each in value.operands)
        if value.op in _ASSOCIATIVE and value.op != "mul":
            wrap = wraps.get(value) if value.op == "add" and readers[value] == 1 else None
            terms[value] = [t for each in value.operands for t in terms_of(each, value.op, wrap)]
            rebuilt[value] = _tree(value.op, terms[value])
        else:
            rebuilt[value] = _made(value.op, operands, value.low, value.high, value.detail)
    return rebuilt[root]


def _tree(op: str, terms: list[Value]) -> Value:
    while len(terms) > 1:
        pairs = [apply(op, *pair) for pair in zip(terms[::2], terms[1::2], strict=False)]
        terms = pairs + terms[2 * len(pairs) :]
    return terms[0]
