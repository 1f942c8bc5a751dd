"""The life of a simulation: timing, accounting, initial state, crashes, waveforms and the cache."""

import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import GAIN, GAIN_BENCH, ROOT, cli, edited, fault_of, gain_call, nightly, run_cocotb

import bittrue
from bittrue._cache import cached
from bittrue.testbenches.calls.placement import Buffer, place


def test_the_bins_are_exact_with_a_fixed_latency():
    timing = bittrue.Timing(read_latency_cycles=10, write_latency_cycles=20)
    with bittrue.simulate(GAIN, timing=timing) as dut:
        result = dut.call(**gain_call(66))
    read, write = result.ports["m_axi_gmem"].read, result.ports["m_axi_gmem"].write
    assert (read.data_cycles, read.memory_cycles, read.device_cycles) == (17, 10, 0)
    assert (write.data_cycles, write.memory_cycles, write.device_cycles) == (17, 21, 10)
    assert (read.bytes, write.bytes) == (136, 132)
    assert read.bursts == write.bursts == {16: 1, 1: 1}
    assert (read.latency_min_cycles, write.latency_max_cycles, read.outstanding_max) == (10, 20, 2)
    assert read.utilisation == 17 / result.cycles


@pytest.mark.parametrize("bus_models", ["native", "cocotbext"])
@pytest.mark.parametrize("timing", ["ideal", "random", "zynq"])
def test_the_bins_sum_to_the_cycles(timing, bus_models):
    with bittrue.simulate(GAIN, timing=timing, bus_models=bus_models) as dut:
        result = dut.call(**gain_call(1000))
    port = result.ports["m_axi_gmem"]
    assert port.read.cycles == port.write.cycles == result.cycles
    assert port.read.data_cycles == port.write.data_cycles == 250
    assert (port.read.device_cycles > 0) == (timing == "random") or bus_models == "cocotbext"


def test_the_seed_decides_the_timing():
    def cycles(seed):
        with bittrue.simulate(GAIN, seed=seed) as dut:
            return [dut.call(**gain_call()).cycles for _ in range(3)]

    first = cycles(1)
    assert first == cycles(1) != cycles(2)
    assert len(set(first)) > 1


