"""An imported network computes what ONNX Runtime computes from the same file."""

import itertools
import random
from pathlib import Path

import numpy as np
import pytest
from onnx_support import (
    FLATTEN,
    RELU,
    TO_FIRST,
    TO_LAST,
    aside,
    average_pool,
    batch_norm,
    check_equal,
    conv,
    fc,
    max_pool,
    normal,
    op,
    save,
)  # fmt: skip

from bittrue.errors import InputError
from bittrue.networks.importer import read_onnx

MODELS = Path(__file__).parent / "models"


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


def log_softmax(x):
    return np.log(softmax(x))


def summary(network):
    return " ".join(layer.name + "+relu" * (layer.slope == 0) for layer in network.layers)


def ternary(*shape):
    levels = np.abs(normal(shape[0])).reshape(-1, *[1] * (len(shape) - 1))
    return np.clip(np.round(normal(*shape)), -1, 1) * levels


def is_ternary(layer):
    return all(len(set(np.abs(row[row != 0]))) == 1 for row in layer.weights)


@pytest.mark.parametrize("exporter", ["script", "dynamo"])
@pytest.mark.parametrize(
    ("name", "shape", "then", "layers"),
    [
        ("classic", (3, 12, 14), log_softmax, "conv1+relu pool1 conv2+relu pool2 fc1+relu fc2"),
        ("pooled", (3, 12, 14), None, "conv1+relu conv2 pool1+relu pool2 fc1"),
        ("normalised", (3, 6, 7), None, "conv1+relu pool1 fc1"),
        ("mlp", (7, 1, 1), softmax, "fc1+relu fc2"),
    ],
)
def test_pytorch_exports(name, shape, then, layers, exporter):
    network = check_equal(MODELS / f"torch_{name}_{exporter}.onnx", then=then)
    assert (network.input.shape, summary(network)) == (shape, layers)


@pytest.mark.parametrize(
    ("name", "shape", "then", "layers"),
    [
        ("classic", (3, 12, 14), softmax, "conv1+relu pool1 conv2+relu fc1+relu fc2"),
        ("pooled", (3, 12, 14), None, "conv1+relu pool1 conv2 pool2 pool3 fc1"),
        ("grey", (1, 8, 9), None, "conv1+relu pool1 fc1"),
        ("mlp", (3, 4, 5), None, "fc1+relu fc2"),
    ],
)
def test_keras_exports(name, shape, then, layers):
    network = check_equal(MODELS / f"keras_{name}.onnx", channels_last=True, then=then)
    assert (network.input.shape, summary(network)) == (shape, layers)


def test_the_names_and_the_note_on_softmax(tmp_path, caplog):
    network = read_onnx(save(tmp_path, conv(3, 2), RELU, FLATTEN, fc(4, 60), op("Softmax")))
    assert (network.name, network.outputs) == ("model", ("fc1",))
    assert [(layer.node, layer.inputs) for layer in network.layers] == [
        ("n0", ("input",)), ("n3", ("conv1",)),
    ]  # fmt: skip
    assert "The final node 'n4' (Softmax) is left out" in caplog.text


PAD = op("Pad", [0, 0, 1, 0, 0, 0, 0, 1])
CHAINS = {
    "relu on the input": ("pool1+relu conv1", RELU, conv(3, 2)),
    "relu on a pool of the input": ("pool1+relu", max_pool(), RELU),
    "relu twice": ("conv1+relu pool1", conv(3, 2), RELU, average_pool(), RELU),
    "relu after flatten": ("conv1+relu fc1", conv(3, 2), TO_LAST, FLATTEN, RELU, fc(2, 60)),
    "pool, norm, relu": (
        "conv1+relu pool1", conv(2, 2), max_pool(pads=[1, 0, 1, 1]), batch_norm(1, 2), RELU,
    ),
    "negative norm after a pool": (
        "conv1 pool1 conv2", conv(2, 2), max_pool(), batch_norm(-1, 2), conv(3, 2),
    ),
    "norm through pools": (
        "conv1+relu pool1 pool2 fc1", conv(2, 2), RELU, batch_norm(0, 2), max_pool(),
        average_pool(), FLATTEN, fc(3, 12),
    ),
    "norm of each flat value": (
        "conv1 fc1", conv(2, 2), TO_LAST, FLATTEN, batch_norm(*normal(40)), fc(3, 40),
    ),
    "input scaled, then padded": ("conv1", op("Div", 255.0), PAD, conv(3, 2, pads=[1, 1, 1, 1])),
    "constants on the left": (
        "conv1", conv(3, 2), op("Sub", normal(3, 1, 1), ...), op("Mul", 2.0, ...),
    ),
    "zeros in a max pool": ("conv1+relu pool1", conv(3, 2), RELU, PAD, max_pool()),
    "zeros in an average pool": ("pool1", PAD, PAD, average_pool(3)),
    "pad with axes": ("conv1", op("Pad", [1, 2], 0.0, [-1]), conv(3, 2)),
    "gemm options": ("fc1", FLATTEN, op("Gemm", normal(84, 3), normal(1, 3), alpha=0.5, beta=-2.0)),
    "mean over channels-last": (
        "conv1 pool1 fc1", conv(3, 2), TO_LAST, op("ReduceMean", [1, 2]), op("Squeeze", [1, 2]),
        fc(2, 3),
    ),
    "a 1×1 convolution as the head": (
        "pool1 conv1", op("ReduceMax", [-1, -2], keepdims=0), op("Unsqueeze", [2, 3]),
        conv(3, 2, 1), op("Dropout"), op("Identity"), op("Reshape", [0, -1]),
    ),
    "a dead branch": ("conv1", aside("Sigmoid", "x"), conv(3, 2)),
}  # fmt: skip


