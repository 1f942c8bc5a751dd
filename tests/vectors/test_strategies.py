"""The strategies reach the edges that they aim at."""

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

from bittrue.errors import InputError
from bittrue.golden import fast, fixed
from bittrue.vectors.strategies import images, sizes, tensors, thresholds

RING = [(0, -3), (1, -3), (2, -2), (3, -1), (3, 0), (3, 1), (2, 2), (1, 3)]
RING += [(-dx, -dy) for dx, dy in RING]


def reaches(strategy, condition):
    """`find` raises unless one of 3,000 examples meets the condition."""
    search = settings(max_examples=3000, phases=[Phase.generate], database=None)
    return condition(find(strategy, condition, settings=search))


def has_ring(image, pattern):
    """Whether some interior pixel's ring differs from it by exactly `pattern`."""
    height, width = image.shape
    centre = image[3:-3, 3:-3].astype(int)
    rings = [image[3 + dy : height - 3 + dy, 3 + dx : width - 3 + dx] - centre for dx, dy in RING]
    starts = (
        np.roll(pattern, start)[:, None, None]
        for start in range(17 - np.count_nonzero(pattern), 16)
    )
    return any((np.array(rings) == rolled).all(axis=0).any() for rolled in starts)


@pytest.mark.parametrize("length", [8, 9, 10])
@pytest.mark.parametrize("step", [20, 21, -20, -21])
def test_images_hold_arcs_on_the_threshold_and_across_the_rings_start(length, step):
    assert reaches(images(20), lambda image: has_ring(image, [step] * length + [0] * (16 - length)))


def test_images_hold_tied_scores_and_corners_on_the_borders():
    def scores(image):
        return fast.scores(image, 20, nms=False)

    assert reaches(
        images(20),
        lambda i: ((scores(i)[:, 1:] == scores(i)[:, :-1]) & (scores(i)[:, 1:] > 0)).any(),
    )
    assert reaches(images(20), lambda image: scores(image)[-4, -4] > 0)


@given(thresholds().flatmap(lambda t: images(t, sizes(7, 300), 9)))
def test_images_keep_to_their_sizes(image):
    assert image.dtype == np.uint8 and image.shape[0] == 9 and 7 <= image.shape[1] <= 300


@pytest.mark.parametrize("remainder", [0, 1, 999])
def test_sizes_land_around_multiples(remainder):
    assert reaches(
        sizes(2000, 10**6, [1000]), lambda size: size > 2001 and size % 1000 == remainder
    )


@pytest.mark.parametrize(
    "spelling", ["ap_fixed<16,6>", "ap_ufixed<3,1>", "ap_int<1>", "ap_fixed<100,9>"]
)
def test_tensors_reach_both_extremes_throughout(spelling):
    form = fixed.Format.parse(spelling)
    for extreme in (form.min_raw, form.max_raw):
        assert reaches(tensors(spelling, (4, 5)), lambda a, raw=extreme: (a.raw == raw).all())
    assert reaches(
        tensors(form, sizes(1, 50)), lambda a: len(set(a.raw.tolist())) > min(1, form.width - 1)
    )


@given(tensors(np.uint64, (0, 2)), tensors("int8", 3), tensors(np.int16))
def test_integer_tensors_have_their_numpy_type(empty, row, scalar):
    assert (empty.dtype, empty.shape, row.dtype, row.shape) == (np.uint64, (0, 2), np.int8, (3,))
    assert type(scalar) is np.int16


def test_a_float_type_is_refused():
    with pytest.raises(InputError, match="fixed-point or integer type"):
        find(tensors(np.float32), lambda _: True)
