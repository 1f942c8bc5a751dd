"""Runs the user's test bench, which stops at each call of the top until it is answered."""

import contextlib
import enum
import signal
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bittrue.errors import InputError
from bittrue.testbenches.cpp.faults import STREAM_BYTES, CppFaultError
from bittrue.testbenches.cpp.process import UNCHECKED, Message, Program, packed, unpacked
from bittrue.testbenches.cpp.programs import Programs
from bittrue.testbenches.cpp.routes import Route
from bittrue.testbenches.cpp.scratch import scratch_folder
from bittrue.testbenches.cpp.slots import Frame, entries_of

#: How long a test bench may go without calling the top.
MAX_SILENT_SECONDS = 300
MAX_OUTPUT_BYTES = 16 << 20
# A pointer into a larger pool is taken to reach only as far as its `depth`.
_POOL_BYTES = 16 << 20
_ALL = 2**62


class _Step(enum.IntEnum):
    """As in runtime/test_bench.cpp."""

    READ = 0
    READ_STREAM = 1
    WRITE = 2
    DROP = 3
    APPEND = 4


@dataclass(frozen=True)
class Ending:
    #: None if it was stopped, or crashed.
    status: int | None
    #: The end of what it printed.
    output: str
    #: How it crashed.
    crash: str | None
    has_read_empty_stream: bool


class PendingCall:
    def __init__(self, program: Program, routes: Sequence[Route], places: Sequence[int]) -> None:
        self._program, self._routes, self._places = program, routes, places
        self._before: dict[str, bytes] = {}

    def read(self, most_beats: int = _ALL) -> Frame:
        """Return what the test bench passes, with no more than so many beats of each stream."""
        routes = [route for route in self._routes if route.is_passed or not route.slot.is_stream]
        steps = [
            (_Step.READ_STREAM, route, most_beats, b"")
            if route.slot.is_stream
            else (_Step.READ, route, self._entries(route) * route.slot.entry_bytes, b"")
            for route in routes
        ]
        self._send(b"read", steps)
        answer = self._program.receive()
        if answer is None or len(answer) != len(steps) or answer[:1] == [b"fault"]:
            raise InputError("the test bench passes the top a pointer that leads to no memory")
        self._before = dict(zip((route.slot.name for route in routes), answer, strict=True))
        frame = {}
        for route in (route for route in routes if route.is_passed):
            content, parameter = self._before[route.slot.name], route.slot.parameter
            if not route.form.is_open or route.is_split:
                content = content.ljust(
                    parameter.count * route.slot.entry_bytes * (not parameter.is_stream), b"\0"
                )
            frame[route.slot.name] = route.slot.split(content)
        return frame

    def answer(self, taken: Frame, outputs: Frame) -> None:
        """Remove from its streams what was taken, give it the outputs, and let it go on."""
        steps = []
        for route in self._routes:
            name, slot = route.slot.name, route.slot
            if slot.is_stream and route.is_passed:
                steps.append((_Step.DROP, route, entries_of(taken[name]), b""))
            elif slot.is_stream and name in outputs:
                steps.append((_Step.APPEND, route, 0, slot.join(outputs[name])))
            elif name in outputs:
                before = self._before[name]
                after = slot.join(outputs[name], before)[: len(before)]
                # Only what has changed is written, since another argument may share the memory.
                old, new = (np.frombuffer(each[: len(after)], np.uint8) for each in (before, after))
                if (changed := np.flatnonzero(old != new)).size:
                    steps.append(
                        (_Step.WRITE, route, int(changed[0]), after[changed[0] : changed[-1] + 1])
                    )
        self._send(b"return", steps)

    def _entries(self, route: Route) -> int:
        parameter = route.slot.parameter
        available = self._places[2 * route.slot.number + 1] // route.slot.entry_bytes
        if not self._places[2 * route.slot.number]:
            return 0
        if not parameter.is_pointer or not (route.form.is_open or parameter.extents):
            return parameter.count
        declared = parameter.count if parameter.extents else route.depth
        if not available:
            return declared or 1
        is_unbounded = route.is_in_dram and available * route.slot.entry_bytes <= _POOL_BYTES
        is_bounded = declared and not is_unbounded and (parameter.extents or not route.is_streamed)
        return min(available, declared) if declared and is_bounded else available

    def _send(self, operation: bytes, steps: Sequence[tuple[_Step, Route, int, bytes]]) -> None:
        """The number of a WRITE is an offset, and that of the other steps a size."""
        words: list[int] = []
        for step, route, number, content in steps:
            address = self._places[2 * route.slot.number] + route.slot.index * STREAM_BYTES
            words += (
                (step, address + number, len(content))
                if step == _Step.WRITE
                else (step, address, number)
            )
        self._program.send(operation, packed(*words), *(step[3] for step in steps))


class TestBench:
    """Use it in a `with` block. `ending` is set once that is left."""

    __test__ = False

    def __init__(self, programs: Programs, routes: Sequence[Route]) -> None:
        self._programs, self._routes = programs, routes
        self._stack = contextlib.ExitStack()
        self._status: int | None = None
        self._crash: str | None = None
        self._has_read_empty_stream = False

    def __enter__(self) -> "TestBench":
        programs = self._programs
        code = [
            *programs.files,
            *(path for unit in programs.test_bench_units for path in unit.files),
        ]
        with contextlib.ExitStack() as stack:
            command: list[str | Path] = [programs.test_bench, *programs.project.arguments]
            folder = stack.enter_context(scratch_folder(programs.project, dict.fromkeys(code)))
            self._output = stack.enter_context(tempfile.TemporaryFile("a+b"))
            self._program = Program(command, folder, self._output, self._output, UNCHECKED)
            stack.callback(self._program.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._stack:
            self._output.seek(max(self._output.seek(0, 2) - MAX_OUTPUT_BYTES, 0))
            output = self._output.read(MAX_OUTPUT_BYTES).decode(errors="replace")
        self.ending = Ending(self._status, output, self._crash, self._has_read_empty_stream)

    def calls(self) -> Iterator[PendingCall]:
        while message := self._next():
            if message[0] == b"call":
                yield PendingCall(self._program, self._routes, unpacked(message[1]))
            elif message[0] == b"empty":
                self._has_read_empty_stream = True
            else:
                self._crash = CppFaultError.reported(message, self._program.path, (), {}).cause
                return
        status = self._program.process.wait()
        self._status = status if status >= 0 else None
        self._crash = f"was ended by a signal ({signal.strsignal(-status)})" if status < 0 else None

    def _next(self) -> Message | None:
        """On this signal the runtime says where the program is."""
        if not self._program.has_message(MAX_SILENT_SECONDS):
            self._program.process.send_signal(signal.SIGVTALRM)
        return self._program.receive()
