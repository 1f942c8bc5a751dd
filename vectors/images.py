"""Images as people have them, read as 8-bit grey or RGB."""

import io
import logging
import os
import re
import sys
import tempfile
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from bittrue._reading import read_bytes
from bittrue.errors import InputError
from bittrue.vectors.container import read_array

#: The rest is for bittrue itself.
__all__ = ["photograph"]

_log = logging.getLogger(__name__)

MAX_FILE_BYTES = 256 << 20
_FORMATS = ("PNG", "JPEG", "PPM", "BMP", "TIFF")
_TIFF_BITS_PER_SAMPLE, _TIFF_SAMPLE_FORMAT = 258, 339
_DECODE_ERRORS = (OSError, ValueError, SyntaxError, EOFError, TypeError, tokenize.TokenError)


def photograph() -> NDArray[np.uint8]:
    """Return the 512×512 photograph that ships with bittrue. See data/CREDITS.md."""
    content = resources.files(__package__).joinpath("data", "camera.png").read_bytes()
    return np.array(Image.open(io.BytesIO(content)))


def read_grey(path: Path, min_side: int, max_side: int) -> NDArray[np.uint8]:
    return made_grey(read(path, min_side, max_side), path)


def made_grey(pixels: NDArray[np.uint8], path: Path) -> NDArray[np.uint8]:
    if pixels.ndim == 3:
        _log.warning("%s is in colour; it is made grey by OpenCV's cvtColor formula, as RGB", path)
    return to_grey(pixels)


def read(path: Path, min_side: int, max_side: int) -> NDArray[np.uint8]:
    """Read a PNG, JPEG, PGM, BMP, TIFF or .npy file. Its content decides which, not its name.

    The result is (height, width) if it is grey, and else (height, width, 3) in RGB order.
    """
    return parse(read_bytes(path, MAX_FILE_BYTES, "an image file"), path, min_side, max_side)


def parse(content: bytes, path: Path, min_side: int, max_side: int) -> NDArray[np.uint8]:
    """As `read`, for content that has been read already. `path` is for messages."""
    try:
        if not content:
            raise InputError("the file is empty")
        is_npy = content.startswith(np.lib.format.MAGIC_PREFIX)
        pixels = read_array(content) if is_npy else _decode(content, path, min_side, max_side)
        return checked(pixels, min_side, max_side)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path}: the image is too large: over {max_side}×{max_side}") from None
    except UnidentifiedImageError:
        raise InputError(
            f"{path}: not a readable PNG, JPEG, PGM, BMP, TIFF or .npy image. It may be truncated, "
            "or hold 16-bit or float samples."
        ) from None
    except _DECODE_ERRORS as error:
        raise InputError(f"{path}: the file is truncated or damaged: {error}") from None


def _check_size(width: int, height: int, min_side: int, max_side: int) -> None:
    if max(width, height) > max_side:
        raise InputError(f"{width}×{height} is too large: the limit is {max_side}×{max_side}")
    if min(width, height) < min_side:
        raise InputError(f"{width}×{height} is too small: the least is {min_side}×{min_side}")


def _decode(content: bytes, path: Path, min_side: int, max_side: int) -> NDArray[np.uint8]:
    with warnings.catch_warnings(action="ignore"), _quiet_libraries():
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        _check_size(*image.size, min_side, max_side)
        if depth := _unsupported_depth(image):
            raise InputError(f"it is a {depth} image; convert it to 8 bits")
        has_pages = image.format == "TIFF" and getattr(image, "n_frames", 1) > 1
        # OpenCV's imread also turns a photograph upright.
        upright = ImageOps.exif_transpose(image)
        pixels = np.array(upright.convert("L" if image.mode in ("1", "L", "LA") else "RGB"))
        alpha = np.array(upright.convert("RGBA"))[..., 3] if image.has_transparency_data else 255
    # The notes wait until the terminal is back.
    if has_pages:
        _log.warning("%s has several pages; the first is used", path)
    if np.min(alpha) < 255:
        _log.warning("%s is partly transparent; the colours underneath are used", path)
    return pixels


def _unsupported_depth(image: Any) -> str | None:
    """Pillow silently narrows 16-bit colour, so the file's own description is read."""
    tags = getattr(image, "tag_v2", {})
    if image.mode == "F" or 3 in tags.get(_TIFF_SAMPLE_FORMAT, ()):
        return "float"
    bits = max(tags.get(_TIFF_BITS_PER_SAMPLE, (8,)))
    arguments = image.tile[0].args if image.tile else ()
    if image.format == "PNG" and re.search(r";16", str(arguments)):
        bits = 16
    if image.format == "PPM" and isinstance(arguments, tuple) and isinstance(arguments[-1], int):
        bits = 16 if arguments[-1] > 255 else 8
    return f"{max(bits, 16)}-bit" if bits > 8 or image.mode.startswith("I") else None


@contextmanager
def _quiet_libraries() -> Iterator[None]:
    """libtiff prints its complaints itself, before Pillow raises them."""
    sys.stderr.flush()
    saved = os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def checked(pixels: NDArray[Any], min_side: int, max_side: int) -> NDArray[np.uint8]:
    """Return an array as `read` would: grey or RGB, without alpha."""
    if pixels.dtype != np.uint8:
        kind = "float" if pixels.dtype.kind == "f" else f"{8 * pixels.dtype.itemsize}-bit"
        raise InputError(f"its samples are {kind} ({pixels.dtype}); convert them to uint8")
    if pixels.ndim != 2 and (pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4):
        raise InputError(f"its shape is {pixels.shape}, not (height, width) with up to 4 channels")
    _check_size(pixels.shape[1], pixels.shape[0], min_side, max_side)
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    return np.ascontiguousarray(pixels)


def to_grey(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if pixels.ndim == 2:
        return pixels
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def to_rgb(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)


def resize(pixels: NDArray[np.uint8], height: int, width: int) -> NDArray[np.uint8]:
    """Stretch with Pillow's bilinear filter, which also smooths when it shrinks."""
    return np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))


def encode_png(rgb: NDArray[np.uint8]) -> bytes:
    content = io.BytesIO()
    Image.fromarray(rgb).save(content, "PNG", compress_level=3)
    return content.getvalue()
