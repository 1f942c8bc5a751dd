"""Writes a float dot product as a unit times a sum of integers, with the margin between the two."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.networks.importer.model_file import Node
from bittrue.networks.importer.tensor import Floats
from bittrue.networks.importer.trained.chain import ROUNDING, Function, Line
from bittrue.networks.low_bit_checks import MAX_WEIGHT, READ_BITS

# Of a row's largest weight. A weight is a code times a scale, rounded to float32 once or twice.
_WEIGHT_TOLERANCE = 4 * ROUNDING
# Ratios of scales up to this are looked for. Others get as many bits as a factor has.
_SMALL_FACTORS = 256
_FACTOR_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Weights:
    """Each array has a row for each output channel. `real` is about `codes` × `steps`."""

    real: Floats
    codes: Floats
    steps: Floats
    #: The model's were floats, so these are only the nearest 8-bit ones.
    is_rounded: bool = False


@dataclass(frozen=True, eq=False)
class Product:
    #: As in `Layer`.
    factors: tuple[int, ...]
    offsets: tuple[int, ...]
    #: From the integer sum to the model's result.
    function: Function


def weights_of(real: Floats, known: NDArray[Any] | None) -> Weights:
    """Return rows of weights as integers: the `known` codes if they fit, or any others that do."""
    for codes in (known, np.rint(real)):
        # A zero point need not be a whole number.
        if codes is not None and np.abs(codes).max() <= MAX_WEIGHT and not (codes % 1).any():
            steps, fits = _fit(real, codes)
            if fits.all():
                return Weights(real, codes, steps)
    largest = np.abs(real).max(axis=1, keepdims=True)
    shares, codes = real / np.where(largest > 0, largest, 1), np.zeros_like(real)
    waiting = np.arange(len(real))
    for most in range(1, MAX_WEIGHT + 1):
        # A few weights rule out most steps at little cost.
        first = shares[waiting, :16] * most
        rows = waiting[(np.abs(first - np.rint(first)) < 1e-3).all(axis=1)]
        codes[rows] = np.rint(shares[rows] * most)
        waiting = np.setdiff1d(waiting, rows[_fit(real[rows], codes[rows])[1]])
        if not waiting.size:
            return Weights(real, codes, _fit(real, codes)[0])
    codes, steps = np.rint(shares * 127), largest / 127
    return Weights(codes * steps, codes, steps, is_rounded=True)


def _fit(real: Floats, codes: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Return each row's step, and whether it gives the row."""
    at = np.where(codes == 0, np.inf, np.abs(codes)).argmin(axis=1, keepdims=True)
    least = np.take_along_axis(codes, at, axis=1)
    steps = np.take_along_axis(real, at, axis=1) / np.where(least == 0, 1, least)
    error = np.abs(real - codes * steps).max(axis=1)
    return steps, error <= _WEIGHT_TOLERANCE * np.abs(real).max(axis=1)


def product(
    node: Node,
    weights: Weights,
    bias: Floats,
    line: Line,
    largest_level: int,
    channels: int,
    groups: int = 1,
    is_padded: bool = False,
) -> Product:
    """A row of weights runs over its group's `channels` / `groups` inputs, and then over taps.

    An input's offset goes into the bias, unless padding with zeros makes its share vary.
    """
    gain, offset, error, reach = (
        np.broadcast_to(each, (channels, 1)).reshape(groups, -1)
        for each in (line.gain, line.offset, line.error, line.reach)
    )
    kept = offset if is_padded else np.zeros_like(offset)
    unit = np.array([[_unit(g, o, largest_level)] for g, o in zip(gain, kept, strict=True)])
    factors, offsets = np.rint(gain / unit), np.rint(kept / unit)
    error = error + np.abs(gain - factors * unit) * largest_level + np.abs(kept - offsets * unit)

    def by_row(values: Floats) -> Floats:
        return values.repeat(len(weights.real) // groups, axis=0)

    def dot(rows: Floats, values: Floats) -> Floats:
        by_channel = rows.reshape(len(rows), channels // groups, -1).sum(axis=2)
        return (by_channel * by_row(values)).sum(axis=1, keepdims=True)

    real, steps, bias = weights.real, weights.steps, bias.reshape(-1, 1)
    slope, constant = steps * by_row(unit), bias + dot(real, offset - kept)
    magnitude = dot(np.abs(real), reach) + np.abs(bias)
    misfit = dot(np.abs(real), error) + dot(np.abs(real - weights.codes * steps), reach)
    # No order of adding can round, if all terms lie on a grid that float32 holds that far.
    inputs = np.minimum(_lowest_bit(gain), _lowest_bit(offset)).min(axis=1, keepdims=True)
    grid = np.minimum(_lowest_bit(steps) * by_row(inputs), _lowest_bit(bias))
    rounding = np.where((misfit == 0) & (magnitude * ROUNDING <= grid), 0, ROUNDING)
    # Otherwise this is an estimate. The worst case grows with the number of terms, and would make
    # every threshold of a wide layer ambiguous.
    depth = np.sqrt(real.shape[1])
    function = Function(
        node,
        lambda sums: slope * sums + constant,
        lambda sums: misfit + rounding * (4 * magnitude + depth * np.abs(slope * sums)),
    )
    return Product(_listed(factors, 1), _listed(offsets, 0), function)


def _unit(gains: Floats, offsets: Floats, largest_level: int) -> float:
    """Return a value of which all gains and offsets are whole multiples, or as nearly as can be."""
    largest = float(gains[np.abs(gains).argmax()]) or float(np.abs(offsets).max()) or 1.0
    ratios = np.unique(np.concatenate([gains, offsets])) / largest
    room = 2.0 ** (READ_BITS - 2) / (largest_level + np.abs(ratios).max())
    for count in range(1, min(_SMALL_FACTORS, int(room)) + 1):
        if np.abs(count * ratios - np.rint(count * ratios)).max() < _FACTOR_TOLERANCE:
            return largest / count
    return largest / 2.0 ** np.floor(np.log2(room))


def _lowest_bit(values: Floats) -> Floats:
    """Return the largest power of two that divides each value."""
    fraction, exponent = np.frexp(np.abs(values))
    digits = np.ldexp(fraction, 53).astype(np.int64)
    return np.where(values == 0, np.inf, np.ldexp((digits & -digits).astype(float), exponent - 53))


def _listed(values: Floats, default: int) -> tuple[int, ...]:
    numbers = tuple(values.astype(np.int64).ravel().tolist())
    return numbers if len(set(numbers)) > 1 else () if numbers[0] == default else numbers[:1]
