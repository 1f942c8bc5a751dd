"""What a run gets once it is long: a profile-guided build, and advice if it is mostly idle."""

import logging
import shutil

import numpy as np
import pytest
from support import GAIN, GAIN_BENCH, edited

from bittrue.testbenches.bench import loader
from bittrue.testbenches.client import process
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.reader import read_export
from bittrue.testbenches.run import tuning
from bittrue.testbenches.run.regression import Settings, regression_cases
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim import activity
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.sim.native.harness import DeviceModel
from bittrue.testbenches.toolchain import builds, guidance


@pytest.mark.parametrize("least_gain", [0, 1000])
def test_a_guided_build_is_kept_only_if_faster(tmp_path, monkeypatch, caplog, least_gain):
    folder = edited(tmp_path, GAIN.parent, ("module gain (", "module gain /* guided */ ("))
    (bench,) = loader.load_exactly(str(folder / GAIN_BENCH.name))
    build, cases = builds.DeviceBuild(bench.design), list(regression_cases(bench, Settings()))
    shutil.rmtree(build.guided_folder, ignore_errors=True)

    def cycles():
        with Runner(bench, Backend()) as runner:
            reports = [runner.run(case).report() for case in cases]
        assert not any(report.failure for report in reports)
        return [report.cycles for report in reports]

    before = cycles()
    assert guidance.worthwhile_seconds(bench.design) >= 20 * build.seconds()
    for module, name in ((tuning, "_SHORT_RUN_SECONDS"), (guidance, "_BUILDS_IN_RUN")):
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(guidance, "_LEAST_RUN_SECONDS", 1e-9)
    monkeypatch.setattr(tuning, "_LEAST_GAIN", least_gain)
    with caplog.at_level(logging.INFO, "bittrue"):
        assert cycles() == cycles() == before
    assert caplog.text.count("The profile-guided build of gain is") == 1
    assert list(build.guided_folder.rglob("*.gcda"))
    used = builds.device_library(bench.design, waves=False)
    assert (used.parent == build.guided_folder) == (least_gain == 0)


@pytest.mark.parametrize(
    ("seconds", "changed_bytes", "is_idle"), [(20, 100, True), (20, 5000, False), (5, 0, False)]
)
def test_a_run_is_idle_if_it_is_long_and_little_changes(seconds, changed_bytes, is_idle):
    meter, before = activity.Activity(), np.zeros(10_000, np.uint8)
    meter.add_run(seconds, 1_000_000)
    while meter.wants_sample:
        assert not meter.is_mostly_idle
        meter.add_sample(before, np.arange(10_000) < changed_bytes)
    assert meter.is_mostly_idle == is_idle


def test_the_state_that_is_sampled_has_the_designs_registers():
    export = read_export(GAIN, Options())
    library = str(builds.device_library(export, waves=False))
    zeroed, drawn = (DeviceModel(library, export, seed, None) for seed in (0, 1))
    assert np.count_nonzero(drawn.state()) > np.count_nonzero(zeroed.state()) + 30


def test_the_advice_is_given_once(caplog):
    for _ in range(2):
        process._suggest_sparse("quiet")
    assert caplog.text.count("most of quiet is idle in each cycle, so --simulator sparse") == 1
