"""Ends a layer's sums: in thresholds where a quantiser meets them, or in scores at an output."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden._low_bit import MULTIPLIER_BITS, SCORE_BITS, Levels, Scores, Thresholds
from bittrue.networks.importer.model_file import Node, quoted
from bittrue.networks.importer.trained.chain import (
    ROUNDING,
    Chain,
    Function,
    Line,
    crossings,
    nth_float,
)
from bittrue.networks.importer.trained.state import Coded, Progress
from bittrue.networks.low_bit_checks import MAX_BITS
from bittrue.networks.network import INPUT

_Encode = Callable[[NDArray[Any]], NDArray[Any]]
# The input's thresholds are searched among the floats up to 2**60, which no step makes infinite.
_INPUT_PLACES = np.array([[np.float32(2.0**60).view(np.int32)]], np.int64)
# Products and offsets stay below this, so that their sum fits int64.
_PRODUCT_BITS = 60


def summed(builder: Progress, node: Node, x: Coded) -> Coded:
    """Return `x` as sums that await a quantiser. Levels get a layer that only passes them on."""
    if x.unquantised:
        return x
    y = builder.add_alike(node, "sum", x)
    return replace(x, source=y.source, order=y.order, owned=y.owned, unquantised=y.source)


def reached_levels(builder: Progress, x: Coded, encode: _Encode) -> Levels | None:
    """Return the codes that a quantiser which does not clip can give, if they are bounded."""
    if x.unquantised == INPUT:
        return None
    largest = builder.largest_sums(x.unquantised) if x.unquantised else None
    ends = builder.levels_of(x.source).values[None] if largest is None else largest * [-1, 1]
    codes = encode(x.chain.rounded(ends))
    return Levels(int(min(codes.min(), 0)), int(max(codes.max(), 1)))


def thresholded(builder: Progress, node: Node, x: Coded, encode: _Encode, levels: Levels) -> Coded:
    """Return the codes that `encode` gives for `x`, as a tensor with an empty chain."""
    if levels.count < 2:
        raise node.refused("it has only one level")
    x = summed(builder, node, x)
    assert x.unquantised
    name, done = (
        x.unquantised,
        replace(x, chain=Chain(), unquantised=None, pooled=None, averaged=None, held=None),
    )
    if name == INPUT:
        if builder.input_thresholds:
            raise _shared(node)
        found = builder.crossings[name] = crossings(
            x.chain, encode, levels, _INPUT_PLACES, nth_float
        )
        builder.input_thresholds = Thresholds(levels, found.nominal, _flags(found.falling))
        return done
    if name not in x.owned:
        raise _shared(node)
    largest = builder.largest_sums(name)
    found = builder.crossings[name] = crossings(x.chain, encode, levels, largest)
    # A pool must see levels that rise with the values that the model pools.
    mirrored = np.zeros_like(found.falling)
    if x.pooled is not None:
        mirrored = x.pooled * x.chain.slope(-largest, largest) < 0
    builder.change(
        name, thresholds=Thresholds(levels, found.nominal, _flags(found.falling ^ mirrored))
    )
    if not mirrored.any():
        return done
    mirror = Function(node, lambda q: np.where(mirrored, levels.low + levels.high - q, q))
    return thresholded(builder, node, replace(done, chain=Chain((mirror,))), np.rint, levels)


def line_of(builder: Progress, node: Node, x: Coded) -> tuple[Coded, Line]:
    """Return `x` as levels that `node` can add up, and what each of them stands for."""
    if x.unquantised == INPUT:
        x = _on_grid(builder, node, x)
    if x.unquantised:
        source = quoted(builder.layers[x.unquantised].node)
        raise node.refused(
            f"it reads the result of {source} in floats. In a model that was trained quantised, "
            f"each activation needs a quantiser of at most {MAX_BITS} bits."
        )
    line = x.chain.line(builder.levels_of(x.source).values[None])
    if line is None:
        x = _clipped(builder, x)
        line = x.chain.line(builder.levels_of(x.source).values[None])
    if line is None:
        raise node.refused(
            f"its input is not in even steps after {x.chain.functions[-1].node}. "
            f"A quantiser of at most {MAX_BITS} bits must follow that."
        )
    return x, line


def _clipped(builder: Progress, x: Coded) -> Coded:
    """Give a final Relu or Clip thresholds of its own, if all that it gives are levels."""
    *earlier, last = x.chain.functions
    before, points = Chain(tuple(earlier)), builder.levels_of(x.source).values[None]
    line = before.line(points)
    if line is None or not line.gain.all():
        return x
    codes = (x.chain.exact(points) - line.offset) / line.gain
    levels = Levels(int(min(np.rint(codes.min()), 0)), int(max(np.rint(codes.max()), 1)))
    if not np.allclose(codes, np.rint(codes), rtol=0, atol=1e-5) or levels.bits > MAX_BITS:
        return x
    y = thresholded(builder, last.node, x, lambda v: np.rint((v - line.offset) / line.gain), levels)
    return replace(y, chain=before)


def as_output(builder: Progress, node: Node, x: Coded) -> Coded:
    """Return `x` as a layer's integers, which its scale turns into the model's output."""
    functions = x.chain.functions
    if functions and functions[-1].node.op in ("Sigmoid", "Tanh"):
        x, functions = (
            replace(x, chain=Chain(functions[:-1]), dropped=functions[-1].node),
            functions[:-1],
        )
    if not x.unquantised:
        line = x.chain.line(builder.levels_of(x.source).values[None])
        if line and not np.ptp(line.gain) and line.gain.min() > 0 and not line.offset.any():
            builder.change(x.source, scale=float(line.gain.min()))
            return x
    x, is_rectified = summed(builder, node, x), bool(functions) and functions[-1].node.op == "Relu"
    if x.unquantised != x.source or x.source not in x.owned:
        raise node.refused("an output without a quantiser must come straight from its own layer")
    largest = builder.largest_sums(x.source)
    line = Chain(functions[:-1] if is_rectified else functions).line(_probes(largest))
    if line is None:
        raise node.refused(
            f"an output must be a layer's sums times a gain, or be quantised to at most {MAX_BITS} "
            "bits"
        )
    scores, scale = _scores(line, int(largest.max()))
    builder.change(x.source, scores=scores, scale=scale, slope=0.0 if is_rectified else 1.0)
    return x


def _probes(largest: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return sums from all over the range. Each has its neighbour, so that a rounding shows."""
    spread = np.rint(largest * np.linspace(-1, 1, 129)).astype(np.int64)
    return np.sort(np.hstack([spread, np.minimum(spread + 1, largest)]))