@pytest.mark.parametrize("name", CHAINS)
def test_chains(name, tmp_path):
    layers, *chain = CHAINS[name]
    assert summary(check_equal(save(tmp_path, *chain))) == layers


def test_attributes_that_later_became_inputs(tmp_path):
    chain = (
        op("Pad", pads=[0, 0, 1, 2, 0, 0, 0, 0]), conv(3, 2), op("ReduceMean", axes=[2, 3]),
        op("Squeeze", axes=[3]), op("Softmax"),
    )  # fmt: skip
    assert summary(check_equal(save(tmp_path, *chain, opset=9), then=softmax)) == "conv1 pool1"


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 5e-3), (np.float64, 1e-5)])
def test_other_floats_and_a_fixed_batch(dtype, tolerance, tmp_path):
    chain = (op("Reshape", [4, 84]), fc(5, 84), RELU, fc(3, 5))
    path = save(tmp_path, *chain, dtype=dtype, shape=(4, 1, 12, 7))
    network = check_equal(path, tolerance=tolerance)
    assert {layer.weights.dtype for layer in network.layers} == {np.dtype(np.float32)}


def test_the_first_layer_decides_the_input_layout(tmp_path):
    flat = save(tmp_path, op("Reshape", [-1, 2, 6, 7]), conv(3, 2), shape=(1, 84))
    assert check_equal(flat).input.shape == (2, 6, 7)
    chain = (op("Sub", normal(3)), TO_FIRST, conv(2, 3, 2))
    cube = save(tmp_path, *chain, shape=(1, 3, 3, 3))
    assert check_equal(cube, channels_last=True).input.shape == (3, 3, 3)
    chain = (op("Pad", [0, 1, 2, 0, 0, 0, 0, 0]), TO_FIRST, conv(2, 5))
    padded = save(tmp_path, *chain, shape=(1, 3, 4, 5))
    assert check_equal(padded, channels_last=True).layers[0].window.padding == (1, 2, 0, 0)


def test_an_output_with_its_channels_last_gets_a_note(tmp_path, caplog):
    assert read_onnx(save(tmp_path, conv(3, 2), TO_LAST)).layers[0].shape == (3, 4, 5)
    assert "The output 't1' has its channels last" in caplog.text


def test_a_layer_that_two_branches_read_is_not_changed(tmp_path):
    chain = (conv(3, 2), aside("Relu", "t0"), op("Mul", 2.0), conv(2, 3))
    network = check_equal(save(tmp_path, *chain, outputs=["t0", "t1", "t3"]))
    assert summary(network) == "conv1 pool1+relu conv2"


def test_ternary_weights_stay_ternary_on_both_sides_of_batch_norm(tmp_path):
    chain = (
        op("Mul", 0.3), op("Conv", ternary(3, 2, 3, 3)), batch_norm(0.7, -1.3, 2), RELU,
        batch_norm(-0.3, 1.7, 3), op("Conv", ternary(2, 3, 2, 2)), max_pool(),
        batch_norm(0.9, -1.1), FLATTEN, op("Gemm", ternary(3, 12), transB=1),
    )  # fmt: skip
    layers = check_equal(save(tmp_path, *chain)).layers
    assert [is_ternary(layer) for layer in layers if layer.op != "maxpool"] == [True] * 3


