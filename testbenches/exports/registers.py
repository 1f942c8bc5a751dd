"""AXI-Lite register maps, from the address comment that the HLS tools write or as a user states."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bittrue.errors import InputError
from bittrue.testbenches.exports.model import Binding

_ENTRY = re.compile(r"\s*//\s*(0x[0-9a-f]+)\s*([:~])\s*(.*)", re.I)
_BITS = re.compile(r"\s*//\s*bit\s+(\d+)(?:\s*~\s*(\d+))?\s*-\s*(\w+)[^(]*\(([^)]*)\)", re.I)
_MEMORY = re.compile(r"Memory '(\w+)' \((\d+) \* (\d+)b\)", re.I)
_SIGNAL = re.compile(r"(Data|Control) signal of (\w+)", re.I)


@dataclass
class RegisterMap:
    """One bundle's arguments by RTL name, and the names of the bits of its control register."""

    bundle: str
    ways_in: dict[str, Binding] = field(default_factory=dict)
    ways_out: dict[str, Binding] = field(default_factory=dict)
    control_bits: set[str] = field(default_factory=set)


def parse(comment: str, bundle: str) -> RegisterMap:
    found = RegisterMap(bundle)
    offset, title, window_start = 0, "", None
    for line in comment.splitlines():
        if entry := _ENTRY.match(line):
            offset, title = int(entry[1], 16), entry[3]
            if (memory := _MEMORY.match(title)) and window_start is not None:
                window = Binding("window", bundle, int(memory[3]), window_start, int(memory[2]))
                found.ways_in[memory[1]] = found.ways_out[memory[1]] = window
            if offset == 0 and title.lower().startswith("control signals"):
                found.control_bits.add("ap_start")
            window_start = offset if entry[2] == "~" else None
        elif bits := _BITS.match(line):
            signal = _SIGNAL.match(title)
            ways = found.ways_in if "write" in bits[4].lower() else found.ways_out
            if signal and signal[1].lower() == "data":
                first = ways.get(signal[2], Binding("register", bundle, 0, offset))
                ways[signal[2]] = replace(
                    first, bits=8 * (offset - first.offset) + int(bits[1]) + 1
                )
            elif signal and bits[3].endswith("_ap_vld") and signal[2] in ways:
                ways[signal[2]] = replace(ways[signal[2]], valid=offset)
            elif offset == 0:
                found.control_bits.add(bits[3])
    return found


def read_maps(
    bundles: Sequence[str],
    sources: Sequence[str],
    headers: Sequence[str],
    stated: Mapping[str, Any],
) -> list[RegisterMap]:
    """Return each bundle's map: from the Verilog, else a driver header, with `stated` on top."""
    comments = _comments_by_module(sources) or _comments_by_heading(headers)
    maps = {}
    for bundle in bundles:
        ending = f"_{bundle.lower().removeprefix('s_axi_')}_s_axi"
        mine = [text for name, text in comments.items() if f"_{name.lower()}".endswith(ending)]
        if not mine and len(bundles) == len(comments) == 1:
            mine = list(comments.values())
        if not mine and not stated:
            raise InputError(
                f"{bundle} has no address comment. State its map, as in "
                "registers={'ap_ctrl': 0x00, 'src': (0x10, 64), 'n': 0x1c}"
            )
        maps[bundle] = parse(mine[0] if mine else "", bundle)
    for key, value in stated.items():
        bundle, _, name = key.rpartition(".")
        bundle = bundle or (bundles[0] if len(bundles) == 1 else "")
        if bundle not in maps:
            choices = ", ".join(f"'{known}.{name}'" for known in bundles) or "there is none"
            raise InputError(f"registers: name the AXI-Lite bundle of `{key}`: {choices}")
        _state(maps[bundle], name, value)
    return list(maps.values())


def _has_map(text: str) -> bool:
    return any(_ENTRY.match(line) for line in text.splitlines())


def _comments_by_module(sources: Sequence[str]) -> dict[str, str]:
    comments = {}
    for source in sources:
        for text in source.split("endmodule"):
            module = re.search(r"^[ \t]*(?:\(\*.*\*\)\s*)?module\s+(\w+)", text, re.M)
            if (
                module
                and re.search(r"signals? of|Control signals|Memory '", text)
                and _has_map(text)
            ):
                comments[module[1]] = text
    return comments


def _comments_by_heading(headers: Sequence[str]) -> dict[str, str]:
    """A driver header repeats each comment under a line that holds only its bundle's name."""
    comments: dict[str, str] = {}
    for header in headers:
        parts = re.split(r"^// (\w+)\s*$", header, flags=re.M)
        sections = zip(parts[1::2], parts[2::2], strict=True)
        comments |= {f"{name}_s_axi": text for name, text in sections if _has_map(text)}
    return comments


def _state(register_map: RegisterMap, name: str, value: Any) -> None:
    parts = list(value) if isinstance(value, tuple | list) else [value]
    defaults = [None, 32, "out" if name in ("return", "ap_return") else "in"]
    offset, bits, direction, *rest = parts + defaults[len(parts) :]
    numbers = isinstance(offset, int) and isinstance(bits, int)
    if (
        rest
        or not numbers
        or offset < 0
        or offset % 4
        or bits < 1
        or direction not in ("in", "out")
    ):
        raise InputError(
            f"registers: `{name}` must be a word offset, (offset, bits) or (offset, bits, 'out'), "
            f"not {value!r}"
        )
    if name == "ap_ctrl":
        if offset:
            raise InputError("registers: `ap_ctrl` must be at offset 0")
        register_map.control_bits.add("ap_start")
        return
    ways = register_map.ways_in if direction == "in" else register_map.ways_out
    name = "ap_return" if name == "return" else name
    ways[name] = Binding("register", register_map.bundle, bits, offset)
