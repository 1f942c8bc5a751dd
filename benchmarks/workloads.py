"""One typical call of each kernel, at any size, and what a host must do to make it."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bittrue import Bench
from bittrue.testbenches.calls.plan import make_plan
from bittrue.testbenches.kernels.conv import bench as conv
from bittrue.testbenches.kernels.fast import bench as fast
from bittrue.testbenches.kernels.pointwise import bench as pointwise
from bittrue.testbenches.kernels.ternary import bench as ternary
from bittrue.testbenches.ports.axi_lite import AxiLite
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.stream import Streams
from bittrue.vectors.case import Call, Case, Values
from bittrue.vectors.images import photograph
from bittrue.vectors.timing import IDEAL, Timing

GAIN = Path(__file__).parents[1] / "examples" / "gain" / "solution1"


@dataclass(frozen=True)
class Workload:
    title: str
    bench: Callable[[], Bench]
    #: From a size, which the cycles are proportional to.
    arguments: Callable[[int], Values]
    size: int
    #: For the usual stack.
    short_size: int


def frame(rows: int) -> NDArray[np.uint8]:
    """Return the shipped photograph, mirrored to fill a frame of 4:3 up to VGA, else of 16:9."""
    columns = rows * 4 // 3 if rows <= 480 else rows * 16 // 9
    return np.pad(photograph(), ((0, rows), (0, columns)), mode="reflect")[:rows, :columns].copy()


def _noise(*shape: int) -> NDArray[np.int8]:
    return np.random.default_rng(0).integers(-128, 128, shape, np.int8)


def _light() -> Bench:
    def model(src: NDArray[np.int16], **_: int) -> Values:
        return {"dst": src * np.int16(2)}

    return Bench(GAIN, model, name="light", types=dict.fromkeys(("src", "dst", "factor"), "short"))


WORKLOADS = {
    "fast": Workload("FAST, 1920×1080", fast.bench, lambda rows: fast.call(frame(rows)), 1080, 96),
    "ternary": Workload(
        "LeNet, 32 images",
        lambda: ternary.bench(ternary.designs()["ternary"]),
        lambda count: ternary.call(_noise(count, *ternary.lenet().input.shape)),
        32,
        2,
    ),
    "pointwise": Workload(
        "1×1, 96 to 144 channels of 56×28",
        pointwise.bench,
        lambda rows: pointwise.layer((96, rows, 28), 144, pointwise.CONSECUTIVE),
        56,
        2,
    ),
    "conv": Workload(
        "3×3, 64 to 64 channels of 48×40",
        conv.bench,
        lambda rows: conv.chain((64, rows, 40), ("conv", conv.same(3), 64)),
        48,
        1,
    ),
    "light": Workload(
        "examples/gain, 4 million samples",
        _light,
        # 2048 is a factor of 2.
        lambda count: {"src": _noise(count) * np.int16(99), "factor": 2048, "n": count},
        4_000_000,
        40_000,
    ),
}


def case_of(bench: Bench, arguments: Values, timing: Timing = IDEAL) -> Case:
    return bench.make_case("benchmark", [Call(arguments)], timing, 0)


class Job:
    """A call as plain data, for a testbench that has nothing of bittrue's."""

    def __init__(self, bench: Bench, case: Case) -> None:
        self.export, (self._call,) = bench.design, case.calls
        ports = Ports(self.export, bench.options)
        self._plan = plan = make_plan(ports, self._call, False, random.Random(0))
        self.registers = list(plan.inputs[AxiLite]["s_axi_control"].items())
        self.base = min((buffer.start for buffer in plan.buffers), default=0)
        end = max((buffer.end for buffer in plan.buffers), default=0)
        self._memory = np.zeros(end - self.base + 4096, np.uint8)
        for buffer in plan.buffers:
            self._memory[buffer.start - self.base : buffer.end - self.base] = buffer.content
        self.stream = np.concatenate(
            [
                np.zeros(0, np.uint8),
                *(beats.data[beats.keep] for beats in plan.inputs[Streams].values()),
            ]
        )

    def memory(self) -> NDArray[np.uint8]:
        return self._memory.copy()

    def check(self, memory: NDArray[np.uint8], stream: NDArray[np.uint8]) -> None:
        """A testbench that got the call wrong would give a time that means nothing."""
        buffers = {buffer.name: buffer for buffer in self._plan.buffers}
        arrays = {k: v for k, v in (self._call.expected or {}).items() if np.ndim(v)}
        assert arrays
        for name, expected in arrays.items():
            at = buffers.get(name)
            payload = memory[at.start - self.base : at.end - self.base] if at else stream
            np.testing.assert_array_equal(self._plan.outputs[name].decode(payload), expected)
