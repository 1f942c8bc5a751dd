"""Visits a model's nodes in order: folds the constant ones, and hands the others to readers."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from bittrue.errors import InputError

# Importing a module of readers registers them.
from bittrue.networks.importer import (  # noqa: F401
    activations,
    affine,
    constants,
    copies,
    joins,
    layers,
    layout,
    qdq,
)
from bittrue.networks.importer.builder import Builder
from bittrue.networks.importer.model_file import Model, Node, Refusal, quoted
from bittrue.networks.importer.operators import OPERATORS, Operator, Step
from bittrue.networks.importer.tensor import Operand, Origin, Padding, Tensor, channels_last
from bittrue.networks.network import INPUT, Network

_LISTED_OPERATORS = 8
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Imported:
    network: Network
    model: Model
    #: Of the input, and of each layer whose output is still a tensor of the model after folding.
    origins: Mapping[str, Origin]


def read(model: Model, name: str) -> Imported:
    builder = Builder(model)
    with visited(model, builder, OPERATORS, Tensor(INPUT, model.dims)) as results:
        network = builder.finish(name, tuple(output(builder, *item) for item in results.items()))
    builder.note_origin(model.input, Tensor(INPUT, model.dims))
    return Imported(network, model, builder.origins)


@contextmanager
def visited(
    model: Model, builder: Builder, operators: Mapping[str, Operator], source: Tensor
) -> Iterator[dict[str, Operand]]:
    """Read every node with `operators`, and give what the model's outputs have become."""
    _check_operators(model, operators)
    readers = Counter(model.outputs)
    readers.update(name for node in model.nodes if node.op != "Shape" for name in node.inputs)
    last_reader = {name: node for node in model.nodes for name in node.inputs}
    values: dict[str, Operand] = {"": None, **model.constants}
    values[model.input] = source
    codes = builder.codes
    constant_values = sum(array.size for array in model.constants.values())
    # Readers refuse a result that is not finite, with a better message than NumPy's.
    with np.errstate(all="ignore"):
        for node in model.nodes:
            constants.check_schema(node)
            operands = tuple(_look_up(values, name, node) for name in node.inputs)
            if any(isinstance(operand, Tensor) for operand in operands):
                step = Step(builder, node, operands)
                result = _read_node(step, operators[node.op])
                if isinstance(result, Tensor) and readers[node.outputs[0]] > 1:
                    result = replace(result, owned=())
                if isinstance(result, Tensor) and result.source != INPUT:
                    builder.note_origin(node.outputs[0], result)
                    qdq.note_weights(step, result)
                values[node.outputs[0]] = result
            else:
                named = zip(node.inputs, operands, strict=True)
                arrays = {name: x for name, x in named if isinstance(x, np.ndarray)}
                results = constants.fold(node, arrays, constant_values)
                constant_values += sum(array.size for array in results)
                values.update(zip(node.outputs, results, strict=False))
                if (found := qdq.constant_codes(node, arrays, codes)) is not None:
                    codes[node.outputs[0]] = found
            for done in set(node.inputs) - {"", *model.outputs}:
                if last_reader[done] is node:
                    del values[done]
                    codes.pop(done, None)
        yield {name: values.get(name) for name in model.outputs}


def _check_operators(model: Model, operators: Mapping[str, Operator]) -> None:
    """Name all the unsupported operators at once, so that a user need not find them one by one."""
    computed = set(model.computed_nodes())
    first: dict[str, Node] = {}
    refused = []
    for node in model.nodes:
        if node.op not in (operators if node in computed else constants.FOLDED):
            first.setdefault(node.op, node)
            refused.append(node)
    if first:
        listed = ", ".join(map(str, list(first.values())[:_LISTED_OPERATORS]))
        more = len(first) - _LISTED_OPERATORS
        page = "docs/onnx.md" if operators is OPERATORS else "docs/trained.md"
        is_quantised = any(map(qdq.is_other_form, first))
        raise Refusal(
            f"unsupported operator{'s' * (len(first) > 1)} at {listed}"
            + (f" and {more} more. " if more > 0 else ". ")
            + (qdq.ADVICE if is_quantised else f"See {page} for the list."),
            refused,
        )


def _look_up(values: dict[str, Operand], name: str, node: Node) -> Operand:
    if name not in values:
        raise node.refused(
            f"it reads {quoted(name)}, which is not a constant or an earlier node's first output"
        )
    return values[name]


def _read_node(step: Step, operator: Operator) -> Operand:
    if unknown := step.node.attributes.keys() - operator.attributes:
        raise step.refused(f"the attribute {min(map(quoted, unknown))} is not supported")
    for x in step.operands:
        if isinstance(x, Tensor) and x.padding and not operator.after_pad:
            raise _unused(x.padding)
        if isinstance(x, Tensor) and x.dropped and not operator.after_softmax:
            raise x.dropped.refused("it is supported only at the end of the network")
        if isinstance(x, Tensor) and x.grid and not operator.on_integers:
            raise step.refused(f"it works on the integers of {x.grid.node}. {qdq.ADVICE}")
    return operator.read(step)


def _unused(padding: Padding) -> InputError:
    return padding.node.refused("it is supported only straight before a convolution or a pool")


def output(builder: Builder, name: str, x: Operand) -> str:
    if not isinstance(x, Tensor) or x.source == INPUT:
        raise InputError(f"its output {quoted(name)} does not come from a layer")
    if x.padding:
        raise _unused(x.padding)
    if x.grid:
        raise x.grid.node.refused("an output must be in floats, so a DequantizeLinear must follow")
    if x.affine:
        raise affine.stuck(x, "no layer with weights follows")
    if x.order is not None:
        channels, height, width = shape = builder.shape_of(x)
        is_last = x.dims in ((height, width, channels), (height * width, channels))
        if not is_last or (x.order != channels_last(shape)).any():
            raise InputError(f"its output {quoted(name)} is transposed, which is not supported")
        _log.warning("The output %s has its channels last. Here they come first.", quoted(name))
    if x.dropped:
        _log.warning(
            "The final %s is left out: the outputs are the scores before it, which rank the same.",
            x.dropped,
        )
    return x.source
