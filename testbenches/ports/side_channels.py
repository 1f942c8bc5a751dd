"""Between a user's `Stream` and the beats of a port."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.testbenches.design.elements import Bytes, Data, Element, as_data
from bittrue.testbenches.design.export import Interface
from bittrue.testbenches.ports.framing import TAG_ROLES, Beats
from bittrue.testbenches.ports.transfers import Output
from bittrue.vectors.stream import Stream


def check_stream(stream: Interface, given: Stream, size_bytes: int) -> None:
    """Refuse a `Stream` that the port cannot carry. `size_bytes` is that of all its data."""
    if size_bytes != len(given) * stream.data.bytes:
        raise InputError(
            f"a Stream has one entry a beat, and a beat has {stream.data.bytes} bytes, but its "
            f"{len(given)} entries have {size_bytes}. Give whole words, or a row for each beat"
        )
    for channel, role in {"keep": "TKEEP", "last": "TLAST", **TAG_ROLES}.items():
        if (values := getattr(given, channel)) is None:
            continue
        if role not in stream.pins:
            raise InputError(f"its Stream has `{channel}`, but {stream.name} has no {role}")
        _encoded(values, role, stream.pins[role].bits)


def with_side_channels(stream: Interface, beats: Beats, given: Stream) -> Beats:
    tags = dict(beats.tags)
    for channel, role in TAG_ROLES.items():
        if (values := getattr(given, channel)) is not None:
            tags[role] = _encoded(values, role, stream.pins[role].bits)
    keep = beats.keep if given.keep is None else _lanes(given.keep, stream.data.bytes)
    return Beats(beats.data, keep, beats.last if given.last is None else given.last == 1, tags)


def to_stream(stream: Interface, beats: Beats, output: Output) -> Stream:
    """Return an output's beats. Unless it is verbatim, the bytes that are not kept are zero."""
    element, size_bytes = output.element, output.size_bytes
    kept = (
        beats.data
        if output.is_verbatim or beats.keep.all()
        else np.where(beats.keep, beats.data, 0)
    )
    lanes = stream.data.bytes // size_bytes
    data = element.decode(kept.reshape(-1, size_bytes))
    rows = {"keep": np.packbits(beats.keep, axis=1, bitorder="little")}
    rows |= {channel: beats.tags[role] for channel, role in TAG_ROLES.items() if role in beats.tags}
    sides = {
        channel: Element("", pin.bits).decode(values)
        for channel, values in rows.items()
        if (pin := stream.pins.get(f"T{channel.upper()}"))
    }
    last = beats.last if "TLAST" in stream.pins else None
    return Stream(data.reshape(-1, lanes) if lanes > 1 else data, last=last, **sides)


def without_unkept(expected: Stream, element: Element, size_bytes: int) -> Data:
    """Return a model's data with zeros where its own `keep` is low, as `to_stream` has them."""
    if expected.keep is None or not len(expected):
        return as_data(expected.data)
    values = expected.data.reshape((-1, element.lanes) if element.lanes > 1 else -1)
    keep = _lanes(expected.keep, len(values) * size_bytes // len(expected)).reshape(-1, size_bytes)
    partial = ~keep.all(axis=1)
    if not partial.any():
        return as_data(values)
    masked = element.decode(np.where(keep[partial], element.encode(values[partial], size_bytes), 0))
    merged = np.array(values, object if element.layout is None else None)
    merged[partial] = np.asarray(masked)
    return merged


def without_unset(got: Stream, expected: Stream, output: Output) -> Data:
    """Return verbatim data with zeros where the model has a zero in a byte that is not kept.

    C++ often leaves such a byte unset, and its model then gives 0.
    """
    if expected.keep is None or (keep := _lanes(expected.keep, output.bus_bytes)).all():
        return as_data(got.data)
    seen, due = (output.element.encode(as_data(s.data), output.size_bytes) for s in (got, expected))
    return output.element.decode(np.where(keep.reshape(due.shape) | (due != 0), seen, 0))


def is_sparse(stream: Stream, bus_bytes: int) -> bool:
    """Whether a byte that is not kept comes before one that is, within a packet."""
    if stream.keep is None or not len(stream):
        return False
    keep = _lanes(stream.keep, bus_bytes)
    gaps = ~keep[:-1, -1] & keep[1:, 0]
    if stream.last is not None:
        gaps &= ~stream.last[:-1]
    return bool(gaps.any() or (~keep[:, :-1] & keep[:, 1:]).any())


def _encoded(values: Any, role: str, bits: int) -> Bytes:
    return Element(f"{role} of {bits} bits", bits).encode(values, (bits + 7) // 8)


def _lanes(masks: Any, bus_bytes: int) -> NDArray[np.bool_]:
    return np.unpackbits(_encoded(masks, "TKEEP", bus_bytes), 1, bus_bytes, "little").astype(bool)
