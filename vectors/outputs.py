"""What a runner saved on a board: a folder of raw files, or a console log."""

import re
from collections.abc import Iterable
from pathlib import Path

from bittrue._reading import read_bytes, to_text
from bittrue.errors import InputError

_MAX_BYTES = 1 << 30
# A terminal may put a time stamp first, and log its colours and cursor moves.
_ESCAPE = re.compile(r"\x1b\[[0-?]*+[ -/]*+[@-~]")
_LINE = re.compile(r"\bBT[ \t]++(\S++)[ \t]++([0-9]{1,12})(?!\S)(.*)", re.I)


def read_outputs(path: Path, names: Iterable[str]) -> dict[str, bytes]:
    """Return those of the outputs `names` that are there."""
    try:
        if path.is_dir():
            found = (name for name in names if (path / name).is_file())
            return {name: read_bytes(path / name, _MAX_BYTES, "an output") for name in found}
        path.stat()
    except OSError as error:
        raise InputError(f"cannot read the outputs at {path}: {error.strerror}") from None
    return _from_log(path, to_text(read_bytes(path, _MAX_BYTES, "a log")), names)


def _from_log(path: Path, text: str, names: Iterable[str]) -> dict[str, bytes]:
    """Read `BT name offset hex` lines. Offset 0 starts an output anew, so the last run counts."""
    outputs: dict[str, bytearray] = {}
    faults: dict[str, str] = {}
    seen_at: dict[str, int] = {}
    emptied_at: dict[str, int] = {}
    for line in _LINE.finditer(_ESCAPE.sub("", text)):
        name, offset, digits = line[1], int(line[2]), line[3].strip()
        seen_at[name] = line.start()
        if offset == 0:
            outputs[name] = bytearray()
            faults.pop(name, None)
            if not digits and name.endswith(".done"):
                emptied_at[name.removesuffix(".done")] = line.start()
        if offset != len(outputs.get(name, ())):
            faults.setdefault(name, f"has lost a line: {name} has a gap before byte {offset}")
            continue
        try:
            outputs[name] += bytes.fromhex(digits)
        except ValueError:
            faults.setdefault(name, f"has a garbled line: {line[0]!r:.120}")
    if not seen_at:
        raise InputError(f"{path} is neither a folder of outputs nor a runner's console log")
    # A run starts by emptying each call's receipt. An output from before that is an earlier
    # run's, and must not stand in for a wrong one whose line is lost.
    current = [n for n in names if seen_at.get(n, -1) > emptied_at.get(n.rpartition("-")[0], -1)]
    if damaged := [name for name in current if name in faults]:
        raise InputError(f"{path} {faults[damaged[0]]}")
    return {name: bytes(outputs[name]) for name in current}
