"""Runs a bench's cases on a Dask cluster. They go as case files, and come back as plain data."""

import contextlib
import io
import logging
import re
import threading
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bittrue.errors import InputError, ToolError
from bittrue.testbenches.bench import loader
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.run.report import Failure
from bittrue.testbenches.run.runner import Outcome, Runner
from bittrue.testbenches.run.workers import in_order
from bittrue.testbenches.sim import messages
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors import files
from bittrue.vectors.case import Case

_log = logging.getLogger(__name__)

_CONNECT_SECONDS, _RETRIES, _LEAST_AHEAD = 10, 3, 64
_local, _loading = threading.local(), threading.Lock()


class _Job(NamedTuple):
    #: New for each run, so that no worker keeps a bench that has since been edited.
    run: str
    where: str
    name: str
    rtl: str
    bus_models: str
    simulator: str
    coverage: bool


def on_cluster(
    bench: BenchDefinition, cases: Iterable[Case], backend: Backend, coverage: bool, address: str
) -> Iterator[Outcome]:
    """Dask runs a lost worker's cases again. If it gives one up, the run is a ToolError."""
    name = bench.origin.command_name
    assert name is not None  # Only the command line offers a cluster.
    where = name if loader.is_builtin(name) else str(Path(name).absolute())
    how = backend.bus_models, backend.simulator, coverage
    job = _Job(uuid.uuid4().hex, where, bench.name, bench.design.rtl_hash, *how)
    with _connect(address) as client:
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        if not (threads := sum(client.nthreads().values())):
            _log.warning("%s has no workers yet; waiting for them", address)

        def submit(case: Case) -> Any:
            return client.submit(run_case, job, files.to_bytes(case), pure=False, retries=_RETRIES)

        try:
            for case, answer in in_order(cases, submit, lambda: max(4 * threads, _LEAST_AHEAD)):
                verdicts, failure, counts = messages.from_bytes(answer)
                _log.debug("%s: %s", bench.name, case.name)
                yield Outcome(
                    case, tuple(verdicts), failure and Failure(*failure), counts.tobytes()
                )
        except (KilledWorker, FutureCancelledError, OSError, ImportError) as error:
            raise ToolError(f"the cluster at {address} could not finish the run: {error}") from None


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise ToolError("--scheduler needs Dask. Run: pip install 'bittrue[dask]'") from None
    if not re.fullmatch(r"(\w+://)?\S+:\d+", address):
        raise InputError(f"--scheduler {address}: write the address as tcp://HOST:PORT")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"--scheduler {address}: {error}") from None
    except OSError as error:
        raise ToolError(f"cannot reach the scheduler at {address}: {error}") from None


def run_case(job: _Job, content: bytes) -> bytes:
    """Runs on a worker. Each of its threads keeps one simulator from case to case."""
    if getattr(_local, "job", None) != job:
        _switch_to(job)
    outcome = _local.runner.run(files.load(io.BytesIO(content)))  # type: ignore[arg-type]
    failure = outcome.failure
    fields = failure and (failure.kind, failure.call_index, failure.message)
    return messages.to_bytes((outcome.verdicts, fields, np.frombuffer(outcome.counts, np.uint8)))


def _switch_to(job: _Job) -> None:
    _, where, name, rtl, bus_models, simulator, coverage = job
    with contextlib.suppress(AttributeError):
        del _local.job
        _local.runner.close()
    with _loading:
        benches = loader.load(where)
    found = [bench for bench in benches if bench.name == name and bench.design.rtl_hash == rtl]
    if not found:
        raise ToolError(
            f"a worker sees other RTL for {name} than this machine does. They must share {where}, "
            "its export, and one version of bittrue."
        )
    _local.runner = Runner(found[0], Backend(bus_models, simulator), coverage=coverage)
    _local.job = job
