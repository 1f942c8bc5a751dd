"""The case file: a zip that `numpy.load` opens. docs/fuzzing.md describes the format."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue._files import write_atomically
from bittrue._reading import typed
from bittrue.golden import fixed
from bittrue.vectors import codec
from bittrue.vectors.case import Call, Case, Values, checked_seed
from bittrue.vectors.container import Container
from bittrue.vectors.stream import Stream
from bittrue.vectors.timing import Timing

#: The rest is for bittrue itself.
__all__ = ["load"]

SUFFIX = ".npz"

_CONTAINER = Container("case", version=2, max_bytes=2 << 30)
_MAX_GAP_CYCLES = 1_000_000
_VALUE_TYPES = (int, float, list, tuple, np.ndarray, np.generic, fixed.Array, Stream)


def to_bytes(case: Case) -> bytes:
    """Return the file's content, which depends on nothing but `case`."""
    arrays: list[NDArray[Any]] = []

    def named(values: Values | None) -> dict[str, Any] | None:
        if values is None:
            return None
        return {name: codec.encode(value, arrays) for name, value in values.items()}

    timing = dataclasses.asdict(case.timing)
    header = {
        **{
            key: getattr(case, key)
            for key in ("name", "bench", "top", "rtl", "seed", "random_state")
        },
        "timing": {key: value for key, value in timing.items() if value is not None},
        "calls": [
            {
                "arguments": named(call.arguments),
                "expected": named(call.expected),
                "reset_after_cycles": call.reset_after_cycles,
                **({"gap_cycles": call.gap_cycles} if case.overlaps else {}),
            }
            for call in case.calls
        ],
    }
    # Version 2 adds overlap, streams and a timing's limits. Any other case stays readable by the
    # releases before it.
    has_limits = bool(case.timing.max_bytes_per_cycle or case.timing.max_outstanding_bursts)
    needs_version_2 = case.overlaps or case.has_side_channels or has_limits
    return _CONTAINER.to_bytes(header, arrays, version=2 if needs_version_2 else 1)


def save(case: Case, path: str | os.PathLike[str]) -> None:
    write_atomically(Path(path), to_bytes(case))


def load(path: str | os.PathLike[str]) -> Case:
    """Read a case file. One that is damaged, or of a newer version, raises InputError."""
    return _CONTAINER.load(path, _parse)


def _gap_cycles(stored: Any) -> int | None:
    gap = typed(int | None, stored, "gap_cycles")
    if gap is not None and not 0 <= gap <= _MAX_GAP_CYCLES:
        raise ValueError(f"gap_cycles is {gap}, not 0 to {_MAX_GAP_CYCLES:,}")
    return gap


def _parse(header: dict[str, Any], arrays: list[NDArray[Any]]) -> Case:
    def named(call: Mapping[str, Any], key: str) -> Values:
        stored = typed(Mapping[str, Any], call[key], key)
        values = {name: codec.decode(value, arrays) for name, value in stored.items()}
        for name, value in values.items():
            if not isinstance(value, _VALUE_TYPES) and (value is not None or key == "arguments"):
                raise ValueError(f"`{name}` is {value!r:.80}, not a number or an array")
        return values

    calls = tuple(
        Call(
            named(call, "arguments"),
            None if call["expected"] is None else named(call, "expected"),
            typed(int | None, call["reset_after_cycles"], "reset_after_cycles"),
            _gap_cycles(call.get("gap_cycles")),
        )
        for call in typed(Sequence[Mapping[str, Any]], header["calls"], "calls")
    )
    timing = Timing(**typed(Mapping[str, Any], header["timing"], "timing"))
    names = {key: typed(str, header[key], key) for key in ("name", "bench", "top", "rtl")}
    seed = checked_seed(header["seed"])
    random_state = typed(bool, header["random_state"], "random_state")
    return Case(calls=calls, timing=timing, seed=seed, random_state=random_state, **names)
