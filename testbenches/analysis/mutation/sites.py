"""Finds the places in a design's source where a fault can go."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pyslang import ast

from bittrue.testbenches.design.export import Export
from bittrue.testbenches.readers.verilog import instance_tree

#: What each operator is mistaken for. Both give the same width and signedness.
SWAPS = {
    "+": "-", "-": "+", "*": "+", "&": "|", "|": "&", "^": "|", "&&": "||", "||": "&&",
    "==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">",
    "<<": ">>", ">>": "<<", "<<<": ">>>", ">>>": "<<<",
}  # fmt: skip
_ONCE_ONLY = (ast.ProceduralBlockKind.Initial, ast.ProceduralBlockKind.Final)
_FIXED = (ast.SymbolKind.Parameter, ast.SymbolKind.EnumValue, ast.SymbolKind.Genvar)

Kind = Literal["value", "condition", "operator"]


@dataclass(frozen=True)
class Site:
    """An expression. A module that is instantiated twice has each of its sites once."""

    kind: Kind
    file: str
    line: int
    #: In bytes, as are the other places.
    span: tuple[int, int]
    #: The file and place, just after its module's header, where a declaration can go.
    header: tuple[str, int]
    #: What is assigned, in a `value`; the operator, in an `operator`.
    subject: str = ""
    operator_at: int = 0
    #: The width of a `value`, in its widest instance.
    bits: int = 1
    is_constant: bool = False


def find_sites(export: Export) -> list[Site]:
    """Return the sites of all that is instantiated under the top, but for stand-ins."""
    found: dict[tuple[str, tuple[int, int], Kind], Site] = {}
    with instance_tree(Path(export.folder), export.sources, export.top) as (top, manager):
        for site in _Module(top, manager).sites():
            key = (site.file, site.span, site.kind)
            found[key] = replace(site, bits=max(site.bits, found.get(key, site).bits))
    stand_ins = {core.source for core in export.stand_ins}
    return [found[key] for key in sorted(found) if found[key].file not in stand_ins]


class _Module:
    def __init__(self, instance: Any, manager: Any) -> None:
        self._body, self._manager = instance.body, manager
        self._semicolon = instance.definition.syntax.header.semi.location

    def sites(self) -> Iterator[Site]:
        return self._scope(self._body)

    def _scope(self, scope: Any) -> Iterator[Site]:
        for member in scope:
            if isinstance(member, ast.InstanceSymbol):
                yield from self._connections(member)
                yield from _Module(member, self._manager).sites()
            elif _is_block(member):
                yield from self._scope(member)
            elif isinstance(member, ast.ContinuousAssignSymbol):
                left, right = member.assignment.left, member.assignment.right
                yield from self._wire(_text(left), left.type, right)
            elif isinstance(member, ast.NetSymbol) and member.initializer is not None:
                yield from self._wire(member.name, member.type, member.initializer)
            elif (
                isinstance(member, ast.ProceduralBlockSymbol)
                and member.procedureKind not in _ONCE_ONLY
            ):
                yield from self._statements(member.body)

    def _connections(self, instance: Any) -> Iterator[Site]:
        written = [each for each in instance.syntax.connections if getattr(each, "expr", None)]
        # `.name` and `.*` have no expression of their own to change.
        starts = {each.expr.sourceRange.start.offset for each in written}
        for connection in instance.portConnections:
            port, value = connection.port, connection.expression
            is_input = getattr(port, "direction", None) == ast.ArgumentDirection.In
            if is_input and value is not None and value.sourceRange.start.offset in starts:
                yield from self._wire(f"{instance.name}.{port.name}", port.type, value)

    def _wire(self, name: str, target: Any, value: Any) -> Iterator[Site]:
        # Another name for one bit may be a clock, and logic in a clock's path makes races.
        if target.bitWidth > 1 or not isinstance(_bare(value), ast.NamedValueExpression):
            yield from self._assignment(name, target, value)

    def _statements(self, body: Any) -> list[Site]:
        found: list[Site] = []

        def visit(node: Any) -> Any:
            if isinstance(node, ast.ForLoopStatement):  # Its header must stay constant.
                found.extend(self._statements(node.body))
            elif isinstance(node, ast.AssignmentExpression):
                found.extend(self._assignment(_text(node.left), node.left.type, node.right))
            elif isinstance(node, ast.ConditionalStatement):
                found.extend(self._conditions(node))
                return ast.VisitAction.Advance
            elif not isinstance(node, ast.ImmediateAssertionStatement | ast.Expression):
                return ast.VisitAction.Advance
            return ast.VisitAction.Skip

        body.visit(visit)
        return found

    def _assignment(self, name: str, target: Any, value: Any) -> Iterator[Site]:
        bare = _bare(value)
        is_operand = bare.type.isIntegral and "AssignmentPattern" not in bare.kind.name
        if target.isIntegral and not target.isEnum and is_operand:
            details = {"subject": name, "bits": target.bitWidth, "is_constant": _is_constant(bare)}
            yield from self._site("value", bare, **details)
        yield from self._inside(bare)

    def _conditions(self, node: Any) -> Iterator[Site]:
        for condition in node.conditions:
            if condition.pattern is None and not _is_constant(condition.expr):
                yield from self._site("condition", _bare(condition.expr))
                yield from self._inside(condition.expr)

    def _inside(self, value: Any) -> Iterator[Site]:
        value = _bare(value)
        if _is_constant(value):
            return
        if isinstance(value, ast.ConditionalExpression):
            yield from self._conditions(value)
        elif isinstance(value, ast.BinaryExpression):
            token = getattr(_without_brackets(value.syntax), "operatorToken", None)
            if token and token.rawText in SWAPS and self._manager.isFileLoc(token.location):
                at = token.location.offset
                yield from self._site("operator", value, subject=token.rawText, operator_at=at)
        for operand in _operands(value):
            yield from self._inside(operand)

    def _site(self, kind: Kind, value: Any, **details: Any) -> Iterator[Site]:
        if value.syntax is None:
            return
        manager, where = self._manager, _without_brackets(value.syntax).sourceRange
        # What a macro wrote has no place in a file.
        if all(map(manager.isFileLoc, (where.start, where.end, self._semicolon))):
            file, home = (
                Path(manager.getFullPath(p.buffer)).name for p in (where.start, self._semicolon)
            )
            span, line = (where.start.offset, where.end.offset), manager.getLineNumber(where.start)
            yield Site(kind, file, line, span, (home, self._semicolon.offset + 1), **details)


def _is_block(member: Any) -> bool:
    if isinstance(member, ast.GenerateBlockSymbol):
        return not member.isUninstantiated
    return isinstance(member, ast.GenerateBlockArraySymbol | ast.InstanceArraySymbol)


def _operands(value: Any) -> list[Any]:
    """Return those that need not be constant."""
    if isinstance(value, ast.BinaryExpression | ast.ConditionalExpression):
        return [value.left, value.right]
    if isinstance(value, ast.UnaryExpression | ast.ConversionExpression):
        return [value.operand]
    if isinstance(value, ast.ConcatenationExpression):
        return list(value.operands)
    if isinstance(value, ast.ReplicationExpression):
        return [value.concat]
    if isinstance(value, ast.ElementSelectExpression):
        return [value.selector]
    if isinstance(value, ast.RangeSelectExpression):
        return [] if value.selectionKind == ast.RangeSelectionKind.Simple else [value.left]
    if isinstance(value, ast.CallExpression):
        is_plain = not value.isSystemCall or value.subroutineName in ("$signed", "$unsigned")
        return list(value.arguments) if is_plain else []
    return []


def _bare(value: Any) -> Any:
    """Return an expression as it was written, without the conversions that slang adds."""
    while isinstance(value, ast.ConversionExpression) and value.isImplicit:
        value = value.operand
    return value


def _without_brackets(syntax: Any) -> Any:
    while syntax is not None and syntax.kind.name == "ParenthesizedExpression":
        syntax = syntax.expression
    return syntax


def _is_constant(value: Any) -> bool:
    variables = []

    def visit(node: Any) -> Any:
        if isinstance(node, ast.ValueExpressionBase) and node.symbol.kind not in _FIXED:
            variables.append(node)
            return ast.VisitAction.Interrupt
        return ast.VisitAction.Advance

    value.visit(visit)
    return not variables


def _text(value: Any) -> str:
    """Return the name of what is assigned, without the comments that come before it."""
    if value.syntax is None:
        return str(getattr(value.getSymbolReference(), "name", "the result"))
    before = "".join(each.getRawText() for each in value.syntax.getFirstToken().trivia)
    return " ".join(str(value.syntax).removeprefix(before).split())
