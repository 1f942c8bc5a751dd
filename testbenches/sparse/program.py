"""The C++ files of a sparse device."""

from collections.abc import Iterator, Mapping
from importlib import resources

from bittrue._templating import render
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.sparse.circuit import Circuit
from bittrue.testbenches.sparse.code import Cycle
from bittrue.testbenches.sparse.expressions import (
    GroupLogic,
    ring_words,
    stored_bytes,
    stored_type_of,
)
from bittrue.testbenches.sparse.groups import Group
from bittrue.testbenches.sparse.power_up import Variable, storage
from bittrue.testbenches.sparse.schedule import Schedule

_HEADERS = ("sparse.h", "power_up.h")
# Below this much C++, another run of the compiler costs more than it saves.
_UNIT_BYTES = 300_000


def program(
    export: Export, circuit: Circuit, schedule: Schedule, variables: Mapping[str, Variable]
) -> dict[str, str]:
    """Return the text of each file by its name."""
    cycle, words = Cycle(circuit, schedule), schedule.words
    native = resources.files(f"{__package__}.native")
    files = {name: (native / name).read_text("utf-8") for name in _HEADERS}
    members = [text for _, text in sorted(_members(circuit, schedule, cycle), key=lambda m: m[0])]
    files["state.h"] = render("testbenches.sparse/state.h.j2", words=len(words), members=members)
    units: list[dict[int, str]] = [{}]
    for number in range(len(words)):
        if sum(map(len, units[-1].values())) > _UNIT_BYTES:
            units.append({})
        units[-1][number] = cycle.function(number)
    for number, functions in enumerate(units):
        files[f"words{number}.cpp"] = render("testbenches.sparse/words.cpp.j2", functions=functions)
    pins = {name: f"v{value.number}" for name, value in circuit.inputs.items()} | cycle.outputs
    copies = {group.wakes for word in words for group in word}
    stored = GroupLogic(circuit, Group(), ())
    files["device.cpp"] = render(
        "testbenches.sparse/device.cpp.j2",
        clocked=list(range(len(schedule.clocked))),
        combinational=list(range(len(schedule.clocked), len(words))),
        storage=storage(circuit, variables),
        loaded={f"v{v.number}": at for v, at in circuit.loaded.items() if v in circuit.live},
        pins=[pins[pin.name] for pin in export.signals],
        first_dirty=[sum(1 << n for n, g in enumerate(word) if g not in copies) for word in words],
        stopped=f"v{circuit.stopped.number}",
        reports=[(file, stored.signal(signal)) for file, signal in circuit.reports],
    )
    return files


def _members(circuit: Circuit, schedule: Schedule, cycle: Cycle) -> Iterator[tuple[int, str]]:
    """Yield each declaration with its size, so that what is small can lie close together."""
    values = {circuit.logic.unknown, *circuit.inputs.values(), *cycle.readers}
    values |= {value for value in circuit.live if not value.op}
    values |= {value for word in schedule.words for group in word for value in group.written}
    for value in sorted(values, key=lambda value: value.number):
        name = f"v{value.number}"
        if not (memory := circuit.memories.get(value)):
            yield stored_bytes(value.bits), f"{stored_type_of(value.bits)} {name}"
            continue
        words = ring_words(memory) if memory.is_shift_register else memory.words
        yield stored_bytes(memory.bits) * words, f"{stored_type_of(memory.bits)} {name}[{words}]"
        if memory.is_shift_register:
            yield 4, f"u32 {name}_head"
    for name, signal in circuit.outputs.items():
        yield stored_bytes(len(signal)), f"{stored_type_of(len(signal))} {cycle.outputs[name]}"
