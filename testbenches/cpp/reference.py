"""All that a bench asks of its C++: expected outputs, the test bench's calls, and a strategy."""

import collections
import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from bittrue.errors import InputError
from bittrue.testbenches.calls.plan import as_arguments
from bittrue.testbenches.cpp.discards import Discards
from bittrue.testbenches.cpp.faults import UNDEFINED, UNINITIALISED, CppFaultError
from bittrue.testbenches.cpp.learning import learn
from bittrue.testbenches.cpp.model import CppModel
from bittrue.testbenches.cpp.predictor import Prediction, Predictor, step_limit_for
from bittrue.testbenches.cpp.programs import Programs
from bittrue.testbenches.cpp.routes import routes_of
from bittrue.testbenches.cpp.slots import Frame, entries_of
from bittrue.testbenches.cpp.test_bench import Ending, PendingCall, TestBench
from bittrue.testbenches.cpp.twins import Twins
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.gather import Paths, gather
from bittrue.testbenches.readers.reader import read_files
from bittrue.testbenches.readers.vitis.project import read_project
from bittrue.testbenches.toolchain.children import Pool
from bittrue.vectors.case import Call, Values

_log = logging.getLogger(__name__)

#: The test bench's calls are kept, to be made again, up to these limits.
MAX_KEPT_CALLS, MAX_KEPT_BYTES = 5_000, 256 << 20
_REMEMBERED_SEQUENCES = 4
_LEAST_WINDOW_BEATS = 1024
_EDIT_SECONDS = 60

#: Makes a call on the RTL. It returns the outputs, if any came, and whether more calls may follow.
Answer = Callable[[Call], tuple[Values | None, bool]]


@dataclass(frozen=True)
class TestBenchRun:
    #: The first calls, with what the C++ gave. After a fault the last has no expected outputs.
    calls: tuple[Call, ...]
    predictions: tuple[Prediction, ...]
    #: How many it made in all.
    count: int
    fault: CppFaultError | None
    ending: Ending


