"""The calls that a compiled pipeline is tested with."""

import random
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from bittrue.halide.interface import Extent, Interface, Setting
from bittrue.testbenches.bench.directed import Directed
from bittrue.testbenches.kernels.halide.model import stored_dtype
from bittrue.vectors import strategies
from bittrue.vectors.case import Values
from bittrue.vectors.images import photograph

#: Low contrast gives the ties and near ties between pixels that noise almost never has.
CONTENTS = ("low-contrast", "noise", "extremes", "photograph")
_DRAWN_COLUMNS, _DRAWN_ROWS = 40, 12


def _filled(content: str, shape: tuple[int, ...], dtype: str, seed: int) -> NDArray[Any]:
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return rng.integers(0, 2, shape, np.uint8)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if content == "noise":
        return rng.integers(low, high, shape, np.dtype(dtype), endpoint=True)
    if content == "extremes":
        return rng.choice(np.array([low, low + 1, 0, 1, high - 1, high], dtype), shape)
    if content == "photograph" and len(shape) > 1:
        rows, columns, *channels = np.indices(shape, sparse=True)
        top, left = rng.integers(0, 512, 2)
        crop = photograph()[(rows + top) % 512, (columns + left + 7 * sum(channels)) % 512]
        return crop.astype(dtype)
    spread = int(rng.choice([2, 4, 16, 64]))
    highest_level = high - spread + 1
    level = random.Random(seed // 2).choice([0, 100, 100, highest_level, max(low, -spread // 2)])
    return rng.integers(0, spread, shape).astype(dtype) + np.array(min(level, highest_level), dtype)


def _drawn_value(setting: Setting, rng: random.Random) -> int:
    low, high = int(setting.low), int(setting.high)
    usual = int(setting.default or 0) or rng.randint(0, 20)
    options = (usual, usual, rng.randint(-3, 12), rng.randint(low, high))
    return min(max(rng.choice(options), low), high)


def call(interface: Interface, width: int, height: int, content: str, seed: int) -> Values:
    """Each input has a seed of its own, and neighbouring inputs share a level."""
    arguments: dict[str, Any] = {"width": width, "height": height}
    for number, image in enumerate(interface.inputs):
        shape = image.shape(width, height)
        arguments[image.argument] = _filled(content, shape, image.dtype, 64 * seed + number)
    for number, table in enumerate(interface.tables):
        own = CONTENTS[(seed + number) % 3]
        arguments[table.argument] = _filled(
            own, tuple(table.shape), table.dtype, 64 * seed + 32 + number
        )
    rng = random.Random(seed)
    return arguments | {each.argument: _drawn_value(each, rng) for each in interface.settings}


def drawn(interface: Interface) -> st.SearchStrategy[Values]:
    def sizes(extent: Extent, more: int) -> st.SearchStrategy[int]:
        return strategies.sizes(extent.least, min(extent.least + more, extent.most))

    def values(setting: Setting) -> st.SearchStrategy[int | None]:
        return st.none() | st.integers(int(setting.low), int(setting.high))

    def made(settings: dict[str, int | None], **how: Any) -> Values:
        return {**call(interface, **how), **{k: v for k, v in settings.items() if v is not None}}

    return st.builds(
        made,
        width=sizes(interface.width, _DRAWN_COLUMNS),
        height=sizes(interface.height, _DRAWN_ROWS),
        content=st.sampled_from(CONTENTS),
        seed=st.integers(0, 2**16),
        settings=st.fixed_dictionaries(
            {each.argument: values(each) for each in interface.settings}
        ),
    )


def directed(interface: Interface) -> dict[str, Directed]:
    across, down, lanes = interface.width, interface.height, interface.lanes
    seeds = iter(range(1000))

    def sized(more_columns: int, more_rows: int, content: str = "noise") -> Values:
        width = min(across.least + more_columns, across.most)
        height = min(down.least + more_rows, down.most)
        return call(interface, width, height, content, next(seeds))

    cases: dict[str, Directed] = {
        content: [sized(70 + n, 30 + n, content) for n in range(3)] for content in CONTENTS
    }
    if across.most > across.least or down.most > down.least:
        cases["smallest"] = [sized(x, y, c) for x, y in np.ndindex(3, 3) for c in CONTENTS[:2]]
        cases["widths-around-a-word"] = [sized(lanes + n, 4) for n in range(2 * lanes + 2)]
        cases["widest"], cases["tallest"] = sized(across.most, 2), sized(2, down.most)
    small = sized(0, 0)
    for image in interface.outputs:  # A model that refuses a call gives no shapes.
        shape = image.shape(small["width"], small["height"])
        small = {**small, image.argument: np.zeros(shape, stored_dtype(image.dtype))}
    illegal = [
        {**small, name: size}
        for name, extent in (("width", across), ("height", down))
        for size in (extent.least - 1, extent.most + 1)
    ]
    cases["refused"] = [*illegal, small]
    return cases
