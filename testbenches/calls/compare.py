"""Compares a call's outputs with the golden model's, and says what it could not compare."""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.testbenches.calls.differences import (
    alike_as_floats,
    difference,
    differs,
    exact,
    is_identical,
    wrong_indices,
)
from bittrue.testbenches.design.elements import Bytes, Data, as_data, parse_element
from bittrue.testbenches.design.packed import packed
from bittrue.testbenches.ports.side_channels import is_sparse, without_unkept, without_unset
from bittrue.testbenches.ports.transfers import GLANCE_WORDS, Output
from bittrue.vectors.stream import SIDE_CHANNELS, Stream, data_of

_PARTS_SHOWN = 4
_MOST_LOCATED = 1 << 20


@dataclass(frozen=True)
class WrongValues:
    """Where the wrong values of one port's output lie."""

    argument: str
    label: str
    #: The indices of the wrong words, of which there may be more, and the size of one.
    words: NDArray[np.intp]
    word_bytes: int
    #: Of the buffer, if it is in memory.
    address: int | None
    #: The first of those words in hexadecimal. Empty for a value that has no such bits.
    got_hex: str
    expected_hex: str
    #: The words of a stream include those that are not kept.
    is_in_beats: bool


@dataclass(frozen=True)
class Comparison:
    #: How many values were compared with the model's.
    compared: int
    #: One message for each output that is wrong.
    mismatches: tuple[str, ...]
    #: Outputs that the model skipped or omitted, and side channels that it did not give.
    unchecked: tuple[str, ...]
    #: A hash of the wrong values. It tells whether two runs failed in the same way.
    fingerprint: str
    #: What is legal, but may not work in a real system.
    notes: tuple[str, ...] = ()
    #: Arrays that the model returned just as they were passed.
    prefilled: tuple[str, ...] = ()
    wrong: tuple[WrongValues, ...] = ()


def compare(
    outputs: Mapping[str, Output],
    actual: Mapping[str, Any],
    expected: Mapping[str, Any],
    streams: Mapping[str, Stream] | None = None,
) -> Comparison:
    """An array that the model does not mention must come back unchanged. None skips an output."""
    wholes = {output.whole for output in outputs.values() if output.whole}
    got_parts, due_parts = dict(actual), dict(expected)
    for whole in wholes:
        parts = [part for part in whole.parts if part.argument in outputs]
        if whole.name in outputs:
            got_parts[whole.name] = whole.take(parts[0], as_data(actual[whole.name]))
        if whole.name in expected:
            value = due_parts.pop(whole.name)
            due_parts |= {
                p.argument: None if value is None else whole.take(p, value) for p in parts
            }
    if inputs := [name for name in due_parts if name not in outputs]:
        raise InputError(f"the model returned `{inputs[0]}`, which is not an output of the device")
    tally = _Tally(due_parts)
    for name, output in outputs.items():
        tally.add(output, as_data(got_parts[name]), (streams or {}).get(name))
    for whole in wholes:
        if tally.mismatches.get(whole.name):
            first = next(output for output in outputs.values() if output.whole is whole)
            tally.mismatches[whole.name] = (
                _in_whole(first, actual.get(whole.name), expected.get(whole.name))
                or tally.mismatches[whole.name][:_PARTS_SHOWN]
            )
    mismatches = [message for messages in tally.mismatches.values() for message in messages]
    if mismatches:
        wrong = (output for output in outputs.values() if output.label in tally.mismatches)
        hints = dict.fromkeys(hint for output in wrong for hint in output.hints)
        mismatches[-1] += "".join(f"\n  {hint}" for hint in hints)
    return Comparison(
        tally.compared,
        tuple(mismatches),
        tuple(dict.fromkeys(tally.unchecked)),
        tally.wrong_values.hexdigest(),
        tuple(dict.fromkeys(tally.notes)),
        tuple(label for label, is_so in tally.prefilled.items() if is_so),
        tuple(tally.wrong),
    )


