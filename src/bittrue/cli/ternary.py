"""`bittrue generate` and `bittrue run ternary`."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from bittrue._cache import digest
from bittrue._files import write_atomically
from bittrue.cli import common, shared
from bittrue.cli.outputs import Views, check_outputs, command, write_json
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.networks import accuracy, datasets, files
from bittrue.networks.pipeline import sources
from bittrue.networks.pipeline.design import BUDGET_CYCLES, Design, choose, parse_widths
from bittrue.reports import pipeline_view, terminal
from bittrue.testbenches.kernels.ternary.bench import SHIPPED, lenet
from bittrue.testbenches.kernels.ternary.bundle import SYSTEM, with_sized_fifos, write_bundle
from bittrue.testbenches.kernels.ternary.host import classify
from bittrue.testbenches.run.regression import DEFAULT_OUT
from bittrue.testbenches.run.report import Report
from bittrue.testbenches.run.transactions import spreadsheet_text
from bittrue.vectors.container import npy_bytes
from bittrue.vectors.timing import IDEAL

_NETWORK_HELP = f"A file from `bittrue quantize`, or {' or '.join(SHIPPED)}."
_BUDGETS = ", ".join(f"{cycles} for {preset}" for preset, cycles in BUDGET_CYCLES.items())

Preset = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="serial, paper, balanced (the default) or quick (lenet-2bit's)."
    ),
]
Budget = Annotated[
    int | None,
    typer.Option("--cycles", min=1, help=f"Cycles an image. Default: {_BUDGETS}."),
]
Widths = Annotated[
    list[str] | None,
    typer.Option(
        "--parallel",
        metavar="LAYER=AxI",
        help="Give a layer A accumulators that take I inputs a clock, as in conv2=50x4.",
    ),
]


def generate(
    network: Annotated[str, typer.Argument(metavar="NETWORK", help=_NETWORK_HELP)],
    preset: Preset = None,
    budget: Budget = None,
    widths: Widths = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go.")] = DEFAULT_OUT
    / "hardware",
    size_fifos: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="Size the FIFOs by simulation, within this slack."),
    ] = None,
    predict: Annotated[
        bool, typer.Option("--predict", help="Only predict the cycles; generate nothing.")
    ] = False,
    json: Annotated[
        Path | None, typer.Option("--json", metavar="FILE", help="Write the description as JSON.")
    ] = None,
) -> None:
    """Generate layer-pipelined hardware for a network, with a C reference and host code."""
    check_outputs([Path(network)], json, None if predict else out / SYSTEM)
    common.check_percent("--size-fifos", size_fifos)
    with progress():
        design = _design(network, preset, budget, widths)
        if size_fifos is not None:
            design = with_sized_fifos(design, size_fifos)
        exercised = None if predict else write_bundle(design, out)
    if json:
        write_json(json, sources.system(design))
    pipeline_view.show_design(terminal.make_console(), design)
    if not predict:
        print(f"The board's vectors exercise {exercised:.1%} of the weights.")
        print(f"Wrote {out}. Verify it with: {command('sim', out / 'bench.py')}")


@shared.options(shared.SEED, shared.CONDITIONS, shared.BACKEND, shared.REPORTS, shared.BASELINE)
def ternary(
    views: Views,
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Image files, a folder of them, .npy, .npz or .csv."
        ),
    ],
    network: Annotated[str, typer.Option(metavar="FILE", help=_NETWORK_HELP)] = "lenet",
    preset: Preset = None,
    budget: Budget = None,
    widths: Widths = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only the first images.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The device's scores: .npy or .csv.")
    ] = None,
    waves: common.WavesFile = None,
) -> None:
    """Classify images on a network's generated RTL, and check each score against the model."""
    bus_timing, seed = views.conditions.timing() or IDEAL, views.settings().seed
    if out and out.suffix.lower() not in (".npy", ".csv"):
        raise InputError(f"--out {out}: the name must end in .npy or .csv")
    views.check_inputs([*inputs, Path(network)], out, waves)
    with progress():
        design = _design(network, preset, budget, widths)
        data = datasets.read_inputs(inputs, design.network.input)
        images = datasets.to_int8(data.values[:limit], design.network.input)
        is_map = design.stages[-1].layer.shape[1:] != (1, 1)
        labels = (
            None if is_map else datasets.labels_among(data, accuracy.class_count(design.network))
        )
        given = digest([images.tobytes(), *(repr(stage.layer.shape) for stage in design.stages)])
        views.check_baseline(["ternary"], bus_timing.name, given)
        stem = (out.parent if out else DEFAULT_OUT) / "ternary-mismatch"
        run = classify(design, images, bus_timing, seed, views.backend, stem, command(), waves)
    extra: dict[str, Any] = {"inputs": given}
    if count := len(run.scores):
        scores = run.scores.reshape(count, -1)
        classes = [] if is_map else accuracy.answers(scores).tolist()
        if out:
            is_csv = out.suffix.lower() == ".csv"
            write_atomically(
                out, _csv(data.names, classes, scores) if is_csv else npy_bytes(scores)
            )
        right = None if labels is None else float(np.mean(labels[:count] == classes))
        extra |= {"images": count, "classes": classes, "accuracy": right}
        extra |= pipeline_view.figures(design, run)
        console = terminal.make_console()
        pipeline_view.show_answers(console, run, data.names, classes, right)
        pipeline_view.show_activity(console, design, run)
    views.finish(Report((run.report,)), cases=False, **extra)


def _design(
    network: str, preset: str | None, budget: int | None, widths: list[str] | None
) -> Design:
    if network.lower().endswith(".onnx"):
        raise InputError(f"{network} is not a network file yet. Make one with `bittrue quantize`.")
    loaded = lenet(network) if network in SHIPPED else files.load(network)
    preset = SHIPPED.get(network, "balanced") if preset is None else preset
    return choose(loaded, preset, budget, parse_widths(widths or ()))


def _csv(names: Sequence[str], classes: Sequence[object], scores: NDArray[Any]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["image", "class", *(f"score{k}" for k in range(scores.shape[1]))])
    for name, found, row in zip(names, classes or [""] * len(scores), scores, strict=False):
        writer.writerow([spreadsheet_text(name), found, *row.tolist()])
    return text.getvalue()
