"""Reads the top's signature from its source, with the layout of each type."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bittrue._cache import cached
from bittrue.errors import InputError
from bittrue.testbenches.cpp.libclang import Node, children, kind_of, parse
from bittrue.testbenches.cpp.odd_widths import declared_width
from bittrue.testbenches.cpp.units import CACHE_KIND, Unit
from bittrue.testbenches.design.c_types import CType, Field, complex_of
from bittrue.testbenches.design.elements import parse_element
from bittrue.testbenches.design.function import CParameter, Function

_COUNTS = re.compile(
    r"\b(depth|factor|dim|latency)\s*=\s*(.+?)(?=\s+\w+\s*=|\s+[a-z_]+\s*(?:$|\w)|\s*$)", re.I
)
_REFERENCES = ("LVALUEREFERENCE", "RVALUEREFERENCE")
_ARRAYS = ("CONSTANTARRAY", "INCOMPLETEARRAY", "VARIABLEARRAY")


def read_function(unit: Unit, name: str) -> Function | None:
    """Return the function with this name, if the unit has its body."""

    def fill(folder: Path) -> None:
        found = _read(unit, name)
        (folder / "function.json").write_text(json.dumps(found and asdict(found)))

    key = [unit.key, name, Path(__file__).read_text("utf-8")]
    data = json.loads((cached(CACHE_KIND, key, fill) / "function.json").read_text())
    return data and _from_data(data)


def _read(unit: Unit, name: str) -> Function | None:
    pragmas = [each for each in unit.pragmas() if each[0] in unit.files]
    counts = [found[2] for _, _, text in pragmas for found in _COUNTS.finditer(text)]
    formulas = list(dict.fromkeys(text for text in counts if not text.isdigit()))
    text = "".join(f"enum {{ bittrue_{n} = ({each}) }};\n" for n, each in enumerate(formulas))
    flags = [*unit.flags, f"-include{unit.source.path}"]
    root = parse("bittrue_formulas", text, unit.source.is_c, flags)
    found = [each for each in _functions(root, "") if name in (each[0], each[1].spelling)]
    own_files = {path.resolve() for path in unit.files}
    found = [each for each in found if Path(each[1].location.file.name).resolve() in own_files]
    found = [each for each in found if each[0] == name] or found
    if len(found) > 1:
        raise InputError(f"{unit.source.path} defines `{name}` {len(found)} times")
    if not found:
        return None
    ((full_name, cursor),) = found
    file, first, last = cursor.location.file.name, cursor.extent.start.line, cursor.extent.end.line
    place, values = f"{file}:{cursor.location.line}", _values(root, formulas)
    own = (text for path, line, text in pragmas if path.samefile(file) and first <= line <= last)
    function_type = cursor.type.get_canonical()
    passed = function_type.argument_types() if kind_of(function_type) == "FUNCTIONPROTO" else ()
    result = cursor.result_type
    try:
        return Function(
            full_name,
            cursor.mangled_name,
            tuple(map(_parameter, cursor.get_arguments(), passed)),
            None if kind_of(result.get_canonical()) == "VOID" else _value_type(result),
            result.get_canonical().spelling,
            place,
            tuple(_COUNTS.sub(lambda m: f"{m[1]}={values.get(m[2], m[2])}", text) for text in own),
        )
    except InputError as error:
        raise InputError(f"{place}: {name} cannot be called from here: {error}") from None


def _functions(scope: Node, prefix: str) -> Iterator[tuple[str, Node]]:
    for cursor in children(scope, "FUNCTION_DECL", "NAMESPACE", "LINKAGE_SPEC", "UNEXPOSED_DECL"):
        if kind_of(cursor) == "FUNCTION_DECL":
            if cursor.is_definition():
                yield prefix + cursor.spelling, cursor
        elif cursor.spelling not in ("std", "__gnu_cxx"):
            is_named = kind_of(cursor) == "NAMESPACE" and cursor.spelling
            yield from _functions(cursor, f"{prefix}{cursor.spelling}::" if is_named else prefix)


def _values(root: Node, formulas: Sequence[str]) -> dict[str, int]:
    """A formula that is not constant at the end of the file comes out as 0, and is left out."""
    constants = (each for enum in children(root, "ENUM_DECL") for each in enum.get_children())
    by_name = {each.spelling: each for each in constants}
    known = {text: by_name.get(f"bittrue_{number}") for number, text in enumerate(formulas)}
    return {text: each.enum_value for text, each in known.items() if each and each.enum_value}


def _parameter(cursor: Node, passed: Node) -> CParameter:
    is_pointer, is_reference = kind_of(passed) == "POINTER", kind_of(passed) in _REFERENCES
    target = passed.get_pointee() if is_pointer or is_reference else passed
    declared = _bare(cursor.type)
    is_plain_pointer = kind_of(declared) == "POINTER"
    entry = declared.get_pointee() if is_plain_pointer or is_reference else cursor.type
    sizes = []
    while kind_of(_bare(entry)) in _ARRAYS:
        sizes.append(_bare(entry).get_array_size())
        entry = _bare(entry).get_array_element_type()
    is_open = is_plain_pointer or min(sizes, default=0) < 0
    inner = sizes[0 if is_plain_pointer else 1 :] if is_open else []
    is_stream = _name(entry).startswith("hls::stream<")
    try:
        c_type = _value_type(
            entry.get_canonical().get_template_argument_type(0) if is_stream else entry
        )
    except InputError as error:
        raise InputError(f"`{cursor.spelling}`: {error}") from None
    return CParameter(
        cursor.spelling,
        passed.spelling,
        c_type.array(*inner),
        None if is_open and not is_stream else tuple(size for size in sizes if size > 0),
        is_stream,
        is_pointer,
        is_writable=(is_pointer or is_reference) and not target.spelling.startswith("const "),
        target_bytes=target.get_size(),
    )


def _bare(c_type: Node) -> Node:
    """Strip typedefs from the outside only, since those of ap_cint.h tell a width."""
    while kind_of(c_type) in ("TYPEDEF", "ELABORATED"):
        declaration = c_type.get_declaration()
        if kind_of(declaration) not in ("TYPEDEF_DECL", "TYPE_ALIAS_DECL"):
            break
        c_type = declaration.underlying_typedef_type
    return (
        c_type if kind_of(c_type) in (*_ARRAYS, "POINTER", *_REFERENCES) else c_type.get_canonical()
    )


def _name(c_type: Node) -> str:
    return re.sub(r"^((const|volatile|struct|union|enum) )+", "", c_type.get_canonical().spelling)


def _value_type(c_type: Node) -> CType:
    canonical, name = c_type.get_canonical(), _name(c_type)
    kind, bits = kind_of(canonical), 8 * max(canonical.get_size(), 0)
    if width := declared_width(c_type):
        return CType(f"ap_{'' if width[0] else 'u'}int<{width[1]}>", size_bits=bits)
    if kind == "CONSTANTARRAY":
        return _value_type(_bare(c_type).get_array_element_type()).array(canonical.get_array_size())
    if kind == "ENUM":
        return _value_type(canonical.get_declaration().enum_type)
    name = {"_Bool": "bool", "__int128": "ap_int<128>", "unsigned __int128": "ap_uint<128>"}.get(
        name, name
    )
    if kind != "POINTER" and parse_element(name) and not re.match(r"hls::|ap_axi|qdma_axis", name):
        return CType(name, size_bits=bits)
    if name.startswith("std::complex<"):
        return complex_of(_value_type(canonical.get_template_argument_type(0)))
    if kind != "RECORD" or name.startswith("hls::stream<"):
        raise InputError(f"bittrue cannot pass a {name} inside an argument")
    if kind_of(canonical.get_declaration()) == "UNION_DECL":
        return CType(f"ap_uint<{bits}>", size_bits=bits)
    fields = tuple(_fields(canonical))
    if not fields:
        raise InputError(f"libclang finds no fields in {name}")
    if re.match(r"(nnet|std)::array<|hls::vector<", name):
        return fields[0].type
    return CType(name, fields, size_bits=bits)


def _fields(record: Node) -> Iterator[Field]:
    for base in list(children(record.get_declaration(), "CXX_BASE_SPECIFIER"))[:1]:
        yield from _fields(base.type.get_canonical())
    for field in record.get_fields():
        if _name(field.type) == "bittrue::Absent" or (field.is_bitfield() and not field.spelling):
            continue
        c_type = _value_type(field.type)
        if field.is_bitfield() and c_type.scalar:
            bits, sign = field.get_bitfield_width(), "" if c_type.scalar.signed else "u"
            c_type = CType(f"ap_{sign}int<{bits}>", size_bits=bits)
        yield Field(field.spelling, c_type, field.get_field_offsetof())


def _from_data(data: Mapping[str, Any]) -> Function:
    def c_type(each: Mapping[str, Any]) -> CType:
        fields = (Field(f["name"], c_type(f["type"]), f["offset_bits"]) for f in each["fields"])
        return CType(each["name"], tuple(fields), tuple(each["shape"]), each["size_bits"])

    def parameter(each: Mapping[str, Any]) -> CParameter:
        extents = None if each["extents"] is None else tuple(each["extents"])
        return replace(CParameter(**each), c_type=c_type(each["c_type"]), extents=extents)

    return replace(
        Function(**data),
        parameters=tuple(map(parameter, data["parameters"])),
        result=data["result"] and c_type(data["result"]),
        pragmas=tuple(data["pragmas"]),
    )
