"""A bench: an export, its golden model, and the calls to try."""

import dataclasses
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from hypothesis.strategies import SearchStrategy
from numpy.typing import NDArray

from bittrue._templating import render
from bittrue._user_code import describe_error
from bittrue.errors import InputError
from bittrue.testbenches.bench import family
from bittrue.testbenches.bench.directed import Cases, DirectedCases
from bittrue.testbenches.bench.imports import Imports
from bittrue.testbenches.bench.testplan import Point, checked_plan, checked_waivers
from bittrue.testbenches.calls.model import Model, Predictor, has_state
from bittrue.testbenches.calls.plan import as_arguments
from bittrue.testbenches.calls.results import Result
from bittrue.testbenches.cpp.faults import CppFaultError
from bittrue.testbenches.cpp.model import CppModel
from bittrue.testbenches.cpp.reference import CppReference
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.gather import Paths, paths_of
from bittrue.testbenches.readers.reader import read_export
from bittrue.vectors.case import Call, Case, Values
from bittrue.vectors.timing import IDEAL, Timing

#: The name of the directed case that holds the calls of a C test bench.
TEST_BENCH = "test-bench"

#: From the arguments, the expected outputs and the actual ones: more words, and an RGB picture.
Explain = Callable[[Values, Values, Values], tuple[str, NDArray[np.uint8] | None]]
#: From the arguments, the result and the timing: what is wrong with a call, or None.
Verify = Callable[[Values, Result, Timing], str | None]


@dataclass(frozen=True)
class Origin:
    """Where a bench was found."""

    #: What names it on the command line. None if no file holds it, as in a notebook.
    command_name: str | None
    corpus: Path
    #: The benches that share that corpus, itself included.
    siblings: Sequence["BenchDefinition"]
    imports: Imports | None = None


