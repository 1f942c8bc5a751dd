"""The state at power-up, which the sparse engine and Verilator's reference build agree on.

A variable that registers alone drive, or a memory, starts at random unless the RTL sets it.
Each element's value is a hash of the seed, the variable's path and the element's number. Everything
else that is not set, and every X, is the seed's lowest bit. The seed 0 gives zeros throughout.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pyslang import ast

from bittrue._cache import digest
from bittrue.golden._shapes import ceil_div
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.readers.verilog import instance_tree
from bittrue.testbenches.sparse.circuit import Circuit, Start
from bittrue.testbenches.sparse.expressions import stored_bytes, words_in

_SCOPES = (
    ast.InstanceSymbol,
    ast.InstanceArraySymbol,
    ast.GenerateBlockSymbol,
    ast.GenerateBlockArraySymbol,
)


@dataclass(frozen=True)
class Variable:
    #: From the wrapper, in which the top is `dut`.
    path: str
    element_bits: int
    #: The left and right bound of each unpacked dimension.
    ranges: tuple[tuple[int, int], ...]
    is_memory: bool

    @property
    def key(self) -> int:
        return int(digest([self.path])[:16], 16)

    @property
    def words(self) -> int:
        return words_in(self.element_bits)

    @property
    def element_number(self) -> str:
        """In Verilog. Yosys puts a right bound lowest, but a memory's lowest address first."""
        text = "0"
        for dimension, (left, right) in enumerate(self.ranges):
            is_rising = left > right or (self.is_memory and not dimension)
            low, high = sorted((left, right))
            index = f"i{dimension} - ({low})" if is_rising else f"({high}) - i{dimension}"
            text = f"({text}) * {high - low + 1} + {index}"
        return text


@dataclass(frozen=True)
class Storage:
    """As in native/power_up.h."""

    member: str
    stride_bytes: int
    bits: int
    words: int
    key: int = 0
    element_bits: int = 0
    first_bit: int = 0
    ones: str = ""
    unknowns: str = ""


@dataclass(frozen=True)
class _Member:
    """A register or a memory in the C++ struct `State`."""

    name: str
    start: Start
    bits: int
    words: int = 1
    is_memory: bool = False


def random_variables(circuit: Circuit, export: Export) -> dict[str, Variable]:
    free = {
        member.start.variable: member.is_memory
        for member in _members(circuit)
        if member.start.pattern is None
    }
    with instance_tree(Path(export.folder), export.sources, export.top) as (top, _):
        found = (_variable(path, symbol, free[path]) for path, symbol in _named(top, "dut", free))
        return {variable.path: variable for variable in found if variable}


def storage(circuit: Circuit, variables: Mapping[str, Variable]) -> Iterator[Storage]:
    for member in _members(circuit):
        start = member.start
        unknown = Storage(member.name, stored_bytes(member.bits), member.bits, member.words)
        if start.pattern is None and (variable := variables.get(start.variable)):
            yield replace(
                unknown,
                key=variable.key,
                element_bits=variable.element_bits,
                first_bit=start.first_bit,
            )
        elif not (pattern := start.pattern) or not pattern.strip("x"):
            yield unknown
        elif pattern.strip("0"):
            ones, unknowns = pattern.replace("x", "0"), pattern.replace("1", "0").replace("x", "1")
            yield replace(unknown, ones=_digits(ones), unknowns=_digits(unknowns))
    yield Storage(f"v{circuit.logic.unknown.number}", 1, 1, 1)


def _members(circuit: Circuit) -> Iterator[_Member]:
    for register in circuit.registers:
        if register.start and register.value in circuit.live:
            yield _Member(f"v{register.value.number}", register.start, register.value.bits)
    for value, memory in circuit.memories.items():
        if value in circuit.live:
            yield _Member(
                f"v{value.number}", memory.start, memory.bits, memory.words, is_memory=True
            )


def _digits(bits: str) -> str:
    """From binary to hexadecimal, both with the lowest digit first."""
    return f"{int(bits[::-1], 2):0{ceil_div(len(bits), 4)}x}"[::-1]


def _named(scope: Any, root: str, paths: Collection[str]) -> Iterator[tuple[str, Any]]:
    for member in getattr(scope, "body", scope):
        if isinstance(member, ast.VariableSymbol):
            path = f"{root}.{member.hierarchicalPath.partition('.')[2]}"
            if path in paths:
                yield path, member
        elif isinstance(member, _SCOPES) and not getattr(member, "isUninstantiated", False):
            yield from _named(member, root, paths)


def _variable(path: str, symbol: Any, is_memory: bool) -> Variable | None:
    """None if a plain number cannot be assigned to its elements."""
    ranges, kind = [], symbol.type.canonicalType
    while isinstance(kind, ast.FixedSizeUnpackedArrayType):
        ranges.append((kind.range.left, kind.range.right))
        kind = kind.elementType.canonicalType
    is_plain = kind.isIntegral and not kind.isEnum
    return Variable(path, kind.bitWidth, tuple(ranges), is_memory) if is_plain else None
