"""Every form of data gives the same inputs, and data that cannot be used is refused."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from bittrue import InputError
from bittrue.networks import _arrays, datasets
from bittrue.networks.datasets import read_inputs
from bittrue.networks.network import Input

COLOUR = Input((3, 6, 5), (0.1, 0.2, 0.3), (0.5, 0.25, 2.0))
GREY, VECTOR = Input((1, 6, 5)), Input((30, 1, 1))
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 3, 6, 5), np.uint8)
REAL = (PIXELS / 255 - np.reshape(COLOUR.mean, (3, 1, 1))) / np.reshape(COLOUR.std, (3, 1, 1))
NHWC, NHW = PIXELS.transpose(0, 2, 3, 1), PIXELS[:, 0]
LABELS = np.array([2, 0, 1, 2])


def stored(source, **arrays):
    np.savez("data.npz", **arrays)
    return read_inputs(["data.npz"], source)


def save_images(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(NHWC[0]).save(name, "PNG")


@pytest.mark.parametrize(
    ("source", "array", "expected"),
    [
        (COLOUR, PIXELS, REAL),
        (COLOUR, NHWC, REAL),
        (COLOUR, PIXELS.reshape(4, -1), REAL),
        (COLOUR, NHWC[0], REAL[:1]),
        (COLOUR, PIXELS[0], REAL[:1]),
        (COLOUR, REAL.transpose(0, 2, 3, 1), REAL),
        (GREY, NHW, NHW / 255),
        (GREY, NHW[..., None], NHW / 255),
        (GREY, NHW[0], NHW[:1] / 255),
        (VECTOR, NHW, NHW / 255),
        (VECTOR, NHW[0].ravel(), NHW[:1] / 255),
    ],
)
def test_each_layout_gives_the_same_values(source, array, expected, caplog):
    np.save("data.npy", array)
    dataset = read_inputs(["data.npy"], source)
    expected = expected.reshape(-1, *source.shape).astype(np.float32)
    np.testing.assert_allclose(dataset.values, expected, atol=1e-6, strict=True)
    assert (len(dataset.names), dataset.labels, caplog.text) == (len(expected), None, "")


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": NHW, "y": LABELS},
        {"X": NHW, "y": LABELS[:, None] + 0.0},
        {"images": NHW, "labels": np.eye(3)[LABELS]},
        {"x_train": NHW[:1], "y_train": [0], "x_test": NHW, "y_test": LABELS.astype(np.uint8)},
    ],
)
def test_labels_are_found(arrays):
    dataset = stored(GREY, **arrays)
    np.testing.assert_array_equal(dataset.labels, LABELS, strict=True)
    assert dataset.names[3] == "data.npz[3]"


def test_images_take_the_colour_and_size_of_the_input(caplog):
    save_images("colour.png")
    grey = cv2.cvtColor(NHWC[0].copy(), cv2.COLOR_RGB2GRAY)
    Image.fromarray(grey).save("grey.bmp")
    np.testing.assert_allclose(read_inputs(["colour.png"], COLOUR).values, REAL[:1], atol=1e-6)
    for name, source in [
        ("colour.png", GREY),
        ("colour.png", VECTOR),
        ("grey.bmp", Input((3, 6, 5))),
    ]:
        values = read_inputs([name], source).values
        assert (np.rint(255 * values).reshape(-1, 6, 5) == grey).all()
    halves = np.repeat(np.array([[0, 255]], np.uint8), 50, axis=1).repeat(40, axis=0)
    Image.fromarray(halves).save("large.png")
    small = read_inputs(["large.png"], GREY).values
    assert small[0, 0, :, ::2].round(1).tolist() == [[0, 0.5, 1]] * 6
    assert not caplog.text
    for batch in (halves, halves[None], halves[None, None], np.dstack([halves] * 3)[None]):
        np.testing.assert_array_equal(stored(GREY, x=batch).values, small)
    assert "its images are fitted to (1, 6, 5)" in caplog.text


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["dog/a.png", "cat/b.png", "cat/a.PNG", "cat/.a.png", "cat/notes.txt"], [0, 0, 1]),
        (["2/a.png", "10/a.png"], [10, 2]),
        (["a.png", "cat/a.png", "dog/a.png"], None),
        (["photos/a.png"], None),
    ],
)
def test_subfolders_give_labels(names, labels):
    save_images(*(f"set/{name}" for name in names))
    dataset = read_inputs(["set"], GREY)
    assert (dataset.labels if labels is None else dataset.labels.tolist()) == labels
    assert len(dataset.values) == len(labels or names)


def test_labels_that_could_mislead_are_not_used(caplog):
    save_images("set/cat/a.png", "set/dog/a.png")
    folders, arrays = read_inputs(["set"], GREY), stored(GREY, x=NHW, y=LABELS)
    assert datasets.labels_among(folders, 2).tolist() == [0, 1]
    assert datasets.labels_among(folders, 10) is None
    assert "cannot be the network's 10 classes" in caplog.text
    with pytest.raises(InputError, match=r"data.npz\[0\] has label 2"):
        datasets.labels_among(arrays, 2)
    assert read_inputs(["data.npz"] * 2, GREY).labels.tolist() == [*LABELS, *LABELS]
    for other in ("set", "set/cat/a.png"):
        assert read_inputs(["data.npz", other], GREY).labels is None


def test_pixels_saved_as_floats_get_a_note(caplog):
    assert stored(GREY, x=np.full((6, 5), 255.0)).values.max() == 255
    assert "save them as uint8" in caplog.text


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"a": NHW, "b": LABELS}, "it holds 'a', 'b'"),
        ({"x": np.array([{}])}, "not an array of numbers"),
        ({"x": NHW.astype(np.int64)}, "Use uint8 for pixels"),
        ({"x": NHW[:0]}, "no inputs"),
        ({"x": np.zeros((4, 7, 7))}, "Only uint8 images are resized"),
        ({"x": np.uint8(1)}, r"the network takes \(1, 6, 5\)"),
        ({"x": np.full((6, 5), 1e300)}, "NaN or infinity"),
        ({"x": NHW, "y": LABELS[:3]}, "3 labels for 4 inputs"),
        ({"x": NHW, "y": -LABELS}, "whole numbers from 0"),
        ({"x": NHW, "y": np.ones((4, 3))}, "not one-hot"),
        ({"x": NHW, "y": list("abcd")}, "class numbers"),
    ],
)
def test_bad_arrays_are_refused_with_their_cause(arrays, words):
    with pytest.raises(InputError, match=f"^data.npz: .*{words}"):
        stored(GREY, **arrays)


def test_bad_files_and_too_much_data_are_refused(monkeypatch):
    def refusal(*paths, source=GREY):
        with pytest.raises(InputError) as caught:
            read_inputs(paths, source)
        return str(caught.value)

    save_images("a.png")
    np.savez("data.npz", x=NHW)
    Path("cut.npz").write_bytes(Path("data.npz").read_bytes()[:100])
    Path("empty").mkdir()
    assert "cannot read missing.png" in refusal("missing.png")
    assert "cut.npz: it is damaged" in refusal("cut.npz")
    assert "no images in empty" in refusal("empty")
    assert "a.png: an image of 5×6 cannot be made" in refusal("a.png", source=Input((2, 6, 5)))
    assert "beyond float32" in refusal("a.png", source=replace(GREY, std=(1e-60,)))
    monkeypatch.setattr(datasets, "MAX_VALUES", 4 * 30)
    assert "5 inputs are too many" in refusal("data.npz", "a.png")
    monkeypatch.setattr(_arrays, "MAX_ARRAY_BYTES", 100)
    assert "use part of the data" in refusal("data.npz")


def test_to_int8_rounds_ties_to_even_and_saturates():
    values = np.array([0.25, 0.75, -0.25, -0.75, 63.75, -64.25, 1e30, -np.inf], np.float32)
    expected = np.array([0, 2, 0, -2, 127, -128, 127, -128], np.int8)
    result = datasets.to_int8(values, replace(GREY, scale=0.5))
    np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("source", [COLOUR, VECTOR, Input((2, 3, 9)), Input((1, 1, 1))])
def test_the_stand_in_suits_any_input(source):
    values = datasets.stand_in(source).values
    assert values.shape == (5, *source.shape) and values.std() > 0


SEQUENCE = Input((4, 1, 10), channels="last")
STEPS = np.random.default_rng(1).normal(size=(3, 10, 4)).astype(np.float32)


@pytest.mark.parametrize(
    ("source", "array", "expected"),
    [
        (SEQUENCE, STEPS, STEPS.transpose(0, 2, 1)),
        (SEQUENCE, STEPS[0], STEPS[:1].transpose(0, 2, 1)),
        (Input((10, 1, 4)), STEPS, STEPS),
        (Input((4, 1, 4)), STEPS[:, :4], STEPS[:, :4]),
        (Input((4, 1, 4), channels="last"), STEPS[:, :4], STEPS[:, :4].transpose(0, 2, 1)),
    ],
)
def test_an_array_may_have_the_shape_of_the_models_input(source, array, expected):
    np.testing.assert_array_equal(stored(source, x=array).values[:, :, 0], expected)


def test_a_wrong_shape_is_told_the_models_own():
    with pytest.raises(InputError, match=r"the network takes \(10, 4\)"):
        stored(SEQUENCE, x=STEPS[:, :9])


def table(content, source=None):
    Path("data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_inputs(["data.csv"], source or Input((3, 1, 1)))


@pytest.mark.parametrize(
    "content",
    [
        "0.5,-1,2.25,1\n3,0.001,4,0\n",
        "1,0.5,-1,2.25\r\n0,3,1e-3,4",
        "a,Label,b,c\n0.5,1,-1,2.25\n\n3,0,0.001,4\n,,,\n",
        ",a,b,c,y\n0,0.5,-1,2.25,1\n1,3,0.001,4,0\n",
        "0,1,2,3\n0.5,-1,2.25,1\n3,0.001,4,0\n",
        "\ufeffsep=;\na;b;c;class\n0,5;-1;2,25;1\n3;0,001;4;0\n",
        "Measured on the bench\n\na,b,c,class,\n0.5,-1,2.25,1,\n3,0.001,4,0,\n",
        "a\tb\tc\tkind\n0.5\t-1\t2.25\tyes\n3\t0.001\t4\tno\n".encode("utf-16"),
        "# a b c y\n5e-01 -1e+00 2.25e+00 1e+00\n3e+00 1e-03 4e+00 0e+00\n",
        '"0.5", -1, 2.25,"tulip, red"\n3, 0.001, 4,rose\n',
        "0.5,-1,2.25,1\n3,0.001,4,-1\n",
        "x,y,z,label\n0.5,-1,2.25,1\n3,0.001,4,0\n",
        "x,y,z,activity\n0.5,-1,2.25,walk\n3,0.001,4,sit\n",
        "0.5,-1,2.25,Y\n3,0.001,4,N\n",
        ",0,1,2,label\n0,0.5,-1,2.25,1\n1,3,0.001,4,0\n",
    ],
)
def test_a_table_as_people_save_it(content):
    dataset = table(content)
    assert (
        dataset.values.reshape(2, 3).tolist()
        == np.float32([[0.5, -1, 2.25], [3, 1e-3, 4]]).tolist()
    )
    assert dataset.labels.tolist() == [1, 0]


def test_a_tables_rows_are_in_the_models_order_and_whole_numbers_in_an_image_are_pixels():
    rows = np.column_stack([LABELS, NHWC.reshape(4, -1)])
    rows[:, -1], expected = 0, REAL.copy()
    expected[:, -1, -1, -1] = -COLOUR.mean[-1] / COLOUR.std[-1]
    np.savetxt("data.csv", rows, "%d", ",")
    dataset = read_inputs(["data.csv"], replace(COLOUR, channels="last"))
    np.testing.assert_allclose(dataset.values, expected, atol=1e-6)
    assert dataset.labels.tolist() == LABELS.tolist()
    assert table("7\n8\n9\n").values.ravel().tolist() == [7, 8, 9]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("\n", "no inputs"),
        ("1,2\n3,4\n", "2 rows of 2 values, and the network takes 3"),
        ("1,2,3\n4,5,6,7\n", "line 2 has 4 columns, and line 1 has 3"),
        ("1,2,3\n4,,6\n", "line 2 has '' where a number must be"),
        ("a,b,label\n1.5,2,0\n", "rows of 2 values, and the network takes 3"),
        ("1,2,3\n#N/A,5,6\n", "line 2 has '#N/A' where"),
        (",2.5,3,1\n4.5,5,6,0\n", "line 1 has '' where"),
        ("1,400\t2\t3\n", "thousands or decimals"),
        ("1,2,nan\n", "NaN"),
        ("1,2,3,4\n5,6,7,8\n", "names that column `label`"),
        ("1.5,2,3,a\n5,6,7,\n", "line 2 has no label"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(content, words):
    with pytest.raises(InputError, match=f"data.csv: .*{words}"):
        table(content)
