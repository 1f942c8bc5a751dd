"""The FAST RTL: exactness in every configuration, and its cycle counts."""

import re
import shutil

import cv2
import numpy as np
import pytest
from support import ROOT, needs_xls, nightly

import bittrue
from bittrue.golden import fast as golden
from bittrue.testbenches.analysis import synthesis
from bittrue.testbenches.kernels.fast import bench as fast

AWKWARD = [
    (7, 7),
    (8, 7),
    (9, 11),
    (15, 8),
    (17, 9),
    (31, 7),
    (33, 13),
    (61, 10),
    (7, 40),
    (131, 9),
]


def run(dut, image, threshold=20, nms=True, outstanding=16, profile="opencv"):
    dst = np.full(image.shape, 0xAB, np.uint16 if profile == "sad" else np.uint8)
    return dut.call(dst=dst, **fast.call(image, threshold, nms, outstanding))


@pytest.fixture(scope="module")
def frame(camera):
    return np.pad(camera, ((0, 1080 - 512), (0, 1920 - 512)), mode="reflect")


def test_1080p_equals_opencv_within_the_cycle_budget(frame):
    with bittrue.simulate(fast.export(), timing="ideal") as dut:
        result = run(dut, frame)
    wanted = np.zeros_like(frame)
    for point in cv2.FastFeatureDetector_create(20, True).detect(frame):
        wanted[int(point.pt[1]), int(point.pt[0])] = point.response
    assert np.count_nonzero(wanted) > 10_000
    np.testing.assert_array_equal(result["dst"], wanted)
    assert result.cycles == 261_290 <= 262_500
    assert result.bottleneck.startswith("the width of m_axi_gmem0 read")


def test_one_read_in_flight_gives_the_papers_utilisation_and_more_cures_it(frame):
    with bittrue.simulate(fast.export("sad8", bus_bits=32), timing="zynq") as dut:
        lone, default = run(dut, frame, outstanding=1), run(dut, frame)
    read = lone.ports["m_axi_gmem0"].read
    assert read.utilisation == pytest.approx(0.477, abs=0.001)
    assert (read.bursts, read.outstanding_max, read.bytes) == ({64: 8100}, 1, frame.size)
    assert (read.latency_min_cycles, read.latency_max_cycles) == (69, 69)
    assert lone.bottleneck.startswith("memory latency on m_axi_gmem0 read")
    assert default.ports["m_axi_gmem0"].read.utilisation >= 0.99
    for result in (lone, default):
        np.testing.assert_array_equal(result["dst"], golden.scores(frame, 20, "sad8"))


def assert_exact_at_awkward_sizes(export, profile, sizes=AWKWARD, **how):
    rng = np.random.default_rng(1)
    corners = 0
    with bittrue.simulate(export, timing="random", **how) as dut:
        for index, (width, height) in enumerate(sizes):
            image = rng.integers(0, 256, (height, width), np.uint8)
            nms = index % 3 != 0
            wanted = golden.scores(image, 12, profile, nms)
            np.testing.assert_array_equal(run(dut, image, 12, nms, profile=profile)["dst"], wanted)
            corners += np.count_nonzero(wanted)
    assert corners


@pytest.mark.parametrize(
    ("profile", "bus_bits", "bus_models"),
    [
        ("opencv", 64, "native"),
        ("sad", 128, "native"),
        ("sad8", 32, "native"),
        ("sad8", 32, "cocotbext"),
        pytest.param("opencv", 64, "cocotbext", marks=nightly),
        pytest.param("sad", 128, "cocotbext", marks=nightly),
    ],
)
def test_every_profile_is_exact_on_both_sets_of_bus_models(profile, bus_bits, bus_models):
    export = fast.export(profile, bus_bits=bus_bits)
    assert_exact_at_awkward_sizes(export, profile, bus_models=bus_models)


def test_no_unknown_value_reaches_an_output_on_icarus():
    assert_exact_at_awkward_sizes(fast.export("sad"), "sad", AWKWARD[:3], simulator="icarus")


@needs_xls
@pytest.mark.parametrize(
    ("profile", "lanes", "bus_bits"),
    [
        ("opencv", 1, 128),
        ("sad8", 4, 64),
        ("sad", 16, 64),
        pytest.param("sad", 1, 32, marks=nightly),
        pytest.param("opencv", 4, 32, marks=nightly),
    ],
)
def test_other_lane_counts_pass_the_regression(profile, lanes, bus_bits):
    fast.bench(profile, lanes, bus_bits).check(examples=60)


@needs_xls
def test_a_slow_core_is_named_as_the_bottleneck(camera):
    with bittrue.simulate(fast.export("opencv", 1, 128), timing="zynq") as dut:
        assert run(dut, camera).bottleneck.startswith("the device")


def test_no_score_is_lost_when_the_writes_stop_under_a_full_pipeline(camera):
    image = camera[:12].reshape(8, 768)
    late_responses = bittrue.Timing(write_latency_cycles=2000)
    with bittrue.simulate(fast.export(), timing=late_responses) as dut:
        result = run(dut, image, 2)
    assert result.cycles > 3 * 2000
    np.testing.assert_array_equal(result["dst"], golden.scores(image, 2))


def test_the_run_out_is_sized_for_every_core():
    limit = re.search(r"MAX_STAGES = (\d+);", (ROOT / "rtl" / "fast.sv").read_text())
    assert max(core.stages for core in fast.cores()) <= int(limit[1])


def test_the_largest_image_is_exact(camera):
    image = np.tile(camera, (8, 8))
    with bittrue.simulate(fast.export(), timing="ideal") as dut:
        np.testing.assert_array_equal(run(dut, image)["dst"], golden.scores(image))


def test_unaligned_rows_cost_no_more_than_their_last_word():
    with bittrue.simulate(fast.export(), timing="ideal") as dut:
        cycles = [run(dut, np.zeros((100, width), np.uint8)).cycles for width in (797, 800)]
    assert cycles[0] <= cycles[1] + 2


def test_the_status_reports_bad_sizes_and_bus_errors(camera):
    image = camera[:16, :16]
    with bittrue.simulate(fast.export()) as dut:
        for width in (0, 6, 4097):
            refused = dut.call(dst=image, **{**fast.call(image), "width": width})
            assert refused["return"] == 2
            np.testing.assert_array_equal(refused["dst"], image)
        assert run(dut, image)["return"] == 0
    with bittrue.simulate(fast.export(), timing=bittrue.Timing(error_probability=1)) as dut:
        assert run(dut, image)["return"] == 1


@nightly
def test_sad8_with_its_shell_is_within_the_lut_budget():
    assert synthesis.area(fast.bench("sad8", bus_bits=32).design).luts <= 12_000


@nightly
@pytest.mark.skipif(not shutil.which("nextpnr-ecp5"), reason="nextpnr is absent")
def test_sad8_with_its_shell_routes_at_100_mhz():
    assert synthesis.route(fast.bench("sad8", bus_bits=32).design).mhz >= 100
