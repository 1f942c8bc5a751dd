"""One floating-point core, from either spelling of its parameters."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

from bittrue.errors import InputError
from bittrue.testbenches.readers.vitis.cores.described import Described

MAX_LATENCY_CYCLES = 256


class Operation(enum.Enum):
    """The values are the words for reports."""

    ADD = "add"
    MULTIPLY = "multiply"
    DIVIDE = "divide"
    SQUARE_ROOT = "square root"
    COMPARE = "compare"
    ABSOLUTE = "absolute value"
    FUSED_MULTIPLY_ADD = "fused multiply-add"
    MULTIPLY_ADD = "multiply-add"
    FIXED_TO_FLOAT = "fixed to float"
    FLOAT_TO_FIXED = "float to fixed"
    FLOAT_TO_FLOAT = "float to float"
    EXP = "exp"
    LOG = "log"
    RECIPROCAL = "reciprocal"
    RECIPROCAL_SQUARE_ROOT = "reciprocal square root"
    #: It sums in fixed point. The next two sum in floating point, in a Versal DSP.
    ACCUMULATE = "accumulator"
    FLOAT_ACCUMULATE = "DSP accumulator"
    MULTIPLY_ACCUMULATE = "multiply-accumulator"


ACCUMULATORS = {Operation.ACCUMULATE, Operation.FLOAT_ACCUMULATE, Operation.MULTIPLY_ACCUMULATE}
#: The vendor does not specify the last bits of these.
APPROXIMATE = ACCUMULATORS | {
    *(Operation.EXP, Operation.LOG, Operation.RECIPROCAL, Operation.RECIPROCAL_SQUARE_ROOT)
}

# Each operation's `operation_type`, its generic, and the generic that makes it subtract.
_SPELLINGS = {
    Operation.ADD: ("add_subtract", "add", "subtract"),
    Operation.MULTIPLY: ("multiply", "multiply", None),
    Operation.DIVIDE: ("divide", "divide", None),
    Operation.SQUARE_ROOT: ("square_root", "sqrt", None),
    Operation.COMPARE: ("compare", "compare", None),
    Operation.ABSOLUTE: ("absolute", "absolute", None),
    Operation.FUSED_MULTIPLY_ADD: ("fma", "fma", "fms"),
    Operation.MULTIPLY_ADD: (
        "unfused_multiply_add", "unfused_multiply_add", "unfused_multiply_sub",
    ),
    Operation.FIXED_TO_FLOAT: ("fixed_to_float", "fix_to_flt", None),
    Operation.FLOAT_TO_FIXED: ("float_to_fixed", "flt_to_fix", None),
    Operation.FLOAT_TO_FLOAT: ("float_to_float", "flt_to_flt", None),
    Operation.EXP: ("exponential", "exponential", None),
    Operation.LOG: ("logarithm", "logarithm", None),
    Operation.RECIPROCAL: ("reciprocal", "recip", None),
    Operation.RECIPROCAL_SQUARE_ROOT: ("rec_square_root", "recip_sqrt", None),
    Operation.ACCUMULATE: ("accumulator", "accumulator_a", "accumulator_s"),
    Operation.FLOAT_ACCUMULATE: (
        "accumulator_primitive", "accumulator_primitive_a", "accumulator_primitive_s",
    ),
    Operation.MULTIPLY_ACCUMULATE: (
        "unfused_multiply_accumulator",
        "unfused_multiply_accumulator_a",
        "unfused_multiply_accumulator_s",
    ),
}  # fmt: skip
#: In the order of their codes, which bits 5:3 of the operation channel also use.
_COMPARISONS = (
    "unordered", "less_than", "equal", "less_than_or_equal", "greater_than", "not_equal",
    "greater_than_or_equal", "condition_code", "programmable",
)  # fmt: skip
_PRECISIONS = {
    "half": (5, 11), "single": (8, 24), "double": (11, 53),
    "int32": (32, 0), "uint32": (32, 0), "int64": (64, 0), "uint64": (64, 0),
}  # fmt: skip
# HLS asks for none of these, and each adds pins.
_EXTRAS = ("tuser", "tready", "underflow", "overflow", "invalid_op", "divide_by_zero")
_NON_BLOCKING = 3


@dataclass(frozen=True)
class Format:
    """A float's fraction includes the hidden bit. A fixed-point value's `whole` has the sign."""

    whole_bits: int
    fraction_bits: int

    @property
    def bits(self) -> int:
        return self.whole_bits + self.fraction_bits


@dataclass(frozen=True)
class FloatCore:
    module: str
    operation: Operation
    operand: Format
    result: Format
    latency_cycles: int
    has_clock_enable: bool = True
    has_reset: bool = False
    #: If it does both, bit 0 of the operation channel chooses.
    adds: bool = True
    subtracts: bool = False
    #: An index into `_COMPARISONS`; None if the operation channel gives it.
    comparison: int | None = None
    is_unsigned: bool = False
    #: The weights of the top bit of an accumulator's input, and of the ends of its sum.
    input_msb: int = 32
    sum_msb: int = 32
    sum_lsb: int = -31
    has_b_last: bool = False


def float_core(described: Described) -> FloatCore:
    try:
        core = _from_generics(described) if described.are_generics else _from_settings(described)
    except KeyError as error:
        _refuse(described, f"its parameters lack {error}")
    except ValueError as error:
        _refuse(described, f"its parameters are damaged: {error}")
    flags = (name for name, value in described.parameters.items() if value in ("true", "1"))
    if extras := [name for name in flags if "has_" in name and name.endswith(_EXTRAS)]:
        _refuse(described, f"it has {extras[0]}")
    _check_ranges(described, core)
    return core


def _from_settings(described: Described) -> FloatCore:
    given = described.parameters
    known = {spelling[0]: operation for operation, spelling in _SPELLINGS.items()}
    if (operation := known.get(given["operation_type"])) is None:
        _refuse(described, f"its operation is {given['operation_type']}")
    if given.get("flow_control") != "nonblocking":
        _refuse(described, "its flow_control is not NonBlocking")
    if given.get("maximum_latency") == "true":
        _refuse(described, "it has maximum_latency, and no number of cycles")
    signs = given.get("add_sub_value", "both") if _SPELLINGS[operation][2] else "add"
    operand = _precision(given, "a")
    converts = "_to_" in given["operation_type"]
    return FloatCore(
        described.module,
        operation,
        operand,
        _precision(given, "result") if converts else operand,
        int(given["c_latency"]),
        has_clock_enable=given.get("has_aclken") == "true",
        has_reset=given.get("has_aresetn") == "true",
        adds=signs != "subtract",
        subtracts=signs != "add",
        comparison=_fixed(_COMPARISONS.index(given.get("c_compare_operation", "programmable"))),
        is_unsigned=given.get("a_precision_type", "").startswith("uint"),
        has_b_last=given.get("has_b_tlast") == "true",
        **_accumulator_range(given),
    )


def _from_generics(described: Described) -> FloatCore:
    given = {name.removeprefix("c_"): int(value) for name, value in described.parameters.items()}
    chosen = [
        (operation, bool(given.get(f"has_{adding}")), bool(given.get(f"has_{subtracting}")))
        for operation, (_, adding, subtracting) in _SPELLINGS.items()
    ]
    chosen = [each for each in chosen if any(each[1:])]
    if len(chosen) != 1:
        _refuse(described, "its generics do not name one operation")
    if given["throttle_scheme"] != _NON_BLOCKING:
        _refuse(described, "its flow control is not NonBlocking")
    ((operation, adds, subtracts),) = chosen
    operand, result = (
        Format(given[f"{side}_width"] - (fraction := given[f"{side}_fraction_width"]), fraction)
        for side in ("a", "result")
    )
    return FloatCore(
        described.module,
        operation,
        operand,
        operand if operation is Operation.COMPARE else result,
        given["latency"],
        has_clock_enable=bool(given["has_aclken"]),
        has_reset=bool(given["has_aresetn"]),
        adds=adds,
        subtracts=subtracts,
        comparison=_fixed(given.get("compare_operation", _COMPARISONS.index("programmable"))),
        is_unsigned=bool(given.get("fixed_data_unsigned")),
        has_b_last=bool(given.get("has_b_tlast")),
        **_accumulator_range(described.parameters),
    )


def _precision(given: Mapping[str, str], side: str) -> Format:
    if named := _PRECISIONS.get(given.get(f"{side}_precision_type", "")):
        return Format(*named)
    return Format(*(int(given[f"c_{side}_{part}_width"]) for part in ("exponent", "fraction")))


def _fixed(comparison: int) -> int | None:
    return None if comparison == _COMPARISONS.index("programmable") else comparison


def _accumulator_range(given: Mapping[str, str]) -> dict[str, int]:
    names = {"input_msb": "c_accum_input_msb", "sum_msb": "c_accum_msb", "sum_lsb": "c_accum_lsb"}
    return {field: int(given[name]) for field, name in names.items() if name in given}


def _check_ranges(described: Described, core: FloatCore) -> None:
    least = int(core.operation in ACCUMULATORS)
    if not least <= core.latency_cycles <= MAX_LATENCY_CYCLES:
        _refuse(described, f"its latency is {core.latency_cycles}")
    if core.operation is Operation.COMPARE and not 0 <= (core.comparison or 0) <= 6:
        _refuse(described, "it gives a condition code")
    if not -1100 < core.sum_lsb < core.input_msb <= core.sum_msb < 1100:
        _refuse(described, "its accumulator's bits are out of order")
    sides = (
        (core.operand, core.operation is Operation.FIXED_TO_FLOAT),
        (core.result, core.operation is Operation.FLOAT_TO_FIXED),
    )
    for form, is_fixed in sides:
        is_float = 4 <= form.whole_bits <= 16 and 4 <= form.fraction_bits <= 64
        is_number = form.whole_bits >= 1 and form.fraction_bits >= 0 and 4 <= form.bits <= 128
        if not (is_number if is_fixed else is_float):
            _refuse(described, f"a format has {form.whole_bits} and {form.fraction_bits} bits")


def _refuse(described: Described, why: str) -> NoReturn:
    raise InputError(
        f"the floating-point core {described.module} has no stand-in, since {why}. "
        "Put a Verilog model of it beside the other files."
    ) from None
