"""The arithmetic of QONNX's quantisers, in float32 and step by step as their definition has it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._low_bit import BIPOLAR, Levels
from bittrue.networks.importer.model_file import QONNX_INPUT_COUNTS, Node, quoted

_Array = NDArray[Any]

OPS = tuple(QONNX_INPUT_COUNTS)
ATTRIBUTES = "signed narrow rounding_mode out_dtype out_scale out_bias data_layout"
_MAX_BITS = 32
_ROUNDINGS: dict[str, Callable[[_Array], _Array]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "DOWN": np.trunc,
    "UP": lambda x: np.copysign(np.ceil(np.abs(x)), x),
    "HALF_UP": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "HALF_DOWN": lambda x: np.sign(x) * np.ceil(np.abs(x) - 0.5),
}


@dataclass(frozen=True, eq=False)
class Quantiser:
    """It turns a real value into a code, which stands for (code − zero) × scale + bias."""

    #: It takes float32, and never falls.
    encode: Callable[[_Array], _Array]
    #: None if it does not clip.
    levels: Levels | None
    scale: _Array
    zero: _Array | float = 0.0
    bias: float = 0.0

    def decode(self, codes: _Array) -> _Array:
        return (codes - self.zero) * self.scale + self.bias


def check(node: Node) -> None:
    if len(node.inputs) not in QONNX_INPUT_COUNTS[node.op] or not all(node.inputs):
        raise node.refused(f"it must have {QONNX_INPUT_COUNTS[node.op][-1]} inputs")
    for name, value in node.attributes.items():
        kind = str if name in ("rounding_mode", "out_dtype", "data_layout") else int | float
        if name not in ATTRIBUTES.split() or not isinstance(value, kind):
            raise node.refused(f"{quoted(name)}={quoted(value)} is not supported")


def evaluate(node: Node, x: _Array, parameters: Sequence[_Array]) -> tuple[_Array, _Array]:
    """Return a node's result for a whole tensor, and its codes less their zero point."""
    if node.op == "MultiThreshold":
        rows, shape = threshold_rows(node, parameters[0]), [1] * x.ndim
        shape[channel_axis(node, x.ndim)] = len(rows)
        parameters = [rows.reshape(*shape, -1)]
    made = quantiser(node, parameters)
    codes = made.encode(x.astype(np.float32))
    return np.asarray(made.decode(codes), np.float32), codes - made.zero


def threshold_rows(node: Node, values: _Array) -> _Array:
    if values.ndim != 2 or not values.size:
        raise node.refused(f"its thresholds of {list(values.shape)} must have a row by channel")
    return values


def channel_axis(node: Node, rank: int) -> int:
    """Of a MultiThreshold. Without a layout, QONNX takes three axes to have the channels last."""
    layout = node.attributes.get("data_layout") or ("NWC" if rank == 3 else "NC")
    if not 0 < (axis := layout.find("C")) < rank:
        raise node.refused(f"data_layout={quoted(layout)} does not fit {rank} axes")
    return axis


def quantiser(node: Node, parameters: Sequence[_Array]) -> Quantiser:
    """`parameters` are the node's inputs after the first. They broadcast against that one.

    A MultiThreshold's have one more axis at the end, which runs over its thresholds.
    """
    values = [np.asarray(each, np.float32) for each in parameters]
    if node.op == "MultiThreshold":
        return _multi_threshold(node, values[0])
    scale = values[0]
    if not all(each.size and np.isfinite(each).all() for each in values) or (scale <= 0).any():
        raise node.refused("its scale must be positive, and its other constants finite")
    if node.op == "BipolarQuant":
        return Quantiser(_sign, BIPOLAR, scale)
    if node.op == "Trunc":
        return _trunc(node, *values)
    zero, bits, rounded = values[1], _bits(node, values[2]), _rounding(node, "ROUND")
    if bits == 1 and node.attributes.get("signed", 1):
        return Quantiser(lambda x: _sign(x / scale + zero), BIPOLAR, scale, zero)
    levels = _levels(node, bits, narrow=1)
    return Quantiser(lambda x: rounded(_clip(x / scale + zero, levels)), levels, scale, zero)


def _multi_threshold(node: Node, thresholds: _Array) -> Quantiser:
    def encode(x: _Array) -> _Array:
        return sum((x >= t).astype(np.float32) for t in np.moveaxis(thresholds, -1, 0)) + 0 * x

    scale, bias = node.attributes.get("out_scale", 1.0), node.attributes.get("out_bias", 0.0)
    return Quantiser(encode, Levels(0, thresholds.shape[-1]), np.array(scale, "f4"), bias=bias)


def _trunc(node: Node, scale: _Array, zero: _Array, in_bits: _Array, *rest: _Array) -> Quantiser:
    """The first version has five inputs. The second has a scale for its output too, and clips."""
    bits, rounded = _bits(node, rest[-1]), _rounding(node, "FLOOR")
    if len(rest) == 1:
        dropped = 2.0 ** (_bits(node, in_bits) - bits)
        return Quantiser(lambda x: rounded(np.rint(x / scale + zero) / dropped), None, scale, zero)
    if (rest[0] <= 0).any():
        raise node.refused("its output's scale must be positive")
    levels, divisor = _levels(node, bits, narrow=0), 2 ** np.rint(np.log2(rest[0] / scale))

    def encode(x: _Array) -> _Array:
        return rounded(_clip(np.rint(x / scale + zero) / divisor, levels))

    return Quantiser(encode, levels, rest[0], zero / divisor)


def _sign(x: _Array) -> _Array:
    return np.where(x >= 0, np.float32(1), np.float32(-1))


def _clip(x: _Array, levels: Levels) -> _Array:
    return np.clip(x, np.float32(levels.low), np.float32(levels.high))


def _bits(node: Node, values: _Array) -> int:
    bits = float(values.flat[0])
    if np.ptp(values) or not bits.is_integer() or not 1 <= bits <= _MAX_BITS:
        raise node.refused(f"its bit width must be one whole number from 1 to {_MAX_BITS}")
    return int(bits)


def _levels(node: Node, bits: int, narrow: int) -> Levels:
    """`narrow` is the attribute's default. A narrow range lacks the value furthest from 0."""
    lacking = int(bool(node.attributes.get("narrow", narrow)))
    if node.attributes.get("signed", 1):
        return Levels(lacking - 2 ** (bits - 1), 2 ** (bits - 1) - 1)
    return Levels(0, 2**bits - 1 - lacking)


def _rounding(node: Node, default: str) -> Callable[[_Array], _Array]:
    mode = node.attributes.get("rounding_mode", default)
    if mode.upper() not in _ROUNDINGS:
        raise node.refused(f"rounding_mode={quoted(mode)} is not supported")
    return _ROUNDINGS[mode.upper()]
