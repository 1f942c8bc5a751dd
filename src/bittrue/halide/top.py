"""Writes the Verilog that puts a design's core between the shell's DMAs, RAMs and registers."""

import math
from dataclasses import dataclass

import numpy as np

from bittrue._templating import render
from bittrue.halide.core import Proc
from bittrue.halide.design import Design
from bittrue.halide.interface import Image, Interface, Setting, Table
from bittrue.halide.stages import Stream

_FIRST_ARGUMENT = 0x18


@dataclass(frozen=True)
class _Word:
    """32 bits of the address map, which hold the bits `low` to `high` of a register."""

    offset: int
    low: int
    high: int


@dataclass(frozen=True)
class Register:
    name: str
    offset: int
    bits: int

    @property
    def words(self) -> list[_Word]:
        lows = range(0, self.bits, 32)
        return [_Word(self.offset + low // 8, low, min(low + 32, self.bits) - 1) for low in lows]


@dataclass(frozen=True)
class _Part:
    """Where a stream lies along one axis of the scan."""

    lag: int
    step: int


@dataclass(frozen=True)
class _Port:
    image: Image
    word_bytes: int
    x: _Part
    y: _Part


@dataclass(frozen=True)
class _TablePort:
    table: Table
    entries: int
    entry_bytes: int


def _c_type(dtype: str) -> str:
    return "uint8_t" if dtype == "bool" else f"{dtype}_t"


def _buffers(interface: Interface) -> dict[str, Image | Table]:
    """Return what is in memory, by the name of its m_axi port."""
    buffers: list[Image | Table] = [*interface.inputs, *interface.tables, *interface.outputs]
    return {f"m_axi_gmem{number}": each for number, each in enumerate(buffers)}


def signature(interface: Interface) -> dict[str, tuple[str, str | None]]:
    """Return each argument's C type and, for a pointer, its m_axi port."""
    found: dict[str, tuple[str, str | None]] = {}
    for port, each in _buffers(interface).items():
        const = "" if each in interface.outputs else "const "
        found[each.argument] = f"{const}{_c_type(each.dtype)}*", port
    found |= dict.fromkeys(("width", "height"), ("uint16_t", None))
    for setting in interface.settings:
        c_type = "bool" if setting.dtype == "bool" else _c_type(setting.dtype)
        found[setting.argument] = c_type, None
    return found | {"return": ("ap_uint<2>", None)}


def _registers(interface: Interface) -> list[Register]:
    """As in a Vitis export, a reserved word follows each."""
    sizes = {each.argument: 64 for each in _buffers(interface).values()}
    sizes |= {"width": 16, "height": 16}
    for each in interface.settings:
        sizes[each.argument] = 1 if each.dtype == "bool" else 8 * np.dtype(each.dtype).itemsize
    registers, offset = [], _FIRST_ARGUMENT
    for name, bits in sizes.items():
        registers.append(Register(name, offset, bits))
        offset += 4 * math.ceil(bits / 32) + 4
    return registers


def top_text(design: Design, proc: Proc, module: str) -> str:
    interface, registers = design.interface, _registers(design.interface)
    buffers = _buffers(interface)
    end = registers[-1].words[-1].offset + 4

    def port(stream: Stream, image: Image) -> _Port:
        stage = stream.channels[0]
        x, y = (
            _Part(0 if image.is_input else a.lags[stage], a.steps[stage])
            for a in (design.x, design.y)
        )
        return _Port(image, image.pixel_bytes * len(design.x.positions(stage)), x, y)

    return render(
        "halide/top.sv.j2",
        module=module,
        interface=interface,
        registers=registers,
        words=(end - _FIRST_ARGUMENT) // 4,
        implemented=sum((1 << r.bits) - 1 << 8 * (r.offset - _FIRST_ARGUMENT) for r in registers),
        address_bits=max((end - 1).bit_length(), 6),
        buffers=buffers,
        bus_of={each.argument: bus for bus, each in buffers.items()},
        ports=[port(*pair) for pair in design.streams],
        tables=[
            _TablePort(t, math.prod(t.shape), np.dtype(t.dtype).itemsize) for t in interface.tables
        ],
        limited=[each for each in interface.settings if _is_limited(each)],
        settings=proc.settings,
        rams=proc.rams,
    )


def _is_limited(setting: Setting) -> bool:
    """Whether the Param's range is narrower than its type's, so that the top must check it."""
    dtype = setting.dtype
    whole = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return (int(setting.low), int(setting.high)) != whole
