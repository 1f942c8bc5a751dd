"""The fuzzer draws ahead of the simulator, which must lose no failure and reorder none."""

import contextlib
import threading
from types import SimpleNamespace

import pytest
from support import GAIN_BENCH

from bittrue.errors import InputError
from bittrue.testbenches.bench import loader
from bittrue.testbenches.run.fuzzer import Fuzzer
from bittrue.testbenches.run.lookahead import Lookahead, lookahead
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend


def spoilt(wrong_call=None, refused_call=None):
    """Return the gain bench, with a model that goes wrong once, at the call with that number."""
    (bench,) = loader.load(str(GAIN_BENCH))
    model, calls = bench.model, []

    def changed(**arguments):
        calls.append(arguments)
        if len(calls) == refused_call:
            raise ValueError("refused")
        outputs = model(**arguments)
        return {"dst": outputs["dst"].to_float() + 100} if len(calls) == wrong_call else outputs

    bench.model = changed
    return bench, calls


def fuzz(bench, tmp_path, examples):
    return Fuzzer(bench, Backend(), tmp_path).run(0, examples, None)


@pytest.mark.parametrize("examples", [1, 60])
def test_a_failure_in_the_last_example_counts_though_it_is_never_drawn_again(tmp_path, examples):
    bench, calls = spoilt()
    sound = fuzz(bench, tmp_path, examples)
    assert sound.report.passed and sound.examples == examples
    found = fuzz(spoilt(wrong_call=len(calls))[0], tmp_path, examples)
    assert found.examples == examples and found.report.cases[-1].failure.kind == "mismatch"


def test_a_failure_comes_before_the_models_error_in_a_later_example(tmp_path):
    assert not fuzz(spoilt(wrong_call=150, refused_call=154)[0], tmp_path, 200).report.passed
    with pytest.raises(InputError, match="refused"):
        fuzz(spoilt(refused_call=154)[0], tmp_path, 200)


def test_ctrl_c_keeps_a_failure_that_was_simulated_but_not_yet_judged(tmp_path, monkeypatch):
    submit = Lookahead.submit

    def submit_and_wait(self, label, case):
        submit(self, label, case)
        if self._queue[-1][1].result().failure:
            raise KeyboardInterrupt

    monkeypatch.setattr(Lookahead, "submit", submit_and_wait)
    found = fuzz(spoilt(wrong_call=150)[0], tmp_path, 200)
    assert found.interrupted and not found.report.passed


def test_an_error_in_the_thread_is_raised_as_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(Runner, "run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fuzz(spoilt()[0], tmp_path, 5)


def test_nothing_runs_after_a_failure():
    ran = []

    def run(case):
        ran.append(case)
        return SimpleNamespace(failure="wrong" if case == "b" else None)

    with lookahead(SimpleNamespace(run=run)) as ahead:
        for label, case in enumerate("abcd"):
            ahead.submit(label, case)
        assert [label for label, _ in ahead.outcomes(leaving=3)] == [0]
        assert [label for label, _ in ahead.outcomes()] == [1]
    assert ran == ["a", "b"]


def test_with_two_simulators_the_first_failure_is_still_the_last_outcome():
    later_has_failed = threading.Event()

    def run(case):
        if case == 150:
            assert later_has_failed.wait(60)
        if case == 151:
            later_has_failed.set()
        return SimpleNamespace(failure="wrong" if case >= 150 else None)

    runner = SimpleNamespace(run=run)
    with lookahead(runner, lambda: contextlib.nullcontext(runner)) as ahead:
        for case in range(160):
            ahead.submit(case, case)
        assert [label for label, _ in ahead.outcomes()] == list(range(151))


def test_a_time_limit_waits_only_for_the_case_that_has_begun():
    began, may_end = threading.Event(), threading.Event()

    def run(case):
        began.set()
        may_end.wait(60)
        return SimpleNamespace(failure=None)

    with lookahead(SimpleNamespace(run=run)) as ahead:
        for label, case in enumerate("abcd"):
            ahead.submit(label, case)
        began.wait(60)
        ahead.drop_waiting()
        may_end.set()
        assert [label for label, _ in ahead.outcomes()] == [0]
