"""Makes C's `int7`, `uint18` and the like wrap, as they do under the vendor's own C compiler.

ap_cint.h keeps each in the next native type. Here every value of such a type is cut to its width
where it is used, so a variable may hold more bits, but nothing can see them.
"""

import re
from collections.abc import Iterator

from bittrue.testbenches.cpp.libclang import Node, kind_of, parse

_NAME = re.compile(r"(u?)int(\d+)")
# The vendor's compiler also takes such a constant as the size of an array, as C++ does.
_CONSTANT = re.compile(r"^static const int (\w+) *= *(\d{1,9}) *;", re.M)
_VALUES = ("CSTYLE_CAST_EXPR", "CALL_EXPR", "BINARY_OPERATOR", "COMPOUND_ASSIGNMENT_OPERATOR")


def declared_width(c_type: Node) -> tuple[bool, int] | None:
    """Return whether a type of ap_cint.h is signed, and its bits. None for any other type."""
    while kind_of(c_type) in ("TYPEDEF", "ELABORATED"):
        declaration = c_type.get_declaration()
        if kind_of(declaration) != "TYPEDEF_DECL":
            return None
        name = _NAME.fullmatch(declaration.spelling)
        if name and _is_ours(declaration):
            return not name[1], int(name[2])
        c_type = declaration.underlying_typedef_type
    return None


def with_widths_kept(preprocessed: str) -> str:
    preprocessed = _CONSTANT.sub(r"enum { \1 = \2 };", preprocessed)
    insertions = sorted(_insertions(parse("text.c", preprocessed, is_c=True), depth=0))
    pieces, done = [], 0
    for offset, _, text in insertions:
        pieces += [preprocessed[done:offset], text]
        done = offset
    return "".join([*pieces, preprocessed[done:]])


def _is_ours(typedef: Node) -> bool:
    """A program may have its own `uint8` or `int24`. Only ap_cint.h has all the widths."""
    names = (each.spelling for each in typedef.semantic_parent.get_children())
    return "uint127" in names


def _insertions(cursor: Node, depth: int) -> Iterator[tuple[int, int, str]]:
    """Yield each offset, an order among those at one offset, and the text to put there."""
    for child in cursor.get_children():
        kind, inner = kind_of(child), next(child.get_children(), None)
        is_conversion = kind == "UNEXPOSED_EXPR" and inner is not None
        is_step = kind == "UNARY_OPERATOR" and _is_step(child)
        is_value = is_conversion or is_step or kind in _VALUES
        if is_value and kind_of(cursor) != "COMPOUND_STMT" and (cut := _cut(child.type)):
            yield from _around(child, 2 * depth, *cut)
        if kind == "COMPOUND_ASSIGNMENT_OPERATOR" and (cut := _cut(inner.type)):  # type: ignore[union-attr]
            cleaned = f"); *bittrue_at = {cut[0]}*bittrue_at{cut[1]}; bittrue_at; }}))"
            yield from _around(inner, 2 * depth + 1, "(*({ __auto_type bittrue_at = &(", cleaned)
        yield from _insertions(child, depth + 1)


def _is_step(operator: Node) -> bool:
    tokens = [token.spelling for token in operator.get_tokens()]
    return bool(tokens) and tokens[0] != "*" and bool({tokens[0], tokens[-1]} & {"++", "--"})


def _cut(c_type: Node) -> tuple[str, str] | None:
    width = declared_width(c_type)
    if not width or width[1] == 8 * c_type.get_size():
        return None
    is_signed, spare = width[0], 128 - width[1]
    native, sign = c_type.get_canonical().spelling, "" if is_signed else "unsigned "
    return f"(({native})(({sign}__int128)((unsigned __int128)(", f") << {spare}) >> {spare}))"


def _around(cursor: Node, depth: int, before: str, after: str) -> Iterator[tuple[int, int, str]]:
    yield cursor.extent.start.offset, depth, before
    yield cursor.extent.end.offset, -depth - 1, after
