"""The socket between a `Device` and its simulator, and the memory that the two share.

The parent writes a request's large arrays into a file that exists only in memory. The device works
on them where they lie, and the answer names those that it leaves there.
"""

import collections
import contextlib
import io
import mmap
import os
import socket
import struct
import weakref
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bittrue.testbenches.calls.workspace import LARGE_BYTES, Workspace, page_aligned
from bittrue.testbenches.sim import messages, wire

# After the sizes of a message: which shared file it uses, how much of that, and whether it is new.
_SHARING = struct.Struct("<QII")
_JOINED_BYTES = 1 << 18
# With two files, a loop can hold one call's result while it makes the next call.
_FILES = 2
# Each result that lies in a shared file holds a descriptor. Further ones are copied out.
_MOST_LENT = 32


class _Incoming(io.RawIOBase):
    """Reads a socket, and keeps the descriptors that come with the bytes."""

    def __init__(self, connection: socket.socket) -> None:
        self._receive = connection.recvmsg_into
        self.descriptors: collections.deque[int] = collections.deque()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size, attached, _, _ = self._receive([buffer], 64)
        for _, _, numbers in attached:
            self.descriptors.extend(memoryview(numbers).cast("i"))
        return size


class _Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
        self._connection, self._incoming = connection, _Incoming(connection)
        self._reader = io.BufferedReader(self._incoming)

    def _send(self, parts: list[Any], size_bytes: int) -> None:
        # Joining costs a copy, and sending apart may cost a wake-up for each part.
        for part in parts if size_bytes > _JOINED_BYTES else [b"".join(parts)]:
            self._connection.sendall(part)


class _SharedFile:
    """The parent's side. It maps the file only to read results."""

    #: Every mapping that some result still refers to.
    _lent: ClassVar[weakref.WeakSet[mmap.mmap]] = weakref.WeakSet()
    _forks = 0

    def __init__(self, size_bytes: int) -> None:
        self.descriptor, self.size_bytes = os.memfd_create("bittrue"), size_bytes
        self.close = weakref.finalize(self, os.close, self.descriptor)
        os.ftruncate(self.descriptor, size_bytes)
        self._mapping: weakref.ref[mmap.mmap] | None = None
        self._forks_when_lent = 0

    @classmethod
    def count_fork(cls) -> None:
        cls._forks += 1

    @property
    def is_free(self) -> bool:
        """A process that was forked while it was lent may hold its results for good."""
        if self._mapping is None:
            return True
        return self._mapping() is None and self._forks_when_lent == self._forks

    def write(self, offset: int, array: NDArray[Any]) -> None:
        content = wire.raw(array)
        while content:
            written = os.pwrite(self.descriptor, content, offset)
            content, offset = content[written:], offset + written

    def array_at(self, offset: int, shape: list[int], dtype: np.dtype[Any]) -> NDArray[Any]:
        if (mapping := self._mapping() if self._mapping else None) is None:
            mapping = mmap.mmap(self.descriptor, self.size_bytes, access=mmap.ACCESS_COPY)
            if len(self._lent) >= _MOST_LENT:
                return np.ndarray(shape, dtype, mapping, offset).copy()
            self._lent.add(mapping)
            self._mapping, self._forks_when_lent = weakref.ref(mapping), self._forks
        return np.ndarray(shape, dtype, mapping, offset)


os.register_at_fork(before=_SharedFile.count_fork)


class ParentChannel(_Channel):
    def __init__(self, connection: socket.socket) -> None:
        super().__init__(connection)
        self._files: list[_SharedFile | None] = [None] * _FILES
        self._slot = self._used_bytes = 0
        self._large: list[tuple[int, NDArray[Any]]] = []

    def send(self, message: object) -> None:
        self._used_bytes, is_new = 0, False
        try:
            parts, size_bytes = messages.parts_of(message, self)
            is_new = bool(self._large) and self._share()
        except OSError:  # A limit on the size of files holds for these too.
            self._used_bytes, self._files = 0, [None] * _FILES
            parts, size_bytes = messages.parts_of(message)
        finally:
            self._large.clear()
        sharing = _SHARING.pack(self._used_bytes, self._slot, is_new)
        if is_new and (file := self._files[self._slot]):
            socket.send_fds(self._connection, [sharing[:1]], [file.descriptor])
            sharing = sharing[1:]
        self._send([sharing, *parts], size_bytes)

    def receive(self) -> Any:
        """Return the next message. Raises EOFError once the other side has gone."""
        return messages.read(self._reader, self)

    def close(self) -> None:
        self._files = [None] * _FILES
        self._reader.close()
        self._connection.close()

    def offset_of(self, array: NDArray[Any]) -> int | None:
        if array.nbytes < LARGE_BYTES:
            return None
        self._large.append((self._used_bytes, array))
        self._used_bytes += page_aligned(array.nbytes)
        return self._large[-1][0]

    def array_at(self, offset: int, shape: list[int], dtype: np.dtype[Any]) -> NDArray[Any]:
        file = self._files[self._slot]
        assert file is not None
        return file.array_at(offset, shape, dtype)

    def _share(self) -> bool:
        """Write the large arrays into a file, and return whether that is a new one."""
        # The rest is for the buffers of outputs. What is never touched costs nothing.
        size_bytes = 2 * self._used_bytes
        free = [n for n, file in enumerate(self._files) if file is None or file.is_free]
        self._slot = free[0] if free else (self._slot + 1) % _FILES
        file = self._files[self._slot]
        if is_new := not (free and file and file.size_bytes >= size_bytes):
            file = self._files[self._slot] = _SharedFile(size_bytes)
        assert file is not None
        for offset, array in self._large:
            file.write(offset, array)
        return is_new


class SimulatorChannel(_Channel):
    def __init__(self, connection: socket.socket) -> None:
        super().__init__(connection)
        self._mappings: dict[int, mmap.mmap] = {}
        #: The shared memory of the last request, if it had any.
        self.workspace: Workspace | None = None

    def send(self, message: object) -> None:
        self._send(*messages.parts_of(message, self.workspace))

    def receive(self) -> Any:
        """Return the next message. Raises EOFError once the other side has gone."""
        used_bytes, slot, is_new = _SHARING.unpack(messages.exactly(self._reader, _SHARING.size))
        if is_new:
            with contextlib.closing(io.FileIO(self._incoming.descriptors.popleft(), "r+")) as file:
                self._mappings[slot] = mmap.mmap(file.fileno(), 0)
        self.workspace = Workspace(self._mappings[slot], used_bytes) if used_bytes else None
        return messages.read(self._reader, self.workspace)
