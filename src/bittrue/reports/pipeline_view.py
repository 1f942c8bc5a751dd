"""A ternary design, and where its layers' cycles went."""

import math
from typing import Any

from rich.console import Console

from bittrue.networks.pipeline import timing
from bittrue.networks.pipeline.design import Design, Stage
from bittrue.networks.pipeline.memories import memories
from bittrue.reports.terminal import table
from bittrue.testbenches.networks.classify import Classification
from bittrue.testbenches.results import active_directions


def show_design(console: Console, design: Design) -> None:
    layers = table("", "layer", "output", "parallel", "cycles", "FIFO", "buffer bytes", "ROM bytes")
    for stage, depth in zip(design.stages, design.fifo_depths, strict=False):
        rom_bits = sum(rom.depth * rom.width_bits for rom in memories(design.network, stage))
        layers.add_row(
            stage.layer.name,
            "x".join(map(str, stage.layer.shape)),
            _parallel(stage),
            *(f"{n:,}" for n in (stage.engine.frame_cycles, depth, 1 << stage.engine.ring_bits)),
            f"{-(-rom_bits // 8):,}",
        )
    console.print(layers, soft_wrap=False)
    console.print(
        f"Predicted: {timing.frame_cycles(design):,} cycles an image, and "
        f"{timing.call_cycles(design, 1):,} for one alone. "
        f"The bottleneck is {design.bottleneck.layer.name}."
    )


def show_activity(console: Console, design: Design, run: Classification) -> None:
    layers = table("", "layer", "parallel", "busy", "", "starved", "", "blocked", "")
    for stage, layer in zip(design.stages, run.layers, strict=True):
        bins = (layer.busy_cycles, layer.starved_cycles, layer.blocked_cycles)
        cells = (text for n in bins for text in (f"{n:,}", f"{n / sum(bins):.0%}"))
        layers.add_row(layer.name, _parallel(stage), *cells)
    console.print(layers, soft_wrap=False)


def bottleneck(run: Classification) -> str:
    layer = run.bottleneck
    total = layer.busy_cycles + layer.starved_cycles + layer.blocked_cycles
    return f"{layer.name}: it is busy in {layer.busy_cycles / total:.1%} of cycles"


def work(design: Design, run: Classification) -> dict[str, Any]:
    """Return the JSON keys from which a roofline is drawn. A weight of zero counts as a MAC."""
    macs = lanes = 0
    for stage in design.stages:
        if stage.layer.weights is not None:
            macs += stage.layer.weights.size * math.prod(stage.layer.shape[1:])
            lanes += stage.engine.accumulators * stage.engine.inputs
    streams = active_directions(run.report.ports).values()
    width = sum(math.ceil(each.bytes / each.data_cycles) for each in streams if each.data_cycles)
    return {
        "macs": macs * len(run.scores),
        "bus_bytes": sum(each.bytes for each in streams),
        "roofline": {"macs_per_cycle": lanes, "bytes_per_cycle": width},
    }


def _parallel(stage: Stage) -> str:
    return f"{stage.engine.accumulators}x{stage.engine.inputs}"
