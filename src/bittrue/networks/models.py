"""The models that `bittrue run net` takes: a built-in one by name, or a user's ONNX file."""

import importlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.networks import checks, importer, inference
from bittrue.networks.network import Network

if TYPE_CHECKING:
    from bittrue.networks.importer.walk import Imported

__all__ = ["BUILT_IN", "Model", "load_model"]


@dataclass(frozen=True)
class BuiltIn:
    #: In `bittrue.networks.builtin`, with a `build(size)`. It imports onnx, so it is loaded late.
    module: str
    usual_size: int
    least_size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    size_multiple: int = 1


BUILT_IN = {
    "efficientnet-b0": BuiltIn(
        "efficientnet", 224, 32, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)
    ),
    "yolov7-tiny": BuiltIn("yolo", 640, 32, mean=(0.0,), std=(1.0,), size_multiple=32),
}


@dataclass(frozen=True, eq=False)
class Model:
    network: Network
    #: Its weights are seeded, so its answers mean nothing.
    untrained: bool
    _imported: "Imported"

    def reference(self, x: NDArray[np.floating]) -> dict[str, NDArray[np.float32]]:
        """Return, by layer, what ONNX Runtime finds in the original graph, as (1, C, H, W).

        `x` is one real input, as (1, C, H, W). A layer is left out if folding has made its output
        differ from every tensor of the graph.
        """
        from bittrue.networks.importer import runtime

        inference.check_input(self.network, x)
        if len(x) != 1 or x.dtype.kind != "f":
            raise InputError(f"the reference takes one input in floats, not {len(x)} of {x.dtype}")
        return runtime.layer_outputs(self._imported, x)


def load_model(
    name_or_path: str, size: int | None = None, outputs: Sequence[str] | None = None
) -> Model:
    """A built-in name wins over a file of that name.

    `size` sets the input's height and width. `outputs` names the ONNX tensors or nodes at which to
    cut the graph, in place of its own outputs.
    """
    if size is not None and not 1 <= size <= checks.MAX_SIDE:
        raise InputError(f"the size must be from 1 to {checks.MAX_SIDE}, not {size}")
    if name_or_path in BUILT_IN:
        return _built_in(name_or_path, size, outputs)
    path = Path(name_or_path)
    if not path.suffix and not os.path.lexists(path):
        raise InputError(
            f"{name_or_path!r} is not a file or a built-in model. Name an .onnx file, or one of: "
            + ", ".join(BUILT_IN)
        )
    imported = importer.import_model(path, size, outputs)
    return Model(imported.network, False, imported)


def _built_in(name: str, size: int | None, outputs: Sequence[str] | None) -> Model:
    entry = BUILT_IN[name]
    if size is not None and size < entry.least_size:
        raise InputError(f"{name} takes a size from {entry.least_size}, not {size}")
    if size is not None and size % entry.size_multiple:
        raise InputError(
            f"{name} takes a multiple of {entry.size_multiple} as its size, not {size}"
        )
    importer.require("onnx")
    module = importlib.import_module(f"bittrue.networks.builtin.{entry.module}")
    imported = importer.import_model(module.build(size or entry.usual_size), outputs=outputs)
    source = replace(imported.network.input, mean=entry.mean, std=entry.std)
    return Model(replace(imported.network, input=source), True, imported)
