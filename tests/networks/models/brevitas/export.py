"""Writes the Brevitas exports beside it. It needs torch, brevitas, qonnx and onnxoptimizer."""

from pathlib import Path

import torch
from brevitas import nn as qnn
from brevitas.export import export_onnx_qcdq, export_qonnx
from brevitas.quant import (
    Int8WeightPerChannelFloat,
    Int32Bias,
    ShiftedUint8ActPerTensorFloat,
    SignedBinaryActPerTensorConst,
    SignedBinaryWeightPerTensorConst,
)
from torch import nn

HERE = Path(__file__).parent
CODES = {"return_quant_tensor": True}


def classic():
    """An asymmetric input, padding, quantised biases, and scales for each channel."""
    return nn.Sequential(
        qnn.QuantIdentity(act_quant=ShiftedUint8ActPerTensorFloat, **CODES),
        qnn.QuantConv2d(3, 6, 3, padding=1, weight_bit_width=4, bias_quant=Int32Bias),
        qnn.QuantReLU(bit_width=4),
        nn.MaxPool2d(2),
        qnn.QuantConv2d(6, 5, 3, weight_quant=Int8WeightPerChannelFloat, weight_bit_width=3),
        nn.BatchNorm2d(5),
        qnn.QuantReLU(bit_width=3),
        nn.Flatten(),
        qnn.QuantLinear(20, 4, weight_bit_width=4),
    ), (3, 8, 8)


def binary():
    """The batch norm follows the pool, as in BinaryNet."""
    weights = {"weight_quant": SignedBinaryWeightPerTensorConst, "bias": False}
    return nn.Sequential(
        qnn.QuantIdentity(bit_width=8),
        qnn.QuantConv2d(2, 6, 3, **weights),
        nn.MaxPool2d(2),
        nn.BatchNorm2d(6),
        qnn.QuantIdentity(act_quant=SignedBinaryActPerTensorConst),
        qnn.QuantConv2d(6, 7, 3, padding=1, **weights),
        nn.BatchNorm2d(7),
        qnn.QuantIdentity(act_quant=SignedBinaryActPerTensorConst),
        nn.Flatten(),
        qnn.QuantLinear(63, 4, **weights),
        nn.BatchNorm1d(4),
    ), (2, 8, 8)


def sequence():
    return nn.Sequential(
        qnn.QuantIdentity(bit_width=6),
        qnn.QuantConv1d(3, 5, 4, stride=2, padding=2, weight_bit_width=2),
        nn.BatchNorm1d(5),
        qnn.QuantReLU(bit_width=2),
        nn.MaxPool1d(2),
        nn.Flatten(),
        qnn.QuantLinear(25, 3, weight_bit_width=2),
    ), (3, 20)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            qnn.QuantConv2d(4, 4, 3, padding=1, groups=4, weight_bit_width=4), nn.BatchNorm2d(4)
        )
        self.shared = qnn.QuantIdentity(bit_width=4)

    def forward(self, x):
        return self.shared(self.body(x)) + self.shared(x)


def mobile():
    """A depthwise convolution, a residual sum, and an average that is truncated."""
    return nn.Sequential(
        qnn.QuantIdentity(bit_width=8),
        qnn.QuantConv2d(3, 4, 3, weight_bit_width=4),
        qnn.QuantReLU(bit_width=4),
        Residual(),
        qnn.QuantReLU(bit_width=4, **CODES),
        qnn.TruncAvgPool2d(2, bit_width=4),
        nn.Flatten(),
        qnn.QuantLinear(16, 3, weight_bit_width=4),
    ), (3, 6, 6)


def settled(model, shape):
    """Give the batch norms gains of both signs, and let them and the quantisers see some data."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            nn.init.normal_(module.weight)
            nn.init.normal_(module.bias, std=0.3)
    with torch.no_grad():
        for _ in range(30):
            model(torch.randn(16, *shape))
    return model.eval()


if __name__ == "__main__":
    for make in (classic, binary, sequence, mobile):
        torch.manual_seed(0)
        model, shape = make()
        arguments = settled(model, shape), torch.randn(1, *shape)
        export_qonnx(*arguments, str(HERE / f"{make.__name__}.onnx"), dynamo=False)
        if make in (classic, sequence):
            export_onnx_qcdq(*arguments, str(HERE / f"{make.__name__}_qcdq.onnx"), dynamo=False)
