"""`bittrue run net` and `bittrue schedules`."""

import dataclasses
import logging
import math
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from bittrue._cache import digest
from bittrue.cli import common, shared
from bittrue.cli.outputs import Views, check_outputs, write_json
from bittrue.cli.progress import progress
from bittrue.networks import models
from bittrue.networks.engine import planner
from bittrue.reports import network_view, schedules_view, terminal
from bittrue.testbenches.board.exporter import DESIGN_DMA_LENGTH_BITS, vector_set
from bittrue.testbenches.kernels.networks import engines
from bittrue.testbenches.kernels.networks.dump import write_dump
from bittrue.testbenches.kernels.networks.offload import Settings, offload
from bittrue.testbenches.run.report import Report
from bittrue.vectors.board import check_set, write_set
from bittrue.vectors.case import Case
from bittrue.vectors.timing import IDEAL

_log = logging.getLogger(__name__)

_POINTWISE_PAPER, _POINTWISE_SHAPE, _CONV_PAPER = "efficientnet-b0", (3, 224, 224), "yolov7-tiny"

ModelName = Annotated[
    str, typer.Argument(metavar="MODEL", help=f"An ONNX file, or {' or '.join(models.BUILT_IN)}.")
]
EngineName = Annotated[
    str | None,
    typer.Option(
        "--engine",
        metavar="NAME",
        help=f"pointwise or conv. Default: conv, but pointwise for {_POINTWISE_PAPER}.",
    ),
]
Outputs = Annotated[
    str | None, typer.Option(metavar="NAME,NAME", help="Cut the model at these tensors or nodes.")
]
Size = Annotated[
    int | None, typer.Option(min=1, help="The input's height and width. Default: the model's.")
]


@shared.options(shared.SEED, shared.CONDITIONS, shared.BACKEND, shared.REPORTS, shared.BASELINE)
def net(
    views: Views,
    model: ModelName,
    image: Annotated[
        Path, typer.Option("--input", metavar="IMAGE", help="It also calibrates the model.")
    ],
    engine_name: EngineName = None,
    schedule: Annotated[str, typer.Option(metavar="NAME", help="The host's schedule.")] = "ours",
    lanes: Annotated[int, typer.Option(help="Of the conv engine: 16, 32, 64 or 128.")] = 64,
    size: Size = None,
    mean: common.Mean = None,
    std: common.Std = None,
    layers: Annotated[
        str | None, typer.Option(metavar="FIRST:LAST", help="Run only these layers.")
    ] = None,
    outputs: Outputs = None,
    dump: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each device layer's tensors.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the calls as vectors for a board.")
    ] = None,
) -> None:
    """Run a network with its convolutions on the RTL, and check each of them bit for bit."""
    cases = list[Case]()
    keep, timing = cases.append if export else Settings.on_case, views.conditions.timing() or IDEAL
    settings = Settings(timing, views.settings().seed, views.backend, on_case=keep)
    engine_name = _engine_for(model, engine_name)
    engines.check_choice(engine_name, schedule, lanes)
    inside = (folder and folder / "layer.npz" for folder in (dump, export))
    views.check_inputs([Path(model), image], *inside)
    if export:
        check_set(export)
    means, stds = common.numbers("--mean", mean), common.numbers("--std", std)
    with progress():
        loaded = _load(model, size, outputs)
        prepared = engines.prepare(loaded, image, means, stds)
        network, floats = prepared.network, loaded.reference(prepared.real)
        chosen = engines.layer_range(network, layers)
        engine = engines.make(engine_name, schedule, network, chosen, lanes)
        shapes = (repr((layer.op, layer.shape, layer.window)) for layer in network.layers)
        inputs = digest([prepared.x.tobytes(), *shapes])
        views.check_baseline([engine.bench.name], settings.timing.name, inputs)
        inference = offload(network, chosen, prepared.x, engine, settings, floats)
        if dump:
            write_dump(dump, network, inference)
        if export:
            write_set(
                export, *vector_set(engine.bench, cases, DESIGN_DMA_LENGTH_BITS, with_design=True)
            )
    totals = network_view.figures(inference, engine.lanes)
    totals |= {
        "untrained": loaded.untrained,
        "outputs": network_view.outputs(network, chosen, inference, floats),
        "inputs": inputs,
        "roofline": network_view.roofline(engine.bench.design, engine.lanes),
    }
    network_view.show(terminal.make_console(), inference, totals, len(chosen))
    views.finish(Report((inference.report,)), cases=False, **totals)


def schedules(
    model: ModelName = _POINTWISE_PAPER,
    engine_name: EngineName = None,
    size: Size = None,
    outputs: Outputs = None,
    json: common.JsonFile = None,
) -> None:
    """Compare what the host copies under each schedule, beside the paper's figures."""
    views, engine_name = Views(json), _engine_for(model, engine_name)
    engines.check_choice(engine_name, "ours")
    check_outputs([Path(model)], json)
    with progress():
        prepared = engines.prepare(_load(model, size, outputs), None)
    if engine_name == "pointwise":
        _run_schedules(model, prepared, views)
    network = prepared.network
    plans = {policy: planner.plan(network, network.layers, policy) for policy in planner.POLICIES}
    policies = {policy: schedules_view.policy_figures(plan) for policy, plan in plans.items()}
    write_json(json, {"schedules": policies})
    schedules_view.show_policies(terminal.make_console(), policies, model == _CONV_PAPER)


def _run_schedules(model: str, prepared: engines.Prepared, views: Views) -> NoReturn:
    network, figures, reports = prepared.network, {}, []
    with progress():
        for name in engines.SCHEDULES["pointwise"]:
            _log.info("Running the schedule %s", name)
            engine = engines.make("pointwise", name, network, network.layers)
            inference = offload(network, network.layers, prepared.x, engine, Settings(), {})
            reports.append(dataclasses.replace(inference.report, name=name))
            totals = network_view.figures(inference, engine.lanes)
            figures[name] = {key: totals[key] for key in ("host", "bus_bytes")}
            for key in ("calls", "cycles"):
                figures[name][key] = sum(getattr(case, key) for case in inference.report.cases)
    report, console = Report(tuple(reports)), terminal.make_console()
    if report.passed:
        schedules_view.show_pointwise(console, figures)
    if report.passed and model == _POINTWISE_PAPER and network.input.shape == _POINTWISE_SHAPE:
        lone = (run.input_shape for run in inference.layers if run.input_shape[1:] == (1, 1))
        schedules_view.show_paper_table(console, figures, sum(map(math.prod, lone)))
    views.finish(report, cases=False, bandwidth=False, schedules=figures)


def _engine_for(model: str, stated: str | None) -> str:
    return stated or ("pointwise" if model == _POINTWISE_PAPER else "conv")


def _load(model: str, size: int | None, outputs: str | None) -> models.Model:
    cuts = [name.strip() for name in outputs.split(",")] if outputs else None
    loaded = models.load_model(model, size, cuts)
    if loaded.untrained:
        _log.warning("%s is untrained: its weights are seeded, so its answers mean nothing", model)
    return loaded
