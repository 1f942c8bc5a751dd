"""The C++ of one cycle: each group stores its results, and marks the readers of what changed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bittrue.testbenches.sparse.circuit import Circuit, Memory, WritePort
from bittrue.testbenches.sparse.expressions import (
    GroupLogic,
    literal,
    ring_words,
    type_of,
    word_of,
    words_in,
)
from bittrue.testbenches.sparse.groups import Group
from bittrue.testbenches.sparse.logic import ONE, WORD_BITS, Value
from bittrue.testbenches.sparse.schedule import Schedule

#: Dirty bits, by their word.
_Marks = dict[int, int]

# The dirty bits of this many groups are tested together, before each is tested alone.
_SPAN = 8
# Up to this many dirty words are updated without first branching on whether the value changed.
_MOST_PLAIN_MARKS = 3
# A state machine's readers each look at one bit. A table finds them from the few bits that change.
_LEAST_TABLE_BITS = 6


class Cycle:
    def __init__(self, circuit: Circuit, schedule: Schedule) -> None:
        self._circuit, self._words = circuit, schedule.words
        self._pins = set(circuit.inputs.values())
        self._places = {
            group: {number: 1 << bit}
            for number, word in enumerate(self._words)
            for bit, group in enumerate(word)
        }
        #: By value, and then by the mask of the bits that they read.
        self.readers: dict[Value, dict[int, _Marks]] = defaultdict(lambda: defaultdict(dict))
        for group, place in self._places.items():
            for value, mask in group.inputs.items():
                _add(self.readers[value][mask], place)
        self._stored = set(self.readers)
        self._copies = {group.wakes for group in self._places}
        #: Of each output pin, its member of the state.
        self.outputs = {name: f"out{number}" for number, name in enumerate(circuit.outputs)}

    def function(self, number: int) -> str:
        """Return the body that evaluates the dirty groups of one word."""
        word, lines, dirty = self._words[number], [], f"s.dirty[{number}]"
        for first in range(0, len(word), _SPAN):
            lines.append(f"if ({dirty} & {literal((1 << _SPAN) - 1 << first)}) {{")
            for bit, group in enumerate(word[first : first + _SPAN], first):
                lines.append(f"if ({dirty} & {literal(1 << bit)}) {{")
                if self._pins.isdisjoint(group.inputs):
                    lines.append(f"{dirty} &= ~{literal(1 << bit)};")
                lines += [*self._group(group), "}"]
            lines.append("}")
        return "\n".join(lines)

    def _group(self, group: Group) -> Iterator[str]:
        logic = GroupLogic(self._circuit, group, self._stored)
        yield from logic.statements(logic.always)
        for node in (node for node in group.nodes if node in self._stored):
            yield from self._store(node, f"t{node.number}")
        yield "{" if group.enable == ONE else f"if ({logic.condition(group.enable)}) {{"
        yield from logic.statements(logic.if_enabled)
        for name, signal in group.pins.items():
            yield f"s.{self.outputs[name]} = {logic.signal(signal)};"
        # All are computed before any is written, since they may read each other.
        for number, register in enumerate(group.registers):
            yield f"const {type_of(register.value.bits)} r{number} = {logic.signal(register.data)};"
        for number, register in enumerate(group.registers):
            yield from self._store(register.value, f"r{number}")
        if group.memory:
            yield from self._write(group.memory, logic)
        if group.wakes:
            yield from _marked(self._places[group.wakes])
        # A shift register moves even if its inputs stay the same, so its group stays dirty.
        memory = (group.wakes or group).memory
        if memory and memory.is_shift_register and group not in self._copies:
            yield from _marked(self._places[group])
        yield "}"

    def _write(self, memory: Memory, logic: GroupLogic) -> Iterator[str]:
        name, kind = f"s.v{memory.value.number}", type_of(memory.bits)
        for number, port in enumerate(memory.ports):
            yield f"const {kind} r{number} = {logic.signal(port.data)};"
        if memory.is_shift_register:
            yield f"{name}[--{name}_head % {ring_words(memory)}] = r0;"
        else:
            for number, port in enumerate(memory.ports):
                yield _port_write(memory, port, f"r{number}", logic)
        for marks in self.readers.get(memory.value, {}).values():
            yield from _marked(marks)

    def _store(self, value: Value, result: str) -> Iterator[str]:
        name = f"s.v{value.number}"
        for word in range(words_in(value.bits)):
            readers: dict[int, _Marks] = defaultdict(dict)
            for mask, marks in self.readers.get(value, {}).items():
                if own := (mask >> word * WORD_BITS) % (1 << WORD_BITS):
                    _add(readers[own], marks)
            old, new = (word_of(each, value.bits, word) for each in (name, result))
            if not readers:
                yield f"{old} = {new};"
                continue
            yield f"{{ const u64 changed = {old} ^ {new}; {old} = {new};"
            yield from _marked_if_changed(readers, min(value.bits - word * WORD_BITS, WORD_BITS))
            yield "}"


def _port_write(memory: Memory, port: WritePort, data: str, logic: GroupLogic) -> str:
    word, exists = logic.cell(memory, port.address)
    if port.mask:
        data = f"merged<{type_of(memory.bits)}>({word}, {data}, {logic.signal(port.mask)})"
    conditions = " && ".join(filter(None, (f"({logic.condition(port.enable)})", exists)))
    return f"if ({conditions}) {word} = {data};"


def _add(marks: _Marks, more: Mapping[int, int]) -> None:
    for word, bits in more.items():
        marks[word] = marks.get(word, 0) | bits


def _marked(marks: _Marks, if_ones: str = "") -> Iterator[str]:
    for word, bits in sorted(marks.items()):
        yield f"s.dirty[{word}] |= {literal(bits)}{if_ones and f' & {if_ones}'};"


def _marked_if_changed(readers: Mapping[int, _Marks], bits: int) -> Iterator[str]:
    singles = {mask: marks for mask, marks in readers.items() if mask.bit_count() == 1}
    if len(singles) >= _LEAST_TABLE_BITS:
        yield from _looked_up(singles)
        readers = {mask: marks for mask, marks in readers.items() if mask not in singles}
    is_plain = sum(map(len, readers.values())) <= _MOST_PLAIN_MARKS
    yield "{" if is_plain else "if (changed) {"
    for mask, marks in readers.items():
        if mask.bit_count() < bits:
            yield from _marked(marks, f"ones_if(changed & {literal(mask)})")
        else:
            condition = "-changed" if bits == 1 else "ones_if(changed)"
            yield from _marked(marks, condition if is_plain else "")
    yield "}"


def _looked_up(readers: Mapping[int, _Marks]) -> Iterator[str]:
    words: Sequence[int] = sorted({word for marks in readers.values() for word in marks})
    rows = (readers.get(1 << bit, {}) for bit in range(max(readers).bit_length()))
    table = ", ".join(hex(marks.get(word, 0)) for marks in rows for word in words)
    yield f"static const u64 readers[][{len(words)}] = {{{table}}};"
    yield f"for (u64 left = changed & {literal(sum(readers))}; left; left &= left - 1) {{"
    for column, word in enumerate(words):
        yield f"s.dirty[{word}] |= readers[__builtin_ctzll(left)][{column}];"
    yield "}"
