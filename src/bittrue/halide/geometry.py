"""Lays the stages out along one axis of a single raster scan.

The scan runs over the finest grid that any stage has, `lanes` positions in a word. A stage's sample
n lies at the position `n * step + lag`. So each read is at a small offset behind the scan, and a
branch that is ahead of another only needs a deeper line buffer.

Coordinates are any expressions, so they are evaluated, in frames of many sizes. That gives the
bounds, the lags, what each lane reads at the borders, and the smallest frame that works.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import networkx as nx
import numpy as np

from bittrue.golden._shapes import ceil_div
from bittrue.halide import choices, values
from bittrue.halide.choices import Choice, Integers, Reads
from bittrue.halide.stages import AXES, EXTENT, MAX_SIDE, Stage, Stages, Stream
from bittrue.halide.syntax import RefusalError
from bittrue.halide.values import Value

#: How far a read may be from the reader's own position, and how much coarser a grid may be.
MAX_REACH, MAX_STEP = 64, 8
_MAX_LAG = 512
# The frame sizes that are evaluated. The large ones cover every remainder modulo the lanes and a
# choice's period. The small ones show which is the least size that works.
_SMALL, _LARGE = range(1, 2 * MAX_REACH + 12), (*range(1024, 1056), MAX_SIDE)


@dataclass(frozen=True)
class Read:
    reader: Stage
    stage: Stage
    at: Value


@dataclass(frozen=True)
class Span:
    """The samples of a stream: from `first`, the frame's own and `margin` more."""

    first: int
    margin: int


@dataclass(frozen=True)
class _Points:
    """A read, evaluated at each of its reader's samples in frames of each size."""

    size: Integers
    own: Integers
    target: Integers


@dataclass(frozen=True)
class _Bounds:
    """A stage's first and last sample that is needed, for each size."""

    first: Integers
    last: Integers


