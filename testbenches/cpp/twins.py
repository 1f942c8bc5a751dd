"""Runs each call on two builds of the C++, whose unset variables and outputs start out unlike."""

import contextlib
import signal
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bittrue.errors import ToolError
from bittrue.testbenches.cpp.faults import ENDLESS, CppFaultError
from bittrue.testbenches.cpp.process import Program, packed, unpacked
from bittrue.testbenches.cpp.programs import Programs
from bittrue.testbenches.cpp.scratch import scratch_folder
from bittrue.testbenches.cpp.slots import Frame, Slot, slots_of

#: What an output holds before the call, in the plain build and in the sanitized one.
PLAIN_FILL, SANITIZED_FILL = 0x00, 0xA5
# A step is one basic block. The sanitized build does not count them, so it has a limit in time.
_LEAST_SECONDS, _SLOWEST_STEPS_PER_SECOND = 20, 5_000_000
_ERROR_LINES = 5

Contents = Mapping[str, bytes]


@dataclass(frozen=True)
class Run:
    """What a call left in each slot."""

    contents: Contents
    steps: int
    #: Whether it asked if a stream of the top is empty or full.
    was_polled: bool
    #: The first undefined behaviour, as `file:line: what`.
    undefined: str


class Twins:
    def __init__(self, programs: Programs) -> None:
        self.slots = slots_of(programs.function)
        self._programs = programs
        self._builds: list[_Build] = []
        self._stop = weakref.finalize(self, int)

    def power_up(self) -> None:
        """Static variables start anew."""
        for build in self._builds:
            build.power_down()

    def run(self, frame: Frame, rooms: Mapping[str, int], step_limit: int) -> tuple[Run, Run]:
        """Make a call. A slot that `frame` lacks is an output, with room for so many entries."""
        given = self._given(frame)
        try:
            first = self._call(0, "call", self._with_rooms(given, rooms, PLAIN_FILL), step_limit)
        except CppFaultError as fault:
            if fault.kind != ENDLESS:  # The sanitizers may see what led to it.
                self._call(1, "call", self._with_rooms(given, rooms, SANITIZED_FILL), step_limit)
            raise
        return first, self._call(
            1, "call", self._with_rooms(given, rooms, SANITIZED_FILL), step_limit
        )

    def trial(
        self, frame: Frame, rooms: Mapping[str, int], step_limit: int, is_sanitized: bool
    ) -> Run:
        """Make a call on one build, and leave its state as it was."""
        fill = SANITIZED_FILL if is_sanitized else PLAIN_FILL
        contents = self._with_rooms(self._given(frame), rooms, fill)
        return self._call(int(is_sanitized), "trial", contents, step_limit)

    def close(self) -> None:
        self._stop()
        self._builds = []

    def _given(self, frame: Frame) -> dict[str, bytes]:
        return {slot.name: slot.join(frame[slot.name]) for slot in self.slots if slot.name in frame}

    def _with_rooms(self, given: Contents, rooms: Mapping[str, int], fill: int) -> Contents:
        blanks = (slot for slot in self.slots if slot.name not in given)
        filled = {s.name: s.join(s.filled(1, fill)) * rooms.get(s.name, 0) for s in blanks}
        return {**given, **filled}

    def _call(self, build: int, operation: str, contents: Contents, step_limit: int) -> Run:
        if not self._builds:
            self._start()
        try:
            return self._builds[build].call(operation, contents, step_limit)
        except CppFaultError:
            raise
        except BaseException:
            self.close()  # Its answer is still to come.
            raise

    def _start(self) -> None:
        programs = self._programs
        paths, stack = programs.models, contextlib.ExitStack()
        self._stop = weakref.finalize(self, stack.close)
        folder = stack.enter_context(scratch_folder(programs.project, programs.files))
        self._builds = [_Build(path, folder, self.slots, stack) for path in paths]


class _Build:
    def __init__(
        self, path: Path, folder: Path, slots: Sequence[Slot], stack: contextlib.ExitStack
    ) -> None:
        self._slots, self._is_powered = slots, False
        self._errors = stack.enter_context(tempfile.TemporaryFile("a+b", buffering=0))  # noqa: SIM115
        self._program = stack.enter_context(
            contextlib.closing(Program([path], folder, None, self._errors))
        )
        parameters = {slot.number: slot for slot in slots}.values()
        layout = ((slot.is_stream * (slot.index + 1), slot.entry_bytes) for slot in parameters)
        self._layout = packed(*(number for pair in layout for number in pair))

    def power_down(self) -> None:
        if self._is_powered:
            self._is_powered = False
            self._program.send(b"power-down")
            self._program.receive()

    def call(self, operation: str, contents: Contents, step_limit: int) -> Run:
        program = self._program
        if not self._is_powered:
            self._is_powered = True
            program.send(b"power-up")
        limits = packed(step_limit, _LEAST_SECONDS + step_limit // _SLOWEST_STEPS_PER_SECOND)
        program.send(
            operation.encode(), limits, self._layout, *(contents[s.name] for s in self._slots)
        )
        answer = program.receive()
        if answer and answer[0] != b"down" and (answer[0] == b"fault" or operation == "trial"):
            program.receive()
        if answer and answer[0] == b"done":
            self._errors.truncate(0)
            steps, was_polled = unpacked(answer[1])
            left = dict(zip((slot.name for slot in self._slots), answer[3:], strict=True))
            return Run(left, steps, bool(was_polled), answer[2].decode(errors="replace"))
        self._is_powered = operation == "trial"
        raise self._fault(answer, contents)

    def _fault(self, answer: list[bytes] | None, contents: Contents) -> Exception:
        self._errors.seek(max(self._errors.seek(0, 2) - 2000, 0))
        said = "\n  ".join(
            self._errors.read().decode(errors="replace").splitlines()[-_ERROR_LINES:]
        )
        if answer is None or answer[1] == b"tool":
            detail = answer[2].decode() if answer else said
            return ToolError(f"the compiled C++ could not be run: {detail}")
        if answer[0] == b"down":
            status = unpacked(answer[1])[0]
            if status & 0x7F in (signal.SIGKILL, signal.SIGTERM):
                return ToolError("the compiled C++ was killed, as when memory runs out")
            fault = CppFaultError("signal", "ends its process")
        else:
            sizes = {name: len(content) for name, content in contents.items()}
            fault = CppFaultError.reported(answer, self._program.path, self._slots, sizes)
        if said and (fault.kind == "exit" or answer[0] == b"down"):
            fault.remark = f"It printed: {said}"
        return fault
