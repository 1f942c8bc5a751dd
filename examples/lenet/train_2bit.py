"""Train LeNet with ternary weights and 2-bit activations in Brevitas, and import it as QONNX.

The schedule is fixed and the last epoch is kept, so the held-out digits choose nothing.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import digits
import torch
from brevitas import nn as qnn
from brevitas.export import export_qonnx
from brevitas.inject.enum import ScalingImplType, StatsOp
from brevitas.quant import Int8WeightPerChannelFloat, Uint8ActPerTensorFloatMaxInit
from torch import nn
from train import SEED, tensors, train

EPOCHS, RATE = 60, 2e-3
PIXEL_BITS, ACTIVATION_BITS = 4, 2


class Ternary(Int8WeightPerChannelFloat):
    """Two bits in the narrow range. One step is a channel's mean magnitude."""

    bit_width = 2
    scaling_stats_op = StatsOp.AVE


class FromZero(Uint8ActPerTensorFloatMaxInit):
    scaling_impl_type = ScalingImplType.CONST


def lenet() -> nn.Sequential:
    weights = {"weight_quant": Ternary, "bias": False}

    def relu(bits: int = ACTIVATION_BITS, largest: float = 2.0) -> nn.Module:
        return qnn.QuantReLU(act_quant=FromZero, bit_width=bits, max_val=largest)

    return nn.Sequential(
        relu(PIXEL_BITS, 1.0),
        qnn.QuantConv2d(1, 20, 5, **weights), nn.BatchNorm2d(20), relu(), nn.MaxPool2d(2),
        qnn.QuantConv2d(20, 50, 5, **weights), nn.BatchNorm2d(50), relu(), nn.MaxPool2d(2),
        nn.Flatten(),
        qnn.QuantLinear(800, 500, **weights), nn.BatchNorm1d(500), relu(),
        qnn.QuantLinear(500, 10, weight_quant=Ternary, bias=True),
    )  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the data sets and the ONNX file")
    parser.add_argument("--out", type=Path, help="the network file (default: in FOLDER)")
    arguments = parser.parse_args()
    folder, path = arguments.folder, arguments.folder / "lenet-2bit.onnx"

    # The order of a sum, and so its rounding, depends on the number of threads.
    torch.set_num_threads(1)
    torch.manual_seed(SEED)
    digits.write(folder)
    training, (images, labels) = map(tensors, digits.split())

    model = lenet()
    train(model, *training, EPOCHS, RATE)
    with torch.no_grad():
        accuracy = (model.eval()(images).argmax(1) == labels).float().mean()
    print(f"{path}: {accuracy:.1%} of the held-out digits", flush=True)
    export_qonnx(model, images[:1], str(path), dynamo=False)

    quantize = ["quantize", path, "--data", folder / "held_out.npz"]
    out = arguments.out or path.with_suffix(".npz")
    sys.exit(subprocess.call([sys.executable, "-m", "bittrue", *quantize, "--out", out]))


if __name__ == "__main__":
    main()
