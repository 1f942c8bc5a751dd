"""The FAST golden model against outside oracles: OpenCV and Halide."""

import functools
import subprocess
import sys

import cv2
import halide as hl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bittrue.errors import InputError
from bittrue.golden import fast

RING = [(0, 3), (1, 3), (2, 2), (3, 1), (3, 0), (3, -1), (2, -2), (1, -3)]
RING += [(-dx, -dy) for dx, dy in RING]


@st.composite
def images(draw):
    """Noise over a few grey levels, which makes arcs, ties and exact thresholds common."""
    shape = draw(st.integers(7, 40)), draw(st.integers(7, 40))
    levels = draw(st.lists(st.integers(0, 255), min_size=2, max_size=6) | st.just(range(256)))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return rng.choice(np.array(levels, np.uint8), shape)


thresholds = st.integers(0, 255) | st.integers(0, 30)


def opencv_corners(image, threshold, nms):
    detector = cv2.FastFeatureDetector_create(threshold, nms, cv2.FAST_FEATURE_DETECTOR_TYPE_9_16)
    return {(int(k.pt[0]), int(k.pt[1])): int(k.response) for k in detector.detect(image)}


def opencv_swept(image, threshold):
    """Without NMS OpenCV gives no scores: a score is the last threshold that keeps the corner."""
    found = {}
    for t in range(threshold, 256):
        found.update(dict.fromkeys(opencv_corners(image, t, False), t))
    return found


def assert_equals_opencv(image, threshold, nms):
    wanted = opencv_corners(image, threshold, True) if nms else opencv_swept(image, threshold)
    listed = fast.keypoints(image, threshold, "opencv", nms)
    assert {(x, y): score for x, y, score in listed.tolist()} == wanted
    wanted_map = np.zeros(image.shape, np.uint16)
    for (x, y), score in wanted.items():
        wanted_map[y, x] = score
    np.testing.assert_array_equal(
        fast.scores(image, threshold, "opencv", nms), wanted_map, strict=True
    )


@functools.cache
def halide_pipeline(narrow):
    """FAST in Halide. With `narrow`, Halide's own typing rules keep everything in 8 bits."""
    source = hl.ImageParam(hl.UInt(8), 2)
    threshold, nms = hl.Param(hl.UInt(8)), hl.Param(hl.Bool())
    x, y = hl.Var(), hl.Var()
    kind = hl.UInt(8) if narrow else hl.Int(32)
    image = hl.BoundaryConditions.mirror_interior(source)
    centre, t = hl.cast(kind, image[x, y]), hl.cast(kind, threshold)
    ring = [hl.cast(kind, image[x + dx, y + dy]) for dx, dy in RING]
    signed = hl.Int(8) if narrow else kind
    terms = [hl.cast(kind, hl.abs(hl.cast(signed, pixel - centre))) - t for pixel in ring]

    def side(flags, guard):
        ones = [hl.select(flag, 1, 0) for flag in flags] * 2
        arc = functools.reduce(lambda a, b: a | b, (sum(ones[k : k + 9]) == 9 for k in range(16)))
        return arc & guard, sum(hl.select(f, term, 0) for f, term in zip(flags, terms, strict=True))

    dark, dark_sum = side([centre - t > pixel for pixel in ring], centre >= t)
    bright, bright_sum = side([centre + t < pixel for pixel in ring], centre <= 255 - t)
    plain = hl.Func()
    plain[x, y] = hl.select(dark | bright, hl.max(dark_sum, bright_sum), 0)
    plain.compute_root()
    around = hl.BoundaryConditions.mirror_interior(
        plain, [(0, source.width()), (0, source.height())]
    )
    best = hl.max(around[x, y + 1], around[x + 1, y], around[x, y - 1], around[x - 1, y])
    out = hl.Func()
    out[x, y] = hl.cast(hl.UInt(16), hl.select(nms & (around[x, y] < best), 0, around[x, y]))
    return out.compile_to_callable([source, threshold, nms])


def assert_equals_halide(image, threshold, profile, nms):
    wanted = np.zeros(image.shape, np.uint16)
    halide_pipeline(profile == "sad8")(hl.Buffer(image.copy()), threshold, nms, hl.Buffer(wanted))
    np.testing.assert_array_equal(fast.scores(image, threshold, profile, nms), wanted, strict=True)
    listed = fast.keypoints(image, threshold, profile, nms)
    assert listed.tolist() == [[x, y, wanted[y, x]] for y, x in np.argwhere(wanted)]


@given(images(), thresholds, st.booleans())
def test_opencv_profile_equals_opencv(image, threshold, nms):
    assert_equals_opencv(image, threshold, nms)


@pytest.mark.parametrize("nms", [True, False])
@pytest.mark.parametrize("threshold", [0, 20])
def test_opencv_profile_equals_opencv_on_the_photograph(camera, threshold, nms):
    assert_equals_opencv(camera, threshold, nms)


@pytest.mark.parametrize("profile", ["sad", "sad8"])
@given(image=images(), threshold=thresholds, nms=st.booleans())
def test_sad_profiles_equal_halide(profile, image, threshold, nms):
    assert_equals_halide(image, threshold, profile, nms)


@pytest.mark.parametrize("profile", ["sad", "sad8"])
def test_sad_profiles_equal_halide_on_the_photograph(camera, profile):
    assert_equals_halide(camera, 20, profile, True)


def test_the_profiles_disagree_on_the_photograph(camera):
    counts = {profile: len(fast.keypoints(camera, 20, profile)) for profile in fast.PROFILES}
    assert counts == {"opencv": 2888, "sad": 3602, "sad8": 3935}
    wide = fast.scores(camera, 20, "sad", nms=False)
    assert (np.count_nonzero(wide), np.count_nonzero(wide > 255)) == (6612, 4897)


def test_only_the_list_shows_a_corner_that_scores_zero():
    image = np.ones((7, 7), np.uint8)
    image[3, 3] = 0
    assert not fast.scores(image, 0, nms=False).any()
    assert fast.keypoints(image, 0, nms=False).tolist() == [[3, 3, 0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((6, 9), np.uint8),), "at least 7×7 pixels, not 9×6"),
        ((np.zeros((9, 9), np.uint16),), "2-D uint8 image, not 2-D uint16"),
        ((np.zeros((9, 9, 3), np.uint8),), "2-D uint8 image, not 3-D uint8"),
        ((np.zeros((9, 9), np.uint8), 256), "from 0 to 255, not 256"),
        ((np.zeros((9, 9), np.uint8), 2.5), "from 0 to 255, not 2.5"),
        ((np.zeros((9, 9), np.uint8), 20, "harris"), "unknown FAST profile 'harris'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        fast.scores(*arguments)


def test_importing_a_golden_model_loads_numpy_alone():
    code = (
        "import sys, numpy; before = set(sys.modules); import bittrue.golden.fast;"
        "new = {name.split('.')[0] for name in set(sys.modules) - before};"
        "print(sorted(new - set(sys.stdlib_module_names) - {'numpy'}))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['bittrue']\n"
