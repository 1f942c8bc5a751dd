"""bittrue's drivers inside plain cocotb tests. Any simulator and any cocotb flow can run this."""

from pathlib import Path

import cocotb

import bittrue

EXPORT = Path(__file__).parent / "solution1"


@cocotb.test()
@cocotb.parametrize(bus_models=["native", "cocotbext"])
async def doubles_and_saturates(dut, bus_models):
    driver = bittrue.Driver(dut, EXPORT, timing="random", seed=1, bus_models=bus_models)
    result = await driver.call(src=[1.5, -20.0], dst=[0, 0], factor=2, n=2)
    assert result["dst"].tolist() == [3.0, -32.0]
    # The handles are still yours.
    assert dut.running.value == 0
