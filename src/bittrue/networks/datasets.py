"""A network's inputs, from the files that people have. docs/networks.md lists the forms."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden import _low_bit
from bittrue.networks import _arrays, _tables
from bittrue.networks.checks import MAX_SIDE, check_input
from bittrue.networks.network import Input, Shape
from bittrue.vectors import images

_log = logging.getLogger(__name__)

MAX_INPUTS = 1 << 20
#: In all the inputs together: 1 GiB of float32.
MAX_VALUES = 1 << 28

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".pbm", ".bmp", ".tif", ".tiff")
# What macOS's archiver and Synology's file servers leave behind would count as one more class.
_HIDDEN = (".", "__MACOSX", "@eaDir")


@dataclass(frozen=True, eq=False)
class Dataset:
    #: A file's path, followed by [index] if it holds several inputs. This is a user's text.
    names: tuple[str, ...]
    #: The real values that the network takes, as (N, C, H, W).
    values: NDArray[np.float32]
    labels: NDArray[np.int64] | None = None
    #: The folders' names or the labels' texts, if labels are only their places in sorted order.
    classes: tuple[str, ...] = ()


def read_inputs(paths: Iterable[str | os.PathLike[str]], input: Input) -> Dataset:
    """Read images, folders of images, and .npy, .npz and CSV files, in the order given."""
    check_input(input)
    parts: list[Dataset] = []
    count = 0
    for path in map(Path, paths):
        try:
            parts.append(_read(path, input))
        except OSError as error:
            raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None
        count += len(parts[-1].names)
        _check_count(count, input.shape)
    if not parts:
        raise InputError("no inputs were given")
    return parts[0] if len(parts) == 1 else _joined(parts)


def stand_in(input: Input) -> Dataset:
    """Return the shipped photograph and its quarters, for when there is no real data."""
    whole = images.photograph()
    views = [whole, *(part for half in np.vsplit(whole, 2) for part in np.hsplit(half, 2))]
    channels, height, width = input.shape
    if (height, width) == (1, 1):
        height = width = math.isqrt(channels - 1) + 1
    # np.resize repeats the picture in each channel, or cuts it to the length of a vector.
    pixels = [np.resize(images.resize(view, height, width), input.shape) for view in views]
    names = tuple(f"photograph[{index}]" for index in range(len(views)))
    return Dataset(names, normalise(np.stack(pixels), input))


def normalise(pixels: NDArray[np.uint8], input: Input) -> NDArray[np.float32]:
    """Return the real values of pixels that are (..., C, H, W)."""
    values = pixels.astype(np.float32)
    values /= 255
    with np.errstate(all="ignore"):
        values -= np.array(input.mean, np.float32)[:, None, None]
        values /= np.array(input.std, np.float32)[:, None, None]
    if not np.isfinite(values).all():
        raise InputError(f"mean {input.mean} and std {input.std} take pixels beyond float32")
    return values


def to_int8(values: NDArray[np.floating], input: Input) -> NDArray[Any]:
    """Return the bytes that the network takes, in `input.dtype`.

    Without thresholds, divide by the scale in float64, round with ties to even, and saturate.
    """
    if np.isnan(values).any():
        raise InputError("an input value is NaN")
    if input.thresholds:
        return _low_bit.threshold(values.astype(np.float32), input.thresholds).astype(input.dtype)
    steps = np.divide(values, input.scale, dtype=np.float64)
    return np.clip(np.rint(steps, out=steps), -128, 127, out=steps).astype(np.int8)


def fit(image: NDArray[np.uint8], shape: Shape) -> NDArray[np.uint8]:
    """Return a grey or RGB image as the (C, H, W) pixels of a network's input."""
    channels, height, width = shape
    if (height, width) == (1, 1) and channels == image.shape[0] * image.shape[1]:
        return images.to_grey(image).reshape(shape)
    if channels not in (1, 3):
        raise InputError(
            f"an image of {image.shape[1]}×{image.shape[0]} cannot be made into the network's "
            f"input, which is {shape}. Give an array of that shape."
        )
    if channels == 1:
        return images.resize(images.to_grey(image), height, width)[None]
    return images.to_rgb(images.resize(image, height, width)).transpose(2, 0, 1)


