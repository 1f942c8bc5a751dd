"""Small quantised graphs, drawn from a seed, and the `qonnx` package as their judge."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnx_support import FLATTEN, RELU, aside, model_of, op
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes

from bittrue.networks import datasets, inference
from bittrue.networks.importer import read_trained
from bittrue.networks.importer.trained import comparison

BREVITAS = Path(__file__).parent / "networks" / "models" / "brevitas"
DOMAIN = "qonnx.custom_op.general"
BATCH = 24
ROUNDINGS = ["ROUND", "FLOOR", "CEIL", "UP", "DOWN", "HALF_UP", "HALF_DOWN"]


def quant(scale, bits, zero=0.0, x=..., signed=1, narrow=0, name="Quant", **attributes):
    make = op if x is ... else aside
    numbers = (np.asarray(each, float) for each in (scale, zero, bits))
    return make(name, x, *numbers, signed=signed, narrow=narrow, domain=DOMAIN, **attributes)


def bipolar(scale, x=...):
    return (op if x is ... else aside)("BipolarQuant", x, np.asarray(scale, float), domain=DOMAIN)


def save(path, *chain, shape, batch=BATCH, trunc_version=2, stated=None):
    model = model_of(*chain, shape=(batch, *shape))
    model.opset_import.append(helper.make_opsetid(DOMAIN, trunc_version))
    if stated:
        note = model.graph.quantization_annotation.add(tensor_name="x")
        note.quant_parameter_tensor_names.add(key="finn_datatype", value=stated)
    onnx.save(model, path)
    return path


def qonnx_executor(path):
    model = ModelWrapper(str(path)).transform(InferShapes())
    return lambda x: execute_onnx(model, {model.graph.input[0].name: x}, True)


def compared(path, x, trained=None):
    """Return how a model's import differs from QONNX's executor. `x` has the model's own shape."""
    trained, execute = trained or read_trained(path), qonnx_executor(path)
    network, batch = trained.network, trained.model.batch
    runs = [execute(part) for part in x.reshape(-1, batch, *x.shape[1:])]
    names = {trained.output, *(each.tensor for each in trained.activations.values())}
    rows = ({name: run[name][k : k + 1] for name in names} for run in runs for k in range(batch))
    np.save(data := Path("own-shape.npy"), x)
    values = datasets.read_inputs([data], network.input).values
    found = comparison.compare(trained, values, lambda _: next(rows))
    if not found.ambiguous and not found.wrong:
        scale = network.layer(network.outputs[0]).scale
        ours = inference.run(network, datasets.to_int8(values, network.input)) * scale
        assert np.abs(ours - found.output).max() <= 1e-5 * max(1, np.abs(found.output).max())
    return found


