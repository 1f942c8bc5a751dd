"""One real call of a compiled pipeline: its arguments from files, and its outputs to a file."""

import io
import tokenize
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue._reading import MALFORMED, cause, read_bytes
from bittrue.errors import InputError
from bittrue.halide.interface import Image, Interface, Setting, Table
from bittrue.halide.stages import MAX_SIDE
from bittrue.testbenches.kernels.halide.model import stored_dtype
from bittrue.vectors import images
from bittrue.vectors.case import Values
from bittrue.vectors.container import npy_bytes, read_array

_WORDS = {"true": 1, "false": 0}


def call(interface: Interface, files: Mapping[str, str], params: Mapping[str, str]) -> Values:
    """Each name is as in Halide, or the argument's."""
    arrays: list[Image | Table] = [*interface.inputs, *interface.tables]
    paths = _by_argument(files, arrays, "input")
    texts = _by_argument(params, list(interface.settings), "Param")
    arguments: dict[str, Any] = {
        s.argument: _value(s, texts.get(s.argument)) for s in interface.settings
    }
    for each in arrays:
        if each.argument not in paths:
            raise InputError(
                f"the pipeline reads `{each.source}`. Give --input {each.argument}=FILE"
            )
        arguments[each.argument] = _array(each, Path(paths[each.argument]).expanduser())
    width, height = _frame(interface, arguments)
    for each in arrays:
        shape = each.shape(width, height) if isinstance(each, Image) else tuple(each.shape)
        if (found := arguments[each.argument].shape) != shape:
            raise InputError(
                f"{paths[each.argument]} has the shape {found}, and `{each.source}` needs {shape}"
            )
    return arguments | {"width": width, "height": height}


def _by_argument(given: Mapping[str, str], known: list[Any], what: str) -> dict[str, str]:
    names = {name: each.argument for each in known for name in (each.source, each.argument)}
    if unknown := given.keys() - names.keys():
        listed = ", ".join(each.argument for each in known) or "none"
        raise InputError(f"the pipeline has no {what} `{min(unknown)}`; it has {listed}")
    return {names[name]: text for name, text in given.items()}


def _value(setting: Setting, text: str | None) -> int:
    if (text := text or setting.default) is None:
        raise InputError(
            f"`{setting.source}` has no default. Give --param {setting.argument}=VALUE"
        )
    try:
        value = _WORDS[text.lower()] if text.lower() in _WORDS else int(text, 0)
    except ValueError:
        value = None
    if value is None or not int(setting.low) <= value <= int(setting.high):
        raise InputError(
            f"`{setting.source}` is an integer from {setting.low} to {setting.high}, "
            f"not {text!r:.40}"
        )
    return value


def _array(wanted: Image | Table, path: Path) -> NDArray[Any]:
    content = read_bytes(path, images.MAX_FILE_BYTES, "an input")
    channels = wanted.channels if isinstance(wanted, Image) else None
    array: NDArray[Any]
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        try:
            array = read_array(content)
        except (*MALFORMED, SyntaxError, tokenize.TokenError) as error:  # The header is Python.
            raise InputError(f"{path}: the file is truncated or damaged: {cause(error)}") from None
    else:
        pixels = images.parse(content, path, 1, 2 * MAX_SIDE)
        array = images.to_rgb(pixels) if channels == 3 else images.made_grey(pixels, path)
    if array.dtype.kind not in "biu" or (array.astype(wanted.dtype) != array).any():
        raise InputError(
            f"{path} holds values that are not of `{wanted.source}`'s type, {wanted.dtype}"
        )
    array = array[..., None] if channels == 1 and array.ndim == 2 else array
    return array.astype(stored_dtype(wanted.dtype))


def _frame(interface: Interface, arrays: Values) -> tuple[int, int]:
    """Return the size that the least downsampled input implies, or with no input the least."""
    across, down = interface.width, interface.height
    if not interface.inputs:
        return across.least, down.least
    image = min(interface.inputs, key=lambda each: each.columns.shrink * each.rows.shrink)
    shape = (*arrays[image.argument].shape, 0, 0)
    height, width = (
        (count - side.before - side.after) * side.shrink
        for count, side in zip(shape, (image.rows, image.columns), strict=False)
    )
    if not (across.least <= width <= across.most and down.least <= height <= down.most):
        raise InputError(
            f"`{image.source}` makes a frame of {width}×{height}, and this hardware takes "
            f"{across.least}×{down.least} to {across.most}×{down.most}"
        )
    return width, height


def check_output(interface: Interface, path: Path) -> None:
    first, *others = interface.outputs
    is_picture = first.dtype == "uint8" and first.channels in (None, 1, 3)
    suffixes = [".npz"] if others else [".npy", ".npz", *([".png"] if is_picture else [])]
    if path.suffix.lower() not in suffixes:
        raise InputError(
            f"--out {path}: for this pipeline the name must end in {' or '.join(suffixes)}"
        )


def output_file(outputs: Mapping[str, NDArray[Any]], suffix: str) -> bytes:
    first = next(iter(outputs.values()))
    if suffix.lower() == ".npy":
        return npy_bytes(first)
    if suffix.lower() == ".png":
        return images.encode_png(first[..., 0] if first.shape[2:] == (1,) else first)
    content = io.BytesIO()
    np.savez(content, **outputs)  # type: ignore[arg-type]
    return content.getvalue()
