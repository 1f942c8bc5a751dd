"""Finds out from the C++ alone which calls are legal, so that few draws have to be discarded.

It first looks for one legal call. From that it moves each field to the ends of its range, and then
narrows whichever ranges still make whole draws fail. It uses no seed of the run's, so a seed always
draws the same calls.
"""

import bisect
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bittrue.testbenches.cpp.draws import Bounds, Draws, Key, full_bounds
from bittrue.testbenches.cpp.faults import UNINITIALISED, CppFaultError
from bittrue.testbenches.cpp.predictor import Prediction, Predictor
from bittrue.testbenches.cpp.routes import Route
from bittrue.testbenches.cpp.slots import Frame, entries_of, first_entries

#: The entries of a stream or a pointer, unless the C++ needs more.
USUAL_ENTRIES = 256
_USUAL_BYTES, _MAX_BYTES = 1 << 20, 32 << 20
#: A drawn call may take this many steps, or ten times those of the first legal one.
LEAST_STEP_LIMIT = 500_000
# For each try at a first legal call: every lone integer, and every number of an array.
_STARTS = ((4, 1), (1, 1), (16, 0), (8, 1), (2, 0), (64, 1), (3, 1), (32, 1), (0, 0))
_STEPS = (2, 3, 4, 8, 16, 32, 64)
_BATCH, _BATCH_STEPS, _ROUNDS = 16, 200_000_000, 40
_CHEAP_STEPS = 20_000_000


