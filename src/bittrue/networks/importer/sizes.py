"""Imports a model at the height and width that the user asks for."""

from dataclasses import replace

from bittrue.errors import InputError
from bittrue.networks.importer import walk
from bittrue.networks.importer.model_file import Model, Refusal, quoted
from bittrue.networks.importer.walk import Imported


def imported_at(model: Model, name: str, size: int | None) -> Imported:
    if size is None:
        check_fixed(model)
        return walk.read(model, name)
    errors = []
    for dims in _candidates(model.dims, size):
        try:
            imported = walk.read(replace(model, dims=dims), name)
        except InputError as error:
            errors.append(error)
        else:
            if imported.network.input.shape[1:] == (size, size):
                return imported
    if not errors:
        raise InputError(
            f"{_described(model)}, which is not an image with a fixed number of channels"
        )
    if all(model.dims):
        # What is wrong at its own size too is not the fault of the new one.
        walk.read(model, name)
    nodes = errors[0].nodes if isinstance(errors[0], Refusal) else ()
    raise Refusal(f"it cannot take an input of {size}×{size}: {errors[0]}", nodes)


def check_fixed(model: Model) -> None:
    if not all(model.dims):
        raise InputError(
            f"{_described(model)}. Export it with a fixed size, or give --size if the command "
            "has it."
        )


def _described(model: Model) -> str:
    shape = ", ".join(str(side or "?") for side in model.dims)
    return f"its input {quoted(model.input)} has the shape [{shape}] after the batch"


def _candidates(dims: tuple[int, ...], size: int) -> list[tuple[int, ...]]:
    """A file does not say which axis holds the channels, so list both, with the likelier first."""
    if len(dims) != 3:
        return [(size, size)] if len(dims) == 2 else []
    first, last = (dims[0], size, size), (size, size, dims[2])
    ordered = (last, first) if dims[2] < dims[0] and dims[1] != dims[2] else (first, last)
    return [each for each in ordered if all(each)]
