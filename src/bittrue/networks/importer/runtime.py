"""Runs a model's own nodes in ONNX Runtime, as a second opinion on each imported layer."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from bittrue.errors import ToolError
from bittrue.networks.importer import require
from bittrue.networks.importer.model_file import Model, quoted
from bittrue.networks.importer.tensor import Origin
from bittrue.networks.importer.walk import Imported
from bittrue.networks.network import INPUT

# Every ONNX Runtime that bittrue supports reads it, and it has all that the importer takes.
_IR_VERSION = 10

_Floats = NDArray[np.float32]


def layer_outputs(imported: Imported, x: NDArray[np.floating]) -> dict[str, _Floats]:
    """Return each layer that has an origin, as (1, C, H, W), for the one input `x`."""
    onnxruntime, model, origins = require("onnxruntime"), imported.model, imported.origins
    wanted = {name: origin for name, origin in origins.items() if name != INPUT}
    tensors, order = [origin.tensor for origin in wanted.values()], origins[INPUT].order
    image = (x.ravel() if order is None else x.ravel()[order]).reshape(1, *model.dims)
    batch = image.repeat(model.batch, axis=0).astype(helper.tensor_dtype_to_np_dtype(model.type))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # Its optimiser makes the same kind of folds, so it could share a mistake.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = False
    content = _exposing(model, tensors).SerializeToString()
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        results = session.run(tensors, {model.input: batch})
    except Exception as error:  # Its errors have no base class of their own.
        raise ToolError(f"ONNX Runtime cannot run the model: {quoted(str(error))}") from None
    return {
        name: _as_layer(result[0], origin)
        for (name, origin), result in zip(wanted.items(), results, strict=True)
    }


def _exposing(model: Model, tensors: list[str]) -> onnx.ModelProto:
    """Return the live part of the model, at the size that was imported, with these outputs."""
    original = model.proto.graph
    live = {*model.constants, *(name for node in model.nodes for name in node.outputs if name)}
    proto = onnx.ModelProto(ir_version=_IR_VERSION)
    proto.opset_import.append(helper.make_opsetid("", model.nodes[0].opset))
    graph = proto.graph
    graph.name = "reference"
    graph.node.extend(node for node in original.node if live.intersection(node.output))
    graph.initializer.extend(tensor for tensor in original.initializer if tensor.name in live)
    shape = (model.batch, *model.dims)
    graph.input.append(helper.make_tensor_value_info(model.input, model.type, shape))
    graph.output.extend(map(helper.make_empty_tensor_value_info, tensors))
    return proto


def _as_layer(values: NDArray[np.floating], origin: Origin) -> _Floats:
    flat = values.ravel().astype(np.float32, copy=False)
    if origin.order is not None:
        moved, flat = flat, np.empty_like(flat)
        flat[origin.order] = moved
    return flat.reshape(1, *origin.shape)
