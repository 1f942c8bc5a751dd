"""Draws calls from the top's signature, and by changing the test bench's own calls."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.testbenches.cpp.routes import Route
from bittrue.testbenches.cpp.slots import FieldPath, Fields, Frame, Scalar, entries_of

#: Returns an integer between two others.
Choose = Callable[[int, int], int]
#: A slot's name, and one of its fields.
Key = tuple[str, FieldPath]

# Larger floats mostly give infinities, which hide every later bit.
_FLOAT_RANGES = {16: 2**7, 32: 2**20, 64: 2**40}
_FLOAT_CORNERS = (0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1e-3, -1e-3)
_CHOSEN_ONE_BY_ONE = 4
_TAGS = ("user", "id", "dest")


@dataclass(frozen=True)
class Bounds:
    """What one field's numbers are drawn from."""

    low: int
    high: int
    #: They differ from `typical` by multiples of this.
    step: int = 1
    #: A number that is legal.
    typical: int = 0
    avoids_zero: bool = False

    def holding(self, numbers: NDArray[Any]) -> NDArray[Any]:
        held = np.clip(numbers, self.low, self.high)
        if self.step > 1:
            held = held - (held % self.step + -self.typical % self.step) % self.step
            held = np.where((held < self.low) | (held > self.high), self.typical, held)
        return np.where(held == 0, self.typical, held) if self.avoids_zero else held


def full_bounds(scalar: Scalar) -> Bounds:
    if scalar.element.layout is not None:
        return Bounds(-_FLOAT_RANGES[scalar.element.bits], _FLOAT_RANGES[scalar.element.bits])
    return Bounds(*scalar.raw.raw_range)


@dataclass(frozen=True)
class Draws:
    routes: Sequence[Route]
    #: A legal call, which gives the sizes.
    base: Frame
    bounds: Mapping[Key, Bounds]
    #: The streams that may have any length, since the C++ reads them up to TLAST.
    packets: frozenset[str] = frozenset()
    #: The test bench's calls, and one in how many draws changes one of them. 0 is never.
    recorded: Sequence[Frame] = field(default=(), repr=False)
    mutation_period: int = 0

    def frame(self, choose: Choose) -> Frame:
        period = self.mutation_period
        if period and choose(1, period) == period:
            return self._mutated(self.recorded[choose(0, len(self.recorded) - 1)], choose)
        bounds = dict(self.bounds)
        if bounds and choose(0, 19) == 13:  # What was learned must not hide a legal call for good.
            name, path = key = list(bounds)[choose(0, len(bounds) - 1)]
            bounds[key] = full_bounds(self._route(name).slot.scalars[path])
        return replace(self, bounds=bounds).fresh(choose)

    def fresh(self, choose: Choose) -> Frame:
        return {name: self._fields(self._route(name), choose) for name in self.base}

    def _route(self, name: str) -> Route:
        return next(route for route in self.routes if route.slot.name == name)

    def _fields(self, route: Route, choose: Choose) -> Fields:
        name, entries = route.slot.name, entries_of(self.base[route.slot.name])
        entries = choose(1, entries) if name in self.packets else entries
        fields = route.slot.filled(entries, 0) | route.form.dma_sides(entries)
        tags = [path for path, channel in route.form.sides.items() if channel in _TAGS]
        for path in (*route.form.targets, *(tags if tags and choose(0, 3) == 2 else ())):
            scalar = route.slot.scalars[path]
            bounds = self.bounds.get((name, path)) or full_bounds(scalar)
            fields[path] = _numbers(fields[path], bounds, choose)
        return fields

    def _mutated(self, recorded: Frame, choose: Choose) -> Frame:
        frame = {name: dict(fields) for name, fields in recorded.items()}
        keys = list(self.bounds)
        for _ in range(choose(1, 3) if keys else 0):
            name, path = key = keys[choose(0, len(keys) - 1)]
            old = frame[name][path]
            new = _numbers(old, self.bounds[key], choose)
            rng = np.random.default_rng(choose(0, 2**32 - 1))
            if choose(0, 2) == 0:
                new = rng.permutation(old.ravel()).reshape(old.shape) if old.size > 1 else new
            share = (1 / max(old.size, 1), 0.1, 1.0)[choose(0, 2)]
            frame[name][path] = np.where(
                rng.random(old.shape) < max(share, 1 / max(old.size, 1)), new, old
            )
        return frame


def _numbers(like: NDArray[Any], bounds: Bounds, choose: Choose) -> NDArray[Any]:
    is_float = like.dtype.kind == "f"
    if like.size <= _CHOSEN_ONE_BY_ONE and not is_float:
        # Hypothesis favours 0, which as a length would leave nothing to compare.
        steps = (
            choose(bounds.low - bounds.typical, bounds.high - bounds.typical) for _ in like.flat
        )
        drawn = np.array([bounds.typical + step for step in steps], like.dtype)
    else:
        style, rng = choose(0, 7), np.random.default_rng(choose(0, 2**32 - 1))
        most_bits = max(-bounds.low, bounds.high, 1).bit_length()
        bits = most_bits - choose(0, most_bits - 1)
        low, high = max(bounds.low, -(2**bits)), min(bounds.high, 2**bits)
        low, high = (bounds.low, bounds.high) if style in (3, 4, 5) or low > high else (low, high)
        drawn = (_floats if is_float else _integers)(rng, low, high, like.size, like.dtype)
        corners = (
            _FLOAT_CORNERS
            if is_float
            else (
                bounds.low,
                bounds.high,
                *(n for n in (0, 1, -1) if bounds.low <= n <= bounds.high),
            )
        )
        if style == 7:
            drawn[:] = 0
        elif style in (2, 5):
            picked = np.array(corners, like.dtype)[rng.integers(len(corners), size=like.size)]
            drawn = np.where(rng.random(like.size) < (0.9 if style == 5 else 0.2), picked, drawn)
    return bounds.holding(drawn).astype(like.dtype).reshape(like.shape)


def _floats(rng: np.random.Generator, low: int, high: int, count: int, dtype: Any) -> NDArray[Any]:
    return rng.uniform(low, high, count).astype(dtype)


def _integers(
    rng: np.random.Generator, low: int, high: int, count: int, dtype: Any
) -> NDArray[Any]:
    if dtype.kind != "O":
        return rng.integers(low, high, count, dtype, endpoint=True)
    size = math.ceil((high - low).bit_length() / 8) + 1
    return np.array(
        [low + int.from_bytes(rng.bytes(size)) % (high - low + 1) for _ in range(count)], object
    )
