"""Chooses the hardware of each layer."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bittrue.errors import InputError
from bittrue.golden._low_bit import SCORE_BITS, SUM_BITS, TERNARY, Levels
from bittrue.golden._shapes import ceil_div
from bittrue.hls.ternary import Engine
from bittrue.networks import low_bit
from bittrue.networks.network import INPUT, POOLS, Layer, Network

#: The presets that size each layer for a number of cycles an image, with its default.
BUDGET_CYCLES = {"balanced": 7_500, "quick": 1_800}
PRESETS = ("serial", "paper", *BUDGET_CYCLES)
INPUT_LANES = 4
MAX_LAYERS, MAX_MAP_VALUES, MAX_WEIGHTS = 64, 1 << 22, 1 << 25
MAX_ACCUMULATORS, MAX_INPUTS, MAX_LANES, MAX_MACS = 256, 64, 64, 4096
_PAPER_ACCUMULATORS = 50
_FIFO_DEPTH = 4
# What requant.x takes.
_MAX_SUM_BITS = 32


@dataclass(frozen=True)
class Stage:
    layer: Layer
    engine: Engine


@dataclass(frozen=True)
class Design:
    network: Network
    preset: str
    stages: tuple[Stage, ...]
    #: Beats in the FIFO in front of each stage, and in the one after the last; powers of two.
    fifo_depths: tuple[int, ...]
    #: Each call brings the memories' contents, so that a strategy can draw the weights.
    loadable: bool = False

    @property
    def is_serial(self) -> bool:
        return self.preset == "serial"

    @property
    def bottleneck(self) -> Stage:
        return max(self.stages, key=lambda stage: stage.engine.frame_cycles)


def choose(
    network: Network,
    preset: str = "balanced",
    budget_cycles: int | None = None,
    widths: Mapping[str, tuple[int, int]] | None = None,
) -> Design:
    """`widths` gives (accumulators, inputs) for the layers that are not to follow the preset."""
    if preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    if budget_cycles is not None and preset not in BUDGET_CYCLES:
        raise InputError(f"a cycle budget is for the preset balanced or quick, not {preset}")
    check_chain(network)
    names, widths = [layer.name for layer in network.layers], widths or {}
    if unknown := [name for name in widths if name not in names]:
        raise InputError(f"there is no layer `{unknown[0]}`; the layers are {', '.join(names)}")
    second_conv = [layer for layer in network.layers if layer.op == "conv"][1:2]
    stages: list[Stage] = []
    for layer in network.layers:
        engine = replace(
            _narrowest(network, layer),
            in_lanes=stages[-1].engine.out_lanes if stages else INPUT_LANES,
            is_last=layer is network.layers[-1],
            whole_frame=preset == "serial",
        )
        if layer.name in widths:
            engine = engine.widened(*widths[layer.name])
            if excess := _excess(engine):
                raise InputError(f"{layer.name}: {excess}")
        elif preset in BUDGET_CYCLES:
            engine = _cheapest(layer, engine, budget_cycles or BUDGET_CYCLES[preset])
        elif preset == "paper" and layer in second_conv:
            engine = engine.widened(min(engine.out_channels, _PAPER_ACCUMULATORS), 1)
        stages.append(Stage(layer, engine))
    return Design(network, preset, tuple(stages), (_FIFO_DEPTH,) * (len(stages) + 1))


def parse_widths(texts: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Read `conv2=50` and `conv2=50x4`."""
    widths = {}
    for text in texts:
        if not (found := re.fullmatch(r"(\w+)=([0-9]{1,6})(?:[xX×]([0-9]{1,6}))?", text.strip())):
            raise InputError(f"--parallel {text!r}: write LAYER=ACCUMULATORS, or as in conv2=50x4")
        widths[found[1]] = int(found[2]), int(found[3] or 1)
    return widths


def check_chain(network: Network) -> None:
    """Refuse a network that this hardware cannot be built for."""
    if len(network.layers) > MAX_LAYERS:
        raise InputError(f"{len(network.layers)} layers are too many: the limit is {MAX_LAYERS}")
    before = INPUT
    for layer in network.layers:
        if layer.op not in ("conv", "fc", "sum", *POOLS) or layer.inputs != (before,):
            raise InputError(
                f"{layer.name} ({layer.op}) does not fit a plain chain of convolutions, pools and "
                "fully connected layers, which is what hardware is generated for"
            )
        if layer.groups > 1:
            raise InputError(f"{layer.name} is a grouped convolution, which is not generated")
        if len(layer.factors) > 1 or len(layer.offsets) > 1:
            raise InputError(
                f"the input of {layer.name} has a scale or a zero point for each channel, which "
                "is not generated. Train its quantiser with one for the whole tensor."
            )
        most = _MAX_SUM_BITS if layer.requant else SUM_BITS
        if (bits := _narrowest(network, layer).sum_bits) > most:
            raise InputError(f"the sums of {layer.name} need {bits} bits; the limit is {most}")
        values = max(math.prod(layer.shape), math.prod(network.shape_of(before)))
        if values > MAX_MAP_VALUES:
            raise InputError(f"{layer.name} has {values:,} values; the limit is {MAX_MAP_VALUES:,}")
        before = layer.name
    if network.outputs != (before,):
        raise InputError(f"the network's one output must be its last layer, {before}")
    weights = sum(layer.weights.size for layer in network.layers if layer.weights is not None)
    if weights > MAX_WEIGHTS:
        raise InputError(f"{weights:,} weights are too many: the limit is {MAX_WEIGHTS:,}")


