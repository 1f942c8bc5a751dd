"""Checks the names, types and dimensions of a pipeline, since its file may be damaged."""

from collections.abc import Set

from bittrue.halide.syntax import Definition, Expr, Func, Pipeline, Type

_WIDTHS = (1, 8, 16, 32, 64)


def check(pipeline: Pipeline) -> None:
    """Raises ValueError or LookupError."""
    _expect(bool(pipeline.outputs) and all(name in pipeline.funcs for name in pipeline.outputs))
    for each in pipeline.parameters.values():
        _expect(_is_type(each.type) and 0 <= (each.dimensions or 0) <= 64)
    for func in pipeline.funcs.values():
        _expect(bool(func.types) and all(map(_is_type, func.types)))
        _expect(all(extent > 0 for extent in func.extents.values()))
        for definition in func.definitions:
            _check_definition(pipeline, func, definition)


def _expect(condition: bool) -> None:
    if not condition:
        raise ValueError


def _is_type(kind: Type) -> bool:
    return kind.bits in _WIDTHS


def _check_definition(pipeline: Pipeline, func: Func, definition: Definition) -> None:
    _expect(len(definition.arguments) == len(func.variables))
    _expect([value.type for value in definition.values] == list(func.types))
    pairs = zip(func.variables, definition.arguments, strict=True)
    known = {name for name, own in pairs if (own.kind, own.name) == ("Variable", name)}
    if definition is func.definitions[0]:
        _expect(len(known) == len(func.variables))
        _expect(not any((n.kind, n.name) == ("Func", func.name) for n in definition.nodes()))
    for each in definition.ranges:
        _check_expr(pipeline, each.first, set())
        _check_expr(pipeline, each.extent, set())
    known |= {each.name for each in definition.ranges}
    for expr in filter(None, (*definition.arguments, *definition.values, definition.predicate)):
        _check_expr(pipeline, expr, known)


def _check_expr(pipeline: Pipeline, node: Expr, known: Set[str]) -> None:
    _expect(_is_type(node.type))
    count = len(node.operands)
    match node.kind:
        case "Constant":
            _expect(node.type.low <= node.number <= node.type.high)
        case "Variable":
            _expect(node.name in known)
        case "Param":
            stated = pipeline.parameters[node.name]
            _expect((stated.type, stated.dimensions) == (node.type, None))
        case "Input":
            stated = pipeline.parameters[node.name]
            _expect((stated.type, stated.dimensions) == (node.type, count))
        case "Buffer":
            _expect(pipeline.buffers[node.name].data.ndim == count)
        case "Func":
            callee = pipeline.funcs[node.name]
            _expect(len(callee.variables) == count and callee.types[node.number] == node.type)
        case "Select":
            _expect(node.operands[0].type.bits == 1)
        case "Bound":
            name, _, dimension = node.name.rsplit(".", 2)
            if name in pipeline.buffers:
                _expect(int(dimension) < pipeline.buffers[name].data.ndim)
    for index, operand in enumerate(node.operands):
        is_body = node.kind == "Let" and index == 1
        _check_expr(pipeline, operand, known | {node.name} if is_body else known)
