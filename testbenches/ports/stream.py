"""Streams: AXI-Stream, and ap_fifo, ap_hs and ap_vld under its role names."""

import enum
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.testbenches.design.elements import Bytes
from bittrue.testbenches.design.export import STREAMS, Binding, Export, Interface, Pin
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports import framing, side_channels
from bittrue.testbenches.ports.framing import Beats, Frame
from bittrue.testbenches.ports.free_pins import FreePins
from bittrue.testbenches.ports.fresh import FreshResult
from bittrue.testbenches.ports.kind import (
    BoardInput,
    Bus,
    Captured,
    Extent,
    NativePort,
    PortKind,
    refuse_array,
)
from bittrue.testbenches.ports.transfers import (
    MAX_ARGUMENT_BYTES,
    Input,
    Needs,
    Output,
    Plan,
    Stamps,
)
from bittrue.vectors.manifest import Kind
from bittrue.vectors.stream import SIDE_CHANNELS, Stream

_AXIS_ROLES = "T(?:VALID|READY|DATA|KEEP|STRB|LAST|USER|ID|DEST)"
# Suffixes by role. A stream of a protocol has all of them.
_SUFFIXES = (
    ("ap_fifo", {"TDATA": "_dout", "TVALID": "_empty_n", "TREADY": "_read"}),
    ("ap_fifo", {"TDATA": "_din", "TVALID": "_write", "TREADY": "_full_n"}),
    ("ap_hs", {"TDATA": "", "TVALID": "_ap_vld", "TREADY": "_ap_ack"}),
    ("ap_vld", {"TDATA": "", "TVALID": "_ap_vld"}),
)
_GUESSED_BEATS = 16


class Ending(enum.IntEnum):
    """What ends a call's share of an output stream. Mirrors `Sink::Ending` in stream.h."""

    COUNT = 0
    #: A generator never stops by itself, so READY stops it.
    COUNT_THEN_PAUSE = 1
    DONE = 2
    DONE_AND_LAST = 3


class _Record(enum.IntEnum):
    BEATS = 0
    BEAT_COUNTS = 1
    OFFER_CYCLES = 2


