"""Time and memory at ten times the usual input."""

import commands
import one_call
import targets
from workloads import WORKLOADS

#: Linear, with room for a shared machine's noise.
_MOST_GROWTH = 1.25
#: Only `light`'s arrays are large enough to tell this from a process's other memory.
_MOST_HELD = 3
_VGA, _UHD = 480, 2160


def kernels() -> None:
    for name, work in WORKLOADS.items():
        sizes = (_VGA, _UHD) if name == "fast" else (work.size, 10 * work.size)
        runs = [[one_call.measure(name, size) for size in sizes] for _ in range(3)]
        small, large = (min(each, key=lambda c: c.seconds) for each in zip(*runs, strict=True))
        work_done, data = large.cycles / small.cycles, large.data_bytes / small.data_bytes
        print(f"{name}, {work_done:.1f} times the cycles and {data:.1f} times the data:")
        _compare(name, work_done, data, *((c.seconds, c.peak_bytes) for c in (small, large)))
        more_data = large.data_bytes - small.data_bytes
        with_model = (large.peak_bytes - small.peak_bytes) / more_data
        what = f"{name}, bytes held for each byte more of data ({with_model:.1f} with the model's)"
        held = (large.held_bytes - small.held_bytes) / more_data
        targets.hold(what, held, "{:.1f}", most=_MOST_HELD if name == "light" else None)


def regression() -> None:
    print("sim fast-sad8, 10 times the cases:")
    runs = [
        commands.bittrue("sim", "fast-sad8", "--case", "drawn-*", "--examples", count)[1:]
        for count in (4, 400, 4000)
    ]
    _compare("sim", 10, 10, *runs[1:])


def _compare(
    name: str, work: float, data: float, small: tuple[float, int], large: tuple[float, int]
) -> None:
    what = f"{name}, time ({small[0]:.2f} s to {large[0]:.2f} s)"
    targets.hold(what, large[0] / small[0], "{:.1f} times", most=_MOST_GROWTH * work)
    what = f"{name}, memory ({small[1] / 1e6:.0f} MB to {large[1] / 1e6:.0f} MB)"
    targets.hold(what, large[1] / small[1], "{:.1f} times", most=data)


PARTS = {"scaling": kernels, "cases": regression}
