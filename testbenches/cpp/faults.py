"""What went wrong in the user's C++, and in which file and line."""

import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from bittrue.errors import InputError
from bittrue.testbenches.cpp.process import Message, unpacked
from bittrue.testbenches.cpp.programs import binary_tool
from bittrue.testbenches.cpp.slots import Slot
from bittrue.testbenches.cpp.units import is_users

UNINITIALISED, ENDLESS, UNDEFINED = "uninitialised", "endless", "undefined"
#: Where runtime/model.cpp puts each argument, and the size of a stream there.
_FIRST_RANGE, _RANGE_BYTES = 3 << 44, 1 << 36
STREAM_BYTES = 48
_SHOWN_CALLERS = 2


class CppFaultError(InputError):
    """The C++ failed on a call. Its place is looked up only when the message is wanted."""

    def __init__(
        self, kind: str, what: str, program: Path | None = None, stack: Sequence[int] = ()
    ) -> None:
        super().__init__(kind, what)
        self.kind, self.what, self._program, self._stack = kind, what, program, tuple(stack)
        #: The argument that was too short, if one was.
        self.short_slot: str | None = None
        self.remark = ""
        #: Which call of a sequence it was, from 0.
        self.call_index = 0
        #: The basic blocks that the call took, if it ran to its end.
        self.steps = 0

    @property
    def site(self) -> tuple[object, ...]:
        """Faults with the same site have the same cause."""
        return self.kind, self._stack if self.kind != ENDLESS else (), self.short_slot

    @property
    def cause(self) -> str:
        places = _places(self._program, self._stack) if self._program else ()
        where = f", at {', called from '.join(places)}" if places else ""
        return f"{self.what}{where}"

    def __str__(self) -> str:
        lines = [f"the C++ {self.cause}.", self.remark, "The RTL is not to blame."]
        return "\n  ".join(filter(None, lines))

    @classmethod
    def reported(
        cls, message: Message, program: Path, slots: Sequence[Slot], sizes_bytes: Mapping[str, int]
    ) -> Self:
        kind, detail, undefined = (message[n].decode(errors="replace") for n in (1, 2, 4))
        address, *stack = unpacked(message[3])
        slot, offset = _slot_at(address, slots)
        verb = {"read": "reads", "write": "writes"}.get(kind, "reaches")
        if kind == "empty":
            name = f"the stream `{slot.name}`" if slot else "a stream of its own"
            what = f"reads {name} when it is empty, where the RTL would wait for ever"
        elif slot and kind in ("read", "write", "signal"):
            entries = sizes_bytes[slot.name] // slot.entry_bytes
            entry = f"{slot.name}[{offset // slot.entry_bytes}]"
            what = f"{verb} `{entry}`, but `{slot.name}` has {entries:,} values"
        elif kind in ("read", "write"):
            problem, _, name = detail.partition(" ")
            what = f"{verb} outside `{name}`" if name else f"{verb} outside an array ({problem})"
        else:
            detail = detail.replace("Floating point exception", "division by zero")
            what = {
                "assert": f"fails its assertion `{detail}`",
                "signal": f"crashes ({detail})",
                "exit": "calls exit",
                "blocked": "does not end: it waits for a lock, a thread or input",
                ENDLESS: "does not end: it was stopped in a loop",
            }[kind]
        fault = cls(kind, what, program, stack)
        fault.short_slot = slot.name if slot and offset >= 0 else None
        fault.remark = undefined and f"Before that: {undefined}."
        return fault


def _slot_at(address: int, slots: Sequence[Slot]) -> tuple[Slot | None, int]:
    number, offset = divmod(address - _FIRST_RANGE, _RANGE_BYTES)
    offset -= _RANGE_BYTES // 2
    own = (slot for slot in slots if slot.number == number)
    found = (slot for slot in own if not slot.is_stream or slot.index == offset // STREAM_BYTES)
    return next(found, None), offset


@functools.lru_cache(maxsize=256)
def _places(program: Path, stack: tuple[int, ...]) -> list[str]:
    """Each address is where a call returns to, so the byte before it is in the call's own line."""
    said = (
        binary_tool("addr2line", ["-e", program, *(f"{address - 1:x}" for address in stack)])
        if stack
        else ""
    )
    found = re.findall(r"^(/.*):(\d+)", said, re.M)
    own = [
        f"{file}:{line}"
        for file, line in found
        if Path(file).name != "shim" and is_users(Path(file))
    ]
    return list(dict.fromkeys(own))[: 1 + _SHOWN_CALLERS]
