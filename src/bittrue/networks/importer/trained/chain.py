"""The float arithmetic between one layer's integers and the next one's, and its thresholds.

Every step is monotone in each channel, so bisection finds the sums at which a quantiser's code
changes. A step is rounded to float32, as the model's is. Where ONNX leaves the order of operations
open, as in a dot product, the step has a margin, and a threshold can be ambiguous.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._low_bit import Levels
from bittrue.networks.importer.model_file import Node
from bittrue.networks.importer.tensor import Floats

#: The largest relative error of one rounding to float32.
ROUNDING = 2.0**-24

_Array = NDArray[Any]
_LINE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Function:
    """One step. Its constants are columns, with a row for each channel or one for all."""

    node: Node
    evaluate: Callable[[Floats], Floats]
    #: How far a float32 runtime's result may lie from ours, for each input.
    margin: Callable[[Floats], Floats] = np.zeros_like


@dataclass(frozen=True, eq=False)
class Line:
    """gain × q + offset, which is within `error` of the model's value. Each is a column."""

    gain: Floats
    offset: Floats
    error: Floats
    #: The largest magnitude that it takes.
    reach: Floats


@dataclass(frozen=True)
class Chain:
    functions: tuple[Function, ...] = ()

    def then(self, *functions: Function) -> "Chain":
        return Chain((*self.functions, *functions))

    def exact(self, x: _Array) -> Floats:
        """Return the result without float32's rounding."""
        y = x.astype(np.float64)
        for function in self.functions:
            y = function.evaluate(y)
        return y

    def rounded(self, x: _Array) -> NDArray[np.float32]:
        for function in self.functions:
            x = function.evaluate(x.astype(np.float64)).astype(np.float32)
        return x.astype(np.float32)

    def bounds(self, x: _Array) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return the least and the greatest result that a float32 runtime may give."""
        low = high = x
        for function in self.functions:
            ends = [end.astype(np.float64) for end in (low, high)]
            a, b = (function.evaluate(end) for end in ends)
            margin = np.maximum(*(function.margin(end) for end in ends))
            low = (np.minimum(a, b) - margin).astype(np.float32)
            high = (np.maximum(a, b) + margin).astype(np.float32)
        return low.astype(np.float32), high.astype(np.float32)

    def slope(self, first: _Array, last: _Array) -> Floats:
        """Return the sign of the change from `first` to `last`."""
        return np.sign(self.exact(last) - self.exact(first))

    def line(self, points: _Array) -> Line | None:
        """Return the line through the results at a row of rising points, if they lie on one."""
        y, offset = self.exact(points), self.exact(np.zeros((1, 1)))
        gain = (y[:, -1:] - y[:, :1]) / (points[:, -1:] - points[:, :1])
        fitted, reach = gain * points + offset, np.abs(y).max(axis=1, keepdims=True)
        if not (np.abs(y - fitted) <= _LINE_TOLERANCE * reach).all():
            return None
        error = np.maximum(*(np.abs(end - fitted) for end in self.bounds(points)))
        return Line(*np.broadcast_arrays(gain, offset, error.max(axis=1, keepdims=True), reach))


@dataclass(frozen=True, eq=False)
class Crossings:
    """For each channel and each step between levels, the first point that is past the step."""

    nominal: _Array
    #: A runtime's own lies from `earliest` to `latest`. Where they differ, it is ambiguous.
    earliest: _Array
    latest: _Array
    #: A column: whether the code falls as the point rises.
    falling: NDArray[np.bool_]


def crossings(
    chain: Chain,
    encode: Callable[[_Array], _Array],
    levels: Levels,
    largest: NDArray[np.int64],
    point: Callable[[_Array], _Array] = np.asarray,
) -> Crossings:
    """Search the integers within ±`largest`, a column. `point` turns one into the chain's input."""
    first, last = (encode(chain.rounded(point(end))) for end in (-largest, largest))
    falling = (last < first) | (
        (last == first) & (chain.slope(point(-largest), point(largest)) < 0)
    )
    wanted = np.where(falling, levels.values[-2::-1], levels.values[1:])

    def search(result: Callable[[_Array], _Array]) -> _Array:
        before, past = (end + np.zeros(wanted.shape, int) for end in (-largest - 1, largest + 1))
        while (gap := past - before > 1).any():
            middle = (before + past) // 2
            codes = encode(result(point(middle)))
            is_past = np.where(falling, codes <= wanted, codes >= wanted)
            before, past = (
                np.where(gap & ~is_past, middle, before),
                np.where(gap & is_past, middle, past),
            )
        return np.maximum.accumulate(past, axis=1)

    nominal = search(chain.rounded)
    a, b = search(lambda x: chain.bounds(x)[0]), search(lambda x: chain.bounds(x)[1])
    earliest, latest = np.minimum.reduce([a, b, nominal]), np.maximum.reduce([a, b, nominal])
    return Crossings(point(nominal), point(earliest), point(latest), falling)


def nth_float(places: _Array) -> NDArray[np.float32]:
    """Return the float32 that lies so many floats from 0. Their bits count up in that order."""
    return np.copysign(np.abs(places).astype(np.int32).view(np.float32), places).astype(np.float32)
