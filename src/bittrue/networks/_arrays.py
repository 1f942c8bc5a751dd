"""Finding the inputs and labels in a user's .npy or .npz file."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue._reading import cause
from bittrue.errors import InputError
from bittrue.vectors.container import DAMAGE, read_array, read_member

MAX_ARRAY_BYTES = 1 << 30

_ZIP_MAGIC = b"PK"
# (inputs, labels), in order of preference.
_KEYS = (
    ("x_test", "y_test"), ("test_images", "test_labels"), ("x", "y"), ("images", "labels"),
    ("data", "labels"), ("x_train", "y_train"), ("train_images", "train_labels"),
)  # fmt: skip


def is_array_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith((np.lib.format.MAGIC_PREFIX, _ZIP_MAGIC))


def read(path: Path) -> tuple[NDArray[Any], NDArray[np.int64] | None]:
    """Return the inputs as they are stored, and the labels as class numbers."""
    try:
        with path.open("rb") as file:
            if file.read(2) != _ZIP_MAGIC:
                _check_size(path.stat().st_size)
                return read_array(path.read_bytes()), None
        with zipfile.ZipFile(path) as archive:
            inputs, labels = _choose(archive.namelist())
            x = _member(archive, inputs)
            return x, _class_numbers(_member(archive, labels)) if labels else None
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"it is damaged, or is not an array of numbers: {cause(error)}") from None


def _choose(members: Sequence[str]) -> tuple[str, str | None]:
    names = {name[:-4].lower(): name for name in members if name.lower().endswith(".npy")}
    for inputs, labels in _KEYS:
        if inputs in names:
            return names[inputs], names.get(labels)
    if len(names) == len(members) == 1:
        return members[0], None
    found = ", ".join(repr(name.removesuffix(".npy")) for name in members[:8]) or "nothing"
    raise InputError(f"it holds {found}; name the inputs and labels x and y, or images and labels")


def _member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    _check_size(archive.getinfo(name).file_size)
    return read_array(read_member(archive, name))


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_ARRAY_BYTES:
        raise InputError(
            f"an array takes at most {MAX_ARRAY_BYTES >> 20} MiB; use part of the data"
        )


def _class_numbers(labels: NDArray[Any]) -> NDArray[np.int64]:
    if labels.dtype.kind not in "biuf":
        raise InputError(f"its labels must be class numbers, not {labels.dtype}")
    if labels.ndim == 2 and labels.shape[1] > 1:
        if not (np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()):
            raise InputError(f"its labels are {labels.shape}, but are not one-hot")
        return labels.argmax(axis=1).astype(np.int64)
    if labels.ndim > 2:
        raise InputError(f"its labels are {labels.shape}, not one for each input")
    numbers = labels.ravel().astype(np.float64)
    if not ((numbers >= 0) & (numbers < 2**31) & (numbers == np.rint(numbers))).all():
        raise InputError("its labels must be whole numbers from 0")
    return numbers.astype(np.int64)
