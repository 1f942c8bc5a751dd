"""Images for a network whose weights are fixed. A trained one is deaf to noise in most of its
channels, and a wrong weight there would pass. So shapes are drawn, and chosen by what they excite.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bittrue.networks import datasets, inference, low_bit
from bittrue.networks.network import Input, Layer, Network

_MOST_CANDIDATES, _MOST_CHOSEN = 384, 64
# Fewer candidates are tried on a large network, so that choosing takes about a second.
_WORK = 1 << 30


def on_levels(source: Input, values: NDArray[np.int8]) -> NDArray[Any]:
    """Spread bytes over an input's levels. The extremes stay extremes."""
    ranks = (values.astype(np.int32) + 128) * source.levels.count >> 8
    return source.levels.values[ranks].astype(source.dtype)


def shapes(network: Network, seed: int, count: int) -> NDArray[Any]:
    """Return strokes, blobs and textures, over the levels that real pixels have.

    A vector, or an input that pixels hardly move, gets noise of varied mean and spread instead.
    """
    rng, (channels, height, width) = np.random.default_rng(seed), network.input.shape
    if network.is_trained and not _takes_pixels(network.input):
        means, spreads = rng.normal(0, 24, (count, 1, 1, 1)), rng.uniform(4, 96, (count, 1, 1, 1))
        noise = rng.normal(means, spreads, (count, channels, height, width)).clip(-128, 127)
        return on_levels(network.input, noise.astype(np.int8))
    pixels = np.empty((count, channels, height, width), np.uint8)
    for image in pixels:
        ink = _strokes(rng, height, width) if rng.random() < 0.75 else _blobs(rng, height, width)
        paper, pen = (0, 255) if rng.random() < 0.6 else rng.integers(0, 256, (2, channels, 1, 1))
        image[:] = np.rint(paper + ink * (pen - paper))
    return datasets.to_int8(datasets.normalise(pixels, network.input), network.input)


def _takes_pixels(source: Input) -> bool:
    ends = np.broadcast_to(np.array([0, 255], np.uint8), (1, source.shape[0], 1, 2))
    span = np.ptp(datasets.to_int8(datasets.normalise(ends, source), source).astype(int))
    return min(source.shape[1:]) > 1 and 4 * span >= source.levels.high - source.levels.low


@functools.lru_cache(maxsize=8)
def exciting(network: Network) -> NDArray[Any]:
    """Return a few images that between them excite as many units as can be found, each often."""
    work = sum(_work(layer) for layer in network.layers)
    candidates = shapes(network, 0, min(max(_WORK // work, 4), _MOST_CANDIDATES))
    excited = np.hstack([units for pair in _live(network, candidates) for units in pair])
    worth, chosen = np.ones(excited.shape[1], np.float32), list[int]()
    for _ in range(min(_MOST_CHOSEN, len(candidates))):
        gains = excited @ worth
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        worth[excited[chosen[-1]] > 0] *= 0.75
    return candidates[chosen]


def exercised(network: Network, images: NDArray[np.int8]) -> float:
    """Return the share of weights for which one image excites both the input and the output."""
    weighted = (layer.weights for layer in network.layers if layer.weights is not None)
    shares = [
        (weights.size, np.mean(inputs.T @ outputs > 0))
        for weights, (inputs, outputs) in zip(weighted, _live(network, images), strict=False)
    ]
    return float(sum(n * share for n, share in shares) / sum(n for n, _ in shares)) if shares else 1


def _live(
    network: Network, images: NDArray[np.int8]
) -> Iterator[tuple[NDArray[np.float32], NDArray[np.float32]]]:
    """Yield which inputs are not zero, and which outputs are free to change, in each layer.

    A row is an image. A column is a channel, or one input of a fully connected layer.
    """
    parts: dict[str, list[tuple[NDArray[np.bool_], NDArray[np.bool_]]]] = {}
    layers = [layer for layer in network.layers if layer.weights is not None] or network.layers[:1]
    for batch in inference.batches(network, images):
        tensors = inference.activations(network, batch)
        for layer in layers:
            x, y = tensors[layer.inputs[0]], tensors[layer.name]
            fed = (x != 0).reshape(len(x), -1) if layer.op == "fc" else (x != 0).any((2, 3))
            if layer.thresholds:
                # One wrong weight moves a sum by about an input, which shows only near a threshold.
                sums, moved = (
                    low_bit.sums(layer, tensors),
                    np.abs(low_bit.as_read(layer, x.astype(int))).max(),
                )
                free = low_bit.ended(layer, sums - moved) != low_bit.ended(layer, sums + moved)
            else:
                free = (y != 0) & (y != np.iinfo(y.dtype).max) & (y != np.iinfo(y.dtype).min)
            parts.setdefault(layer.name, []).append((fed, free.any((2, 3))))
    for pairs in parts.values():
        inputs, outputs = (np.vstack(side).astype(np.float32) for side in zip(*pairs, strict=True))
        yield inputs, outputs


def _work(layer: Layer) -> int:
    each = math.prod(layer.window.kernel) if layer.weights is None else layer.weights[0].size
    return each * math.prod(layer.shape)


def _strokes(rng: np.random.Generator, height: int, width: int) -> NDArray[np.float64]:
    canvas = np.zeros((height, width), np.uint8)
    thickest = max(min(height, width) // 8, 1)
    for _ in range(rng.integers(1, 4)):
        corners = rng.integers(0, (width, height), (rng.integers(2, 6), 2)).astype(np.int32)
        thickness = int(rng.integers(1, thickest + 1))
        cv2.polylines(canvas, [corners], False, (255,), thickness, cv2.LINE_AA)
    return canvas / 255


def _blobs(rng: np.random.Generator, height: int, width: int) -> NDArray[np.float64]:
    coarse = rng.random(rng.integers(1, (height + 1, width + 1)))
    return np.clip(2 * cv2.resize(coarse, (width, height)) - 0.5, 0, 1).astype(np.float64)
