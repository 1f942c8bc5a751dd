"""Parses C and C++ with libclang, against the headers of the compiler that will build it."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from bittrue.errors import InputError, ToolError
from bittrue.testbenches.cpp.headers import INSTALL_ADVICE
from bittrue.testbenches.toolchain.tools import verilator

#: A cursor or a type of `clang.cindex`, which has no annotations.
Node = Any
_UNDERSTOOD = re.compile(r"-[DUI]|-i[a-z]|-std=|-f(un)?signed-char|-ftemplate-depth")


def parse(name: str, text: str, is_c: bool, flags: Sequence[str] = ()) -> Node:
    """Return the root cursor. Errors are let pass: the newest GCC headers always give some."""
    try:
        from clang import cindex
    except ImportError:
        raise ToolError(f"reading C++ needs libclang. {INSTALL_ADVICE}") from None
    language = "c" if is_c else "c++"
    arguments = ["-x", language, "-w", "-ferror-limit=0", "-nostdinc", "-Wno-c++11-narrowing"]
    arguments += [flag for flag in flags if _UNDERSTOOD.match(flag)]
    arguments += [f"-isystem{folder}" for folder in _system_folders(language)]
    try:
        unsaved = [(name, text.encode("latin-1"))]
        return cindex.Index.create().parse(name, arguments, unsaved).cursor
    except cindex.TranslationUnitLoadError:
        raise InputError(f"libclang cannot parse {name}") from None


def kind_of(node: Node) -> str:
    """The bindings raise for a kind that is newer than they are."""
    try:
        return node.kind.name
    except ValueError:
        return "UNKNOWN"


def children(cursor: Node, *kinds: str) -> Iterator[Node]:
    return (child for child in cursor.get_children() if kind_of(child) in kinds)


@functools.cache
def _system_folders(language: str) -> list[str]:
    tool = verilator()
    said = tool.run([tool.compiler, "-x", language, "-E", "-v", os.devnull], tool.include)
    listed = said.partition("#include <...>")[2].partition("End of search list")[0]
    return [line.strip() for line in listed.splitlines()[1:]]
