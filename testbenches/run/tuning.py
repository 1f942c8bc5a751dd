"""Gives a long run a profile-guided build, which is trained and timed on the run's own cases."""

import functools
import logging
import statistics
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from bittrue.errors import ToolError
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.toolchain import builds, guidance
from bittrue.vectors.case import Case

_log = logging.getLogger(__name__)

# No build is repaid sooner, so until then the cache is not asked.
_SHORT_RUN_SECONDS = 60
# The latest cases that fit in this time are run again, seven times over.
_SAMPLE_SECONDS, _MOST_CASES = 5, 100
_ROUNDS = 3
_LEAST_GAIN = 1.1

#: Runs cases that have passed on another build of the device, and returns the simulation's seconds.
Rerun = Callable[[Path, Sequence[Case]], float]


class Tuner:
    def __init__(self, export: Export) -> None:
        self._export, self._seconds, self._is_done = export, 0.0, False
        self._latest = deque[tuple[Case, float]](maxlen=_MOST_CASES)

    def add(self, case: Case, seconds: float) -> None:
        self._seconds += seconds
        if self._seconds < _SHORT_RUN_SECONDS or seconds > _SAMPLE_SECONDS or self._is_done:
            return
        self._latest.append((case, seconds))
        while sum(each for _, each in self._latest) > _SAMPLE_SECONDS:
            self._latest.popleft()

    @property
    def is_due(self) -> bool:
        return bool(self._latest) and self._seconds >= (self._due_seconds or float("inf"))

    @functools.cached_property
    def _due_seconds(self) -> float | None:
        return guidance.worthwhile_seconds(self._export)

    def tune(self, rerun: Rerun) -> None:
        """Whatever goes wrong here, the run goes on with the build that it has."""
        cases, self._is_done = [case for case, _ in self._latest], True
        self._latest.clear()
        top, plain = self._export.top, builds.DeviceBuild(self._export).library()

        def is_faster(guided: Path) -> bool:
            gain = statistics.median(
                rerun(plain, cases) / rerun(guided, cases) for _ in range(_ROUNDS)
            )
            _log.info("The profile-guided build of %s is %.2f times as fast", top, gain)
            return gain >= _LEAST_GAIN

        _log.info("This run is long, so a profile-guided build of %s is tried", top)
        try:
            guidance.try_guided_build(self._export, lambda each: rerun(each, cases), is_faster)
        except ToolError as error:
            _log.debug("there is no profile-guided build: %s", error)
