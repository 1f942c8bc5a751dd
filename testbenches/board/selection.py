"""Chooses the calls of a bench that a board can make."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.board.calls import plan_of
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.run.regression import case_seed, corpus, draw_calls
from bittrue.vectors.case import Call, Case, Values
from bittrue.vectors.stream import Stream, data_of
from bittrue.vectors.timing import RANDOM

_log = logging.getLogger(__name__)


def select_cases(bench: BenchDefinition, seed: int, examples: int, max_bytes: int) -> list[Case]:
    """Return the directed cases, the corpus and some drawn calls, as far as a board can run."""
    sequences: list[tuple[str, Sequence[Values]]] = [*bench.directed.sequences.items()]
    sequences += [(case.name, [call.arguments for call in case.calls]) for case in corpus(bench)]
    if drawn := draw_calls(bench, examples, seed):
        sequences.append(("drawn", drawn))

    def case_of(name: str, calls: Sequence[Values], is_drawn: bool) -> Case:
        made = [Call(values) for values in calls]
        return bench.completed(bench.make_case(name, made, RANDOM, case_seed(seed, name), is_drawn))

    kept = []
    for name, calls in sequences:
        case = case_of(name, calls, is_drawn=calls is drawn)
        if bench.cpp:
            case = _through_dma(bench, case)
            calls = [call.arguments for call in case.calls]
        sizes = [plan_of(bench, call).size_bytes for call in case.calls]
        if case.has_side_channels:
            _log.warning("%s is left out: an AXI DMA cannot drive or check a `Stream`", name)
        elif max(sizes, default=0) > max_bytes:
            _log.warning(
                "%s is left out: a call has %s bytes (--max-bytes)", name, f"{max(sizes):,}"
            )
        elif case.calls or not bench.cpp:
            kept.append((case, calls))
    if not bench.has_state:
        return [case for case, _ in kept]
    # A board is not powered up anew between cases, so the model must see them all as one.
    whole = case_of("all", [values for _, calls in kept for values in calls], is_drawn=True)
    return [_through_dma(bench, whole) if bench.cpp else whole]


def _through_dma(bench: BenchDefinition, case: Case) -> Case:
    """C++ gives every side channel. Keep the calls whose streams are just what a DMA moves."""
    export, calls, reason = bench.design, [], None
    for call in case.calls:
        expected = call.expected or {}
        problems = [
            f"drive `{n}`" for n, each in call.arguments.items() if isinstance(each, Stream)
        ]
        problems += [
            f"receive `{name}`: {problem}"
            for name, each in expected.items()
            if isinstance(each, Stream) and (problem := _unlike_a_packet(export, name, each))
        ]
        if not problems:
            calls.append(replace(call, expected={n: data_of(each) for n, each in expected.items()}))
            continue
        reason = reason or problems[0]
        if bench.has_state:  # The later results depend on this call.
            break
    if reason:
        _log.warning(
            "%s: %d of %d calls are left out, since an AXI DMA cannot %s",
            case.name, len(case.calls) - len(calls), len(case.calls), reason,
        )  # fmt: skip
    return replace(case, calls=tuple(calls))


def _unlike_a_packet(export: Export, name: str, stream: Stream) -> str | None:
    way = export.carriers(name)[0].way_out
    assert way is not None
    port = export.interfaces[way.where]
    is_final = np.arange(len(stream)) == len(stream) - 1
    if "TLAST" in port.pins and (stream.last is None or np.any(stream.last != is_final)):
        return "the C++ must set TLAST on the final beat, and on no other"
    whole = (1 << port.data.bytes) - 1
    if "TKEEP" in port.pins and (stream.keep is None or np.any(stream.keep != whole)):
        return "the C++ must set every bit of TKEEP"
    return None
