"""Runs a model's own nodes in ONNX Runtime, as a second opinion on each imported layer."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bittrue.errors import ToolError
from bittrue.networks.importer import constants, require
from bittrue.networks.importer.model_file import Model, quoted
from bittrue.networks.importer.tensor import Order
from bittrue.networks.importer.walk import Imported
from bittrue.networks.network import INPUT

#: Every ONNX Runtime that bittrue supports reads it, and it has all that the importer takes.
IR_VERSION = 10

_Floats = NDArray[np.float32]


def layer_outputs(imported: Imported, x: NDArray[np.floating]) -> dict[str, _Floats]:
    """Return each layer that has an origin, as (1, C, H, W), for the one input `x`."""
    model, origins = imported.model, imported.origins
    wanted = {name: origin for name, origin in origins.items() if name != INPUT}
    tensors, order = [origin.tensor for origin in wanted.values()], origins[INPUT].order
    image = (x.ravel() if order is None else x.ravel()[order]).reshape(1, *model.dims)
    batch = image.repeat(model.batch, axis=0).astype(helper.tensor_dtype_to_np_dtype(model.type))
    results = session(exposing(model, tensors))({model.input: batch})
    return {
        name: in_layer_order(result[0], origin.order, origin.shape)
        for (name, origin), result in zip(wanted.items(), results, strict=True)
    }


def session(proto: onnx.ModelProto) -> Callable[[Mapping[str, NDArray[Any]]], list[NDArray[Any]]]:
    """Return a function from a model's inputs to its outputs."""
    onnxruntime = require("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # Its optimiser makes the same kind of folds, so it could share a mistake.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = False

    def guarded(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:  # Its errors have no base class of their own.
            raise ToolError(f"ONNX Runtime cannot run the model: {quoted(str(error))}") from None

    content = proto.SerializeToString()
    made = guarded(onnxruntime.InferenceSession, content, options, ["CPUExecutionProvider"])
    return lambda inputs: guarded(made.run, None, inputs)


def exposing(model: Model, tensors: list[str]) -> onnx.ModelProto:
    """Return the live part of the model, at the size that was imported, with these outputs."""
    original = model.proto.graph
    live = {*model.constants, *(name for node in model.nodes for name in node.outputs if name)}
    proto = onnx.ModelProto(ir_version=IR_VERSION)
    proto.opset_import.append(helper.make_opsetid("", model.nodes[0].opset))
    graph = proto.graph
    graph.name = "reference"
    # ONNX Runtime lacks QONNX's operators, so the weights that they give become constants.
    made = constants.qonnx_results(model)
    needed = live - made.keys()
    graph.node.extend(node for node in original.node if needed.intersection(node.output))
    graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in made.items())
    graph.initializer.extend(tensor for tensor in original.initializer if tensor.name in live)
    shape = (model.batch, *model.dims)
    graph.input.append(helper.make_tensor_value_info(model.input, model.type, shape))
    graph.output.extend(map(helper.make_empty_tensor_value_info, tensors))
    return proto


def in_layer_order(values: NDArray[Any], order: Order | None, shape: tuple[int, ...]) -> _Floats:
    flat = values.ravel().astype(np.float32, copy=False)
    if order is not None:
        moved, flat = flat, np.empty_like(flat)
        flat[order] = moved
    return flat.reshape(1, *shape)
