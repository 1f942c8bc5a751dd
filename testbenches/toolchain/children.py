"""Child processes and threads that end with whoever started them, however that ends."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

# Nothing runs in a process after SIGKILL, so a shell waits for its end of a pipe to close. SIGTERM
# comes first, on which a compiler removes its temporary files.
_GUARD = 'trap "" TERM; read _; kill -TERM 0; sleep 0.1; [ -z "$1" ] || rm -rf "$1"; kill -KILL 0'
_GRACE_SECONDS = 1
_thread = threading.local()


class Child:
    """A program in a process group of its own, which holds all that it starts in turn.

    Ctrl-C reaches only the parent, which then cleans up. If the parent is killed, a guard ends the
    group and removes the folder `scratch`.
    """

    def __init__(
        self, command: Sequence[str | Path], scratch: Path | None = None, **options: Any
    ) -> None:
        self._pools: tuple[Pool, ...] = getattr(_thread, "pools", ())
        self._lock = threading.Lock()
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "bittrue-guard", scratch or ""], process_group=0, cwd="/",
            env={"PATH": f"{os.defpath}{os.pathsep}{os.environ.get('PATH', '')}"},
            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        )  # fmt: skip
        try:
            self.process = subprocess.Popen(
                command, process_group=self._guard.pid, stdin=subprocess.DEVNULL, **options
            )
        except BaseException:
            self._end_group()
            raise
        for pool in self._pools:
            pool.children.add(self)
        if any(pool.is_stopped for pool in self._pools):
            self.close()
            raise CancelledError

    def stop(self) -> None:
        """Make the group end. Any thread may call this."""
        self._signal(signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_GRACE_SECONDS)
        self._signal(signal.SIGKILL)

    def close(self) -> None:
        try:
            if self.process.poll() is None:
                self.stop()
        finally:
            self._end_group()
        self.process.wait()
        for pool in self._pools:
            pool.children.discard(self)

    def _signal(self, number: int) -> None:
        # The group's number cannot go to another until the guard has been waited for.
        with self._lock, contextlib.suppress(ProcessLookupError):
            if self._guard.returncode is None:
                os.killpg(self._guard.pid, number)

    def _end_group(self) -> None:
        self._signal(signal.SIGKILL)
        with self._lock, self._guard:
            pass


class Pool(ThreadPoolExecutor):
    """Threads that wait for children. An error or Ctrl-C in the `with` block ends those at once."""

    def __init__(self, threads: int | None = None) -> None:
        self.children: set[Child] = set()
        self.is_stopped = False
        pools = (*getattr(_thread, "pools", ()), self)
        super().__init__(threads, initializer=setattr, initargs=(_thread, "pools", pools))

    def __exit__(self, kind: object, *rest: object) -> Literal[False]:
        if kind is None:
            try:
                self.shutdown()
            except BaseException:
                self.stop()
                raise
        else:
            self.stop()
        return False

    def stop(self) -> None:
        self.is_stopped = True
        self.shutdown(wait=False, cancel_futures=True)
        for child in self.children.copy():
            child.stop()
        self.shutdown()
