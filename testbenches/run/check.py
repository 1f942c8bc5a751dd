"""The public `Bench`: a definition that can run its own regression."""

import logging
import sys
import traceback
from dataclasses import replace
from typing import Any

from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.bench.loader import benches_in
from bittrue.testbenches.run.regression import (
    DIAGNOSED_FAILURES,
    Settings,
    regression_cases,
    run_cases,
)
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors.case import checked_seed
from bittrue.vectors.timing import as_timing

_log = logging.getLogger(__name__)


class Bench(BenchDefinition):
    """What `bittrue sim`, `fuzz` and `export` work on. See docs/benches.md.

    `model(**arguments)` returns a dict of expected outputs. For a device that keeps state between
    calls, `model` is a class: each power-up gets a new instance, which is called in the same way.
    Without a `model`, the project's own C++ is the model, and its signature gives the strategy.
    `strategy` draws a dict of arguments. `cases` are directed: each is a dict of arguments, or a
    list of them to be called in turn. A function that returns them is called only if they are run.
    A relative `export` is relative to the calling file.
    `timings` replaces `ideal` and `random` for the directed cases that it names.
    `verify` judges what no model can give exactly, such as cycles.
    `plan` and `waivers` say what is to be covered; see docs/coverage.md.
    """

    def check(self, *, seed: int = 0, examples: int = 40, **how: Any) -> None:
        """Run the regression, and raise AssertionError unless it passes.

        `timing`, `bus_models` and `simulator` are as for `simulate`. What was not compared is
        logged as a warning, which pytest shows in its summary.
        """
        __tracebackhide__ = True
        stated = how.pop("timing", None)
        timing = as_timing(stated) if stated else None
        settings = Settings(checked_seed(seed), examples, timing, Backend(**how))
        # The commands that it prints may be pasted in another folder.
        settings = replace(settings, out=settings.out.absolute())
        if self.origin.imports is None:
            benches_in(self.module)  # As `sim` does, so that both give it the same corpus.
            if self._is_checked_by_its_file():
                self.origin = replace(self.origin, command_name=None)
        self.prepare()
        report = run_cases(self, regression_cases(self, settings), settings)
        for remark in report.remarks:
            _log.warning("%s: %s", self.name, remark)
        failures = [f"{c.name}: {c.failure.describe()}" for c in report.cases if c.failure]
        if not report.passed:
            summary = report.problem or f"{len(failures)} of {len(report.cases)} cases failed"
            raise AssertionError(
                "\n\n".join([f"{self.name}: {summary}", *failures[:DIAGNOSED_FAILURES]])
            )

    def _is_checked_by_its_file(self) -> bool:
        """A command that loaded such a file would run the check, and fail, before it replayed."""
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))  # noqa: SLF001
        return any(frame.f_locals is self.module for frame in frames)
