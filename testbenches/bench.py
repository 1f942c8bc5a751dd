"""A bench: an export, its golden model, and the calls to try."""

import copy
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from hypothesis.strategies import SearchStrategy
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.testbenches.coverage.plan import Point, checked_plan, checked_waivers
from bittrue.testbenches.exports.model import Export
from bittrue.testbenches.exports.reader import read_export
from bittrue.testbenches.options import Options
from bittrue.testbenches.plan import as_arguments
from bittrue.testbenches.results import Result
from bittrue.vectors.case import Call, Case, Values
from bittrue.vectors.timing import IDEAL, RANDOM, Timing, as_timing

Model = Callable[..., Any]
#: From the arguments, the expected outputs and the actual ones: more words, and an RGB picture.
Explain = Callable[[Values, Values, Values], tuple[str, NDArray[np.uint8] | None]]
#: From the arguments, the result and the timing: what is wrong with a call, or None.
Verify = Callable[[Values, Result, Timing], str | None]
Directed = Values | Sequence[Values]
_Cases = Mapping[str, Directed] | Sequence[Directed]


class Bench:
    """What `bittrue sim`, `fuzz` and `export` work on. See docs/exports.md.

    `model(**arguments)` returns a dict of expected outputs. For a device that keeps state between
    calls, `model` is a class: each power-up gets a new instance, which is called in the same way.
    `strategy` draws a dict of arguments. `cases` are directed: each is a dict of arguments, or a
    list of them to be called in turn. A function that returns them is called only if they are run.
    A relative `export` is relative to the calling file.
    `timings` replaces `ideal` and `random` for the directed cases that it names.
    `verify` judges what no model can give exactly, such as cycles.
    `plan` and `waivers` say what is to be covered; see docs/coverage.md.
    """

    def __init__(
        self,
        export: str | os.PathLike[str],
        model: Model,
        strategy: SearchStrategy[Values] | None = None,
        cases: _Cases | Callable[[], _Cases] = (),
        *,
        name: str | None = None,
        explain: Explain | None = None,
        timings: Mapping[str, Sequence[Timing | str]] | None = None,
        verify: Verify | None = None,
        plan: Sequence[Point] = (),
        waivers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(export, str | os.PathLike):
            raise InputError(f"an export is given by its path, not by a {type(export).__name__}")
        if not isinstance(name, str | None):
            raise InputError(f"a bench's name must be text, not {name!r}")
        if not callable(model):
            raise InputError("a bench's model must be a function or a class")
        if verify is not None and not callable(verify):
            raise InputError("a bench's verify must be a function")
        if strategy is not None and not isinstance(strategy, SearchStrategy):
            raise InputError(
                "a bench's strategy must be a Hypothesis strategy. "
                "A function under @st.composite becomes one when it is called."
            )
        caller = sys._getframe(1).f_globals.get("__file__")
        home = Path(caller).absolute().parent if caller else Path.cwd()
        self.export = home / Path(export).expanduser()
        self.model, self.strategy = model, strategy
        self.name = name or (Path(caller).stem if caller else self.export.stem)
        self._cases = cases if callable(cases) else _named_sequences(cases)
        self._stated_timings = _checked_timings(timings or {})
        self._explain, self._verify = explain, verify
        self._plan, self._waivers = checked_plan(plan), checked_waivers(waivers or {})
        self._options = Options.of(options)
        self._corpus = home / "corpus"
        #: How the command line names it, and the benches that share its corpus.
        self._command_name = str(caller or self.name)
        self._siblings: Sequence[Bench] = (self,)

    def check(self, *, seed: int = 0, examples: int = 40, **how: Any) -> None:
        """Run the regression, and raise AssertionError unless it passes.

        `timing`, `bus_models` and `simulator` are as for `simulate`.
        """
        from bittrue.testbenches.regression import check

        __tracebackhide__ = True
        check(self, seed, examples, **how)

    @cached_property
    def _directed(self) -> dict[str, Sequence[Values]]:
        if not callable(self._cases):
            return self._cases
        try:
            return _named_sequences(self._cases())
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.name}: its cases failed: {describe_error(error)}") from error

    @cached_property
    def _timings(self) -> dict[str, list[Timing]]:
        """Those of each directed case."""
        if unknown := [name for name in self._stated_timings if name not in self._directed]:
            raise InputError(f"{self.name}: timings: there is no directed case {unknown[0]!r}")
        return {name: [IDEAL, RANDOM] for name in self._directed} | self._stated_timings

    @cached_property
    def _export(self) -> Export:
        return read_export(self.export, self._options)

    @property
    def _rtl(self) -> str:
        """A hash of the export's sources."""
        return Path(self._export.folder).name

    @property
    def _has_state(self) -> bool:
        return inspect.isclass(self.model)

    def _case(self, name: str, calls: Sequence[Call], timing: Timing, seed: int) -> Case:
        """Return a case whose expected outputs come from the model."""
        model = self._guarded(self.model) if self._has_state else self.model
        filled = []
        for call in calls:
            if not isinstance(call.arguments, Mapping):
                kind = type(call.arguments).__name__
                raise InputError(f"{self.name}: a call is a dict of arguments, not a {kind}")
            arguments = as_arguments(self._export, call.arguments)
            # A model that fills an output array in place must not fill the device's.
            outputs = self._guarded(model, **copy.deepcopy(dict(call.arguments)))
            filled.append(Call(arguments, self._expected(outputs), call.reset_after_cycles))
        identity = {"bench": self.name, "top": self._export.top, "rtl": self._rtl}
        return Case(name, tuple(filled), timing, seed, True, **identity)

    def _expected(self, outputs: Any) -> Values:
        if not isinstance(outputs, Mapping):
            raise InputError(
                f"{self.name}: the model must return a dict of outputs by argument name, "
                f"not a {type(outputs).__name__}"
            )
        try:
            given = {name: value for name, value in outputs.items() if value is not None}
            skipped = {
                self._export.argument(name).name: None for name in outputs if name not in given
            }
            # A model with state may go on changing the arrays that it returned.
            return copy.deepcopy(as_arguments(self._export, given)) | skipped
        except InputError as error:
            raise InputError(f"{self.name}: in what the model returned: {error}") from None

    def _objection(self, arguments: Values, result: Result, timing: Timing) -> str | None:
        """Return what `verify` finds wrong with a call."""
        if (verify := self._verify) is None:
            return None
        try:
            found = verify(arguments, result, timing)
        except (Exception, SystemExit) as error:
            raise InputError(f"verify failed: {describe_error(error)}") from error
        # True or False could mean either, and the wrong guess would be a false pass.
        if found is not None and not (isinstance(found, str) and found):
            raise InputError(f"verify must return None or say what is wrong, not {found!r}")
        return found

    def _guarded(self, function: Model, /, **arguments: Any) -> Any:
        try:
            return function(**arguments)
        except (Exception, SystemExit) as error:
            with np.printoptions(threshold=32, linewidth=1000):
                given = "".join(
                    f"\n  {name} = {value!r}"[:400] for name, value in arguments.items()
                )
            message = f"{self.name}: the model failed: {describe_error(error)}{given}"
            raise InputError(message) from error


