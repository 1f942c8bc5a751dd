"""YOLOv7-tiny (Wang, Bochkovskiy and Liao, 2022) as it is deployed, untrained.

Batch norm is already folded into the convolutions. The graph ends at the three that predict boxes,
before their decoding. No gain is fitted to data, so the weights are the same everywhere.
"""

import math

import onnx

from bittrue.networks.builtin.graph import Graph, Value

_SLOPE = 0.1
# For each of 3 anchors: a box, its confidence, and 80 classes.
_PREDICTIONS = 3 * (4 + 1 + 80)

# With less gain the output stops depending on the image. With more, rounding errors grow.
_GAIN, _BIAS_SPREAD = 1.3, 0.1


def build(size: int) -> onnx.ModelProto:
    """The weights do not depend on `size`."""
    graph = Graph("yolov7-tiny", (3, size, size), seed=0)
    x = _conv(graph, "stem1", graph.input, 32, kernel=3, stride=2)
    x = _aggregated(graph, "stage2", _conv(graph, "stem2", x, 64, kernel=3, stride=2), 64)
    # By level: a map of level n has 2**n of the image's pixels to each of its own.
    maps = {}
    for level in (3, 4, 5):
        x = graph.node("MaxPool", f"stage{level}/pool", x, kernel_shape=[2, 2], strides=[2, 2])
        x = maps[level] = _aggregated(graph, f"stage{level}", x, 2 * x.channels)
    x = maps[5] = _pyramid(graph, "pyramid", x)
    for level in (4, 3):
        name, channels = f"up{level}", x.channels // 2
        coarse = graph.doubled(f"{name}/resize", _conv(graph, f"{name}/reduce", x, channels))
        fine = _conv(graph, f"{name}/route", maps[level], channels)
        x = graph.concat(f"{name}/join", fine, coarse)
        x = maps[level] = _aggregated(graph, name, x, channels)
    for level in (4, 5):
        name, channels = f"down{level}", 2 * x.channels
        x = _conv(graph, f"{name}/reduce", x, channels, kernel=3, stride=2)
        x = graph.concat(f"{name}/join", x, maps[level])
        x = maps[level] = _aggregated(graph, name, x, channels)
    heads = {n: _conv(graph, f"head{n}", x, 2 * x.channels, kernel=3) for n, x in maps.items()}
    for level, x in heads.items():
        y = _linear(graph, f"predict{level}", x, _PREDICTIONS)
        graph.output(y, (_PREDICTIONS, size >> level, size >> level))
    return graph.model


def _aggregated(graph: Graph, name: str, x: Value, channels: int) -> Value:
    """An ELAN block: four ever deeper views of `x`, mixed into one."""
    views = [_conv(graph, f"{name}/view{n}", x, channels // 2) for n in (1, 2)]
    for n in (3, 4):
        views.append(_conv(graph, f"{name}/view{n}", views[-1], channels // 2, kernel=3))
    return _conv(graph, f"{name}/mix", graph.concat(f"{name}/views", *views[::-1]), channels)


def _pyramid(graph: Graph, name: str, x: Value) -> Value:
    """Maxima over three sizes of window, beside a path that skips them."""
    channels = x.channels // 2
    skip, y = (_conv(graph, f"{name}/{path}", x, channels) for path in ("skip", "reduce"))
    pools = [
        graph.node("MaxPool", f"{name}/pool{k}", y, kernel_shape=[k, k], pads=[k // 2] * 4)
        for k in (5, 9, 13)
    ]
    y = _conv(graph, f"{name}/mix", graph.concat(f"{name}/pools", *pools[::-1], y), channels)
    return _conv(graph, f"{name}/out", graph.concat(f"{name}/join", y, skip), channels)


def _conv(
    graph: Graph, name: str, x: Value, outputs: int, kernel: int = 1, stride: int = 1
) -> Value:
    y = _linear(graph, name, x, outputs, kernel, stride)
    return graph.node("LeakyRelu", f"{name}/leaky", y, alpha=_SLOPE)


def _linear(
    graph: Graph, name: str, x: Value, outputs: int, kernel: int = 1, stride: int = 1
) -> Value:
    spread = _GAIN / (kernel * math.sqrt(x.channels))
    weights = graph.draw((outputs, x.channels, kernel, kernel), spread)
    bias = graph.draw((outputs,), _BIAS_SPREAD)
    return graph.conv(name, x, weights, bias, stride=stride)
