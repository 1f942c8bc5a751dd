"""The order of the groups within one cycle: the clocked ones, and then the combinational ones.

A register is written in place, so its group comes after all the clocked groups that read it. Where
those form a ring, one writes to shadow registers, and a group at the end copies them.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bittrue.testbenches.sparse.circuit import Circuit, Register, WritePort
from bittrue.testbenches.sparse.groups import Group, grouped
from bittrue.testbenches.sparse.logic import ONE, Logic, Signal, Value, number_of

#: A word has one dirty bit for each group, and is one function.
_WORD_GROUPS, _WORD_SIZE = 64, 1000


@dataclass(frozen=True)
class Schedule:
    clocked: Sequence[Sequence[Group]]
    combinational: Sequence[Sequence[Group]]

    @property
    def words(self) -> list[Sequence[Group]]:
        return [*self.clocked, *self.combinational]


def scheduled(circuit: Circuit) -> Schedule:
    clocked, combinational = grouped(circuit)
    order, deferred = _readers_first(clocked)
    copies = [_defer(circuit.logic, group) for group in deferred]
    return Schedule(list(_in_words([*order, *copies])), list(_in_words(combinational)))


def _readers_first(clocked: Sequence[Group]) -> tuple[list[Group], list[Group]]:
    """Return an order, and the groups that come before one of their readers in it."""
    writers = {value: group for group in clocked for value in group.written}
    reads = {
        group: [w for w in dict.fromkeys(map(writers.get, group.inputs)) if w and w is not group]
        for group in clocked
    }
    waiting = dict.fromkeys(clocked, 0)
    for group in clocked:
        for writer in reads[group]:
            waiting[writer] += 1
    on_rings = _on_rings(reads)
    # Shadowing is cheapest for a group with few registers, and helps most if many rings cross it.
    choices = [
        (len(group.written) / (waiting[group] * len(reads[group])), number)
        for number, group in enumerate(clocked)
        if group in on_rings
    ]
    heapq.heapify(choices)
    ready = [group for group in reversed(clocked) if not waiting[group]]
    order, deferred = dict[Group, None](), []
    while len(order) < len(clocked):
        if ready:
            group = ready.pop()
        elif (group := clocked[heapq.heappop(choices)[1]]) not in order:
            deferred.append(group)
        if group not in order:
            order[group] = None
            for writer in reads[group]:
                waiting[writer] -= 1
                if not waiting[writer]:
                    ready.append(writer)
    return list(order), deferred


def _on_rings(reads: dict[Group, list[Group]]) -> set[Group]:
    """Return the groups that lie on a ring of reads, or on a path between two rings."""
    left = set(reads)
    while True:
        read = {writer for group in left for writer in reads[group]}
        kept = {group for group in left & read if not left.isdisjoint(reads[group])}
        if kept == left:
            return left
        left = kept


def _defer(logic: Logic, group: Group) -> Group:
    """Make the group write shadows, and return the group that writes what it did."""
    shadows: list[Register] = []

    def shadow(signal: Signal) -> Signal:
        if number_of(signal) is not None:
            return signal
        value: Value = logic.stored(len(signal))
        shadows.append(Register(value, group.enable, signal))
        return value.signal

    copy = Group(registers=[replace(r, enable=ONE, data=shadow(r.data)) for r in group.registers])
    if memory := group.memory:
        ports = [
            WritePort(shadow((port.enable,))[0], *map(shadow, (port.address, port.data, port.mask)))
            for port in memory.ports
        ]
        copy.memory = replace(memory, ports=ports)
    group.registers, group.memory, group.wakes = shadows, None, copy
    return copy


def _in_words(groups: Sequence[Group]) -> Iterator[list[Group]]:
    word, size = list[Group](), 0
    for group in groups:
        if word and (len(word) == _WORD_GROUPS or size + group.size > _WORD_SIZE):
            yield word
            word, size = [], 0
        word.append(group)
        size += group.size
    if word:
        yield word
