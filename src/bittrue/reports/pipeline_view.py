"""A ternary design, and where its layers' cycles went."""

from rich.console import Console

from bittrue.networks.pipeline import timing
from bittrue.networks.pipeline.design import Design, Stage
from bittrue.networks.pipeline.memories import memories
from bittrue.reports.terminal import table
from bittrue.testbenches.networks.classify import Classification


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


def _parallel(stage: Stage) -> str:
    return f"{stage.engine.accumulators}x{stage.engine.inputs}"
