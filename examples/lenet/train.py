"""Train LeNet on MNIST digits in floats, fine-tune it with ternary weights, and quantise it.

The schedule is fixed and the last epoch is kept, so the held-out digits choose nothing.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import digits
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

SEED = 0
BATCH = 50
FLOAT_EPOCHS, FLOAT_RATE = 30, 2e-3
TERNARY_EPOCHS, TERNARY_RATE = 30, 1e-3


def lenet() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 20, 5), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(20, 50, 5), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(800, 500), nn.ReLU(),
        nn.Linear(500, 10),
    )  # fmt: skip


class Ternary(nn.Module):
    """Rounds each output channel's weights to {−a, 0, +a}. Gradients pass as if it did not."""

    def forward(self, weights: Tensor) -> Tensor:
        rows = weights.detach().flatten(1)
        size = rows.abs()
        kept = size > 0.7 * size.mean(1, keepdim=True)
        level = (size * kept).sum(1, keepdim=True) / kept.sum(1, keepdim=True)
        # The bracket is exactly zero, so a channel has exactly three values.
        return (level * rows.sign() * kept).view_as(weights) + (weights - weights.detach())


def distorted(images: Tensor) -> Tensor:
    """Turn, stretch, shear and move each image a little, since 4,000 digits are few."""
    spread = torch.tensor([[0.12, 0.2, 0.15], [0.2, 0.12, 0.15]])
    affine = torch.eye(2, 3) + spread * (2 * torch.rand(len(images), 2, 3) - 1)
    grid = functional.affine_grid(affine, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


def train(model: nn.Module, images: Tensor, labels: Tensor, epochs: int, rate: float) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), rate, fused=True)
    steps = epochs * len(images) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    for epoch in range(epochs):
        losses = []
        for batch in torch.randperm(len(images)).split(BATCH):
            loss = functional.cross_entropy(model(distorted(images[batch])), labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(f"epoch {epoch + 1} of {epochs}: loss {sum(losses) / len(losses):.4f}", flush=True)


def tensors(data: digits.Digits) -> tuple[Tensor, Tensor]:
    images, labels = data
    return torch.from_numpy(images)[:, None] / 255, torch.from_numpy(labels)


def export(model: nn.Module, path: Path, images: Tensor, labels: Tensor) -> None:
    torch.onnx.export(model.eval(), (images[:1],), path, external_data=False, verbose=False)
    with torch.no_grad():
        accuracy = (model(images).argmax(1) == labels).float().mean()
    print(f"{path}: {accuracy:.1%} of the held-out digits", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the data sets and the ONNX files")
    parser.add_argument("--out", type=Path, help="the network file (default: FOLDER/lenet.npz)")
    arguments = parser.parse_args()
    folder = arguments.folder

    # The order of a sum, and so its rounding, depends on the number of threads.
    torch.set_num_threads(1)
    torch.manual_seed(SEED)
    digits.write(folder)
    training, held_out = map(tensors, digits.split())

    model = lenet()
    train(model, *training, FLOAT_EPOCHS, FLOAT_RATE)
    export(model, folder / "lenet_float.onnx", *held_out)

    layers = [layer for layer in model if isinstance(layer, nn.Conv2d | nn.Linear)]
    for layer in layers:
        parametrize.register_parametrization(layer, "weight", Ternary())
    train(model.train(), *training, TERNARY_EPOCHS, TERNARY_RATE)
    for layer in layers:
        parametrize.remove_parametrizations(layer, "weight")
    export(model, folder / "lenet.onnx", *held_out)

    quantize = ["quantize", folder / "lenet.onnx", "--data", folder / "train.npz"]
    out = arguments.out or folder / "lenet.npz"
    sys.exit(subprocess.call([sys.executable, "-m", "bittrue", *quantize, "--out", out]))


if __name__ == "__main__":
    main()
