"""AXI-Lite register maps, from the address comment that the HLS tools write or as a user states."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from bittrue.errors import InputError
from bittrue.testbenches.design.export import Binding

MAX_REGISTER_BITS = 1 << 16

_ENTRY = re.compile(r"\s*//\s*(0x[0-9a-f]+)\s*([:~])\s*(.*)", re.I)
_BITS = re.compile(
    r"\s*//\s*bit\s+(?P<high>\d{1,20})(?:\s*~\s*(?P<low>\d{1,20}))?\s*-\s*(?P<name>\w++)"
    r"(?:\[\d+:(?P<first>\d{1,20})\])?[^(]*\((?P<access>[^)]*)\)",
    re.I,
)
_MEMORY = re.compile(r"Memory\s+'(\w+)'\s*\((\d{1,20})\s*\*\s*(\d{1,20})b\)", re.I)
_SIGNAL = re.compile(r"(Data|Control)\s+signal\s+of\s+(\w+)", re.I)
_MODULE = re.compile(r"^[ \t]*+(?:\(\*.*\*\)[ \t]*+)?module\s+(\w+)", re.M)
_MAP_WORDS = re.compile(r"signals?\s+of|Control\s+signals|Memory\s+'", re.I)


@dataclass
class RegisterMap:
    """One bundle's arguments by RTL name, and the access of each bit of its control register."""

    bundle: str
    ways_in: dict[str, Binding] = field(default_factory=dict)
    ways_out: dict[str, Binding] = field(default_factory=dict)
    control_bits: dict[str, str] = field(default_factory=dict)
    #: The bits that the interrupt enable register lists.
    interrupt_sources: int = 0
    read_clears_interrupt: bool = False


def parse(comment: str, bundle: str, address_bits: int) -> RegisterMap:
    """Read an address comment. One that contradicts itself or the port is refused."""
    found = RegisterMap(bundle)
    offset, signal, window_start = 0, None, None
    for line in comment.split("\n"):
        if entry := _ENTRY.match(line):
            offset, title = int(entry[1], 16), entry[3]
            signal, memory = _SIGNAL.match(title), _MEMORY.match(title)
            if (signal or memory) and offset >> address_bits:
                _refuse(bundle, line, f"the port has only {address_bits} address bits")
            if signal and offset % 4:
                _refuse(bundle, line, "that is not a multiple of 4")
            if memory and window_start is not None:
                window = Binding("window", bundle, int(memory[3]), window_start, int(memory[2]))
                window = replace(window, is_read_only=_is_read_only(comment, memory[1]))
                fits = 0 < window.depth * window.bits <= 8 * (offset + 1 - window_start)
                if not fits or window_start % 4 or window.bits > MAX_REGISTER_BITS:
                    _refuse(bundle, line, "the array does not fit its addresses")
                found.ways_in[memory[1]] = found.ways_out[memory[1]] = window
            if offset == 0 and title.lower().split()[:2] == ["control", "signals"]:
                found.control_bits.setdefault("ap_start", "")
            if offset == 0x0C and "interrupt status" in title.lower():
                found.read_clears_interrupt = "COR" in title
            window_start = offset if entry[2] == "~" else None
        elif bits := _BITS.match(line):
            ways = found.ways_in if "write" in bits["access"].lower() else found.ways_out
            if signal and signal[1].lower() == "data":
                so_far = ways.get(signal[2], Binding("register", bundle, 0, offset))
                ways[signal[2]] = _extended(so_far, offset, bits)
            elif signal and bits["name"].endswith("_ap_vld") and signal[2] in ways:
                ways[signal[2]] = replace(ways[signal[2]], valid=offset)
            elif offset == 0:
                found.control_bits[bits["name"]] = bits["access"]
            elif offset == 0x08 and int(bits["high"]) < 32:
                found.interrupt_sources |= 1 << int(bits["high"])
    _check_apart(found)
    return found


def _is_read_only(module: str, array: str) -> bool:
    """The RAM of an array that the C++ only writes has no write port for the host."""
    return bool(re.search(rf'"S2P"[^;]{{0,400}}\)\s*int_{array}\s*\(', module))


