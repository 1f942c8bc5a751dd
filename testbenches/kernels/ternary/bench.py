"""The benches of the ternary networks: the trained LeNet, and each kind of layer alone."""

import functools
import os
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from bittrue.golden._shapes import Window
from bittrue.hls import ternary as hls
from bittrue.hls.flow import Core
from bittrue.networks import files, inference
from bittrue.networks.network import Network
from bittrue.networks.pipeline import sources, timing
from bittrue.networks.pipeline.design import Design, check_chain, choose
from bittrue.networks.pipeline.memories import from_stream, to_stream
from bittrue.testbenches.bench.directed import Directed
from bittrue.testbenches.calls.results import Result
from bittrue.testbenches.kernels.shared.assemble import assemble
from bittrue.testbenches.kernels.shared.settings import CHECKS
from bittrue.testbenches.kernels.ternary import images as pictures
from bittrue.testbenches.kernels.ternary import weights
from bittrue.testbenches.kernels.ternary.testplan import WAIVERS, plan
from bittrue.testbenches.run.check import Bench
from bittrue.vectors import strategies
from bittrue.vectors.case import Values
from bittrue.vectors.timing import IDEAL, RANDOM, Timing

#: The networks that ship, each with its preset.
SHIPPED = {"lenet": "balanced", "lenet-2bit": "quick"}
MAX_FRAMES = 65_535
# Starting a call and seeing that it is done take no longer than this, if nothing stalls.
_HOST_CYCLES = 12
_FRAMES, _SEEDS = st.sampled_from([1, 1, 2, 3, 5]), st.integers(0, 2**32)


@functools.cache
def lenet(name: str = "lenet") -> Network:
    return files.load(str(resources.files("bittrue.networks") / "data" / f"{name}.npz"))


def export(design: Design, cores: list[Core] | None = None) -> Path:
    """Return the folder of a design. `cores` replaces its DSLX."""
    arguments = {name: f"{kind}_t" for name, kind in sources.stream_types(design.network).items()}
    arguments["frames"] = "uint16_t"
    arguments |= {"parameters": "uint32_t"} if design.loadable else {}
    return assemble(
        "ternary",
        sources.top(design),
        cores or [hls.core(stage.engine) for stage in design.stages],
        {name: (c_type, None) for name, c_type in arguments.items()},
        sources.roms(design),
    )


def call(images: NDArray[np.int8]) -> Values:
    """`images` is (frames, channels, rows, columns)."""
    return {"images": to_stream(images), "frames": len(images)}


def ternary_bench(
    export: str | os.PathLike[str], network: str | os.PathLike[str], **options: Any
) -> Bench:
    """Return the bench of hardware that `bittrue generate` made from the file `network`.

    Relative paths start at the working folder. `options` are those of `Bench`.
    """
    loaded = files.load(network)
    check_chain(loaded)
    return _bench(loaded, Path(export).absolute(), **{"name": "generated", **options})


def bench(design: Design, name: str = "ternary", folder: Path | None = None) -> Bench:
    """Return the bench of one design. `folder` replaces its export."""
    loadable = design if design.loadable else None
    options: dict[str, Any] = {
        "name": name,
        "verify": functools.partial(_verify, design),
        **CHECKS,
        **limits(design),
    }
    if len(design.stages) > 1:
        # Results leave so seldom that only a stall of several frames reaches the first layers.
        pause = min(4 * timing.frame_cycles(design), 10**6)
        held_up = Timing(name="held-up", stall_probability=0.1, longest_stall_cycles=pause)
        options["timings"] = {"back-to-back": [IDEAL, RANDOM, held_up]}
        if not loadable:  # These are many, and are for the weights.
            options["timings"]["shapes"] = [RANDOM]
    return _bench(design.network, folder or export(design), loadable, **options)


def _verify(design: Design, arguments: Values, result: Result, bus: Timing) -> str | None:
    """Hold the activity counters and the cycles to what the layers' shapes predict."""
    frames, names = int(arguments["frames"]), sources.counters(design.network)
    bins = np.array([result[name] for name in names], np.int64).reshape(len(design.stages), -1)
    totals = bins.sum(axis=1)
    for stage, busy, total in zip(design.stages, bins[:, 0], totals, strict=True):
        # A last layer that takes longer to drain than to add can drain while it is starved.
        engine, due = stage.engine, frames * stage.engine.frame_cycles
        if not due // engine.pixel_cycles * engine.groups * engine.steps <= busy <= due:
            return f"{stage.layer.name} counts {busy} busy cycles, but its steps take {due}"
        # A host that stalls can take any time to see that the call is done.
        least = result.cycles - _HOST_CYCLES if bus == IDEAL else totals.max()
        if total != totals.max() or not least <= total <= result.cycles:
            return f"the counters of {stage.layer.name} sum to {total} in {result.cycles} cycles"
    allowed = timing.call_cycles(design, frames) + np.size(arguments.get("parameters", ()))
    if bus == IDEAL and result.cycles > allowed + allowed // 100 + _HOST_CYCLES:
        return f"the call took {result.cycles} cycles, but {allowed} are predicted"
    return None


