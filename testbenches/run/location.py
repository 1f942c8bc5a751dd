"""Finds the transfer that carried a failure's first wrong value, or shows that none did."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bittrue.testbenches.calls.compare import WrongValues
from bittrue.testbenches.calls.results import Result, stamps_of
from bittrue.testbenches.design.export import STREAMS, Binding, Export
from bittrue.testbenches.run.report import Failure, FirstWrong
from bittrue.testbenches.run.transactions import Transfers
from bittrue.testbenches.sim.messages import Verdict

_SHOWN_BEFORE, _SHOWN_AFTER, _SHOWN_OTHERS = 3, 2, 3
# Other values of these roles say nothing.
_USUAL = {"ID": 0, "DEST": 0, "USER": 0, "RESP": 0, "LAST": 0, "BURST": 1}


@dataclass(frozen=True)
class _Place:
    first: FirstWrong
    #: The transfer that carried it, if one did.
    carrier: tuple[Transfers, int] | None = None
    #: How many of the wrong words no write reached, and whether the first is among them.
    unwritten: int = 0
    is_unwritten: bool = False


def located(
    export: Export, failure: Failure, verdicts: Sequence[Verdict], log: Sequence[Transfers]
) -> Failure:
    """`verdicts` and `log` are those of a run that ended in `failure`."""
    if failure.kind != "mismatch":
        return _at_named_cycle(export, failure, log)
    comparison, results = verdicts[-1].comparison, [verdict.result for verdict in verdicts]
    places = [
        (wrong, place)
        for wrong in (comparison.wrong if comparison else ())
        if (place := _place(export, wrong, results, log))
    ]
    if not places:
        return replace(failure, cycle=stamps_of(results[-1])[1])
    wrong, place = min(places, key=lambda pair: pair[1].first.cycle)
    lines = [*_described(wrong, place), *_around(log, place.first, place.carrier)]
    return replace(failure, cycle=place.first.cycle, first_wrong=place.first, location=(*lines,))


def _at_named_cycle(export: Export, failure: Failure, log: Sequence[Transfers]) -> Failure:
    """The bus models' messages start with the port, and name the cycle."""
    headline = failure.message.partition("\n")[0]
    port, named = headline.partition(":")[0], re.search(r"\bcycle (\d+)", headline)
    beats = [each for each in log if each.port.name == port and each.channel == "T"]
    cycles = [int(each.cycles[-1]) for each in beats or log if len(each.cycles)]
    cycle = int(named[1]) if named else max(cycles, default=None)
    if not named or port not in export.interfaces:
        return replace(failure, cycle=cycle)
    first = FirstWrong(port, int(named[1]))
    return replace(failure, cycle=cycle, first_wrong=first, location=(*_around(log, first, None),))


def _place(
    export: Export, wrong: WrongValues, results: Sequence[Result], log: Sequence[Transfers]
) -> _Place | None:
    argument, word = export.argument(wrong.argument), int(wrong.words[0])
    began, done, _ = stamps_of(results[-1])
    if wrong.address is not None:
        ports = [p.name for p in export.having("m_axi") if argument.memory_port in (None, p.name)]
        writes = [each for each in log if each.port.name in ports and each.channel == "W"]
        return _in_memory(wrong, writes, (writes[0].port.name if writes else ports[0]), results[-1])
    way = argument.way_out
    assert way is not None
    channels = [each for each in log if each.port.name == way.where]
    if way.kind == "ram":
        return _in_ram(wrong, way, channels, results[-1])
    if way.kind == "stream" and channels and channels[0].port.protocol in STREAMS:
        return _in_stream(wrong, channels[0], results)
    if way.kind == "pin" and (sampling := export.sampling):
        # The first sample is at the pins in the cycle after the call begins.
        cycle = began + 1 + sampling.latency_cycles + word * sampling.interval_cycles
        return _Place(FirstWrong(way.where, cycle, beat=word))
    is_mapped = way.kind in ("register", "window")
    address = way.offset + word * wrong.word_bytes if is_mapped else None
    return _Place(FirstWrong(way.where, done, address))