def learn(
    predictor: Predictor, recorded: Sequence[Prediction], step_limit: int
) -> tuple[Draws, int]:
    """Return what to draw from, and the most steps that a drawn call may take."""
    learner = _Learner(predictor, step_limit)
    frames = [prediction.frame for prediction in recorded]
    recorded_steps = max((prediction.steps for prediction in recorded), default=0)
    own_base, steps = learner.first_legal()
    if own_base is None and not recorded:
        return learner.draws(learner.start(*_STARTS[0], {})), LEAST_STEP_LIMIT
    if own_base is None:
        base = max(frames, key=lambda frame: sum(map(entries_of, frame.values())))
        learner.step_limit = max(LEAST_STEP_LIMIT, 2 * recorded_steps)
    else:
        base, learner.step_limit = own_base, max(LEAST_STEP_LIMIT, 10 * steps)
    draws = learner.draws(base)
    draws = replace(draws, packets=frozenset(learner.packets(own_base or {})))
    draws = learner.narrowed(draws, max(2, min(_BATCH, _BATCH_STEPS // max(steps, 1))))
    is_cheap = recorded_steps <= max(_CHEAP_STEPS, 4 * steps)
    period = 0 if not recorded else 1 if own_base is None else 3 if is_cheap else 25
    limit = max(learner.step_limit, 2 * recorded_steps)
    return replace(draws, recorded=frames, mutation_period=period), limit


class _Learner:
    def __init__(self, predictor: Predictor, step_limit: int) -> None:
        self._predictor, self.step_limit = predictor, step_limit
        self._routes = {route.slot.name: route for route in predictor.routes if route.is_passed}
        self._rng = random.Random(0)
        self._steps = 0

    def fault(self, frame: Frame) -> CppFaultError | None:
        """An uninitialised result is a finding, which the draws must not learn to avoid."""
        self._predictor.twins.power_up()
        try:
            prediction = self._predictor.predict(frame, self.step_limit, is_drawn=True)
        except CppFaultError as fault:
            self._steps = fault.steps
            return None if fault.kind == UNINITIALISED else fault
        self._steps = prediction.steps
        return CppFaultError("", "") if prediction.undefined else None

    # ---- A first legal call ----

    def start(self, lone: int, many: int, entries: dict[str, int]) -> Frame:
        frame = {}
        for name, route in self._routes.items():
            count = entries.setdefault(name, _usual_entries(route))
            fields = route.slot.filled(count, 0) | route.form.dma_sides(count)
            for path in route.form.targets:
                bounds = full_bounds(route.slot.scalars[path])
                fields[path][...] = min(lone if fields[path].size == 1 else many, bounds.high)
            frame[name] = fields
        return frame

    def first_legal(self) -> tuple[Frame | None, int]:
        for lone, many in _STARTS:
            entries: dict[str, int] = {}
            while fault := self.fault(frame := self.start(lone, many, entries)):
                route = self._routes.get(fault.short_slot or "")
                if not route or not _can_grow(route):
                    break
                entries[route.slot.name] *= 4
                if entries[route.slot.name] * route.slot.entry_bytes > _MAX_BYTES:
                    break
            else:
                return frame, self._steps
        return None, 0

    def packets(self, base: Frame) -> Iterator[str]:
        for name, fields in base.items():
            route = self._routes[name]
            one = first_entries(fields, 1) | route.form.dma_sides(1)
            if "last" in route.form.sides.values() and not self.fault({**base, name: one}):
                yield name

    # ---- Ranges ----

    def draws(self, base: Frame) -> Draws:
        bounds = {}
        for name, route in self._routes.items():
            for path in route.form.targets:
                full, numbers = full_bounds(route.slot.scalars[path]), base[name][path]
                typical = np.nan_to_num(numbers.flat[0]) if numbers.size else 0
                bounds[name, path] = replace(
                    full, typical=min(max(int(typical), full.low), full.high)
                )
        return Draws(self._predictor.routes, base, bounds)

    def narrowed(self, draws: Draws, batch: int) -> Draws:
        for round_number in range(_ROUNDS):
            frames = [draws.fresh(self._choose) for _ in range(batch)]
            illegal = [frame for frame in frames if self.fault(frame)]
            if not round_number and self.fault(zeros := _zeroed(draws.base)):
                illegal.append(zeros)  # A rare draw here, but not from Hypothesis.
            if len(illegal) <= batch // 8 * bool(round_number):
                break
            if not round_number:
                bounds = {key: self._alone(draws, key) for key in draws.bounds}
                draws = replace(draws, bounds=bounds)
                continue
            blamed = dict(self._blame(draws, frame) for frame in illegal[:3])
            if None in blamed:
                return replace(draws, packets=frozenset())
            draws = replace(draws, bounds={**draws.bounds, **blamed})  # type: ignore[dict-item]
        return draws

    def _choose(self, low: int, high: int) -> int:
        """As Hypothesis does, this favours small numbers in a wide range."""
        reach = 1 << self._rng.randint(1, max(-low, high, 1).bit_length())
        is_near = high - low > 256 and low <= reach and -reach <= high
        return self._rng.randint(
            *((max(low, -reach), min(high, reach)) if is_near else (low, high))
        )

    def _alone(self, draws: Draws, key: Key) -> Bounds:
        """Return the range of one field while all others are as in the legal call."""
        bounds, numbers = draws.bounds[key], draws.base[key[0]][key[1]]
        typical = bounds.typical

        def is_legal(number: int) -> bool:
            fits = bounds.low <= number <= bounds.high
            return fits and not self.fault(_with(draws.base, key, np.full_like(numbers, number)))

        step = 1
        if numbers.size == 1 and numbers.dtype.kind != "f" and not is_legal(typical + 1):
            step = next((step for step in _STEPS if is_legal(typical + step)), 1)

        def reach(sign: int, most: int) -> int:
            """Halve the bits of the distance first, and then the distance."""
            good, bad = 0, most // step
            if is_legal(typical + sign * step * bad):
                return most
            while bad - good > 1 + good // 4096:
                middle = (
                    math.isqrt(max(good, 1) * bad) if bad > 4 * (good + 1) else (good + bad) // 2
                )
                good, bad = (
                    (middle, bad) if is_legal(typical + sign * step * middle) else (good, middle)
                )
            return good * step

        low, high = (
            typical - reach(-1, typical - bounds.low),
            typical + reach(1, bounds.high - typical),
        )
        avoids_zero = low <= 0 <= high and not is_legal(0)
        return replace(bounds, low=low, high=high, step=step, avoids_zero=avoids_zero)

    def _blame(self, draws: Draws, frame: Frame) -> tuple[Key | None, Bounds | None]:
        """Put fields back as in the legal call, the largest first, until the call is legal."""

        def size(key: Key) -> int:
            return int(max(map(abs, frame[key[0]][key[1]].ravel()[:64].tolist()), default=0))

        def restored(count: int) -> Frame:
            changed = frame
            for name, path in keys[:count]:
                changed = _with(
                    changed,
                    (name, path),
                    np.resize(draws.base[name][path], frame[name][path].shape),
                )
            return changed

        keys = sorted(draws.bounds, key=lambda key: (frame[key[0]][key[1]].size > 1, -size(key)))
        counts = range(1, len(keys) + 1)
        index = bisect.bisect_left(counts, True, key=lambda count: not self.fault(restored(count)))
        if index == len(keys):
            return None, None
        key, bounds = keys[index], draws.bounds[keys[index]]
        numbers, nonzero = (
            frame[key[0]][key[1]],
            replace(bounds, avoids_zero=True, typical=bounds.typical or 1),
        )
        if (numbers == 0).any() and not bounds.avoids_zero and nonzero.typical <= bounds.high:
            without = np.where(numbers == 0, nonzero.typical, numbers).astype(numbers.dtype)
            if not self.fault(_with(restored(index), key, without)):
                return key, nonzero
        low, high = (_nearer(end, bounds.typical) for end in (bounds.low, bounds.high))
        return key, replace(bounds, low=low, high=high)


def _nearer(end: int, typical: int) -> int:
    distance = abs(end - typical)
    distance = distance >> max(1, (distance.bit_length() - 6) // 4)
    return typical + distance if end > typical else typical - distance


def _zeroed(frame: Frame) -> Frame:
    """Only lone numbers are zeroed, such as a divisor."""
    return {
        name: {path: np.zeros_like(n) if n.size == 1 else n for path, n in fields.items()}
        for name, fields in frame.items()
    }


def _with(frame: Frame, key: Key, numbers: np.ndarray) -> Frame:
    return {**frame, key[0]: {**frame[key[0]], key[1]: numbers}}


def _can_grow(route: Route) -> bool:
    return (
        route.slot.is_stream
        or route.is_in_dram
        or (route.is_streamed and not route.slot.parameter.extents)
    )


def _usual_entries(route: Route) -> int:
    parameter = route.slot.parameter
    if not parameter.is_stream and (parameter.extents or not route.form.is_open):
        return parameter.count
    if not _can_grow(route) and (route.depth or route.is_split):
        return route.depth or parameter.count
    stated = min(route.depth, 16 * USUAL_ENTRIES) if route.depth and route.depth > 1 else None
    return max(min(stated or USUAL_ENTRIES, _USUAL_BYTES // route.slot.entry_bytes), 1)
