"""The simulator's program that is started ahead of time."""

import psutil
import pytest
from support import GAIN, gain_call

import bittrue


def simulators():
    return {child.pid for child in psutil.Process().children() if child.name() == "simulator"}


@pytest.fixture(autouse=True)
def others():
    with bittrue.simulate(GAIN) as dut:
        dut.call(**gain_call(1))
    return simulators()


def test_it_serves_the_first_call_unless_the_environment_has_changed(others, monkeypatch):
    for changes in (False, True):
        with bittrue.simulate(GAIN) as dut:
            (ahead,) = simulators() - others
            if changes:
                monkeypatch.setenv("ANY_SETTING", "1")
            dut.call(**gain_call(1))
            (used,) = simulators() - others
            assert (used != ahead) == changes


def test_it_ends_if_it_is_never_used(others):
    with bittrue.simulate(GAIN):
        pass
    with pytest.raises(bittrue.InputError):
        bittrue.simulate("no such export")
    assert simulators() == others
