"""Lets `pytest my_bench.py` run a bench file as it is. It imports nothing until it sees one."""

import functools
import re
import sys
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from bittrue._pytest_benches import Benches

_BENCHES, _PAGE = pytest.StashKey["Benches"](), pytest.StashKey[Path | None]()
_REMARK = re.compile(r"\S*: (?:Not compared|Note): .*")
_TOP_LEVEL_BENCH = re.compile(rb"^\w+ *=.*[Bb]ench\(", re.M)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("bittrue").addoption
    add("--bittrue-seed", type=int, default=0, metavar="N", help="Decides inputs and stalls.")
    add("--bittrue-examples", type=int, default=40, metavar="N", help="Calls drawn for a bench.")
    add("--bittrue-timing", metavar="NAME", help="ideal, random or zynq. Default: a mix.")
    add("--bittrue-simulator", default="verilator", metavar="NAME", help="As for `bittrue sim`.")
    add("--bittrue-waves", metavar="DIR", help="Write an FST waveform of each case.")
    add("--bittrue-html", metavar="FILE", help="Write the HTML report of the cases that ran.")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.bittrue_html and getattr(config.option, "numprocesses", None):
        raise pytest.UsageError(
            "--bittrue-html needs all cases in one process. Leave out -n, or use `bittrue sim`, "
            "which runs on all cores."
        )


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    imports = None
    if isinstance(collector, pytest.Module) and _may_make_a_bench(collector.path):
        imports = _imports(collector.path.parent)
        imports.activate()
    report = yield
    maybe = isinstance(collector, pytest.Module) and "bittrue.testbenches.run.check" in sys.modules
    if maybe and report.passed:
        from bittrue.testbenches.bench.loader import benches_in

        for bench in benches_in(vars(collector.obj), imports):  # type: ignore[attr-defined]
            for name, test in _benches(collector.config).tests_of(bench).items():
                item = pytest.Function.from_parent(collector, name=name, callobj=test)
                report.result.append(item)
    return report


def pytest_sessionfinish(session: pytest.Session) -> None:
    if benches := session.config.stash.get(_BENCHES, None):
        session.config.stash[_PAGE] = benches.finish()


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """A passing test shows no log, but what a bench did not compare must be seen."""
    logs = (getattr(report, "caplog", "") for report in terminalreporter.stats.get("passed", ()))
    if remarks := dict.fromkeys(remark for log in logs for remark in _REMARK.findall(log)):
        terminalreporter.section("bittrue", yellow=True)
        for remark in remarks:
            terminalreporter.line(remark)
    if page := terminalreporter.config.stash.get(_PAGE, None):
        terminalreporter.line(f"bittrue's report: {page}")


def _benches(config: pytest.Config) -> "Benches":
    from bittrue._pytest_benches import Benches
    from bittrue.errors import InputError

    if _BENCHES not in config.stash:
        try:
            config.stash[_BENCHES] = Benches(config)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
    return config.stash[_BENCHES]


def _may_make_a_bench(path: Path) -> bool:
    """The imports of other test files are left as pytest has them."""
    content = path.read_bytes()
    is_test_file = path.name.startswith("test")
    return b"bittrue" in content and (not is_test_file or bool(_TOP_LEVEL_BENCH.search(content)))


@functools.cache
def _imports(folder: Path) -> Any:
    from bittrue.testbenches.bench.imports import Imports

    return Imports(folder, owns_path=False)
