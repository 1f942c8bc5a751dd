"""A compiled program in a child process, and the messages to and from it (runtime/wire.cpp)."""

import contextlib
import os
import selectors
import socket
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from bittrue.errors import ToolError
from bittrue.testbenches.toolchain.children import Child

Message = list[bytes]

# HLS code keeps whole images on the stack, so that gets 1 GiB. A program that prints in an endless
# loop is stopped once a file has 2 GiB.
_WITH_LIMITS = (
    'ulimit -s 1048576 2>/dev/null || ulimit -s "$(ulimit -Hs)"; '
    'ulimit -c 0; ulimit -f 4194304 2>/dev/null; exec "$@"'
)
_SANITIZER_OPTIONS = (
    "detect_leaks=0:detect_odr_violation=0:alloc_dealloc_mismatch=0:new_delete_type_mismatch=0:"
    "detect_stack_use_after_return=0:allocator_may_return_null=1:symbolize=0:"
    "verify_asan_link_order=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:max_malloc_fill_size=1073741824"
)
# A test bench's own mistakes in calls of the C library are not looked for.
UNCHECKED = (
    ":replace_intrin=0:replace_str=0:intercept_strlen=0:intercept_strchr=0:intercept_strndup=0"
    ":check_printf=0:halt_on_error=0:malloc_fill_byte=0"
)


def packed(*words: int) -> bytes:
    return struct.pack(f"={len(words)}Q", *words)


def unpacked(content: bytes) -> tuple[int, ...]:
    return struct.unpack(f"={len(content) // 8}Q", content)


class Program:
    def __init__(
        self,
        command: Sequence[str | Path],
        folder: Path,
        output: IO[bytes] | None,
        errors: IO[bytes],
        sanitizer_options: str = "",
    ) -> None:
        ours, theirs = socket.socketpair()
        self.path, self._socket = Path(command[0]), ours
        environment = os.environ | {
            "BITTRUE_SOCKET": str(theirs.fileno()),
            "ASAN_OPTIONS": _SANITIZER_OPTIONS + sanitizer_options,
            "UBSAN_OPTIONS": "symbolize=0",
        }
        try:
            with theirs:
                self._child = Child(
                    ["/bin/sh", "-c", _WITH_LIMITS, "bittrue", *command], cwd=folder,
                    env=environment, stdout=output or subprocess.DEVNULL, stderr=errors,
                    pass_fds=[theirs.fileno()],
                )  # fmt: skip
        except OSError as error:
            raise ToolError(f"cannot start the compiled C++: {error}") from None
        self.process = self._child.process

    def send(self, *parts: bytes) -> None:
        # If the program has ended, what it said last is still to be read.
        with contextlib.suppress(ConnectionError):
            self._socket.sendall(b"".join([packed(len(parts), *map(len, parts)), *parts]))

    def has_message(self, seconds: float) -> bool:
        with selectors.PollSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            return bool(selector.select(seconds))

    def receive(self) -> Message | None:
        """Return None once the program has ended."""
        try:
            sizes = unpacked(self._read(8 * unpacked(self._read(8))[0]))
            return [self._read(size) for size in sizes]
        except (EOFError, ConnectionError):
            return None

    def close(self) -> None:
        self._child.close()
        self._socket.close()

    def _read(self, size: int) -> bytes:
        content = b""
        while len(content) < size:
            if not (more := self._socket.recv(size - len(content), socket.MSG_WAITALL)):
                raise EOFError
            content += more
        return content
