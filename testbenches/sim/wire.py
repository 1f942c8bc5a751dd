"""Messages as JSON and raw bytes. Nothing is pickled, and no format here is ever stored.

A short call is two messages, so this is shaped for speed: a JSON object is a dict, and any other
container is a list that starts with its tag.
"""

# ruff: noqa: SLF001

import dataclasses
import functools
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden import fixed
from bittrue.testbenches.calls.counters import Counters
from bittrue.testbenches.calls.results import Result, counted_result
from bittrue.vectors.timing import Timing

_PLAIN = frozenset([str, bool, float, type(None)])
_ALIGNMENT_BYTES = 16
_to_json = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder().raw_decode


class Elsewhere(Protocol):
    """Memory that both sides have, so that an array in it is sent as its offset."""

    def offset_of(self, array: NDArray[Any]) -> int | None: ...

    def array_at(self, offset: int, shape: list[int], dtype: np.dtype[Any]) -> NDArray[Any]: ...


class Writer:
    """Encodes one message. `parts` then holds the bytes that its JSON refers to."""

    def __init__(self, elsewhere: Elsewhere | None = None) -> None:
        self.parts: list[Any] = []
        self.size_bytes = 0
        self._elsewhere = elsewhere

    def json_of(self, message: object) -> bytes:
        text = _to_json(self._trees([message])[0]).encode()
        return text + b" " * (-len(text) % _ALIGNMENT_BYTES)

    def _trees(self, values: Iterable[Any]) -> list[Any]:
        return [v if type(v) in _PLAIN else _WRITERS[type(v)](self, v) for v in values]

    def _append(self, content: Any, size_bytes: int) -> int:
        offset, padding = self.size_bytes, -size_bytes % _ALIGNMENT_BYTES
        self.parts += content, bytes(padding)
        self.size_bytes += size_bytes + padding
        return offset

    def _array(self, array: NDArray[Any]) -> Any:
        if array.dtype.hasobject:
            return ["objects", array.shape, self._trees(array.flat)]
        layout = _spelling(array.dtype), array.shape
        if array.nbytes < 4096:
            return ["array", *layout, self._append(array.tobytes(), array.nbytes)]
        if self._elsewhere and (offset := self._elsewhere.offset_of(array)) is not None:
            return ["shared", *layout, offset]
        return ["array", *layout, self._append(raw(array), array.nbytes)]

    def _scalar(self, value: np.generic) -> Any:
        return ["scalar", _spelling(value.dtype), self._append(value.tobytes(), value.nbytes)]

    def _mapping(self, mapping: Mapping[Any, Any]) -> Any:
        values = self._trees(mapping.values())
        if set(map(type, mapping)) <= {str}:
            return dict(zip(mapping, values, strict=True))
        return ["map", self._trees(mapping), values]

    def _result(self, result: Result) -> Any:
        fields = vars(result)
        if "ports" in fields:
            return ["whole result", *self._trees(getattr(result, n) for n in _names(Result))]
        counters, streams = fields["_counters"], fields.get("streams")
        words = self._append(counters.words, len(counters.words)), len(counters.words)
        return [
            "result",
            self._mapping(result.outputs),
            self._mapping(streams) if streams else None,
            (counters.ports, *words),
            [fields[name] for name in _PLAIN_RESULT_FIELDS],
        ]


_PLAIN_RESULT_FIELDS = (
    *("cycles", "sim_seconds", "_aliases", "latency_cycles", "interval_cycles"),
    *("_began_cycle", "_done_cycle"),
)


def _writer_of(kind: type) -> Callable[[Writer, Any], Any]:
    writers: dict[type, Callable[[Writer, Any], Any]] = {
        np.ndarray: Writer._array,
        np.generic: Writer._scalar,
        int: lambda _, value: value if abs(value) < 2**53 else ["int", hex(value)],
        str: lambda _, value: value,
        float: lambda _, value: value,
        list: lambda writer, items: ["list", *writer._trees(items)],
        tuple: lambda writer, items: ["tuple", *writer._trees(items)],
        Mapping: Writer._mapping,
        fixed.Array: lambda writer, value: ["fixed", str(value.format), writer._array(value.raw)],
        Timing: lambda _, timing: ["timing", _timing_text(timing)],
        Result: Writer._result,
    }
    for base, writer in writers.items():
        if issubclass(kind, base):
            return writer
    if not dataclasses.is_dataclass(kind):
        raise InputError(f"a {kind.__name__} is not a number or an array")
    names = _names(kind)
    return lambda writer, value: [kind.__name__, *writer._trees(map(vars(value).get, names))]


