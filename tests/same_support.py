"""Holds a quick path equal to the general one, down to every type and bit."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from bittrue import DeviceError, InputError
from bittrue.golden import fixed
from bittrue.testbenches.design.export import Argument
from bittrue.testbenches.design.wholes import Whole


def spelled(value, skip=("sim_seconds",)):
    """Return plain data that is equal only for values of the same types, shapes and bits."""
    if isinstance(value, Argument | Whole):
        return value.name
    if isinstance(value, fixed.Array):
        return str(value.format), spelled(value.raw)
    if isinstance(value, np.ndarray | np.generic):
        content = value.tolist() if value.dtype.hasobject else value.tobytes()
        return type(value).__name__, value.dtype, value.shape, content
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if field.name not in skip)
        return type(value).__name__, {name: spelled(getattr(value, name), skip) for name in names}
    if isinstance(value, Mapping):
        return [(spelled(key), spelled(item, skip)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return isinstance(value, list), [spelled(item, skip) for item in value]
    return type(value).__name__, repr(value)


def outcome(function, *arguments, **how):
    """Return what a function gives or raises, `spelled`."""
    try:
        return spelled(function(*arguments), **how)
    except (DeviceError, InputError) as error:
        return type(error), str(error)
