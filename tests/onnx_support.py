"""Small ONNX models for the importer's tests, and ONNX Runtime as the judge of what they mean."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from bittrue.errors import InputError
from bittrue.networks import inference
from bittrue.networks.importer import read_onnx

#: The real exports that are in floats, and that need no cut.
FLOAT_EXPORTS = [
    path
    for path in sorted((Path(__file__).parent / "networks" / "models").glob("*.onnx"))
    if path.stem not in ("torch_detector_script", "torch_int8_script")
]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def onnx_op(op, *inputs, **attributes):
    feeds = {f"in{index}": value for index, value in enumerate(inputs)}
    node = helper.make_node(op, list(feeds), ["out"], **attributes)
    return ReferenceEvaluator(node).run(None, feeds)[0]


def op(op_type, *inputs, **attributes):
    """One node of a chain. It reads the node before it first, or wherever `...` stands.

    A string names a tensor: the input is `x`, and node `n3` writes `t3`. The rest are constants.
    """
    return op_type, inputs if any(x is ... for x in inputs) else (..., *inputs), attributes


def aside(op_type, *inputs, **attributes):
    """A node that reads only what it is given, and that `...` skips."""
    return op_type, inputs, attributes


def conv(outputs, inputs, kernel=3, **attributes):
    return op("Conv", normal(outputs, inputs, kernel, kernel), normal(outputs), **attributes)


def fc(outputs, inputs):
    return op("Gemm", normal(outputs, inputs), normal(outputs), transB=1)


def max_pool(kernel=2, **attributes):
    return op("MaxPool", kernel_shape=[kernel, kernel], **attributes)


def average_pool(kernel=2, **attributes):
    return op("AveragePool", kernel_shape=[kernel, kernel], **attributes)


def batch_norm(*scales, **attributes):
    bias, mean, variance = normal(3, len(scales))
    return op("BatchNormalization", np.float32(scales), bias, mean, variance**2 + 1, **attributes)


RELU, FLATTEN = op("Relu"), op("Flatten")
TO_FIRST, TO_LAST = op("Transpose", perm=[0, 3, 1, 2]), op("Transpose", perm=[0, 2, 3, 1])


def model_of(*chain, shape=("batch", 2, 6, 7), opset=19, dtype=np.float32, outputs=None):
    nodes, constants, last = [], [], "x"
    for index, (op_type, inputs, attributes) in enumerate(chain):
        names = [last if x is ... else x for x in inputs]
        for place, value in enumerate(names):
            if not isinstance(value, str):
                array, names[place] = np.asarray(value), f"c{index}_{place}"
                array = array.astype(dtype) if array.dtype.kind == "f" else array
                constants.append(numpy_helper.from_array(array, names[place]))
        nodes.append(helper.make_node(op_type, names, [f"t{index}"], f"n{index}", **attributes))
        last = f"t{index}" if any(x is ... for x in inputs) else last
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    results = [helper.make_tensor_value_info(name, kind, None) for name in outputs or [last]]
    source = helper.make_tensor_value_info("x", kind, shape)
    graph = helper.make_graph(nodes, "test", [source], results, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def save(folder, *chain, **options):
    onnx.save(model_of(*chain, **options), folder / "model.onnx")
    return folder / "model.onnx"


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_onnx(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


def check_equal(path, channels_last=False, then=None, tolerance=2e-5):
    """Return the imported network, once it has matched ONNX Runtime's outputs `then` applied."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # Its optimiser makes the same kind of folds, so it could share a mistake.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    (source,) = session.get_inputs()
    network = read_onnx(path)

    batch = source.shape[0] if isinstance(source.shape[0], int) else 5
    x = normal(batch, *network.input.shape)
    dtype = {"tensor(float16)": np.float16, "tensor(double)": np.float64}.get(source.type, x.dtype)
    theirs = (x.transpose(0, 2, 3, 1) if channels_last else x).reshape(batch, *source.shape[1:])
    tensors = inference.activations(network, x)
    results = session.run(None, {source.name: theirs.astype(dtype)})
    for name, expected in zip(network.outputs, results, strict=True):
        ours = tensors[name].reshape(batch, -1)
        if expected.ndim == 4 and not then:
            assert tensors[name].shape == expected.shape
        np.testing.assert_allclose(
            then(ours) if then else ours,
            expected.reshape(batch, -1),
            atol=tolerance * max(1, np.abs(expected).max()),
        )
    return network
