"""Checks a node against ONNX's schema, and evaluates one whose inputs are all constant."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper, shape_inference

from bittrue.errors import InputError
from bittrue.networks.importer.model_file import Node, check_size, quoted

#: What exporters use to work out shapes, to fold batch norm, and to quantise weights. None is
#: random, and none costs much more than the size of its inputs and outputs.
FOLDED = frozenset({
    "Abs", "Add", "And", "Cast", "CastLike", "Ceil", "Clip", "Concat", "Constant",
    "ConstantOfShape", "Div", "Equal", "Expand", "Flatten", "Floor", "Gather", "Greater",
    "GreaterOrEqual", "Identity", "Less", "LessOrEqual", "Max", "Min", "Mod", "Mul", "Neg", "Not",
    "Or", "Pow", "Range", "Reciprocal", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin",
    "ReduceProd", "ReduceSum", "Reshape", "Round", "Shape", "Sign", "Size", "Slice", "Split",
    "Sqrt", "Squeeze", "Sub", "Tanh", "Transpose", "Unsqueeze", "Where",
    "DequantizeLinear", "QuantizeLinear",
})  # fmt: skip
#: An input that decides the shape of an output is no longer than this.
_SHAPE_VALUES = 64
#: The evaluator lacks the earlier forms of these, which mean the same.
_LEAST_OPSETS = {"DequantizeLinear": 19}


def check_schema(node: Node) -> None:
    """Refuse a node with the wrong number of inputs, or an attribute of the wrong type."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": node.opset}
    try:
        onnx.checker.check_node(_without_domain(node), context)
    except (onnx.checker.ValidationError, ValueError) as error:
        raise node.refused(f"it is not valid ONNX: {_first_line(error)}") from None


def fold(node: Node, inputs: Mapping[str, NDArray[Any]], values_so_far: int) -> list[NDArray[Any]]:
    # It takes a while to import, and many models have nothing to fold.
    from onnx.reference import ReferenceEvaluator

    proto = _without_domain(node)
    try:
        check_size(values_so_far + _output_values(proto, node.opset, inputs))
        opset = max(node.opset, _LEAST_OPSETS.get(node.op, 0))
        results = ReferenceEvaluator(_graph(proto), opsets={"": opset}).run(None, dict(inputs))
        return [np.asarray(result) for result in results]
    except InputError as error:
        raise node.refused(str(error)) from None
    except Exception as error:  # The evaluator has no error type of its own.
        raise node.refused(f"its constant cannot be computed: {_first_line(error)}") from None


def _without_domain(node: Node) -> onnx.NodeProto:
    proto = onnx.NodeProto()
    proto.CopyFrom(node.proto)
    proto.ClearField("domain")
    return proto


def _graph(proto: onnx.NodeProto) -> onnx.GraphProto:
    inputs, outputs = (
        [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(names) if name]
        for names in (proto.input, proto.output)
    )
    return helper.make_graph([proto], "constant", inputs, outputs)


def _output_values(proto: onnx.NodeProto, opset: int, inputs: Mapping[str, NDArray[Any]]) -> int:
    """Return the size of the result without making it: a few bytes can ask for terabytes."""
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    }
    data = {
        name: numpy_helper.from_array(x, name)
        for name, x in inputs.items()
        if x.size <= _SHAPE_VALUES
    }
    schema = onnx.defs.get_schema(proto.op_type, opset)
    opsets = [helper.make_opsetid("", opset)]
    inferred = shape_inference.infer_node_outputs(schema, proto, types, data, opset_imports=opsets)
    total = 0
    for name in proto.output:
        tensor = inferred[name].tensor_type
        known = all(dim.HasField("dim_value") and dim.dim_value >= 0 for dim in tensor.shape.dim)
        if not (tensor.HasField("shape") and known):
            raise ValueError("its shape is unknown")
        total += math.prod(dim.dim_value for dim in tensor.shape.dim)
    return total


def _first_line(error: Exception) -> str:
    return quoted(str(error).strip().partition("\n")[0])