def _extended(register: Binding, offset: int, bits: re.Match[str]) -> Binding:
    """Return a register with one more line of bits, which are in the word at `offset`."""
    start = 8 * (offset - register.offset)
    width = start + int(bits["high"]) + 1
    is_elsewhere = bits["first"] and int(bits["first"]) != start + int(bits["low"] or bits["high"])
    if not 0 <= start <= register.bits or is_elsewhere:
        _refuse(register.where, bits.string, "the words of a value must follow each other")
    if width > MAX_REGISTER_BITS:
        _refuse(register.where, bits.string, f"a value has at most {MAX_REGISTER_BITS:,} bits")
    return replace(register, bits=max(width, register.bits))


def _check_apart(found: RegisterMap) -> None:
    inputs = sorted(found.ways_in.items(), key=lambda item: item[1].offset)
    for (name, way), (other, following) in itertools.pairwise(inputs):
        if way.bits * (way.depth or 1) > 8 * (following.offset - way.offset):
            raise InputError(
                f"the address comment of {found.bundle} puts both `{name}` and `{other}` at "
                f"{following.offset:#x}"
            )


def _refuse(bundle: str, line: str, why: str) -> NoReturn:
    raise InputError(f"the address comment of {bundle} has {line.strip()!r:.80}, but {why}")


def read_maps(
    bundles: Mapping[str, int],
    sources: Sequence[str],
    headers: Sequence[str],
    stated: Mapping[str, Any],
    receivers: Mapping[str, Sequence[str]],
) -> list[RegisterMap]:
    """Return each bundle's map: from the Verilog, else a driver header, with `stated` on top.

    `bundles` gives the bits of each one's addresses, and `receivers` the modules that it reaches.
    """
    comments = _comments_by_module(sources) or _comments_by_heading(headers)
    maps = {}
    for bundle, address_bits in bundles.items():
        ending = f"_{bundle.lower().removeprefix('s_axi_')}_s_axi"
        mine = [comments[name] for name in receivers[bundle] if name in comments][-1:]
        mine = mine or [t for name, t in comments.items() if f"_{name.lower()}".endswith(ending)]
        if not mine and len(bundles) == len(comments) == 1:
            mine = list(comments.values())
        if not mine and not stated:
            raise InputError(
                f"{bundle} has no address comment. State its map, as in "
                "registers={'ap_ctrl': 0x00, 'src': (0x10, 64), 'n': 0x1c}"
            )
        maps[bundle] = parse(mine[0] if mine else "", bundle, address_bits)
    for key, value in stated.items():
        bundle, _, name = key.rpartition(".")
        bundle = bundle or (next(iter(bundles)) if len(bundles) == 1 else "")
        if bundle not in maps:
            choices = ", ".join(f"'{known}.{name}'" for known in bundles) or "there is none"
            raise InputError(f"registers: name the AXI-Lite bundle of `{key}`: {choices}")
        _state(maps[bundle], name, value)
    return list(maps.values())


def _has_map(text: str) -> bool:
    return any(_ENTRY.match(line) for line in text.split("\n"))


def _comments_by_module(sources: Sequence[str]) -> dict[str, str]:
    comments = {}
    for source in sources:
        for text in source.split("endmodule"):
            if _MAP_WORDS.search(text) and _has_map(text) and (module := _MODULE.search(text)):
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
        or not 0 <= offset < 2**64
        or offset % 4
        or not 1 <= bits <= MAX_REGISTER_BITS
        or direction not in ("in", "out")
    ):
        raise InputError(
            f"registers: `{name}` must be a word offset, (offset, bits) or (offset, bits, 'out'), "
            f"not {value!r}"
        )
    if name == "ap_ctrl":
        if offset:
            raise InputError("registers: `ap_ctrl` must be at offset 0")
        register_map.control_bits.setdefault("ap_start", "")
        return
    ways = register_map.ways_in if direction == "in" else register_map.ways_out
    name = "ap_return" if name == "return" else name
    ways[name] = Binding("register", register_map.bundle, bits, offset)
