"""The C++ as a golden model: from what a call is given to what the device must give."""

import bisect
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bittrue.errors import InputError
from bittrue.testbenches.cpp.faults import UNINITIALISED, CppFaultError
from bittrue.testbenches.cpp.routes import Route
from bittrue.testbenches.cpp.slots import Fields, Frame, differing, entries_of, first_entries
from bittrue.testbenches.cpp.twins import PLAIN_FILL, SANITIZED_FILL, Run, Twins
from bittrue.vectors.case import Call, Values
from bittrue.vectors.stream import Stream

#: For an output of which nothing tells the length.
_ROOM_ENTRIES, _ROOM_BYTES = 1 << 16, 4 << 20
# One operation on an ap_fixed takes some hundred steps, and a machine makes 200 million a second.
_LEAST_STEPS, _STEPS_PER_NUMBER, _STEPS_PER_CYCLE = 4_000_000_000, 100_000, 2_000


def step_limit_for(frame: Frame, latency_cycles: int = 0, max_cycles: int | None = None) -> int:
    """Return after how many basic blocks a call is taken never to end."""
    if max_cycles:
        return min(_STEPS_PER_CYCLE * max_cycles, 2**62)
    numbers = sum(each.size for fields in frame.values() for each in fields.values())
    return (
        _LEAST_STEPS + _STEPS_PER_NUMBER * numbers + _STEPS_PER_CYCLE * min(latency_cycles, 2**40)
    )


@dataclass(frozen=True)
class Prediction:
    #: What was given, without the entries of a stream that the C++ left unread.
    frame: Frame
    #: What the C++ wrote, by slot. An output that it left alone is not in it.
    outputs: Frame
    steps: int
    was_polled: bool
    undefined: str


