"""EfficientNet-B0 (Tan and Le, 2019), untrained.

Each convolution keeps its input's variance, and the batch norms make up for what swish and the
gates take away. With less gain the output stops depending on the image. With more, rounding errors
grow from layer to layer. No gain is fitted to data, so the weights are the same everywhere.
"""

import math

import onnx

from bittrue.networks.builtin.graph import Graph, Value

# Expansion, kernel, stride of the first block, output channels, blocks.
_STAGES = (
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
)
_STEM, _HEAD, _CLASSES = 32, 1280, 1000

# Of the batch norms: before a swish, at the end of a block, and at the end of a residual branch.
_GAIN, _BLOCK_GAIN, _BRANCH_GAIN = 1.15, 1.3, 0.5


def build(size: int) -> onnx.ModelProto:
    """The weights do not depend on `size`."""
    graph = Graph("efficientnet-b0", (3, size, size), seed=0)
    x = graph.conv("stem", graph.input, graph.draw((_STEM, 3, 3, 3), 1 / math.sqrt(27)), stride=2)
    x = _activated(graph, x)
    for stage, (expansion, kernel, stride, channels, blocks) in enumerate(_STAGES, 1):
        for block in range(1, blocks + 1):
            name = f"stage{stage}/block{block}"
            x = _block(graph, name, x, expansion, kernel, stride if block == 1 else 1, channels)
    x = _activated(graph, _pointwise(graph, "head", x, _HEAD))
    x = graph.node("Flatten", "flatten", graph.node("GlobalAveragePool", "pool", x))
    weights, bias = (
        graph.draw((_CLASSES, _HEAD), 1 / math.sqrt(_HEAD)),
        graph.draw((_CLASSES,), 0.1),
    )
    graph.output(graph.node("Gemm", "classifier", x, weights, bias, transB=1), (_CLASSES,))
    return graph.model


def _block(
    graph: Graph, name: str, x: Value, expansion: int, kernel: int, stride: int, channels: int
) -> Value:
    y = x
    if expansion > 1:
        y = _activated(graph, _pointwise(graph, f"{name}/expand", y, expansion * x.channels))
    y = _activated(graph, _depthwise(graph, f"{name}/depthwise", y, kernel, stride))
    y = _excited(graph, f"{name}/se", y, x.channels // 4)
    y = _pointwise(graph, f"{name}/project", y, channels)
    is_residual = stride == 1 and channels == x.channels
    gain = _BRANCH_GAIN if is_residual else _BLOCK_GAIN
    y = graph.batch_norm(f"{y.name}/norm", y, gain, graph.draw((channels,), 0.1))
    return graph.node("Add", f"{name}/add", y, x) if is_residual else y


def _excited(graph: Graph, name: str, x: Value, squeezed: int) -> Value:
    y = graph.node("GlobalAveragePool", f"{name}/pool", x)
    weights = graph.draw((squeezed, x.channels, 1, 1), 1 / math.sqrt(x.channels))
    y = _swish(graph, graph.conv(f"{name}/reduce", y, weights, graph.draw((squeezed,), 0.5, 1.0)))
    weights = graph.draw((x.channels, squeezed, 1, 1), 0.5 / math.sqrt(squeezed))
    y = graph.conv(f"{name}/expand", y, weights, graph.draw((x.channels,), 0.5, 1.0))
    return graph.node("Mul", f"{name}/scale", graph.node("Sigmoid", f"{name}/gate", y), x)


def _pointwise(graph: Graph, name: str, x: Value, outputs: int) -> Value:
    return graph.conv(name, x, graph.draw((outputs, x.channels, 1, 1), 1 / math.sqrt(x.channels)))


def _depthwise(graph: Graph, name: str, x: Value, kernel: int, stride: int) -> Value:
    weights = graph.draw((x.channels, 1, kernel, kernel), 0.3 / kernel)
    # On a small map most taps meet padding. A strong centre keeps the gain the same at any size.
    weights[..., kernel // 2, kernel // 2] += 0.9
    return graph.conv(name, x, weights, stride=stride)


def _activated(graph: Graph, x: Value) -> Value:
    bias = graph.draw((x.channels,), 0.3, 0.35)
    return _swish(graph, graph.batch_norm(f"{x.name}/norm", x, _GAIN, bias))


def _swish(graph: Graph, x: Value) -> Value:
    return graph.node("Mul", f"{x.name}/swish", x, graph.node("Sigmoid", f"{x.name}/sigmoid", x))
