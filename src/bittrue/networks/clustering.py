"""k-means of each output channel's weights, with centroids that integer hardware can multiply by.

The centroids are `step × code`, for the integer codes of a precision. The step goes into the
channel's requantisation, so the hardware needs no codebook.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError


@dataclass(frozen=True)
class Precision:
    name: str
    bits: int
    #: The least and the greatest code.
    low: int
    high: int

    @property
    def title(self) -> str:
        return f"{self.name} bits" if self.name.isdigit() else self.name


PRECISIONS = (
    Precision("ternary", 2, -1, 1),
    Precision("2", 2, -2, 1),
    Precision("4", 4, -8, 7),
    Precision("8", 8, -128, 127),
)

# Of a channel's largest weight. Folding a batch norm in float32 leaves errors near 1e-7.
_TERNARY_TOLERANCE = 1e-5
# Of a step. In float32, a code of 127 is out by about 1e-5.
_CODE_TOLERANCE = 1e-3
# k-means finds a local optimum, so it starts from the best of these parts of the full range.
_STARTS = (1.0, 0.85, 0.7, 0.55, 0.4, 0.25)
_ROUNDS = 10
_BLOCK_VALUES = 1 << 16

_Rows = NDArray[np.float64]


def as_precision(name: str | int) -> Precision:
    for precision in PRECISIONS:
        if precision.name == str(name):
            return precision
    choices = ", ".join(precision.name for precision in PRECISIONS)
    raise InputError(f"unknown precision {name!r}; choose from {choices}")


def is_already_ternary(weights: NDArray[Any]) -> bool:
    """Say whether each output channel has only the values −a, 0 and +a, for an `a` of its own."""
    size = np.abs(weights.reshape(len(weights), -1))
    largest = size.max(axis=1, keepdims=True)
    return bool((np.minimum(size, largest - size) <= _TERNARY_TOLERANCE * largest).all())


def cluster(weights: NDArray[Any], precision: Precision) -> tuple[NDArray[np.int8], _Rows]:
    """Return codes shaped like `weights`, and each output channel's step: 0 if it is all zero."""
    ternary = precision.low == -1 or is_already_ternary(weights)
    rows = weights.reshape(len(weights), -1)
    codes, steps = np.empty(rows.shape, np.int8), np.empty(len(rows))
    count = math.ceil(_BLOCK_VALUES / rows.shape[1])
    for first in range(0, len(rows), count):
        part = slice(first, first + count)
        block = rows[part].astype(np.float64)
        step = _ternary_step(block)
        if not ternary:
            step = _lloyd(block, precision, step)
        codes[part] = _nearest(block, step, PRECISIONS[0] if ternary else precision)
        steps[part] = step[:, 0]
    return codes.reshape(weights.shape), steps


def recover(
    weights: NDArray[Any], largest_codes: NDArray[Any]
) -> tuple[NDArray[np.int8], _Rows] | None:
    """Return the int8 codes and the steps of weights that were quantised before, if they have any.

    `largest_codes` is the magnitude of each output channel's largest.
    """
    rows = weights.reshape(len(weights), -1).astype(np.float64)
    steps = np.abs(rows).max(axis=1) / np.maximum(largest_codes, 1)
    rows /= np.where(steps > 0, steps, 1)[:, None]
    codes = np.clip(np.rint(rows), -128, 127)
    if np.abs(rows - codes).max() > _CODE_TOLERANCE:
        return None
    return codes.astype(np.int8).reshape(weights.shape), steps


def _ternary_step(rows: _Rows) -> _Rows:
    """Return the global optimum: keeping the k largest saves (their sum)² / k of squared error."""
    sums = np.cumsum(np.sort(np.abs(rows), axis=1)[:, ::-1], axis=1)
    best = (sums**2 / np.arange(1, rows.shape[1] + 1)).argmax(axis=1, keepdims=True)
    return np.take_along_axis(sums, best, axis=1) / (best + 1)


def _lloyd(rows: _Rows, precision: Precision, ternary_step: _Rows) -> _Rows:
    full = np.maximum(rows / precision.high, rows / precision.low).max(axis=1, keepdims=True)
    # With the ternary step among the starts, more bits never give more error.
    starts = np.array([ternary_step, *(full * part for part in _STARTS)])
    errors = [((rows - s * _nearest(rows, s, precision)) ** 2).sum(axis=1) for s in starts]
    step = starts[np.argmin(errors, axis=0), np.arange(len(rows))]
    for _ in range(_ROUNDS):
        codes = _nearest(rows, step, precision)
        step = (np.vecdot(rows, codes) / np.maximum(np.vecdot(codes, codes), 1))[:, None]
    return step


def _nearest(rows: _Rows, step: _Rows, precision: Precision) -> _Rows:
    return np.clip(np.rint(rows / np.where(step > 0, step, 1)), precision.low, precision.high)