class BenchDefinition:
    """All that the harness needs to know of a bench. `bittrue.Bench` documents the parameters."""

    def __init__(
        self,
        export: Paths,
        model: Model | None = None,
        strategy: SearchStrategy[Values] | None = None,
        cases: Cases | Callable[[], Cases] = (),
        *,
        name: str | None = None,
        explain: Explain | None = None,
        timings: Mapping[str, Sequence[Timing | str]] | None = None,
        verify: Verify | None = None,
        plan: Sequence[Point] = (),
        waivers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        paths = paths_of(export)
        if not isinstance(name, str | None):
            raise InputError(f"a bench's name must be text, not {name!r}")
        if model is not None and not callable(model):
            raise InputError("a bench's model must be a function or a class")
        if verify is not None and not callable(verify):
            raise InputError("a bench's verify must be a function")
        if strategy is not None and not isinstance(strategy, SearchStrategy):
            raise InputError(
                "a bench's strategy must be a Hypothesis strategy. "
                "A function under @st.composite becomes one when it is called."
            )
        caller = sys._getframe(1).f_globals.get("__file__")  # noqa: SLF001
        home = Path(caller).absolute().parent if caller else Path.cwd()
        paths = [home / path for path in paths]
        #: A path, or a list of them.
        self.export: Any = paths if isinstance(export, list | tuple) else paths[0]
        self.model = CppModel() if model is None else model
        self._is_automatic = isinstance(self.model, CppModel) and strategy is None
        if not self._is_automatic:
            self.strategy = strategy
        self.name = name or (Path(caller).stem if caller else paths[0].stem)
        self.directed = DirectedCases(cases, timings or {}, self.name, self._test_bench_cases)
        self.explain, self.verify = explain, verify
        self.plan, self.waivers = checked_plan(plan), checked_waivers(waivers or {})
        self._stated_options = Options.of(options)
        self.origin = Origin(None, home / "corpus", (self,))
        self.module = family.running_module(caller)
        family.enrol(self.module, self)

    def as_source(self) -> str:
        """Return a bench file with the same export, options and C++, but with no Python model."""
        stated, usual = dataclasses.asdict(self._stated_options), dataclasses.asdict(Options())
        paths = [os.path.abspath(path) for path in paths_of(self.export)]  # noqa: PTH100
        return render(
            "testbenches.bench/stated.py.j2",
            export=paths if paths[1:] else paths[0],
            cpp=self.model if isinstance(self.model, CppModel) else None,
            name=self.name,
            has_verify=self.verify is not None,
            options={name: value for name, value in stated.items() if value != usual[name]},
        )

    def prepare(self) -> None:
        """Call before a run. The export is read anew, since it may have been made again."""
        for name in ("design", "cpp", "options", *["strategy"] * self._is_automatic):
            vars(self).pop(name, None)
        self.directed.forget_found()
        self.activate()

    def activate(self) -> None:
        """Let its model and strategy import their own helpers, and not another bench's."""
        if self.origin.imports:
            self.origin.imports.activate()

    @cached_property
    def cpp(self) -> CppReference | None:
        """Set if the model is C++."""
        if not isinstance(self.model, CppModel):
            return None
        return CppReference(self.export, self.model, self._stated_options)

    @cached_property
    def design(self) -> Export:
        """What was read from the path `export`."""
        return self.cpp.design if self.cpp else read_export(self.export, self._stated_options)

    @cached_property
    def options(self) -> Options:
        if not self.cpp:
            return self._stated_options
        return replace(
            self._stated_options.for_unknown_work(self.design.estimate), verbatim_streams=True
        )

    @cached_property
    def strategy(self) -> SearchStrategy[Values] | None:
        """Unless one was given, it comes from the signature of the C++."""
        return self.cpp.strategy if self.cpp else None

    @property
    def has_state(self) -> bool:
        return self.cpp.has_state if self.cpp else has_state(self.model)

    def _test_bench_cases(self) -> dict[str, list[Values]]:
        recording = self.cpp.recording if self.cpp and self._is_automatic else None
        calls = [call.arguments for call in recording.calls] if recording else []
        return {TEST_BENCH: calls} if calls else {}

    def make_case(
        self, name: str, calls: Sequence[Call], timing: Timing, seed: int, is_drawn: bool = False
    ) -> Case:
        """Return a case whose expected outputs come from the model.

        C++ leaves out the drawn calls that it cannot take. If it fails otherwise, the case has no
        expected outputs, and `completed` raises the fault.
        """
        self.activate()
        for call in calls:
            if not isinstance(call.arguments, Mapping):
                kind = type(call.arguments).__name__
                raise InputError(f"{self.name}: a call is a dict of arguments, not a {kind}")
        if self.cpp:
            return self._cpp_case(self.cpp, self.case_of(name, calls, timing, seed), is_drawn)
        design, filled = self.design, []
        predictor = Predictor(self.model, design, self.name)
        for call in calls:
            arguments = as_arguments(design, call.arguments)
            expected = predictor.expected(call.arguments)
            filled.append(replace(call, arguments=arguments, expected=expected))
        return self.case_of(name, filled, timing, seed)

    def _cpp_case(self, cpp: CppReference, case: Case, is_drawn: bool) -> Case:
        try:
            calls = cpp.legal(case.calls) if is_drawn else cpp.filled(case.calls)
        except CppFaultError as fault:
            made = case.calls[: fault.call_index + 1]
            calls = [
                replace(call, arguments=as_arguments(self.design, call.arguments)) for call in made
            ]
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        if cpp.was_polled:
            case, calls = replace(case, timing=IDEAL), [replace(c, gap_cycles=None) for c in calls]
        return replace(case, calls=tuple(calls))

    def completed(self, case: Case) -> Case:
        """Return a case with the outputs that the C++ has yet to give, or raise CppFaultError."""
        if not self.cpp or all(call.expected is not None for call in case.calls):
            return case
        return replace(case, calls=tuple(self.cpp.filled(case.calls)))

    def case_of(self, name: str, calls: Sequence[Call], timing: Timing, seed: int) -> Case:
        """Return a case of calls whose expected outputs are known."""
        identity = {"bench": self.name, "top": self.design.top, "rtl": self.design.rtl_hash}
        return Case(name, tuple(calls), timing, seed, True, **identity)

    def objection(self, arguments: Values, result: Result, timing: Timing) -> str | None:
        """Return what `verify` finds wrong with a call."""
        if self.verify is None:
            return None
        self.activate()
        try:
            found = self.verify(arguments, result, timing)
        except (Exception, SystemExit) as error:
            raise InputError(f"verify failed: {describe_error(error)}") from error
        # True or False could mean either, and the wrong guess would be a false pass.
        if found is not None and not (isinstance(found, str) and found):
            raise InputError(f"verify must return None or say what is wrong, not {found!r}")
        return found
