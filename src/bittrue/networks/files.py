"""The network file: a zip that `numpy.load` opens. docs/networks.md describes the format.

The header mirrors the dataclasses, and leaves out fields that have their defaults. A new field or
operation therefore needs no new version: files without it stay the same, and an older bittrue
refuses by name what it does not know, where ignoring it would compute another network.
"""

import dataclasses
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue._files import write_atomically
from bittrue.errors import InputError
from bittrue.golden import ternary
from bittrue.golden._low_bit import Levels, Scores, Thresholds
from bittrue.golden._shapes import Requant, Window
from bittrue.networks.checks import check
from bittrue.networks.network import Curve, Input, Layer, Network
from bittrue.vectors.container import Container

SUFFIX = ".npz"

_CONTAINER = Container("network", version=1, max_bytes=1 << 30)
# The fields that hold another dataclass, or a tuple of them.
_NESTED = {"input": Input, "layers": Layer, "window": Window, "requant": Requant, "curve": Curve,
    "thresholds": Thresholds, "levels": Levels, "scores": Scores}  # fmt: skip
# Arrays whose type the dataclasses leave open have one in the file, so that its bytes repeat.
_STORED_AS = {"multiplier": "<u2", "negative_multiplier": "<u2", "shift": "u1"}


def to_bytes(network: Network) -> bytes:
    """Return the file's content, which depends on nothing but the quantised `network`."""
    check(network)
    arrays: list[NDArray[Any]] = []
    return _CONTAINER.to_bytes(_encode("", network, arrays), arrays)


def save(network: Network, path: str | os.PathLike[str]) -> None:
    write_atomically(Path(path), to_bytes(network))


def load(path: str | os.PathLike[str]) -> Network:
    """Read a network file. What it returns has passed `check`; anything else raises InputError."""
    return _CONTAINER.load(path, _parse)


def is_ternary(weights: NDArray[np.int8]) -> bool:
    return bool(weights.min() >= -1 and weights.max() <= 1)


def _encode(key: str, value: Any, arrays: list[NDArray[Any]]) -> Any:
    if dataclasses.is_dataclass(value):
        fields = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {
            field.name: _encode(field.name, item, arrays)
            for field, item in fields
            if isinstance(item, np.ndarray) or item != field.default
        }
    if key == "weights" and is_ternary(value):
        arrays.append(ternary.pack(value))
        return {"array": len(arrays) - 1, "ternary": value.shape}
    if isinstance(value, np.ndarray) or key in _STORED_AS:
        arrays.append(np.ascontiguousarray(value, _STORED_AS.get(key)))
        return {"array": len(arrays) - 1}
    if isinstance(value, tuple | list):
        return [_encode(key, item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _parse(header: dict[str, Any], arrays: list[NDArray[Any]]) -> Network:
    # Each array is taken once, so that a small file cannot unpack into a huge network.
    unread = dict(enumerate(arrays))

    def build(kind: type[Any], fields: dict[str, Any]) -> Any:
        _refuse_unknown(fields, {field.name for field in dataclasses.fields(kind)})
        return kind(**{key: decode(key, value) for key, value in fields.items()})

    def decode(key: str, value: Any) -> Any:
        if isinstance(value, bool):
            raise TypeError(f"its {key} is {value}")
        if isinstance(value, list):
            return tuple(decode(key, item) for item in value)
        if key in _NESTED:
            return build(_NESTED[key], value)
        if not isinstance(value, dict):
            return _scalar(key, value)
        _refuse_unknown(value, {"array", "ternary"})
        array = unread.pop(value["array"])
        if shape := value.get("ternary"):
            return ternary.unpack(array, math.prod(map(int, shape))).reshape(shape)
        # Narrow constants would wrap in their users' arithmetic.
        return array.astype(np.int64, casting="safe") if key in _STORED_AS else array

    network: Network = build(Network, header)
    check(network)
    return network


def _scalar(key: str, value: Any) -> Any:
    if key in _STORED_AS or (key == "bits" and not isinstance(value, int)):
        raise TypeError(f"its {key} is {value!r}")
    return value


def _refuse_unknown(fields: dict[str, Any], known: set[str]) -> None:
    if unknown := sorted(fields.keys() - known):
        raise InputError(f"it has the unknown field {unknown[0]!r}. Install a newer bittrue.")
