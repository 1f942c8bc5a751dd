"""A golden model in Python: from a call's arguments to its expected outputs."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bittrue._user_code import describe_error
from bittrue.errors import InputError
from bittrue.golden import fixed
from bittrue.testbenches.calls.differences import has_same_bytes
from bittrue.testbenches.calls.plan import as_arguments
from bittrue.testbenches.design.export import Argument, Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.registry import Ports
from bittrue.vectors.case import Values

#: A function, or for a device with state a class whose instances are called.
Model = Callable[..., Any]


def has_state(model: Model) -> bool:
    return inspect.isclass(model)


class Predictor:
    """A model from one power-up to the next. `name` begins its error messages."""

    def __init__(self, model: Model, export: Export, name: str) -> None:
        self._export, self._name = export, name
        self._model = self._guarded(model) if has_state(model) else model

    def expected(self, arguments: Values) -> Values:
        """Return the next call's outputs by argument name, with None for one that is skipped."""
        # A model that fills an output array in place must not fill the device's.
        copies = _copied(arguments)
        outputs = self._guarded(self._model, **copies)
        filled = self._filled(arguments, copies, outputs if isinstance(outputs, Mapping) else {})
        if filled and (outputs is None or isinstance(outputs, Mapping)):
            outputs = {**filled, **(outputs or {})}
        if not isinstance(outputs, Mapping):
            raise InputError(
                f"{self._name}: the model must return a dict of outputs by argument name, "
                f"not a {type(outputs).__name__}"
            )
        del copies, filled  # They may be large, and the outputs are about to be copied too.
        try:
            given = {name: value for name, value in outputs.items() if value is not None}
            skipped = {self._export.own_name(name): None for name in outputs if name not in given}
            # A model with state may go on changing the arrays that it returned.
            return _copied(as_arguments(self._export, given)) | skipped
        except InputError as error:
            raise InputError(f"{self._name}: in what the model returned: {error}") from None

    def _filled(self, before: Values, after: Values, returned: Values) -> Values:
        """Return the arrays that the model wrote to, as C would, and did not return."""
        filled = {}
        for name, array in after.items():
            if not isinstance(array, np.ndarray | fixed.Array | list) or _same(before[name], array):
                continue
            own_name = self._export.own_name(name)
            # An input that it worked on, and then returned as another output, was only scratch.
            is_returned = any(
                self._export.answers_to(own_name, key) or _is_part_of(value, array)
                for key, value in returned.items()
            )
            if not is_returned and any(map(self._can_be_written, self._export.carriers(name))):
                filled[name] = array
        return filled

    def _can_be_written(self, argument: Argument) -> bool:
        if argument.way_out:
            return (
                Ports(self._export, Options())
                .carrying(argument.way_out)
                .is_written(argument.way_out)
            )
        return self._export.is_pointer(argument) is not False and "const" not in (
            argument.c_type or ""
        )

    def _guarded(self, function: Model, /, **arguments: Any) -> Any:
        try:
            return function(**arguments)
        except (Exception, SystemExit) as error:
            with np.printoptions(threshold=32, linewidth=1000):
                given = "".join(
                    f"\n  {name} = {value!r}"[:400] for name, value in arguments.items()
                )
            message = f"{self._name}: the model failed: {describe_error(error)}{given}"
            raise InputError(message) from error


def _copied(values: Values) -> dict[str, Any]:
    """A deep copy, which skips what cannot change."""
    copies: dict[int, Any] = {}
    return {
        name: value if type(value) in (int, float, bool) else copy.deepcopy(value, copies)
        for name, value in values.items()
    }


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, list):
        return repr(before) == repr(after)
    old, new = (np.asarray(getattr(array, "raw", array)) for array in (before, after))
    return np.array_equal(old, new) if old.dtype.hasobject else has_same_bytes(old, new)


def _is_part_of(value: Any, array: Any) -> bool:
    are_arrays = isinstance(value, np.ndarray) and isinstance(array, np.ndarray)
    return value is array or (are_arrays and np.may_share_memory(value, array))
