"""LeNet's throughput against its area: cycles from simulation, and LUTs from Yosys."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bittrue._files import replacing
from bittrue.networks.pipeline import timing
from bittrue.networks.pipeline.design import Design, choose
from bittrue.testbenches.analysis.synthesis import Area, area
from bittrue.testbenches.kernels.ternary import bench as ternary
from bittrue.testbenches.kernels.ternary.host import classify
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors.timing import IDEAL

ZYNQ_7020 = Area(luts=53_200, flip_flops=106_400, bram36=140, dsps=220)
BUDGET_CYCLES = {"balanced": 8000, "lenet-2bit, quick": 2000}
CLOCK_HZ = 100e6
IMAGES = 4


@dataclass(frozen=True)
class Point:
    label: str
    cycles: float
    bottleneck: str
    area: Area


def designs() -> dict[str, Design]:
    lenet = ternary.lenet()
    return {
        "serial": choose(lenet, "serial"),
        **{f"conv2={n}": choose(lenet, "paper", widths={"conv2": (n, 1)}) for n in (1, 2, 4, 5)},
        "paper": choose(lenet, "paper"),
        "balanced, 50,000": choose(lenet, budget_cycles=50_000),
        "balanced": choose(lenet),
        "lenet-2bit, balanced": choose(ternary.lenet("lenet-2bit")),
        "lenet-2bit, quick": choose(ternary.lenet("lenet-2bit"), "quick"),
    }


def measure(label: str, design: Design) -> Point:
    """The cycles for each image are the difference between a long call and a short one."""
    high = design.network.input.levels.high
    images = np.random.default_rng(0).integers(0, high + 1, (2 * IMAGES, 1, 28, 28), np.int8)
    short, long = (
        classify(design, part, IDEAL, 0, Backend(), Path("bittrue-out/ternary"), "make bench")
        for part in (images[:IMAGES], images)
    )
    assert short.report.passed and long.report.passed
    cycles = long.report.cases[0].cycles
    each = (cycles - short.report.cases[0].cycles) / IMAGES
    point = Point(label, each, long.bottleneck.name, area(ternary.bench(design).design))
    error = timing.call_cycles(design, len(images)) / cycles - 1
    print(
        f"| `{label}` | {each:,.0f} | {error:+.2%} | {point.bottleneck} | {point.area.luts:,} "
        f"| {point.area.flip_flops:,} | {point.area.bram36:g} | {point.area.dsps} |",
        flush=True,
    )
    return point


def plot(points: list[Point], path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(point.bottleneck for point in points):
        group = [point for point in points if point.bottleneck == name]
        axes.scatter([p.area.luts for p in group], [CLOCK_HZ / p.cycles for p in group], label=name)
    for point in points:
        place = point.area.luts, CLOCK_HZ / point.cycles
        side, step = ("right", -7) if point.bottleneck == "conv2" else ("left", 7)
        axes.annotate(
            point.label, place, (step, -3), textcoords="offset points", fontsize=8, ha=side
        )
    axes.set(
        title="LeNet: throughput against area",
        xlabel="LUTs, estimated by Yosys",
        ylabel="Images a second, at an assumed 100 MHz",
        yscale="log",
        xlim=(0, 1.25 * max(point.area.luts for point in points)),
    )
    axes.grid(alpha=0.3)
    axes.legend(title="Bottleneck", loc="lower right")
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("bittrue-out/ternary.png"))
    path = parser.parse_args().plot
    print("| Design | Cycles an image | Prediction | Bottleneck | LUT | FF | BRAM36 | DSP |")
    measured = [measure(label, design) for label, design in designs().items()]
    plot(measured, path)
    for point in (point for point in measured if point.label in BUDGET_CYCLES):
        fits = all(used <= vars(ZYNQ_7020)[kind] for kind, used in vars(point.area).items())
        if not fits or point.cycles > BUDGET_CYCLES[point.label]:
            sys.exit(f"{point.label} missed a target.")
