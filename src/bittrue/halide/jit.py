"""Halide's own JIT, on a serialised pipeline."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError, ToolError
from bittrue.halide.syntax import Pipeline, Type


@functools.cache
def library() -> ModuleType:
    try:
        import flatbuffers  # noqa: F401
        import halide
    except ImportError:
        raise ToolError("this needs Halide. Run: pip install 'bittrue[halide]'") from None
    return halide


@contextlib.contextmanager
def halide_errors() -> Iterator[None]:
    try:
        yield
    except library().HalideError as error:
        raise InputError(f"Halide says: {' '.join(str(error).split())}") from None


class Jit:
    def __init__(self, pipeline: Pipeline) -> None:
        hl, self._funcs = library(), len(pipeline.funcs)
        #: A Param or an ImageParam for each name. An ImageParam does not keep its array alive.
        self.parameters: dict[str, Any] = {
            name: hl.Param(_type(each.type), name)
            if each.dimensions is None
            else hl.ImageParam(_type(each.type), each.dimensions, name)
            for name, each in pipeline.parameters.items()
        }
        bound = {name: each.parameter() for name, each in self.parameters.items()}
        with halide_errors():
            self.pipeline = hl.deserialize_pipeline(pipeline.portable, bound)

    def tabulate(
        self, name: str, origin: Sequence[int], extents: Sequence[int]
    ) -> list[NDArray[Any]]:
        """Return each value of a Func that has no inputs, with the axes in Halide's order."""
        funcs = map(self.pipeline.get_func, range(self._funcs))
        func = next(each for each in funcs if each.name() == name)
        buffers = [library().Buffer(each, list(extents)) for each in func.types()]
        for buffer in buffers:
            buffer.set_min(list(origin))
        with halide_errors():
            func.realize(buffers)
        return [np.array(buffer).T for buffer in buffers]


def as_buffer(array: NDArray[Any], origin: Sequence[int]) -> Any:
    """The array's axes are in Halide's order, and the buffer shares its memory."""
    buffer = library().Buffer(array.T)
    buffer.set_min(list(origin))
    return buffer


def _type(kind: Type) -> Any:
    hl = library()
    makers = {"int": hl.Int, "uint": hl.UInt, "float": hl.Float}
    return makers[kind.code](kind.bits) if kind.code in makers else hl.Handle()
