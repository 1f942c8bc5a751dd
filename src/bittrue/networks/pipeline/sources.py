"""The texts that are generated for a design: its top, ROM files, C reference and description."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bittrue._templating import render
from bittrue.golden._low_bit import Levels
from bittrue.golden._shapes import ceil_div
from bittrue.hls import ternary as hls
from bittrue.networks import datasets, low_bit
from bittrue.networks.network import Layer, Network
from bittrue.networks.pipeline import timing
from bittrue.networks.pipeline.design import Design, Stage
from bittrue.networks.pipeline.memories import contents, memories

SYSTEM_FORMAT, SYSTEM_VERSION = "bittrue-system", 1
BINS = ("busy", "starved", "blocked")
_FIRST_COUNTER = 0x20


def counters(network: Network) -> dict[str, int]:
    """Return the offset of each activity register, by name."""
    names = (f"{layer.name}_{kind}" for layer in network.layers for kind in BINS)
    return {name: _FIRST_COUNTER + 4 * index for index, name in enumerate(names)}


def top(design: Design) -> str:
    registers = counters(design.network)
    return render(
        "networks/ternary.sv.j2",
        design=design,
        counters=registers,
        address_bits=max(8, max(registers.values()).bit_length()),
        results=math.prod(design.stages[-1].layer.shape),
        module=lambda stage: hls.core(stage.engine).module,
        memories=lambda stage: memories(design.network, stage),
        beat_bits=_beat_bits,
    )


def roms(design: Design) -> dict[str, str]:
    files = {}
    for stage in () if design.loadable else design.stages:
        pairs = zip(memories(design.network, stage), contents(design.network, stage), strict=True)
        for memory, words in pairs:
            digits = ceil_div(memory.width_bits, 4)
            lines = (word.tobytes().hex()[-digits:] + "\n" for word in words[:, ::-1])
            files[f"{stage.layer.name}_{memory.kind}.dat"] = "".join(lines)
    return files


def c_reference(network: Network) -> dict[str, str]:
    """Return a header with the packed weights, and portable C that computes the network."""
    ramp = np.broadcast_to(np.arange(256, dtype=np.uint8), (1, network.input.shape[0], 1, 256))
    levels = datasets.to_int8(datasets.normalise(ramp, network.input), network.input)
    packed = {layer.name: _packed(layer) for layer in network.layers if layer.weights is not None}
    return {
        name: render(
            f"networks/{name}.j2",
            network=network,
            types=stream_types(network),
            levels=levels.reshape(-1, 256),
            packed=packed,
            size=math.prod,
        )
        for name in ("network.h", "network_weights.h", "network.c")
    }


def stream_types(network: Network) -> dict[str, str]:
    """Return the NumPy type of each stream's values. With `_t` it is the C type."""
    scores = "int32" if network.layers[-1].scores else "int16"
    return {"images": network.input.dtype.__name__, "scores": scores}


@dataclass(frozen=True)
class _Packed:
    levels: Levels
    #: A power of two, so that no weight lies in two words.
    bits: int
    words: list[str]


def _packed(layer: Layer) -> _Packed:
    assert layer.weights is not None
    levels = low_bit.stored_levels(layer)
    bits = 1 << (levels.bits - 1).bit_length()
    codes = layer.weights.ravel().astype(np.int32) // levels.step & (1 << bits) - 1
    rows = np.pad(codes, (0, -codes.size % (32 // bits))).reshape(-1, 32 // bits)
    words = (rows << np.arange(0, 32, bits, dtype=np.int64)).sum(axis=1)
    return _Packed(levels, bits, [f"0x{word:08x}u" for word in words.tolist()])


def system(design: Design) -> dict[str, Any]:
    """Return the processes, channels and memories. docs/ternary.md lists the keys."""
    names = ["images", *(stage.layer.name for stage in design.stages)]
    last = design.stages[-1].engine
    return {
        "format": SYSTEM_FORMAT,
        "version": SYSTEM_VERSION,
        "network": design.network.name,
        "preset": design.preset,
        "predicted_cycles_per_image": timing.frame_cycles(design),
        "predicted_latency_cycles": timing.call_cycles(design, 1),
        "bottleneck": design.bottleneck.layer.name,
        "processes": [_process(stage) for stage in design.stages],
        "channels": [
            _channel(
                source, stage.layer.name, stage.engine.in_lanes, stage.engine.in_levels.bits, depth
            )
            for source, stage, depth in zip(names, design.stages, design.fifo_depths, strict=False)
        ]
        + [_channel(names[-1], "scores", last.out_lanes, last.score_bits, design.fifo_depths[-1])],
        "memories": [entry for stage in design.stages for entry in _memories(design, stage)],
        "registers": {"ap_ctrl": 0, "frames": 0x18, **counters(design.network)},
    }


def _beat_bits(lanes: int, value_bits: int) -> int:
    """A beat is its values under their count."""
    return lanes * value_bits + lanes.bit_length()


def _process(stage: Stage) -> dict[str, Any]:
    return {
        "name": stage.layer.name,
        "op": stage.layer.op,
        "module": hls.core(stage.engine).module,
        "output_shape": stage.layer.shape,
        "accumulators": stage.engine.accumulators,
        "inputs": stage.engine.inputs,
        "cycles_per_image": stage.engine.frame_cycles,
    }


def _channel(source: str, sink: str, lanes: int, value_bits: int, depth: int) -> dict[str, Any]:
    return {"from": source, "to": sink, "lanes": lanes, "value_bits": value_bits, "depth": depth}


def _memories(design: Design, stage: Stage) -> list[dict[str, Any]]:
    name = stage.layer.name
    engine = stage.engine
    ring = {
        "kind": "line buffer",
        "width_bits": engine.in_levels.bits,
        "depth": 1 << engine.ring_bits,
    }
    tables = (
        {
            "kind": m.kind,
            "width_bits": m.width_bits,
            "depth": m.depth,
            "file": f"{name}_{m.kind}.dat",
        }
        for m in memories(design.network, stage)
    )
    return [{"process": name, **entry} for entry in (*[ring] * engine.rows, *tables)]
