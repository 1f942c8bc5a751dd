"""FAST-9 corners on an 8-bit grey image, with score and non-maximum suppression (NMS).

The ring is the 16 pixels at radius 3 around a centre `c`. With threshold `t`, a ring pixel `p` is
brighter if `p > c + t` and darker if `p < c - t`. Nine contiguous brighter pixels, or nine
contiguous darker ones, make a corner. A profile fixes the score, the border and the NMS rule:

`opencv`
    The largest threshold that keeps the corner, 0 to 254. No corners within 3 pixels of the
    border. NMS keeps a score that is strictly above all 8 neighbours.
`sad`
    The larger of the sums of `|p - c| - t` over the brighter and over the darker pixels, in 12
    bits, which cannot overflow. The border is mirrored without repeating the edge. NMS drops a
    score that is below any of its 4 neighbours, so ties stay.
`sad8`
    `sad` with every intermediate value in 8 bits. `c + t` and `c - t` wrap, the difference is
    read as int8 before its magnitude is taken, and terms and sums wrap at 256. A wrapped bound
    cannot make a corner, but its terms still count towards the score.
"""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bittrue.errors import InputError

__all__ = ["PROFILES", "keypoints", "scores"]

PROFILES = ("opencv", "sad", "sad8")

_RADIUS = 3
_ARC = 9
# (dx, dy), once around the circle.
_RING = (
    (0, 3), (1, 3), (2, 2), (3, 1), (3, 0), (3, -1), (2, -2), (1, -3),
    (0, -3), (-1, -3), (-2, -2), (-3, -1), (-3, 0), (-3, 1), (-2, 2), (-1, 3),
)  # fmt: skip
_FOUR_NEIGHBOURS = ((0, -1), (-1, 0), (1, 0), (0, 1))
_EIGHT_NEIGHBOURS = (*_FOUR_NEIGHBOURS, (-1, -1), (1, -1), (-1, 1), (1, 1))
# Rows are scored in blocks of about this size, so that the temporaries stay in the CPU's cache.
_BLOCK_PIXELS = 1 << 15

_Plane = NDArray[np.generic]
_Pixels = NDArray[np.uint8]
_Scores = NDArray[np.uint16]


def scores(
    image: ArrayLike, threshold: int = 20, profile: str = "opencv", nms: bool = True
) -> _Scores:
    """Return the score of every pixel as uint16, with 0 where there is no corner.

    `image` is a 2-D uint8 array of at least 7×7, and `threshold` is 0 to 255.
    """
    pixels, threshold = _checked(image, threshold, profile)
    if profile == "opencv":
        contrast = _contrast(pixels)
        plain = (contrast - 1) * (contrast > threshold)
        kept = plain > _best_neighbour(plain, _EIGHT_NEIGHBOURS) if nms else True
    else:
        score = functools.partial(_sad if profile == "sad" else _sad8, threshold=threshold)
        plain = _over_rings(pixels, score, np.uint16)
        kept = plain >= _best_neighbour(plain, _FOUR_NEIGHBOURS) if nms else True
    return (plain * kept).astype(np.uint16, copy=False)


def keypoints(
    image: ArrayLike, threshold: int = 20, profile: str = "opencv", nms: bool = True
) -> NDArray[np.int32]:
    """Return one `(x, y, score)` row for each corner, in raster order.

    These are the non-zero entries of `scores`. With threshold 0 and no NMS, `opencv` also has
    corners that score 0, which only this list can show.
    """
    pixels, threshold = _checked(image, threshold, profile)
    score_map = scores(pixels, threshold, profile, nms)
    has_zero_scores = profile == "opencv" and threshold == 0 and not nms
    y, x = np.nonzero(_contrast(pixels) if has_zero_scores else score_map)
    return np.stack([x, y, score_map[y, x]], axis=1).astype(np.int32)


def _checked(image: ArrayLike, threshold: int, profile: str) -> tuple[_Pixels, int]:
    pixels = np.asarray(image)
    if profile not in PROFILES:
        raise InputError(f"unknown FAST profile {profile!r}; choose from {', '.join(PROFILES)}")
    if pixels.ndim != 2 or pixels.dtype != np.uint8:
        raise InputError(f"FAST needs a 2-D uint8 image, not {pixels.ndim}-D {pixels.dtype}")
    if min(pixels.shape) < 2 * _RADIUS + 1:
        raise InputError(f"FAST needs at least 7×7 pixels, not {pixels.shape[1]}×{pixels.shape[0]}")
    if not isinstance(threshold, int | np.integer) or not 0 <= threshold <= 255:
        raise InputError(f"the FAST threshold must be an integer from 0 to 255, not {threshold!r}")
    return pixels, int(threshold)


