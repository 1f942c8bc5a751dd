"""Replays the vendor's co-simulation: its inputs go in, and its RTL's outputs are expected."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.design.export import RETURN, Argument, Export
from bittrue.testbenches.readers.gather import gather
from bittrue.testbenches.readers.reader import read_export
from bittrue.testbenches.readers.vitis.recording import Recording, Words, read_recording
from bittrue.testbenches.run.regression import Settings, bench_report, case_seed
from bittrue.testbenches.run.report import BenchReport
from bittrue.testbenches.run.runner import Outcome, Runner, file_stem
from bittrue.vectors.case import Call
from bittrue.vectors.stream import SIDE_CHANNELS, Stream
from bittrue.vectors.timing import IDEAL


class RecordedBench(BenchDefinition):
    """A recording holds the words of each port, so this design has no C types and no wholes."""

    def __init__(self, export: Any) -> None:
        super().__init__(export, dict, verbatim_streams=True)
        self.name = self.design.top
        self.options = self.options.for_unknown_work(self.design.estimate)
        self.origin = replace(self.origin, command_name=str(export))

    @cached_property
    def design(self) -> Export:
        export = read_export(self.export, self.options)
        arguments = tuple(_untyped(export, argument) for argument in export.arguments)
        return replace(export, arguments=arguments, wholes=())


def replay_recording(bench: RecordedBench, settings: Settings, command: str) -> BenchReport:
    export = bench.design
    recording = read_recording(gather(bench.export).home, export.origin)
    ports = _Ports(export, recording)
    calls = tuple(ports.call(index) for index in range(recording.calls))
    name, timing = "recorded", settings.timing or IDEAL
    case = bench.case_of(f"{name}/{timing.name}", calls, timing, case_seed(settings.seed, name))
    with Runner(bench, settings.backend, traces=settings.waves is not None) as runner:
        outcome = runner.run(case, settings.waves_for(file_stem(bench.name, name)))
        if outcome.failure:
            outcome = runner.investigate(outcome, settings.out / file_stem(bench.name), command)
    report = outcome.report()
    notes = (*report.notes, *ports.notes, *_latencies(outcome, recording.latencies_cycles))
    return bench_report(bench, [replace(report, notes=notes)])


def _latencies(outcome: Outcome, recorded: Sequence[int]) -> list[str]:
    measured = (verdict.result.latency_cycles for verdict in outcome.verdicts)
    pairs = [pair for pair in zip(measured, recorded, strict=False) if pair[0] is not None]
    others = [(number, *pair) for number, pair in enumerate(pairs, 1) if pair[0] != pair[1]]
    if not pairs:
        return []
    note = (
        f"the latency equals the recorded one in {len(pairs) - len(others)} of {len(pairs)} calls"
    )
    if others:
        note += (
            ". Call {} takes {} cycles here and {} there. The vendor's bus models have other "
            "delays, and its count includes the register writes"
        ).format(*others[0])
    return [note]


def _untyped(export: Export, argument: Argument) -> Argument:
    way = argument.way_in or argument.way_out
    assert way is not None
    bits = 8 if export.is_pointer(argument) else way.bits
    return replace(argument, c_type=f"ap_uint<{bits}>", declared=None, shape=None)


class _Ports:
    """Finds each argument's files. A recording names a port as the RTL does, with some suffix."""

    def __init__(self, export: Export, recording: Recording) -> None:
        self._export, self._recording = export, recording
        self.notes: dict[str, None] = {}

    def call(self, index: int) -> Call:
        inputs, outputs = (
            {port: calls[index] if index < len(calls) else () for port, calls in table.items()}
            for table in (self._recording.inputs, self._recording.outputs)
        )
        arguments, expected = {}, {}
        for argument in self._export.arguments:
            take = self._memory if argument.memory_port else self._value
            if argument.way_in:
                arguments[argument.name] = self._input(argument, take(argument, inputs, inputs))
            if (due := take(argument, outputs, inputs)) is not None:
                expected[argument.name] = due
        # What is not expected must come back unchanged.
        pointers = (a.name for a in self._export.arguments if a.memory_port)
        same = [n for n in pointers if np.array_equal(arguments[n], expected.get(n, ()))]
        return Call(arguments, {name: due for name, due in expected.items() if name not in same})

    def _input(self, argument: Argument, value: Any) -> Any:
        way = argument.way_in
        assert way is not None
        if value is None:  # Nothing is recorded for a port that the RTL never reads.
            is_array = way.kind not in ("pin", "register") or argument.memory_port
            value = np.zeros(max(way.depth, 1), np.uint8) if is_array else np.uint8(0)
        return np.reshape(value, 1) if self._export.sampling and way.kind == "pin" else value

    def _value(self, argument: Argument, words: Mapping[str, Words], inputs: object) -> Any:
        way = argument.way_in if words is inputs else argument.way_out
        if way is None or (data := _find(argument, words, "(_data)?")) is None:
            return None
        if None in data and words is not inputs:
            self.notes[f"the recording of `{argument.name}` has unknown bits"] = None
            return None
        port = self._export.interfaces.get(way.where) if way.kind != "pin" else None
        if port and port.protocol == "axis":
            pins = {name: port.pins.get(f"T{name.upper()}") for name in SIDE_CHANNELS}
            sides = {name: _find(argument, words, f"_{name}") for name in pins if pins[name]}
            known = {n: _array(s, pins[n].bits) for n, s in sides.items() if s and None not in s}  # type: ignore[union-attr]
            return Stream(_array(data, way.bits), **known)
        is_scalar = way.kind in ("pin", "register") or (port and port.protocol == "ap_vld")
        if is_scalar and self._export.sampling and data:
            return _array(data[-1:], way.bits)
        if is_scalar:
            return _array(data, way.bits)[-1] if data else None
        return _array(data, way.bits)

    def _memory(
        self, argument: Argument, words: Mapping[str, Words], inputs: Mapping[str, Words]
    ) -> Any:
        """One file has a whole bundle. A pointer's own file has its offset there, in bytes."""
        assert argument.memory_port
        port = self._export.interfaces[argument.memory_port]
        bundle = port.name.lower().removeprefix("m_axi_")
        file = next((name for name in words if name.lower() == bundle), "")
        if not (data := words.get(file)) or None in data:
            return None
        size = self._recording.word_bytes.get(file, port.data.bytes)
        content = b"".join(((word or 0) % 256**size).to_bytes(size, "little") for word in data)

        def offset(pointer: Argument) -> int:
            own = {name: each for name, each in inputs.items() if name.lower() != bundle}
            return (_find(pointer, own, "(_offset)?") or [0])[0] or 0

        start = offset(argument)
        others = (offset(a) for a in self._export.arguments if a.memory_port == port.name)
        end = min((other for other in others if other > start), default=len(content))
        return np.frombuffer(content[start:end], np.uint8)


def _find(argument: Argument, words: Mapping[str, Words], field: str) -> Words | None:
    names = ["ap_return"] if argument.name == RETURN else [argument.rtl_name, *argument.aliases]
    for name in names:
        pattern = re.compile(f"{re.escape(name)}(_V)?{field}(_V)?")
        if found := [port for port in words if pattern.fullmatch(port)]:
            return words[min(found, key=len)]
    return None


def _array(words: Words, bits: int) -> Any:
    mask = (1 << bits) - 1
    return np.array([(word or 0) & mask for word in words], np.uint64 if bits <= 64 else object)
