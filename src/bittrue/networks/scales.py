"""The scales that are settled before any layer is quantised.

A concatenation only copies, so the layers that feed it must all write at its scale, and the first
of them must already know what the last will need. A model that was quantised before brings its own.
"""

import itertools
import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.networks import inference
from bittrue.networks.network import COPIES, INPUT, POOLS, Layer, Network

_LISTED_NAMES = 4
# Scales in a file are float32.
_ROUNDING = 1e-6
_log = logging.getLogger(__name__)

_Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class _Group:
    """Tensors that must have one scale."""

    names: frozenset[str]
    #: The least scale that holds all their values.
    need: float
    #: The greatest at which each still saturates by its ceiling.
    limit: float = math.inf


def settle(
    network: Network, x: NDArray[np.float32], ranges: _Ranges
) -> tuple[Network, dict[str, float]]:
    """Return the float network to quantise, and the scale of each tensor that has no choice.

    `ranges` stand in for the calibration data `x`, for the tensors that they name. The network may
    gain layers that only change a scale.
    """
    joins = {layer.name for layer in network.layers if layer.op == "concat"}
    if not joins and not ranges:
        return network, {}
    own = {name: max(low / -128, high / 127) for name, (low, high) in ranges.items()}
    network, groups = _grouped(network, _needs(network, x, own))
    scales = {
        # Where calibration shows nothing, any scale serves that all agree on.
        name: group.need or min(1 / 127, group.limit)
        for name, group in groups.items()
        if not group.names.isdisjoint({*joins, *own})
    }
    if lopsided := [name for name, (low, high) in ranges.items() if low / -128 != high / 127]:
        _log.warning(
            "The model's ranges are not symmetric int8 at %s. Each becomes the symmetric range "
            "that covers it, which has coarser steps.", listed(lopsided),
        )  # fmt: skip
    if shared := [name for name in own if scales[name] > own[name] * (1 + _ROUNDING)]:
        _log.warning(
            "A concatenation or a pool keeps one scale, so the model's own gives way to a larger "
            "one at %s.", listed(shared),
        )  # fmt: skip
    return network, scales


def peak(values: NDArray[Any], name: str) -> float:
    if not math.isfinite(largest := float(np.abs(values).max())):
        raise InputError(f"{name} reaches NaN or infinity on the calibration data")
    return largest


def listed(names: list[str]) -> str:
    more = len(names) - _LISTED_NAMES
    return ", ".join(names[:_LISTED_NAMES]) + f" and {more} more" * (more > 0)


def _needs(network: Network, x: NDArray[np.float32], own: Mapping[str, float]) -> dict[str, float]:
    """Return the least scale of each tensor, or 0 if those that share its scale decide."""
    # Saturation commutes with repeats and maxima, so a range after them serves before them too.
    unknown = set(network.outputs)
    for layer in reversed(network.layers):
        if layer.op not in ("resize", "maxpool") or (
            layer.name in unknown and layer.name not in own
        ):
            unknown.update(layer.inputs)
    unknown -= {*own, *(layer.name for layer in network.layers if layer.op in (*COPIES, *POOLS))}
    needs = dict.fromkeys([INPUT, *(layer.name for layer in network.layers)], 0.0) | dict(own)
    if INPUT in unknown:
        needs[INPUT] = peak(x, "the input") / 127
    last_reader = {name: layer for layer in network.layers for name in layer.inputs}
    real: dict[str, NDArray[Any]] = {INPUT: x}
    for layer in network.layers if unknown - {INPUT} else ():
        with np.errstate(over="ignore", invalid="ignore"):
            real[layer.name] = inference.apply(layer, real)
        if layer.name in unknown:
            needs[layer.name] = peak(real[layer.name], f"layer {layer.name!r}") / 127
        for name in {name for name in layer.inputs if last_reader[name] is layer}:
            del real[name]
    return needs


def _grouped(network: Network, needs: Mapping[str, float]) -> tuple[Network, dict[str, _Group]]:
    groups = {INPUT: _Group(frozenset([INPUT]), needs[INPUT])}
    free_names = (f"rescale{n}" for n in itertools.count(1) if f"rescale{n}" not in needs)
    layers = []
    for layer in network.layers:
        limit = layer.ceiling / 127
        group = _Group(frozenset([layer.name]), min(needs[layer.name], limit), limit)
        if layer.op in (*COPIES, *POOLS):
            need = max(groups[name].need for name in layer.inputs)
            inputs = {name: name for name in layer.inputs}
            for name in inputs:
                # At the others' scale a ReLU6 would no longer saturate at 6, so it keeps its own.
                if groups[name].limit < need:
                    new = inputs[name] = next(free_names)
                    layers.append(Layer(new, "clip", (name,), network.shape_of(name)))
                    groups[new] = _Group(frozenset([new]), need)
            layer = replace(layer, inputs=tuple(inputs[name] for name in layer.inputs))
            group = _merged([group, *(groups[name] for name in layer.inputs)])
        groups.update(dict.fromkeys(group.names, group))
        layers.append(layer)
    return replace(network, layers=tuple(layers)), groups


def _merged(groups: Iterable[_Group]) -> _Group:
    names, needs, limits = zip(*((g.names, g.need, g.limit) for g in groups), strict=True)
    return _Group(frozenset().union(*names), min(max(needs), *limits), min(limits))