def _over_rings(
    pixels: _Pixels, score: Callable[[_Pixels, list[_Pixels]], _Plane], dtype: type[np.generic]
) -> NDArray[np.integer]:
    """Apply `score(centre, ring)` to every pixel of the mirrored image."""
    height, width = pixels.shape
    stride = width + 2 * _RADIUS
    # On the flattened image each ring pixel is one contiguous slice, which NumPy runs fastest.
    flat = np.pad(pixels, _RADIUS, mode="reflect").ravel()
    origin = _RADIUS * stride + _RADIUS
    count = flat.size - 2 * origin
    result = np.empty(height * stride, dtype)
    for start in range(0, count, _BLOCK_PIXELS):
        stop = min(start + _BLOCK_PIXELS, count)
        offsets = (origin + dy * stride + dx for dx, dy in ((0, 0), *_RING))
        centre, *ring = (flat[start + offset : stop + offset] for offset in offsets)
        result[start:stop] = score(centre, ring)
    return result.reshape(height, stride)[:, :width]


def _best_arc(ring: list[_Pixels], weakest: np.ufunc, best: np.ufunc) -> _Pixels:
    """Return the `best` over all 16 arcs of the `weakest` pixel in the arc."""
    # The arcs that start at 2k and 2k + 1 share the eight pixels from 2k + 1.
    runs = [weakest(ring[2 * k + 1], ring[(2 * k + 2) % 16]) for k in range(8)]
    for step in (1, 2):
        runs = [weakest(runs[k], runs[(k + step) % 8]) for k in range(8)]
    arcs = (weakest(runs[k], best(ring[2 * k], ring[(2 * k + _ARC) % 16])) for k in range(8))
    return functools.reduce(best, arcs)


def _contrast(pixels: _Pixels) -> NDArray[np.integer]:
    """Return by how much a whole arc differs from the centre. A corner has more than `t`."""

    def contrast(centre: _Pixels, ring: list[_Pixels]) -> _Pixels:
        above = np.maximum(_best_arc(ring, np.minimum, np.maximum), centre) - centre
        below = centre - np.minimum(_best_arc(ring, np.maximum, np.minimum), centre)
        return np.maximum(above, below)

    result = _over_rings(pixels, contrast, np.uint8)
    result[:_RADIUS] = result[-_RADIUS:] = result[:, :_RADIUS] = result[:, -_RADIUS:] = 0
    return result


def _has_arc(flags: list[NDArray[np.bool_]]) -> _Pixels:
    return _best_arc([flag.view(np.uint8) for flag in flags], np.bitwise_and, np.bitwise_or)


def _total(
    terms: Sequence[NDArray[np.integer]], flags: list[NDArray[np.bool_]]
) -> NDArray[np.integer]:
    """Sum the flagged terms, in the terms' own width."""
    return functools.reduce(operator.add, map(operator.mul, terms, flags))


def _sad(centre: _Pixels, ring: list[_Pixels], threshold: int) -> _Plane:
    differences = [pixel.astype(np.int16) - centre for pixel in ring]
    brighter = [difference > threshold for difference in differences]
    darker = [difference < -threshold for difference in differences]
    terms = [np.abs(difference) - threshold for difference in differences]
    corner = _has_arc(brighter) | _has_arc(darker)
    return np.maximum(_total(terms, brighter), _total(terms, darker)) * corner


def _sad8(centre: _Pixels, ring: list[_Pixels], threshold: int) -> _Plane:
    t = np.uint8(threshold)
    upper, lower = centre + t, centre - t
    brighter = [pixel > upper for pixel in ring]
    darker = [pixel < lower for pixel in ring]
    terms = [np.abs((pixel - centre).view(np.int8)).view(np.uint8) - t for pixel in ring]
    corner = (_has_arc(brighter) & (centre <= 255 - t)) | (_has_arc(darker) & (centre >= t))
    return np.maximum(_total(terms, brighter), _total(terms, darker)) * corner


def _best_neighbour(
    score_map: NDArray[np.integer], neighbours: tuple[tuple[int, int], ...]
) -> NDArray[np.integer]:
    height, width = score_map.shape
    padded = np.pad(score_map, 1, mode="reflect")
    views = (padded[1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width] for dx, dy in neighbours)
    return functools.reduce(np.maximum, views)