def _during(transfers: Transfers, result: Result) -> NDArray[np.bool_]:
    began, _, ended = stamps_of(result)
    return (transfers.cycles >= began) & (transfers.cycles <= ended)


def _in_memory(
    wrong: WrongValues, writes: Sequence[Transfers], port: str, result: Result
) -> _Place:
    assert wrong.address is not None
    reached = []
    for each in writes:
        assert each.addresses is not None and each.has_address is not None
        lanes = each.port.data.bytes
        beats = np.flatnonzero(_during(each, result) & each.has_address)
        strobes = np.ones((len(beats), lanes), np.uint8)
        if "STRB" in each.payload:
            strobes = np.unpackbits(each.payload["STRB"][beats], 1, lanes, bitorder="little")
        rows, columns = np.nonzero(strobes)
        starts = each.addresses[beats] // np.uint64(lanes) * np.uint64(lanes)
        offsets = (starts - np.uint64(wrong.address)).view(np.int64)[rows] + columns
        reached.append((each, beats[rows], offsets // wrong.word_bytes))
    address = wrong.address + int(wrong.words[0]) * wrong.word_bytes
    return _last_write(wrong, reached, FirstWrong(port, stamps_of(result)[1], address))


def _in_ram(wrong: WrongValues, way: Binding, sides: Sequence[Transfers], result: Result) -> _Place:
    # A block RAM's address counts bytes.
    step = sides[0].port.data.bytes if sides and sides[0].port.protocol == "bram" else 1
    reached = []
    for each in sides:
        writes = np.flatnonzero(_during(each, result) & (each.numbers("WE") != 0))
        reached.append((each, writes, each.numbers("ADDR")[writes].astype(np.int64) // step))
    first = FirstWrong(way.where, stamps_of(result)[1], int(wrong.words[0]) * step)
    return _last_write(wrong, reached, first)


def _last_write(
    wrong: WrongValues,
    reached: Sequence[tuple[Transfers, NDArray[np.intp], NDArray[np.int64]]],
    at_done: FirstWrong,
) -> _Place:
    """`reached` has, for each channel, the indices of its writes and the word that each reached."""
    written = np.concatenate([np.zeros(0, np.int64), *(words for _, _, words in reached)])
    unwritten = int(np.count_nonzero(~np.isin(wrong.words, written)))
    hits = [
        (each, int(own[-1]))
        for each, indices, words in reached
        if (own := indices[words == wrong.words[0]]).size
    ]
    if not hits:
        return _Place(at_done, None, unwritten, is_unwritten=True)
    each, index = max(hits, key=lambda hit: hit[0].cycles[hit[1]])
    first = replace(at_done, port=each.port.name, cycle=int(each.cycles[index]))
    return _Place(first, (each, index), unwritten)


def _in_stream(wrong: WrongValues, beats: Transfers, results: Sequence[Result]) -> _Place | None:
    """Where calls overlap, a call's beats are told from those before it only by their number."""
    name, earliest = beats.port.name, len(results) - 1
    while earliest and stamps_of(results[earliest - 1])[2] > stamps_of(results[earliest])[0]:
        earliest -= 1
    counts = [result.ports[name].write.data_cycles for result in results[earliest:]]
    start = int(np.searchsorted(beats.cycles, stamps_of(results[earliest])[0])) + sum(counts[:-1])
    own, lanes = slice(start, start + counts[-1]), beats.port.data.bytes
    data = beats.payload["DATA"][own]
    kept = np.ones(data.shape, bool)
    if "KEEP" in beats.payload and not wrong.is_in_beats:
        kept = np.unpackbits(beats.payload["KEEP"][own], 1, lanes, bitorder="little") != 0
    offset = int(wrong.words[0]) * wrong.word_bytes
    for mask in (kept, np.ones(data.shape, bool)):  # TKEEP may be undriven.
        seen = data[mask][offset : offset + wrong.word_bytes]
        if seen.size and _is_value(seen.tobytes(), wrong.got_hex, beats.port.data.bits):
            beat = int(np.nonzero(mask)[0][offset])
            first = FirstWrong(name, int(beats.cycles[start + beat]), beat=beat)
            return _Place(first, (beats, start + beat))
    return None


def _is_value(seen: bytes, value_hex: str, bus_bits: int) -> bool:
    """A pin lacks the bits that extend a value's sign to whole bytes."""
    bits = min(8 * len(seen), bus_bits)
    return not value_hex or (int.from_bytes(seen, "little") - int(value_hex, 16)) % (1 << bits) == 0


def _described(wrong: WrongValues, place: _Place) -> Iterator[str]:
    first = place.first
    where = "" if first.address is None else f", address {first.address:#x}"
    where += "" if first.beat is None else f", beat {first.beat}"
    if place.is_unwritten:
        yield (
            f"The first wrong value of `{wrong.label}` was never written: {first.port}{where}. "
            f"The call was done in cycle {first.cycle}."
        )
    else:
        bits = f": 0x{wrong.got_hex}, not 0x{wrong.expected_hex}"
        yield (
            f"The first wrong value of `{wrong.label}` is on {first.port} in cycle {first.cycle}"
            f"{where}{bits if wrong.got_hex and wrong.expected_hex else ''}"
        )
    if place.unwritten > place.is_unwritten:
        yield f"{place.unwritten:,} of its {len(wrong.words):,} wrong words were never written."


def _around(
    log: Sequence[Transfers], first: FirstWrong, carrier: tuple[Transfers, int] | None
) -> list[str]:
    """Return the nearest transfers on the same port, and the last before them on each other."""
    own: list[tuple[int, Transfers, int]] = []
    others: dict[str, tuple[int, Transfers, int]] = {}
    for each in log:
        end = int(np.searchsorted(each.cycles, first.cycle, "right"))
        if each.port.name == first.port:
            near = range(max(end - _SHOWN_BEFORE - 1, 0), min(end + _SHOWN_AFTER, len(each.cycles)))
            own += [(int(each.cycles[index]), each, index) for index in near]
        elif end and each.port.protocol != "s_axilite":
            latest = int(each.cycles[end - 1]), each, end - 1
            others[each.port.name] = max(latest, others.get(each.port.name, latest), key=_cycle)
    own.sort(key=lambda row: (row[0], carrier is not None and row[1] is carrier[0]))
    end = sum(cycle <= first.cycle for cycle, _, _ in own)
    shown = sorted(others.values(), key=_cycle)[-_SHOWN_OTHERS:]
    shown += own[max(end - _SHOWN_BEFORE - 1, 0) : end + _SHOWN_AFTER]
    lines = []
    for cycle, each, index in sorted(shown, key=_cycle):
        mark = ">" if carrier and carrier[0] is each and carrier[1] == index else " "
        lines.append(f"  {mark} cycle {cycle}: {_transfer(each, index)}")
    return lines


def _cycle(row: tuple[int, Transfers, int]) -> int:
    return row[0]


def _transfer(each: Transfers, index: int) -> str:
    values, address = each.values(index), each.address(index)
    lanes = (1 << each.port.data.bytes) - 1
    usual = {**_USUAL, "STRB": lanes, "KEEP": lanes, "WE": 1}
    usual["SIZE"] = each.port.data.bytes.bit_length() - 1
    words = [each.port.name, *([] if each.channel == "T" else [each.channel])]
    words += [] if address is None else [f"address {address:#x}"]
    words += [f"{role} {value:#x}" for role, value in values.items() if usual.get(role) != value]
    return " ".join(words)