def limits(design: Design) -> dict[str, int]:
    """No stream moves while an image is inside, which may take longer than the default allows."""
    latency = timing.call_cycles(design, 1)
    return {"watchdog_cycles": 2 * latency + 100_000, "max_cycles": MAX_FRAMES * (latency + 10**6)}


def _bench(network: Network, folder: Path, loadable: Design | None = None, **options: Any) -> Bench:
    shape, levels, dtype = network.input.shape, network.input.levels, network.input.dtype

    def model(images: NDArray[np.int8], frames: int, parameters: Any = None) -> Values:
        loaded = weights.from_parameters(loadable, parameters) if loadable else network
        scores = inference.run(loaded, from_stream(np.asarray(images, dtype), shape))
        uncompared = dict.fromkeys(sources.counters(network))
        return {
            "scores": to_stream(scores).astype(sources.stream_types(network)["scores"]),
            **uncompared,
        }

    def full_call(images: NDArray[Any], pattern: str, style: str, seed: int) -> Values:
        if loadable is None:
            return call(images)
        drawn = weights.drawn(network, images, pattern, style, seed)
        return {**call(images), "parameters": weights.to_parameters(loadable, drawn, seed)}

    @st.composite
    def calls(draw: st.DrawFn) -> Values:
        if loadable or draw(st.booleans()):
            drawn = draw(strategies.tensors(np.int8, (_FRAMES, *shape)))
            images = pictures.on_levels(network.input, drawn)
        else:
            images = pictures.shapes(network, draw(_SEEDS), draw(_FRAMES))
        return full_call(images, *(draw(weights.CHOICES) if loadable else ("", "", 0)))

    def directed() -> dict[str, Directed]:
        noise = np.random.default_rng(0).integers(-128, 128, (7, *shape), np.int8)
        flat = [np.full(shape, level) for level in (levels.low, levels.high, levels.step - 1)]
        extremes = np.stack([*flat, np.where(noise[0] < 0, levels.low, levels.high)]).astype(dtype)
        noise = pictures.on_levels(network.input, noise)
        cases: dict[str, Directed] = {
            "back-to-back": full_call(noise, "random", "fitted", 0),
            "one-by-one": [full_call(noise[k : k + 1], "random", "fitted", k) for k in range(3)],
            "extremes": full_call(extremes, "random", "fitted", 1),
        }
        if loadable:
            for pattern in weights.PATTERNS:
                cases[f"weights-{pattern}"] = [
                    full_call(images, pattern, style, 2)
                    for style in weights.STYLES
                    for images in (extremes, noise[:2])
                ]
        else:
            images = pictures.exciting(network)
            cases["shapes"] = [call(part) for part in np.array_split(images, -(-len(images) // 16))]
        return cases

    return Bench(
        folder,
        model,
        calls(),
        directed,
        **{"plan": plan(bool(loadable), levels), "waivers": WAIVERS, **options},
    )


def designs() -> dict[str, Design]:
    """The layers' sizes divide by none of their widths, nor by the sixteen weights of a word."""

    def alone(op: str, shape: Any, window: Window, outputs: int, width: tuple[int, int]) -> Design:
        network = weights.chain(shape, (op, window, outputs, 1.0))
        design = choose(network, "paper", widths={network.outputs[0]: width})
        return replace(design, loadable=op in ("conv", "fc"))

    return {
        "ternary": choose(lenet()),
        "ternary-conv": alone("conv", (3, 7, 9), Window((3, 3), (2, 1), (1, 1, 0, 2)), 5, (2, 4)),
        "ternary-maxpool": alone(
            "maxpool", (5, 8, 7), Window((3, 2), (2, 3), (1, 1, 0, 1)), 5, (3, 1)
        ),
        "ternary-avgpool": alone(
            "avgpool", (3, 5, 7), Window((2, 3), (1, 2), (0, 1, 1, 1)), 3, (2, 1)
        ),
        "ternary-fc": alone("fc", (3, 3, 7), Window(), 7, (3, 5)),
    }


def cores() -> list[Core]:
    return [hls.core(stage.engine) for design in designs().values() for stage in design.stages]


def benches() -> list[Bench]:
    return [bench(design, name) for name, design in designs().items()]