class Axis:
    def __init__(
        self, stages: Stages, index: int, lanes: int, measured: set[tuple[str, int]]
    ) -> None:
        self._stages, self._index, self.lanes = stages, index, lanes
        self._name = AXES[index]
        self._reads = list({Read(s, tap.stage, tap.at[index]): None for s, tap in stages.taps()})
        self._reads_of = defaultdict[Stage, list[Read]](list)
        for read in self._reads:
            self._reads_of[read.reader].append(read)
        self._slopes = {read: self._slope(read) for read in self._reads}
        self.steps = self._steps()
        #: The step of the finest stream. A register gives the frame's size in these.
        self.unit = min(self.step_of(each) for each in (*stages.inputs, *stages.outputs))
        self.fixed_size = self._fixed_size()
        sizes = [self.fixed_size] if self.fixed_size else [*_SMALL, *_LARGE]
        self._sizes = np.array([size for size in sizes if size % self.unit == 0])
        self._is_large = (self._sizes >= _LARGE[0]) | bool(self.fixed_size)
        self._least_large_size = self._sizes[self._is_large][0]
        self._bad_sizes = {0}
        self._points: dict[Read, _Points] = {}
        self._bounds = self._infer_bounds()
        self.spans = {each: self._span(each, measured) for each in stages.inputs}
        self.lags = self._lags()
        #: How far the scan goes beyond the frame's size.
        self.extra = self._extra()
        self._choices = self._fit()
        self.least_size = self.fixed_size or max(self._bad_sizes) + self.unit

    def step_of(self, stream: Stream) -> int:
        return self.steps[stream.channels[0]]

    def positions(self, stage: Stage) -> range:
        """Return where in a word a stage has samples. With a step over a word, not all words do."""
        return range(0, self.lanes, self.steps[stage])

    def choice(self, read: Read, position: int) -> Choice:
        return self._choices[read, position]

    def usual_offset(self, read: Read) -> int:
        """Return the k of `x + k`, `2 * x + k` or `x / 2 + k`."""
        points = self._points[read]
        offsets = points.target - np.floor(points.own * self._slopes[read])
        return int(np.median(offsets[points.size == points.size.max()]))

    def stream_with(self, extent: Value) -> Stream:
        """Return the input whose width or height this leaf is."""
        name, dimension = extent.detail
        for stream in self._stages.inputs:
            if stream.name == name and dimension in stream.dimensions[:2]:
                return stream
        raise RefusalError(
            name,
            f"its extent {dimension} is used, but it is not read in raster order. State that "
            "extent with `set_bounds`, in a Python source",
        )

    # ---- Rates ----

    def _evaluate(self, read: Read, own: Integers, extent: Callable[[Value], object]) -> Integers:
        found = values.evaluate(read.at, lambda leaf: extent(leaf) if leaf.op == EXTENT else own)
        return np.asarray(found, np.int64)

    def _slope(self, read: Read) -> float:
        """Return how fast the coordinate rises, in the longest run in which it does not fall."""
        targets = self._evaluate(read, np.arange(-4 * MAX_REACH, MAX_SIDE), lambda _: MAX_SIDE)
        runs = np.split(changes := np.diff(targets), np.flatnonzero(changes < 0))
        rises = max((np.trim_zeros(run[run >= 0]) for run in runs), key=len)
        if not rises.size:
            raise self._warp(read)
        return float(2.0 ** round(math.log2(rises.mean())))

    def _steps(self) -> dict[Stage, int]:
        graph = nx.DiGraph()
        graph.add_nodes_from(self._stages.in_order)
        links = [(r.reader, r.stage, slope) for r, slope in self._slopes.items()]
        for stream in (*self._stages.inputs, *self._stages.outputs):
            links += [(stream.channels[0], other, 1.0) for other in stream.channels[1:]]
        for reader, stage, slope in links:
            graph.add_edges_from(
                [(stage, reader, {"ratio": slope}), (reader, stage, {"ratio": 1 / slope})]
            )
        steps: dict[Stage, int] = {}
        for first in (stage for stage in self._stages.in_order if stage not in steps):
            relative = {first: 1.0}
            for known, new in nx.bfs_edges(graph, first):
                relative[new] = relative[known] * graph[known][new]["ratio"]
            finest = min(relative.values())
            steps |= {stage: round(step / finest) for stage, step in relative.items()}
        for reader, stage, slope in links:
            if steps[reader] != steps[stage] * slope or max(steps[reader], steps[stage]) > MAX_STEP:
                raise RefusalError(
                    reader.name,
                    f"in {self._name} it joins streams of different rates, or its rate is over "
                    f"{MAX_STEP} times another's",
                )
        return steps

    def _fixed_size(self) -> int | None:
        """A border at a constant coordinate leaves the frame only one size."""
        sizes = set()
        for read in (each for each in self._reads if EXTENT not in each.at.uses):
            own = np.arange(-MAX_REACH, 2 * MAX_SIDE)
            targets = self._evaluate(read, own, lambda _: MAX_SIDE)
            if targets.max() == targets[: -MAX_SIDE // 2].max():
                sizes.add((int(targets.max()) + 1) * self.steps[read.stage])
        size = _rounded_up(min(sizes), self.unit) if sizes else None
        if size and not 0 < size <= MAX_SIDE:
            raise RefusalError(self._stages.outputs[0].name, f"its frame is over {MAX_SIDE} pixels")
        return size

    def _warp(self, read: Read) -> RefusalError:
        return RefusalError(
            read.reader.name,
            f"it reads `{read.stage.name}` over {MAX_REACH} pixels from its own place in "
            f"{self._name}, as a warp, a flip or a scaling by other than two does",
        )

    # ---- Bounds ----

    def _infer_bounds(self) -> dict[Stage, _Bounds]:
        bounds: dict[Stage, _Bounds] = {}
        for stream in self._stages.outputs:
            count = self._sizes // self.step_of(stream)
            self._bad_sizes |= set(self._sizes[count == 0].tolist())
            whole = _Bounds(np.zeros_like(count), np.maximum(count, 1) - 1)
            bounds |= dict.fromkeys(stream.channels, whole)
        for reader in (each for each in reversed(self._stages.in_order) if self._reads_of[each]):
            first, last = bounds[reader].first, bounds[reader].last
            counts = last + 1 - first
            starts, size = np.cumsum(counts) - counts, np.repeat(self._sizes, counts)
            own = np.arange(counts.sum()) - np.repeat(starts - first, counts)
            for read in self._reads_of[reader]:
                target = self._targets(read, size, own)
                low, high = np.minimum.reduceat(target, starts), np.maximum.reduceat(target, starts)
                if known := bounds.get(read.stage):
                    low, high = np.minimum(known.first, low), np.maximum(known.last, high)
                bounds[read.stage] = _Bounds(low, high)
        return bounds

    def _targets(self, read: Read, size: Integers, own: Integers) -> Integers:
        def extent(leaf: Value) -> object:
            return ceil_div(size, self.step_of(self.stream_with(leaf)))

        target = self._evaluate(read, own, extent)
        distance = target * self.steps[read.stage] - own * self.steps[read.reader]
        if np.abs(distance).max() > 2 * MAX_REACH or np.abs(np.median(distance)) > MAX_REACH:
            raise self._warp(read)
        self._points[read] = _Points(size, own, target)
        return target

    def _excess(self, amounts: Integers) -> int:
        """Return the most in any large frame, or 0. A small frame that needs more is ruled out."""
        limit = max(int(amounts[self._is_large].max()), 0)
        self._bad_sizes |= set(self._sizes[amounts > limit].tolist())
        return limit

    def _span(self, stream: Stream, measured: set[tuple[str, int]]) -> Span:
        needed = [self._bounds[each] for each in stream.channels if each in self._bounds]
        first, last = np.min([b.first for b in needed], 0), np.max([b.last for b in needed], 0)
        before = self._excess(-first)
        after = self._excess(last + 1 - ceil_div(self._sizes, self.step_of(stream)))
        if before + after and (stream.name, stream.dimensions[self._index]) in measured:
            raise RefusalError(
                stream.name, f"it is read beyond its own bounds in {self._name}. Give it a border"
            )
        return Span(-before, before + after)

    # ---- Lags ----

    def _lags(self) -> dict[Stage, int]:
        lags = {
            stage: -self.spans[stream].first * self.steps[stage]
            for stream in self._stages.inputs
            for stage in stream.channels
        }
        for stage in (each for each in self._stages.in_order if each not in lags):
            step = self.steps[stage]
            needs = [self._excess(-self._bounds[stage].first * step)]
            for read in self._reads_of[stage]:
                points = self._points[read]
                arrival = points.target * self.steps[read.stage] + lags[read.stage]
                ahead = arrival - points.own * step
                needs.append(int(ahead[points.size >= self._least_large_size].max()))
            lags[stage] = _rounded_up(max(needs), step)
            if lags[stage] > _MAX_LAG:
                raise RefusalError(stage.name, f"it is over {_MAX_LAG} pixels behind its input")
        for stream in self._stages.outputs:  # Each of its rows starts a word.
            grain = max(self.lanes, self.step_of(stream))
            lag = _rounded_up(max(lags[each] for each in stream.channels), grain)
            lags |= dict.fromkeys(stream.channels, lag)
        return lags

    def _extra(self) -> int:
        ends = [self.lags[stream.channels[0]] for stream in self._stages.outputs]
        ends += [span.margin * self.step_of(stream) for stream, span in self.spans.items()]
        return max(ends)

    # ---- What each lane reads ----

    def _lane_reads(self) -> Iterator[tuple[Read, int, Reads]]:
        for read in self._reads:
            points = self._points[read]
            own = points.own * self.steps[read.reader] + self.lags[read.reader]
            target = points.target * self.steps[read.stage] + self.lags[read.stage]
            word, lane = np.divmod(own, self.lanes)
            reads = Reads(points.size, word, target - word * self.lanes)
            for position in self.positions(read.reader):
                yield read, position, reads.where(lane == position)

    def _fitted(self, reads: Reads) -> tuple[Choice | None, int]:
        """Return the choice, and the largest of the small sizes for which it is wrong."""
        large = reads.where(reads.size >= self._least_large_size)
        if not large.size.size:  # A frame of a fixed size that is narrower than a word
            return Choice((), (), (0,)), 0
        choice = choices.fitted(large, self.lanes, bool(self.fixed_size))
        return choice, int(choice.wrong_sizes(reads, self.lanes).max(initial=0)) if choice else 0

    def _fit(self) -> dict[tuple[Read, int], Choice]:
        """Lanes that read one value in the interior share a multiplexer, where one serves all."""
        found: dict[tuple[Read, int], Choice] = {}
        alike = defaultdict[object, dict[tuple[Read, int], Reads]](dict)
        for read, position, reads in self._lane_reads():
            choice, wrong = self._fitted(reads)
            if not choice:
                raise self._warp(read)
            self._bad_sizes.add(wrong)
            found[read, position] = choice
            alike[read.reader, read.stage, choice.interior][read, position] = reads
        for group in (each for each in alike.values() if len({found[key] for key in each}) > 1):
            shared, wrong = self._fitted(Reads.joined(list(group.values())))
            if shared and wrong <= max(self._bad_sizes):
                found |= dict.fromkeys(group, shared)
        return found


def _rounded_up(number: int, multiple: int) -> int:
    return int(ceil_div(number, multiple)) * multiple
