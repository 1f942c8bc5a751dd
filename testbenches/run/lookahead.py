"""Runs cases in threads, so that the next ones can be drawn while the simulator works."""

import contextlib
import queue
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait

from bittrue.testbenches.run.runner import Outcome, Runner
from bittrue.testbenches.toolchain.children import Pool
from bittrue.vectors.case import Case

# The thread needs the interpreter briefly after each message. Python's own 5 ms is a whole call.
_SWITCH_SECONDS = 0.0002
# A second simulator takes about as long to start as this many short cases take to run.
_ALONE_CASES = 100


class Lookahead:
    """Gives outcomes in the order of their cases, and none after the first that fails or raises."""

    def __init__(
        self, runner: Runner, make_runner: Callable[[], Runner] | None, stack: contextlib.ExitStack
    ) -> None:
        self._make_runner, self._stack = make_runner, stack
        self._pool = stack.enter_context(Pool(1))
        self._idle: queue.SimpleQueue[Runner] = queue.SimpleQueue()
        self._idle.put(runner)
        self._queue: deque[tuple[int, Future[Outcome | None]]] = deque()
        self._submitted = 0
        #: The numbers of the cases that have failed or raised.
        self._ends: list[int] = []

    def submit(self, label: int, case: Case) -> None:
        if self._submitted == _ALONE_CASES and self._make_runner:
            wait([future for _, future in self._queue])
            # The pool ends first, so no thread is left with a runner that has been closed.
            self._idle.put(self._stack.enter_context(self._make_runner()))
            self._pool = self._stack.enter_context(Pool(2))
        self._queue.append((label, self._pool.submit(self._run, self._submitted, case)))
        self._submitted += 1

    def outcomes(self, leaving: int = 0) -> Iterator[tuple[int, Outcome]]:
        """Wait for all but the newest `leaving` cases. So speed never decides what is seen."""
        while len(self._queue) > leaving:
            label, future = self._queue.popleft()
            if future.exception() or ((outcome := future.result()) and outcome.failure):
                self._forget_later_cases()
            if outcome := future.result():
                yield label, outcome

    def drop_waiting(self) -> None:
        """Forget the cases that have not begun."""
        while self._queue and self._queue[-1][1].cancel():
            self._queue.pop()

    def drop_unfinished(self) -> None:
        self.drop_waiting()
        while not all(future.done() for _, future in self._queue):
            self._queue.pop()

    def _forget_later_cases(self) -> None:
        self.drop_waiting()
        wait([future for _, future in self._queue])
        self._queue.clear()

    def _run(self, number: int, case: Case) -> Outcome | None:
        if any(end < number for end in self._ends):
            return None
        runner, has_passed = self._idle.get(), False
        try:
            outcome = runner.run(case)
            has_passed = outcome.failure is None
            return outcome
        finally:
            if not has_passed:
                self._ends.append(number)
            self._idle.put(runner)


@contextlib.contextmanager
def lookahead(
    runner: Runner, make_runner: Callable[[], Runner] | None = None
) -> Iterator[Lookahead]:
    """With `make_runner`, a long search gets a second simulator, so that one is always at work."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        with contextlib.ExitStack() as stack:
            yield Lookahead(runner, make_runner, stack)
    finally:
        sys.setswitchinterval(usual)
