"""Elaborates the Verilog with slang, to find the top, its ports and the files that it needs."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyslang
from pyslang import ast, syntax

from bittrue.errors import InputError
from bittrue.testbenches.design.export import Pin
from bittrue.testbenches.readers.expansion import check_expansion

MAX_PIN_BITS = 4096
MAX_INSTANCES = 200_000
_SLICE = re.compile(r"(^|_)regslice_(both|forward|reverse)(_w1)?$")
_MARKED_TOP = re.compile(r'CORE_GENERATION_INFO\s*=\s*"(?=[^"]*HLS_)[^"]*"\s*\*\)\s*module\s+(\w+)')


class VerilogSyntaxError(InputError):
    pass


class MissingModulesError(InputError):
    def __init__(self, top: str, names: Collection[str]) -> None:
        super().__init__(f"these modules have no source: {', '.join(sorted(names))}")
        self.top, self.names = top, names


@dataclass(frozen=True)
class Design:
    top: str
    pins: tuple[Pin, ...]
    #: The files to compile: packages and macros first, then those with a module under the top.
    sources: tuple[str, ...]
    #: The one-bit nets and variables that the top declares.
    nets: frozenset[str]
    #: Files outside the folder that are included by a path that only a macro gives.
    outsiders: tuple[Path, ...]
    #: For each write address that the top takes, the modules that it is passed down to.
    receivers: Mapping[str, tuple[str, ...]]


def elaborate(folder: Path, sources: Sequence[str], top: str | None, hint: str | None) -> Design:
    """Read the design under `top`; else under `hint`, if that exists; else under the only top."""
    texts = {name: (folder / name).read_text(encoding="utf-8") for name in sources}
    preamble = [name for name in sources if not re.search(r"\bendmodule\b", texts[name])]
    ordered = list(dict.fromkeys([*preamble, *sources]))
    if any("`define" in text or "`include" in text for text in texts.values()):
        check_expansion(folder, ordered, sum(map(len, texts.values())))
    manager = pyslang.SourceManager()
    tree = syntax.SyntaxTree.fromFiles([str(folder / name) for name in ordered], manager)
    _refuse_errors(tree.diagnostics, manager)

    everything = _compile(tree, None)
    modules = {definition.name for definition in everything.getDefinitions()}
    if top is not None and top not in modules:
        raise InputError(f"there is no module `{top}`")
    top = top or (hint if hint and hint in modules else _only_top(everything, texts.values()))

    compilation = _compile(tree, top)
    if not compilation.getRoot().topInstances:
        raise InputError(f"`{top}` is no module, or has a parameter without a value")
    instance = compilation.getRoot().topInstances[0]
    members = [instance, *itertools.islice(instances(instance.body), MAX_INSTANCES)]
    if len(members) > MAX_INSTANCES:
        raise InputError(f"{top} holds over {MAX_INSTANCES:,} instances of modules")
    missing = {m.definitionName for m in members if isinstance(m, ast.UninstantiatedDefSymbol)}
    if missing := missing - modules:
        raise MissingModulesError(top, missing)
    definitions = {m.definition.name: m.definition for m in members if hasattr(m, "definition")}
    _refuse_rivals(tree, manager, definitions.keys())
    used = {*preamble, *(_file_of(each.location, manager) for each in definitions.values())}
    pins = tuple(_pin(top, port) for port in instance.body.portList)
    if len({pin.name for pin in pins}) < len(pins):
        raise InputError(f"two ports of {top} have the same name")
    signals = (m for m in instance.body if isinstance(m, ast.NetSymbol | ast.VariableSymbol))
    nets = frozenset(signal.name for signal in signals if signal.type.bitWidth == 1)
    needed = tuple(name for name in ordered if name in used)
    addresses = (pin.name for pin in pins if pin.is_input and pin.name.upper().endswith("AWADDR"))
    receivers = {name: tuple(_receivers(instance, name)) for name in addresses}
    return Design(top, pins, needed, nets, _outsiders(folder, manager), receivers)


def _receivers(instance: Any, net: str) -> Iterator[str]:
    for inner in instances(instance.body, nested=False):
        for connection in getattr(inner, "portConnections", ()):
            expression = getattr(connection, "expression", None)
            while isinstance(expression, ast.ConversionExpression):
                expression = expression.operand
            symbol = expression and expression.getSymbolReference()
            if symbol and symbol.name == net and isinstance(inner, ast.InstanceSymbol):
                yield inner.definition.name
                yield from _receivers(inner, connection.port.name)


def _file_of(location: Any, manager: Any) -> str:
    """Return the file that holds a place, whatever a `line directive calls it."""
    return Path(manager.getFullPath(manager.getFullyExpandedLoc(location).buffer)).name


def _outsiders(folder: Path, manager: Any) -> tuple[Path, ...]:
    paths = (Path(manager.getFullPath(buffer)) for buffer in manager.getAllBuffers())
    read = {path.resolve() for path in paths if path.is_absolute()}
    return tuple(sorted(path for path in read if path.parent != folder.resolve()))


def _refuse_rivals(tree: Any, manager: Any, used: Collection[str]) -> None:
    """slang takes the last of two definitions, so a stale copy could pass for the design."""
    first: dict[str, Any] = {}
    for module in tree.root.members:
        if module.kind != syntax.SyntaxKind.ModuleDeclaration:
            continue
        name = module.header.name.valueText
        if name in used and name in first and not module.isEquivalentTo(first[name]):
            one, other = (_file_of(m.header.name.location, manager) for m in (first[name], module))
            raise InputError(
                f"{one} and {other} hold different versions of the module `{name}`. "
                "Move the one that is stale out of the folder."
            )
        first.setdefault(name, module)


def _compile(tree: Any, top: str | None) -> Any:
    options = ast.CompilationOptions()
    if top:
        options.topModules = {top}
    compilation = ast.Compilation(pyslang.Bag([options]))
    compilation.addSyntaxTree(tree)
    return compilation


def _refuse_errors(diagnostics: Any, manager: Any) -> None:
    for diagnostic in diagnostics:
        if diagnostic.isError():
            where = manager.getFullyOriginalLoc(diagnostic.location)
            message = pyslang.DiagnosticEngine(manager).formatMessage(diagnostic)
            name = Path(manager.getFileName(where)).name
            raise VerilogSyntaxError(f"{name}:{manager.getLineNumber(where)}: {message}")


def _only_top(compilation: Any, sources: Iterable[str]) -> str:
    roots = {
        instance.name: {port.name for port in instance.body.portList}
        for instance in compilation.getRoot().topInstances
    }
    # Exports carry helper modules that nothing uses. All but the register slices lack the
    # block-level ports.
    if others := {name: ports for name, ports in roots.items() if not _SLICE.search(name)}:
        roots = others
    marked = {module for text in sources for module in _MARKED_TOP.findall(text)}
    tops = [name for name in roots if name in marked]
    tops = tops or [name for name, ports in roots.items() if ports & {"ap_clk", "ap_start"}]
    tops = tops or [name for name, ports in roots.items() if ports]
    if len(tops) == 1:
        return tops[0]
    if not tops:
        raise InputError("no top module with ports was found; name it with top=")
    raise InputError(f"several modules could be the top: {', '.join(tops)}. Name one with top=")


@contextlib.contextmanager
def instance_tree(folder: Path, sources: Sequence[str], top: str) -> Iterator[tuple[Any, Any]]:
    """Yield slang's top instance and source manager, which live only as long as the block."""
    manager = pyslang.SourceManager()
    tree = syntax.SyntaxTree.fromFiles([str(folder / name) for name in sources], manager)
    compilation = _compile(tree, top)
    yield compilation.getRoot().topInstances[0], manager


def instances(scope: Any, nested: bool = True) -> Iterator[Any]:
    """Yield the instances in a module's body, and with `nested` those inside them."""
    blocks = ast.GenerateBlockSymbol | ast.GenerateBlockArraySymbol | ast.InstanceArraySymbol
    for member in scope:
        if isinstance(member, ast.InstanceSymbol | ast.UninstantiatedDefSymbol):
            yield member
        if isinstance(member, ast.InstanceSymbol) and nested:
            yield from instances(member.body)
        elif isinstance(member, blocks) and not getattr(member, "isUninstantiated", False):
            yield from instances(member, nested)


def own_instances(instance: Any) -> list[Any]:
    """Return the instances that a dotted path of plain names reaches from this one."""
    return [m for m in instance.body if isinstance(m, ast.InstanceSymbol) and _is_plain(m.name)]


def signals_of(instance: Any) -> dict[str, int]:
    """Return the bits of each vector that a module declares outside its generate blocks."""
    signals = (m for m in instance.body if isinstance(m, ast.NetSymbol | ast.VariableSymbol))
    return {s.name: s.type.bitWidth for s in signals if s.type.isIntegral and _is_plain(s.name)}


def names_in(text: object) -> list[str]:
    code = re.sub(r"//.*|/\*(?s:.*?)(?:\*/|\Z)", "", str(text))
    return re.findall(r"(?<![\w'$])[A-Za-z_][\w$]*", code)


def nets_by_port(instance: Any) -> dict[str, list[str]]:
    """Return the nets on each port that is connected by name."""
    named = (each for each in instance.syntax.connections if hasattr(each, "name"))
    return {each.name.valueText: names_in(each.expr or each.name.valueText) for each in named}


def is_adapter(module: str) -> bool:
    """Whether a module serves a bus, and holds none of the user's processes."""
    return bool(re.search(r"^bt_|_m_axi(_|$)|_s_axi$|regslice", module))


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII))


def _pin(top: str, port: Any) -> Pin:
    directions = (ast.ArgumentDirection.In, ast.ArgumentDirection.Out)
    plain = isinstance(port, ast.PortSymbol) and port.direction in directions
    if not (plain and port.type.isIntegral and _is_plain(port.name)):
        raise InputError(f"port `{port.name}` of {top} is not a plain input or output vector")
    if port.type.bitWidth > MAX_PIN_BITS:
        raise InputError(f"port `{port.name}` of {top} is wider than {MAX_PIN_BITS} bits")
    return Pin(port.name, port.type.bitWidth, port.direction == ast.ArgumentDirection.In)
