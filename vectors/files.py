"""The case file: a zip that `numpy.load` opens. docs/fuzzing.md describes the format."""

import dataclasses
import hashlib
import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue._files import write_atomically
from bittrue.errors import InputError
from bittrue.vectors import codec
from bittrue.vectors.case import Call, Case, Values, checked_seed
from bittrue.vectors.timing import Timing

FORMAT = "bittrue-case"
VERSION = 1
SUFFIX = ".npz"
MAX_BYTES = 2 << 30

_HEADER, _CHECKSUM = "case.json", "sha256.txt"
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError, AttributeError,
    RuntimeError, OverflowError,
)  # fmt: skip


def to_bytes(case: Case) -> bytes:
    """Return the file's content, which depends on nothing but `case`."""
    arrays: list[NDArray[Any]] = []

    def named(values: Values | None) -> dict[str, Any] | None:
        if values is None:
            return None
        return {name: codec.encode(value, arrays) for name, value in values.items()}

    header = {
        "format": FORMAT,
        "version": VERSION,
        **{
            key: getattr(case, key)
            for key in ("name", "bench", "top", "rtl", "seed", "random_state")
        },
        "timing": dataclasses.asdict(case.timing),
        "calls": [
            {
                "arguments": named(call.arguments),
                "expected": named(call.expected),
                "reset_after_cycles": call.reset_after_cycles,
            }
            for call in case.calls
        ],
    }
    members = {_HEADER: json.dumps(header, indent=1).encode()}
    for index, array in enumerate(arrays):
        stream = io.BytesIO()
        np.lib.format.write_array(stream, array, allow_pickle=False)
        members[f"array_{index}.npy"] = stream.getvalue()
    members[_CHECKSUM] = _checksum(members)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return content.getvalue()


def save(case: Case, path: str | os.PathLike[str]) -> None:
    write_atomically(Path(path), to_bytes(case))


def load(path: str | os.PathLike[str]) -> Case:
    """Read a case file. One that is damaged, or of a newer version, raises InputError."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged or is not a case file: {error}") from None


def _checksum(members: Mapping[str, bytes]) -> bytes:
    """Return the members' hashes as `sha256sum` prints them."""
    lines = (f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members))
    return "".join(lines).encode()


def _read(archive: zipfile.ZipFile) -> Case:
    if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
        raise InputError(f"a case holds at most {MAX_BYTES >> 30} GiB")
    header = json.loads(archive.read(_HEADER)) if _HEADER in archive.namelist() else {}
    if header.get("format") != FORMAT:
        raise InputError("this is not a bittrue case file")
    if header["version"] > VERSION:
        raise InputError(
            f"its format version is {header['version']}, and this bittrue reads up to {VERSION}. "
            "Install a newer bittrue."
        )
    members = {name: archive.read(name) for name in archive.namelist() if name != _CHECKSUM}
    if archive.read(_CHECKSUM) != _checksum(members):
        raise InputError("it is damaged: its checksum does not match")
    arrays = [read_array(members[f"array_{index}.npy"]) for index in range(len(members) - 1)]

    def named(values: Mapping[str, Any]) -> Values:
        return {name: codec.decode(value, arrays) for name, value in values.items()}

    calls = tuple(
        Call(
            named(call["arguments"]),
            None if call["expected"] is None else named(call["expected"]),
            None if call["reset_after_cycles"] is None else abs(int(call["reset_after_cycles"])),
        )
        for call in header["calls"]
    )
    timing: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in header["timing"].items()
    }
    names = {key: str(header[key]) for key in ("name", "bench", "top", "rtl")}
    seed, random_state = checked_seed(header["seed"]), bool(header["random_state"])
    return Case(calls=calls, timing=Timing(**timing), seed=seed, random_state=random_state, **names)


def read_array(content: bytes) -> NDArray[Any]:
    """Read `.npy` bytes, refusing pickles and a header that promises more than there is."""
    stream = io.BytesIO(content)
    npy = np.lib.format
    read_header = (
        npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    )
    shape, _, dtype = read_header(stream)
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > len(content) - stream.tell():
        raise ValueError("the array is truncated")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
