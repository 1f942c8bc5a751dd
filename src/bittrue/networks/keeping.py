"""Imports a model that was trained quantised for a user's data, and measures it on that data."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bittrue.errors import InputError
from bittrue.golden._low_bit import INT8, Levels
from bittrue.networks import accuracy, checks, datasets, inference
from bittrue.networks.accuracy import Figures
from bittrue.networks.importer import read_trained
from bittrue.networks.importer.trained import InputGrid, Trained, comparison
from bittrue.networks.importer.trained.comparison import Comparison
from bittrue.networks.network import Input, Network

MAX_MEASURED_INPUTS = 1000

_PIXELS = Levels(0, 255)
# Relative. Normalising a pixel takes three roundings to float32.
_GRID_TOLERANCE = 2.0**-22
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Kept:
    trained: Trained
    #: `trained.network`, with the user's mean and std.
    network: Network
    #: The data has values between the input's levels, and the model does not round them.
    rounds_input: bool
    inputs: int = 0
    compared: Comparison | None = None
    #: Inputs with two equal best scores, of which float32's rounding made the model pick the other.
    ties: int = 0
    #: Of the model in floats, and of the network.
    theirs: Figures = Figures()  # noqa: RUF009
    ours: Figures = Figures()  # noqa: RUF009

    @property
    def is_exact(self) -> bool:
        return not (self.rounds_input or self.trained.rounded)


def keep(
    model: Path,
    trained: Trained,
    paths: Sequence[Path],
    mean: tuple[float, ...] | None,
    std: tuple[float, ...] | None,
) -> Kept:
    """`trained` is `model` as first read. It is read again if its input's levels are open."""
    is_open = trained.grid is not None and not trained.grid_is_stated
    # A model that states its input to be bytes takes pixels as they are.
    takes_bytes = not is_open and trained.grid == InputGrid(_PIXELS)
    std = std or (1 / 255 if takes_bytes else 1.0,)
    source = replace(trained.network.input, mean=mean or (0.0,), std=std)
    checks.check_input(source)
    data = datasets.read_inputs(paths, source) if paths else None
    if is_open:
        trained = read_trained(model, _grid_for(model, source, data)) or trained
    network = replace(
        trained.network, input=replace(source, thresholds=trained.network.input.thresholds)
    )
    kept = Kept(trained, network, bool(trained.grid and data and not _holds(trained.grid, data)))
    return _measured(kept, data) if data else kept


def _grid_for(model: Path, source: Input, data: datasets.Dataset | None) -> InputGrid:
    """Return 8-bit levels that hold the data exactly if any do, or else that cover it."""
    grids = [InputGrid(INT8), InputGrid(_PIXELS)]
    if len({*source.mean}) == len({*source.std}) == 1:
        pixels = InputGrid(_PIXELS, 1 / (255 * source.std[0]), -source.mean[0] / source.std[0])
        if data is None and min(source.shape[1:]) > 1:
            _log.warning("The model does not quantise its input, which is taken for 8-bit pixels.")
            return pixels
        grids.insert(0, pixels)
    if data is None:
        raise InputError(f"{model} does not quantise its input, so --data must show its range")
    levels = _PIXELS if data.values.min() >= 0 else INT8
    covering = InputGrid(levels, float(np.abs(data.values).max() or 1) / levels.high)
    return next((grid for grid in grids if _holds(grid, data)), covering)


def _holds(grid: InputGrid, data: datasets.Dataset) -> bool:
    levels = grid.levels
    values = np.unique(data.values).astype(np.float64)
    ranks = np.rint(((values - grid.offset) / grid.gain - levels.low) / levels.step)
    nearest = grid.gain * levels.values[ranks.clip(0, levels.count - 1).astype(int)]
    allowed = _GRID_TOLERANCE * (np.abs(nearest) + abs(grid.offset))
    return bool((np.abs(values - nearest - grid.offset) <= allowed).all())


def _measured(kept: Kept, data: datasets.Dataset) -> Kept:
    network = kept.network
    # Data is often sorted by class, so the inputs are spread over all of it.
    count = min(len(data.values), MAX_MEASURED_INPUTS)
    chosen = np.linspace(0, len(data.values) - 1, count).astype(int)
    x, last = data.values[chosen], network.layer(network.outputs[0])
    _log.debug("comparing with the model on %d inputs", count)
    compared = comparison.compare(kept.trained, x, comparison.executor(kept.trained))
    theirs, ours = (
        compared.output,
        inference.run(network, datasets.to_int8(x, network.input)) * last.scale,
    )
    is_vector = math.prod(last.shape[1:]) == 1
    labels = datasets.labels_among(data, accuracy.class_count(network)) if is_vector else None
    energy = float((theirs**2).sum())
    figures = [
        Figures(
            None
            if labels is None
            else float(np.mean(accuracy.answers(y).ravel() == labels[chosen])),
            float(np.mean(accuracy.answers(y) == accuracy.answers(theirs))),
            math.sqrt(((y - theirs) ** 2).sum() / energy) if energy else None,
        )
        for y in (theirs, ours)
    ]
    picked = np.take_along_axis(ours, theirs.argmax(axis=1, keepdims=True), axis=1)[:, 0]
    is_tie = (picked == ours.max(axis=1)) & (ours.argmax(axis=1) != theirs.argmax(axis=1))
    return replace(
        kept,
        inputs=count,
        compared=compared,
        ties=int(is_tie.sum()),
        theirs=figures[0],
        ours=figures[1],
    )
