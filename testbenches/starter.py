"""The bench that `bittrue init` writes."""

import keyword
import os
import re
from dataclasses import dataclass
from pathlib import Path

from bittrue._templating import render
from bittrue.testbenches.elements import Element, parse_element
from bittrue.testbenches.exports.model import Argument, Export
from bittrue.testbenches.options import Options

_SIZE_NAME = re.compile(
    r"(.*_)?(n|num|\w*len|length|size|count|dim|rows?|cols?|width|height)(_.*)?", re.I
)
_LONGEST = 16


@dataclass(frozen=True)
class _Line:
    name: str
    #: The Python expression that draws it; None for a pure output.
    value: str | None
    remark: str
    is_output: bool


def starter_bench(export: Export, path: Path, bench_file: Path, options: Options) -> str:
    sizes = [_python_name(a) for a in export.arguments if _is_size(export, a)]
    lines = [_line(export, argument, sizes) for argument in export.arguments]
    stated = {name: getattr(options, name) for name in ("top", "clock", "reset")}
    return render(
        "testbenches/starter.py.j2",
        top=export.top,
        path=repr(os.path.relpath(path.absolute(), bench_file.absolute().parent)),
        inputs=[line for line in lines if line.value],
        outputs=[line for line in lines if line.is_output],
        sizes=sizes,
        longest=_LONGEST,
        options={name: repr(value) for name, value in stated.items() if value},
    )


def _python_name(argument: Argument) -> str:
    reserved = keyword.iskeyword(argument.name) and argument.way_in
    return f"{argument.name}_" if reserved else argument.name


def _may_point(export: Export, argument: Argument) -> bool:
    if (known := export.is_pointer(argument)) is not None:
        return known
    widths = {bits for port in export.having("m_axi") for bits in port.address_widths}
    named_as_size = _SIZE_NAME.fullmatch(argument.name)
    return argument.way_in is not None and argument.way_in.bits in widths and not named_as_size


def _is_size(export: Export, argument: Argument) -> bool:
    is_scalar = argument.way_in is not None and argument.way_in.kind in ("register", "pin")
    return (
        is_scalar and bool(_SIZE_NAME.fullmatch(argument.name)) and not _may_point(export, argument)
    )


def _line(export: Export, argument: Argument, sizes: list[str]) -> _Line:
    name, way = _python_name(argument), argument.way_in or argument.way_out
    assert way is not None
    points = _may_point(export, argument)
    bits = min(32, export.having("m_axi")[0].data.bits) if points else way.bits
    element = parse_element(argument.c_type or "") or Element("", bits)
    remark = " ".join((argument.c_type or f"type unknown; {bits} bits assumed").split())
    if argument.way_in is None:
        return _Line(name, None, remark, is_output=True)
    if name in sizes:
        return _Line(name, name, remark, is_output=False)
    length = sizes[0] if len(sizes) == 1 and sizes[0].lower() != "dim" else None
    shape, is_output = "", argument.way_out is not None
    if points:
        shape, is_output = length or str(_LONGEST**2), "const" not in (argument.c_type or "")
    elif way.kind == "window":
        shape = str(way.depth)
    elif way.kind == "ram":
        pins = export.interfaces[way.where].pins
        shape, is_output = str(1 << pins["address0"].bits), bool(pins.keys() & {"d0", "d1"})
    elif way.kind == "stream" and export.interfaces[way.where].protocol != "ap_hs":
        shape = length or (
            "1" if not sizes and not export.interfaces[way.where].is_axi else str(_LONGEST)
        )
    return _Line(name, f"draw({_strategy(element, shape)})", remark, is_output)


def _strategy(element: Element, shape: str) -> str:
    if element.layout is not None:
        floats = f"st.floats(-1000, 1000, width={element.bits})"
        if not shape:
            return f"{floats}.map(np.{element.layout.name})"
        return f"arrays(np.{element.layout.name}, {shape}, elements={floats})"
    if element.format:
        kind = f'"{element.format}"'
    elif element.bits in (8, 16, 32, 64):
        kind = f"np.{'int' if element.signed else 'uint'}{element.bits}"
    else:
        kind = f'"ap_{"int" if element.signed else "uint"}<{element.bits}>"'
    if not shape and not element.format:
        return "st.integers({}, {})".format(*element.raw_range)
    return f"tensors({kind}, {shape})" if shape else f"tensors({kind})"
