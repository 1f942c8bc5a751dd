"""What is not simulation: tiny calls, many of them together, a warm start, and fuzzing.

`--against FOLDER` names the checkout of an older release, which the targets are ratios to.
`--export PATH` replaces the pipeline of tiny calls. Its inputs must be pins or ap_vld.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import targets

from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.reader import read_export

_CHECKOUT = Path(__file__).resolve().parents[1]
_ROUNDS = 7
_MANY_CALLS = 2000

# Each line of input asks for one round, and is answered with the seconds that a call took.
_CALLER = """
import json, sys, time, numpy, bittrue
export, calls, options = json.loads(sys.stdin.readline())
calls = [{k: numpy.array(v) if type(v) is list else v for k, v in c.items()} for c in calls]
with bittrue.simulate(export, **options) as dut:
    dut.call(**calls[0])
    for line in sys.stdin:
        is_together, began = line.startswith("many"), time.perf_counter()
        results = dut.call_many(calls) if is_together else [dut.call(**c) for c in calls[:150]]
        assert all(result.outputs for result in results)
        print((time.perf_counter() - began) / len(results), flush=True)
"""
# The model of a device that is not ours is unknown. So its answers are learnt, and then expected.
_LEARNER = """
import json, sys, bittrue
export, calls, options = json.loads(sys.stdin.readline())
with bittrue.simulate(export, **options) as dut:
    print(json.dumps([{k: int(v) for k, v in dut.call(**c).outputs.items()} for c in calls]))
"""
_BENCH = """
import bittrue
from hypothesis import strategies as st
calls, answers = {calls!r}, {answers!r}
known = {{tuple(call.values()): answer for call, answer in zip(calls, answers)}}
model = lambda **call: known[tuple(call.values())]
strategy = st.integers(0, len(calls) - 1).map(calls.__getitem__)
bench = bittrue.Bench({export!r}, model, strategy, **{options!r})
"""


@dataclass(frozen=True)
class Workload:
    export: Path
    calls: list[dict[str, object]]
    options: Mapping[str, object]

    def as_line(self, count: int = _MANY_CALLS) -> str:
        return json.dumps([str(self.export), self.calls[:count], self.options]) + "\n"


def gain() -> Workload:
    call = {"src": [0.5, 1.0, -2.0, 3.0], "dst": [0.0] * 4, "factor": 2.0, "n": 4}
    return Workload(_CHECKOUT / "examples" / "gain" / "solution1", [call] * 150, {})


def pipeline(export: Path | None) -> Workload:
    """Its calls are random raw words, which every release takes."""
    fixed = {} if export else {"bug": 0}
    export = export or _CHECKOUT / "tests" / "devices" / "pipeline"
    arguments, rng = read_export(export, Options()).arguments, random.Random(0)
    inputs = {each.name: each.way_in.bits for each in arguments if each.way_in}
    calls = [
        {name: rng.getrandbits(bits) for name, bits in inputs.items()} | fixed
        for _ in range(_MANY_CALLS)
    ]
    return Workload(export.resolve(), calls, {"stable": list(fixed)} if fixed else {})


class Releases:
    """This checkout and any older one, which take turns, since a shared machine's speed drifts."""

    def __init__(self, older: Path | None) -> None:
        folders = [_CHECKOUT, *([older.resolve()] if older else [])]
        self.environments = [os.environ | {"PYTHONPATH": str(each / "src")} for each in folders]

    def calls(self, work: Workload, together: bool = False) -> None:
        with ExitStack() as stack:
            ours, *older = (stack.enter_context(_caller(work, e)) for e in self.environments)
            askers = [lambda: ours("many" if together else "one")]
            askers += [lambda ask=ask: ask("one") for ask in older]
            rounds = [[ask() for ask in askers] for _ in range(_ROUNDS + 1)][1:]
        what = f"{'call_many' if together else 'dut.call'} on {work.export.name}"
        _report(what, rounds, "{:,.0f} µs a call", 1e6, least=50 if together else 3)

    def start(self, work: Workload) -> None:
        def seconds(environment: Mapping[str, str]) -> float:
            began = time.perf_counter()
            _python(["-c", _CALLER], environment, work.as_line(1))
            return time.perf_counter() - began

        rounds = [list(map(seconds, self.environments)) for _ in range(_ROUNDS + 1)][1:]
        _report(f"a warm start of {work.export.name}", rounds, "{:.2f} s", 1, least=2)

    def fuzz(self, what: str, bench: str, least: float) -> None:
        def seconds(environment: Mapping[str, str]) -> float:
            with tempfile.TemporaryDirectory() as scratch:
                report = Path(scratch) / "report.json"
                how = ["--examples", "1000", "--out", scratch, "--json", str(report)]
                _python(["-m", "bittrue", "fuzz", bench, *how], environment)
                return 1 / json.loads(report.read_text())["examples_per_second"]

        rounds = [list(map(seconds, self.environments)) for _ in range(3)]
        _report(f"fuzzing {what}", rounds, "{:.2f} ms an example", 1e3, least)

    def fuzz_with_learnt_model(self, work: Workload) -> None:
        answers = json.loads(_python(["-c", _LEARNER], self.environments[0], work.as_line(256)))
        facts = {"calls": work.calls[:256], "export": str(work.export), "options": work.options}
        with tempfile.TemporaryDirectory() as scratch:
            (bench := Path(scratch) / "learnt.py").write_text(
                _BENCH.format(answers=answers, **facts)
            )
            self.fuzz(work.export.name, str(bench), least=5)


def _python(arguments: list[str], environment: Mapping[str, str], given: str = "") -> str:
    command = [sys.executable, "-P", *arguments]
    return subprocess.check_output(command, env=environment, input=given, text=True)


@contextmanager
def _caller(work: Workload, environment: Mapping[str, str]) -> Iterator[Callable[[str], float]]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-P", "-c", _CALLER], env=environment, **pipes) as child:
        child.stdin.write(work.as_line())

        def ask(how: str) -> float:
            child.stdin.write(f"{how}\n")
            return float(child.stdout.readline())

        yield ask


def _report(what: str, rounds: list[list[float]], form: str, scale: float, least: float) -> None:
    """Each round has this checkout's seconds, and then any older release's."""
    ours, *older = (form.format(scale * statistics.median(t)) for t in zip(*rounds, strict=True))
    print(f"{what}: {ours}", flush=True)
    if older:
        ratio = statistics.median(theirs / own for own, theirs in rounds)
        targets.hold(f"{what}, over the older release ({older[0]})", ratio, "{:.1f} times", least)


def parts(older: Path | None = None, export: Path | None = None) -> dict[str, Callable[[], object]]:
    releases = Releases(older)
    return {
        "call": lambda: [releases.calls(work) for work in (gain(), pipeline(export))],
        "many": lambda: releases.calls(pipeline(export), together=True),
        "start": lambda: [releases.start(work) for work in (gain(), pipeline(export))],
        "fuzz-short": lambda: releases.fuzz_with_learnt_model(pipeline(export)),
        "fuzz-fast": lambda: releases.fuzz("fast", "fast", least=2),
    }


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--export", type=Path)
    stated, sys.argv[1:] = parser.parse_known_args()
    targets.main(__doc__, parts(stated.against, stated.export))