def labels_among(dataset: Dataset, classes: int) -> NDArray[np.int64] | None:
    """Return the labels, if they can be the classes of a network that has this many."""
    if dataset.classes and len(dataset.classes) != classes:
        _log.warning(
            "the %d folders or label texts cannot be the network's %d classes, so they give no "
            "labels. Class numbers as their names do.", len(dataset.classes), classes,
        )  # fmt: skip
        return None
    if dataset.labels is not None and dataset.labels.max() >= classes:
        at = dataset.labels.argmax()
        raise InputError(
            f"{dataset.names[at]} has label {dataset.labels[at]}, and the network's classes are "
            f"0 to {classes - 1}"
        )
    return dataset.labels


def _read(path: Path, input: Input) -> Dataset:
    if path.is_dir():
        return _read_folder(path, input)
    if path.suffix.lower() in _tables.SUFFIXES:
        return _read_table(path, input)
    if not _arrays.is_array_file(path):
        return Dataset((str(path),), normalise(_read_image(path, input.shape)[None], input))
    try:
        return _read_arrays(path, input)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_image(path: Path, shape: Shape) -> NDArray[np.uint8]:
    _log.debug("reading %s", path)
    image = images.read(path, 1, MAX_SIDE)
    try:
        return fit(image, shape)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_folder(folder: Path, input: Input) -> Dataset:
    def visible(parent: Path) -> list[Path]:
        return sorted(path for path in parent.iterdir() if not path.name.startswith(_HIDDEN))

    def images_in(parent: Path) -> list[Path]:
        return [p for p in visible(parent) if p.suffix.lower() in _IMAGE_SUFFIXES and p.is_file()]

    loose = images_in(folder)
    groups = {path.name: images_in(path) for path in visible(folder) if path.is_dir()}
    paths = [*loose, *(path for group in groups.values() for path in group)]
    if not paths:
        raise InputError(f"there are no images in {folder}, or in the folders directly inside it")
    _check_count(len(paths), input.shape)
    values = normalise(np.stack([_read_image(path, input.shape) for path in paths]), input)
    names = tuple(map(str, paths))
    numbered = all(name.isdecimal() and len(name) < 10 for name in groups)
    if loose or not (numbered or len(groups) > 1):
        if 0 < len(loose) < len(paths):
            _log.warning("%s has images outside its subfolders, so those give no labels", folder)
        return Dataset(names, values)
    numbers = list(map(int, groups)) if numbered else range(len(groups))
    labels = np.repeat(np.array(numbers, np.int64), [len(group) for group in groups.values()])
    return Dataset(names, values, labels, () if numbered else tuple(groups))


def _read_arrays(path: Path, input: Input) -> Dataset:
    array, labels = _arrays.read(path)
    if array.dtype != np.uint8 and array.dtype.kind != "f":
        raise InputError(
            f"its inputs are {array.dtype}. Use uint8 for pixels, or float for values that are "
            "ready for the network."
        )
    if not array.size:
        raise InputError("it has no inputs")
    batch = _as_batch(array, input)
    if batch is None:
        if array.dtype != np.uint8 or not 2 <= array.ndim <= 4:
            raise InputError(
                f"its inputs are {array.shape}, and the network takes {_own_shape(input)}. "
                "Only uint8 images are resized."
            )
        batch = _fitted(array, input.shape)
        _log.warning("%s is %s; its images are fitted to %s", path, array.shape, input.shape)
    _check_count(len(batch), input.shape)
    if labels is not None and len(labels) != len(batch):
        raise InputError(f"it has {len(labels)} labels for {len(batch)} inputs")
    values = normalise(batch, input) if batch.dtype == np.uint8 else _ready(batch, path)
    return Dataset(_names(path, len(batch)), values, labels)


