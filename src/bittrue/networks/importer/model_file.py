"""Opens an ONNX file and its external data, within limits of size, as plain nodes and arrays."""

import difflib
import math
import os
import re
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from bittrue.errors import InputError

MAX_FILE_BYTES = 512 << 20
#: In all constants together, whether stored or computed.
MAX_VALUES = 1 << 27
MAX_NODES = 20_000
#: Before this, arithmetic broadcast by other rules.
FIRST_OPSET = 7
FLOAT_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.BFLOAT16)
#: QONNX's operators, with how many inputs each can have.
QONNX_INPUT_COUNTS = {
    "Quant": (4,), "IntQuant": (4,), "BipolarQuant": (2,), "Trunc": (5, 6), "MultiThreshold": (2,),
}  # fmt: skip

_QONNX_DOMAINS = ("qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas")
_EXPORT = "Export the model with torch.onnx.export, or with model.export(format='onnx') in Keras."
_OTHER_FORMATS = {
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the model itself with: git lfs pull",
    rb"PK\x03\x04": f"a zip archive, as .pt and .keras files are. {_EXPORT}",
    rb"\x80[\x02-\x05]": f"a pickle, as older .pt files are. {_EXPORT}",
    rb"\x89HDF": f"an HDF5 file, as .h5 files are. {_EXPORT}",
    rb".{4}TFL3": f"a TensorFlow Lite file. {_EXPORT}",
    rb'.{4}\x00{4}\{"': f"a safetensors file, which holds weights but no graph. {_EXPORT}",
    rb"(?i)\s*<(!doctype|html)": "a web page. Download the model itself.",
}
_DAMAGE = (ValueError, LookupError, TypeError, OverflowError)


def quoted(text: object) -> str:
    """Return a user's text as it may stand in a message: short, and free of control characters."""
    return repr(text if len(str(text)) <= 120 else f"{str(text)[:60]}...{str(text)[-57:]}")


class Refusal(InputError):
    """These nodes are at fault, so a graph without them may still be read."""

    def __init__(self, message: str, nodes: Sequence["Node"]) -> None:
        super().__init__(message)
        self.nodes = nodes


@dataclass(frozen=True, eq=False)
class Node:
    #: Outside ONNX's own domain and QONNX's, it is `domain.Operator`.
    op: str
    #: Its first output's name, if it has none.
    name: str
    #: An optional one that is left out is "".
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    opset: int
    proto: onnx.NodeProto

    def __str__(self) -> str:
        return f"node {quoted(self.name)} ({quoted(self.op)[1:-1]})"

    def refused(self, reason: str) -> InputError:
        return Refusal(f"{self}: {reason}", [self])


@dataclass(frozen=True, eq=False)
class Model:
    producer: str
    input: str
    #: The input's element type, as ONNX numbers them.
    type: int
    #: The input's shape, with a dynamic batch as 1 and any other dynamic axis as 0.
    batch: int
    dims: tuple[int, ...]
    constants: Mapping[str, NDArray[Any]]
    #: Only those that an output depends on.
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]
    #: The external data of `constants` is inside it.
    proto: onnx.ModelProto

    def computed_nodes(self, with_shapes: bool = False) -> list[Node]:
        """Return those that read the input's values, however indirectly, or else its shape."""
        computed, nodes = {self.input}, []
        for node in self.nodes:
            if not computed.isdisjoint(node.inputs):
                nodes.append(node)
                if with_shapes or node.op != "Shape":
                    computed.update(filter(None, node.outputs))
        return nodes


def from_proto(proto: onnx.ModelProto, folder: Path, cut: Sequence[str] | None = None) -> Model:
    """`folder` holds any external data. `cut` names tensors or nodes to take as the outputs."""
    graph, opset = proto.graph, _opset(proto)
    if len(graph.node) > MAX_NODES:
        raise InputError(f"it has {len(graph.node):,} nodes, and at most {MAX_NODES:,} are read")
    written = [tensor.name for tensor in graph.initializer]
    initialised = set(written)  # Older exporters list the weights among the inputs.
    inputs = [value for value in graph.input if value.name not in initialised]
    if len(inputs) != 1:
        names = "".join(f", {quoted(value.name)}" for value in inputs[:4])
        # Keras exports the constants of its Normalization layer as inputs, without their values.
        advice = ". Export it without its Normalization layer, and give --mean and --std."
        advice *= "/normalization" in names
        raise InputError(f"a network has one input, and this has {len(inputs)}{names}{advice}")
    written += [inputs[0].name, *(name for node in graph.node for name in node.output if name)]
    if len(set(written)) != len(written):
        raise InputError("it is damaged: two tensors have the same name")

    outputs = tuple(value.name for value in graph.output) if cut is None else _tensors(graph, cut)
    needed, protos = set(outputs), []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(filter(None, node.input))
            protos.append(node)
    protos.reverse()

    stored = {tensor.name: tensor for tensor in graph.initializer if tensor.name in needed}
    nodes = []
    for node in protos:
        if _op(node) == "Constant" and [a.name for a in node.attribute] == ["value"]:
            stored[node.output[0]] = node.attribute[0].t
        else:
            nodes.append(_node(node, opset))
    check_size(sum(abs(math.prod(tensor.dims)) for tensor in stored.values()))
    constants = {name: _array(name, tensor, folder) for name, tensor in stored.items()}
    batch, *dims = _input_shape(inputs[0])
    producer, name, kind = (
        str(proto.producer_name),
        inputs[0].name,
        inputs[0].type.tensor_type.elem_type,
    )
    return Model(producer, name, kind, batch, tuple(dims), constants, tuple(nodes), outputs, proto)


