"""Finding the inputs and labels in a user's CSV file, which has a row for each input."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bittrue._reading import read_bytes, to_text
from bittrue.errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt")
MAX_TABLE_BYTES = 256 << 20

# `y` can also be a coordinate, so `_label_column` takes it only at either end of a row.
_LABEL_NAMES = ("label", "labels", "class", "target")
# What pandas and spreadsheets put before the data.
_INDEX_NAMES = ("", "unnamed: 0", "index", "id")


@dataclass(frozen=True, eq=False)
class Table:
    values: NDArray[np.float64]
    labels: NDArray[np.int64] | None = None
    #: The labels' texts in sorted order, if they are not class numbers.
    classes: tuple[str, ...] = ()


def read(path: Path, count: int) -> Table:
    """A row holds `count` values, and may have a label, and an index that a header marks."""
    text = to_text(read_bytes(path, MAX_TABLE_BYTES, "a table"))
    try:
        return _parse(text, count)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str, count: int) -> Table:
    rows = _rows(text)
    if not rows:
        raise InputError("it has no inputs")
    if count > 1 and len(rows) == count and all(len(row) == 1 for row in rows.values()):
        rows = {1: [row[0] for row in rows.values()]}
    while len(rows) > 1 and _is_title(rows[next(iter(rows))], count):
        del rows[next(iter(rows))]
    first, header = next(iter(rows)), []
    if _is_header(rows[first], count, len(rows)):
        header = [name.strip().lower() for name in rows.pop(first)]
    width = len(header or rows[first])
    for line, row in rows.items():
        if len(row) != width:
            raise InputError(f"line {line} has {len(row)} columns, and line {first} has {width}")
    columns, label = list(range(width)), None
    if len(columns) > count and header and header[0] in _INDEX_NAMES:
        del columns[0]
    if len(columns) == count + 1 or not set(header).isdisjoint(_LABEL_NAMES):
        label = _label_column(header, list(rows.values()), columns)
        columns.remove(label)
    if len(columns) != count or not rows:
        raise InputError(
            f"it has {len(rows):,} rows of {len(columns):,} values, and the network takes "
            f"{count:,} a row, with a label or without"
        )
    values = np.array([_numbers(line, [row[k] for k in columns]) for line, row in rows.items()])
    if label is None:
        return Table(values)
    texts = [row[label].strip() for row in rows.values()]
    if "" in texts:
        raise InputError(f"line {list(rows)[texts.index('')]} has no label")
    if all(map(_is_class_number, texts)):
        return Table(values, np.array([int(float(each)) for each in texts]))
    classes, labels = np.unique(texts, return_inverse=True)
    if all(map(_is_number, classes)):
        classes, labels = np.unique(np.array(texts, float), return_inverse=True)
    return Table(values, labels.astype(np.int64), tuple(map(str, classes)))


def _rows(text: str) -> dict[int, list[str]]:
    """Return the cells of each line that has any, by its number."""
    numbered = enumerate(text.split("\n"), 1)
    lines = {n: line for n, line in numbered if line.strip(" \t,;") and not line.startswith("sep=")}
    # NumPy writes a header as a comment. A spreadsheet's #N/A is none.
    lines = {n: line for n, line in lines.items() if not line.startswith(("# ", "##"))}
    last = next(reversed(lines.values()), "")
    delimiter = next((mark for mark in "\t;," if mark in last), None)
    if delimiter is None:
        return {n: line.split() for n, line in lines.items()}
    rows = {n: next(csv.reader([line], delimiter=delimiter)) for n, line in lines.items()}
    while (
        not any(row[-1].strip() for row in rows.values() if len(row) > 1)
        and max(map(len, rows.values())) > 1
    ):
        rows = {n: row[:-1] or row for n, row in rows.items()}
    # Where commas do not part the columns, they are decimal commas.
    if delimiter != ",":
        cells = [cell.strip() for row in rows.values() for cell in row if "," in cell]
        if cells and all(re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+", cell) for cell in cells):
            raise InputError(
                f"the comma in {cells[0]} could mark thousands or decimals. Use a decimal "
                "point, and no separator for thousands."
            )
        rows = {n: [cell.replace(",", ".") for cell in row] for n, row in rows.items()}
    return rows


def _is_title(row: Sequence[str], count: int) -> bool:
    return count > 1 and not _is_number(row[0]) and not "".join(row[1:]).strip()


def _is_header(row: Sequence[str], count: int, rows: int) -> bool:
    """A row of data has one text at most, its label. pandas numbers columns that have no names."""
    cells = [cell.strip() for cell in row]
    if rows > 1 and count > 2 and cells[:count] == list(map(str, range(count))):
        return True
    texts = [cell.lower() for cell in cells if not _is_number(cell)]
    is_numbered = [cell for cell in cells if _is_number(cell)] == list(map(str, range(count)))
    names = [text for text in texts if text and not text.startswith("#")]
    return len(names) > 1 or len(texts) == len(cells) or (is_numbered and bool(texts) and rows > 1)


def _label_column(header: Sequence[str], rows: Sequence[Sequence[str]], columns: list[int]) -> int:
    if named := [k for k in columns if header and header[k] in _LABEL_NAMES]:
        return named[0]
    if named := [k for k in (columns[-1], columns[0]) if header and header[k] == "y"]:
        return named[0]
    ends = {k: {row[k].strip() for row in rows} for k in (columns[0], columns[-1])}
    numbers = {k: [float(cell) for cell in cells if _is_number(cell)] for k, cells in ends.items()}
    found = [k for k in ends if not numbers[k]]
    found = found or [k for k in ends if all(map(float.is_integer, numbers[k]))]
    # An image's corners are often blank.
    found = (
        [k for k in found if len(ends[k]) > 1] or [k for k in found if ends[k] != {"0"}] or found
    )
    if len(found) != 1:
        raise InputError(
            "it has one column more than the network has inputs, but which holds the labels is "
            "not clear. Add a header that names that column `label`."
        )
    return found[0]


def _numbers(line: int, cells: Sequence[str]) -> NDArray[np.float64]:
    try:
        return np.array(cells, np.float64)
    except ValueError:
        bad = next((cell for cell in cells if not _is_number(cell)), "")
        raise InputError(f"line {line} has {bad!r:.40} where a number must be") from None


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _is_class_number(cell: str) -> bool:
    return _is_number(cell) and float(cell).is_integer() and 0 <= float(cell) < 2**31
