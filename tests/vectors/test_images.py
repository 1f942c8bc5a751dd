"""Images as people have them."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from bittrue.errors import InputError
from bittrue.vectors.images import read_grey

RGB = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)
ALPHA = RGB[..., :1]


def read(path):
    return read_grey(path, 7, 4096)


def encoded(suffix, pixels):
    if suffix == ".npy":
        stream = io.BytesIO()
        np.save(stream, pixels)
        return stream.getvalue()
    return cv2.imencode(suffix, pixels)[1].tobytes()


@pytest.mark.parametrize(
    ("pixels", "suffixes"),
    [
        (GREY, ".png .PGM .bmp .TIF .npy"),
        (RGB, ".PNG .ppm .BMP .tiff .NPY"),
        (np.dstack([RGB, ALPHA]), ".png .tif .bmp .npy"),
        (np.dstack([GREY, ALPHA]), ".png .tif .npy"),
    ],
    ids=["grey", "rgb", "rgba", "grey-alpha"],
)
def test_lossless_formats_give_the_same_grey(tmp_path, caplog, pixels, suffixes):
    for suffix in suffixes.split():
        path = tmp_path / f"bild ü 写真{suffix}"
        if suffix.lower() == ".npy":
            path.write_bytes(encoded(".npy", np.asfortranarray(pixels)))
        else:
            Image.fromarray(pixels).save(path)
        np.testing.assert_array_equal(read(path), GREY, strict=True)
    assert ("cvtColor" in caplog.text) == (pixels.ndim == 3 and pixels.shape[2] > 2)


@pytest.mark.parametrize(
    "name", ["palette.png", "palette.bmp", "photo.JPG", "turned.jpeg", "bits.png"]
)
def test_other_images_read_as_opencv_reads_them(tmp_path, name):
    image, exif = Image.fromarray(RGB), Image.Exif()
    exif[0x0112] = 6 if name.startswith("turned") else 1
    image = {"palette": image.quantize(), "bits": image.convert("1")}.get(name.split(".")[0], image)
    image.save(tmp_path / name, exif=exif)
    wanted = cv2.cvtColor(cv2.imread(str(tmp_path / name)), cv2.COLOR_BGR2GRAY)
    np.testing.assert_array_equal(read(tmp_path / name), wanted)


def test_a_text_pgm_with_a_comment_and_crlf(tmp_path):
    rows = [" ".join(map(str, row)) for row in GREY]
    (tmp_path / "a.pgm").write_bytes(
        "\r\n".join(["P2", "# GIMP", "30 20", "255", *rows, ""]).encode()
    )
    np.testing.assert_array_equal(read(tmp_path / "a.pgm"), GREY)


def halved(content):
    return content[: len(content) * 2 // 3]


BAD = {
    "empty.png": (b"", "empty"),
    "text.png": (b"hello", "not a readable PNG"),
    **{
        f"deep{s}": (encoded(s, GREY.astype(np.uint16)), "16-bit")
        for s in (".png", ".pgm", ".tif", ".npy")
    },
    **{
        f"deep-rgb{s}": (encoded(s, RGB.astype(np.uint16)), "16-bit")
        for s in (".png", ".ppm", ".tif")
    },
    **{f"real{s}": (encoded(s, GREY.astype(np.float32)), "float") for s in (".tif", ".npy")},
    "real-rgb.tif": (encoded(".tif", RGB.astype(np.float32)), "float"),
    **{
        f"cut{s}": (halved(encoded(s, GREY)), "truncated")
        for s in (".png", ".jpg", ".pgm", ".bmp", ".tif", ".npy")
    },
    "wide.png": (encoded(".png", np.zeros((8, 4097), np.uint8)), "4097×8 is too large"),
    "vast.pgm": (b"P5 100000 100000 255 ", "too large"),
    "tiny.npy": (encoded(".npy", GREY[:6]), "30×6 is too small"),
    "stack.npy": (encoded(".npy", np.zeros((9, 9, 9), np.uint8)), r"shape is \(9, 9, 9\)"),
    "pickle.npy": (encoded(".npy", np.array([{}], object)), "damaged"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_image_is_refused_with_its_name_and_cause(tmp_path, name):
    content, words = BAD[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{words}"):
        read(tmp_path / name)