def _read_table(path: Path, input: Input) -> Dataset:
    """A row is in the order of the model's own input."""
    table = _tables.read(path, math.prod(input.shape))
    _check_count(len(table.values), input.shape)
    batch = _as_batch(table.values.reshape(-1, *_own_shape(input)), input)
    assert batch is not None
    most, is_image = batch.max(), min(input.shape[1:]) > 1
    if (most == 255 or (is_image and most > 1)) and np.isin(batch, range(256)).all():
        _log.info("%s holds whole numbers from 0 to %d, which are taken for pixels", path, most)
        values = normalise(batch.astype(np.uint8), input)
    else:
        try:
            values = _ready(batch, path)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return Dataset(_names(path, len(batch)), values, table.labels, table.classes)


def _names(path: Path, count: int) -> tuple[str, ...]:
    return tuple(f"{path}[{index}]" for index in range(count)) if count > 1 else (str(path),)


def _own_shape(input: Input) -> tuple[int, ...]:
    """Return the input's shape as its model has it. A sequence or a vector has no rows."""
    channels, height, width = input.shape
    sides = (height, width) if height > 1 else (width,) if width > 1 else ()
    return (*sides, channels) if input.channels == "last" else (channels, *sides)


def _as_batch(array: NDArray[Any], input: Input) -> NDArray[Any] | None:
    """Return an array that holds whole inputs as (N, C, H, W). The model's own order wins a tie.

    Axes of size 1 may be there or not.
    """
    channels, height, width = shape = input.shape
    count = math.prod(shape)

    def is_like(each: Sequence[int], wanted: Sequence[int]) -> bool:
        return [n for n in each if n > 1] == [n for n in wanted if n > 1]

    for batch in (array, array[None]) if array.ndim else ():
        each = batch.shape[1:]
        # A network that takes a vector was fed flattened data, whatever its shape had been.
        is_vector = count == channels and math.prod(each) == count
        is_first = is_like(each, shape) or each == (count,) or is_vector
        if is_like(each, (height, width, channels)) and (input.channels == "last" or not is_first):
            return batch.reshape(-1, height, width, channels).transpose(0, 3, 1, 2)
        if is_first:
            return batch.reshape(-1, *shape)
    return None


def _fitted(array: NDArray[Any], shape: Shape) -> NDArray[np.uint8]:
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4):
        array = array[None]
    elif array.ndim == 4 and array.shape[3] > 4 and array.shape[1] <= 4:
        array = array.transpose(0, 2, 3, 1)
    _check_count(len(array), shape)
    return np.stack([fit(images.checked(image, 1, MAX_SIDE), shape) for image in array])


def _ready(batch: NDArray[Any], path: Path) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(batch, np.float32)
    if not np.isfinite(values).all():
        raise InputError("its inputs include NaN or infinity")
    if values.min() >= 0 and values.max() == 255:
        _log.warning(
            "%s holds floats from 0 to 255, which the network gets as they are. "
            "If they are pixels to be normalised, save them as uint8.", path,
        )  # fmt: skip
    return values


def _joined(parts: Sequence[Dataset]) -> Dataset:
    names = tuple(name for part in parts for name in part.names)
    values = np.concatenate([part.values for part in parts])
    labels = [part.labels for part in parts if part.labels is not None]
    if len(labels) == len(parts) and len({part.classes for part in parts}) == 1:
        return Dataset(names, values, np.concatenate(labels), parts[0].classes)
    if labels:
        _log.warning("not all inputs have labels for the same classes, so none are used")
    return Dataset(names, values)


def _check_count(count: int, shape: Shape) -> None:
    if count > (most := min(MAX_INPUTS, MAX_VALUES // math.prod(shape))):
        raise InputError(f"{count:,} inputs are too many: this network's limit is {most:,}")