class Predictor:
    """`is_sampled` makes each call one sample of a device that takes one every clock."""

    def __init__(self, twins: Twins, routes: Sequence[Route], is_sampled: bool, place: str) -> None:
        self.twins, self.routes = twins, routes
        self.is_sampled, self._place = is_sampled, place

    # ---- Between frames and calls ----

    def frame_of(self, arguments: Values) -> Frame:
        """`arguments` are under the export's own names."""
        frame = {}
        for route in (route for route in self.routes if route.is_passed):
            if route.name not in arguments and not route.is_output:
                raise InputError(f"the C++ needs a value for `{route.name}`")
            try:
                if route.name in arguments:
                    frame[route.slot.name] = self._checked(
                        route, route.form.fields(arguments[route.name])
                    )
            except InputError as error:
                raise InputError(f"argument `{route.name}`: {error}") from None
        return frame

    def arguments_of(self, frame: Frame) -> dict[str, Any]:
        passed = (route for route in self.routes if route.slot.name in frame)
        return {route.name: self._value(route, frame[route.slot.name], True) for route in passed}

    def call_of(self, prediction: Prediction) -> Call:
        expected = {}
        for route in (route for route in self.routes if route.is_output):
            if (fields := prediction.outputs.get(route.slot.name)) is not None:
                expected[route.name] = self._value(route, fields, False)
            elif not route.is_stored:
                is_shown = route.has_valid and not route.form.c_type.fields
                expected[route.name] = np.zeros(0, np.uint8) if is_shown else None
        return Call(self.arguments_of(prediction.frame), expected)

    def outputs_of(self, actual: Values) -> Frame:
        """Return the numbers in a device's outputs. One that was never written is left out."""
        outputs = {}
        for route in (route for route in self.routes if route.is_output and route.name in actual):
            # A wrong result may not even have the right shape.
            with contextlib.suppress(InputError):
                outputs[route.slot.name] = route.form.fields(actual[route.name])
        return outputs

    def _value(self, route: Route, fields: Fields, is_input: bool) -> Any:
        value = route.form.value(fields, is_input)
        is_sample = self.is_sampled and not route.form.is_open and not isinstance(value, Stream)
        return value.reshape((1, *value.shape)) if is_sample else value

    def _checked(self, route: Route, fields: Fields) -> Fields:
        if not route.form.is_open and entries_of(fields) != route.slot.parameter.count:
            raise InputError(
                f"it has {entries_of(fields)} entries, not {route.slot.parameter.count}"
            )
        return fields

    # ---- Running ----

    def predict(self, frame: Frame, step_limit: int, is_drawn: bool = False) -> Prediction:
        """Make a call on the C++. After a CppFaultError its state is lost."""
        frame, rooms = self._fitted(frame, step_limit, is_drawn)
        plain, sanitized = self.twins.run(frame, rooms, step_limit)
        given = dict(frame)
        outputs: Frame = {}
        for route in self.routes:
            name = route.slot.name
            if route.slot.is_stream and route.is_passed:
                given[name] = first_entries(frame[name], self._taken(route, frame, plain))
            elif route.is_output:
                try:
                    fields = self._output(route, frame, plain, sanitized)
                except CppFaultError as fault:
                    fault.steps = plain.steps
                    raise
                outputs |= {name: fields} if fields else {}
        return Prediction(given, outputs, plain.steps, plain.was_polled, sanitized.undefined)

    def has_enough(self, frame: Frame, step_limit: int) -> bool:
        """Whether a call stays within its arguments, and leaves something in each stream."""
        try:
            run = self.twins.trial(frame, self._rooms(frame), step_limit, is_sanitized=False)
        except CppFaultError:
            return False
        streams = (route.slot.name for route in self.routes if route.slot.is_stream)
        return all(
            run.contents[name] for name in streams if frame.get(name) and entries_of(frame[name])
        )

    def _rooms(self, frame: Frame) -> dict[str, int]:
        longest = max(map(entries_of, frame.values()), default=0)
        rooms = {}
        for route in (route for route in self.routes if not route.slot.is_stream):
            parameter = route.slot.parameter
            is_unbounded = parameter.extents is None and route.form.is_open
            usual = min(_ROOM_ENTRIES, _ROOM_BYTES // route.slot.entry_bytes)
            room = max(usual, 4 * longest, route.depth or 0, 1)
            rooms[route.slot.name] = room if is_unbounded else parameter.count
        return rooms

    def _taken(self, route: Route, frame: Frame, run: Run) -> int:
        name = route.slot.name
        return entries_of(frame[name]) - len(run.contents[name]) // route.slot.entry_bytes

    def _fitted(
        self, frame: Frame, step_limit: int, is_drawn: bool
    ) -> tuple[Frame, dict[str, int]]:
        """Try the call, to cut each input to what is read, and to size the outputs not passed."""
        frame, rooms = dict(frame), self._rooms(frame)
        unsized = [r for r in self.routes if r.is_passed and r.slot.name not in frame]
        for route in unsized:
            entries = self._written(route, frame, rooms, step_limit)
            frame[route.slot.name] = route.slot.filled(entries, SANITIZED_FILL)
        for route in (r for r in self.routes if r.is_passed and r.is_streamed and not r.is_output):
            name, has_last = route.slot.name, "last" in route.form.sides.values()
            if not route.slot.is_stream:
                taken = self._read(name, frame, rooms, step_limit)
            elif is_drawn and has_last:
                taken = self._taken(route, frame, self.twins.trial(frame, rooms, step_limit, False))
            else:
                continue
            is_cut, frame[name] = taken < entries_of(frame[name]), first_entries(frame[name], taken)
            if is_cut and is_drawn and has_last:  # A packet ends with TLAST.
                usual = route.form.dma_sides(taken).items()
                frame[name] |= {p: each for p, each in usual if route.form.sides[p] == "last"}
        return frame, rooms

    def _written(
        self, route: Route, frame: Frame, rooms: Mapping[str, int], step_limit: int
    ) -> int:
        if route.slot.parameter.extents is not None or not route.form.is_open:
            return rooms[route.slot.name]
        runs = [self.twins.trial(frame, rooms, step_limit, build) for build in (False, True)]
        return max(
            _touched(route, *(route.slot.split(run.contents[route.slot.name]) for run in runs)), 1
        )

    def _read(self, name: str, frame: Frame, rooms: Mapping[str, int], step_limit: int) -> int:
        """Return how much of an array is read, which is the least on which no read overruns it."""

        def suffices(entries: int) -> bool:
            shorter = {**frame, name: first_entries(frame[name], entries)}
            try:
                self.twins.trial(shorter, rooms, step_limit, is_sanitized=True)
            except CppFaultError:
                return False
            return True

        entries = entries_of(frame[name])
        if not entries or not suffices(entries - 1):
            return entries
        return bisect.bisect_left(range(entries - 1), True, key=suffices)

    # ---- Results ----

    def _output(self, route: Route, frame: Frame, plain: Run, sanitized: Run) -> Fields | None:
        slot, given = route.slot, frame.get(route.slot.name)
        contents = plain.contents[slot.name], sanitized.contents[slot.name]
        if route.is_stored and given and contents[0] == contents[1] == slot.join(given):
            return None
        one, other = map(slot.split, contents)
        if not slot.is_stream and not given:
            entries = _touched(route, one, other)
            if not entries and not route.is_streamed:
                return None
            entries = entries if route.is_streamed else entries_of(one)
            one, other = first_entries(one, entries), first_entries(other, entries)
        if entries_of(one) != entries_of(other):
            raise self._uninitialised(f"the length of `{slot.name}`")
        return self._settled(route, one, other)

    def _settled(self, route: Route, one: Fields, other: Fields) -> Fields:
        """Return the fields on which both builds agree. A side channel may be left unset."""
        sides, fields = route.form.sides, {}
        unsure = {path: differing(one[path], other[path]) for path in (*route.form.targets, *sides)}
        keep = next((path for path in sides if sides[path] == "keep"), None)
        is_partial = np.False_
        if keep is not None and not unsure[keep].any():
            is_partial = one[keep] != route.form.dma_sides(1)[keep]
        for path, wrong in unsure.items():
            if path in sides and (sides[path] == "strb" or (wrong.size and wrong.all())):
                continue
            wrong = wrong if path in sides else wrong & ~is_partial
            if wrong.any():
                raise self._uninitialised(_label(route, path, wrong))
            fields[path] = one[path]
        return fields

    def _uninitialised(self, what: str) -> CppFaultError:
        fault = CppFaultError(UNINITIALISED, f"makes {what} from a variable that was never set")
        fault.remark = (
            "It changes with the memory's earlier content, as it will on a board. "
            f"The top is at {self._place}."
        )
        return fault


def _touched(route: Route, one: Fields, other: Fields) -> int:
    """Return the number of entries up to the last that either build has written."""
    changed = np.zeros(entries_of(one), bool)
    for fields, fill in ((one, PLAIN_FILL), (other, SANITIZED_FILL)):
        for path, before in route.slot.filled(1, fill).items():
            changed |= differing(fields[path], before).any(axis=1)
    return int(np.flatnonzero(changed).max(initial=-1)) + 1


def _label(route: Route, path: tuple[str, ...], wrong: Any) -> str:
    entry, parameter = int(np.flatnonzero(wrong.any(axis=1))[0]), route.slot.parameter
    index: Sequence[Any] = (entry,) if route.form.is_open else ()
    if parameter.extents and not parameter.is_stream and entry < parameter.count:
        index = np.unravel_index(entry, parameter.extents)
    count = f" ({wrong.sum():,} values in all)" if wrong.sum() > 1 else ""
    entry_name = route.slot.name + "".join(f"[{n}]" for n in index)
    return f"`{'.'.join((entry_name, *path))}`{count}"
