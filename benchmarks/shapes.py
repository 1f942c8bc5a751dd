"""Benches in the three shapes that real exports have. The RTL in shapes/ defines each."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bittrue import Bench
from bittrue.vectors.case import Values

RTL = Path(__file__).with_suffix("")
_REGISTERS = RTL.parents[1] / "examples/gain/solution1/syn/verilog/gain_control_s_axi.v"
#: The files of each top.
SOURCES = {
    "gather": [RTL / "gather.sv", RTL / "fifo.sv", _REGISTERS],
    "classifier": [RTL / "classifier.sv"],
    "network": [RTL / "network.sv", RTL / "fifo.sv"],
}


def _words(shape: int | tuple[int, ...], dtype: type[np.unsignedinteger]) -> NDArray[np.integer]:
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def _weights(outputs: int, inputs: int, layer: int = 0) -> NDArray[np.uint16]:
    to, source = np.ogrid[:outputs, :inputs]
    return ((7 * to + 3 * source + layer) % 15 - 7).astype(np.uint16)


def gather() -> Bench:
    def model(src: NDArray[np.uint32], factor: int, n: int, **_: object) -> Values:
        x = np.arange(n, dtype=np.uint32)
        for step in range(16):
            x = src[x % n] * np.uint32(factor + step) + (x >> 3)
        return {"dst": x}

    call = {"src": _words(4096, np.uint32), "dst": np.zeros(4096, np.uint32)}
    types = dict.fromkeys(call, "unsigned")
    call |= {"factor": 12345, "n": 4096}
    return Bench(SOURCES["gather"], model, cases=[call], name="gather", top="gather", types=types)


def classifier() -> Bench:
    def model(x: int) -> Values:
        sums = _weights(32, 16) @ np.frombuffer(x.to_bytes(32, "little"), np.uint16)
        scores = _weights(4, 32) @ np.where(sums >> 15, np.uint16(0), sums)
        return {"y": int.from_bytes(scores.tobytes(), "little")}

    calls = [{"x": int.from_bytes(row.tobytes())} for row in _words((2000, 16), np.uint16)]
    return Bench(SOURCES["classifier"], model, cases=[calls], name="classifier", top="classifier")


def network() -> Bench:
    def model(x: NDArray[np.uint16]) -> Values:
        for layer in range(12):
            x = _weights(32, 32, layer) @ x >> 4
        return {"y": x}

    calls = [{"x": row} for row in _words((100, 32), np.uint16)]
    # One call at a time, as a host that waits for each answer makes them.
    return Bench(
        SOURCES["network"], model, cases=[calls], name="network", top="network", overlap=False
    )


SHAPES = (gather, classifier, network)
