"""Reads a float network from an ONNX file. docs/onnx.md says what is read and what is refused.

`model_file` turns the file into plain nodes, and `walk` hands each to its reader in `layers`,
`affine` or `layout`. A reader returns a `Tensor`, and adds or changes layers through the `Builder`.
Whatever has no exact equivalent is refused.
"""

import importlib
from pathlib import Path
from types import ModuleType

from bittrue.errors import InputError, ToolError
from bittrue.networks import checks
from bittrue.networks.network import Network

__all__ = ["read_onnx", "require"]


def require(module_name: str) -> ModuleType:
    """Import a module of the `onnx` extra."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ToolError(
            f"ONNX models need the package {module_name} ({error}). In the bittrue checkout, run: "
            "pip install '.[onnx]'"
        ) from None


def read_onnx(path: Path) -> Network:
    """Return the network that computes, for one image, what the model does."""
    require("onnx")
    from bittrue.networks.importer import model_file, walk

    try:
        network = walk.network_of(model_file.load(path), path.stem)
        checks.check(network, quantised=False)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return network
