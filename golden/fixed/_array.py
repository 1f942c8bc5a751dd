"""An array of values of one format, with NumPy's shapes and C++'s arithmetic."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike, NDArray

from bittrue.errors import InputError
from bittrue.golden.fixed import _arithmetic, _convert
from bittrue.golden.fixed._arithmetic import Relation, Term
from bittrue.golden.fixed._format import Format, ap_int
from bittrue.golden.fixed._integers import Integers, exact, signed_width

_Operand: TypeAlias = "Array | ArrayLike"
_Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Array:
    """Immutable values `raw * 2**-format.fraction_bits`. Make one by calling a `Format`.

    The other operand of an operator may be an `Array`, a Python int, which counts as a C `int`,
    or NumPy integers, which count as the C type of their dtype. Floats can only be compared.
    """

    raw: Integers
    format: Format

    # Makes `ndarray + Array` come to `__radd__`, rather than convert through `__array__`.
    __array_ufunc__ = None

    def __init__(self, raw: ArrayLike, format: Format) -> None:
        self._hold(format._checked(raw).copy(), format)

    @classmethod
    def _unchecked(cls, raw: Integers, format: Format) -> Array:
        """Adopt `raw`, which is in range, has the format's dtype and has no other writer."""
        array = object.__new__(cls)
        array._hold(raw, format)
        return array

    def _hold(self, raw: Integers, format: Format) -> None:
        raw.flags.writeable = False
        object.__setattr__(self, "raw", raw)
        object.__setattr__(self, "format", format)

    def __reduce__(self) -> tuple[type[Array], tuple[Integers, Format]]:
        return Array, (self.raw, self.format)

    def __repr__(self) -> str:
        raw = np.array2string(self.raw, separator=", ")
        return f"Format.parse('{self.format}').from_raw({raw})"

    # Conversions

    def cast(self, format: Format) -> Array:
        """Convert to `format`, with its rounding and overflow modes."""
        return format.array(self)

    def to_float(self) -> NDArray[np.float64]:
        """Return the nearest float64 to each value."""
        return _convert.to_float(self.raw, self.format.fraction_bits)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an Array holds raw integers, so its floats are always a copy")
        return np.asarray(self.to_float(), dtype)

    def __float__(self) -> float:
        return float(self.to_float())

    def __bool__(self) -> bool:
        return bool(self.raw)

    # Shape

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raw.shape

    @property
    def ndim(self) -> int:
        return self.raw.ndim

    @property
    def size(self) -> int:
        return self.raw.size

    @property
    def T(self) -> Array:
        return self.transpose()

    def transpose(self, *axes: Any) -> Array:
        return Array._unchecked(self.raw.transpose(*axes), self.format)

    def reshape(self, *shape: Any) -> Array:
        return Array._unchecked(self.raw.reshape(*shape), self.format)

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, index: Any) -> Array:
        return Array._unchecked(np.asarray(self.raw[index], self.raw.dtype), self.format)

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    # Arithmetic

    def __add__(self, other: _Operand) -> Array:
        return _elementwise(_arithmetic.add, self, other)

    def __radd__(self, other: _Operand) -> Array:
        return _elementwise(_arithmetic.add, other, self)

    def __sub__(self, other: _Operand) -> Array:
        return _elementwise(_arithmetic.subtract, self, other)

    def __rsub__(self, other: _Operand) -> Array:
        return _elementwise(_arithmetic.subtract, other, self)

    def __mul__(self, other: _Operand) -> Array:
        return _elementwise(_arithmetic.multiply, self, other)

    def __rmul__(self, other: _Operand) -> Array:
        return _elementwise(_arithmetic.multiply, other, self)

    def __truediv__(self, other: _Operand) -> Array:
        return _elementwise(_arithmetic.divide, self, other)

    def __rtruediv__(self, other: _Operand) -> Array:
        return _elementwise(_arithmetic.divide_c_integer, other, self)

    def __neg__(self) -> Array:
        return _elementwise(_arithmetic.negate, self)

    def __pos__(self) -> Array:
        return self

    def __abs__(self) -> Array:
        """Return the exact magnitude: in the format of `-self` if signed, else unchanged."""
        if not self.format.signed:
            return self
        raw, format = _arithmetic.negate(_term(self))
        return Array._unchecked(np.abs(raw).reshape(self.shape), format)

    def __lshift__(self, count: _Operand) -> Array:
        return _elementwise(partial(_arithmetic.shift, direction=1), self, _count(count))

    def __rshift__(self, count: _Operand) -> Array:
        return _elementwise(partial(_arithmetic.shift, direction=-1), self, _count(count))

    def __matmul__(self, other: _Operand) -> Array:
        """Multiply matrices exactly: the product's format, grown as by `sum`."""
        other = _operand(other)
        if not (self.ndim and other.ndim):
            raise InputError("@ needs operands of at least one dimension; use * for a scalar")
        return Array._unchecked(*_arithmetic.matmul(_term(self), _term(other)))

    def __rmatmul__(self, other: _Operand) -> Array:
        return _operand(other) @ self

    def sum(self, axis: int | tuple[int, ...] | None = None) -> Array:
        """Sum exactly. Adding `n` values adds `ceil(log2(n))` integer bits."""
        axes = tuple(range(self.ndim)) if axis is None else normalize_axis_tuple(axis, self.ndim)
        count = math.prod(self.shape[each] for each in axes)
        shape = [length for each, length in enumerate(self.shape) if each not in axes]
        raw, format = _arithmetic.total(_term(self), axes, count)
        return Array._unchecked(raw.reshape(shape), format)

    # Comparisons

    def __eq__(self, other: object) -> _Flags:  # type: ignore[override]
        return self._compare(other, operator.eq)

    def __ne__(self, other: object) -> _Flags:  # type: ignore[override]
        return self._compare(other, operator.ne)

    def __lt__(self, other: _Operand) -> _Flags:
        return self._compare(other, operator.lt)

    def __le__(self, other: _Operand) -> _Flags:
        return self._compare(other, operator.le)

    def __gt__(self, other: _Operand) -> _Flags:
        return self._compare(other, operator.gt)

    def __ge__(self, other: _Operand) -> _Flags:
        return self._compare(other, operator.ge)

    def _compare(self, other: Any, relation: Relation) -> _Flags:
        if not isinstance(other, Array | int | float | list | tuple | np.ndarray | np.generic):
            return NotImplemented
        if _has_floats(other):
            return np.asarray(relation(self.to_float(), np.asarray(other)))
        other = _operand(other)
        shape = np.broadcast_shapes(self.shape, other.shape)
        return _arithmetic.compare(_term(self), _term(other), relation).reshape(shape)