class CppReference:
    """Its methods may be called from any thread."""

    def __init__(self, export: Paths, stated: CppModel, options: Options) -> None:
        self._files, self._options = gather(export), options
        self.programs = Programs(stated.applied_to(read_project(self._files)))
        self.discards = Discards()
        self.was_polled = False
        self._undefined: dict[str, None] = {}
        self._unused_test_bench = ""
        self._drawn_step_limit: int | None = None
        self._lock = threading.RLock()
        # By the identity of the arguments, which each entry keeps alive.
        self._remembered: collections.deque[tuple[list[Values], list[Call] | CppFaultError]]
        self._remembered = collections.deque(maxlen=_REMEMBERED_SEQUENCES)

    @functools.cached_property
    def design(self) -> Export:
        return read_files(self._files, self._options, self.programs.function)

    @property
    def has_state(self) -> bool:
        return self.programs.symbols.has_state

    @functools.cached_property
    def predictor(self) -> Predictor:
        function, twins, export = self.programs.function, Twins(self.programs), self.design
        routes = routes_of(function, twins.slots, export)
        is_sampled = export.sampling is not None and bool(export.clocks) and self.has_state
        if is_sampled and not any(route.is_passed for route in routes):
            raise InputError(
                f"{export.top} has no inputs and no handshake, and its static variables may run on "
                "during reset, so no clock can be matched with a call of the C++"
            )
        return Predictor(twins, routes, is_sampled, function.place)

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """Compile the C++ while the block builds the RTL."""
        _ = self.predictor
        with Pool(2) as pool:
            pool.submit(lambda: self.programs.models)
            pool.submit(lambda: self.programs.test_bench)
            yield

    # ---- Expected outputs ----

    def filled(self, calls: Sequence[Call]) -> list[Call]:
        """Return calls from one power-up with their expected outputs, or raise CppFaultError."""
        given = [call.arguments for call in calls]
        with self._lock:
            known = (result for key, result in self._remembered if _is_same(key, given))
            if (result := next(known, None)) is None:
                try:
                    result = self._run(given, is_drawn=False)
                except CppFaultError as fault:
                    result = fault
                self._remembered.append((given, result))
        if isinstance(result, CppFaultError):
            raise result
        return [_timed(new, call) for new, call in zip(result, calls, strict=True)]

    def legal(self, calls: Sequence[Call]) -> list[Call]:
        """As `filled`, for drawn calls: those that the C++ cannot take are left out.

        A call with an uninitialised result ends the list, and has no expected outputs.
        """
        calls = list(calls)
        with self._lock:
            while True:
                try:
                    done = self._run([call.arguments for call in calls], is_drawn=True)
                except CppFaultError as fault:
                    if fault.kind == UNINITIALISED:
                        kept = calls[: fault.call_index + 1]
                        return [
                            replace(c, arguments=as_arguments(self.design, c.arguments))
                            for c in kept
                        ]
                    self.discards.add(fault)
                    del calls[fault.call_index]
                    continue
                self.discards.legal += len(done)
                return [_timed(new, call) for new, call in zip(done, calls, strict=True)]

    def _run(self, given: Sequence[Values], is_drawn: bool) -> list[Call]:
        predictor, made = self.predictor, []
        predictor.twins.power_up()
        for index, arguments in enumerate(given):
            frame = predictor.frame_of(self.design.by_name(arguments))
            try:
                made.append(predictor.call_of(self._predict(frame, is_drawn)))
            except CppFaultError as fault:
                fault.call_index = index
                raise
        return made

    def _predict(self, frame: Frame, is_drawn: bool) -> Prediction:
        limit = (is_drawn and self._drawn_step_limit) or self._step_limit(frame)
        prediction = self.predictor.predict(frame, limit, is_drawn)
        self.was_polled |= prediction.was_polled
        if prediction.undefined:
            if is_drawn:
                raise CppFaultError(UNDEFINED, f"has undefined behaviour at {prediction.undefined}")
            self._undefined[prediction.undefined] = None
        return prediction

    def _step_limit(self, frame: Frame) -> int:
        latency = self.design.estimate and self.design.estimate.latency_cycles
        return step_limit_for(frame, latency[1] if latency else 0, self._options.max_cycles)

    # ---- The test bench ----

    @functools.cached_property
    def recording(self) -> TestBenchRun | None:
        """The test bench's first calls, for which it got the results of the C++."""
        if not self.programs.project.test_bench:
            return None
        try:
            _ = self.programs.test_bench
        except InputError as error:
            _ = self.programs.models  # The top's own errors still count.
            self._unused_test_bench = str(error).partition("\n")[0].rstrip(":")
            return None
        return self.run_test_bench(None)

    def run_test_bench(self, answer: Answer | None, keeps_all: bool = False) -> TestBenchRun:
        """With no `answer` it gets the results of the C++, and is stopped once enough are kept."""
        predictor, predictions = self.predictor, []
        calls: list[Call] = []
        count = kept_bytes = most_beats = 0
        fault, may_go_on = None, True
        with self._lock, TestBench(self.programs, predictor.routes) as test_bench:
            predictor.twins.power_up()
            for pending in test_bench.calls():
                is_kept = keeps_all or (len(calls) < MAX_KEPT_CALLS and kept_bytes < MAX_KEPT_BYTES)
                if not may_go_on or not (is_kept or answer):
                    break
                frame = self._passed(
                    pending, max(4 * most_beats, _LEAST_WINDOW_BEATS) if count else 0
                )
                count += 1
                _log.debug("%s: call %s of the test bench", self.design.top, f"{count:,}")
                try:
                    prediction = self._predict(frame, is_drawn=False)
                except CppFaultError as error:
                    fault, error.call_index = error, count - 1
                    calls += [Call(predictor.arguments_of(frame))] * is_kept
                    break
                call, outputs = predictor.call_of(prediction), prediction.outputs
                most_beats = max([most_beats, *map(entries_of, prediction.frame.values())])
                if is_kept:
                    calls.append(call)
                    predictions.append(prediction)
                    kept_bytes += 2 * sum(
                        n.nbytes
                        for f in (prediction.frame, outputs)
                        for each in f.values()
                        for n in each.values()
                    )
                if answer:
                    actual, may_go_on = answer(call)
                    if actual is None:
                        break
                    outputs = predictor.outputs_of(actual)
                pending.answer(prediction.frame, outputs)
            self._remembered.append(
                (
                    [call.arguments for call in calls],
                    fault if fault and len(calls) == count else calls,
                )
            )
        return TestBenchRun(tuple(calls), tuple(predictions), count, fault, test_bench.ending)

    def _passed(self, pending: PendingCall, window_beats: int) -> Frame:
        """A test bench may fill a stream once for many calls. Each then gets only its start."""
        if window_beats:
            frame = pending.read(window_beats)
            streams = (
                r.slot.name for r in self.predictor.routes if r.slot.is_stream and r.is_passed
            )
            is_cut = any(entries_of(frame[name]) == window_beats for name in streams)
            if not is_cut or self.predictor.has_enough(frame, self._step_limit(frame)):
                return frame
        return pending.read()

    # ---- Drawing ----

    @functools.cached_property
    def strategy(self) -> st.SearchStrategy[Values]:
        predictor = self.predictor
        recorded = self.recording.predictions if self.recording else ()
        _log.info("Learning which calls %s takes", self.design.top)
        with self._lock:
            draws, self._drawn_step_limit = learn(predictor, recorded, self._step_limit({}))

        @st.composite
        def calls(draw: st.DrawFn) -> Values:
            return predictor.arguments_of(
                draws.frame(lambda low, high: draw(st.integers(low, high)))
            )

        return calls()

    # ---- What reports say ----

    @property
    def notes(self) -> list[str]:
        notes = [
            f"the C++ has undefined behaviour at {place}. "
            "The RTL may differ there without being to blame"
            for place in list(self._undefined)[:3]
        ]
        notes += [
            f"{unit.source.path.name} has large tables, so it was not checked for undefined "
            "arithmetic"
            for unit in self.programs.large_units
        ]
        if self._unused_test_bench:
            notes.append(
                f"the test bench's calls were not used: {self._unused_test_bench}. `bittrue cosim` "
                "says more"
            )
        if self.was_polled:
            notes.append(
                "the C++ asks whether a stream is empty or full, so stalls may change its results. "
                "It was run with no stalls and no overlap"
            )
        return notes + self.discards.notes

    def hints(self) -> list[str]:
        """Return what may explain a mismatch, other than a fault of the RTL."""
        hints, export, symbols = [], self.design, self.programs.symbols
        if symbols.mathematics:
            hints.append(
                f"The C++ calls {', '.join(symbols.mathematics)}, whose last bits differ between "
                "this machine's library and the vendor's. For a floating-point output, state a "
                "tolerance. For fixed point, set XILINX_HLS to use the vendor's own functions."
            )
        if (
            symbols.has_state
            and export.runs_freely
            and not export.waits_for_input
            and not self.predictor.is_sampled
        ):
            hints.append(
                "The C++ has static variables, and the RTL runs again and again by itself, so one "
                "call of the C++ is no one pass of the RTL. If it takes a sample each clock, state "
                "sample_latency."
            )
        verilog = self._files.home.glob("syn/verilog/*.v") if self._files.home else ()
        made = max((path.stat().st_mtime for path in verilog), default=None)
        edited = [
            path
            for path in self.programs.files
            if made and path.stat().st_mtime > made + _EDIT_SECONDS
        ]
        if edited:
            hints.append(
                f"{edited[0]} is newer than the export. If it was changed, run C synthesis again."
            )
        return hints


def _is_same(one: Sequence[Values], other: Sequence[Values]) -> bool:
    return len(one) == len(other) and all(a is b for a, b in zip(one, other, strict=True))


def _timed(new: Call, old: Call) -> Call:
    return replace(old, arguments=new.arguments, expected=new.expected)
