"""Classifies photographs with a trained ResNet-18, all of whose convolutions run on the RTL."""

import argparse
import json
import subprocess
import sys
import tempfile
from importlib import resources
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import snapshot_download
from PIL import Image, ImageOps
from resnet import to_onnx
from safetensors import SafetensorError
from safetensors.numpy import load_file

HUB_MODEL = "timm/resnet18.a1_in1k"
#: From scikit-image, which credits each of them in `skimage.data`.
PHOTOGRAPHS = ("astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg")
IMAGENET = ("--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225")


def save_model(folder: Path | None, path: Path) -> None:
    try:
        folder = folder or Path(snapshot_download(HUB_MODEL, allow_patterns="model.safetensors"))
    except Exception as error:  # The hub's errors share no base class.
        sys.exit(f"cannot download {HUB_MODEL}: {error}\nGive a folder with --model instead.")
    try:
        onnx.save(to_onnx(load_file(folder / "model.safetensors")), path)
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        sys.exit(f"{folder / 'model.safetensors'} is not a readable ResNet-18: {error}")


def classify(model: Path, photograph: Path, size: int) -> dict[str, Any]:
    """The middle square is taken, as in training. bittrue alone would stretch the picture."""
    cropped, report = model.with_name("input.png"), model.with_name("report.json")
    try:
        upright = ImageOps.exif_transpose(Image.open(photograph)).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        sys.exit(f"cannot read {photograph}: {error}")
    ImageOps.fit(upright, (size, size), Image.Resampling.BICUBIC).save(cropped)
    command = [sys.executable, "-m", "bittrue", "run", "net", str(model), "--engine", "conv"]
    command += ["--input", str(cropped), "--size", str(size), *IMAGENET, "--json", str(report)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        print(done.stdout)
        sys.exit(done.returncode)
    return json.loads(report.read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photographs", nargs="*", type=Path, help="Default: five of scikit-image's."
    )
    parser.add_argument("--model", type=Path, help="A folder with model.safetensors.")
    parser.add_argument("--size", type=int, default=224)
    options = parser.parse_args()
    paths = options.photographs or [
        Path(str(resources.files("skimage.data") / n)) for n in PHOTOGRAPHS
    ]
    with tempfile.TemporaryDirectory() as scratch:
        save_model(options.model, model := Path(scratch) / "resnet18.onnx")
        for path in paths:
            result = classify(model, path, options.size)
            (scores,) = result["outputs"].values()
            convolutions = sum(layer["op"] == "conv" for layer in result["layers"])
            print(
                f"{path.name}: class {scores['class']} (float: {scores['float_class']}); "
                f"{convolutions} convolutions exact in {result['cycles']:,} cycles",
                flush=True,
            )
