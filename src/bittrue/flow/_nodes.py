"""The instructions, and what one node must satisfy by itself."""

import difflib
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import NoReturn

from bittrue.errors import InputError

MAX_COUNT = 1 << 24
MAX_VALUES = 4096

UNARY: dict[str, Callable[..., int]] = {"neg": operator.neg, "abs": abs, "not": operator.invert}
BINARY: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda a, b: a << (b & 31),
    "shr": lambda a, b: a >> (b & 31),
    "lt": operator.lt,
    "gt": operator.gt,
    "eq": operator.eq,
}
SINKS = ("consume", "output")
# A letter for each operand: s for a source, n for a number.
_FORMS = {
    "input": ("n+", "one or more numbers"),
    "memory": ("nn", "a height and a width"),
    "load": ("ss", "a memory and a node that gives addresses"),
    **dict.fromkeys((*UNARY, "copy", "generate", *SINKS), ("s", "one node")),
    **dict.fromkeys(BINARY, ("ss|sn|ns", "two nodes, or a node and a number")),
    **dict.fromkeys(("queue", "sync"), ("ss", "two nodes")),
}
_NAME = r"[^\W\d]\w{0,62}"
_SOURCE = re.compile(rf"({_NAME})(?:\.([12]))?\s*(?:\[([^\]]*)\])?")
_NUMBER = re.compile(r"[+-]?(0x[0-9a-f]{1,20}|[0-9]{1,20})")


def wrap(value: int) -> int:
    """Keep 32 bits, in two's complement."""
    return (value + (1 << 31)) % (1 << 32) - (1 << 31)


def parse_number(text: str) -> int | None:
    return int(text, 16 if "x" in text else 10) if _NUMBER.fullmatch(text) else None


@dataclass(frozen=True)
class Source:
    """An operand that comes from another node, after any `initial` tokens."""

    node: str
    port: int = 1
    initial: tuple[int, ...] = ()

    def __str__(self) -> str:
        port = "" if self.port == 1 else f".{self.port}"
        initial = f"[{' '.join(map(str, self.initial))}]" if self.initial else ""
        return f"{self.node}{port}{initial}"


@dataclass(frozen=True, init=False)
class Node:
    """One instruction. An operand is a number, or text as in a file: `x`, `x.2` or `x[0 0]`."""

    name: str
    op: str
    operands: tuple[Source | int, ...]
    count: int
    step: int

    def __init__(
        self, name: str, op: str, *operands: Source | str | int, count: int = 1, step: int = 1
    ) -> None:
        if not isinstance(name, str) or not re.fullmatch(_NAME, name.lower()):
            raise InputError(
                f"node {name!r:.80}: a name is up to 63 letters, digits or underscores, "
                "and does not start with a digit"
            )
        object.__setattr__(self, "name", name.lower())
        object.__setattr__(self, "op", str(op).lower())
        object.__setattr__(self, "operands", tuple(map(self._operand, operands)))
        object.__setattr__(self, "count", self._number(count))
        object.__setattr__(self, "step", self._number(step))
        self._check()

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """The operands that arrive as tokens."""
        operands = self.operands[1:] if self.op == "load" else self.operands
        return tuple(each for each in operands if isinstance(each, Source))

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(each for each in self.operands if isinstance(each, int))

    def reading(self, operands: Iterable[Source | int]) -> "Node":
        return Node(self.name, self.op, *operands, count=self.count, step=self.step)

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"node {self.name}: {problem}")

    def __str__(self) -> str:
        options = [f"{key}={n}" for key in ("count", "step") if (n := getattr(self, key)) != 1]
        return " ".join([self.name, "=", self.op, *map(str, self.operands), *options])

    def _number(self, value: object) -> int:
        number = parse_number(value) if isinstance(value, str) else value
        if not isinstance(number, int | Integral):
            self.refuse(f"{value!r:.80} is not a whole number")
        if wrap(int(number)) != number:
            self.refuse("a number does not fit in 32 bits with a sign")
        return int(number)

    def _operand(self, operand: Source | str | int) -> Source | int:
        if isinstance(operand, Source):
            return operand
        if not isinstance(operand, str):
            return self._number(operand)
        text = operand.strip().lower()
        if match := _SOURCE.fullmatch(text):
            initial = (match[3] or "").replace(",", " ").split()
            return Source(match[1], int(match[2] or 1), tuple(map(self._number, initial)))
        if parse_number(text) is None:
            self.refuse(f"{operand!r:.80} is not a whole number, NAME, NAME.2 or NAME[TOKENS]")
        return self._number(text)

    def _check(self) -> None:
        if self.op not in _FORMS:
            close = difflib.get_close_matches(self.op[:20], _FORMS, 1, 0.4)
            advice = f"Did you mean {close[0]}?" if close else f"Use {', '.join(_FORMS)}."
            self.refuse(f"there is no operation {self.op!r:.80}. {advice}")
        form, wanted = _FORMS[self.op]
        letters = "".join("n" if isinstance(each, int) else "s" for each in self.operands)
        if not re.fullmatch(form, letters):
            self.refuse(f"{self.op} takes {wanted}")
        if self.count != 1 and self.op not in ("generate", *SINKS):
            self.refuse(f"{self.op} has no count")
        if self.step != 1 and self.op != "generate":
            self.refuse(f"{self.op} has no step")
        if not 1 <= self.count <= MAX_COUNT:
            self.refuse(f"count must be from 1 to {MAX_COUNT:,}, not {self.count:,}")
        if self.op == "memory" and not all(1 <= side <= 8192 for side in self.numbers):
            self.refuse("a memory's height and width are from 1 to 8,192")
        if max(len(self.operands), *(len(each.initial) for each in self.sources), 0) > MAX_VALUES:
            self.refuse(f"it lists more than {MAX_VALUES:,} tokens")
        preloaded = [each for each in self.operands if isinstance(each, Source) and each.initial]
        if preloaded and (len(self.sources) != 2 or len(preloaded) != 1):
            self.refuse("initial tokens wait in a DMQ, so they go on one of two token operands")
