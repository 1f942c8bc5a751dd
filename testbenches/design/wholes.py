"""A C argument that the tool has split into several ports, or reshaped into wider words."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden import fixed
from bittrue.testbenches.design.c_types import CType
from bittrue.testbenches.design.elements import Data, as_data
from bittrue.testbenches.design.packed import dtype_of, field_of

#: The first index, the last and the step along one dimension.
Span = tuple[int, int, int]
Indices = NDArray[np.intp]
_PADDING = -1
# A small array is split and joined by indices, which are worked out once for each shape.
_MOST_INDEXED, _MOST_KNOWN = 4096, 64
_PLAIN = (np.ndarray, np.generic)


@dataclass(frozen=True)
class Cut:
    """An ARRAY_PARTITION, which makes ports, or an ARRAY_RESHAPE, which makes lanes of a word."""

    style: Literal["block", "cyclic", "complete"]
    #: From 1. 0 means every dimension.
    dimension: int
    factor: int | None
    is_reshape: bool


@dataclass(frozen=True)
class Part:
    #: The name of the `Argument` that carries it.
    argument: str
    #: The field of a struct that it holds.
    path: tuple[str, ...] = ()
    #: Which values are in each lane of its words, if a report tells that.
    spans: tuple[tuple[Span, ...], ...] = ()
    #: Otherwise the numbers in its name, one for each partition.
    numbers: tuple[int, ...] = ()
    lanes: int = 1
    #: The words of its RAM, if known.
    depth: int = 0
    #: Whether it carries one word, and not an array or a stream of them.
    is_scalar: bool = False


@dataclass(frozen=True, eq=False)
class Whole:
    name: str
    #: Its shape is that of the whole array, or of one entry of a stream.
    c_type: CType
    parts: tuple[Part, ...]
    cuts: tuple[Cut, ...] = ()
    #: If not, the array that is passed gives the extents.
    has_extents: bool = True
    #: Any number of entries can be passed, as for a stream.
    repeats: bool = False

    def take(self, part: Part, value: Data) -> Data:
        """Return what one port carries of a value, with a word's lanes on the last axis."""
        is_small = type(value) is np.ndarray and value.size <= _MOST_INDEXED
        if is_small and not part.path:
            sources = self.sources(part, value.shape)
            return value.reshape(-1)[sources.ravel()].reshape(sources.shape)
        return self._taken(part, value)

    def sources(self, part: Part, shape: tuple[int, ...]) -> Indices:
        """Return the flat index of each value that `take` gives, for a part that is no field."""
        key = part.argument, shape
        if (found := self._known.get(key)) is None:
            found = self._taken(part, np.arange(math.prod(shape)).reshape(shape))
            self._remember(key, found)
        return found  # type: ignore[return-value]

    def _taken(self, part: Part, value: Data) -> Data:
        field = field_of(self.c_type, value, part.path)
        shape = self._entry_shape(part, field.shape)
        entries = field.reshape((-1, math.prod(shape)))
        indices = _indices(self, part, shape)
        # A lane past the array's end holds a copy of its last value, which nothing reads.
        taken = entries[:, indices.ravel()]
        is_one = part.is_scalar and field.size == math.prod(shape) and len(indices) == 1
        words = () if is_one else (-1,)
        return as_data(taken.reshape((*words, part.lanes) if part.lanes > 1 else words))

    def padding(self, part: Part, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """Mark the values from `take` that are no part of the array."""
        return _indices(self, part, self._entry_shape(part, shape)).ravel() == _PADDING

    def joined(self, values: Mapping[str, Any], like: Data | None) -> Data | None:
        """Undo `take`. Fields with no value are as in `like`. None if the values do not fit."""
        if (order := self.order(values, like)) is None:
            return self._joined(values, like)
        return np.concatenate([values[part.argument] for part in self.parts], None)[order]

    def order(self, values: Mapping[str, Any], like: Data | None) -> Indices | None:
        """Return the place of each value of the whole among those of its parts, laid end to end.

        None unless the parts are all there, small, of one plain type, and make up all of it.
        """
        given = [values.get(part.argument) for part in self.parts]
        if self.parts[0].path or not all(isinstance(each, _PLAIN) for each in given):
            return None
        arrays: list[Any] = given
        sizes = tuple([array.size for array in arrays])
        if len({array.dtype for array in arrays}) > 1 or sum(sizes) > _MOST_INDEXED:
            return None
        key = sizes, None if like is None else like.shape
        if key not in self._known:
            numbers = np.split(np.arange(1, sum(sizes) + 1), np.cumsum(sizes[:-1], dtype=int))
            named = {part.argument: own for part, own in zip(self.parts, numbers, strict=True)}
            found: Any = self._joined(named, like)
            self._remember(key, found - 1 if found is not None and found.all() else None)
        return self._known.get(key)

    @functools.cached_property
    def _known(self) -> dict[object, Any]:
        return {}

    def _remember(self, key: object, indices: Any) -> None:
        if len(self._known) > _MOST_KNOWN * len(self.parts):
            self._known.clear()
        self._known[key] = indices

    def _joined(self, values: Mapping[str, Any], like: Data | None) -> Data | None:
        given = [
            (part, as_data(values[part.argument])) for part in self.parts if part.argument in values
        ]
        if not given:
            return None
        first, sample = given[0]
        try:
            shape = like.shape if like is not None else self._shape_of(given)
            whole = self._blank(shape, sample, like, len(given) < len(self.parts))
            for part, data in given:
                field = np.asarray(field_of(self.c_type, whole, part.path))
                entry = self._entry_shape(part, field.shape)
                indices = _indices(self, part, entry).ravel()
                entries = field.reshape(-1, math.prod(entry)).copy()
                if data.size != len(entries) * indices.size:
                    return None
                raw = data.raw if isinstance(data, fixed.Array) else data
                used = indices != _PADDING
                entries[:, indices[used]] = np.reshape(raw, (len(entries), -1))[:, used]
                field[...] = entries.reshape(field.shape)
        except InputError:
            return None
        is_raw = isinstance(sample, fixed.Array) and not first.path
        return sample.format.from_raw(whole) if is_raw else whole[()]  # type: ignore[union-attr]

    def _blank(
        self, shape: tuple[int, ...], sample: Data, like: Data | None, needs_like: bool
    ) -> NDArray[Any]:
        if not self.parts[0].path:
            raw = sample.raw if isinstance(sample, fixed.Array) else sample
            whole = np.zeros(shape, np.asarray(raw).dtype)
            if needs_like and like is not None:
                whole[...] = like.raw if isinstance(like, fixed.Array) else like
            return whole
        whole = np.zeros(shape, dtype_of(CType(self.c_type.name, self.c_type.fields)))
        for part in self.parts if like is not None and needs_like else ():
            field = np.asarray(field_of(self.c_type, whole, part.path))
            field[...] = field_of(self.c_type, like, part.path)  # type: ignore[arg-type]
        return whole

    def _shape_of(self, given: list[tuple[Part, Data]]) -> tuple[int, ...]:
        """Return the shape of an output for which nothing was passed."""
        part, data = given[0]
        if not self.has_extents:
            if any(cut.dimension > 1 for cut in self.cuts):
                raise InputError("its extents are unknown")
            return (sum(data.size for other, data in given if other.path == part.path),)
        each = _indices(self, part, self.c_type.at(part.path).shape).size
        is_repeated = self.repeats or data.size > each
        return (data.size // each, *self.c_type.shape) if is_repeated else self.c_type.shape

    def _entry_shape(self, part: Part, passed: tuple[int, ...]) -> tuple[int, ...]:
        if not self.has_extents:
            return passed
        declared = self.c_type.at(part.path)
        size = math.prod(passed)
        long = [extent for extent in passed if extent > 1]
        own = [extent for extent in declared.shape if extent > 1]
        is_laid_out = len(long) <= 1 or len(own) <= 1 or long[-len(own) :] == own
        may_repeat = self.repeats or all(other.is_scalar for other in self.parts)
        if is_laid_out and (size == declared.count or (may_repeat and size % declared.count == 0)):
            return declared.shape
        what = f"its field `{'.'.join(part.path)}`" if part.path else "it"
        entries = ", for each entry" if self.repeats else ""
        raise InputError(f"{what} is declared as {declared}{entries}, but has the shape {passed}")

    def refuse(self, why: str) -> InputError:
        names = [f"`{part.argument}`" for part in self.parts]
        listed = ", ".join(names if len(names) < 5 else [*names[:2], "...", names[-1]])
        if len(names) > 1:
            return InputError(f"{why}. Pass its parts one by one: {listed}")
        lanes = self.parts[0].lanes
        return InputError(f"{why}. Pass its words, as an array of shape (words, {lanes})")


@functools.lru_cache(maxsize=4096)
def _indices(whole: Whole, part: Part, shape: tuple[int, ...]) -> Indices:
    """Return the flat index of the value in each lane of each word."""
    grid = np.arange(math.prod(shape)).reshape(shape)
    if part.spans:
        cut = (tuple(slice(low, up + 1, step or 1) for low, up, step in s) for s in part.spans)
        lanes = [grid.reshape(shape or -1)[slices] for slices in cut]
    else:
        lanes = [_partition(whole, part, grid)]
        reshapes = _cuts_of(whole, shape, is_reshape=True)
        for axis, cut_by in reshapes:
            extent = lanes[0].shape[axis]
            count = extent if cut_by.style == "complete" else cut_by.factor or part.lanes
            pieces = [_piece(cut_by, k, count, extent, -(-extent // count)) for k in range(count)]
            lanes = [lane.take(piece, axis) for lane in lanes for piece in pieces]
        if not reshapes and part.is_scalar:
            lanes = list(lanes[0].reshape(-1, 1))
        if len(lanes) != part.lanes and (reshapes or part.is_scalar):
            raise InputError(
                f"`{part.argument}` holds {part.lanes} of its values at a time, but an array of "
                f"shape {shape} would put {len(lanes)} there"
            )
        if len(lanes) != part.lanes:
            raise whole.refuse("the export does not tell how it was reshaped")
    room = np.max([lane.shape for lane in lanes], axis=0)
    words: Any = np.full((*room.astype(int), len(lanes)), _PADDING)
    for number, lane in enumerate(lanes):
        words[(*map(slice, lane.shape), number)] = lane
    return words.reshape(-1, len(lanes))


def _cuts_of(whole: Whole, shape: tuple[int, ...], is_reshape: bool) -> list[tuple[int, Cut]]:
    by_axis: dict[int, Cut] = {}
    for cut in (cut for cut in whole.cuts if cut.is_reshape == is_reshape):
        if cut.dimension > len(shape):
            raise InputError(
                f"it is cut along its dimension {cut.dimension}, but has the shape {shape}"
            )
        by_axis |= dict.fromkeys([cut.dimension - 1] if cut.dimension else range(len(shape)), cut)
    return sorted(by_axis.items())


def _partition(whole: Whole, part: Part, grid: Indices) -> Indices:
    if not part.numbers:
        return grid
    siblings = [other for other in whole.parts if other.path == part.path]
    counts = [max(numbers) + 1 for numbers in zip(*(p.numbers for p in siblings), strict=False)]
    cuts = _cuts_of(whole, grid.shape, is_reshape=False)
    if part.is_scalar and part.lanes == 1:
        # Only a complete partition leaves single values.
        if grid.size != math.prod(counts) and not whole.has_extents:
            raise InputError(f"it has {math.prod(counts)} values, but {grid.size} were given")
        extents = grid.shape if grid.ndim == len(counts) else counts
        if grid.size != math.prod(extents) or np.greater(counts, extents).any():
            raise whole.refuse(f"its ports do not fit the shape {grid.shape}")
        return grid.reshape(extents)[part.numbers].reshape(1)
    if len(cuts) != len(part.numbers):
        raise whole.refuse("the export does not tell how it was partitioned")
    for (axis, cut), number, count in zip(cuts, part.numbers, counts, strict=True):
        extent, count = grid.shape[axis], max(count, cut.factor or 0)
        if extent < count or (
            cut.style == "complete" and extent != count and not whole.has_extents
        ):
            raise InputError(
                f"its dimension {axis + 1} is split into {count} parts, but has {extent} values"
            )
        block = extent // count
        if cut.style == "block" and extent % count:
            # Releases differ in which parts get what is left over.
            if not siblings[0].depth or len(cuts) > 1 or part.lanes > 1:
                raise whole.refuse(f"{extent} values do not split into {count} equal blocks")
            block = siblings[0].depth * extent // grid.size
        grid = grid.take(_piece(cut, number, count, extent, block), axis)
    return grid


def _piece(cut: Cut, number: int, count: int, extent: int, block: int) -> Indices:
    if cut.style == "block":
        return np.arange(extent)[
            number * block : None if number == count - 1 else (number + 1) * block
        ]
    return np.arange(number, extent, count if cut.style == "cyclic" else extent)
