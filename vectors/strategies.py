"""Hypothesis strategies that aim at the edges where hardware goes wrong."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden import fixed

__all__ = ["images", "sizes", "tensors", "thresholds"]

_RING = ((0, -3), (1, -3), (2, -2), (3, -1), (3, 0), (3, 1), (2, 2), (1, 3))
_RING += tuple((-dx, -dy) for dx, dy in _RING)  # type: ignore[assignment]
# Lane counts, bus words, bursts and tiles.
_MULTIPLES = (4, 7, 8, 16, 32, 64, 256)
_SEEDS = st.integers(0, 2**32 - 1)
_Size = int | st.SearchStrategy[int]


def sizes(low: int, high: int, multiples: Sequence[int] = _MULTIPLES) -> st.SearchStrategy[int]:
    """An integer from `low` to `high`, often on a multiple or one away from it."""
    return _sizes(low, high, tuple(multiples))


# Making a strategy costs more than drawing from it, so the parts are made once.
@functools.lru_cache(maxsize=256)
def _sizes(low: int, high: int, multiples: tuple[int, ...]) -> st.SearchStrategy[int]:
    snaps = [(1, 0)] * 9 + [(multiple, step) for multiple in multiples for step in (0, -1, 1)]

    def snapped(drawn: tuple[int, tuple[int, int]]) -> int:
        size, (multiple, step) = drawn
        near = round(size / multiple) * multiple + step
        return near if low <= near <= high else size

    return st.tuples(st.integers(low, high), st.sampled_from(snaps)).map(snapped)


_THRESHOLDS = st.sampled_from([*range(41), *[0, 1, 20, 127, 128, 254, 255] * 3, *range(41, 256, 9)])
_WIDTHS, _HEIGHTS = sizes(7, 72), sizes(7, 24)
_OFFSETS = st.integers(0, 2**16)
_LEVELS, _PALETTES = st.integers(0, 255), st.integers(0, 5)
# Anywhere, or counted from either edge. Each is taken modulo the image's size.
_PLACES = st.sampled_from([*range(72), *[0, 2, 3, -4, -3, -1] * 8])
_ARC_SHAPES = st.sampled_from([(start, length) for length in (9, 8, 10) for start in range(16)])
# How far past the threshold the arc lies, in which direction, and where a twin of it is centred.
_ARC_LOOKS = st.sampled_from(
    [
        (excess, sign, twin)
        for twin in ((0, 0), (0, 0), (0, 0), (1, 0), (0, 1), (1, 1))
        for excess in (1, 0, 255)
        for sign in (1, -1)
    ]
)
_ARCS = st.lists(st.tuples(_PLACES, _PLACES, _ARC_SHAPES, _ARC_LOOKS), max_size=3)


def thresholds() -> st.SearchStrategy[int]:
    """A FAST threshold: usually low enough to give corners, sometimes where 8 bits wrap."""
    return _THRESHOLDS


def images(
    threshold: int = 20, width: _Size = _WIDTHS, height: _Size = _HEIGHTS
) -> st.SearchStrategy[NDArray[np.uint8]]:
    """A uint8 image that is hard for a FAST detector with this threshold.

    The background is flat, noise, or noise over levels that differ by about the threshold, which
    ties many scores. Arcs of 8, 9 and 10 pixels are drawn on it, starting anywhere on the ring, at
    the threshold or one past it, in the interior and on the borders.
    """
    return _cached_images(threshold, width, height)


@st.composite
def _images(draw: st.DrawFn, threshold: int, widths: _Size, heights: _Size) -> NDArray[np.uint8]:
    # Hypothesis shrinks by moving an amount from one integer to the next. With each size followed
    # by its offset into the noise, that crops the image from the left and from the top.
    width, left = _size(draw, widths), draw(_OFFSETS)
    height, top, level = _size(draw, heights), draw(_OFFSETS), draw(_LEVELS)

    def grey(offset: int) -> int:
        return min(max(level + offset, 0), 255)

    near = [grey(step) for step in (0, threshold + 1, -threshold - 1, threshold, -threshold)]
    palettes = ([level], near[:3], near, range(256), [0, 255], [0, 0, 0, 255])
    palette = np.array(palettes[draw(_PALETTES)], np.uint8)
    image = palette[_noise(draw(_SEEDS), (height, width), (top, left)) % np.uint64(len(palette))]

    for x, y, (start, length), (excess, sign, (twin_x, twin_y)) in draw(_ARCS):
        # The same arc around a neighbour gives the two the same score.
        centres = [(x % width, y % height), (x % width + twin_x, y % height + twin_y)]
        ring = [(k, cx + dx, cy + dy) for cx, cy in centres for k, (dx, dy) in enumerate(_RING)]
        pixels = dict.fromkeys([*centres, *(point[1:] for point in ring)], level)
        lit = grey(sign * (threshold + excess))
        pixels |= {(px, py): lit for k, px, py in ring if (k - start) % 16 < length}
        for (px, py), value in pixels.items():
            if 0 <= px < width and 0 <= py < height:
                image[py, px] = value
    return image


_cached_images = functools.lru_cache(maxsize=512)(_images)


@st.composite
def tensors(
    draw: st.DrawFn, format: fixed.Format | str | Any, shape: _Size | Sequence[_Size] = ()
) -> Any:
    """An array of one type, rich in the extremes that overflow and the halves that tie in rounding.

    `format` is a `fixed.Format` or its C spelling, which gives a `fixed.Array`, or a NumPy integer
    type, which gives a NumPy array. Each size in `shape` is a number or a strategy.
    """
    form, dtype = _format(format)
    dims = tuple(_size(draw, size) for size in (shape if isinstance(shape, Sequence) else [shape]))
    low, high = form.min_raw, form.max_raw
    half = 1 << min(max(form.fraction_bits - 1, 0), form.width - 1)
    edges = [
        v
        for v in (0, 1, -1, high, low, high - 1, low + 1, half, -half, 3 * half)
        if low <= v <= high
    ]
    values = st.sampled_from(edges) | st.integers(low, high)

    background = draw(st.sampled_from(["flat", "noise", "edges", "small"]))
    raw: Any
    if background == "flat":
        raw = np.full(dims, draw(values), object)
    else:
        seed = draw(_SEEDS)
        words = range(-(-form.width // 64))
        noise = sum(_noise(seed + word, dims).astype(object) << 64 * word for word in words)
        if background == "edges":
            raw = np.array(edges, object)[np.asarray(noise % len(edges), int)]
        else:
            bits = form.width if background == "noise" else (form.width + 1) // 2
            raw = noise % (1 << bits) - (form.signed << bits - 1)
    raw = np.array(raw, object).reshape(dims)
    if raw.size:
        for index, value in draw(
            st.lists(st.tuples(st.integers(0, raw.size - 1), values), max_size=4)
        ):
            raw.flat[index] = value
    return form.from_raw(raw) if dtype is None else raw.astype(dtype)[()]


def _format(format: Any) -> tuple[fixed.Format, np.dtype[Any] | None]:
    if isinstance(format, fixed.Format):
        return format, None
    if isinstance(format, str) and format.startswith("ap_"):
        return fixed.Format.parse(format), None
    try:
        limits = np.iinfo(format)
    except (TypeError, ValueError):
        raise InputError(f"tensors needs a fixed-point or integer type, not {format!r}") from None
    return fixed.Format(limits.bits, limits.bits, limits.min < 0), limits.dtype


def _size(draw: st.DrawFn, size: _Size) -> int:
    return draw(size) if isinstance(size, st.SearchStrategy) else int(size)


def _noise(seed: int, shape: tuple[int, ...], origin: Sequence[int] = ()) -> NDArray[np.uint64]:
    """Hash each element's coordinates, so that the content stays while the shape shrinks."""
    state: Any = np.full((1, *shape), seed, np.uint64)
    axes: Any = (*np.indices(shape, np.uint64, sparse=True), np.uint64(0))
    for axis, start in itertools.zip_longest(axes, origin, fillvalue=0):
        coordinate = np.add(axis, np.uint64(start))
        state = (state + coordinate + np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9)
        state ^= state >> np.uint64(29)
    return state.reshape(shape)