def test_scattered_buffers_are_bus_aligned_and_cross_a_4_kb_boundary():
    starts = set()
    for seed in range(200):
        buffers = [Buffer(name, np.zeros(100, np.uint8), None, 8, 64) for name in "ab"]
        place(buffers, scatter=True, rng=random.Random(seed))
        assert all(b.start % 8 == 0 and b.start // 4096 != (b.end - 1) // 4096 for b in buffers)
        assert buffers[1].start - buffers[0].end > 4096
        starts.add(buffers[0].start)
    assert {start % 16 for start in starts} == {0, 8}
    assert min(starts) < 2**32 < max(starts)


@pytest.mark.parametrize("bus_models", ["native", "cocotbext"])
def test_state_starts_random_and_follows_the_seed(tmp_path, bus_models):
    export = edited(
        tmp_path, GAIN, ("  assign m_axi_gmem_WDATA = fifo[head[1:0]];",
                         "  reg [63:0] never_set; assign m_axi_gmem_WDATA = never_set;"),
    )  # fmt: skip

    def output(seed):
        with bittrue.simulate(export, seed=seed, bus_models=bus_models) as dut:
            return dut.call(**gain_call(4))["dst"].tolist()

    assert output(1) == output(1) != output(2)


@pytest.mark.parametrize("stop", ['$fatal(1, "n is 13")', '$error("n is 13")', "$finish"])
def test_the_rtl_stopping_is_a_crash_and_the_next_call_works(tmp_path, stop):
    edit = (
        "    if (ap_done) running",
        f"    if (!rst && start && n == 13) {stop};\n    if (ap_done) running",
    )
    with bittrue.simulate(edited(tmp_path, GAIN, edit)) as dut:
        with pytest.raises(bittrue.DeviceError) as caught:
            dut.call(**gain_call(13))
        assert caught.value.kind == "crash"
        assert ("$finish" if stop == "$finish" else "n is 13") in str(caught.value).split("\n", 1)[
            1
        ]
        assert dut.call(**gain_call(12))["dst"].any()


def test_a_killed_simulator_is_a_crash_and_is_replaced():
    with bittrue.simulate(GAIN) as dut:
        dut.call(**gain_call())
        process = dut._simulator._process._process
        process.send_signal(signal.SIGKILL)
        with pytest.raises(bittrue.DeviceError, match="ended by SIGKILL") as caught:
            dut.call(**gain_call())
        assert caught.value.kind == "crash"
        assert isinstance(caught.value, bittrue.ToolError)
        assert dut.call(**gain_call())["dst"].any()
        process = dut._simulator._process._process
    assert process.poll() is not None


def test_a_blocked_memory_channel_is_named(tmp_path):
    edit = ("RREADY = tail != (head ^ 3'd4);", "RREADY = tail != (head ^ 3'd4) && beats_left > 40;")
    fault = fault_of(edited(tmp_path, GAIN, edit), gain_call(), timing="ideal", watchdog_cycles=500)
    assert fault.kind == "hang"
    assert "m_axi_gmem: 11 of 50 requested read beats taken; R is blocked" in str(fault)
    assert "m_axi_gmem: 11 of 50 announced write beats sent; W is blocked" in str(fault)


def test_a_blocked_register_port_is_named(tmp_path):
    export = edited(tmp_path, GAIN, ("assign ARREADY = !RVALID;", "assign ARREADY = 0;"))
    assert "s_axi_control: a register access is blocked, since ARREADY" in str(
        fault_of(export, gain_call())
    )


def test_a_call_that_never_ends_but_keeps_moving_is_a_hang():
    fault = fault_of(GAIN, gain_call(4000), max_cycles=500)
    assert fault.kind == "hang"
    assert "still moves data after 500 cycles" in str(fault)


@pytest.mark.parametrize("how", [{}, {"bus_models": "cocotbext"}, {"simulator": "icarus"}])
def test_waves_are_an_fst_file(tmp_path, how):
    with bittrue.simulate(GAIN, waves="a b/waves.fst", timing="ideal", **how) as dut:
        dut.call(**gain_call())
    header = (tmp_path / "a b" / "waves.fst").read_bytes()
    # An FST file is a header block of 329 bytes, or a wrapper that compresses one.
    assert header[:9] == bytes(7) + b"\x01\x49" or header[0] == 254
    assert len(header) > 2000


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"timing": "slow"}, "unknown timing 'slow'; choose from ideal, random, zynq"),
        ({"bus_models": "vip"}, "unknown bus models 'vip'"),
        ({"seed": -1}, "a seed is an integer"),
        ({"warm_up": 1}, "unknown option 'warm_up'"),
        ({"addresses": {"src": "0x1000"}}, "addresses: `src` needs a Python int"),
        ({"registers": {16: "src"}}, "registers must be a dict by argument name"),
        ({"reset": 1}, "reset must be a name"),
        ({"ports": {"src": "m_axi_x"}}, "m_axi_x is not one of m_axi_gmem"),
        ({"warmup": 1}, "for free-running devices"),
        ({"types": {"n": "integer"}}, "'integer' for `n` is not a C type"),
        ({"framing": {"src": "tiles"}}, "unknown framing 'tiles'"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(bittrue.InputError, match=words):
        bittrue.simulate(GAIN, **options)


@pytest.mark.parametrize("field", [{"read_latency_cycles": 0}, {"stall_probability": 1}])
def test_a_bad_timing_is_named(field):
    with pytest.raises(bittrue.InputError, match=next(iter(field))):
        bittrue.Timing(**field)


def test_the_drivers_work_in_a_users_cocotb_test(tmp_path, monkeypatch):
    module = ROOT / "examples" / "gain" / "gain_cocotb.py"
    assert run_cocotb(module, GAIN, "gain", tmp_path, monkeypatch) == (2, 0)


def test_a_cache_entry_is_filled_once_and_never_seen_half_written(tmp_path, monkeypatch):
    monkeypatch.setenv("BITTRUE_CACHE", str(tmp_path))
    fills, together = [], threading.Barrier(4)

    def fill(folder):
        assert not list(folder.iterdir())
        fills.append((folder / "whole").write_text("yes"))

    def ask(_):
        together.wait()
        return (cached("kind", ["key"], fill) / "whole").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(4))) == ["yes"] * 4
    assert len(fills) == 1
    (cached("kind", ["key"], fill) / ".complete").unlink()
    cached("kind", ["key"], fill)
    assert len(fills) == 2


def test_two_processes_can_build_one_design_at_once(tmp_path):
    export = edited(tmp_path, GAIN, ("module gain (", f"// {os.urandom(8).hex()}\nmodule gain ("))
    code = (
        "import bittrue, sys\nwith bittrue.simulate(sys.argv[1]) as dut:\n"
        "    print(dut.call(src=[1.5], dst=[0], factor=2, n=1)['dst'])"
    )
    runs = [
        subprocess.Popen([sys.executable, "-c", code, export], stdout=subprocess.PIPE) for _ in "ab"
    ]
    assert [run.communicate()[0] for run in runs] == [b"[3.]\n"] * 2


def test_an_old_verilator_with_installing_off_is_a_missing_tool(tmp_path):
    old = tmp_path / "bin" / "verilator"
    old.parent.mkdir()
    old.write_text("#!/bin/sh\necho Verilator 5.006\n")
    old.chmod(0o755)
    environment = {
        "PATH": str(old.parent),
        "BITTRUE_CACHE": str(tmp_path),
        "BITTRUE_NO_INSTALL": "1",
    }
    output = cli("sim", "fast", cwd=tmp_path, status=3, **environment)
    assert "Verilator 5.036 or later with a C++ compiler is not on PATH" in output
    assert not list(Path(tmp_path, "tools").glob("*/*"))


@nightly
def test_tools_install_and_work_in_a_cache_with_an_awkward_name(tmp_path):
    cache = str(tmp_path / "my cache ü")
    assert "PASS" in cli("sim", GAIN_BENCH, cwd=tmp_path, BITTRUE_CACHE=cache)
    shutil.rmtree(cache)
