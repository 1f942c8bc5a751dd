"""The requests since a power-up, kept so that another simulator can be given the same."""

import os
import tempfile
from collections.abc import Iterator

from bittrue.errors import ToolError
from bittrue.testbenches.sim import messages

_MOST_HELD_BYTES = 32 << 20


class History:
    """It holds copies, since the caller may go on to change its arrays."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MOST_HELD_BYTES)  # noqa: SIM115
        self._sizes: list[int] = []

    def add(self, request: messages.CallRequest) -> None:
        try:
            self._file.seek(0, os.SEEK_END)
            self._sizes.append(self._file.write(messages.to_bytes(request)))
        except OSError as error:
            raise ToolError(
                f"cannot keep the calls in a temporary file: {error.strerror}. Set TMPDIR to a "
                "writable folder with free space."
            ) from None

    def __iter__(self) -> Iterator[messages.CallRequest]:
        self._file.seek(0)
        for size in self._sizes:
            yield messages.from_bytes(self._file.read(size))

    def close(self) -> None:
        self._file.close()
