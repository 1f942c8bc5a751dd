"""`Scaling` of `requant.x`, as it lies in memory."""

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._shapes import Requant

#: A record has this many bytes in a ROM, and is padded to a bus word for DMA.
PACKED_BYTES, WORD_BYTES = 9, 16
_FIELDS = np.dtype(
    [("bias", "<i4"), ("multiplier", "<u2"), ("negative_multiplier", "<u2"), ("shift", "u1")]
)


def encode(bias: NDArray[np.int32], requant: Requant, size: int = WORD_BYTES) -> NDArray[np.uint8]:
    """Return a row of `size` bytes for each output channel."""
    columns = (bias, requant.multiplier, requant.negative_multiplier, requant.shift)
    records = np.zeros(len(bias), _FIELDS)
    for name, column in zip(_FIELDS.names or (), columns, strict=True):
        records[name] = column
    rows = records.view(np.uint8).reshape(-1, PACKED_BYTES)
    return np.pad(rows, ((0, 0), (0, size - PACKED_BYTES)))


def decode(rows: NDArray[np.uint8], bits: int = 8) -> tuple[NDArray[np.int32], Requant]:
    records = np.ascontiguousarray(rows[:, :PACKED_BYTES]).view(_FIELDS).ravel()
    bias, multiplier, negative, shift = (records[name].astype(int) for name in _FIELDS.names or ())
    return bias.astype(np.int32), Requant(multiplier, negative, shift, bits)