def _elementwise(operation: Callable[..., Term], *operands: _Operand) -> Array:
    arrays = [_operand(operand) for operand in operands]
    raw, format = operation(*map(_term, arrays))
    return Array._unchecked(raw if any(each.ndim for each in arrays) else raw.reshape(()), format)


def _term(array: Array) -> Term:
    return Term(np.atleast_1d(array.raw), array.format)


def _operand(x: _Operand) -> Array:
    """Give plain integers the type that they would have in C++."""
    if isinstance(x, Array):
        return x
    if _has_floats(x):
        raise InputError("a float operand has no bit width; convert it first, as in format(0.5)")
    raw = exact(x, "operands")
    dtype = x.dtype if isinstance(x, np.ndarray | np.generic) else np.dtype(object)
    if isinstance(x, bool) or dtype.kind == "b":
        format = ap_int(1, signed=False)
    elif dtype.kind in "iu":
        format = ap_int(8 * dtype.itemsize, signed=dtype.kind == "i")
    else:
        needed = signed_width(raw)
        format = ap_int(32 if needed <= 32 else max(needed, 64))
    return Array._unchecked(format._stored(raw).view(), format)


def _count(count: _Operand) -> Array:
    if not isinstance(count, Array):
        return _operand(exact(count, "shift counts"))
    if count.format.fraction_bits:
        raise InputError(f"shift counts must be integers, not {count.format}")
    return count


def _has_floats(x: object) -> bool:
    if isinstance(x, list | tuple):
        return any(map(_has_floats, x))
    return isinstance(x, float) or (isinstance(x, np.ndarray | np.generic) and x.dtype.kind == "f")
