"""Memory that the parent process shares, in which a call's large buffers lie."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.testbenches.design.elements import Bytes

#: A smaller array is quicker to copy than to share.
LARGE_BYTES = 1 << 18


def page_aligned(size_bytes: int) -> int:
    return size_bytes + -size_bytes % mmap.PAGESIZE


class Workspace:
    """It starts with one request's own copies of its arrays, which the device may overwrite."""

    def __init__(self, memory: mmap.mmap, used_bytes: int) -> None:
        self._memory, self._used_bytes = np.frombuffer(memory, np.uint8), used_bytes

    def array_at(self, offset: int, shape: list[int], dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.ndarray(shape, dtype, self._memory, offset)

    def offset_of(self, array: NDArray[Any]) -> int | None:
        """None unless the array lies here in one piece."""
        offset = array.ctypes.data - self._memory.ctypes.data
        return offset if array.flags.c_contiguous and 0 <= offset < self._memory.size else None

    def empty(self, size_bytes: int) -> Bytes:
        """Return new bytes, which lie here if there is room."""
        start = self._used_bytes
        if start + size_bytes > self._memory.size:
            return np.empty(size_bytes, np.uint8)
        self._used_bytes += page_aligned(size_bytes)
        return self._memory[start : start + size_bytes]
