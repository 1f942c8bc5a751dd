"""The baseline: a cocotb test as people write it, with cocotbext-axi and nothing of bittrue's.

usual_stack.py runs it through cocotb's own runner, in a folder that describes the call.
"""

import json
import logging
import mmap
import time
import types
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles
from cocotbext import axi


def without_lock(dut):
    """cocotbext-axi rejects the two-bit AxLOCK of HLS exports."""
    handles = {name: dut[name] for name in dut._keys() if not name.endswith("LOCK")}
    return types.SimpleNamespace(_name=dut._name, _log=dut._log, **handles)


@cocotb.test()
async def one_call(dut):
    job = json.loads(Path("job.json").read_text())
    # Left at INFO, the models would log every burst and be slower still.
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
    Clock(dut.ap_clk, 10, "ns").start()
    clocking = {"clock": dut.ap_clk, "reset": dut.ap_rst_n, "reset_active_level": False}
    host = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi_control"), **clocking)
    memory, content = mmap.mmap(-1, 1 << 30), Path("memory.bin").read_bytes()
    for port in job["ports"]:
        bus = axi.AxiBus.from_prefix(without_lock(dut), port)
        axi.AxiRam(bus, mem=memory, size=len(memory), **clocking)
    sources, sinks = (
        [model(axi.AxiStreamBus.from_prefix(dut, name), **clocking) for name in job[key]]
        for model, key in ((axi.AxiStreamSource, "sources"), (axi.AxiStreamSink, "sinks"))
    )
    dut.ap_rst_n.value = 0
    await ClockCycles(dut.ap_clk, 8)
    dut.ap_rst_n.value = 1

    began = time.perf_counter()
    used = slice(job["base"], job["base"] + len(content))
    memory[used] = content
    for offset, value in job["registers"]:
        await host.write_dword(offset, value)
    for source in sources:
        await source.send(Path("stream.bin").read_bytes())
    began_ns = get_sim_time("ns")
    await host.write_dword(0, 1)
    while not await host.read_dword(0) & 2:
        await ClockCycles(dut.ap_clk, 100)
    figures = {
        "cycles": (get_sim_time("ns") - began_ns) // 10,
        "seconds": time.perf_counter() - began,
        "status": Path("/proc/self/status").read_text(),
    }

    Path("memory.bin").write_bytes(memory[used])
    Path("stream.bin").write_bytes(b"".join(bytes(sink.read_nowait()) for sink in sinks))
    Path("figures.json").write_text(json.dumps(figures))
