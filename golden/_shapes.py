"""The plain data that describes a layer: its window and its requantisation."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

MULTIPLIER_BITS = 16
MAX_SHIFT = 47


def ceil_div(a: Any, b: int) -> Any:
    return -(-a // b)


@dataclass(frozen=True)
class Window:
    """Each pair is (rows, columns). `padding` is (top, left, bottom, right), as in ONNX."""

    kernel: tuple[int, int] = (1, 1)
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)

    def output_size(self, height: int, width: int) -> tuple[int, int]:
        top, left, bottom, right = self.padding
        return (
            (top + height + bottom - self.kernel[0]) // self.stride[0] + 1,
            (left + width + right - self.kernel[1]) // self.stride[1] + 1,
        )


@dataclass(frozen=True, eq=False)
class Requant:
    """How a sum becomes an activation. Each array has one integer for each output channel.

    A sum of 0 or more is multiplied by `multiplier`, and a negative one by `negative_multiplier`.
    The product is divided by 2**shift, rounded to nearest with ties to even, and saturated to a
    signed integer of `bits`. So `negative_multiplier` is the activation: 0 for ReLU, a fraction of
    `multiplier` for LeakyReLU, and `multiplier` itself for none.
    """

    #: Both are unsigned, of MULTIPLIER_BITS.
    multiplier: NDArray[Any]
    negative_multiplier: NDArray[Any]
    #: 0 to MAX_SHIFT.
    shift: NDArray[Any]
    #: 8 or 16.
    bits: int = 8
