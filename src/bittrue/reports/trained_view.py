"""A network that was trained quantised: its integers, and how it compares with its model."""

import dataclasses
from typing import Any

from rich.console import Console

from bittrue.golden._shapes import ceil_div
from bittrue.networks import accuracy, low_bit
from bittrue.networks.accuracy import FLOAT
from bittrue.networks.keeping import Kept
from bittrue.networks.network import INPUT, Layer, Network
from bittrue.networks.scales import listed
from bittrue.reports import quantize_view, terminal

PRECISION = "trained"


def document(kept: Kept) -> dict[str, Any]:
    """Return what `quantize --json` writes, but for the file's name."""
    network, compared = kept.network, kept.compared
    own_bytes = sum(
        4 * ceil_div(layer.weights.size * low_bit.stored_levels(layer).bits, 32)
        for layer in network.layers
        if layer.weights is not None
    )
    float_bytes = accuracy.weight_bytes(network, 32)
    counts = ("activations", "ambiguous", "wrong")
    return {
        "precision": PRECISION,
        "inputs": kept.inputs,
        "exact": kept.is_exact and not (compared and compared.wrong),
        "layers": [_row(kept, None), *(_row(kept, layer) for layer in network.layers)],
        "compared": compared and {key: getattr(compared, key) for key in counts},
        "precisions": {
            FLOAT: {**dataclasses.asdict(kept.theirs), "weight_bytes": float_bytes},
            PRECISION: {**dataclasses.asdict(kept.ours), "weight_bytes": own_bytes},
        },
        "warnings": warnings(kept),
    }


def show(console: Console, kept: Kept) -> None:
    table = terminal.table("", "Layer", "Weights", "Activations", "Thresholds", "Ambiguous")
    rows = [_row(kept, layer) for layer in (None, *kept.network.layers)]
    for row in rows:
        counts = (row["thresholds"], len(row["ambiguous"]))
        cells = (f"{count:,}" if row["thresholds"] else "" for count in counts)
        table.add_row(row["name"], row["weights"] or "", row["activations"], *cells)
    console.print(table, soft_wrap=False)
    if any(row["ambiguous"] for row in rows):
        console.print(
            "At an ambiguous threshold, the model's own result depends on how a runtime rounds in "
            "float32. --json lists them."
        )
    if not (compared := kept.compared):
        return
    if kept.is_exact:
        console.print(
            f"On {kept.inputs:,} inputs, {compared.ambiguous + compared.wrong:,} of "
            f"{compared.activations:,} activations differ from the model's"
            + (f", {compared.ambiguous:,} at ambiguous thresholds." if compared.ambiguous else ".")
        )
    line = f"{kept.ours.agreement:.1%} of the answers are the model's."
    if not kept.is_exact and kept.ours.error is not None:
        line += f" Output error: {kept.ours.error:.1%}."
    if kept.ties:
        line += f" In {kept.ties:,}, the best scores tie and the model picks the other."
    if kept.ours.accuracy is not None:
        line += f" Accuracy: {kept.ours.accuracy:.1%}, and the model's {kept.theirs.accuracy:.1%}."
    console.print(line)


def warnings(kept: Kept) -> list[str]:
    found, trained = [], kept.trained
    if trained.rounded:
        found.append(
            f"the weights of {listed(list(trained.rounded))} are floats in the model. They are "
            "rounded to 8 bits, so this network is not exactly the model."
        )
    if kept.rounds_input:
        cause = (
            "the data lacks its stated type" if trained.grid_is_stated else "it has no quantiser"
        )
        found.append(
            f"the model's input is rounded to {kept.network.input.levels}, since {cause}. So this "
            "network is not exactly the model."
        )
    if kept.is_exact and kept.compared and kept.compared.wrong:
        found.append(
            f"{kept.compared.wrong:,} activations or scores differ from the model's, and no "
            "ambiguous threshold explains that. Do not rely on this network."
        )
    return found + quantize_view.near_chance(kept.network, kept.theirs.accuracy)


def _row(kept: Kept, layer: Layer | None) -> dict[str, Any]:
    network, name = kept.network, layer.name if layer else INPUT
    thresholds = layer.thresholds if layer else network.input.thresholds
    has_weights = layer is not None and layer.weights is not None
    return {
        "name": name,
        "node": layer.node if layer else None,
        "weights": str(low_bit.stored_levels(layer)) if layer and has_weights else None,
        "activations": _activations(network, layer),
        "thresholds": thresholds.values.size if thresholds else 0,
        "ambiguous": list(map(dataclasses.asdict, kept.trained.ambiguous(name))),
    }


def _activations(network: Network, layer: Layer | None) -> str:
    return (
        "scores"
        if layer and layer.scores
        else str(network.levels_of(layer.name if layer else INPUT))
    )
