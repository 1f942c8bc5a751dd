"""The activations that are layers of their own. Once quantised, each is a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.networks.network import Curve

_Array = NDArray[Any]

#: What each gate becomes when its own input is multiplied by it.
GATED = {"sigmoid": "swish", "clip": "hardswish"}


def _sigmoid(x: _Array) -> _Array:
    # Far below zero the power overflows, and the result is then rightly 0.
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


# Each takes x, and gain × x + offset once that is clipped.
_FUNCTIONS: dict[str, Callable[[_Array, _Array], _Array]] = {
    "sigmoid": lambda x, inner: _sigmoid(inner),
    "swish": lambda x, inner: x * _sigmoid(inner),
    "tanh": lambda x, inner: np.tanh(inner),
    "clip": lambda x, inner: inner,
    "hardswish": lambda x, inner: x * inner,
}
OPS = tuple(_FUNCTIONS)


def evaluate(op: str, curve: Curve, x: _Array) -> _Array:
    """Return the activation of the floats `x`, in their own type."""
    inner = x if curve == Curve() else np.clip(curve.gain * x + curve.offset, curve.low, curve.high)
    return _FUNCTIONS[op](x, inner)
