"""Checks a node against ONNX's schema, and evaluates one whose inputs are all constant."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper, shape_inference

from bittrue.errors import InputError
from bittrue.networks.importer import qonnx
from bittrue.networks.importer.model_file import Model, Node, check_size, quoted

#: What exporters use to work out shapes, to fold batch norm, and to quantise weights. None is
#: random, and none costs much more than the size of its inputs and outputs.
FOLDED = frozenset({
    "Abs", "Add", "And", "Cast", "CastLike", "Ceil", "Clip", "Concat", "Constant",
    "ConstantOfShape", "Div", "Equal", "Expand", "Flatten", "Floor", "Gather", "Greater",
    "GreaterOrEqual", "Identity", "Less", "LessOrEqual", "Log", "Max", "Min", "Mod", "Mul", "Neg",
    "Not", "Or", "Pow", "Range", "Reciprocal", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin",
    "ReduceProd", "ReduceSum", "Reshape", "Round", "Shape", "Sign", "Size", "Slice", "Split",
    "Sqrt", "Squeeze", "Sub", "Tanh", "Transpose", "Unsqueeze", "Where",
    "DequantizeLinear", "QuantizeLinear", *qonnx.OPS,
})  # fmt: skip
#: An input that decides the shape of an output is no longer than this.
_SHAPE_VALUES = 64
#: The evaluator lacks the earlier forms of these, which mean the same.
_LEAST_OPSETS = {"DequantizeLinear": 19}


def check_schema(node: Node) -> None:
    """Refuse a node with the wrong number of inputs, or an attribute of the wrong type."""
    if node.op in qonnx.OPS:
        qonnx.check(node)
        return
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": node.opset}
    try:
        onnx.checker.check_node(_without_domain(node), context)
    except (onnx.checker.ValidationError, ValueError) as error:
        raise node.refused(f"it is not valid ONNX: {_first_line(error)}") from None


def fold(node: Node, inputs: Mapping[str, NDArray[Any]], values_so_far: int) -> list[NDArray[Any]]:
    if node.op in qonnx.OPS:
        return [quantised(node, inputs)[0]]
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


def quantised(node: Node, inputs: Mapping[str, NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the result of a QONNX operator, and its codes less their zero point."""
    x, *parameters = (inputs[name] for name in node.inputs)
    try:
        shapes = [] if node.op == "MultiThreshold" else [each.shape for each in parameters]
        # A scalar with a scale of [1] is still one value.
        if math.prod(np.broadcast_shapes(x.shape, *shapes)) == x.size:
            return qonnx.evaluate(node, x, parameters)
    except InputError:
        raise
    except ValueError:
        pass
    raise node.refused(f"its constants do not fit its input of {list(x.shape)}")


def qonnx_results(model: Model) -> dict[str, NDArray[Any]]:
    """Return the constants that a model's QONNX operators make, by tensor."""
    names, values = [n.outputs[0] for n in model.nodes if n.op in qonnx.OPS], dict(model.constants)
    for node in model.nodes if names else ():
        if all(name in values for name in node.inputs if name):
            inputs = {name: values[name] for name in node.inputs if name}
            values.update(zip(node.outputs, fold(node, inputs, 0), strict=False))
    return {name: values[name] for name in names if name in values}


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
