"""Bytes to stream beats and back, with TKEEP, TLAST and TUSER where a DMA would put them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import DeviceError
from bittrue.testbenches.design.elements import Bytes, widened
from bittrue.testbenches.design.export import Interface

# As kPayloadRoles in stream.h.
_PAYLOAD_ROLES = ("TDATA", "TKEEP", "TSTRB", "TLAST", "TUSER", "TID", "TDEST")
#: The side channels that carry numbers, by their field in a `Stream`.
TAG_ROLES = {"user": "TUSER", "id": "TID", "dest": "TDEST"}


@dataclass(frozen=True)
class Beats:
    #: `data` and `keep` have one row for each beat, and one column for each byte of the bus.
    data: Bytes
    keep: NDArray[np.bool_]
    last: NDArray[np.bool_]
    #: A row of bytes for each beat, by role, for the `TAG_ROLES` that the port has.
    tags: Mapping[str, Bytes] = field(default_factory=dict)

    @property
    def user(self) -> NDArray[np.bool_]:
        """Bit 0 of TUSER, which marks the start of a video frame."""
        if "TUSER" not in self.tags:
            return np.zeros(len(self), bool)
        return self.tags["TUSER"][:, 0] & 1 == 1

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, beats: slice) -> "Beats":
        tags = {role: rows[beats] for role, rows in self.tags.items()}
        return Beats(self.data[beats], self.keep[beats], self.last[beats], tags)

    def __add__(self, other: "Beats") -> "Beats":
        return Beats(
            np.concatenate([self.data, other.data]),
            np.concatenate([self.keep, other.keep]),
            np.concatenate([self.last, other.last]),
            {role: np.concatenate([rows, other.tags[role]]) for role, rows in self.tags.items()},
        )


@dataclass(frozen=True)
class Frame:
    """The shape of one call's data on a stream. Only `rows` and `video` have several rows."""

    framing: str
    rows: int
    row_bytes: int

    def beats(self, stream: Interface) -> int:
        return self.rows * -(-self.row_bytes // stream.data.bytes)

    def kept_row_bytes(self, stream: Interface) -> int:
        """Without TKEEP, the padding of a row's last beat cannot be told from data."""
        padding = 0 if "TKEEP" in stream.pins else -self.row_bytes % stream.data.bytes
        return self.row_bytes + padding


def to_beats(stream: Interface, payload: Bytes, frame: Frame) -> Beats:
    bus_bytes, count = stream.data.bytes, frame.beats(stream)
    padded_bytes = frame.row_bytes + -frame.row_bytes % bus_bytes
    rows = payload.reshape(frame.rows, frame.row_bytes)
    last = np.zeros(count, bool)
    if count and frame.framing != "none":
        last.reshape(frame.rows, -1)[:, -1] = True
    pins = {role: stream.pins[role] for role in TAG_ROLES.values() if role in stream.pins}
    tags = {role: np.zeros((count, pin.bytes), np.uint8) for role, pin in pins.items()}
    if "TUSER" in tags and frame.framing == "video":
        tags["TUSER"][:1, 0] = 1
    data, keep = widened(rows, padded_bytes), np.zeros((frame.rows, padded_bytes), bool)
    keep[:, : frame.row_bytes] = True
    return Beats(data.reshape(count, bus_bytes), keep.reshape(count, bus_bytes), last, tags)


def with_noise(beats: Beats, noise: Bytes) -> Beats:
    """Fill the bytes that are not kept. A receiver that uses them must not find zeros there."""
    data = beats.data.copy()
    data[~beats.keep] = noise
    return replace(beats, data=data)


def _field_bytes(stream: Interface) -> dict[str, int]:
    """Return the size of each field of a beat's record, by role."""
    return {role: stream.pins[role].bytes for role in _PAYLOAD_ROLES if role in stream.pins}


def _has_only_data(stream: Interface) -> bool:
    return stream.pins.keys().isdisjoint(_PAYLOAD_ROLES[1:])


def pack(stream: Interface, beats: Beats) -> Bytes:
    """Return the records that the native source sends."""
    if _has_only_data(stream):
        return beats.data.copy()
    keep = np.packbits(beats.keep, axis=1, bitorder="little")
    last = beats.last[:, None].astype(np.uint8)
    values = {"TDATA": beats.data, "TKEEP": keep, "TSTRB": keep, "TLAST": last, **beats.tags}
    return np.hstack([widened(values[role], size) for role, size in _field_bytes(stream).items()])


def unpack(stream: Interface, records: Bytes) -> Beats:
    """Read the records that the native sink made."""
    if _has_only_data(stream):
        data = records.reshape(-1, stream.data.bytes)
        return Beats(data, ~np.zeros(data.shape, bool), np.zeros(len(data), bool), {})
    sizes = _field_bytes(stream)
    table = records.reshape(-1, sum(sizes.values()))
    fields = dict(zip(sizes, np.hsplit(table, np.cumsum(list(sizes.values()))), strict=False))
    data = fields["TDATA"]
    keep = np.ones(data.shape, bool)
    if "TKEEP" in fields:
        keep = np.unpackbits(fields["TKEEP"], 1, data.shape[1], "little").astype(bool)
    last = fields["TLAST"][:, 0] & 1 == 1 if "TLAST" in fields else np.zeros(len(data), bool)
    return Beats(data, keep, last, {r: fields[r] for r in TAG_ROLES.values() if r in fields})


def with_data(stream: Interface, records: Bytes, data: Bytes) -> Bytes:
    """Return the native sink's records with the TDATA that another sink took."""
    size = sum(_field_bytes(stream).values())
    return np.hstack([data, records.reshape(-1, size)[:, stream.data.bytes :]]).ravel()


def from_beats(stream: Interface, beats: Beats, frame: Frame | None, framing: str) -> Bytes:
    """Return the kept bytes of an output, having checked that a DMA would receive them."""
    if _has_only_data(stream):
        payload = beats.data.flatten()
    else:
        _check_packets(stream, beats, frame, framing)
        payload = beats.data[beats.keep]
    if frame is None:
        return payload
    rows = payload.reshape(frame.rows, frame.kept_row_bytes(stream))
    return rows[:, : frame.row_bytes].ravel()


def _check_packets(stream: Interface, beats: Beats, frame: Frame | None, framing: str) -> None:
    ends = np.cumsum(beats.keep.sum(axis=1))
    counts = (
        f"{frame.beats(stream) if frame else 'any number of'} beats expected, {len(beats)} seen"
    )
    if "TLAST" in stream.pins and framing != "none" and len(beats):
        has_end = beats.last[ends == ends[-1]].any()
        if frame and frame.row_bytes:
            # An earlier wrong mark is the cause of whatever is wrong with the last.
            _check_marks(stream, beats if has_end else beats[:-1], ends, frame, counts)
        if not has_end:
            raise DeviceError(
                "hang",
                f"{stream.name}: {counts}, but the last has no TLAST, so a DMA would wait forever. "
                "Set TLAST on the final beat.",
            )
    _check_nothing_follows(stream, beats, ends, framing, counts)


def _check_nothing_follows(
    stream: Interface, beats: Beats, ends: NDArray[np.int64], framing: str, counts: str
) -> None:
    """A beat with no bytes may bring the TLAST of the data before it, and nothing more."""
    if not len(beats):
        return
    tail = ends == ends[-1]
    has_packets = "TLAST" in stream.pins and framing != "none"
    final = int(np.argmax(tail & beats.last if has_packets else tail))
    if final < len(beats) - 1:
        raise DeviceError(
            "protocol",
            f"{stream.name}: beat {final + 2} has no bytes, and follows the last ({counts}). A "
            "receiver would take it for the start of the next packet [framing]",
        )


def _check_marks(
    stream: Interface, beats: Beats, ends: NDArray[np.int64], frame: Frame, counts: str
) -> None:
    total, ends = ends[-1], ends[: len(beats)]
    at_row_end = (ends % frame.kept_row_bytes(stream) == 0) & (ends > 0)
    missing = at_row_end & ~np.isin(ends, ends[beats.last]) & (ends < total)
    wrong = {"TLAST is high": beats.last & ~at_row_end, "TLAST is low": missing}
    if frame.framing == "video" and "TUSER" in stream.pins:
        first = np.arange(len(beats)) == 0
        wrong |= {"TUSER is low": first & ~beats.user, "TUSER is high": beats.user & ~first}
    firsts = {what: int(flags.argmax()) for what, flags in wrong.items() if flags.any()}
    if firsts:
        what = min(firsts, key=firsts.__getitem__)
        raise DeviceError(
            "protocol",
            f"{stream.name}: {what} on beat {firsts[what] + 1} ({counts}), which breaks "
            f"{frame.framing} framing. If another is meant, state it with framing= [framing]",
        )
