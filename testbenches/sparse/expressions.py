"""The C++ that computes one group's logic. native/sparse.h has the helpers that it calls."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from bittrue.golden._shapes import ceil_div
from bittrue.testbenches.sparse.circuit import Circuit, Memory
from bittrue.testbenches.sparse.groups import Group
from bittrue.testbenches.sparse.logic import (
    ONE,
    WORD_BITS,
    Bit,
    Signal,
    Value,
    is_one_hot,
)

# Compilers limit the nesting of blocks.
_MOST_DEPTH = 24
# A bit that occurs more often than this in a word is replicated by `-bit & mask`, not by shifts.
_MOST_SHIFTS = 2
_HELPERS = {"<<": "shift_left", ">>": "shift_right", "/": "quotient", "%": "remainder_of"}


def words_in(bits: int) -> int:
    return int(ceil_div(bits, WORD_BITS))


def type_of(bits: int) -> str:
    return "u64" if bits <= WORD_BITS else f"Wide<{words_in(bits)}>"


def stored_bytes(bits: int) -> int:
    """As Verilator stores a pin, which is what the bus models expect."""
    return next((size for size in (1, 2, 4) if bits <= 8 * size), 8 * words_in(bits))


def stored_type_of(bits: int) -> str:
    return f"u{8 * stored_bytes(bits)}" if bits <= WORD_BITS else type_of(bits)


def word_of(name: str, bits: int, word: int) -> str:
    return name if bits <= WORD_BITS else f"{name}.w[{word}]"


def literal(number: int) -> str:
    return f"{number:#x}ull"


def ring_words(memory: Memory) -> int:
    return 1 << (memory.words - 1).bit_length()


@dataclass(eq=False)
class Block:
    """Logic is computed in the innermost block that holds all its readers."""

    outer: "Block | None" = None
    depth: int = 0
    nodes: list[Value] = field(default_factory=list)

    def inner(self) -> "Block":
        return Block(self, self.depth + 1) if self.depth < _MOST_DEPTH else self

    def shared_with(self, other: "Block") -> "Block":
        mine = self
        while mine is not other:
            mine, other = (mine, other) if mine.depth >= other.depth else (other, mine)
            assert mine.outer
            mine = mine.outer
        return mine


@dataclass(frozen=True)
class _Source:
    """Where the C++ finds a bit."""

    #: The expression for the word that holds it.
    word: str
    place: int
    #: The width of its value, from that word upwards.
    bits: int


class GroupLogic:
    """`stored` holds the values that other groups read. Those are computed whatever is selected."""

    def __init__(self, circuit: Circuit, group: Group, stored: Container[Value]) -> None:
        self._circuit, self._logic, self._own = circuit, circuit.logic, set(group.nodes)
        self.always = Block()
        self.if_enabled = self.always.inner()
        self._blocks = {node: self.always for node in group.nodes if node in stored}
        self._arms: dict[Value, list[Block]] = {}
        self._read_in(self.always, [(group.enable,)])
        self._read_in(self.if_enabled, group.operands())
        for node in reversed(group.nodes):
            self._place(node)

    def statements(self, block: Block) -> Iterator[str]:
        for node in reversed(block.nodes):
            name, kind = f"t{node.number}", type_of(node.bits)
            if node.op == "switch":
                yield from (f"{kind} {name};", *self._switch(node, block))
            elif node.op == "select":
                yield from (f"{kind} {name};", *self._select(node, block))
            else:
                yield f"const {kind} {name} = {self._operation(node)};"

    def signal(self, signal: Signal, bits: int = 0) -> str:
        """Return it as the type that holds `bits`, if that is the wider."""
        bits = max(bits, len(signal))
        words = [self._word(signal[at : at + WORD_BITS]) for at in range(0, bits, WORD_BITS)]
        return words[0] if bits <= WORD_BITS else f"{type_of(bits)}{{{{{', '.join(words)}}}}}"

    def condition(self, bit: Bit) -> str:
        return self._every((bit,)) if bit > ONE else str(bit)

    def cell(self, memory: Memory, address: Signal) -> tuple[str, str]:
        """Return a word of a memory, and the condition under which it exists if there is one."""
        name, index = f"s.v{memory.value.number}", self.signal(address)
        highest = sum(min(bit, ONE) << n for n, bit in enumerate(address))
        exists = f"{index} < {memory.words}"
        if memory.is_shift_register:
            index = f"({name}_head + {index}) % {ring_words(memory)}"
        return f"{name}[{index}]", exists if highest >= memory.words else ""

    # ---- Blocks ----

    def _read_in(self, block: Block, signals: Iterable[Signal]) -> None:
        for value in {self._logic.owner(bit) for signal in signals for bit in signal}:
            if value is not None and value in self._own:
                self._blocks[value] = self._blocks.get(value, block).shared_with(block)

    def _place(self, node: Value) -> None:
        block = self._blocks[node]
        block.nodes.append(node)
        if node.op not in ("select", "switch"):
            self._read_in(block, node.operands)
            return
        *rest, default = node.operands
        arms = [*(rest[1:] if node.op == "switch" else rest[1::2]), default]
        self._read_in(block, rest[:1] if node.op == "switch" else rest[::2])
        self._arms[node] = [block.inner() for _ in arms]
        for inner, arm in zip(self._arms[node], arms, strict=True):
            self._read_in(inner, [arm])

    def _arm(self, node: Value, index: int, signal: Signal, outer: Block) -> str:
        inner = self._arms[node][index]
        own = "" if inner is outer else "\n".join(self.statements(inner))
        return f"{{ {own} t{node.number} = {self.signal(signal)}; }}"

    def _select(self, node: Value, block: Block) -> Iterator[str]:
        *pairs, default = node.operands
        yield "do {"
        for index, ((condition,), arm) in enumerate(zip(pairs[::2], pairs[1::2], strict=True)):
            arm_text = self._arm(node, index, arm, block)
            yield f"if ({self.condition(condition)}) {{ {arm_text} break; }}"
        yield f"{self._arm(node, -1, default, block)} }} while (0);"

    def _switch(self, node: Value, block: Block) -> Iterator[str]:
        subject, *arms, default = node.operands
        labels: Sequence[int] = node.labels
        if is_one_hot(labels):
            labels = [label.bit_length() - 1 for label in labels]
            yield f"switch (hot_bit({self.signal(subject)})) {{"
        else:
            yield f"switch ({self.signal(subject)}) {{"
        for index, (label, arm) in enumerate(zip(labels, arms, strict=True)):
            yield f"case {literal(label)}: {self._arm(node, index, arm, block)} break;"
        yield f"default: {self._arm(node, -1, default, block)} }}"

    # ---- Expressions ----

    def _operation(self, node: Value) -> str:
        op, first = node.op, node.operands[0]
        if op == "every":
            return self._every(first)
        if op == "parity":
            return f"parity({self.signal(first)})"
        if op == "read":
            memories = self._circuit.memories
            (memory,) = (memories[value] for value in node.inputs if value in memories)
            word, exists = self.cell(memory, first)
            unknown = self.signal(self._logic.unknown.signal * node.bits)
            return f"{exists} ? {word} : {unknown}" if exists else word
        a, b = map(self.signal, node.operands)
        if helper := _HELPERS.get(op):
            return f"cut<{node.bits}>({helper}({a}, {b}))"
        return f"cut<{node.bits}>({a} {op} {b})" if op in "+-*" else f"{a} {op} {b}"

    def _source(self, bit: Bit) -> _Source:
        value = self._logic.owner(bit)
        assert value
        word, place = divmod(value.place(bit), WORD_BITS)
        name = f"t{value.number}" if value in self._own else f"s.v{value.number}"
        text = word_of(name, value.bits, word)
        is_narrow = value not in self._own and value.bits <= WORD_BITS // 2
        return _Source(f"u64({text})" if is_narrow else text, place, value.bits - word * WORD_BITS)

    def _every(self, bits: Signal) -> str:
        tests = []
        sources = {bit: self._source(bit) for bit in bits}
        for (word, size), own in itertools.groupby(
            bits, lambda b: (sources[b].word, sources[b].bits)
        ):
            places = [(sources[bit].place, ~bit & 1) for bit in own]
            mask = sum(1 << place for place, _ in places)
            wanted = sum(is_high << place for place, is_high in places)
            if size == 1:
                tests.append(word if wanted else f"({word} ^ 1)")
            else:
                masked = word if len(places) == size else f"({word} & {literal(mask)})"
                tests.append(f"({masked} == {literal(wanted)})")
        return " & ".join(tests)

    def _word(self, signal: Signal) -> str:
        places: dict[Bit, list[int]] = defaultdict(list)
        flipped = 0
        for place, bit in enumerate(signal):
            flipped |= (bit & 1) << place
            if bit > ONE:
                places[bit & ~1].append(place)
        terms, shifts = [], defaultdict[tuple[str, int, int], int](int)
        for bit, targets in places.items():
            source = self._source(bit)
            if len(targets) > _MOST_SHIFTS:
                mask = sum(1 << place for place in targets)
                terms.append(f"(-({source.word} >> {source.place} & 1) & {literal(mask)})")
                continue
            for place in targets:
                shifts[source.word, min(source.bits, WORD_BITS), place - source.place] |= 1 << place
        terms += [_shifted(*how, mask) for how, mask in shifts.items()]
        if not terms:
            return f"u64({literal(flipped)})"
        text = terms[0] if len(terms) == 1 else f"({' | '.join(terms)})"
        return f"({text} ^ {literal(flipped)})" if flipped else text


def _shifted(word: str, size: int, places: int, mask: int) -> str:
    whole = (1 << size) - 1
    whole = (whole << places if places > 0 else whole >> -places) % (1 << WORD_BITS)
    text = f"({word} {'<<' if places > 0 else '>>'} {abs(places)})" if places else word
    return text if mask == whole else f"({text} & {literal(mask)})"
