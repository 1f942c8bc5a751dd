"""Turns a call's arguments into bytes and addresses: all that a host must do to make the call."""

import copy
import math
import random
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from bittrue.errors import InputError
from bittrue.golden import fixed
from bittrue.testbenches.calls.c_values import element_for, in_parts
from bittrue.testbenches.calls.differences import ulps_text
from bittrue.testbenches.calls.placement import place, place_after
from bittrue.testbenches.calls.sharing import join, share_addresses
from bittrue.testbenches.calls.steps import Step
from bittrue.testbenches.calls.workspace import LARGE_BYTES, Workspace
from bittrue.testbenches.design.elements import (
    Data,
    Element,
    as_data,
    element_of,
    parse_element,
)
from bittrue.testbenches.design.export import Argument, Binding, Export
from bittrue.testbenches.design.packed import Packed
from bittrue.testbenches.design.records import changed
from bittrue.testbenches.design.wholes import Whole
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.transfers import MAX_ARGUMENT_BYTES, Buffer, Input, Output, Plan
from bittrue.vectors.case import Call
from bittrue.vectors.stream import SIDE_CHANNELS, Stream, data_of

_ROUGH = "Some floating-point stand-ins are approximate. To allow for that, state tolerance=."


def as_arguments(export: Export, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a call's values as arrays of numbers or as `Stream`s of them, by argument name."""
    arguments: dict[str, Any] = {}
    for name, value in export.by_name(values).items():
        if type(value) is np.ndarray and value.dtype.kind in "biufc":
            arguments[name] = value
            continue
        argument = export.carriers(name)[0]
        try:
            if isinstance(value, Stream):
                arguments[name] = _as_stream(argument, value)
                continue
            arguments[name] = data = as_data(value)
            is_list = isinstance(value, (list, tuple))
            if is_list and _is_untyped(argument) and _is_pointer(export, argument, data):
                raise InputError(
                    "its C type is unknown. Pass a NumPy array of that type, not a list"
                )
        except InputError as error:
            raise InputError(f"argument `{name}`: {error}") from None
    return arguments


def _is_untyped(argument: Argument) -> bool:
    is_opaque = argument.declared is None or argument.declared.is_opaque
    return is_opaque and not parse_element(argument.c_type or "")


def _as_stream(argument: Argument, given: Stream) -> Stream:
    if not any(way and way.kind == "stream" for way in (argument.way_in, argument.way_out)):
        raise InputError("it is not a stream, so it takes no Stream")
    data = as_data(given.data)
    if not data.ndim:
        raise InputError("a Stream's data has one entry a beat, and is not a scalar")
    sides = {}
    for channel in (name for name in SIDE_CHANNELS if getattr(given, name) is not None):
        sides[channel] = np.asarray(as_data(getattr(given, channel)))
        if sides[channel].shape != data.shape[:1]:
            raise InputError(
                f"its Stream has {len(data)} beats, but `{channel}` has the shape "
                f"{sides[channel].shape}"
            )
    return Stream(data, **sides)


def overlapping_calls(export: Export, calls: Iterable[Mapping[str, Any]]) -> list[Call]:
    """Return calls of which each starts as soon as the device is ready for it."""
    if isinstance(calls, Mapping) or not isinstance(calls, Iterable):
        raise InputError(f"calls are a list of dicts of arguments, not a {type(calls).__name__}")
    made = []
    for number, values in enumerate(calls, 1):
        if not isinstance(values, Mapping):
            raise InputError(f"call {number} is a {type(values).__name__}, not a dict of arguments")
        # A generator may fill one array again and again.
        own = values if isinstance(calls, Sequence) else copy.deepcopy(dict(values))
        made.append(Call(as_arguments(export, own), gap_cycles=0))
    return made


def as_call(export: Export, call: Call) -> Call:
    """Return a call with arrays for all its values. A case file may hold plain numbers."""
    expected = call.expected and export.by_name(call.expected)
    if expected:
        given = {name: value for name, value in expected.items() if value is not None}
        expected = {**expected, **as_arguments(export, given)}
    return replace(call, arguments=as_arguments(export, call.arguments), expected=expected)


def call_random(seed: int, index: int) -> random.Random:
    """Return the randomness of one call, which does not depend on the calls before it."""
    return random.Random(f"{seed}/{index}")


def is_sampled(export: Export, call: Call) -> bool:
    """Whether a call gives arrays to a device that takes one sample a clock."""
    if export.sampling is None:
        return False
    split = in_parts(export, call)
    for name, data in split.call.arguments.items():
        argument = export.argument(name)
        lanes = argument.declared.count if argument.declared and name not in split.raw else 1
        is_many = np.size(data) > lanes if lanes > 1 else np.ndim(data)
        if argument.way_in and argument.way_in.kind == "pin" and is_many:
            return True
    return False


def make_plan(
    ports: Ports, call: Call, scatter: bool, rng: random.Random, overlapped: Plan | None = None
) -> Plan:
    """Plan a call whose arguments came from `as_arguments`.

    An output that is expected but was not passed takes its shape from the expected value. If it
    is memory, it starts as noise, so that a value which is never written cannot be right.
    `overlapped` is the call before, if that may still be running.
    """
    plan, _ = unplaced_plan(ports, call, rng.randbytes(8))
    plan.is_shuffled = scatter
    place_buffers(ports, plan, rng, overlapped)
    return plan


def unplaced_plan(
    ports: Ports, call: Call, noise_seed: bytes, room: Workspace | None = None
) -> tuple[Plan, list[Step]]:
    """Return a plan that lacks only its addresses, and the steps that gave its inputs."""
    export = ports.export
    split = in_parts(export, call)
    call, wholes = split.call, split.wholes or {}
    owners_of = {part.argument: whole for whole in wholes for part in whole.parts}
    both = (call.arguments, call.expected or {})
    arguments, expected = ({k: data_of(v) for k, v in values.items()} for values in both)
    blanks = {
        name: blank(data)
        for name, data in expected.items()
        if name not in arguments and data is not None
        if data.ndim or not export.argument(name).way_in
    }
    for name, to in _same_buffer(ports).items():
        if name not in arguments and to in arguments:
            blanks.setdefault(name, blank(arguments[to]))
    given = {**arguments, **blanks}
    if missing := [a.name for a in export.arguments if a.way_in and a.name not in given]:
        missing = list({owners_of[n].name if n in owners_of else n: 0 for n in missing})
        raise InputError(
            f"{export.top} needs a value for {', '.join(f'`{name}`' for name in missing)}. "
            "An array that the device fills is passed too, as in C."
        )
    planner = _Planner(ports, set(blanks), split.raw, noise_seed, room)
    plan = planner.plan
    plan.call, plan.wholes = call, wholes
    outputs = []
    try:
        for argument in export.arguments:
            name = argument.name
            passed, due = (_stream_of(values.get(name)) for values in both)
            if due is not None and not argument.way_in:
                given[name] = blank(due.data)  # It has the beats to wait for.
            is_in_words = any(s is not None and s.data.ndim == 1 for s in (passed, due))
            if output := planner.add_input(argument, given.get(name), passed, is_in_words):
                is_expected = None if call.expected is None else expected.get(name) is not None
                stream = due if is_expected or argument.way_in else passed
                if stream is not None or is_expected is not None:
                    output = changed(output, stream=stream, is_expected=is_expected)
                if name in owners_of:
                    output = _as_part(output, owners_of[name], wholes, name in arguments)
                outputs.append(output)
        for output in outputs:
            argument = output.argument
            ports.giving(output).add_output(plan, output)
        for name, output in plan.outputs.items() if planner.has_remarks else ():
            argument = output.argument
            plan.outputs[name] = planner.with_remarks(output)
    except InputError as error:
        whole = owners_of.get(argument.name)
        raise InputError(f"argument `{(whole or argument).name}`: {error}") from None
    return plan, planner.steps


def place_buffers(ports: Ports, plan: Plan, rng: random.Random, overlapped: Plan | None) -> None:
    """Give each buffer an address, and pass that to the device."""
    export, options, buffers = ports.export, ports.options, plan.buffers
    owners = join(buffers, _same_buffer(ports)) if options.same_buffer else buffers
    if not owners:
        return
    if not overlapped or not place_after(overlapped.buffers, owners, plan.is_shuffled, rng):
        place(owners, plan.is_shuffled, rng)
        plan.reuses_addresses = True
    for buffer in buffers:
        buffer.address = (buffer.inside or buffer).address
        argument = export.argument(buffer.name)
        if (way := argument.way_in) and way.bits:
            address = buffer.start.to_bytes((way.bits + 7) // 8, "little")
            rows = np.ndarray((1, len(address)), np.uint8, address)
            ports.carrying(way).add_input(plan, Input(argument, way, rows))
    if options.addresses:
        blanks = {name for name, output in plan.outputs.items() if output.starts_as_noise}
        share_addresses(buffers, export.by_name(options.addresses), blanks)
    for buffer in buffers:
        output = changed(plan.outputs[buffer.name], address=buffer.address)
        plan.outputs[buffer.name] = _shared(output, buffer, buffers) if buffer.inside else output


def _same_buffer(ports: Ports) -> dict[str, str]:
    stated = ports.export.by_name(ports.options.same_buffer)
    return {name: ports.export.argument(to).name for name, to in stated.items()}


def _as_part(
    output: Output, whole: Whole, values: Mapping[Whole, Data | None], is_passed: bool
) -> Output:
    """As in C, a value of an array that the device never writes stays as it was passed."""
    if is_passed and output.before is None and output.like is not None and not output.word_shape:
        output = replace(output, before=output.element.encode(output.like, output.size_bytes))
    value = values[whole]
    is_plain = value is not None and not whole.c_type.fields
    return replace(output, whole=whole, whole_shape=value.shape if is_plain else None)  # type: ignore[union-attr]


def _shared(output: Output, buffer: Buffer, buffers: Sequence[Buffer]) -> Output:
    others = (other for other in buffers if other.inside is buffer.inside and other is not buffer)
    spans = {other.name: (other.start - buffer.start, other.end - buffer.start) for other in others}
    before = buffer.content.reshape(-1, output.size_bytes).copy()
    return replace(output, before=before, shared_bytes=spans)


class _Planner:
    def __init__(
        self,
        ports: Ports,
        blanks: set[str],
        raw: Set[str],
        noise_seed: bytes,
        room: Workspace | None,
    ) -> None:
        self.plan = Plan(noise_seed=noise_seed)
        self.steps: list[Step] = []
        self._ports, self._export, self._room = ports, ports.export, room
        self._blanks, self._raw = blanks, raw
        self._addresses = ports.export.by_name(ports.options.addresses)
        self._notes = list(ports.export.notes)

    @property
    def has_remarks(self) -> bool:
        has_floats = self._export.stand_ins or self._ports.options.tolerance
        return bool(self._notes or self.plan.hints or has_floats)

    def with_remarks(self, output: Output) -> Output:
        notes = [*output.notes, *self._notes]
        ulps = self._export.by_carrier(self._ports.options.tolerance).get(output.argument.name, 0)
        element = output.element
        is_word = element.layout is None and not element.format and element.bits in (32, 64)
        output = replace(output, may_hold_floats=is_word and bool(self._export.stand_ins))
        has_floats = any(part.layout is not None for _, part in element.numbers())
        if ulps and not has_floats and not output.may_hold_floats:
            raise InputError(f"a tolerance is for floating point, and not {output.element.name}")
        if ulps:
            notes.append(f"`{output.label}` may differ from the model by {ulps_text(ulps)}")
        hints = [*self.plan.hints, *[_ROUGH] * bool(self._export.notes and not ulps)]
        return replace(output, notes=tuple(notes), hints=tuple(hints), tolerance_ulps=ulps)

    def add_input(
        self, argument: Argument, data: Data | None, stream: Stream | None, is_in_words: bool
    ) -> Output | None:
        """Add what goes in, and return what comes out. With `is_in_words`, a value is a beat."""
        way = argument.way_in or argument.way_out
        assert way is not None
        if data is not None and _is_pointer(self._export, argument, data):
            return self._add_buffer(argument, way, data)
        if argument.name in self._addresses:
            raise InputError("it is not a pointer, so it takes no address")
        element, size_bytes = self._word_type(argument, way, data, is_in_words)
        rows = None
        if data is not None and argument.way_in:
            step = self._add_step(argument, way, element, data, size_bytes)
            rows = step.encode(self.plan, data)
            self._ports.carrying(way).add_input(
                self.plan, Input(argument, way, rows, step.word_shape, stream)
            )
        if argument.way_out is None:
            return None
        is_noise = rows is not None and argument.name in self._blanks
        return Output(
            argument, argument.way_out, element, size_bytes, data, rows, starts_as_noise=is_noise
        )

    def _add_step(
        self,
        argument: Argument,
        way: Binding,
        element: Element,
        data: Data,
        size_bytes: int,
        buffer: Buffer | None = None,
    ) -> Step:
        shape, is_blank = element.word_shape(data.shape), argument.name in self._blanks
        self.plan.size_bytes += math.prod(shape) * size_bytes
        self._remark_on(argument, data)
        if self.plan.size_bytes > MAX_ARGUMENT_BYTES:
            raise InputError(f"the call's arguments exceed {MAX_ARGUMENT_BYTES >> 30} GiB")
        self.steps.append(Step(argument, way, element, size_bytes, shape, is_blank, buffer))
        return self.steps[-1]

    def _remark_on(self, argument: Argument, data: Data) -> None:
        name, declared = argument.name, argument.declared
        if name in self._raw and declared and declared.scalar and declared.scalar.is_real:
            self._notes.append(
                f"`{name}` holds {declared.name}, but was given integers, which were taken as its "
                "raw bits. Give floats for real values"
            )
        elif argument.shape and data.ndim and data.size < math.prod(argument.shape):
            extents = "".join(f"[{extent}]" for extent in argument.shape)
            self.plan.hints.append(
                f"`{name}` has {data.size} values, but is declared as {extents}."
            )

    def _add_buffer(self, argument: Argument, way: Binding, data: Data) -> Output:
        if data.ndim == 0 and not np.asarray(data).dtype.names:
            raise InputError("it is a pointer, so it needs an array")
        declared = element_for(argument, data, argument.name in self._raw, True, is_memory=True)
        element = declared or element_of(np.asarray(data).dtype)
        word = None if declared else parse_element(argument.c_type or "")
        if word and word.bits + 7 < 8 * word.storage_bytes:
            self.plan.hints.append(
                f"In memory each {word.name} of `{argument.name}` takes {word.storage_bytes} "
                "bytes. Pass one row for each, and it is padded."
            )
        ports = [p for p in self._export.having("m_axi") if argument.memory_port in (None, p.name)]
        widths = [bits for port in ports for bits in port.address_widths]
        buffer = Buffer(
            name=argument.name,
            content=np.zeros(0, np.uint8),
            port=argument.memory_port,
            bus_bytes=max(port.data.bytes for port in ports),
            address_bits=min(64, way.bits or 64, *widths),
            address=self._addresses.get(argument.name, 0 if way.kind == "base_zero" else None),
        )
        size_bytes = element.storage_bytes
        step = self._add_step(argument, way, element, data, size_bytes, buffer)
        buffer, before = step.fill_buffer(self.plan, data, self._room)
        self.plan.buffers.append(buffer)
        how = {"is_stored": True, "starts_as_noise": step.is_blank, **before}
        return Output(argument, None, element, size_bytes, data, **how)

    def _word_type(
        self, argument: Argument, way: Binding, data: Data | None, is_in_words: bool
    ) -> tuple[Element, int]:
        """Return the type of a value that crosses `way`, and the bytes that it takes there."""
        kind = self._ports.carrying(way)
        word_bytes, packs = kind.slot_bytes(way), kind.packs(way) and not is_in_words
        element = element_for(argument, data, argument.name in self._raw, packs)
        if isinstance(element, Packed):
            return element, word_bytes
        dtype = data.dtype if isinstance(data, np.ndarray) else np.dtype(np.uint64)
        if element is None and dtype.kind not in "biuO":
            element = element_of(dtype)
            if element.bits != way.bits and not (packs and way.bits % element.bits == 0):
                raise InputError(
                    f"{dtype} does not fill its {way.bits} bits, and the export does not give "
                    f"its C type. State it, as in types={{'{argument.name}': 'float'}} or "
                    "'ap_fixed<16,6>'"
                )
        elif element is None and packs and data is not None and dtype.kind != "O":
            element = element_of(dtype) if word_bytes % dtype.itemsize == 0 else None
        if element is None:
            element = Element(f"{way.bits} bits", way.bits, dtype.kind == "i", either_sign=True)
        if element.bits > way.bits:
            if element.format or element.layout is not None:
                raise InputError(f"{element.name} is wider than its {way.bits} bits in the RTL")
            element = Element(f"{way.bits} bits", way.bits, element.signed and way.bits > 1)
        packed = packs and word_bytes % element.storage_bytes == 0
        return element, element.storage_bytes if packed else word_bytes


def _stream_of(value: Any) -> Stream | None:
    return value if isinstance(value, Stream) else None


def blank(like: Data) -> Data:
    if isinstance(like, fixed.Array):
        return like.format.from_raw(np.zeros(like.shape, np.int64))
    if like.nbytes < LARGE_BYTES:
        return np.zeros(like.shape, like.dtype)
    return np.broadcast_to(np.zeros((), like.dtype), like.shape)  # It takes no memory.


def _is_pointer(export: Export, argument: Argument, data: Data) -> bool:
    known = export.is_pointer(argument)
    return data.ndim > 0 if known is None else known