def test_weights_that_cannot_stay_ternary_get_a_note(tmp_path, caplog):
    path = save(tmp_path, batch_norm(1, 2), op("Conv", ternary(3, 2, 3, 3)))
    assert not is_ternary(check_equal(path).layers[0])
    assert "node 'n1' (Conv) are no longer ternary" in caplog.text


def test_weights_that_the_graph_itself_makes_ternary(tmp_path):
    weights = normal(3, 2, 3, 3)
    chain = (
        aside("Abs", weights), aside("ReduceMean", "t0", [1, 2, 3]), aside("Greater", "t0", "t1"),
        aside("Sign", weights), aside("Where", "t2", "t3", 0.0), aside("Mul", "t4", "t1"),
        op("Conv", "t5"),
    )  # fmt: skip
    assert is_ternary(check_equal(save(tmp_path, *chain)).layers[0])


def windows():
    for kernel, stride, ceil in itertools.product((1, 2, 3, 4), (1, 2, 3), (0, 1)):
        modes = [{"auto_pad": mode} for mode in ("VALID", "SAME_UPPER", "SAME_LOWER")]
        pads = [{"pads": [a, b, b, a]} for a, b in ((0, 0), (0, 1), (2, 1)) if max(a, b) < kernel]
        for padding in modes + pads:
            options = {"strides": [stride, stride], **padding}
            # ONNX Runtime stops where SAME gives a max pool negative padding.
            if kernel >= stride or "SAME" not in padding.get("auto_pad", ""):
                yield max_pool(kernel, ceil_mode=ceil, **options)
            for count in (0, 1):
                yield average_pool(kernel, ceil_mode=ceil, count_include_pad=count, **options)
            if not ceil:
                yield conv(3, 2, kernel, **options)


def is_read(path):
    try:
        read_onnx(path)
    except InputError:
        return False
    return True


def test_every_window_is_exact_or_refused(tmp_path):
    paths = (save(tmp_path, node) for node in windows())
    assert len([check_equal(path) for path in paths if is_read(path)]) == 317


def random_chain(seed):
    """Every step keeps two channels, and a map of at least 1×1 out of 9×9."""
    choose = random.Random(seed)
    steps = [
        [conv(2, 2, 2)], [conv(2, 2, pads=[1, 1, 1, 1])], [PAD, conv(2, 2, 2)], [RELU], [RELU],
        [max_pool()], [max_pool(pads=[1, 1, 0, 0])], [PAD, max_pool()], [average_pool()],
        [average_pool(pads=[0, 1, 1, 0], count_include_pad=1)], [PAD, average_pool()],
        [batch_norm(0.5, 2)], [batch_norm(-0.5, 2)], [op("Mul", -1.5)], [op("Mul", 0.5)],
        [op("Add", 1.0)], [TO_LAST, op("Mul", [0.5, -2.0]), TO_FIRST], [TO_LAST, RELU, TO_FIRST],
    ]  # fmt: skip
    chain = [node for step in choose.choices(steps, k=choose.randint(2, 6)) for node in step]
    chain = [conv(2, 2, 1)] * (seed % 5 > 0) + chain + [conv(2, 2, 1)]
    # A second output makes the first layer shared, which forbids folding into it.
    return chain, ["t0"] * (seed % 5 == 1) + [f"t{len(chain) - 1}"]


def test_random_chains_are_exact_or_refused(tmp_path):
    chains = map(random_chain, range(500))
    paths = (save(tmp_path, *chain, shape=(2, 2, 9, 9), outputs=names) for chain, names in chains)
    assert len([check_equal(path) for path in paths if is_read(path)]) > 300


@pytest.mark.parametrize(
    "ending",
    [
        [op("MaxPool", kernel_shape=[3], strides=[2], pads=[1, 1]), FLATTEN],
        [op("AveragePool", kernel_shape=[2])],
        [op("Pad", [0, 0, 2, 0, 0, 1]), op("Conv", normal(2, 4, 3))],
        [op("GlobalMaxPool")],
        [op("Transpose", perm=[0, 2, 1]), op("ReduceMean", [1], keepdims=0)],
    ],
    ids=["max", "average", "pad", "global", "mean"],
)
def test_sequences(ending, tmp_path):
    first = op("Conv", normal(4, 3, 5), normal(4), strides=[2], pads=[2, 1])
    network = check_equal(save(tmp_path, first, RELU, *ending, shape=("batch", 3, 17)))
    assert network.input.shape == (3, 1, 17)
