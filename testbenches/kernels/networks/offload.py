"""One inference, with some layers on the RTL. Each of those is compared bit for bit."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.networks import inference
from bittrue.networks.network import Layer, Network
from bittrue.testbenches.calls.results import Result
from bittrue.testbenches.kernels.shared.link import Copies, Host
from bittrue.testbenches.run.regression import DEFAULT_OUT, bench_report, case_seed
from bittrue.testbenches.run.report import BenchReport, CaseReport, Failure
from bittrue.testbenches.run.runner import Runner, file_stem
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors.case import Call, Case, Values
from bittrue.vectors.timing import IDEAL, Timing

_log = logging.getLogger(__name__)

# Past these shares of its values, a layer's output tests little of the arithmetic.
_MOST_ZEROS, _MOST_SATURATED = 0.9, 0.25
_SMALLEST_JUDGED = 16


@dataclass(frozen=True)
class Settings:
    timing: Timing = IDEAL
    seed: int = 0
    backend: Backend = Backend()  # noqa: RUF009
    #: Where a failing case goes.
    out: Path = DEFAULT_OUT
    #: Is shown each layer's case before it runs.
    on_case: Callable[[Case], None] = lambda case: None


@dataclass(frozen=True)
class LayerRun:
    """One layer on the device."""

    name: str
    node: str
    op: str
    input_shape: tuple[int, int, int]
    output_shape: tuple[int, int, int]
    macs: int
    cycles: int
    #: MACs over lanes times cycles.
    utilisation: float
    #: On the buses, towards the device and away from it.
    read_bytes: int
    write_bytes: int
    #: `compute` or `bandwidth`.
    limit: str
    #: The RMS difference from the float result, over that result's RMS.
    error: float | None
    #: Shares of the output's values.
    zeros: float
    saturated: float
    #: Why comparing this output says little.
    warning: str | None


@dataclass(frozen=True)
class Inference:
    report: BenchReport
    layers: tuple[LayerRun, ...]
    #: Every tensor that was given or made, up to a failure. A device layer's is the device's.
    tensors: Mapping[str, NDArray[Any]]
    copies: Copies


class _CallError(Exception):
    """A call did not end, so its layer has no output."""


def offload(
    network: Network,
    layers: Sequence[Layer],
    x: NDArray[np.int8],
    engine: Host,
    settings: Settings,
    floats: Mapping[str, NDArray[Any]],
) -> Inference:
    """Run `layers`, a range of the network's, up to the first that is wrong.

    Their inputs from outside the range come from the golden model. `x` and `floats` have a batch
    of one.
    """
    if not any(engine.takes(layer) and layer.op != "concat" for layer in layers):
        raise InputError(
            f"none of these layers is one that the {engine.bench.name} engine computes"
        )
    if left := [layer.name for layer in layers if engine.refuses(layer)]:
        more = f" and {len(left) - 1} more layers like it" * (len(left) > 1)
        _log.warning("the host computes %s%s: %s", left[0], more, engine.limits)
    golden = {name: tensor[0] for name, tensor in inference.activations(network, x).items()}
    made = {layer.name for layer in layers}
    tensors = {name: golden[name] for layer in layers for name in layer.inputs if name not in made}
    for name, tensor in tensors.items():
        engine.give(name, tensor)
    cases: list[CaseReport] = []
    runs = []
    with Runner(engine.bench, settings.backend, verifies=False) as runner:
        for layer in layers:
            calls_made = len(cases)
            if not engine.takes(layer):
                inputs = {name: engine.fetch(name)[None] for name in layer.inputs}
                tensors[layer.name] = inference.apply(layer, inputs)[0]
                engine.give(layer.name, tensors[layer.name])
            elif (y := _on_device(layer, engine, runner, settings, cases)) is not None:
                tensors[layer.name], real = y, floats.get(layer.name)
                if len(cases) > calls_made:  # A concatenation needs no call.
                    read = input_of(layer, tensors)
                    runs.append(_measured(layer, engine, cases[-1], read, y, real))
            if cases and not cases[-1].failure:
                cases[-1] = _compared(cases[-1], layer.name, tensors[layer.name], golden)
            if cases and cases[-1].failure:
                break
        else:
            for name in network.results_of(layers):
                cases[-1] = _compared(cases[-1], name, engine.fetch(name), golden)
    return Inference(bench_report(engine.bench, cases), tuple(runs), tensors, engine.copies)


def _on_device(
    layer: Layer, engine: Host, runner: Runner, settings: Settings, cases: list[CaseReport]
) -> NDArray[Any] | None:
    def make_calls(calls: Sequence[Values]) -> Sequence[Result]:
        seed = case_seed(settings.seed, layer.name)
        case = engine.bench.make_case(layer.name, [*map(Call, calls)], settings.timing, seed)
        settings.on_case(case)
        outcome = runner.run(case)
        if outcome.failure:
            outcome = runner.investigate(outcome, settings.out / file_stem(case.bench, case.name))
        cases.append(outcome.report())
        if len(outcome.verdicts) < len(calls):
            raise _CallError
        return [verdict.result for verdict in outcome.verdicts]

    try:
        return engine.run(layer, make_calls)
    except _CallError:
        return None


def _compared(
    case: CaseReport, name: str, got: NDArray[Any], golden: Mapping[str, NDArray[Any]]
) -> CaseReport:
    """Each call was held to its own model. This holds the host's program to the whole network's."""
    if case.failure or np.array_equal(got, golden[name]):
        return case
    message = (
        f"every call matched its model, but {np.count_nonzero(got != golden[name]):,} values of "
        f"{name} differ from the network's. The host's schedule is at fault."
    )
    return replace(case, failure=Failure("mismatch", max(case.calls - 1, 0), message))


def input_of(layer: Layer, tensors: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    """Only a concatenation has several parts."""
    return np.concatenate([tensors[name] for name in layer.inputs])


def _measured(
    layer: Layer,
    engine: Host,
    case: CaseReport,
    x: NDArray[Any],
    y: NDArray[Any],
    real: NDArray[Any] | None,
) -> LayerRun:
    directions = [traffic for port in case.ports.values() for traffic in (port.read, port.write)]
    bus_cycles = max(traffic.data_cycles + traffic.throttled_cycles for traffic in directions)
    computes = engine.work_cycles(layer) >= max(bus_cycles, case.cycles / 2)
    zeros, saturated = float(np.mean(y == 0)), float(np.mean((y == 127) | (y == -128)))
    return LayerRun(
        name=layer.name,
        node=layer.node,
        op=layer.op,
        input_shape=(x.shape[0], x.shape[1], x.shape[2]),
        output_shape=layer.shape,
        macs=layer.macs,
        cycles=case.cycles,
        utilisation=layer.macs / (engine.lanes * case.cycles),
        read_bytes=sum(port.read.bytes for port in case.ports.values()),
        write_bytes=sum(port.write.bytes for port in case.ports.values()),
        limit="compute" if computes else "bandwidth",
        error=None if real is None else relative_error(y, layer.scale, real[0]),
        zeros=zeros,
        saturated=saturated,
        warning=_weakness(x, y, zeros, saturated),
    )


def relative_error(y: NDArray[Any], scale: float, real: NDArray[Any]) -> float:
    size = float(np.linalg.norm(real.ravel().astype(np.float64)))
    return float(np.linalg.norm((y * scale - real).ravel())) / (size or 1.0)


def _weakness(x: NDArray[Any], y: NDArray[Any], zeros: float, saturated: float) -> str | None:
    if not x.any():
        return "its input is all zero"
    if zeros > _MOST_ZEROS:
        return f"{zeros:.0%} of its output is zero"
    # Calibration puts the largest value at the limit, which in a tiny output is a large share.
    if y.size >= _SMALLEST_JUDGED and saturated > _MOST_SATURATED:
        return f"{saturated:.0%} of its output is saturated"
    if y.size >= _SMALLEST_JUDGED and y.min() == y.max():
        return "its output is constant"
    if y[0].size >= _SMALLEST_JUDGED and (y == y[:, :1, :1]).all():
        return "its output is the same at every pixel"
    return None
