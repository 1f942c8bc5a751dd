"""A limit on wall-clock time that also ends a step which is under way."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator

# A step that ends by itself so soon after the limit is not interrupted.
_GRACE_SECONDS = 1.0


class TimeIsUp(KeyboardInterrupt):
    """Everything that cleans up after Ctrl-C does so after this too."""


class TimeLimit:
    def __init__(self, seconds: float | None) -> None:
        self._seconds, self._began = seconds or math.inf, math.inf
        self._is_enforced = False

    def start(self) -> None:
        if self._began == math.inf:
            self._began = time.perf_counter()
            self._set_alarm()

    def has_used(self, share: float) -> bool:
        return time.perf_counter() - self._began > share * self._seconds

    @contextlib.contextmanager
    def enforced(self) -> Iterator[None]:
        """Raise TimeIsUp inside. Only the main thread can be interrupted."""
        if self._seconds == math.inf or threading.current_thread() is not threading.main_thread():
            yield
            return
        usual, self._is_enforced = signal.signal(signal.SIGALRM, _interrupt), True
        try:
            self._set_alarm()
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, usual)
            self._is_enforced = False

    def _set_alarm(self) -> None:
        if self._is_enforced and self._began != math.inf:
            left = self._began + self._seconds + _GRACE_SECONDS - time.perf_counter()
            signal.setitimer(signal.ITIMER_REAL, min(max(left, 0.001), 1e8))


def _interrupt(*_: object) -> None:
    raise TimeIsUp