class _Writers(dict[type, Callable[[Writer, Any], Any]]):
    def __missing__(self, kind: type) -> Callable[[Writer, Any], Any]:
        return self.setdefault(kind, _writer_of(kind))


_WRITERS = _Writers()


class Reader:
    """Decodes one message. Its arrays are views of `content`, and its records of `classes` only."""

    def __init__(
        self, content: Any, classes: Mapping[str, type], elsewhere: Elsewhere | None = None
    ) -> None:
        self._content, self._classes, self._elsewhere = content, classes, elsewhere

    def message(self, text: bytes) -> Any:
        return self._values([_from_json(text.decode())[0]])[0]

    def _values(self, trees: Iterable[Any]) -> list[Any]:
        return [self._value(tree) if type(tree) in (list, dict) else tree for tree in trees]

    def _value(self, tree: Any) -> Any:
        if type(tree) is dict:
            return dict(zip(tree, self._values(tree.values()), strict=True))
        tag, *body = tree
        if reader := _READERS.get(tag):
            return reader(self, *body)
        if tag not in self._classes:
            raise ValueError(f"{tag!r:.80} is not a kind of message")
        record: Any = object.__new__(kind := self._classes[tag])  # It was checked when it was made.
        vars(record).update(zip(_names(kind), self._values(body), strict=True))
        return record

    def _array(self, spelling: str, shape: list[int], offset: int) -> NDArray[Any]:
        return np.ndarray(shape, _dtype(spelling), self._content, offset)

    def _shared(self, spelling: str, shape: list[int], offset: int) -> NDArray[Any]:
        if not self._elsewhere:
            raise ValueError("it refers to memory that is not shared")
        return self._elsewhere.array_at(offset, shape, _dtype(spelling))

    def _result(self, outputs: Any, streams: Any, counters: Any, plain: list[Any]) -> Result:
        ports, offset, size_bytes = counters
        fields = dict(zip(_PLAIN_RESULT_FIELDS, plain, strict=True), outputs=self._value(outputs))
        words = bytes(self._content[offset : offset + size_bytes])
        return counted_result(fields, Counters(ports, words), streams and self._value(streams))


def raw(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


@functools.cache
def _names(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind))


@functools.lru_cache(maxsize=256)
def _spelling(dtype: np.dtype[Any]) -> str:
    return json.dumps(np.lib.format.dtype_to_descr(dtype))


@functools.lru_cache(maxsize=256)
def _dtype(spelling: str) -> np.dtype[Any]:
    dtype = np.lib.format.descr_to_dtype(json.loads(spelling))
    if dtype.hasobject:
        raise ValueError("bytes cannot stand for objects")
    return dtype


@functools.lru_cache(maxsize=256)
def _timing_text(timing: Timing) -> str:
    return json.dumps(vars(timing), default=np.generic.item)


@functools.lru_cache(maxsize=256)
def _timing(text: str) -> Timing:
    return Timing(**json.loads(text))


_format = functools.lru_cache(maxsize=256)(fixed.Format.parse)

_READERS: dict[str, Callable[..., Any]] = {
    "array": Reader._array,
    "shared": Reader._shared,
    "scalar": lambda reader, spelling, offset: reader._array(spelling, [], offset)[()],
    "objects": lambda reader, shape, items: np.array(reader._values(items), object).reshape(shape),
    "int": lambda _, text: int(text, 16),
    "list": lambda reader, *items: reader._values(items),
    "tuple": lambda reader, *items: tuple(reader._values(items)),
    "map": lambda reader, *both: dict(zip(*map(reader._values, both), strict=True)),
    "fixed": lambda reader, name, values: _format(name).from_raw(reader._value(values)),
    "timing": lambda _, text: _timing(text),
    "result": Reader._result,
    "whole result": lambda reader, *fields: Result(*reader._values(fields)),
}
