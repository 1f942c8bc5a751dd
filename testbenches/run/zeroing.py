"""Sets to zero the array values that a failure does not need. Hypothesis leaves most of them."""

import copy
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden import fixed
from bittrue.testbenches.run.runner import Outcome
from bittrue.vectors.case import Call
from bittrue.vectors.stream import Stream

_MOST_ATTEMPTS = 300


def zeroed(calls: Sequence[Call], still_fails: Callable[[Sequence[Call]], bool]) -> None:
    """Try whole arrays, then their halves, and so on. `still_fails` keeps what it accepts."""
    spans = deque(
        (index, name, 0, array.size)
        for index, call in enumerate(calls)
        for name, value in call.arguments.items()
        if (array := _array_in(value)) is not None
    )
    attempts = 0
    while spans and attempts < _MOST_ATTEMPTS:
        index, name, start, end = spans.popleft()
        value = copy.deepcopy(calls[index].arguments[name])
        array = _array_in(value)
        assert array is not None
        zero = np.zeros((), array.dtype)
        if (array.flat[start:end] == zero).all():
            continue
        array.setflags(write=True)
        array.flat[start:end] = zero
        changed = replace(calls[index], arguments={**calls[index].arguments, name: value})
        tried, attempts = [*calls[:index], changed, *calls[index + 1 :]], attempts + 1
        if still_fails(tried):
            calls = tried
        elif end - start > 1:
            middle = (start + end) // 2
            spans += [(index, name, start, middle), (index, name, middle, end)]


def is_same_failure(before: Outcome, after: Outcome) -> bool:
    """Zeros may be outside the strategy's range, and so must not bring a failure of their own."""
    old, new = before.failure, after.failure
    if not old or not new or (old.kind, old.call_index) != (new.kind, new.call_index):
        return False
    if old.kind != "mismatch":
        return old.message.split(":")[0] == new.message.split(":")[0]
    was, now = _wrong_words(before), _wrong_words(after)
    return now <= was and (bool(now) or (not was and old.message == new.message))


def _wrong_words(outcome: Outcome) -> set[tuple[str, int]]:
    comparison = outcome.verdicts[-1].comparison
    wrong = comparison.wrong if comparison else ()
    return {(each.label, word) for each in wrong for word in each.words.tolist()}


def _array_in(value: Any) -> NDArray[Any] | None:
    value = value.data if isinstance(value, Stream) else value
    value = value.raw if isinstance(value, fixed.Array) else value
    return value if isinstance(value, np.ndarray) and value.ndim else None
