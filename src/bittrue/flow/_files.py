"""The text form of a flow graph."""

import os
import re
from pathlib import Path

from bittrue._files import write_atomically
from bittrue._reading import check_version, read_bytes, to_text
from bittrue._templating import render
from bittrue.errors import InputError
from bittrue.flow._graph import MAX_NODES, Graph
from bittrue.flow._nodes import Node, parse_number

VERSION = 1
MAX_BYTES = 1 << 20

_HEADER = re.compile(r"bittrue-flow\s+0*([1-9][0-9]{0,8})")
# Brackets hold their spaces and commas. Any other character is in some word, so none is skipped.
_WORD = re.compile(r"[^\s,\[]+(?:\s?\[[^\[\]]*\])?|\[")


def load(path: str | os.PathLike[str]) -> Graph:
    """Read a graph from a file."""
    text = to_text(read_bytes(path, MAX_BYTES, "a flow graph"))
    try:
        return _parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def save(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Write a graph to a file, atomically."""
    text = render("flow/graph.flow.j2", version=VERSION, nodes=graph.nodes.values())
    write_atomically(Path(path), text)


def _parse(text: str) -> Graph:
    code = (" ".join(line.partition("#")[0].lower().split()) for line in text.split("\n"))
    lines = [(number, line) for number, line in enumerate(code, 1) if line]
    header = _HEADER.fullmatch(lines[0][1]) if lines else None
    if not header:
        raise InputError(f"a flow graph starts with the line 'bittrue-flow {VERSION}'")
    check_version(int(header[1]), VERSION)
    nodes = []
    # One node too many is enough for the graph to refuse.
    for number, line in lines[1 : MAX_NODES + 2]:
        try:
            nodes.append(_node(line))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    return Graph(nodes)


def _node(line: str) -> Node:
    name, _, rest = re.sub(" ?= ?", "=", line).partition("=")
    words = _WORD.findall(rest)
    if not words:
        raise InputError(f"{line!r:.80} is not of the form NAME = OPERATION OPERANDS")
    operands, options = [], dict[str, int]()
    for word in words[1:]:
        key, is_option, text = word.partition("=")
        if not is_option:
            operands.append(word)
        elif key not in ("count", "step") or key in options:
            raise InputError(f"node {name:.80}: {word!r:.80}: count and step can each come once")
        elif (value := parse_number(text)) is None:
            raise InputError(f"node {name:.80}: {key} must be a whole number, not {text!r:.80}")
        else:
            options[key] = value
    return Node(name, words[0], *operands, **options)