def _named_sequences(cases: Any) -> dict[str, Sequence[Values]]:
    named = (
        cases.items()
        if isinstance(cases, Mapping)
        else enumerate(cases, 1)
        if isinstance(cases, Iterable)
        else [(1, cases)]
    )
    sequences: dict[str, Sequence[Values]] = {}
    for key, case in named:
        calls = case if isinstance(case, list | tuple) else [case]
        if not all(isinstance(call, Mapping) for call in calls):
            raise InputError(
                f"cases: {key!r} is not a dict of arguments or a list of them. "
                "A single call is written cases=[{...}]"
            )
        sequences[key if isinstance(key, str) else f"case-{key}"] = calls
    return sequences


def _checked_timings(stated: Any) -> dict[str, list[Timing]]:
    timings = {}
    if not isinstance(stated, Mapping):
        raise InputError(f"timings must be a dict by case name, not {stated!r}")
    for name, listed in stated.items():
        if not isinstance(listed, list | tuple) or not listed:
            raise InputError(f"timings: {name!r} needs a list of timings, not {listed!r}")
        timings[name] = [as_timing(timing) for timing in listed]
        if len({timing.name for timing in timings[name]}) < len(listed):
            raise InputError(f"timings: those of {name!r} need a different name each")
    return timings


def describe_error(error: BaseException) -> str:
    """Return an exception from a user's code in one line, with the place that raised it."""
    ours = (str(Path(__file__).parent.parent), "<")
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        f for f in frames if not f.filename.startswith(ours) and "site-packages" not in f.filename
    ]
    where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{kind}{error}{where}"
