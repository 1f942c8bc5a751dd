"""Lets `pytest my_bench.py` run a bench file as it is. It imports nothing until it sees one."""

from typing import Any

import pytest


def pytest_pycollect_makeitem(
    collector: Any, name: str, obj: object
) -> list[pytest.Function] | None:
    if name not in ("bench", "benches") or not isinstance(collector, pytest.Module):
        return None
    namespace = vars(collector.obj)
    # A module with tests of its own decides for itself what to run.
    if "bittrue" not in str(type(obj[0] if isinstance(obj, list | tuple) and obj else obj)) or any(
        key.lower().startswith("test") for key in namespace
    ):
        return None
    from bittrue.testbenches.loader import benches_in

    return [
        pytest.Function.from_parent(collector, name=f"{name}[{bench.name}]", callobj=_test(bench))
        for bench in benches_in({name: obj})
    ]


def _test(bench: Any) -> Any:
    def test() -> None:
        bench.check()

    return test
