"""From a case's calls to what a host does for each, and the bytes that it needs."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from bittrue.errors import InputError
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.calls.compare import compare
from bittrue.testbenches.calls.plan import call_random, make_plan
from bittrue.testbenches.design.elements import Bytes, Data, Element
from bittrue.testbenches.design.export import Binding
from bittrue.testbenches.ports.axi_lite import AxiLite
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.transfers import Buffer, Output, Plan
from bittrue.testbenches.run.runner import file_stem
from bittrue.testbenches.sim.control.register_map import AUTO_RESTART, CONTROL, START
from bittrue.vectors.board import memory_files
from bittrue.vectors.case import Call
from bittrue.vectors.manifest import ALIGNMENT_BYTES, HostCall, Item, Kind, Span


def plan_of(bench: BenchDefinition, call: Call) -> Plan:
    """A host sees only ports, so the plan's own `call` and its outputs are in their terms."""
    plan = make_plan(Ports(bench.design, bench.options), call, False, call_random(0, 0))
    plan.outputs = {name: replace(output, whole=None) for name, output in plan.outputs.items()}
    return plan


@dataclass
class Vectors:
    """The raw files of a set. Equal vectors are stored once."""

    files: dict[str, bytes] = field(default_factory=dict)
    _names: dict[tuple[bytes, int], str] = field(default_factory=dict)

    def add(self, stem: str, content: Bytes, word_bytes: int) -> str:
        key = content.tobytes(), word_bytes
        if key not in self._names:
            self._names[key] = f"data/{stem}.bin"
            self.files |= memory_files(f"data/{stem}", *key)
        return self._names[key]


def host_call(
    ports: Ports, plan: Plan, vectors: Vectors, name: str, case: str, index: int
) -> HostCall:
    items = []
    for given in (each for kind in ports for each in kind.board_inputs(plan)):
        port, size = given.port, given.word_bytes
        path = vectors.add(file_stem(name, port), given.content, size)
        items.append(
            Item(port, given.kind, given.content.size, size, "ff" * size, path, None, None, port)
        )
    buffers = {buffer.name: buffer for buffer in plan.buffers}
    for argument, output in plan.outputs.items():
        kind = ports.giving(output).bindings[output.way.kind if output.way else "base_zero"]
        if item := _output_item(output, kind, plan.call, vectors, file_stem(name, argument)):
            items.append(_placed(item, buffers.get(argument)))
    # Only the host knows where its buffers lie.
    addresses = {(i.port, i.offset + 4 * word) for i in items for word in range(i.address_words)}
    writes = [
        (bundle, offset, value)
        for bundle, words in ports[AxiLite].inputs(plan).items()
        for offset, value in words.items()
        if (bundle, offset) not in addresses
    ]
    if ports.options.auto_restart and ports.export.control_bits:
        writes.append((str(ports.export.control_interface), CONTROL, AUTO_RESTART | START))
    return HostCall(name, case, index, writes, items)


def is_checked(output: Output, call: Call) -> bool:
    """Whether an output has a right value: the model's, or for an array the one that it had."""
    if output.argument.name in (expected := call.expected or {}):
        return expected[output.argument.name] is not None
    return output.before is not None and output.is_stored


def excused_spans(output: Output, call: Call) -> list[Span]:
    """Return the whole elements of an unnamed array that lie under a pointer the model names."""
    expected = call.expected or {}
    return [] if output.argument.name in expected else output.spans_under(expected)


def _placed(item: Item, buffer: Buffer | None) -> Item:
    if buffer is None or buffer.inside is None:
        return item
    # Counting from an aligned address keeps each pointer aligned to its own bus.
    origin = buffer.inside.start - buffer.inside.start % ALIGNMENT_BYTES
    return replace(item, shared=buffer.inside.name, shared_offset=buffer.start - origin)


def _output_item(
    output: Output, kind: Kind, call: Call, vectors: Vectors, stem: str
) -> Item | None:
    name, expected = output.argument.name, call.expected or {}
    is_memory = kind in ("buffer", "ram")
    way = output.way or output.argument.way_in
    assert isinstance(way, Binding)
    wanted = None
    if expected.get(name) is not None:
        wanted = _encoded(output, expected[name])
    elif is_checked(output, call):
        wanted = output.before  # It must come back unchanged.
    if wanted is None and not is_memory and not output.frame:
        return None
    # In shared memory, the complement of one pointer's output would replace another's input.
    is_given = name in call.arguments or bool(output.shared_bytes)
    given = output.before if (is_memory or way.valid) and is_given else None
    size = 0 if output.word_shape is None else math.prod(output.word_shape) * output.size_bytes
    is_pointer_register = output.way is None and way.kind == "register"
    return Item(
        name=name,
        kind=kind,
        size_bytes=size if wanted is None else wanted.size,
        element_bytes=output.size_bytes,
        mask=_mask(output.element, output.size_bytes),
        input=None if given is None else vectors.add(stem, given, output.size_bytes),
        expected=None
        if wanted is None
        else vectors.add(f"{stem}.expected", wanted, output.size_bytes),
        output=f"{stem}.bin",
        port=way.where,
        offset=way.offset,
        address_words=len(way.word_offsets) if is_pointer_register else 0,
        valid_offset=(output.way and way.valid) or 0,
        excused=excused_spans(output, call),
        floats=() if wanted is None else _floats_with_nan(output, wanted),
    )


def _encoded(output: Output, values: Data) -> Bytes:
    """Return expected values as bytes. Rounding them would weaken the board's check."""
    name = output.argument.name
    try:
        rows = output.element.encode(values, output.size_bytes)
    except InputError as error:
        raise InputError(f"the model's `{name}` cannot be what the device gives: {error}") from None
    if output.like is not None and output.like.size != values.size:
        raise InputError(f"the model's `{name}` has {values.size} values, not {output.like.size}")
    exactly = replace(output, tolerance_ulps=0)
    if lost := compare({name: exactly}, {name: output.decode(rows)}, {name: values}).mismatches:
        raise InputError(f"the model's values are not exact in {output.element.name}: {lost[0]}")
    return rows


def _floats_with_nan(output: Output, wanted: Bytes) -> list[Span]:
    rows = wanted.reshape(-1, output.size_bytes)
    floats = (
        (start // 8, (start + part.bits) // 8)
        for start, part in output.element.numbers()
        if part.layout is not None and part.bits <= 64 and start % 8 == 0
    )
    return [
        (start, end)
        for start, end in floats
        if np.isnan(rows[:, start:end].copy().view(f"<f{end - start}")).any()
    ]


def _mask(element: Element, size_bytes: int) -> str:
    """A struct's padding and a number's spare bits mean nothing. Any byte but 0 and 1 is a wrong
    bool, if that has a byte to itself.
    """
    mask = 0xFF if element.name == "bool" else 0
    for start, part in element.numbers():
        mask |= (1 << part.bits) - 1 << start
    return mask.to_bytes(size_bytes, "little").hex()
