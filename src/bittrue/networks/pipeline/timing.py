"""Predicts a design's cycles from its shapes, for streams that never stall."""

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._shapes import ceil_div
from bittrue.networks.pipeline.design import INPUT_LANES, Design

# From a layer's last step to the next layer's first, less the drain: its pipeline and a FIFO.
# XLS schedules the output in stage 4 of a layer with weights, and in stage 2 of any other.
_WEIGHTED_HANDOVER_CYCLES, _POOL_HANDOVER_CYCLES = 7, 5
# Starting a call, the FIFO in front of the first layer, and seeing that the call is done.
_CALL_CYCLES = 8


def frame_cycles(design: Design) -> int:
    """Return the cycles from one image to the next in a long run."""
    if design.is_serial:
        return _last_result(design, 1)
    arrival = ceil_div(design.stages[0].engine.frame_values, INPUT_LANES)
    return max(arrival, design.bottleneck.engine.frame_cycles)


def call_cycles(design: Design, frames: int) -> int:
    if design.is_serial:
        return _CALL_CYCLES + frames * _last_result(design, 1)
    # By then the pipeline is full, however closely its slowest layers are matched.
    filling = min(frames, 2 * len(design.stages))
    return _CALL_CYCLES + _last_result(design, filling) + (frames - filling) * frame_cycles(design)


def _last_result(design: Design, frames: int) -> int:
    """A row of windows starts once its input rows are there and the row before it has ended."""
    first = design.stages[0].engine
    rows = frames * first.shape[1]
    ready: NDArray[np.int64] = ceil_div(np.arange(1, rows + 1) * first.row_values, INPUT_LANES)
    for stage in design.stages:
        engine, window = stage.engine, stage.engine.window
        height, (out_height, out_width) = engine.shape[1], engine.out_size
        bottoms = np.arange(out_height) * window.stride[0] - window.padding[0] + window.kernel[0]
        needed = np.clip(bottoms, height if engine.whole_frame else 1, height)
        needed[-1] = height
        # A fully connected layer sees all rows of the layer before it as one.
        inputs = ready.reshape(frames, height, -1)[:, needed - 1, -1].ravel()
        worked = np.arange(inputs.size) * out_width * engine.pixel_cycles
        starts = np.maximum.accumulate(inputs - worked) + worked
        # The last group's drain follows its steps; the others' are hidden or in pixel_cycles.
        tail = min(engine.steps, engine.group_beats[1])
        handover = _WEIGHTED_HANDOVER_CYCLES if engine.has_weights else _POOL_HANDOVER_CYCLES
        ready = starts + out_width * engine.pixel_cycles + tail + handover
    return int(ready[-1])
