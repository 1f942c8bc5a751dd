"""Hypothesis strategies that aim at the edges where hardware goes wrong."""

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


@st.composite
def sizes(draw: st.DrawFn, low: int, high: int, multiples: Sequence[int] = _MULTIPLES) -> int:
    """An integer from `low` to `high`, often on a multiple or one away from it."""
    size = draw(st.integers(low, high))
    multiple = draw(st.sampled_from([1, 1, 1, *multiples]))
    near = round(size / multiple) * multiple + draw(st.sampled_from([0, -1, 1])) * (multiple > 1)
    return near if low <= near <= high else size


def thresholds() -> st.SearchStrategy[int]:
    """A FAST threshold: usually low enough to give corners, sometimes where 8 bits wrap."""
    return (
        st.integers(0, 40) | st.sampled_from([0, 1, 20, 127, 128, 254, 255]) | st.integers(0, 255)
    )


@st.composite
def images(
    draw: st.DrawFn, threshold: int = 20, width: _Size | None = None, height: _Size | None = None
) -> NDArray[np.uint8]:
    """A uint8 image that is hard for a FAST detector with this threshold.

    The background is flat, noise, or noise over levels that differ by about the threshold, which
    ties many scores. Arcs of 8, 9 and 10 pixels are drawn on it, starting anywhere on the ring, at
    the threshold or one past it, in the interior and on the borders.
    """
    width = _size(draw, sizes(7, 72) if width is None else width)
    height = _size(draw, sizes(7, 24) if height is None else height)
    level = draw(st.integers(0, 255))
    steps = (0, threshold + 1, -threshold - 1, threshold, -threshold)
    near_threshold = np.clip(level + np.array(steps), 0, 255)
    palettes = [[level], near_threshold[:3], near_threshold, range(256), [0, 255], [0, 0, 0, 255]]
    palette = np.array(draw(st.sampled_from(palettes)), np.uint8)
    image = palette[_noise(draw(_SEEDS), (height, width)) % np.uint64(len(palette))]

    def places(size: int) -> st.SearchStrategy[int]:
        return st.integers(0, size - 1) | st.sampled_from([3, 2, 0, size - 4, size - 3, size - 1])

    arcs = st.tuples(
        places(width),
        places(height),
        st.integers(0, 15),
        st.sampled_from([9, 8, 10, 16]),
        st.sampled_from([threshold + 1, threshold, 255]),
        st.sampled_from([1, -1]),
        st.sampled_from([(0, 0), (1, 0), (0, 1), (1, 1)]),
    )
    for x, y, start, length, contrast, sign, (twin_x, twin_y) in draw(st.lists(arcs, max_size=4)):
        # The same arc around a neighbour gives the two the same score.
        centres = [(x, y), (x + twin_x, y + twin_y)]
        ring = [(k, cx + dx, cy + dy) for cx, cy in centres for k, (dx, dy) in enumerate(_RING)]
        flat = [(px, py, level) for px, py in centres + [(px, py) for _, px, py in ring]]
        lit = min(max(level + sign * contrast, 0), 255)
        for px, py, value in flat + [
            (px, py, lit) for k, px, py in ring if (k - start) % 16 < length
        ]:
            if 0 <= px < width and 0 <= py < height:
                image[py, px] = value
    return image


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


def _noise(seed: int, shape: tuple[int, ...]) -> NDArray[np.uint64]:
    """Hash each element's coordinates, so that the content stays while the shape shrinks."""
    state: Any = np.full((1, *shape), seed, np.uint64)
    for coordinate in (*np.indices(shape, np.uint64, sparse=True), np.uint64(0)):
        state = (state + coordinate + np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9)
        state ^= state >> np.uint64(29)
    return state.reshape(shape)
