"""What each precision costs a network, and when that deserves a warning."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from rich.console import Console

from bittrue.networks import accuracy, quantizer
from bittrue.networks.accuracy import FLOAT, Figures
from bittrue.networks.clustering import PRECISIONS, Precision
from bittrue.networks.network import Network
from bittrue.reports import terminal

# Beyond these, a precision gets a warning.
_MAX_POINTS_LOST, _MIN_AGREEMENT, _MAX_LONE_ERROR = 2.0, 0.95, 0.2
_BITS = {FLOAT: 32} | {precision.name: precision.bits for precision in PRECISIONS}
_TITLES = {FLOAT: FLOAT} | {precision.name: precision.title for precision in PRECISIONS}


def figures(network: Network, measured: Mapping[str, Figures]) -> dict[str, Any]:
    return {
        name: {**dataclasses.asdict(row), "weight_bytes": _weight_bytes(network, name)}
        for name, row in measured.items()
    }


def show(console: Console, network: Network, measured: Mapping[str, Figures]) -> None:
    titles = {"accuracy": "Accuracy", "agreement": "Agrees with float", "error": "Output error"}
    shown = [key for key in titles if getattr(measured[FLOAT], key) is not None]
    table = terminal.table("", "Precision", *(titles[key] for key in shown), "Weight bytes")
    for name, row in measured.items():
        cells = (f"{getattr(row, key):.1%}" for key in shown)
        table.add_row(_TITLES[name], *cells, f"{_weight_bytes(network, name):,}")
    console.print(table, soft_wrap=False)


def warnings(
    network: Network,
    measured: Mapping[str, Figures],
    chosen: Precision,
    inputs: int,
    was_ternary: bool,
) -> list[str]:
    if not inputs:
        return [
            "without --data, the ranges of activations come from a stock photograph and nothing "
            "was measured. The network may be far less accurate than it could be."
        ]
    found = []
    if inputs < quantizer.MIN_CORRECTION_INPUTS:
        found.append(
            f"fewer than {quantizer.MIN_CORRECTION_INPUTS} inputs say little about accuracy, and "
            "are too few to correct gains and biases. Give a few hundred."
        )
    best = measured[FLOAT].accuracy
    found += near_chance(network, best)
    lone = network.shape_of(network.outputs[0])[0] == 1
    losses = {each.name: _loss(measured[each.name], best, lone) for each in PRECISIONS}
    if loss := losses[chosen.name]:
        advice = [f"use --precision {name}" for name in losses if not losses[name]][:1]
        if chosen.name == "ternary" and not was_ternary:
            advice.append("fine-tune the model with ternary weights")
        remedy = f" To avoid that, {', or '.join(advice)}." if advice else ""
        found.append(f"the saved network ({chosen.title}) {loss}.{remedy}")
    return found


def near_chance(network: Network, float_accuracy: float | None) -> list[str]:
    chance = 1 / accuracy.class_count(network)
    if float_accuracy is None or float_accuracy >= chance + (1 - chance) / 4:
        return []
    return [
        f"the float network itself gets only {float_accuracy:.1%} right. Check --mean, --std and "
        "the order of the labels."
    ]


def _loss(row: Figures, float_accuracy: float | None, lone_output: bool) -> str | None:
    """Say what a precision loses, if that is much."""
    if row.accuracy is not None and float_accuracy is not None:
        points = round(100 * (float_accuracy - row.accuracy), 1)
        if points > _MAX_POINTS_LOST:
            return f"loses {points} points of accuracy, from {float_accuracy:.1%}"
    elif lone_output and row.error is not None and row.error > _MAX_LONE_ERROR:
        # One output without labels may be a quantity, whose sign says little.
        return f"has an output error of {row.error:.1%}"
    if row.agreement is not None and row.agreement < _MIN_AGREEMENT:
        return f"changes {1 - row.agreement:.1%} of the float network's answers"
    return None


def _weight_bytes(network: Network, precision: str) -> int:
    return accuracy.weight_bytes(network, _BITS[precision])
