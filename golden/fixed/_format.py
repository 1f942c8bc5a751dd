"""The description of one C++ type, and its spelling."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bittrue.errors import InputError
from bittrue.golden.fixed import _convert
from bittrue.golden.fixed._integers import Integers, exact, holding

if TYPE_CHECKING:
    from bittrue.golden.fixed._array import Array

MAX_WIDTH = 4096
# In the order of the C++ enumerations, because some reports print a mode as its number.
ROUNDING_MODES = (
    "AP_RND", "AP_RND_ZERO", "AP_RND_MIN_INF", "AP_RND_INF", "AP_RND_CONV", "AP_TRN", "AP_TRN_ZERO",
)  # fmt: skip
OVERFLOW_MODES = ("AP_SAT", "AP_SAT_ZERO", "AP_SAT_SYM", "AP_WRAP", "AP_WRAP_SM")

_DEFAULT_MODES = ("AP_TRN", "AP_WRAP", 0)
_TYPE = re.compile(r"\s*ap_(u?)(int|fixed)\s*<([^<>]*)>\s*")


@dataclass(frozen=True)
class Format:
    """`ap_fixed<width, integer_bits, rounding, overflow, saturation_bits>` or a sibling.

    `width` is 1 to 4096. `integer_bits` includes the sign bit and is -4096 to 4096. `is_ap_int`
    marks `ap_int` and `ap_uint`, which drop a fraction towards zero, where `ap_fixed<W,W>` floors.
    """

    width: int
    integer_bits: int
    signed: bool = True
    rounding: str = "AP_TRN"
    overflow: str = "AP_WRAP"
    saturation_bits: int = 0
    is_ap_int: bool = False

    def __post_init__(self) -> None:
        self._check_range("width", 1, MAX_WIDTH)
        self._check_range("integer_bits", -MAX_WIDTH, MAX_WIDTH)
        self._check_range("saturation_bits", 0, self.width)
        for name in ("signed", "is_ap_int"):
            flag = getattr(self, name)
            if not isinstance(flag, bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {flag!r}")
            object.__setattr__(self, name, bool(flag))
        for name, modes in (("rounding", ROUNDING_MODES), ("overflow", OVERFLOW_MODES)):
            if (mode := getattr(self, name)) not in modes:
                raise InputError(f"unknown {name} mode {mode!r}; choose from {', '.join(modes)}")
        if self.overflow == "AP_WRAP_SM" and not self.signed:
            raise InputError("AP_WRAP_SM needs a signed type")
        if self.is_ap_int and (self.fraction_bits or self._modes != _DEFAULT_MODES):
            raise InputError("ap_int and ap_uint have no fraction bits and no modes")

    def _check_range(self, name: str, low: int, high: int) -> None:
        value = getattr(self, name)
        if not isinstance(value, int | np.integer) or not low <= value <= high:
            raise InputError(f"{name} must be an integer from {low} to {high}, not {value!r}")
        # A NumPy integer would overflow in `1 << width`.
        object.__setattr__(self, name, int(value))

    @classmethod
    def parse(cls, text: str) -> Format:
        """Read a C++ type such as `ap_uint<12>` or `ap_fixed<16, 6, AP_RND, AP_SAT>`.

        A mode may also be a number, bare or cast: `5` or `(ap_q_mode)5`.
        """
        try:
            return _parse(text)
        except InputError as error:
            raise InputError(f"cannot read the type {text!r}: {error}") from None

    def __str__(self) -> str:
        prefix = "ap_" if self.signed else "ap_u"
        if self.is_ap_int:
            return f"{prefix}int<{self.width}>"
        shown = 0 if self._modes == _DEFAULT_MODES else 3 if self.saturation_bits else 2
        parameters = (self.width, self.integer_bits, *self._modes[:shown])
        return f"{prefix}fixed<{','.join(map(str, parameters))}>"

    @property
    def _modes(self) -> tuple[str, str, int]:
        return self.rounding, self.overflow, self.saturation_bits

    @property
    def fraction_bits(self) -> int:
        """Bits below the binary point; negative if one step is more than 1."""
        return self.width - self.integer_bits

    @property
    def min_raw(self) -> int:
        """The lowest raw integer that the bits can hold, whatever the overflow mode."""
        return -(1 << (self.width - 1)) if self.signed else 0

    @property
    def max_raw(self) -> int:
        """The highest raw integer."""
        return (1 << (self.width - self.signed)) - 1

    def quantize(self, x: ArrayLike | Array) -> Integers:
        """Return the raw integers that assigning `x` to this type gives in C++.

        They are int64 if every value of the format fits, and Python ints in an object array if
        not. A scalar gives a 0-d array.
        """
        if type(x) is np.ndarray and not x.dtype.hasobject:
            return _convert.from_numbers(x, self)
        from bittrue.golden.fixed._array import Array

        if isinstance(x, Array):
            return _convert.from_format(x.raw, x.format, self)
        if isinstance(x, np.ndarray) and x.dtype == object:
            return self.quantize(list(x.flat)).reshape(x.shape)
        if not isinstance(x, list | tuple):
            return _convert.from_numbers(x, self)
        types = set(map(type, x))
        if types == {int}:
            return _convert.from_integers(x, self)
        if len(types) <= 1 and all(issubclass(each, float | np.number) for each in types):
            return _convert.from_numbers(x, self)
        # NumPy would find one dtype for unlike items, and float64 loses bits.
        items = [self.quantize(item) for item in x]
        if len({item.shape for item in items}) > 1:
            raise InputError(f"cannot convert rows of different lengths to {self}")
        return np.stack(items)

    def to_float(self, raw: ArrayLike) -> NDArray[np.float64]:
        """Return the float64 nearest to the value of each raw integer."""
        return _convert.to_float(self._checked(raw), self.fraction_bits)

    def array(self, x: ArrayLike | Array) -> Array:
        """Convert `x` to this type, like a C++ cast. Calling the format does the same."""
        from bittrue.golden.fixed._array import Array

        return Array._unchecked(self.quantize(x), self)

    __call__ = array

    def from_raw(self, raw: ArrayLike) -> Array:
        """Return the values whose raw integers are `raw`, from `min_raw` to `max_raw`."""
        from bittrue.golden.fixed._array import Array

        return Array(raw, self)

    def _checked(self, raw: object) -> Integers:
        values = exact(raw, f"raw values of {self}")
        for value in map(int, (values.min(), values.max()) if values.size else ()):
            if not self.min_raw <= value <= self.max_raw:
                raise InputError(
                    f"raw value {value} is outside {self}, "
                    f"which holds {self.min_raw} to {self.max_raw}"
                )
        return self._stored(values)

    def _stored(self, raw: Integers) -> Integers:
        """Return `raw`, which is in range, in the dtype of this format."""
        return holding(raw, self.width + (not self.signed))


def ap_int(width: int, signed: bool = True) -> Format:
    return Format(width, width, signed, is_ap_int=True)


def _parse(text: str) -> Format:
    match = _TYPE.fullmatch(text) if isinstance(text, str) else None
    if not match:
        raise InputError("expected ap_int<W>, ap_uint<W>, ap_fixed<W,I,...> or ap_ufixed<W,I,...>")
    unsigned, family, inside = match.groups()
    given = [parameter.strip() for parameter in inside.split(",")]
    if family == "int":
        if len(given) != 1:
            raise InputError(f"expected 1 parameter, found {len(given)}")
        return ap_int(_number(given[0], "width"), not unsigned)
    if not 2 <= len(given) <= 5:
        raise InputError(f"expected 2 to 5 parameters, found {len(given)}")
    given += map(str, _DEFAULT_MODES[len(given) - 2 :])
    width, integer_bits, rounding, overflow, saturation_bits = given
    return Format(
        _number(width, "width"),
        _number(integer_bits, "integer_bits"),
        not unsigned,
        _mode(rounding, "ap_q_mode", ROUNDING_MODES),
        _mode(overflow, "ap_o_mode", OVERFLOW_MODES),
        _number(saturation_bits, "saturation_bits"),
    )


def _number(text: str, name: str) -> int:
    # C++ reads a leading zero as octal, so that is refused rather than misread.
    if not re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,17})", text):
        raise InputError(f"{name} must be a decimal integer, not {text!r}")
    return int(text)


def _mode(text: str, enumeration: str, modes: tuple[str, ...]) -> str:
    """Return the name of a numbered mode. Anything else is left for `Format` to judge."""
    match = re.fullmatch(rf"(?:\(\s*{enumeration}\s*\)\s*)?([0-9])", text)
    return modes[int(match[1])] if match and int(match[1]) < len(modes) else text
