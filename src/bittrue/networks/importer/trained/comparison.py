"""Runs a trained model's own nodes in floats, and holds the imported network to its tensors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from bittrue.golden import _low_bit
from bittrue.networks import low_bit
from bittrue.networks.importer import qonnx, runtime
from bittrue.networks.importer.model_file import Node
from bittrue.networks.importer.tensor import Order
from bittrue.networks.importer.trained import Trained
from bittrue.networks.importer.trained.state import Activation
from bittrue.networks.network import INPUT, Layer, Network

# Of the largest score that a layer can give.
_SCORE_TOLERANCE = 1e-5

_Array = NDArray[Any]
#: From the model's input to all of its tensors, by name.
Executor = Callable[[_Array], Mapping[str, _Array]]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each layer reads the model's own activations, so that one difference causes no others."""

    activations: int
    #: Those that differ at a threshold which was flagged as ambiguous.
    ambiguous: int
    #: All others that differ, and outputs that are further off than rounding explains.
    wrong: int
    #: The model's first output, as (N, C, H, W).
    output: NDArray[np.float64]


def executor(trained: Trained) -> Executor:
    """ONNX Runtime lacks QONNX's operators, so it runs the other nodes one at a time."""
    model, output = trained.model, trained.output
    sessions: dict[Node, Callable[[Mapping[str, _Array]], Sequence[_Array]]] = {}

    def run(nodes: Sequence[Node], tensors: dict[str, _Array]) -> dict[str, _Array]:
        for node in nodes:
            inputs = {name: tensors[name] for name in node.inputs if name}
            if node.op in qonnx.OPS:
                x, *parameters = (tensors[name] for name in node.inputs)
                tensors[node.outputs[0]], _ = qonnx.evaluate(node, x, parameters)
                continue
            if node not in sessions:
                sessions[node] = runtime.session(_alone(node, inputs))
            tensors.update(zip(filter(None, node.outputs), sessions[node](inputs), strict=True))
        return tensors

    if not any(node.op in qonnx.OPS for node in model.nodes):
        # Whole, it can also hold integers of 4 bits, for which NumPy has no type.
        names = [node.outputs[0] for node in model.nodes if node.op == "DequantizeLinear"]
        names = list(dict.fromkeys([*names, output]))
        whole = runtime.session(runtime.exposing(model, names))
        return lambda x: dict(zip(names, whole({model.input: x}), strict=True))
    varying = model.computed_nodes(with_shapes=True)
    constants = run([node for node in model.nodes if node not in varying], dict(model.constants))
    return lambda x: run(varying, {**constants, model.input: x})


def _alone(node: Node, inputs: Mapping[str, _Array]) -> onnx.ModelProto:
    typed = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.outputs if name]
    graph = helper.make_graph([node.proto], "node", typed, outputs)
    opsets = [helper.make_opsetid("", node.opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=runtime.IR_VERSION)


def compare(trained: Trained, x: NDArray[np.float32], execute: Executor) -> Comparison:
    """`x` holds real inputs, as (N, C, H, W)."""
    network, model, counts, outputs = trained.network, trained.model, np.zeros(3, int), []
    for image in x:
        flat = image.ravel() if trained.input_order is None else image.ravel()[trained.input_order]
        theirs = execute(flat.reshape(1, *model.dims).repeat(model.batch, axis=0))
        counts += _differences(trained, image[None], theirs)
        shape = network.shape_of(network.outputs[0])
        outputs.append(_as_layer(theirs[trained.output], trained.output_order, shape))
    activations, ambiguous, wrong = counts.tolist()
    return Comparison(activations, ambiguous, wrong, np.concatenate(outputs).astype(np.float64))


def _differences(trained: Trained, x: _Array, theirs: Mapping[str, _Array]) -> NDArray[np.int64]:
    network, counts = trained.network, np.zeros(3, int)
    # With the thresholds as they are, and with the ambiguous ones at either end.
    variants: list[dict[str, _Array]] = [{}, {}, {}]
    for name, layer in {INPUT: None, **{layer.name: layer for layer in network.layers}}.items():
        thresholds = layer.thresholds if layer else network.input.thresholds
        if thresholds:
            found = trained.crossings.get(name)
            limits = (found.earliest, found.latest) if found else (thresholds.values,) * 2
            for tensors, values in zip(variants, (thresholds.values, *limits), strict=True):
                sums = low_bit.sums(layer, tensors) if layer else x
                tensors[name] = _low_bit.threshold(sums, replace(thresholds, values=values))
        elif layer:
            for tensors in variants:
                tensors[name] = low_bit.apply(layer, tensors)
        if activation := trained.activations.get(name):
            ours, *ends = (tensors[name] for tensors in variants)
            ranks = _ranks(activation, theirs[activation.tensor], network.shape_of(name))
            levels = network.levels_of(name).values[ranks]
            is_allowed = (np.minimum(*ends) <= levels) & (levels <= np.maximum(*ends))
            differs = levels != ours
            counts += (ours.size, (differs & is_allowed).sum(), (differs & ~is_allowed).sum())
            for tensors in variants:
                tensors[name] = levels
    last = network.layer(network.outputs[0])
    wanted = _as_layer(theirs[trained.output], trained.output_order, last.shape)
    errors = np.abs(variants[0][last.name] * last.scale - wanted)
    counts[2] += (errors > _tolerance(network, last)).sum()
    return counts


def _tolerance(network: Network, last: Layer) -> float:
    """Return how far rounding can take an output from the model's. It grows with the range."""
    if not last.scores:
        return last.scale / 2
    largest = low_bit.largest_sums(last, [network.levels_of(name) for name in last.inputs])
    steps = largest * np.abs(last.scores.multipliers) + np.abs(last.scores.offsets)
    return last.scale * (1 + _SCORE_TOLERANCE * steps.max() / 2**last.scores.fraction_bits)


def _ranks(activation: Activation, tensor: _Array, shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Return which level each of the model's values is, from 0."""
    lowest, second = (activation.reals[:, k, None, None] for k in (0, 1))
    steps = (_as_layer(tensor, activation.order, shape) - lowest) / (second - lowest)
    return np.rint(steps).astype(np.intp).clip(0, activation.reals.shape[1] - 1)


def _as_layer(batch: _Array, order: Order | None, shape: tuple[int, ...]) -> _Array:
    return runtime.in_layer_order(batch[0], order, shape)
