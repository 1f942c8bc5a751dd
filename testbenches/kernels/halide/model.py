"""The golden model of a compiled pipeline, which is Halide's own JIT."""

import functools
import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.halide import jit
from bittrue.halide.geometry import MAX_REACH
from bittrue.halide.interface import Image, Interface
from bittrue.halide.syntax import Parameter, Pipeline
from bittrue.vectors.case import Values

REFUSED = 2
# Halide may ask for more of an input than any result depends on, as for `0 * f(x + 1)`. So inputs
# are padded with zeros, except in the dimensions whose bounds the pipeline reads.
_SPARE_PIXELS, _SPARE_CHANNELS = 2 * MAX_REACH, 4
_MOST_ZEROS_LOG2 = 24


class Model:
    def __init__(self, pipeline: Pipeline, interface: Interface) -> None:
        self._pipeline, self._interface = pipeline, interface
        self._measured, self._lock = pipeline.measured(), threading.Lock()

    @functools.cached_property
    def _jit(self) -> jit.Jit:
        made, hl = jit.Jit(self._pipeline), jit.library()
        # Whatever layout the source demands, the model's buffers are planar.
        for func in made.pipeline.outputs():
            for buffer in func.output_buffers():
                for n in range(func.dimensions()):
                    free = hl.Expr()
                    buffer.dim(n).set_bounds(free, free).set_stride(free if n else 1)
        return made

    def __call__(self, width: int, height: int, **arguments: Any) -> Values:
        interface, width, height = self._interface, int(width), int(height)
        limits = [(width, interface.width.least, interface.width.most)]
        limits += [(height, interface.height.least, interface.height.most)]
        limits += [
            (int(arguments[s.argument]), int(s.low), int(s.high)) for s in interface.settings
        ]
        if not all(low <= value <= high for value, low, high in limits):
            return {"return": REFUSED}
        planes = [
            np.zeros(_in_halide_order(image, image.shape(width, height)), image.dtype, order="F")
            for image in interface.outputs
        ]
        with self._lock, jit.halide_errors():
            held = self._bind(width, height, arguments)
            self._jit.pipeline.realize([jit.as_buffer(each, [0] * each.ndim) for each in planes])
            del held
        outputs: dict[str, Any] = {"return": 0}
        for image, plane in zip(interface.outputs, planes, strict=True):
            pixels = plane.transpose(_dimensions(image))
            outputs[image.argument] = np.ascontiguousarray(pixels, stored_dtype(image.dtype))
        return outputs

    def _bind(self, width: int, height: int, arguments: Values) -> list[Any]:
        """Return the buffers, which must stay referenced."""
        interface, parameters = self._interface, self._jit.parameters
        for each in interface.settings:
            kind = np.dtype(each.dtype).type
            parameters[each.source].set(kind(int(arguments[each.argument])).item())
        buffers = {}
        for image in interface.inputs:
            pixels = np.asarray(arguments[image.argument]).reshape(image.shape(width, height))
            buffers[image.source] = self._padded(image, pixels.astype(image.dtype))
        for table in interface.tables:
            entries = np.array(arguments[table.argument], table.dtype).reshape(table.shape)
            buffers[table.source] = jit.as_buffer(entries.T, [-n for n in table.before[::-1]])
        for name, unread in self._pipeline.parameters.items():
            if unread.dimensions is not None and name not in buffers:
                buffers[name] = self._zeros(unread, unread.dimensions, max(width, height))
        for name, buffer in buffers.items():
            parameters[name].set(buffer)
        return list(buffers.values())

    def _zeros(self, unread: Parameter, dimensions: int, frame_side: int) -> Any:
        """Halide needs a buffer even for an input that no result depends on."""
        most = int(2 ** (_MOST_ZEROS_LOG2 / max(dimensions, 1)))
        side = min(2 * (frame_side + _SPARE_PIXELS), most)
        first = -min(_SPARE_PIXELS, math.isqrt(side))
        origin = [0 if (unread.name, n) in self._measured else first for n in range(dimensions)]
        return jit.as_buffer(np.zeros([side] * dimensions, unread.type.dtype, order="F"), origin)

    def _padded(self, image: Image, pixels: NDArray[Any]) -> Any:
        wanted = [(_SPARE_PIXELS, _SPARE_PIXELS)] * 2 + [(0, _SPARE_CHANNELS)]
        pads = [
            (0, 0) if (image.source, dimension) in self._measured else pad
            for dimension, pad in zip(_dimensions(image), wanted, strict=False)
        ]
        before = (image.rows.before, image.columns.before, 0)
        origin = [-own - pad[0] for own, pad in zip(before, pads, strict=False)]
        planar = np.pad(pixels, pads).transpose(np.argsort(_dimensions(image)))
        return jit.as_buffer(np.asfortranarray(planar), _in_halide_order(image, origin))


def stored_dtype(dtype: str) -> str:
    return "uint8" if dtype == "bool" else dtype


def _dimensions(image: Image) -> list[int]:
    """Return Halide's dimension for each of NumPy's axes."""
    own = [image.rows.dimension, image.columns.dimension]
    return own if image.channels is None else [*own, 3 - sum(own)]


def _in_halide_order(image: Image, numbers: Any) -> list[int]:
    return [numbers[axis] for axis in np.argsort(_dimensions(image))]
