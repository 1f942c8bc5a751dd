"""The baseline: a cocotb test as people write it, with cocotbext-axi and nothing of bittrue's.

speed.py runs it through cocotb's own runner, and describes the call in the folder that JOB names.
"""

import json
import logging
import os
import time
import types
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam


def without_lock(dut):
    """cocotbext-axi rejects the two-bit AxLOCK of HLS exports."""
    handles = {name: dut[name] for name in dut._keys() if not name.endswith("LOCK")}
    return types.SimpleNamespace(_name=dut._name, _log=dut._log, **handles)


@cocotb.test()
async def one_call(dut):
    folder = Path(os.environ["JOB"])
    job = json.loads((folder / "job.json").read_text())
    # Left at INFO, the models would log every burst and be slower still.
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
    Clock(dut.ap_clk, 10, "ns").start()
    clocking = {"clock": dut.ap_clk, "reset": dut.ap_rst_n, "reset_active_level": False}
    host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi_control"), **clocking)
    memory = bytearray(1 << 25)
    for port in job["ports"]:
        AxiRam(
            AxiBus.from_prefix(without_lock(dut), port), mem=memory, size=len(memory), **clocking
        )
    dut.ap_rst_n.value = 0
    await ClockCycles(dut.ap_clk, 8)
    dut.ap_rst_n.value = 1

    began = time.perf_counter()
    source = (folder / "src.bin").read_bytes()
    memory[job["src"] : job["src"] + len(source)] = source
    for offset, value in job["registers"]:
        await host.write_dword(offset, value)
    began_ns = get_sim_time("ns")
    await host.write_dword(0, 1)
    while not await host.read_dword(0) & 2:
        await ClockCycles(dut.ap_clk, 100)
    figures = {
        "cycles": (get_sim_time("ns") - began_ns) // 10,
        "seconds": time.perf_counter() - began,
    }

    expected = (folder / "expected.bin").read_bytes()
    assert memory[job["dst"] : job["dst"] + len(expected)] == expected
    (folder / "figures.json").write_text(json.dumps(figures))
