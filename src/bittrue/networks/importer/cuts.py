"""Finds where to cut a model whose end cannot be read, such as a detector's decoding head."""

import logging
import shlex
from collections.abc import Callable, Sequence

from bittrue.errors import InputError
from bittrue.networks.importer.model_file import Model, Node, Refusal

_WEIGHTED = ("Conv", "Gemm", "MatMul")
_LAYOUT = ("Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze")
# Each reads the model again. A detector needs one for each of its heads.
_ATTEMPTS = 8
_MAX_TEXT = 1000


def advice(model: Model, refusal: Refusal, read: Callable[[Sequence[str]], Model]) -> str:
    """Return a sentence that names outputs at which `read` succeeds, or nothing.

    `read` imports the model with other outputs. A cut that loses most of the layers is no help.
    """
    refused, total = set[str](), _weighted(model)
    # The notes of these trials are about a network that the user did not ask for.
    logger = logging.getLogger(__package__)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        for _ in range(_ATTEMPTS):
            refused.update(name for node in refusal.nodes for name in node.outputs if name)
            outputs = _before(model, refused)
            text = shlex.quote(",".join(outputs))
            if not outputs or len(text) > _MAX_TEXT or not text.isprintable():
                break
            try:
                kept = _weighted(read(outputs))
            except Refusal as error:
                refusal = error
            except InputError:
                break
            else:
                return (2 * kept > total) * (
                    f" The graph can be cut before that, keeping {kept} of its {total} layers with "
                    f"weights. If the command has the option, give: --outputs {text}"
                )
    finally:
        logger.setLevel(level)
    return ""


def _weighted(model: Model) -> int:
    return sum(node.op in _WEIGHTED for node in model.nodes)


def _before(model: Model, refused: set[str]) -> list[str]:
    """Return the last tensors that depend on none of those `refused`."""
    lost, ends = set(refused), []
    computed: dict[str, Node | None] = {model.input: None}
    for node in model.nodes:
        if not lost.isdisjoint((*node.inputs, *node.outputs)):
            lost.update(filter(None, node.outputs))
            ends += [name for name in node.inputs if name in computed]
        elif node.op != "Shape" and any(name in computed for name in node.inputs):
            computed[node.outputs[0]] = node
    names = {_as_image(name, computed) for name in ends} | set(model.outputs)
    return [name for name in computed if name in names - {model.input}]


def _as_image(name: str, computed: dict[str, Node | None]) -> str:
    """Go back past any rearranging since the last layer with weights, or the last join."""
    result = name
    while (node := computed[name]) and node.op not in _WEIGHTED:
        name, *others = (each for each in node.inputs if each in computed)
        if others:
            break
        if node.op in _LAYOUT:
            result = name
    return result
