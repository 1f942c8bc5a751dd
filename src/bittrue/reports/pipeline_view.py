"""A ternary design, and where its layers' cycles went."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from rich.console import Console

from bittrue.networks.pipeline import timing
from bittrue.networks.pipeline.design import Design, Stage
from bittrue.networks.pipeline.memories import memories
from bittrue.reports.profile_view import activity_table
from bittrue.reports.terminal import table
from bittrue.testbenches.calls.results import active_directions
from bittrue.testbenches.kernels.ternary.host import Classification

_LISTED_IMAGES = 20


def show_design(console: Console, design: Design) -> None:
    layers = table("", "layer", "output", "parallel", "cycles", "FIFO", "buffer bytes", "ROM bytes")
    for stage, depth in zip(design.stages, design.fifo_depths, strict=False):
        rom_bits = sum(rom.depth * rom.width_bits for rom in memories(design.network, stage))
        layers.add_row(
            stage.layer.name,
            "x".join(map(str, stage.layer.shape)),
            _parallel(stage),
            *(f"{n:,}" for n in (stage.engine.frame_cycles, depth, stage.engine.ring_bytes)),
            f"{-(-rom_bits // 8):,}",
        )
    console.print(layers, soft_wrap=False)
    console.print(
        f"Predicted: {timing.frame_cycles(design):,} cycles an image, and "
        f"{timing.call_cycles(design, 1):,} for one alone. "
        f"The bottleneck is {design.bottleneck.layer.name}."
    )


def show_answers(
    console: Console,
    run: Classification,
    names: Sequence[str],
    classes: Sequence[int],
    accuracy: float | None,
) -> None:
    count, cycles = len(run.scores), run.report.cases[0].cycles
    if count <= _LISTED_IMAGES:
        for name, found in zip(names, classes, strict=False):
            console.print(f"{name}: class {found}")
    correct = "" if accuracy is None else f", {accuracy:.1%} correct"
    console.print(
        f"{count:,} image{'s' * (count > 1)}{correct}: {cycles:,} cycles, "
        f"{cycles / count:,.0f} an image ({run.predicted_cycles:,} predicted for ideal timing)"
    )


def show_activity(console: Console, design: Design, run: Classification) -> None:
    pairs = zip(design.stages, run.layers, strict=True)
    rows = [(layer, (f"{layer.busy_cycles:,}", _parallel(stage))) for stage, layer in pairs]
    console.print(activity_table("layer", rows, "busy cycles", "parallel"), soft_wrap=False)


def figures(design: Design, run: Classification) -> dict[str, Any]:
    """Return the cycles and the work that `run ternary` adds to the JSON report."""
    engines = (stage.engine for stage in design.stages if stage.engine.has_weights)
    lanes = sum(engine.accumulators * engine.inputs for engine in engines)
    streams = active_directions(run.report.ports).values()
    width = sum(math.ceil(each.bytes / each.data_cycles) for each in streams if each.data_cycles)
    return {
        "cycles_per_image": run.report.cases[0].cycles / len(run.scores),
        "predicted_cycles": run.predicted_cycles,
        "layers": [dataclasses.asdict(layer) for layer in run.layers],
        "bottleneck": run.bottleneck.as_bottleneck(),
        "macs": sum(stage.layer.macs for stage in design.stages) * len(run.scores),
        "bus_bytes": sum(each.bytes for each in streams),
        "roofline": {"macs_per_cycle": lanes, "bytes_per_cycle": width},
    }


def _parallel(stage: Stage) -> str:
    return f"{stage.engine.accumulators}x{stage.engine.inputs}"
