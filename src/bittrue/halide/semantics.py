"""What Halide's operators and intrinsics mean on integers."""

import functools
import operator
from collections.abc import Callable, Mapping

from bittrue.halide.syntax import Expr, Type
from bittrue.halide.values import Value, apply, clamped, constant, select, wrapped


def _less(a: Value | int, b: Value | int) -> Value:
    return apply("less", a, b)


def _toward_zero(a: Value, b: Value) -> Value:
    size = apply("div", apply("abs", a), apply("abs", b))
    return select(_less(a, 0) ^ _less(b, 0), -size, size)


def _muxed(index: Value, *arms: Value) -> Value:
    result = arms[-1]
    for number in reversed(range(len(arms) - 1)):
        result = select(apply("equal", index, number), arms[number], result)
    return result


def _total(terms: list[Value]) -> Value:
    return functools.reduce(operator.add, terms)


#: Each gives the exact result, which is then wrapped to the node's type.
_EXACT: Mapping[str, Callable[..., Value]] = {
    **{
        name: functools.partial(apply, name.lower()) for name in ("Div", "Mod", "Min", "Max", "abs")
    },
    **dict.fromkeys(("Add", "widening_add", "widen_right_add", "saturating_add"), operator.add),
    **dict.fromkeys(("Sub", "widening_sub", "widen_right_sub", "saturating_sub"), operator.sub),
    **dict.fromkeys(("Mul", "widening_mul", "widen_right_mul"), operator.mul),
    **dict.fromkeys(("And", "bitwise_and"), operator.and_),
    **dict.fromkeys(("Or", "bitwise_or"), operator.or_),
    **dict.fromkeys(("Cast", "saturating_cast", "likely", "likely_if_innermost"), lambda a: a),
    **dict.fromkeys(("promise_clamped", "unsafe_promise_clamped"), clamped),
    "bitwise_xor": operator.xor,
    "Not": lambda a: a ^ 1,
    "EQ": lambda a, b: apply("equal", a, b),
    "NE": lambda a, b: apply("equal", a, b) ^ 1,
    "LT": _less,
    "LE": lambda a, b: _less(b, a) ^ 1,
    "GT": lambda a, b: _less(b, a),
    "GE": lambda a, b: _less(a, b) ^ 1,
    "absd": lambda a, b: apply("abs", a - b),
    "halving_add": lambda a, b: a + b >> 1,
    "halving_sub": lambda a, b: a - b >> 1,
    "rounding_halving_add": lambda a, b: a + b + 1 >> 1,
    "div_round_to_zero": _toward_zero,
    "mod_round_to_zero": lambda a, b: a - _toward_zero(a, b) * b,
    "mux": _muxed,
}
_SATURATING = ("saturating_add", "saturating_sub", "saturating_cast")


class Semantics:
    """`warn` is told where Halide leaves a result undefined."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn

    def result(self, node: Expr, operands: list[Value]) -> Value | None:
        """Return None for what is not known."""
        name, kind = node.name if node.kind == "Intrinsic" else node.kind, node.type
        if (exact := self._exact(name, node, operands)) is None:
            return None
        if name in _SATURATING or name.endswith("mul_shift_right"):
            return clamped(exact, kind.low, kind.high)
        overflows = exact.low < kind.low or exact.high > kind.high
        if overflows and name in ("Add", "Sub", "Mul") and kind.code == "int" and kind.bits >= 32:
            self._warn(f"{kind.dtype} arithmetic may overflow")
        if name.endswith("_round_to_zero") and operands[1].low <= 0 <= operands[1].high:
            self._warn(f"{name} may divide by zero")
        return wrapped(exact, kind)

    def _exact(self, name: str, node: Expr, operands: list[Value]) -> Value | None:
        if name in _EXACT:
            return _EXACT[name](*operands)
        kind, (a, *rest) = node.type, operands or [constant(0)]
        match name:
            case "bitwise_not":
                return a ^ (-1 if kind.low else kind.high)
            case "shift_left" | "widening_shift_left" | "rounding_shift_left":
                return self._shifted(a, rest[0], kind, name.startswith("rounding"))
            case "shift_right" | "widening_shift_right" | "rounding_shift_right":
                return self._shifted(a, -rest[0], kind, name.startswith("rounding"))
            case "mul_shift_right" | "rounding_mul_shift_right":
                wide = Type(kind.code, 2 * kind.bits)
                return self._shifted(a * rest[0], -rest[1], wide, name.startswith("rounding"))
            case "popcount":
                return _total([a >> n & 1 for n in range(kind.bits)])
            case "count_leading_zeros":
                plain = wrapped(a, Type("uint", kind.bits))
                return _total([_less(plain, 1 << n) for n in range(kind.bits)])
            case "count_trailing_zeros":
                return _total([apply("equal", a & (2 << n) - 1, 0) for n in range(kind.bits)])
            case "lerp" if kind.code == "uint" and node.operands[2].type == kind:
                whole, (b, weight) = kind.high, rest
                return apply("div", a * (constant(whole) - weight) + b * weight + whole // 2, whole)
        return None

    def _shifted(self, a: Value, left: Value, kind: Type, rounds: bool) -> Value:
        """A negative amount shifts to the right."""
        if max(left.high, -left.low) >= kind.bits:
            self._warn(f"a shift of {kind.dtype} may be by {kind.bits} bits or more")
        up, down = (clamped(amount, 0, kind.bits) for amount in (left, -left))
        if rounds:
            a += apply("shl", 1, down) >> 1
        return apply("shl", a, up) >> down
