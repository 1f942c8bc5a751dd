"""Reads an ONNX file as a float network. docs/onnx.md says what is read and what is refused.

`model_file` turns the file into plain nodes, and `walk` hands each to its reader in `layers`,
`activations`, `joins`, `copies`, `affine`, `layout` or `qdq`. A reader returns a `Tensor`, and adds
or changes layers through the `Builder`. Whatever has no exact equivalent is refused.
"""

import importlib
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from bittrue.errors import InputError, ToolError
from bittrue.networks import checks
from bittrue.networks.network import Network

if TYPE_CHECKING:
    from onnx import ModelProto

    from bittrue.networks.importer.walk import Imported

__all__ = ["import_model", "read_onnx", "require"]


def require(module_name: str) -> ModuleType:
    """Import a module of the `onnx` extra."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ToolError(
            f"ONNX models need the package {module_name} ({error}). "
            "Run: pip install 'bittrue[onnx]'"
        ) from None


def read_onnx(path: Path) -> Network:
    """Return the network that computes, for one image, what the model does."""
    return import_model(path).network


def import_model(
    source: "Path | ModelProto", size: int | None = None, outputs: Sequence[str] | None = None
) -> "Imported":
    """Read a file or a model in memory.

    `size` replaces its input's height and width, and `outputs` its outputs, by tensor or by node.
    """
    require("onnx")
    from bittrue.networks.importer import model_file

    where = source if isinstance(source, Path) else source.graph.name
    try:
        if isinstance(source, Path):
            imported = _read(model_file.parse(source), source.parent, source.stem, size, outputs)
        else:
            imported = _read(source, Path(), source.graph.name, size, outputs)
        checks.check(imported.network, quantised=False)
    except OSError as error:
        raise InputError(f"cannot read {where}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return imported


def _read(
    proto: "ModelProto", folder: Path, name: str, size: int | None, outputs: Sequence[str] | None
) -> "Imported":
    from bittrue.networks.importer import cuts, model_file, sizes

    def cut_at(tensors: Sequence[str]) -> model_file.Model:
        return sizes.imported_at(model_file.from_proto(proto, folder, tensors), name, size).model

    model = model_file.from_proto(proto, folder, outputs)
    try:
        return sizes.imported_at(model, name, size)
    except model_file.Refusal as refusal:
        advice = cuts.advice(model, refusal, cut_at)
        raise InputError(f"{str(refusal).rstrip('.')}.{advice}" if advice else refusal) from None
