"""pipeline.json: a compiled pipeline's interface, and the hash of each file beside it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from bittrue._reading import MALFORMED, cause, check_version, parse_json, read_bytes, typed
from bittrue.errors import InputError
from bittrue.halide.design import LANES
from bittrue.halide.interface import Image, Interface, Setting, Table
from bittrue.vectors.manifest import check_inside

FILE, FORMAT, VERSION = "pipeline.json", "bittrue-halide", 1
_MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class Description:
    interface: Interface
    files: Mapping[str, str]

    def to_bytes(self) -> bytes:
        document = {"format": FORMAT, "version": VERSION, **asdict(self)}
        return f"{json.dumps(document, indent=1)}\n".encode()


def read(folder: Path) -> Description:
    path = folder / FILE
    content = read_bytes(path, _MAX_BYTES, "a pipeline's description")
    try:
        document = parse_json(content)
        if document.pop("format", None) != FORMAT:
            raise ValueError(f"its format is not {FORMAT}")
        check_version(document.pop("version"), VERSION)
        found: Description = typed(Description, document, FILE)
        _check(found)
    except MALFORMED as error:
        raise InputError(f"{path} is not as `bittrue halide` left it: {cause(error)}") from None
    return found


def _check(found: Description) -> None:
    interface = found.interface
    for name in found.files:
        check_inside(name)
    for each in interface.settings:
        int(each.low), int(each.high), int(each.default or 0)  # Raises unless each is a number.
    arguments: list[Image | Table | Setting] = [*interface.images, *interface.tables]
    arguments += interface.settings
    shrinks = [side.shrink for each in interface.images for side in (each.columns, each.rows)]
    if any(np.dtype(each.dtype).kind not in "biu" for each in arguments):
        raise ValueError("it has a type that is no integer")
    if interface.lanes not in LANES or not all(shrinks) or not interface.outputs:
        raise ValueError("its lanes, its rates or its outputs are wrong")
