"""What the vendor's co-simulation left in a solution: each port's words, and each call's latency.

`sim/tv/cdatafile` has the inputs, and `sim/tv/rtldatafile` the RTL's outputs, in one file a port.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bittrue._reading import read_bytes, to_text
from bittrue.errors import InputError

MAX_FILE_BYTES = 1 << 30
_BINARY_END = bytes.fromhex("5a5aa5a50f0ff0f0")
_COUNT_BYTES, _MAX_WORD_BYTES = 8, 512
_TRANSACTION = re.compile(r"\[\[transaction\]\]\s*\d+(.*?)(?:\[\[/transaction\]\]|\Z)", re.S)
_FILE = re.compile(r"(?:c\.\w+\.autotv(in)|rtl\.\w+\.autotv(out))_(\w+)\.dat")

#: One port's words in one call. None stands for a word with unknown bits.
Words = Sequence[int | None]


@dataclass(frozen=True)
class Recording:
    #: By port, and then by call.
    inputs: Mapping[str, Sequence[Words]]
    outputs: Mapping[str, Sequence[Words]]
    latencies_cycles: Sequence[int]
    #: By port, for a binary file. A text file's words are as wide as their port.
    word_bytes: Mapping[str, int]

    @property
    def calls(self) -> int:
        return max(map(len, self.outputs.values()), default=0)


def read_recording(solution: Path | None, origin: str) -> Recording:
    if not solution or not any(solution.glob("sim/tv/rtldatafile/*autotvout*")):
        raise InputError(
            f"{origin} has no recorded outputs. The vendor's co-simulation writes them to "
            "sim/tv/rtldatafile in the solution."
        )
    counts = _numbers(solution / "sim/tv/cdatafile/ref.tcl", "set trans_num")
    found: dict[str, dict[str, Sequence[Words]]] = {"in": {}, "out": {}}
    word_bytes: dict[str, int] = {}
    for path in sorted(solution.glob("sim/tv/*datafile/*.dat")):
        if name := _FILE.fullmatch(path.name):
            content = read_bytes(path, MAX_FILE_BYTES, "a recording")
            is_binary = content.endswith(_BINARY_END)
            try:
                calls, size = _binary(content, counts) if is_binary else _text(to_text(content))
            except ValueError as error:
                raise InputError(f"{path} is damaged: {error}") from None
            found[name[1] or name[2]] |= {name[3]: calls} if calls else {}
            word_bytes |= {name[3]: size} if size else {}
    latencies = _numbers(solution / "sim/report/verilog/result.transaction.rpt", r"transaction.*:")
    return Recording(found["in"], found["out"], latencies, word_bytes)


def _numbers(path: Path, label: str) -> list[int]:
    text = to_text(read_bytes(path, MAX_FILE_BYTES, "a report")) if path.is_file() else ""
    return [int(number) for number in re.findall(rf"^{label}\s+(\d{{1,18}})", text, re.M)]


def _binary(content: bytes, call_counts: Sequence[int]) -> tuple[Sequence[Words], int]:
    """The size of a word is not told, but few sizes make the counts add up."""
    tried = {size: _starts(content, size) for size in range(1, _MAX_WORD_BYTES + 1)}
    fitting = {size: starts for size, starts in tried.items() if starts is not None}
    if not fitting:
        raise ValueError("its counts do not add up to its length")
    size = min(
        fitting, key=lambda size: (len(fitting[size]) not in call_counts, len(fitting[size]))
    )
    return [
        [int.from_bytes(content[at : at + size]) for at in each] for each in fitting[size]
    ], size


def _text(text: str) -> tuple[Sequence[Words], None]:
    if "[[[/runtime]]]" not in text:
        raise ValueError("it is cut short, as when a co-simulation is stopped")
    calls = [body.lower().replace("0x", "").split() for body in _TRANSACTION.findall(text)]
    return [list(map(_word, words)) for words in calls], None


def _word(digits: str) -> int | None:
    return None if "x" in digits or "z" in digits else int(digits, 16)


def _starts(content: bytes, word_bytes: int) -> list[range] | None:
    """Each call has a count and then its words, all big-endian."""
    starts, at, end = [], 0, len(content) - len(_BINARY_END)
    while at < end:
        first = at + _COUNT_BYTES
        at = first + word_bytes * int.from_bytes(content[at:first])
        starts.append(range(first, at, word_bytes))
    return starts if at == end else None
