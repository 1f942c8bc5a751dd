"""A bench's directed cases, and the bus timings that each is run under."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from bittrue._user_code import describe_error
from bittrue.errors import InputError
from bittrue.vectors.case import Values
from bittrue.vectors.timing import IDEAL, RANDOM, Timing, as_timing

#: One call's arguments, or those of several calls to be made in turn.
Directed = Values | Sequence[Values]
Cases = Mapping[str, Directed] | Sequence[Directed]


class DirectedCases:
    def __init__(
        self,
        cases: Cases | Callable[[], Cases],
        timings: Mapping[str, Sequence[Timing | str]],
        bench_name: str,
        find: Callable[[], Mapping[str, Sequence[Values]]] = dict,
    ) -> None:
        """`find` returns more cases, which the project's files give."""
        self._cases = cases if callable(cases) else _named_sequences(cases)
        self._bench_name, self._find = bench_name, find
        self.stated_timings = _checked_timings(timings)

    def forget_found(self) -> None:
        for name in ("sequences", "timings"):
            vars(self).pop(name, None)

    @cached_property
    def sequences(self) -> dict[str, Sequence[Values]]:
        """Each case's calls, by its name."""
        return {**self._find(), **self._stated}

    @cached_property
    def _stated(self) -> dict[str, Sequence[Values]]:
        """A function that makes them is first called here."""
        if not callable(self._cases):
            return self._cases
        try:
            if (cases := self._cases()) is None:
                raise InputError("the function returned nothing")
            return _named_sequences(cases)
        except (Exception, SystemExit) as error:
            cause = describe_error(error)
            raise InputError(f"{self._bench_name}: its cases failed: {cause}") from error

    @cached_property
    def timings(self) -> dict[str, list[Timing]]:
        if unknown := [name for name in self.stated_timings if name not in self.sequences]:
            raise InputError(
                f"{self._bench_name}: timings: there is no directed case {unknown[0]!r}"
            )
        return {name: [IDEAL, RANDOM] for name in self.sequences} | self.stated_timings


def _named_sequences(cases: Any) -> dict[str, Sequence[Values]]:
    named = (
        cases.items()
        if isinstance(cases, Mapping)
        else enumerate(cases, 1)
        if isinstance(cases, Iterable)
        else [(1, cases)]
    )
    sequences: dict[str, Sequence[Values]] = {}
    for key, case in named:
        calls = case if isinstance(case, list | tuple) else [case]
        if not all(isinstance(call, Mapping) for call in calls):
            raise InputError(
                f"cases: {key!r} is not a dict of arguments or a list of them. "
                "A single call is written cases=[{...}]"
            )
        sequences[key if isinstance(key, str) else f"case-{key}"] = calls
    return sequences


def _checked_timings(stated: Any) -> dict[str, list[Timing]]:
    timings = {}
    if not isinstance(stated, Mapping):
        raise InputError(f"timings must be a dict by case name, not {stated!r}")
    for name, listed in stated.items():
        if not isinstance(listed, list | tuple) or not listed:
            raise InputError(f"timings: {name!r} needs a list of timings, not {listed!r}")
        timings[name] = [as_timing(timing) for timing in listed]
        if len({timing.name for timing in timings[name]}) < len(listed):
            raise InputError(f"timings: those of {name!r} need a different name each")
    return timings
