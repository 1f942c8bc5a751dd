"""Prints figures beside their targets, and remembers the misses."""

import argparse
import sys
from collections.abc import Callable, Mapping

_missed: list[str] = []


def hold(
    what: str, value: float, form: str, least: float | None = None, most: float | None = None
) -> None:
    """`form` is a format string, such as `{:.0%}`."""
    is_met = (least is None or value >= least) and (most is None or value <= most)
    bounds = (("at least", least), ("at most", most))
    target = "".join(f" (target: {w} {form.format(b)})" for w, b in bounds if b is not None)
    print(f"  {what}: {form.format(value)}{target}{'' if is_met else ' MISSED'}", flush=True)
    if not is_met:
        _missed.append(what)


def main(
    description: str | None,
    parts: Mapping[str, Callable[[], object]],
    for_bench: Callable[[str], object] | None = None,
) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=parts, action="append", help="Run only this part.")
    parser.set_defaults(bench=[])
    if for_bench:
        parser.add_argument("bench", nargs="*", help="Time these, named as for `bittrue sim`.")
    stated = parser.parse_args()
    for name in stated.only or (() if stated.bench else parts):
        parts[name]()
    for name in stated.bench:
        for_bench(name)
    sys.exit(f"Targets missed: {'; '.join(_missed)}" if _missed else 0)
