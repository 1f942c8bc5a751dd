"""Rewrites copies of the RTL for the tools, keeping its behaviour and its line numbers."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyslang
from pyslang import syntax

from bittrue.testbenches.design.export import Export
from bittrue.testbenches.readers.copies import files_of

_KIND = syntax.SyntaxKind
_ENDINGS, _MESSAGES = ("$finish", "$stop", "$error", "$fatal"), ("$info", "$warning")

#: From one place in the sources to another, and the text that goes there instead.
_Edit = tuple[Any, Any, str]


def with_named_blocks(export: Export) -> dict[str, bytes]:
    """Verilator cannot find a variable in a generate block without a name, so each gets one."""
    numbers = itertools.count()

    def named(*bodies: Any) -> Iterator[_Edit]:
        for body in filter(None, bodies):
            name, span = f"bittrue_block_{next(numbers)}", body.sourceRange
            if body.kind == _KIND.GenerateBlock:
                if not body.beginName and not body.label:
                    yield body.begin.range.end, body.begin.range.end, f" : {name} "
            elif body.kind not in (_KIND.IfGenerate, _KIND.CaseGenerate):
                yield from _around(span, f"begin : {name} ", " end")

    return _edited(
        export,
        {
            _KIND.IfGenerate: lambda it: named(it.block, it.elseClause and it.elseClause.clause),
            _KIND.CaseGenerate: lambda it: named(*(item.clause for item in it.items)),
            _KIND.LoopGenerate: lambda it: named(it.block),
        },
    )


def for_yosys(export: Export) -> dict[str, bytes]:
    finders = {
        _KIND.InitialBlock: _blocking,
        _KIND.ExpressionStatement: _without_system_task,
        _KIND.CaseStatement: _as_conditions,
        _KIND.IntegerVectorExpression: _filling,
    }
    return _edited(export, finders)


def _edited(
    export: Export, finders: Mapping[Any, Callable[[Any], Iterable[_Edit]]]
) -> dict[str, bytes]:
    manager, found = pyslang.SourceManager(), list[_Edit]()
    paths = [str(Path(export.folder) / name) for name in export.sources]
    tree = syntax.SyntaxTree.fromFiles(paths, manager)
    tree.root.visit(
        lookup_table=dict.fromkeys(finders, lambda node: found.extend(finders[node.kind](node)))
    )
    # A header may be included twice.
    edits = defaultdict[str, dict[tuple[int, int], str]](dict)
    for start, end, words in found:
        if manager.isFileLoc(start) and manager.isFileLoc(end):
            edits[Path(manager.getFullPath(start.buffer)).name][start.offset, end.offset] = words
    texts = {name: bytearray(content) for name, content in files_of(export).items()}
    for name, text in texts.items():
        for (start, end), words in sorted(edits[name].items(), reverse=True):
            text[start:end] = words.encode() + b"\n" * text.count(b"\n", start, end)
    return {name: bytes(text) for name, text in texts.items()}


def _around(span: Any, before: str, after: str) -> list[_Edit]:
    return [(span.start, span.start, before), (span.end, span.end, after)]


def _filling(number: Any) -> Iterator[_Edit]:
    """An X with no size fills its context. Yosys would end it at 32 bits."""
    if not number.size and not number.value.rawText.strip("xX_"):
        yield number.sourceRange.start, number.sourceRange.end, "'x"


def _blocking(block: Any) -> list[_Edit]:
    """Yosys takes only blocking assignments as initial values."""
    found: list[Any] = []
    block.visit(lookup_table={_KIND.NonblockingAssignmentExpression: found.append})
    return [(it.operatorToken.range.start, it.operatorToken.range.end, "=") for it in found]


def _without_system_task(statement: Any) -> Iterator[_Edit]:
    """What ends a simulation becomes an assertion that fails."""
    task, span = statement.expr.getFirstToken().rawText, statement.expr.sourceRange
    if task in (*_ENDINGS, *_MESSAGES):
        yield span.start, span.end, f"assert ({task in _MESSAGES:d})"


def _as_conditions(case: Any) -> Iterator[_Edit]:
    """Yosys takes a minute to see that a `case` on a few hundred one-hot states makes no latch."""
    state, keyword, span = case.expr.getLastToken().rawText, case.caseKeyword, case.expr.sourceRange
    if not state.endswith("ap_CS_fsm") or case.expr.kind != _KIND.IdentifierName:
        return
    yield keyword.range.start, keyword.range.start, "(* parallel_case *) "
    yield span.start, span.end, "1'b1"
    for item in (item for item in case.items if item.kind == _KIND.StandardCaseItem):
        for label in item.expressions:
            if hasattr(label, "sourceRange"):  # The commas between labels have none.
                yield from _around(label.sourceRange, f"{state} == (", ")")
