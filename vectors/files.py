"""The case file: a zip that `numpy.load` opens. docs/fuzzing.md describes the format."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from bittrue._files import write_atomically
from bittrue.vectors import codec
from bittrue.vectors.case import Call, Case, Values, checked_seed
from bittrue.vectors.container import Container
from bittrue.vectors.timing import Timing

SUFFIX = ".npz"

_CONTAINER = Container("case", version=1, max_bytes=2 << 30)


def to_bytes(case: Case) -> bytes:
    """Return the file's content, which depends on nothing but `case`."""
    arrays: list[NDArray[Any]] = []

    def named(values: Values | None) -> dict[str, Any] | None:
        if values is None:
            return None
        return {name: codec.encode(value, arrays) for name, value in values.items()}

    header = {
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
    return _CONTAINER.to_bytes(header, arrays)


def save(case: Case, path: str | os.PathLike[str]) -> None:
    write_atomically(Path(path), to_bytes(case))


def load(path: str | os.PathLike[str]) -> Case:
    """Read a case file. One that is damaged, or of a newer version, raises InputError."""
    return _CONTAINER.load(path, _parse)


def _parse(header: dict[str, Any], arrays: list[NDArray[Any]]) -> Case:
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
