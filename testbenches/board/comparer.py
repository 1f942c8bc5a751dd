"""`bittrue compare`: a board's outputs through the same diff as a simulation's."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bittrue.errors import InputError
from bittrue.testbenches.bench import Bench
from bittrue.testbenches.board.calls import plan_of
from bittrue.testbenches.compare import compare
from bittrue.testbenches.report import BenchReport, CaseReport, Failure
from bittrue.testbenches.runner import explained, file_stem
from bittrue.vectors import files
from bittrue.vectors.case import Case
from bittrue.vectors.manifest import HostCall, Manifest
from bittrue.vectors.outputs import read_outputs


def compare_outputs(
    bench: Bench, folder: Path, manifest: Manifest, outputs: Path, out: Path
) -> BenchReport:
    if bench._export.top != manifest.top:
        raise InputError(
            f"{folder} is for {manifest.top}, but {bench.name} is for {bench._export.top}"
        )
    names = [item.output for call in manifest.calls for item in call.items if item.output]
    receipts = [call.receipt for call in manifest.calls]
    saved = read_outputs(outputs, names + receipts)
    if not saved.keys() & receipts:
        raise InputError(f"{outputs} holds none of the outputs of {folder}")
    if any(
        saved.get(name) and not saved[name].startswith(manifest.identity.encode())
        for name in receipts
    ):
        raise InputError(f"{outputs} comes from another export than {folder}; run the board again")
    by_case = itertools.groupby(manifest.calls, lambda call: call.case)
    reports = [
        _case(bench, files.load(folder / path), list(calls), saved, out) for path, calls in by_case
    ]
    return BenchReport(bench.name, tuple(reports))


def _case(
    bench: Bench, case: Case, calls: Sequence[HostCall], saved: Mapping[str, bytes], out: Path
) -> CaseReport:
    compared, made, failure = 0, 0, None
    for host_call in calls:
        if failure := _incomplete(host_call, saved):
            break
        call = case.calls[host_call.index]
        outputs = plan_of(bench, call).outputs
        actual = {
            item.name: outputs[item.name].decode(np.frombuffer(saved[item.output], np.uint8))
            for item in host_call.items
            if item.output and item.expected
        }
        expected = {name: data for name, data in (call.expected or {}).items() if data is not None}
        comparison = compare({name: outputs[name] for name in actual}, actual, expected)
        compared, made = compared + comparison.compared, made + 1
        if comparison.mismatches:
            failure = Failure("mismatch", host_call.index, "\n".join(comparison.mismatches))
            stem = out / file_stem(bench.name, host_call.name, "board")
            failure = explained(bench, call, actual, failure, stem)
            break
    return CaseReport(case.name, "board", case.seed, made, compared, 0, 0.0, {}, (), failure)


def _incomplete(call: HostCall, saved: Mapping[str, bytes]) -> Failure | None:
    if not saved.get(call.receipt):
        return Failure("hang", call.index, "nothing was saved: the runner stopped at or before it")
    if overran := saved[call.receipt].decode(errors="replace").partition(" ")[2]:
        return Failure("out_of_bounds", call.index, f"bytes outside `{overran}` were written")
    for item in (item for item in call.items if item.output):
        if str(item.output) not in saved:
            raise InputError(f"the outputs lack {item.output}")
        if (size := len(saved[str(item.output)])) != item.size_bytes:
            message = f"`{item.name}`: {size} bytes were written, not {item.size_bytes}"
            return Failure("mismatch", call.index, message)
    return None
