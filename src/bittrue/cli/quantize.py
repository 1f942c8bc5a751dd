"""`bittrue quantize`."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from bittrue._files import write_atomically
from bittrue.cli import common
from bittrue.errors import InputError
from bittrue.networks import accuracy, clustering, datasets, files, quantizer
from bittrue.networks.accuracy import FLOAT, Figures
from bittrue.networks.clustering import PRECISIONS, Precision
from bittrue.networks.importer import read_onnx
from bittrue.networks.network import Network
from bittrue.reports import terminal
from bittrue.testbenches.regression import DEFAULT_OUT

# Beyond these, a precision gets a warning.
_MAX_POINTS_LOST, _MIN_AGREEMENT, _MAX_LONE_ERROR = 2.0, 0.95, 0.2
_BITS = {FLOAT: 32} | {precision.name: precision.bits for precision in PRECISIONS}
_TITLES = {FLOAT: FLOAT} | {precision.name: precision.title for precision in PRECISIONS}


def quantize(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A float network, as ONNX.")],
    # An option takes one value, so the rest of `--data *.png` arrives here.
    more_data: Annotated[list[Path] | None, typer.Argument(metavar="PATH", hidden=True)] = None,
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH...", help="Images, folders of them, .npy or .npz files."),
    ] = None,
    mean: common.Mean = None,
    std: common.Std = None,
    precision: Annotated[
        str, typer.Option(metavar="NAME", help="The one to save: ternary, 2, 4 or 8.")
    ] = "ternary",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=f"The network file. Default: {DEFAULT_OUT}/MODEL.npz."),
    ] = None,
    json_file: common.JsonFile = None,
) -> None:
    """Make a float network integer, and show each precision's accuracy and memory."""
    if more_data and not data:
        raise InputError(f"there is one MODEL; if {more_data[0]} is data, put --data before it")
    chosen, paths = clustering.as_precision(precision), [*(data or ()), *(more_data or ())]
    means, stds = common.numbers("--mean", mean) or (0.0,), common.numbers("--std", std) or (1.0,)
    out = out or DEFAULT_OUT / f"{model.stem}{files.SUFFIX}"
    if out.suffix.lower() != files.SUFFIX:
        raise InputError(f"--out {out}: the name must end in {files.SUFFIX}")
    common.check_outputs([model, *paths], out, json_file)
    with common.progress():
        network = read_onnx(model)
        source = dataclasses.replace(network.input, mean=means, std=stds)
        network = dataclasses.replace(network, input=source)
        files.check(network, quantised=False)
        dataset = datasets.read_inputs(paths, source) if paths else datasets.stand_in(source)
        sample = quantizer.calibration_sample(network, dataset.values)
        quantised = {
            each.name: quantizer.quantize(network, sample, each.name, corrected=bool(paths))
            for each in (PRECISIONS if paths else [chosen])
        }
        figures = dict.fromkeys(_BITS, Figures())
        if paths:
            figures = accuracy.measure(network, quantised, dataset)
    weights = {layer.name: layer.weights for layer in network.layers if layer.weights is not None}
    unchanged = [name for name in weights if clustering.is_already_ternary(weights[name])]
    inputs = len(dataset.names) if paths else 0
    warnings = _warnings(network, figures, chosen, inputs, len(unchanged) == len(weights))
    files.save(quantised[chosen.name], out)
    if json_file:
        rows = {
            name: {**dataclasses.asdict(row), "weight_bytes": _weight_bytes(network, name)}
            for name, row in figures.items()
        }
        document = {
            "network": str(out),
            "precision": chosen.name,
            "inputs": inputs,
            "already_ternary": unchanged,
            "precisions": rows,
            "warnings": warnings,
        }
        write_atomically(json_file, json.dumps(document, indent=1) + "\n")
    console = terminal.make_console()
    count = sum(array.size for array in weights.values())
    console.print(f"{model}: {len(network.layers)} layers, {count:,} weights")
    if paths:
        console.print(f"Measured on {inputs:,} inputs, and calibrated on {len(sample):,} of them.")
    if unchanged:
        console.print(f"Already ternary, and kept unchanged: {', '.join(unchanged)}")
    console.print(_table(network, figures), soft_wrap=False)
    console.print(f"Saved {out} ({chosen.title})")
    for warning in warnings:
        terminal.make_console(stderr=True).print(f"warning: {warning}", style="bold yellow")


def _weight_bytes(network: Network, precision: str) -> int:
    return accuracy.weight_bytes(network, _BITS[precision])


def _table(network: Network, figures: Mapping[str, Figures]) -> Table:
    titles = {"accuracy": "Accuracy", "agreement": "Agrees with float", "error": "Output error"}
    shown = [key for key in titles if getattr(figures[FLOAT], key) is not None]
    table = terminal.table("", "Precision", *(titles[key] for key in shown), "Weight bytes")
    for name, row in figures.items():
        cells = (f"{getattr(row, key):.1%}" for key in shown)
        table.add_row(_TITLES[name], *cells, f"{_weight_bytes(network, name):,}")
    return table


def _warnings(
    network: Network,
    figures: Mapping[str, Figures],
    chosen: Precision,
    inputs: int,
    was_ternary: bool,
) -> list[str]:
    if not inputs:
        return [
            "without --data, the ranges of activations come from a stock photograph and nothing "
            "was measured. The network may be far less accurate than it could be."
        ]
    warnings = []
    if inputs < quantizer.MIN_CORRECTION_INPUTS:
        warnings.append(
            f"fewer than {quantizer.MIN_CORRECTION_INPUTS} inputs say little about accuracy, and "
            "are too few to correct gains and biases. Give a few hundred."
        )
    best, chance = figures[FLOAT].accuracy, 1 / accuracy.class_count(network)
    if best is not None and best < chance + (1 - chance) / 4:
        warnings.append(
            f"the float network itself gets only {best:.1%} right. Check --mean, --std and the "
            "order of the labels."
        )
    lone = network.shape_of(network.outputs[0])[0] == 1
    losses = {each.name: _loss(figures[each.name], best, lone) for each in PRECISIONS}
    if loss := losses[chosen.name]:
        advice = [f"use --precision {name}" for name in losses if not losses[name]][:1]
        if chosen.name == "ternary" and not was_ternary:
            advice.append("fine-tune the model with ternary weights")
        remedy = f" To avoid that, {', or '.join(advice)}." if advice else ""
        warnings.append(f"the saved network ({chosen.title}) {loss}.{remedy}")
    return warnings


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
