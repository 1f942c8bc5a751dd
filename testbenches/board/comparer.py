"""`bittrue compare`: a board's outputs through the same diff as a simulation's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bittrue._reading import to_text
from bittrue.errors import InputError
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.board.calls import excused_spans, is_checked, plan_of
from bittrue.testbenches.calls.compare import compare
from bittrue.testbenches.calls.plan import as_call
from bittrue.testbenches.design.elements import Bytes
from bittrue.testbenches.ports.transfers import Output
from bittrue.testbenches.run.regression import bench_report
from bittrue.testbenches.run.report import BenchReport, CaseReport, Failure
from bittrue.testbenches.run.runner import explained, file_stem
from bittrue.vectors import files
from bittrue.vectors.case import Call, Case
from bittrue.vectors.manifest import HostCall, Manifest
from bittrue.vectors.outputs import read_outputs


def compare_outputs(
    bench: BenchDefinition, folder: Path, manifest: Manifest, outputs: Path, out: Path
) -> BenchReport:
    if bench.design.top != manifest.top:
        raise InputError(
            f"{folder} is for {manifest.top}, but {bench.name} is for {bench.design.top}"
        )
    names = [item.output for call in manifest.calls for item in call.items if item.output]
    receipts = [call.receipt for call in manifest.calls]
    saved = read_outputs(outputs, names + receipts)
    if not saved.keys() & receipts:
        raise InputError(f"{outputs} holds none of the outputs of {folder}")
    for name in filter(saved.get, receipts):
        identity, space, _ = to_text(saved[name]).partition(" ")
        # What follows the space would tell of an overrun.
        if not space and manifest.identity.startswith(identity):
            raise InputError(f"{outputs}: the receipt {name} is cut short")
        if identity != manifest.identity:
            raise InputError(
                f"{outputs} comes from another export than {folder}; run the board again"
            )
    by_case: dict[str, list[HostCall]] = {call.case: [] for call in manifest.calls}
    by_case |= {path: [] for path in manifest.files if path.endswith(files.SUFFIX)}
    for call in manifest.calls:
        by_case[call.case].append(call)
    reports = []
    for path, calls in by_case.items():
        case = files.load(folder / path)
        _check_all_listed(path, case, calls)
        if calls:
            reports.append(_case(bench, case, calls, saved, out))
    return bench_report(bench, reports)


def _check_all_listed(path: str, case: Case, calls: Sequence[HostCall]) -> None:
    """A runner makes only the manifest's calls, so one that is lost there could never fail."""
    listed, due = {call.index for call in calls}, set(range(len(case.calls)))
    if listed - due:
        raise InputError(f"the manifest is damaged: {path} has no such call")
    if lost := due - listed:
        raise InputError(
            f"the manifest is damaged: it lacks call {min(lost) + 1} of {path}. "
            "Export the set again, into another folder."
        )


def _case(
    bench: BenchDefinition,
    case: Case,
    calls: Sequence[HostCall],
    saved: Mapping[str, bytes],
    out: Path,
) -> CaseReport:
    compared, made, failure = 0, 0, None
    unchecked: set[str] = set()
    notes: dict[str, None] = {}
    for host_call in calls:
        if failure := _incomplete(host_call, saved):
            break
        given = as_call(bench.design, case.calls[host_call.index])
        plan = plan_of(bench, given)
        call, outputs = plan.call, plan.outputs
        actual = {
            name: outputs[name].decode(_own_bytes(outputs[name], call, saved[file]))
            for name, file in _due(host_call, call, outputs).items()
        }
        expected = {name: data for name, data in (call.expected or {}).items() if data is not None}
        comparison = compare({name: outputs[name] for name in actual}, actual, expected)
        compared, made = compared + comparison.compared, made + 1
        notes |= {note: None for note in comparison.notes if note not in bench.design.notes}
        unchecked.update(_not_compared(call, outputs))
        if comparison.mismatches:
            failure = Failure("mismatch", host_call.index, "\n".join(comparison.mismatches))
            stem = out / file_stem(bench.name, host_call.name, "board")
            actual |= {w.name: w.joined(actual, like) for w, like in plan.wholes.items()}
            failure = explained(bench, given, actual, failure, stem)
            break
    skipped = tuple(sorted(unchecked))
    report = CaseReport(case.name, "board", case.seed, made, compared, 0, 0.0, {}, skipped, failure)
    return replace(report, notes=tuple(notes))


def _own_bytes(output: Output, call: Call, saved: bytes) -> Bytes:
    """Return a saved output, with what it held before wherever another pointer's output lies."""
    content = np.frombuffer(saved, np.uint8).copy()
    if output.before is not None and content.size == output.before.size:
        for start, end in excused_spans(output, call):
            content[start:end] = output.before.ravel()[start:end]
    return content


def _not_compared(call: Call, outputs: Mapping[str, Output]) -> Iterator[str]:
    for name, output in outputs.items():
        # No DMA is started for a stream that should stay empty, so nothing watches it.
        is_unwatched = output.frame is not None and output.like is not None and not output.like.size
        if is_unwatched or not is_checked(output, call):
            yield name
        else:
            yield from output.ignored


def _due(host_call: HostCall, call: Call, outputs: Mapping[str, Output]) -> dict[str, str]:
    """Return the file of each output to compare. The case decides, since it has a checksum."""
    files = {item.name: item.output for item in host_call.items if item.output}
    due = [name for name, output in outputs.items() if is_checked(output, call)]
    if missing := [name for name in due if name not in files]:
        raise InputError(f"the manifest is damaged: {host_call.name} does not save `{missing[0]}`")
    return {name: files[name] for name in due}


def _incomplete(call: HostCall, saved: Mapping[str, bytes]) -> Failure | None:
    if not saved.get(call.receipt):
        return Failure("hang", call.index, "nothing was saved: the runner stopped at or before it")
    if overran := to_text(saved[call.receipt]).partition(" ")[2].strip():
        return Failure("out_of_bounds", call.index, f"bytes outside `{overran}` were written")
    for item in (item for item in call.items if item.output):
        if str(item.output) not in saved:
            raise InputError(f"the outputs lack {item.output}")
        if (size := len(saved[str(item.output)])) != item.size_bytes:
            message = f"`{item.name}`: {size} bytes were written, not {item.size_bytes}"
            return Failure("mismatch", call.index, message)
    return None
