"""`bittrue quantize`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bittrue.cli import common
from bittrue.cli.outputs import check_outputs, write_json
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.networks import accuracy, checks, clustering, datasets, files, quantizer
from bittrue.networks.accuracy import FLOAT, Figures
from bittrue.networks.clustering import PRECISIONS, Precision
from bittrue.networks.importer import read_onnx, read_trained
from bittrue.reports import quantize_view, terminal
from bittrue.testbenches.run.regression import DEFAULT_OUT

if TYPE_CHECKING:
    from bittrue.networks.importer.trained import Trained

_Numbers = tuple[float, ...] | None


def quantize(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A network, as ONNX or QONNX.")],
    # An option takes one value, so the rest of `--data *.png` arrives here.
    more_data: Annotated[list[Path] | None, typer.Argument(metavar="PATH", hidden=True)] = None,
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH...", help="Images, folders of them, .npy, .npz or .csv."),
    ] = None,
    mean: common.Mean = None,
    std: common.Std = None,
    precision: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The one to save: ternary, 2, 4 or 8. Default: the model's own, or ternary.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=f"The network file. Default: {DEFAULT_OUT}/MODEL.npz."),
    ] = None,
    json_file: common.JsonFile = None,
) -> None:
    """Make a float network integer, or import one that was trained quantised exactly."""
    if more_data and not data:
        raise InputError(f"there is one MODEL; if {more_data[0]} is data, put --data before it")
    asked = None if precision is None else clustering.as_precision(precision)
    paths = [*(data or ()), *(more_data or ())]
    means, stds = common.numbers("--mean", mean), common.numbers("--std", std)
    out = out or DEFAULT_OUT / f"{model.stem}{files.SUFFIX}"
    if out.suffix.lower() != files.SUFFIX:
        raise InputError(f"--out {out}: the name must end in {files.SUFFIX}")
    check_outputs([model, *paths], out, json_file)
    with progress():
        trained = read_trained(model)
    if trained:
        warnings = _keep(model, trained, paths, means, stds, out, json_file)
        if asked:
            warnings.append("--precision is not used: the model keeps its own weights.")
    else:
        warnings = _cluster(model, asked, paths, means, stds, out, json_file)
    for warning in warnings:
        terminal.make_console(stderr=True).print(f"warning: {warning}", style="bold yellow")


def _keep(
    model: Path,
    trained: "Trained",
    paths: list[Path],
    means: _Numbers,
    stds: _Numbers,
    out: Path,
    json_file: Path | None,
) -> list[str]:
    # These need the `onnx` extra, and other commands load without it.
    from bittrue.networks import keeping
    from bittrue.reports import trained_view

    with progress():
        kept = keeping.keep(model, trained, paths, means, stds)
    files.save(kept.network, out)
    write_json(json_file, {"network": str(out), **trained_view.document(kept)})
    console = terminal.make_console()
    console.print(f"{model} was trained quantised, so it keeps its own integers.")
    trained_view.show(console, kept)
    console.print(f"Saved {out}")
    return trained_view.warnings(kept)


def _cluster(
    model: Path,
    asked: Precision | None,
    paths: list[Path],
    means: _Numbers,
    stds: _Numbers,
    out: Path,
    json_file: Path | None,
) -> list[str]:
    with progress():
        network = read_onnx(model)
        chosen = asked or quantizer.own_precision(network)
        source = dataclasses.replace(network.input, mean=means or (0.0,), std=stds or (1.0,))
        network = dataclasses.replace(network, input=source)
        checks.check(network, quantised=False)
        dataset = datasets.read_inputs(paths, source) if paths else datasets.stand_in(source)
        sample = quantizer.calibration_sample(network, dataset.values)
        quantised = {
            each.name: quantizer.quantize(network, sample, each.name, corrected=bool(paths))
            for each in (PRECISIONS if paths else [chosen])
        }
        measured = {name: Figures() for name in (FLOAT, *(each.name for each in PRECISIONS))}
        if paths:
            measured = accuracy.measure(network, quantised, dataset)
    weights = {layer.name: layer.weights for layer in network.layers if layer.weights is not None}
    unchanged = [name for name in weights if clustering.is_already_ternary(weights[name])]
    inputs = len(dataset.names) if paths else 0
    was_ternary = len(unchanged) == len(weights)
    warnings = quantize_view.warnings(network, measured, chosen, inputs, was_ternary)
    files.save(quantised[chosen.name], out)
    document = {
        "network": str(out),
        "precision": chosen.name,
        "inputs": inputs,
        "already_ternary": unchanged,
        "precisions": quantize_view.figures(network, measured),
        "warnings": warnings,
    }
    write_json(json_file, document)

    console = terminal.make_console()
    count = sum(array.size for array in weights.values())
    console.print(f"{model}: {len(network.layers)} layers, {count:,} weights")
    if paths:
        console.print(f"Measured on {inputs:,} inputs, and calibrated on {len(sample):,} of them.")
    if unchanged:
        console.print(f"Already ternary, and kept unchanged: {', '.join(unchanged)}")
    quantize_view.show(console, network, measured)
    console.print(f"Saved {out} ({chosen.title})")
    return warnings
