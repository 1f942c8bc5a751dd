"""Verilog that stands in for the floating-point cores of an export, and refusals of other cores."""

import decimal
import math
from collections.abc import Collection, Mapping

from bittrue._templating import render
from bittrue.errors import InputError
from bittrue.testbenches.design.export import StandIn
from bittrue.testbenches.readers.vitis.cores.described import Described
from bittrue.testbenches.readers.vitis.cores.float_core import (
    ACCUMULATORS,
    APPROXIMATE,
    FloatCore,
    Operation,
    float_core,
)

#: Bits that exp and log carry beyond the result's. Their error is then barely over half an ulp.
_GUARD_BITS = 16
_OPERANDS = {
    **dict.fromkeys((Operation.FUSED_MULTIPLY_ADD, Operation.MULTIPLY_ADD), "abc"),
    **dict.fromkeys((Operation.ADD, Operation.MULTIPLY, Operation.DIVIDE), "ab"),
    **dict.fromkeys((Operation.COMPARE, Operation.MULTIPLY_ACCUMULATE), "ab"),
}


def stand_ins(missing: Collection[str], cores: Mapping[str, Described]) -> dict[StandIn, str]:
    """Return the Verilog for each module that has no source, or refuse it by name."""
    if absent := sorted(name for name in missing if name not in cores):
        raise InputError(
            f"these modules have no source: {', '.join(absent)}. Copy their files from the "
            "solution's syn/verilog folder: a .v for a module, or the _ip.tcl that describes a "
            "floating-point core."
        )
    if others := [cores[name] for name in sorted(missing) if cores[name].core != "floating_point"]:
        names = ", ".join(f"{other.module} ({other.core})" for other in others)
        raise InputError(
            f"these vendor cores cannot be simulated without the vendor's tools: {names}. "
            "Put a Verilog model of each beside the other files."
        )
    made = (float_core(cores[name]) for name in sorted(missing))
    return {_summary(core): verilog_of(core) for core in made}


def _summary(core: FloatCore) -> StandIn:
    operation = core.operation.value
    if core.operation is Operation.ADD and core.subtracts:
        operation = "add or subtract" if core.adds else "subtract"
    return StandIn(core.module, operation, core.latency_cycles, core.operation in APPROXIMATE)


def verilog_of(core: FloatCore) -> str:
    operation = core.operation
    is_programmable = operation is Operation.COMPARE and core.comparison is None
    result_bits = 1 if operation is Operation.COMPARE else core.result.bits
    point = core.operand.fraction_bits + _GUARD_BITS
    return render(
        "testbenches.readers.vitis.cores/stand_in.sv.j2",
        core=core,
        kind=operation.name.lower(),
        operands=_OPERANDS.get(operation, "a"),
        has_operation=is_programmable or (core.adds and core.subtracts),
        accumulates=operation in ACCUMULATORS,
        operand_pin_bits=_whole_bytes(core.operand.bits),
        result_bits=result_bits,
        result_pin_bits=_whole_bytes(result_bits),
        guard_bits=_GUARD_BITS,
        ln2=_ln2,
        # Enough terms of each series: exp's argument is below 0.7, and log's ratio below 1/5.
        exp_terms=next(n for n in range(2, 99) if math.factorial(n) / 0.7**n > 2**point),
        log_terms=math.ceil(point / math.log2(25)),
    )


def _whole_bytes(bits: int) -> int:
    return bits + -bits % 8


def _ln2(fraction_bits: int, power: int = 1) -> int:
    """Return ln 2, or with a `power` of -1 its reciprocal, in fixed point."""
    with decimal.localcontext(prec=fraction_bits):
        return round(decimal.Decimal(2).ln() ** power * 2**fraction_bits)
