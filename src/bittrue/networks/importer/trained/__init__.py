"""Reads a model that was trained quantised straight into integers. See docs/trained.md.

A layer keeps its weights' codes, and adds up its input's levels. The float steps that follow wait
in the tensor's `chain`, until a quantiser turns them all into that layer's thresholds.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx

from bittrue.errors import InputError
from bittrue.golden._low_bit import BIPOLAR, INT8, TERNARY, Levels
from bittrue.networks.importer import qonnx, walk
from bittrue.networks.importer.model_file import Model, Node
from bittrue.networks.importer.operators import OPERATORS
from bittrue.networks.importer.tensor import Order

# Importing a module of readers registers them.
from bittrue.networks.importer.trained import elementwise, endings, layers  # noqa: F401
from bittrue.networks.importer.trained.chain import Crossings
from bittrue.networks.importer.trained.state import (
    READERS,
    Activation,
    Coded,
    InputGrid,
    Progress,
)
from bittrue.networks.network import INPUT, Network

__all__ = ["InputGrid", "Trained", "has_low_bit_activations", "is_trained", "read"]

_LAYOUT = "Identity Dropout Shape Transpose Reshape Flatten Squeeze Unsqueeze Pad"
_OPERATORS = READERS | {op: OPERATORS[op] for op in f"{_LAYOUT} Softmax LogSoftmax".split()}
_NAMED_TYPES = {"BIPOLAR": BIPOLAR, "TERNARY": TERNARY, "BINARY": Levels(0, 1)}


@dataclass(frozen=True)
class Ambiguity:
    """A runtime may put this threshold anywhere from `earliest` to `latest`."""

    channel: int
    index: int
    earliest: float
    threshold: float
    latest: float


@dataclass(frozen=True, eq=False)
class Trained:
    network: Network
    model: Model
    #: Of the input and of each layer that has thresholds.
    crossings: Mapping[str, Crossings]
    activations: Mapping[str, Activation]
    #: The tensor that the first output equals. A final softmax or sigmoid comes after it.
    output: str
    #: For each element of the model's input and of that tensor, its index in the network's.
    input_order: Order | None
    output_order: Order | None
    #: The layers whose weights were floats, and are rounded to 8 bits.
    rounded: tuple[str, ...]
    #: The input's levels, if the model has no quantiser there.
    grid: InputGrid | None
    #: Whether the model states those levels. If not, they are the caller's choice.
    grid_is_stated: bool

    def ambiguous(self, name: str) -> list[Ambiguity]:
        """Return the thresholds of a layer, or of the input, that float32's rounding can move."""
        if not (found := self.crossings.get(name)):
            return []
        ends = (found.earliest, found.nominal, found.latest)
        return [
            Ambiguity(channel, index, *(end[channel, index].item() for end in ends))
            for channel, index in np.argwhere(found.earliest != found.latest).tolist()
        ]


def has_low_bit_activations(model: Model) -> bool:
    """Say whether it quantises an activation in a way that plain 8-bit QDQ does not."""
    return _any_is_low_bit(model, model.computed_nodes())


def is_trained(model: Model) -> bool:
    """Say whether it quantises activations, and is more than plain 8-bit QDQ."""
    computed = model.computed_nodes()
    has_quantiser = any(node.op == "QuantizeLinear" for node in computed)
    return _any_is_low_bit(model, model.nodes if has_quantiser else computed)


def _any_is_low_bit(model: Model, nodes: Sequence[Node]) -> bool:
    clipped = {name for node in model.nodes if node.op == "Clip" for name in node.outputs}

    def is_low_bit(node: Node) -> bool:
        if node.op != "DequantizeLinear":
            return node.op in qonnx.OPS
        types = (
            model.constants[name].dtype.name for name in node.inputs if name in model.constants
        )
        is_clipped = not clipped.isdisjoint(node.inputs[:1])
        return is_clipped or any(name.endswith(("int2", "int4")) for name in types)

    return any(map(is_low_bit, nodes))


def read(model: Model, name: str, grid: InputGrid | None = None) -> Trained:
    """`grid` is for an input that the model neither quantises nor states an integer type for."""
    if model.type != onnx.TensorProto.FLOAT:
        raise InputError("a model that was trained quantised must have a float32 input")
    stated = _stated_levels(model)
    builder = Progress(model, InputGrid(stated) if stated else grid or InputGrid(INT8))
    source = Coded(INPUT, model.dims, unquantised=INPUT)
    makers = {node.outputs[0]: node for node in model.nodes}
    with walk.visited(model, builder, _OPERATORS, source) as results:
        for tensor, x in results.items():
            if isinstance(x, Coded) and x.source != INPUT and not x.grid:
                results[tensor] = endings.as_output(builder, makers[tensor], x)
        outputs = tuple(walk.output(builder, tensor, x) for tensor, x in results.items())
    network, first = builder.finish(name, outputs), results[model.outputs[0]]
    assert isinstance(first, Coded)
    return Trained(
        replace(
            network, input=replace(network.input, thresholds=builder.input_thresholds), prior=None
        ),
        model,
        builder.crossings,
        {
            layer: Activation(tensor, builder.order_of(x), reals)
            for layer, (tensor, x, reals) in builder.activations.items()
        },
        first.dropped.inputs[0] if first.dropped else model.outputs[0],
        builder.order_of(source),
        builder.order_of(first),
        tuple(builder.rounded),
        builder.grid if builder.uses_grid else None,
        stated is not None,
    )


def _stated_levels(model: Model) -> Levels | None:
    """FINN's tools give an input an integer type in an annotation, in place of a quantiser."""
    notes = (n for n in model.proto.graph.quantization_annotation if n.tensor_name == model.input)
    entries = {entry.key: entry.value for n in notes for entry in n.quant_parameter_tensor_names}
    kind = str(entries.get("finn_datatype"))
    if found := re.fullmatch(r"(U?)INT([2-8])", kind):
        count = 2 ** int(found[2])
        return Levels(0, count - 1) if found[1] else Levels(-count // 2, count // 2 - 1)
    return _NAMED_TYPES.get(kind)