class Streams(PortKind):
    """Its inputs are the `Beats` of each stream."""

    protocols = STREAMS
    bindings: ClassVar[Mapping[str, Kind]] = {"stream": "receive"}
    order = 30
    counts_traffic = True

    def __init__(self, export: Export, options: Options) -> None:
        super().__init__(export, options)
        self._framing = export.by_carrier(options.framing)
        # Results of flush beats that are still inside the device, by output stream.
        self._stale_beats: dict[str, int] = {}
        self._stable_streams = {
            way.where
            for argument in export.arguments
            if (way := argument.way_in) and way.kind == "stream" and self.is_stable(argument)
            if self._is_held(export.interfaces[way.where])
        }
        self._results: dict[str, FreshResult] = {}
        self._beats_seen: dict[str, int] = {}

    # ---- Reading an export ----

    @classmethod
    def claim(cls, pins: FreePins) -> None:
        def add(name: str, protocol: str, found: Mapping[str, Pin]) -> None:
            stream = pins.claim(name, protocol, found)
            ways = pins.ways_in if stream.is_source else pins.ways_out
            ways[name] = Binding("stream", name, stream.data.bits)

        for name, found in pins.groups(_AXIS_ROLES, any_case=True).items():
            if not found.keys() & {"TVALID", "TREADY"}:
                continue  # A scalar such as `first_tid`
            if missing := [role for role in ("TDATA", "TVALID", "TREADY") if role not in found]:
                raise InputError(f"{name} lacks the AXI-Stream signals {', '.join(missing)}")
            add(name, "axis", found)
        for protocol, suffixes in _SUFFIXES:
            for name in pins.groups(suffixes["TVALID"][1:]):
                if all(name + suffix in pins.free for suffix in suffixes.values()):
                    add(name, protocol, {r: pins.free[name + end] for r, end in suffixes.items()})

    def describe(self, interface: Interface) -> str:
        marks = [role for role in ("TLAST", "TKEEP", "TUSER") if role in interface.pins]
        return ", ".join([super().describe(interface), *marks])

    def extent(self, way: Binding) -> Extent | None:
        stream = self.export.interfaces[way.where]
        if stream.protocol == "ap_hs":
            return None
        return Extent(_GUESSED_BEATS if stream.is_axi else 1, follows_size=True)

    # ---- Planning a call ----

    def packs(self, way: Binding) -> bool:
        return self.export.interfaces[way.where].is_axi

    def add_input(self, plan: Plan, given: Input) -> None:
        stream = self.export.interfaces[given.way.where]
        if self._is_held(stream):
            refuse_array(given)
        shape = () if given.stream is not None else given.shape
        frame = self._frame(given.argument.name, stream, shape, given.rows.size)
        beats = framing.to_beats(stream, given.rows, frame)
        if given.stream is not None:
            side_channels.check_stream(stream, given.stream, given.rows.size)
            beats = side_channels.with_side_channels(stream, beats, given.stream)
        has_gaps = "TKEEP" in stream.pins and not self._is_verbatim(given.stream)
        if has_gaps and (unkept := beats.keep.size - np.count_nonzero(beats.keep)):
            beats = framing.with_noise(beats, plan.noise(stream.name, int(unkept)))
        self.inputs(plan)[stream.name] = beats
        plan.input_beats = max(plan.input_beats, len(beats))

    def add_output(self, plan: Plan, output: Output) -> None:
        assert output.way
        name, stream = output.argument.name, self.export.interfaces[output.way.where]
        shape = output.word_shape
        if plan.samples and not shape:
            shape = (plan.samples,)
        if stream.protocol == "ap_vld" and not shape:
            pass  # A scalar may be written many times. The last value counts.
        elif shape is not None:
            size_bytes = int(np.prod(shape)) * output.size_bytes
            frame = self._frame(name, stream, shape if output.stream is None else (), size_bytes)
            if output.stream is not None:
                side_channels.check_stream(stream, output.stream, size_bytes)
            plan.size_bytes += size_bytes
            output = replace(output, framing=frame.framing, frame=frame)
        elif self.export.runs_freely:
            raise InputError("a free-running device never says done. Pass an array of the size due")
        else:
            output = replace(output, framing=self._framing.get(name, "packet"))
        notes: tuple[str, ...] = ()
        if stream.is_axi and "TLAST" not in stream.pins and output.framing != "none":
            notes = (f"`{name}` has no TLAST, without which a DMA never finishes receiving",)
        output = replace(output, is_verbatim=self._is_verbatim(output.stream))
        ignored = tuple(self._ignored(stream, output))
        output = replace(output, ignored=ignored, notes=notes, bus_bytes=stream.data.bytes)
        super().add_output(plan, output)

    def _ignored(self, stream: Interface, output: Output) -> Iterator[str]:
        """Yield the side channels that neither the framing nor a model's `Stream` checks."""
        checked = set()
        if not output.is_verbatim:
            checked |= {"keep", "last"} if output.framing != "none" else {"keep"}
        if output.framing == "video" and "TUSER" in stream.pins and stream.pins["TUSER"].bits == 1:
            checked.add("user")
        for channel in SIDE_CHANNELS:
            is_given = output.is_expected and getattr(output.stream, channel, None) is not None
            pin = stream.pins.get(f"T{channel.upper()}")
            if pin and channel not in checked and not is_given:
                yield pin.name
        if any(output.argument in self.export.carriers(n) for n in self.options.undriven_keep):
            yield f"{stream.name}_TKEEP"

    def needs(self, earlier: Plan, later: Plan) -> Needs:
        """Beats are shared out among calls by their count, or else by the ap_done pin."""
        needs = Needs.QUIET if self.options.flush else Needs.NOTHING
        for name, output, _ in self.outputs(earlier):
            is_counted = output.frame is not None
            if is_counted != (later.outputs[name].frame is not None):
                return Needs.QUIET
            if not is_counted and not self.export.is_started_by_pin:
                return Needs.QUIET
            # A write in an early stage can be given to its call only if every call makes one.
            is_sometimes_due = output.is_expected != later.outputs[name].is_expected
            if not is_counted and is_sometimes_due:
                return Needs.QUIET
            if not is_counted and output.before is not None:
                needs |= Needs.DONE
        for name in self._stable_streams:
            if not np.array_equal(self.inputs(earlier)[name].data, self.inputs(later)[name].data):
                needs |= Needs.DONE
        return needs

    def board_inputs(self, plan: Plan) -> Iterator[BoardInput]:
        for name, beats in self.inputs(plan).items():
            word_bytes = beats.data.shape[1] if beats.keep.all() else 1
            yield BoardInput(name, "send", beats.data[beats.keep], word_bytes)

    def _is_verbatim(self, given: Stream | None) -> bool:
        return given is not None and self.options.verbatim_streams

    def _is_held(self, stream: Interface) -> bool:
        """Whether an input is one value that stays valid until ap_ready."""
        return stream.protocol == "ap_vld" and not self.export.runs_freely

    def _frame(self, name: str, stream: Interface, shape: Sequence[int], size_bytes: int) -> Frame:
        user = stream.pins.get("TUSER")
        is_video = user is not None and user.bits == 1 and len(shape) >= 2
        style = self._framing.get(name, "video" if is_video else "packet")
        has_rows = style in ("rows", "video") and len(shape) >= 2 and size_bytes > 0
        rows = shape[0] if has_rows else 1
        return Frame(style, rows, size_bytes // rows)

    # ---- Running a batch ----

    def native_ports(self, interface: Interface) -> list[NativePort]:
        if interface.is_source:
            model = "held_source" if self._is_held(interface) else "source"
        else:
            model = "axi_sink" if interface.is_axi else "sink"
        return [NativePort(model, interface.name, interface.pins, interface.is_axi)]

    async def watch(self, bus: Bus, plan: Plan) -> None:
        for result in self._slow_results(bus, plan):
            await result.before_arguments(bus)

    async def read_back(self, bus: Bus, plan: Plan) -> Captured:
        for result in self._slow_results(bus, plan):
            await result.await_it(bus, plan.input_beats)
        return {}

    def _slow_results(self, bus: Bus, plan: Plan) -> Iterator[FreshResult]:
        """Yield the scalar outputs of a free-running device whose pass may take any time."""
        export = self.export
        if not export.runs_freely or not export.estimate or export.longest_pass_cycles:
            return

        async def was_written(port: str) -> bool:
            count = int(bus.collect(port, _Record.BEAT_COUNTS).view(np.uint64).sum())
            seen, self._beats_seen[port] = self._beats_seen.get(port, 0), count
            return count > seen

        for name, output, way in self.outputs(plan):
            if output.frame is None:
                ask = functools.partial(was_written, way.where)
                result = FreshResult(export, self.options, f"`{name}`", ask)
                yield self._results.setdefault(name, result)

    def open(self, bus: Bus, plans: Sequence[Plan]) -> None:
        flush = self.options.flush
        for call, plan in enumerate(plans):
            for name, beats in self.inputs(plan).items():
                stream, required = self.export.interfaces[name], len(beats)
                if flush:
                    zeros = np.zeros(flush * stream.data.bytes, np.uint8)
                    beats += framing.to_beats(stream, zeros, Frame("packet", 1, zeros.size))
                bus.load(
                    name,
                    call,
                    framing.pack(stream, beats),
                    len(beats),
                    required,
                    name in self._stable_streams,
                )
            for _, output, way in self.outputs(plan):
                bus.load(
                    way.where,
                    call,
                    None,
                    *self._expectation(plan, output, way),
                    output.stream is not None,
                )
                self._beats_seen[way.where] = 0

    def open_for_warm_up(self, bus: Bus, plan: Plan) -> None:
        """Send a call's inputs, and discard whatever comes out."""
        for name, beats in self.inputs(plan).items():
            bus.load(name, 0, framing.pack(self.export.interfaces[name], beats), len(beats))
        for _, _, way in self.outputs(plan):
            bus.load(way.where, 0, None, 0, 2**62, Ending.COUNT)

    def _expectation(self, plan: Plan, output: Output, way: Binding) -> tuple[int, int, Ending]:
        """Return the bytes to wait for, the most that may come, and what ends the call's share."""
        export, stream = self.export, self.export.interfaces[way.where]
        if output.frame is None and export.runs_freely:
            # With no done to wait for, a scalar's first write ends the call.
            return stream.data.bytes, MAX_ARGUMENT_BYTES, Ending.COUNT
        if output.frame is None:
            has_packets = "TLAST" in stream.pins and output.framing != "none"
            return 0, MAX_ARGUMENT_BYTES, Ending.DONE_AND_LAST if has_packets else Ending.DONE
        due = output.frame.rows * output.frame.kept_row_bytes(stream)
        due += self._stale_beats.get(stream.name, 0) * stream.data.bytes
        ending = Ending.COUNT_THEN_PAUSE if self._generates(plan) else Ending.COUNT
        return due, due + self.options.flush * stream.data.bytes, ending

    def _generates(self, plan: Plan) -> bool:
        return self.export.runs_freely and not self.inputs(plan)

    def collect(self, bus: Bus, plans: Sequence[Plan], stamps: Sequence[Stamps]) -> list[Captured]:
        captured: list[Captured] = [{} for _ in plans]
        for name, output, way in self.outputs(plans[0]):
            stream = self.export.interfaces[way.where]
            beats = framing.unpack(stream, bus.collect(way.where, _Record.BEATS))
            counts = [len(beats)]
            if len(plans) > 1:
                counts = bus.collect(way.where, _Record.BEAT_COUNTS).view(np.uint64).tolist()
            if len(plans) > 1 and output.frame is None:
                offers = bus.collect(way.where, _Record.OFFER_CYCLES).view(np.int64)
                equal = self._equal_shares(offers, stamps)
                if not equal and output.is_expected is None and not stream.has_handshake:
                    self._refuse_unowned(name, offers, stamps)
                counts = equal or counts
            first = 0
            for plan, count, outputs in zip(plans, counts, captured, strict=True):
                own = beats[first : first + count] if len(plans) > 1 else beats
                outputs[name] = self._own_beats(plan, name, stream, own)
                first += count
        return captured

    def _equal_shares(self, offers: NDArray[np.int64], stamps: Sequence[Stamps]) -> list[int]:
        """A pipeline may write in an early stage, before the ap_done of the calls ahead.

        Return the same number of beats for each call, if each then lies within its own call.
        """
        each, rest = divmod(len(offers), len(stamps))
        architecture = self.export.architecture
        if rest or not each or architecture == "dataflow":
            return []
        if each > 1 and architecture != "pipeline":
            return []
        shares = offers.reshape(-1, each)
        fits = all(
            call.began < share[0] and share[-1] <= call.ended
            for call, share in zip(stamps, shares, strict=True)
        )
        return [each] * len(stamps) if fits else []

    def _refuse_unowned(
        self, name: str, offers: NDArray[np.int64], stamps: Sequence[Stamps]
    ) -> None:
        """With no model to tell, a write made while two calls were in flight may be either's."""
        if self.export.architecture == "dataflow":
            return  # A process with an output waits for the region's ap_done.
        begun = np.searchsorted([call.began for call in stamps], offers)
        done = np.searchsorted([call.done for call in stamps], offers)
        if (begun - done > 1).any():
            raise InputError(
                f"`{name}` was written {len(offers)} times in {len(stamps)} calls that overlapped, "
                "so nothing tells which call made each write. In each call pass an array as long "
                "as the writes due, or state overlap=False."
            )

    def _own_beats(self, plan: Plan, name: str, stream: Interface, beats: Beats) -> Beats:
        """Leave out the results of flush beats, and what no READY could hold back."""
        frame = plan.outputs[name].frame
        if frame and self.options.flush:
            first = self._stale_beats.get(stream.name, 0)
            end = first + frame.beats(stream)
            self._stale_beats[stream.name] = self.options.flush - (len(beats) - end)
            return beats[first:end]
        if frame and self._generates(plan) and not stream.has_handshake:
            return beats[: frame.beats(stream)]
        return beats

    def decode(self, output: Output, captured: Beats) -> Any:
        assert output.way
        stream = self.export.interfaces[output.way.where]
        if output.is_verbatim:
            return output.decode(captured.data)
        if output.stream is not None:
            # Its beats were counted. Where it gives TLAST, that is compared beat by beat.
            if output.stream.last is None and output.is_expected:
                whole = replace(captured, keep=np.ones_like(captured.keep))
                framing.from_beats(stream, whole, output.frame, output.framing)
            return output.decode(captured.data[captured.keep])
        payload = framing.from_beats(stream, captured, output.frame, output.framing)
        if output.frame or stream.protocol != "ap_vld":
            return output.decode(payload)
        return output.decode_scalar(payload[-output.size_bytes :])

    def stream(self, output: Output, captured: Beats) -> Stream | None:
        assert output.way
        stream = self.export.interfaces[output.way.where]
        if not stream.is_axi and output.stream is None:
            return None
        return side_channels.to_stream(stream, captured, output)

    # ---- Running a table ----

    def takes_table(self, plan: Plan) -> bool:
        are_scalars = all(output.frame is None for _, output, _ in self.outputs(plan))
        return are_scalars and all(s.protocol == "ap_vld" for s in self.export.having(*STREAMS))

    def open_table(self, bus: Bus, columns: Sequence[Input], plan: Plan) -> None:
        for given in (given for given in columns if given.way.kind == "stream"):
            bus.load_each(
                given.way.where, given.rows, 1, 1, given.way.where in self._stable_streams
            )
        for _, output, way in self.outputs(plan):
            bus.load_each(way.where, None, *self._expectation(plan, output, way))

    def collect_table(
        self, bus: Bus, plan: Plan, began: NDArray[np.int64], ended: NDArray[np.int64]
    ) -> dict[str, Bytes] | None:
        """Only where `collect` would give each call exactly one write."""
        words = {}
        for name, _, way in self.outputs(plan):
            offers = bus.collect(way.where, _Record.OFFER_CYCLES).view(np.int64)
            if self.export.architecture == "dataflow":
                is_one_each = (
                    bus.collect(way.where, _Record.BEAT_COUNTS).view(np.int64) == 1
                ).all()
            else:
                is_one_each = (
                    len(offers) == len(began) and ((began < offers) & (offers <= ended)).all()
                )
            if not is_one_each:
                return None
            words[name] = bus.collect(way.where, _Record.BEATS).reshape(len(began), -1)
        return words

    def after_reset(self) -> None:
        self._stale_beats.clear()
        self._results.clear()
        self._beats_seen.clear()