def _narrowest(network: Network, layer: Layer) -> Engine:
    shape, levels = network.shape_of(layer.inputs[0]), network.levels_of(layer.inputs[0])
    if layer.thresholds:
        ending, out = "thresholds", layer.thresholds.levels
    elif layer.requant or layer.scores:
        bits = layer.requant.bits if layer.requant else SCORE_BITS
        ending = "requant" if layer.requant else "scores"
        out = Levels(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    else:
        ending, out = "pool", levels
    return Engine(
        layer.op if layer.weights is None else "weighted",
        (math.prod(shape), 1, 1) if layer.op == "fc" else shape,
        layer.window,
        layer.shape[0],
        ending,
        levels,
        out,
        TERNARY if layer.weights is None else low_bit.stored_levels(layer),
        factor=(layer.factors or (1,))[0],
        offset=(layer.offsets or (0,))[0],
        relu=layer.slope == 0 and not layer.requant,
    )


def _excess(engine: Engine) -> str | None:
    most = min(engine.out_channels, MAX_ACCUMULATORS if engine.has_weights else MAX_INPUTS)
    inputs = min(engine.run_values * engine.window.kernel[0], MAX_INPUTS)
    if not 1 <= engine.accumulators <= most:
        return f"it can have 1 to {most} accumulators, not {engine.accumulators}"
    if not engine.has_weights and engine.inputs != 1:
        return "a pool's accumulators take one input each"
    if not 1 <= engine.inputs <= inputs:
        return f"each accumulator can take 1 to {inputs} inputs a clock, not {engine.inputs}"
    if engine.inputs != engine.rows * engine.read_lanes and engine.has_weights:
        return f"more inputs than a window's row has must be whole rows of {engine.run_values}"
    if engine.accumulators * engine.inputs > MAX_MACS:
        return f"it can have at most {MAX_MACS} MACs a clock"
    if engine.out_lanes > MAX_LANES:
        return f"it would give {engine.out_lanes} values a clock, and the limit is {MAX_LANES}"
    return None


def _even_shares(count: int, most: int) -> Iterator[int]:
    """Yield the widths for which no narrower one takes as few turns."""
    for width in range(1, min(count, most) + 1):
        if ceil_div(count, ceil_div(count, width)) == width:
            yield width


def _cheapest(layer: Layer, engine: Engine, budget_cycles: int) -> Engine:
    rows = [n * engine.run_values for n in _even_shares(engine.window.kernel[0], MAX_INPUTS)][1:]
    widened = (
        engine.widened(accumulators, inputs)
        for accumulators in _even_shares(engine.out_channels, MAX_ACCUMULATORS)
        for inputs in (*_even_shares(engine.run_values, MAX_INPUTS), *rows)
    )
    candidates = [candidate for candidate in widened if not _excess(candidate)]
    # The first layer cannot be quicker than its stream.
    arrival = ceil_div(engine.frame_values, INPUT_LANES) if layer.inputs == (INPUT,) else 0
    least = max(arrival, min(candidate.frame_cycles for candidate in candidates))
    if least > budget_cycles:
        raise InputError(
            f"{layer.name} cannot take under {least:,} cycles an image, and the budget is "
            f"{budget_cycles:,}. Raise it with --cycles."
        )
    fitting = (candidate for candidate in candidates if candidate.frame_cycles <= budget_cycles)
    # Copies of the line buffer are the last resort.
    return min(fitting, key=lambda each: (each.rows > 1, _cost(each), each.frame_cycles))


def _cost(engine: Engine) -> int:
    """Rough area, in MACs: an accumulator has registers, a bank a rotator, a lane a multiplier."""
    banks = engine.rows << (engine.read_lanes - 1).bit_length()
    lane = 16 if engine.has_weights else 2
    return engine.accumulators * (engine.inputs + 2) + 3 * banks + lane * engine.out_lanes
