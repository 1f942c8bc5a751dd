"""Writes stated parameters and macros into the private copy, so that every tool sees the same."""

import math
import re
from collections.abc import Mapping
from typing import Any

import pyslang
from pyslang import syntax

from bittrue.errors import InputError

#: It holds no module, so it is compiled first.
DEFINES_FILE = "bittrue_defines.sv"
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_Kind = syntax.SyntaxKind


def defines_text(defines: Mapping[str, Any]) -> str:
    lines = []
    for name, value in defines.items():
        if not _NAME.fullmatch(name):
            raise InputError(f"defines: {name!r:.80} is not a name")
        if isinstance(value, str) and re.search(r"[^ -~]|\\$", value):
            raise InputError(f"defines: `{name}` must be one line of plain text")
        if value is not False:
            text = value if isinstance(value, str) else ""
            text = text if value is None or text == value else _literal("defines", name, value)
            lines.append(f"`define {name} {text}\n")
    return "".join(lines)


def with_parameters(
    sources: Mapping[str, str], top: str, parameters: Mapping[str, Any]
) -> dict[str, str]:
    """Return the source that declares `top`, with these as its parameters' defaults."""
    preamble = sources.get(DEFINES_FILE, "").encode()
    for name, text in sources.items():
        if top not in text:
            continue
        content = preamble + text.encode()
        manager = pyslang.SourceManager()
        tree = syntax.SyntaxTree.fromText(content.decode(), manager)
        members = tree.root.members if tree.root.kind == _Kind.CompilationUnit else [tree.root]
        for module in (each for each in members if each.kind == _Kind.ModuleDeclaration):
            if module.header.name.valueText == top:
                edited = _edited(content, _defaults(module, manager), top, parameters)
                return {name: edited[len(preamble) :].decode()}
    raise InputError(f"parameters: the declaration of {top} was not found")


def _defaults(module: Any, manager: Any) -> dict[str, tuple[int, int]]:
    """Return where each parameter's `= value` lies. With a port list, the body has none."""
    ports = module.header.parameters
    body = (m.parameter for m in module.members if m.kind == _Kind.ParameterDeclarationStatement)
    places, is_local = {}, False
    for declaration in ports.declarations if ports else body:
        if declaration.kind != _Kind.ParameterDeclaration:
            continue
        if keyword := declaration.keyword.valueText:
            is_local = keyword == "localparam"
        for each in () if is_local else declaration.declarators:
            if each.kind == _Kind.Declarator:
                end = _end(each.sourceRange.end, manager)
                start = each.initializer.equals.location.offset if each.initializer else end
                places[each.name.valueText] = (start, end)
    return places


def _end(location: Any, manager: Any) -> int:
    """A value may end in a macro, whose own end is then the place in the file."""
    while manager.isMacroLoc(location):
        location = manager.getExpansionRange(location).end
    return location.offset


def _edited(
    content: bytes, places: Mapping[str, tuple[int, int]], top: str, parameters: Mapping[str, Any]
) -> bytes:
    if unknown := [name for name in parameters if name not in places]:
        raise InputError(
            f"parameters: {top} has no parameter `{unknown[0]}`; it has "
            f"{', '.join(places) or 'none'}"
        )
    for name in sorted(parameters, key=lambda name: places[name], reverse=True):
        start, end = places[name]
        # Line numbers stay as they are in the user's file.
        value = f" = {_literal('parameters', name, parameters[name])}"
        lines = b"\n" * content.count(b"\n", start, end)
        content = content[:start] + value.encode() + lines + content[end:]
    return content


def _literal(option: str, name: str, value: Any) -> str:
    if isinstance(value, int) and abs(value) < 2**31:
        return str(int(value))
    if isinstance(value, int):
        return f"{'-' * (value < 0)}{value.bit_length() + 1}'sh{abs(value):x}"
    if isinstance(value, float) and math.isfinite(value):
        return repr(value)
    if isinstance(value, str):
        plain = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], value.encode())
        return f'"{plain.decode()}"'
    raise InputError(f"{option}: `{name}` must be a number or text, not {value!r:.80}")
