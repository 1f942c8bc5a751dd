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
from collections.abc import Callable
from typing import Any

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
_BLOCK_PIXELS = 1 << 16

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
        contrast = _inner_contrast(pixels)
        plain = (contrast - 1) * (contrast > threshold)
        return _suppressed(plain, _EIGHT_NEIGHBOURS, np.greater) if nms else plain.astype(np.uint16)
    score = functools.partial(_at_corners, _sad if profile == "sad" else _sad8, threshold)
    plain = _over(pixels, _RING, score, np.uint16)
    return _suppressed(plain, _FOUR_NEIGHBOURS, np.greater_equal) if nms else plain.copy()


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
    y, x = np.nonzero(_inner_contrast(pixels) if has_zero_scores else score_map)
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


def _over(
    plane: NDArray[Any],
    places: tuple[tuple[int, int], ...],
    function: Callable[[NDArray[Any], list[NDArray[Any]]], _Plane],
    dtype: type[np.generic],
) -> NDArray[Any]:
    """Apply `function(centre, values at the places around it)` all over the mirrored plane."""
    (height, width), radius = plane.shape, max(map(max, places))
    stride = width + 2 * radius
    # On the flattened plane each place is one contiguous slice, which NumPy runs fastest.
    flat = np.pad(plane, radius, mode="reflect").ravel()
    origin = radius * stride + radius
    offsets = [origin + dy * stride + dx for dx, dy in ((0, 0), *places)]
    count = flat.size - 2 * origin
    result = np.empty(height * stride, dtype)
    for start in range(0, count, _BLOCK_PIXELS):
        stop = min(start + _BLOCK_PIXELS, count)
        centre, *around = (flat[start + offset : stop + offset] for offset in offsets)
        result[start:stop] = function(centre, around)
    return result.reshape(height, stride)[:, :width]


def _best_arc(ring: list[_Pixels], weakest: np.ufunc, best: np.ufunc) -> _Pixels:
    """Return the `best` over all 16 arcs of the `weakest` pixel in the arc."""
    # The arcs that start at 2k and 2k + 1 share the eight pixels from 2k + 1.
    runs = [weakest(ring[2 * k + 1], ring[(2 * k + 2) % 16]) for k in range(8)]
    for step in (1, 2):
        runs = [weakest(runs[k], runs[(k + step) % 8]) for k in range(8)]
    arcs = (weakest(runs[k], best(ring[2 * k], ring[(2 * k + _ARC) % 16])) for k in range(8))
    return functools.reduce(best, arcs)


def _contrast(centre: _Pixels, ring: list[_Pixels]) -> _Pixels:
    """Return by how much a whole arc differs from the centre. A corner has more than `t`."""
    above = np.maximum(_best_arc(ring, np.minimum, np.maximum), centre) - centre
    below = centre - np.minimum(_best_arc(ring, np.maximum, np.minimum), centre)
    return np.maximum(above, below)


def _inner_contrast(pixels: _Pixels) -> NDArray[np.integer]:
    result = _over(pixels, _RING, _contrast, np.uint8)
    result[:_RADIUS] = result[-_RADIUS:] = result[:, :_RADIUS] = result[:, -_RADIUS:] = 0
    return result


def _at_corners(
    score: Callable[[_Pixels, _Pixels, int], _Plane],
    threshold: int,
    centre: _Pixels,
    ring: list[_Pixels],
) -> _Scores:
    """Return `score` at the corners, and 0 elsewhere. It gets one ring in each column."""
    corners = np.flatnonzero(_contrast(centre, ring) > threshold)
    result = np.zeros(len(centre), np.uint16)
    rings = np.array([pixel.take(corners) for pixel in ring])
    result[corners] = score(centre.take(corners), rings, threshold)
    return result


def _larger_sum(
    terms: NDArray[np.integer], brighter: NDArray[np.bool_], darker: NDArray[np.bool_]
) -> _Plane:
    """Each sum has the terms' own width."""
    return np.maximum(*((terms * chosen).sum(0, terms.dtype) for chosen in (brighter, darker)))


def _sad(centre: _Pixels, ring: _Pixels, threshold: int) -> _Plane:
    differences = ring.astype(np.int16) - centre
    terms = np.abs(differences) - threshold
    return _larger_sum(terms, differences > threshold, differences < -threshold)


def _sad8(centre: _Pixels, ring: _Pixels, threshold: int) -> _Plane:
    t = np.uint8(threshold)
    terms = np.abs((ring - centre).view(np.int8)).view(np.uint8) - t
    return _larger_sum(terms, ring > centre + t, ring < centre - t)


def _suppressed(
    plain: NDArray[np.integer], neighbours: tuple[tuple[int, int], ...], beats: np.ufunc
) -> _Scores:
    """Keep each score that `beats` the best of its neighbours."""

    def kept(centre: NDArray[np.integer], around: list[NDArray[np.integer]]) -> _Plane:
        return centre * beats(centre, functools.reduce(np.maximum, around))

    return np.ascontiguousarray(_over(plain, neighbours, kept, np.uint16))