def check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"the constants come to {values:,} values, and the limit is {MAX_VALUES:,}"
        )


def parse(path: Path) -> onnx.ModelProto:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is not a file. Name the .onnx file itself.")
    with path.open("rb") as file:
        start = file.read(64)
        for pattern, what in _OTHER_FORMATS.items():
            if re.match(pattern, start, re.DOTALL):
                raise InputError(f"this is not an ONNX model but {what}")
        if status.st_size > MAX_FILE_BYTES:
            raise InputError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB, the most that is read")
        content = start + file.read(MAX_FILE_BYTES)
    if not content:
        raise InputError("it is empty")
    proto = onnx.ModelProto()
    try:
        proto.ParseFromString(content)
    except (DecodeError, UnicodeError):
        raise InputError("it is damaged, cut short or not an ONNX model") from None
    if not proto.graph.output:
        raise InputError("it is damaged or not an ONNX model: it holds no graph with an output")
    return proto


def _tensors(graph: onnx.GraphProto, names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str) or not names:
        raise InputError(f"the outputs must be a list of tensors or nodes, not {quoted(names)}")
    known = {str(node.name): node.output[0] for node in graph.node if node.name and node.output}
    known |= {str(name): name for node in graph.node for name in node.output if name}
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = "".join(f". Did you mean {quoted(each)}?" for each in close)
            raise InputError(f"it computes no tensor and has no node named {quoted(name)}{hint}")
    tensors = tuple(known[name] for name in names)
    if repeated := [name for name in tensors if tensors.count(name) > 1]:
        raise InputError(f"the outputs name the tensor {quoted(repeated[0])} twice")
    return tensors


def _opset(proto: onnx.ModelProto) -> int:
    versions = {entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")}
    if len(versions) != 1:
        raise InputError("it is damaged or cut short: it does not name one ONNX opset")
    (version,), last = versions, onnx.defs.onnx_opset_version()
    if not FIRST_OPSET <= version <= last:
        raise InputError(
            f"its opset is {version}, and {FIRST_OPSET} to {last} are read. Export it with one."
        )
    return version


def _input_shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    tensor, name = value.type.tensor_type, quoted(value.name)
    if tensor.elem_type not in FLOAT_TYPES:
        raise InputError(f"its input {name} does not hold floats. Export the float network.")
    dims = [max(dim.dim_value, 0) for dim in tensor.shape.dim]
    if not 2 <= len(dims) <= 4:
        raise InputError(
            f"its input {name} has {len(dims)} axes. A batch of vectors or images has 2 to 4."
        )
    return (max(dims[0], 1), *dims[1:])


def _op(node: onnx.NodeProto) -> str:
    is_qonnx = node.domain in _QONNX_DOMAINS and node.op_type in QONNX_INPUT_COUNTS
    is_plain = is_qonnx or node.domain in ("", "ai.onnx")
    return str(node.op_type) if is_plain else f"{node.domain}.{node.op_type}"


def _node(proto: onnx.NodeProto, opset: int) -> Node:
    name, attributes = str(proto.name or proto.output[0]), {}
    for attribute in proto.attribute:
        # ONNX's own code would look for such data in the working folder.
        if attribute.t.data_location == TensorProto.EXTERNAL:
            raise InputError(f"node {quoted(name)} has an attribute in an external file")
        try:
            value = helper.get_attribute_value(attribute)
        except _DAMAGE:
            raise InputError(f"node {quoted(name)} has a damaged attribute") from None
        is_text = isinstance(value, bytes)
        attributes[attribute.name] = value.decode(errors="replace") if is_text else value
    return Node(_op(proto), name, tuple(proto.input), tuple(proto.output), attributes, opset, proto)


def _array(name: str, tensor: TensorProto, folder: Path) -> NDArray[Any]:
    try:
        dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.data_type))
        if min(tensor.dims, default=0) < 0 or dtype.kind in "Oc":
            raise ValueError("it is not an array of real numbers")
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor.raw_data = _external(tensor, math.prod(tensor.dims) * dtype.itemsize, folder)
            tensor.data_location = TensorProto.DEFAULT
            del tensor.external_data[:]
        if tensor.data_type == TensorProto.BFLOAT16:
            return numpy_helper.to_array(tensor).astype(np.float32)
        return numpy_helper.to_array(tensor)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"its tensor {quoted(name)} is damaged: {quoted(str(error))}") from None


def _external(tensor: TensorProto, size: int, folder: Path) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location, offset = entries["location"], int(entries.get("offset", 0))
    where = f"its weights are in {quoted(location)}"
    path = Path(os.path.realpath(folder / location))
    if not path.is_relative_to(os.path.realpath(folder)):
        raise InputError(f"{where}, which is outside the model's folder. Copy both into one.")
    if not path.is_file():
        raise InputError(f"{where}, which is missing. Put that file beside the model.")
    if offset < 0 or int(entries.get("length", size)) != size:
        raise ValueError("its place in the external file does not fit its shape")
    with path.open("rb") as file:
        if file.read(23) == b"version https://git-lfs":
            raise InputError(f"{where}, which is a Git LFS pointer. Fetch it with: git lfs pull")
        if offset + size > path.stat().st_size:
            raise InputError(f"{where}, which is cut short")
        file.seek(offset)
        return file.read(size)
