"""What quantisation costs: each network's answers beside the labels and the float network's."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.networks import datasets, inference
from bittrue.networks.network import Network

_log = logging.getLogger(__name__)

FLOAT = "float"


@dataclass(frozen=True)
class Figures:
    """Each is of the first output, as a fraction, or None where the data cannot give it."""

    #: Answers that equal the label.
    accuracy: float | None = None
    #: Answers that equal the float network's.
    agreement: float | None = None
    #: The RMS difference from the float network's output, over that output's RMS.
    error: float | None = None


def measure(
    network: Network, quantised: Mapping[str, Network], dataset: datasets.Dataset
) -> dict[str, Figures]:
    """Return the figures of the float `network`, as FLOAT, and of each quantised one."""
    _, *size = network.shape_of(network.outputs[0])
    labels = datasets.labels_among(dataset, class_count(network)) if size == [1, 1] else None
    totals = {name: np.zeros(3) for name in (FLOAT, *quantised)}
    done, energy = 0, 0.0
    for x in inference.batches(network, dataset.values):
        _log.debug("measuring: %d of %d inputs", done, len(dataset.values))
        with np.errstate(over="ignore", invalid="ignore"):
            exact = inference.run(network, x).astype(np.float64)
        if not np.isfinite(exact).all():
            raise InputError("the float network's output reaches NaN or infinity on this data")
        outputs = {FLOAT: exact} | {name: _real_output(q, x) for name, q in quantised.items()}
        for name, y in outputs.items():
            given = answers(y)
            right = 0 if labels is None else (given.ravel() == labels[done : done + len(x)]).sum()
            totals[name] += (right, (given == answers(exact)).sum(), ((y - exact) ** 2).sum())
        done, energy = done + len(x), energy + (exact**2).sum()
    return {
        name: Figures(
            accuracy=None if labels is None else float(right / done),
            agreement=float(same / (done * math.prod(size))),
            error=math.sqrt(squares / energy) if energy else None,
        )
        for name, (right, same, squares) in totals.items()
    }


def answers(scores: NDArray[Any]) -> NDArray[np.intp]:
    """Return the class at each place of (N, C, H, W) scores. A lone score says 1 if positive."""
    return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.intp)


def class_count(network: Network) -> int:
    return max(2, network.shape_of(network.outputs[0])[0])


def weight_bytes(network: Network, bits: int) -> int:
    """Return the memory of weights of this width, with each layer's packed into 32-bit words."""
    counts = (layer.weights.size for layer in network.layers if layer.weights is not None)
    return sum(4 * -(-count * bits // 32) for count in counts)


def _real_output(network: Network, x: NDArray[Any]) -> NDArray[np.float64]:
    scale = network.layer(network.outputs[0]).scale
    return inference.run(network, datasets.to_int8(x, network.input)).astype(np.float64) * scale