def _scores(line: Line, largest_sum: int) -> tuple[Scores, float]:
    """Return constants with as many significant bits as fit, and the real value of one step."""
    bits = min(MULTIPLIER_BITS - 2, _PRODUCT_BITS - largest_sum.bit_length())
    gains, offsets = line.gain.ravel(), line.offset.ravel()
    unit = max(np.abs(gains).max() / 2.0**bits, np.abs(offsets).max() / 2.0**_PRODUCT_BITS) or 1.0
    constants = np.rint(np.array([gains, offsets]) / unit).astype(np.int64)
    # With one gain and no offset, the scores are then the sums themselves.
    common = int(np.gcd.reduce(constants.ravel())) or 1
    multipliers, added = constants // common
    most = int(np.abs(multipliers).max()) * largest_sum + int(np.abs(added).max())
    shift = max(0, most.bit_length() + 2 - SCORE_BITS)
    return Scores(multipliers, added + (1 << shift >> 1), shift), float(unit * common * 2.0**shift)


def _on_grid(builder: Progress, node: Node, x: Coded) -> Coded:
    grid = builder.grid
    if builder.input_thresholds and not builder.uses_grid:
        raise _shared(node)
    middles = (grid.levels.values[None, 1:] - grid.levels.step / 2) * grid.gain + grid.offset
    builder.input_thresholds = Thresholds(grid.levels, middles.astype("f4"), np.zeros(1, np.uint8))
    builder.uses_grid = True
    # Pixels are normalised in three roundings. Whole numbers have none.
    roundings = 0 if (grid.gain, grid.offset) == (1, 0) else 3
    real = Function(
        node,
        lambda q: grid.gain * q + grid.offset,
        lambda q: roundings * ROUNDING * (np.abs(grid.gain * q) + abs(grid.offset)),
    )
    return replace(x, chain=Chain((real, *x.chain.functions)), unquantised=None)


def _flags(falling: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return falling.ravel().astype(np.uint8)


def _shared(node: Node) -> InputError:
    return node.refused("another node reads the same values before they are quantised")
