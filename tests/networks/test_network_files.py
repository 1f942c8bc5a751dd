"""A network file comes back whole, and one that loads can be trusted."""

import copy
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import ROOT

from bittrue import InputError
from bittrue.golden import ternary
from bittrue.golden.ternary import Requant, Window
from bittrue.networks import files, inference
from bittrue.networks.network import Input, Layer, Network
from bittrue.vectors.container import Container

SAMPLE = ROOT / "tests" / "samples" / "network-v1.npz"
CONTAINER = Container("network", 1, 1 << 30)

CONV = Layer(
    "conv1", "conv", ("input",), (2, 4, 3), Window((3, 3), (1, 2), (1, 1, 1, 1)),
    weights=(np.arange(36) ** 2 // 5 % 3 - 1).astype(np.int8).reshape(2, 2, 3, 3),
    bias=np.array([5, -300], np.int32),
    slope=0.25,
    requant=Requant(np.array([40000, 65535]), np.array([10000, 16384]), np.array([17, 18])),
    scale=0.5,
    node="/features/0 <b>é",
)  # fmt: skip
MAX = Layer("pool1", "maxpool", ("conv1",), (2, 3, 2), Window((2, 2)), scale=0.5)
MEAN = Layer("pool2", "avgpool", ("pool1",), (2, 2, 1), Window((2, 2)), slope=0.0, scale=0.5)
FC = Layer(
    "fc1", "fc", ("pool2",), (3, 1, 1),
    weights=(np.arange(12) * 23 - 128).astype(np.int8).reshape(3, 4),
    bias=np.array([0, 1000, -1000], np.int32),
    requant=Requant(np.array([1, 2, 3]), np.array([1, 2, 3]), np.array([0, 1, 2]), 16),
    scale=0.001,
)  # fmt: skip
NETWORK = Network(
    "sample", Input((2, 4, 5), (0.5,), (0.25, 0.2), 0.02), (CONV, MAX, MEAN, FC), ("fc1",)
)
X = np.random.default_rng(0).integers(-128, 128, (20, 2, 4, 5), np.int8)


def test_a_network_comes_back_whole_and_its_bytes_repeat(tmp_path):
    files.save(NETWORK, tmp_path / "a.npz")
    for path in (tmp_path / "a.npz", SAMPLE):
        loaded = files.load(path)
        assert repr(loaded) == repr(NETWORK)
        assert files.to_bytes(loaded) == SAMPLE.read_bytes()


def test_running_it_chains_the_golden_models(monkeypatch):
    conv = ternary.requantize(ternary.conv(X, CONV.weights, CONV.window), CONV.bias, CONV.requant)
    mean = ternary.average_pool(ternary.max_pool(conv, MAX.window), MEAN.window)
    assert mean.min() < 0 < mean.max()
    sums = ternary.relu(mean).reshape(-1, 4).astype(int) @ FC.weights.T
    scores = ternary.requantize(sums[..., None, None], FC.bias, FC.requant)
    tensors = inference.activations(NETWORK, X)
    assert list(tensors) == ["input", "conv1", "pool1", "pool2", "fc1"]
    np.testing.assert_array_equal(tensors["conv1"], conv, strict=True)
    monkeypatch.setattr(inference, "_BATCH_VALUES", 150)
    np.testing.assert_array_equal(inference.run(NETWORK, X), scores, strict=True)
    assert inference.run(NETWORK, X[:0]).shape == (0, 3, 1, 1)


@pytest.mark.parametrize(
    ("x", "words"),
    [(X[0], r"takes \(N, 2, 4, 5\)"), (X / 2, "takes int8"), (X.astype(int), "int8 or float")],
)
def test_the_wrong_input_is_refused(x, words):
    with pytest.raises(InputError, match=words):
        inference.run(NETWORK, x)


def test_numpy_alone_reads_it_and_ternary_weights_are_packed():
    with np.load(SAMPLE) as stored:
        conv, *_, fc = json.loads(stored["network.json"])["layers"]
        packed, plain = (stored[f"array_{layer['weights']['array']}"] for layer in (conv, fc))
    np.testing.assert_array_equal(packed, ternary.pack(CONV.weights), strict=True)
    np.testing.assert_array_equal(plain, FC.weights, strict=True)
    code = (
        "import sys, numpy; before = set(sys.modules)\n"
        "from bittrue.networks import files, inference; files.load(sys.argv[1])\n"
        "new = {name.split('.')[0] for name in set(sys.modules) - before}\n"
        "print(sorted(new - set(sys.stdlib_module_names) - {'numpy'}))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, SAMPLE]) == b"['bittrue']\n"


def having(layer, **changes):
    layers = (replace(old, **changes) if old is layer else old for old in NETWORK.layers)
    return replace(NETWORK, layers=tuple(layers))


@pytest.mark.parametrize(
    ("network", "words"),
    [
        *((having(CONV, name=name), "lower-case") for name in ("a;b", "a\n", "1a", "wire", "A")),
        (having(MAX, name="conv1"), "same name"),
        (having(MAX, op="softmax"), "'softmax' is unknown. A newer bittrue"),
        (having(MAX, inputs=("fc1",)), "not the input or an earlier layer"),
        (having(MAX, inputs=("conv1", "conv1")), "one input, not 2"),
        (having(MAX, shape=(2, 3, 3)), r"give \(2, 3, 2\)"),
        (having(MAX, window=Window((1, 1), padding=(1, 0, 0, 0))), "less than the 1×1"),
        (having(MAX, slope=0.1), "LeakyReLU"),
        (having(MAX, scale=2.0), "not that of its input"),
        (having(MAX, bias=CONV.bias), "'maxpool' has no bias"),
        (having(CONV, weights=CONV.weights / 2), "must be int8"),
        (having(CONV, weights=CONV.weights[:, :1]), r"must be int8 \(2, 2, 3, 3\)"),
        (having(CONV, bias=None), "no biases"),
        (having(CONV, requant=None), "not quantised"),
        (having(CONV, requant=replace(CONV.requant, shift=np.array([0, 48]))), "from 0 to 47"),
        (having(CONV, requant=replace(CONV.requant, bits=16)), "only outputs"),
        (having(CONV, scale=float("nan")), "positive number"),
        (having(FC, window=Window((2, 1))), "no window"),
        (replace(NETWORK, outputs=("fc2",)), "the outputs must be"),
        (replace(NETWORK, outputs=("pool2",)), "'fc1' is not an output"),
        (replace(NETWORK, layers=(MAX,) * 1025), "1 to 1024 layers"),
        (replace(NETWORK, input=Input((2, 9000, 5))), "8192 a side"),
        (replace(NETWORK, input=Input((2, 4, 5), std=(0.0,))), "std must be a positive"),
        (replace(NETWORK, input=Input((2, 4, 5), mean=(0, 0, 0))), "mean has 3 values"),
    ],
)
def test_an_invalid_network_is_not_saved(network, words):
    with pytest.raises(InputError, match=words):
        files.to_bytes(network)


def test_what_a_newer_bittrue_wrote_is_refused(tmp_path):
    header, arrays = CONTAINER.load(SAMPLE, lambda *parts: parts)
    path = tmp_path / "a.npz"
    path.write_bytes(replace(CONTAINER, version=2).to_bytes(header, arrays))
    with pytest.raises(InputError, match="format version is 2"):
        files.load(path)
    header["layers"][0]["window"]["twist"] = 2
    path.write_bytes(CONTAINER.to_bytes(header, arrays))
    with pytest.raises(InputError, match=r"unknown field 'twist'\. Install a newer"):
        files.load(path)
    with pytest.raises(InputError, match="not a bittrue network file"):
        files.load(SAMPLE.with_name("case-v1.npz"))


def places(node, path=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*path, key)
            yield from places(node[key], (*path, key))


def test_an_edited_header_is_refused_or_still_runs(tmp_path):
    header, arrays = CONTAINER.load(SAMPLE, lambda *parts: parts)
    path, outcomes = tmp_path / "a.npz", []
    for *parents, last in places(header):
        for value in (None, True, -1, 2.0, 10**30, "x", [], [{}], {"array": 0}):
            node = edited = copy.deepcopy(header)
            for key in parents:
                node = node[key]
            node[last] = value
            path.write_bytes(CONTAINER.to_bytes(edited, arrays))
            try:
                network = files.load(path)
            except InputError as error:
                assert "a.npz" in str(error)
                outcomes.append("refused")
            else:
                assert inference.run(network, X).shape == (len(X), 3, 1, 1)
                outcomes.append("ran")
    assert outcomes.count("refused") > 20 * outcomes.count("ran") > 0
