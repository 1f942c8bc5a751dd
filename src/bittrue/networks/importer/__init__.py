"""Reads an ONNX file as a float network. docs/onnx.md says what is read and what is refused.

`model_file` turns the file into plain nodes, and `walk` hands each to its reader in `layers`,
`activations`, `joins`, `copies`, `affine`, `layout` or `qdq`. A reader returns a `Tensor`, and adds
or changes layers through the `Builder`. Whatever has no exact equivalent is refused.

`trained` has readers of its own, which give an integer network.
"""

import importlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from bittrue.errors import InputError, ToolError
from bittrue.networks import checks
from bittrue.networks.network import Network

if TYPE_CHECKING:
    from onnx import ModelProto

    from bittrue.networks.importer.trained import InputGrid, Trained
    from bittrue.networks.importer.walk import Imported

__all__ = ["import_model", "read_onnx", "read_trained", "require"]

_log = logging.getLogger(__name__)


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

    with _naming(source if isinstance(source, Path) else source.graph.name):
        if isinstance(source, Path):
            imported = _read(model_file.parse(source), source.parent, source.stem, size, outputs)
        else:
            imported = _read(source, Path(), source.graph.name, size, outputs)
        checks.check(imported.network, quantised=False)
    return imported


def read_trained(path: Path, grid: "InputGrid | None" = None) -> "Trained | None":
    """Return the integer network of a model that was trained quantised, or None for any other.

    `grid` gives the input's levels, where the model has neither a quantiser nor a type for it.
    """
    require("onnx")
    from bittrue.networks.importer import model_file, sizes, trained

    with _naming(path):
        model = model_file.from_proto(model_file.parse(path), path.parent)
        if not trained.is_trained(model):
            return None
        sizes.check_fixed(model)
        try:
            found = trained.read(model, path.stem, grid)
        except model_file.Refusal as refusal:
            if trained.has_low_bit_activations(model):
                raise
            _log.warning("Only the weights can be kept exactly: %s", refusal)
            return None
        checks.check(found.network)
    return found


@contextmanager
def _naming(where: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {where}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _read(
    proto: "ModelProto", folder: Path, name: str, size: int | None, outputs: Sequence[str] | None
) -> "Imported":
    from bittrue.networks.importer import cuts, model_file, sizes, trained

    def cut_at(tensors: Sequence[str]) -> model_file.Model:
        return sizes.imported_at(model_file.from_proto(proto, folder, tensors), name, size).model

    model = model_file.from_proto(proto, folder, outputs)
    if trained.has_low_bit_activations(model):
        raise InputError(
            "its activations were trained quantised, and this engine has 8-bit ones. Import it "
            "with `bittrue quantize`, then use `bittrue generate` or `bittrue run ternary`."
        )
    try:
        return sizes.imported_at(model, name, size)
    except model_file.Refusal as refusal:
        advice = cuts.advice(model, refusal, cut_at)
        raise InputError(f"{str(refusal).rstrip('.')}.{advice}" if advice else refusal) from None