class Drawn:
    """A chain of layers whose values stay near 1. With `for_hardware`, one that is generated."""

    def __init__(self, seed, for_hardware=False):
        self.rng, self.chain, self.for_hardware = np.random.default_rng(seed), [], for_hardware
        # With powers of two float32 is exact, and many sums land on a tie.
        self.is_binary = self.chance(0.35)
        self.trunc_version = self.pick(1, 2)
        sides = [self.pick(5, 9) for _ in range(self.pick(0, 2))]
        self.shape = self.dims = (self.pick(1, 3) if sides else self.pick(3, 20), *sides)
        if self.chance(0.3):
            self.chain += [op("Mul", self.scale(1.0, signs=True)), op("Sub", self.scale(0.2))]
        self.activation()
        for _ in range(self.pick(1, 2)):
            self.layer()
        self.weighted(is_conv=False)
        ending = self.pick(0, 3)
        if ending == 0:
            self.activation()
        self.chain += [[], [], [self.batch_norm()], [RELU]][ending]

    def save(self, path):
        return save(path, *self.chain, shape=self.shape, trunc_version=self.trunc_version)

    def inputs(self):
        x = self.rng.normal(size=(BATCH, *self.shape))
        return (np.rint(x * 16) / 16 if self.is_binary else x).astype(np.float32)

    def pick(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, share):
        return self.rng.random() < share

    def scale(self, about, shape=(), signs=False):
        values = about * self.rng.uniform(0.6, 1.6, shape)
        values = 2 ** np.rint(np.log2(values)) if self.is_binary else values
        return np.asarray(values * (self.rng.choice([-1, 1], shape) if signs else 1))

    def by_channel(self):
        return (self.dims[0], *[1] * (len(self.dims) - 1))

    def last(self):
        return f"t{len(self.chain) - 1}"

    def batch_norm(self):
        gain, (bias, mean) = (
            self.scale(1.0, self.dims[:1], signs=True),
            self.rng.normal(0, 0.3, (2, self.dims[0])),
        )
        return op("BatchNormalization", gain, bias, mean, self.scale(1.0, self.dims[:1]))

    def quantiser(self, x, spread, shape):
        bits = int(self.rng.choice([1, 1, 2, 2, 3, 4, 4, 6, 8]))
        if self.chance(0.2):
            return bipolar(self.scale(spread, shape), x)
        signed = int(self.chance(0.6))
        zero = self.pick(0, 2 ** (bits - 1)) if not signed and self.chance(0.5) else 0
        return quant(
            self.scale(3 * spread / 2**bits, shape), bits, zero, x, signed,
            narrow=int(bits > 1 and self.chance(0.5)),
            name=str(self.rng.choice(["Quant", "IntQuant"])),
            rounding_mode=str(self.rng.choice(["ROUND"] * 4 + ROUNDINGS)),
        )  # fmt: skip

    def activation(self, may_vary=True):
        varies = may_vary and not self.for_hardware and self.chance(0.2)
        shape, form = self.by_channel() if varies else (), self.pick(0, 5)
        if form == 0:
            count = self.pick(1, 5)
            rows = np.sort(self.rng.normal(size=(self.dims[0] if self.chance(0.7) else 1, count)))
            step = float(self.scale(2 / count))
            scaling = {"out_scale": step, "out_bias": -step * self.pick(0, count) / 2}
            layout = ("NC", "NCW", "NCHW")[len(self.dims) - 1]
            attributes = {"out_dtype": "INT8", "data_layout": layout, "domain": DOMAIN, **scaling}
            self.chain.append(op("MultiThreshold", rows, **attributes))
        elif form == 1:
            kind, half = self.rng.choice([np.int8, np.uint8]), 2 ** self.pick(0, 4)
            low = -half if kind is np.int8 else 0
            scale = self.scale(1.5 / half, shape[:1])
            grid = scale, np.full(scale.shape, low + self.pick(0, half), kind)
            clip = op("Clip", kind(low), kind(low + 2 * half - 1))
            self.chain += [op("QuantizeLinear", *grid), clip, op("DequantizeLinear", *grid)]
        else:
            self.chain.append(self.quantiser(..., 1.0, shape))

    def window(self, is_pool):
        kernel = [self.pick(1, min(side, 3)) for side in self.dims[1:]]
        pads = [self.pick(0, size - is_pool) * self.chance(0.5) for size in kernel * 2]
        strides = [self.pick(1, 2) for _ in kernel]
        parts = zip(self.dims[1:], kernel, strides, pads, pads[len(kernel) :], strict=False)
        sides = [(side + a + b - size) // stride + 1 for side, size, stride, a, b in parts]
        self.dims = (self.dims[0], *sides)
        return {"kernel_shape": kernel, "pads": pads, "strides": strides}

    def weighted(self, is_conv):
        channels, outputs, attributes = self.dims[0], self.pick(2, 9), {"transB": 1}
        if is_conv:
            groups = channels if not self.for_hardware and self.chance(0.3) else 1
            attributes, outputs = {**self.window(False), "group": groups}, outputs * groups
            shape = (outputs, channels // groups, *attributes["kernel_shape"])
        else:
            self.chain.append(FLATTEN)
            shape = (outputs, math.prod(self.dims))
        spread = math.prod(shape[1:]) ** -0.5
        scales = (outputs, *[1] * (len(shape) - 1)) if self.chance(0.5) else ()
        self.chain.append(self.quantiser(self.rng.normal(0, spread, shape), spread, scales))
        bias = [self.scale(0.25, outputs, signs=True)] * self.chance(0.5)
        self.chain.append(op("Conv" if is_conv else "Gemm", self.last(), *bias, **attributes))
        self.dims = (outputs, *self.dims[1:]) if is_conv else (outputs,)

    def layer(self):
        is_map = len(self.dims) > 1
        self.weighted(is_conv=is_map and self.chance(0.85))
        is_map = len(self.dims) > 1
        steps = [
            self.batch_norm,
            lambda: op("Mul", self.scale(1.0, self.by_channel(), signs=True)),
            lambda: self.rng.choice(np.array([RELU, op("LeakyRelu", alpha=0.25), op("Tanh")], "O")),
            lambda: op("MaxPool", **self.window(True)) if is_map else op("Identity"),
        ]
        for k in self.rng.permutation(4)[: self.pick(0, 3)]:
            self.chain.append(tuple(steps[k]()))
        after = self.pick(0, 5)
        self.activation(may_vary=after != 3)
        if after == 0 and is_map:
            self.chain.append(op("MaxPool", **self.window(True)))
        elif after in (1, 2) and is_map:
            self.chain.append(op("AveragePool", count_include_pad=1, **self.window(True)))
            self.truncated() if after == 1 else self.activation()
        elif after == 3 and not self.for_hardware:
            branch = self.last()
            self.activation(may_vary=False)
            self.chain.append(op("Add", branch))
            self.activation()

    def truncated(self):
        scale, attributes = self.scale(1 / 8), {"rounding_mode": "FLOOR", "domain": DOMAIN}
        numbers = (6, 4) if self.trunc_version == 1 else (6, 4 * scale, 3)
        constants = (np.asarray(each, float) for each in (scale, 0, *numbers))
        self.chain.append(op("Trunc", *constants, **attributes))
        if self.trunc_version == 1:
            self.chain.append(op("Mul", np.asarray(4.0)))
