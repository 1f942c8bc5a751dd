"""Fills the templates from the JSON document."""

import contextlib
import functools
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from bittrue._cache import cache_root
from bittrue.reports.html import charts, pictures
from bittrue.reports.terminal import rounded

_SIGNATURE = b'<meta name="generator" content="bittrue">'
# These keep the page small however large the run. The JSON has the rest.
_MOST = {"failures": 20, "rows": 300, "holes": 100, "characters": 6000}


def to_html(document: Mapping[str, Any], command: str = "") -> str:
    """`document` is what `--json` writes, and `command` is what made it."""
    benches = document["benches"]
    cases = [(bench["name"], case) for bench in benches for case in bench["cases"]]
    failed = [(bench, case) for bench, case in cases if case["failure"]]
    # Slower cases have a table of their own, and only a bench's first failures are diagnosed.
    wrong = [(bench, case) for bench, case in failed if case["failure"]["kind"] != "slower"]
    wrong.sort(key=lambda each: not each[1]["failure"]["command"])
    mutation = document.get("mutation")
    too_few_killed = bool(mutation and mutation["score"] < (mutation.get("min_score") or 0))
    return (
        _environment()
        .get_template("page.html.j2")
        .render(
            run=document,
            passed=document["passed"] and not too_few_killed,
            too_few_killed=too_few_killed,
            command=command,
            written=time.strftime("%Y-%m-%d %H:%M %Z"),
            case_count=len(cases),
            failed_count=len(failed),
            wrong=wrong,
            most=_MOST,
            charts=charts,
            picture=pictures.data_url,
        )
    )


def is_report(path: Path) -> bool:
    """Whether bittrue wrote this file."""
    try:
        with path.open("rb") as file:
            return _SIGNATURE in file.read(1024)
    except OSError:
        return False


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes far longer than filling them. The cache is never needed."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bittrue.reports.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=_CompiledTemplates(str(cache_root() / "templates" / jinja2.__version__)),
    )
    environment.filters |= {"n": "{:,.0f}".format, "share": _share, "figure": rounded}
    return environment


def _share(part: float, whole: float = 1) -> str:
    """A percentage that is 100% only for all, and 0% only for none."""
    if not whole:
        return "n/a"
    if part in (0, whole):
        return f"{part / whole:.0%}"
    if 0 < part < whole * 0.001:
        return "<0.1%"
    return f"{min(part / whole, 0.999) if part < whole else part / whole:.1%}"
