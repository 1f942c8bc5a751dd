"""Short forms of values for a prompt, and tables for a notebook."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bittrue._templating import render

_SHOWN_ITEMS, _SHOWN_CHARACTERS = 6, 80


def brief(value: Any) -> str:
    """Return a scalar as it is, and an array as its type and shape."""
    if shape := getattr(value, "shape", ()):
        dtype = getattr(value, "dtype", None)
        kind = getattr(value, "format", "") if dtype is None else "struct" if dtype.names else dtype
        return f"{kind}{list(shape)}"
    return f"{value!s:.{_SHOWN_CHARACTERS}}"


def first_values(value: Any) -> str:
    flat = np.ravel(value) if isinstance(value, np.ndarray) else [value]
    return listed([f"{each!s:.{_SHOWN_CHARACTERS}}" for each in flat[: _SHOWN_ITEMS + 1]])


def listed(texts: Sequence[str]) -> str:
    return ", ".join([*texts[:_SHOWN_ITEMS], "..."] if texts[_SHOWN_ITEMS:] else texts)


def html_table(caption: str, *tables: Sequence[Sequence[object]]) -> str:
    """The first row of each table is its heading. One with no other row is left out."""
    return render("testbenches.calls/table.html.j2", caption=caption, tables=tables)