class _Tally:
    """The comparison so far. The parts of a whole are listed under its name."""

    def __init__(self, expected: Mapping[str, Any]) -> None:
        self._expected = expected
        self.compared = 0
        self.mismatches: dict[str, list[str]] = {}
        self.prefilled: dict[str, bool] = {}
        self.unchecked: list[str] = []
        self.notes: list[str] = []
        self.wrong: list[WrongValues] = []
        self.wrong_values = hashlib.sha256()

    def add(self, output: Output, got: Data, stream: Stream | None) -> None:
        if wrong := list(self._mismatches(output, got, stream)):
            self.mismatches.setdefault(output.label, []).extend(wrong)
            flat = exact(got)
            self.wrong_values.update(
                repr(flat.tolist()).encode() if flat.dtype.hasobject else flat.tobytes()
            )
        if self._expected.get(output.argument.name) is not None:
            self.unchecked += output.ignored
            is_prefilled = not wrong and output.is_stored and _is_unchanged(output, got)
            self.prefilled[output.label] = self.prefilled.get(output.label, True) and is_prefilled
        self.notes += output.notes

    def _mismatches(self, output: Output, got: Data, stream: Stream | None) -> Iterator[str]:
        name = output.argument.name
        wanted = self._expected.get(name)
        if isinstance(wanted, Stream) and stream is not None:
            self.compared += wanted.data.size
            yield from (f"`{name}`{found}" for found in self._in_stream(output, stream, wanted))
        elif wanted is not None:
            wanted = as_data(data_of(wanted))
            self.compared += wanted.size
            if not is_identical(got, wanted):
                excused = _never_set(output, got, wanted) | _padding(output, got)
                excused = excused | _same_floats(output, got, wanted)
                if found := self._difference(output, got, wanted, excused, output.tolerance_ulps):
                    yield f"`{name}`: {found}{_type_hint(output)}"
            if stream is not None and is_sparse(stream, output.bus_bytes):
                self.notes.append(
                    f"TKEEP of `{name}` has gaps before the end of a packet. AXI-Stream allows "
                    "that, but a DMA, and most other receivers, need packed data"
                )
        elif name not in self._expected and output.is_stored and output.before is not None:
            before = as_data(output.decode(output.all_before(), may_alias=True))
            if is_identical(got, before):
                return
            excused = _overwritten(output, self._expected) | _never_set(output, got, before)
            if found := self._difference(output, got, before, excused, 0):
                yield f"`{name}` changed, but the model did not return it: {found}"
        else:
            self.unchecked.append(output.label)

    def _in_stream(self, output: Output, got: Stream, wanted: Stream) -> Iterator[str]:
        if len(got) != len(wanted):
            yield f": the device gave {len(got)} beats, the model {len(wanted)}"
            return
        whole = np.full(len(got), (1 << output.bus_bytes) - 1, object)
        for channel in SIDE_CHANNELS:
            seen, due = getattr(got, channel), getattr(wanted, channel)
            due = whole if due is None and channel == "keep" and not output.is_verbatim else due
            if seen is None or due is None:
                continue
            if (wrong := np.flatnonzero(seen.astype(object) != due.astype(object))).size:
                first, name = wrong[0], output.argument.name
                beats = wrong[:_MOST_LOCATED], output.bus_bytes
                self.wrong.append(WrongValues(name, output.label, *beats, None, "", "", True))
                yield (
                    f": T{channel.upper()} is wrong on {wrong.size} of {len(got)} beats; the first "
                    f"is [{first}]: expected {int(due[first]):#x}, got {int(seen[first]):#x}"
                )
        if output.is_verbatim:
            data, model = without_unset(got, wanted, output), as_data(wanted.data)
        else:
            data = as_data(got.data)
            model = without_unkept(wanted, output.element, output.size_bytes)
        excused = _same_floats(output, data, model)
        if found := self._difference(output, data, model, excused, output.tolerance_ulps):
            yield f": {found}"

    def _difference(
        self, output: Output, got: Data, wanted: Data, excused: Any, ulps: int
    ) -> str | None:
        """Return how two arrays differ, and note where."""
        if not (found := difference(output.element, got, wanted, excused, ulps)):
            return None
        if output.starts_as_noise and output.before is not None:
            noise = as_data(output.decode(output.all_before()))
            found = difference(output.element, got, wanted, excused, ulps, noise)
        indices = wrong_indices(output.element, got, wanted, excused, ulps)[:_MOST_LOCATED]
        if (words := np.unique(indices // output.element.lanes)).size:
            bits = (_hex(output, values, words[0]) for values in (got, wanted))
            place = output.argument.name, output.label, words, output.size_bytes, output.address
            self.wrong.append(
                WrongValues(*place, next(bits), next(bits), output.stream is not None)
            )
        return found


def _in_whole(part: Output, got: Any, wanted: Any) -> list[str]:
    """Return a mismatch by the C array's own indices, if all of it arrived."""
    if got is None or wanted is None:
        return []
    assert part.whole is not None
    c_type = part.whole.c_type
    element = packed(replace(c_type, shape=()), "natural") if c_type.fields else part.element
    found = difference(element, as_data(got), wanted, tolerance_ulps=part.tolerance_ulps)
    return [f"`{part.label}`: {found}"] if found else []


def _padding(output: Output, got: Data) -> Any:
    """Mark the lanes of a reshaped array's last words that hold none of its values."""
    if output.whole is None or output.element.lanes == 1 or output.whole_shape is None:
        return np.False_
    (part,) = (part for part in output.whole.parts if part.argument == output.argument.name)
    unused = output.whole.padding(part, output.whole_shape)
    return unused if unused.size == got.size else np.False_


def _hex(output: Output, values: Data, word: int) -> str:
    element = output.element
    own = exact(values)[word * element.lanes :][: element.lanes]
    with contextlib.suppress(InputError, TypeError, ValueError):
        row = element.encode(own, output.size_bytes)
        if not differs(element, exact(as_data(element.decode(row))), own).any():
            return row.tobytes()[::-1].hex()
    return ""


def _same_floats(output: Output, got: Data, wanted: Data) -> Any:
    if not output.may_hold_floats:
        return np.False_
    return alike_as_floats(output.element, got, wanted, output.tolerance_ulps)


def _is_unchanged(output: Output, got: Data) -> bool:
    assert output.before is not None

    def starts_with(rows: Bytes) -> bool:
        before = exact(as_data(output.decode(rows, may_alias=True)))
        return not differs(output.element, exact(got)[: len(before)], before).any()

    return starts_with(output.before[:GLANCE_WORDS]) and starts_with(output.all_before())


def _overwritten(output: Output, expected: Mapping[str, Any]) -> Any:
    """Mark the values that lie under another pointer to the same memory, which the model names."""
    assert output.before is not None
    if not output.shared_bytes:
        return np.False_
    covered = np.zeros(len(output.before), bool)
    for start, end in output.spans_under(expected):
        covered[start // output.size_bytes : end // output.size_bytes] = True
    return np.repeat(covered, output.element.lanes)


def _never_set(output: Output, got: Data, wanted: Data) -> Any:
    """Mark the values that neither side changed, in a memory that the host could not fill."""
    if output.found is None or output.before is None or got.size != wanted.size:
        return np.False_
    found, before = (exact(as_data(output.decode(rows))) for rows in (output.found, output.before))
    return ~differs(output.element, exact(got), found) & ~differs(
        output.element, before, exact(wanted)
    )


def _type_hint(output: Output) -> str:
    """NumPy's default types are seldom what a device has in memory."""
    guessed = not parse_element(output.argument.c_type or "") and not output.argument.declared
    if not guessed or output.element.name not in ("int64", "float64"):
        return ""
    return (
        f"\n  Its C type is unknown, and was taken as {output.element.name}. State it with types=."
    )
