"""What makes a network valid. Generators rely on all of it, and check only their own limits."""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from bittrue.errors import InputError
from bittrue.golden import _elementwise, _layers
from bittrue.golden._shapes import Window
from bittrue.networks import curves, low_bit_checks
from bittrue.networks.network import INPUT, Input, Layer, Network, Shape

MAX_LAYERS = 1024
MAX_WEIGHTS = 1 << 28
#: Of one tensor, for one image.
MAX_VALUES = 1 << 26
#: Of a map, and of a window's kernel, stride and padding.
MAX_SIDE = 8192
MAX_TEXT = 4096

# Lower case only, so that names stay distinct in macros and in file names.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,62}")
# Left as text, since compiling it would slow the start of every command.
_KEYWORD = """(?x)
    accept_on|alias|align(as|of)|always(_comb|_ff|_latch)?|and|asm|assert|assign|assume|auto(matic)?
    |before|begin|bind|bins(of)?|bit|bool|break|buf|(buf|not|r?tran)if[01]|byte|case[xz]?|cell
    |chandle|char|checker|class|clocking|config|const(expr|raint)?|context|continue
    |cover(group|point)?|cross|deassign|default|defparam|design|disable|dist|do|double|edge|else
    |end(case|checker|class|clocking|config|function|generate|group|interface|module|package)?
    |end(primitive|program|property|sequence|specify|table|task)|enum|eventually|event|expect|export
    |extends|extern|false|final|first_match|float|for(ce|each|ever|k|kjoin)?|function|generate
    |genvar|global|goto|(highz|pull|strong|supply|tri|weak)[01]|iff?|ifnone|(ignore|illegal)_bins
    |implements|implies|import|incdir|include|initial|inline|inout|input|inside|instance|int(eger)?
    |inter(connect|face|sect)|join(_any|_none)?|large|let|liblist|library|local(param)?|logic
    |long(int)?|macromodule|matches|medium|modport|module|nand|(neg|pos)edge|nettype|new|nexttime
    |not|(no)?showcancelled|null(ptr)?|x?n?or|output|package|packed|parameter|primitive|priority
    |program|property|protected|pull(down|up)|pulsestyle_on(detect|event)|pure|r?[cnp]mos
    |rand(c|case|sequence)?|real(time)?|ref|reg(ister)?|reject_on|release|repeat|restrict|return
    |r?tran|s_(always|eventually|nexttime|until|until_with)|scalared|sequence|short(int|real)?
    |(un)?signed|sizeof|small|soft|solve|specify|specparam|static(_assert)?|string|strong|struct
    |super|switch|sync_(accept|reject)_on|table|tagged|task|this|throughout|time(precision|unit)?
    |tri(and|or|reg)?|true|type(def|of)?|union|unique0?|until(_with)?|untyped|use|uwire|var|vectored
    |virtual|void|volatile|wait(_order)?|wand|weak|while|wildcard|wire|with(in)?|wor
"""


def check(network: Network, quantised: bool = True) -> None:
    """Raise InputError unless this is a valid quantised network, or else a valid float one."""
    _check_text(network.name, "the network's name")
    check_input(network.input)
    if quantised and network.prior is not None:
        raise InputError("it is not quantised: only a float network has a prior")
    if not 1 <= len(network.layers) <= MAX_LAYERS:
        raise InputError(f"a network has 1 to {MAX_LAYERS} layers, not {len(network.layers)}")
    earlier: dict[str, Input | Layer] = {INPUT: network.input}
    for layer in network.layers:
        try:
            _check_layer(layer, earlier, quantised, network.is_trained)
        except InputError as error:
            raise InputError(f"layer {layer.name!r}: {error}") from None
        earlier[layer.name] = layer
    check_weight_count(sum(np.size(x.weights) for x in network.layers if x.weights is not None))
    names, outputs = [layer.name for layer in network.layers], network.outputs
    if not outputs or len(set(outputs)) < len(outputs) or not set(outputs) <= set(names):
        raise InputError(f"the outputs must be one or more different layers, not {outputs!r}")
    used = {*outputs, *(name for layer in network.layers for name in layer.inputs)}
    if unused := [name for name in names if name not in used]:
        raise InputError(f"layer {unused[0]!r} is not an output, and no layer reads it")
    if network.is_trained:
        if not quantised:
            raise InputError("it is already quantised")
        low_bit_checks.check_integers(network)


def check_weight_count(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise InputError(f"a network has at most {MAX_WEIGHTS:,} weights, not {count:,}")


def check_input(source: Input) -> None:
    _check_shape(source.shape, "the input's shape")
    _check_scale(source.scale, "the input's scale")
    if source.channels not in ("first", "last"):
        raise InputError(f"the input's channels are first or last, not {source.channels!r}")
    channels = source.shape[0]
    for name, values in (("mean", source.mean), ("std", source.std)):
        if len(values) not in (1, channels):
            raise InputError(
                f"the {name} has {len(values)} values; give one, or one for each of the input's "
                f"{channels} channels"
            )
    for mean in source.mean:
        if not _is_finite(mean):
            raise InputError(f"the mean must be a finite number, not {mean!r}")
    for std in source.std:
        _check_scale(std, "the std")


def _check_layer(
    layer: Layer, earlier: Mapping[str, Input | Layer], quantised: bool, is_trained: bool
) -> None:
    name, ops = layer.name, _TRAINED_OPS if is_trained else _OPS
    if not isinstance(name, str) or not _NAME.fullmatch(name) or re.fullmatch(_KEYWORD, name):
        raise InputError(
            "a name is a lower-case letter, then up to 62 more letters, digits or underscores, "
            "and is not a keyword of C or SystemVerilog"
        )
    if name in earlier:
        raise InputError("an earlier layer has the same name")
    if layer.op not in ops:
        raise InputError(
            f"the operation {layer.op!r} is unknown. A newer bittrue may have it; this one has "
            + ", ".join(ops)
        )
    _check_text(layer.node, "its node's name")
    _check_shape(layer.shape, "its shape")
    _check_scale(layer.scale, "its scale")
    if not _is_finite(layer.slope) or layer.slope < 0:
        raise InputError(f"its slope must be a number from 0, not {layer.slope!r}")
    for source in layer.inputs:
        if source not in earlier:
            raise InputError(f"it reads {source!r}, which is not the input or an earlier layer")
        requant = getattr(earlier[source], "requant", None)
        if requant is not None and requant.bits != 8:
            raise InputError(
                f"it reads {source!r}, whose {requant.bits} bits only outputs may have"
            )
    check_op, fields = ops[layer.op]
    # A trained layer has no requantisation, and `low_bit_checks` does what it has instead.
    sources = [earlier[source] for source in layer.inputs]
    shape = check_op(layer, sources, quantised and not is_trained)
    _check_unused(layer, fields.split())
    if tuple(layer.shape) != shape:
        raise InputError(f"its shape is {layer.shape}, but its input and window give {shape}")


_Sources = Sequence[Input | Layer]


def _conv(layer: Layer, sources: _Sources, quantised: bool) -> Shape:
    channels, height, width = _only(sources).shape
    _check_window(layer.window, height, width)
    _layers.check_groups(layer.groups, channels, layer.shape[0])
    shape = (layer.shape[0], channels // layer.groups, *layer.window.kernel)
    _check_weights(layer, shape, quantised)
    return (layer.shape[0], *layer.window.output_size(height, width))


def _fc(layer: Layer, sources: _Sources, quantised: bool) -> Shape:
    _check_weights(layer, (layer.shape[0], math.prod(_only(sources).shape)), quantised)
    return (layer.shape[0], 1, 1)


def _pool(layer: Layer, sources: _Sources, quantised: bool) -> Shape:
    source = _only(sources)
    channels, height, width = source.shape
    _check_window(layer.window, height, width, covers_input=layer.op == "maxpool")
    if quantised and layer.slope not in (0, 1):
        raise InputError("only ReLU can follow a pool, not LeakyReLU")
    _check_keeps_scale(layer, sources, quantised)
    return (channels, *layer.window.output_size(height, width))


def _concat(layer: Layer, sources: _Sources, quantised: bool) -> Shape:
    shapes = [tuple(source.shape) for source in sources]
    if len({shape[1:] for shape in shapes}) != 1:
        raise InputError(f"it takes one or more inputs of one height and width, not {shapes[:8]}")
    _check_copy(layer, sources, quantised)
    return (sum(shape[0] for shape in shapes), *sources[0].shape[1:])


def _resize(layer: Layer, sources: _Sources, quantised: bool) -> Shape:
    channels, height, width = _only(sources).shape
    if layer.shape[1] % height or layer.shape[2] % width:
        raise InputError(f"its shape is {layer.shape}, not whole multiples of {height}×{width}")
    _check_copy(layer, sources, quantised)
    return (channels, *layer.shape[1:])


def _check_copy(layer: Layer, sources: _Sources, quantised: bool) -> None:
    if layer.slope != 1:
        raise InputError(f"it only copies, so its slope must be 1, not {layer.slope}")
    _check_keeps_scale(layer, sources, quantised)


def _check_keeps_scale(layer: Layer, sources: _Sources, quantised: bool) -> None:
    for source in sources:
        if quantised and layer.scale != source.scale:
            raise InputError(f"its scale is {layer.scale}, not that of its input, {source.scale}")


def _mean(layer: Layer, sources: _Sources, quantised: bool) -> Shape:
    _check_requant(layer, quantised)
    return (_only(sources).shape[0], 1, 1)


def _join(layer: Layer, sources: _Sources, quantised: bool) -> Shape:
    if len(sources) != 2:
        raise InputError(f"it takes two inputs, not {len(sources)}")
    _elementwise.check_broadcast(sources[0].shape, sources[1].shape)
    _check_requant(layer, quantised)
    if quantised and layer.op == "add":
        _elementwise.check_factors(layer.factors)
    return sources[0].shape


def _activation(layer: Layer, sources: _Sources, quantised: bool) -> Shape:
    gain, offset, low, high = numbers = dataclasses.astuple(layer.curve)
    if not (all(isinstance(n, Real) for n in numbers) and _is_finite(gain) and _is_finite(offset)):
        raise InputError(f"its curve must have a finite gain and offset, not {layer.curve}")
    if not low < high:
        raise InputError(f"its curve's low, {low}, must be less than its high, {high}")
    _check_quantised(layer.table, quantised)
    if quantised:
        _check_array(layer.table, "table's entries", (_elementwise.TABLE_ENTRIES,), np.int8)
    return _only(sources).shape


# Each checks what is special to its operation, and returns the shape of the output. Beside it are
# the optional fields that the operation heeds.
_OPS: dict[str, tuple[Callable[[Layer, _Sources, bool], Shape], str]] = {
    "conv": (_conv, "window weights bias requant ceiling groups"),
    "fc": (_fc, "weights bias requant ceiling"),
    "maxpool": (_pool, "window"),
    "avgpool": (_pool, "window"),
    "concat": (_concat, ""),
    "resize": (_resize, ""),
    "mean": (_mean, "requant"),
    "add": (_join, "requant factors"),
    "mul": (_join, "requant"),
    **dict.fromkeys(curves.OPS, (_activation, "curve table")),
}
_ENDINGS = "factors thresholds scores"
_TRAINED_OPS: dict[str, tuple[Callable[[Layer, _Sources, bool], Shape], str]] = {
    "conv": (_conv, f"window weights groups offsets {_ENDINGS}"),
    "fc": (_fc, f"weights offsets {_ENDINGS}"),
    "maxpool": (_pool, "window"),
    "sum": (_pool, f"window offsets {_ENDINGS}"),
    "add": (_join, _ENDINGS),
}
_OPTIONAL = {
    name for _, fields in (*_OPS.values(), *_TRAINED_OPS.values()) for name in fields.split()
}


def _check_unused(layer: Layer, heeded: Sequence[str]) -> None:
    for field in dataclasses.fields(layer):
        if field.name in _OPTIONAL and field.name not in heeded:
            value = getattr(layer, field.name)
            if isinstance(value, np.ndarray) or value != field.default:
                raise InputError(f"the operation {layer.op!r} has no {field.name}")


def _only(sources: _Sources) -> Input | Layer:
    if len(sources) != 1:
        raise InputError(f"it takes one input, not {len(sources)}")
    return sources[0]


def _check_weights(layer: Layer, shape: tuple[int, ...], quantised: bool) -> None:
    if layer.thresholds or layer.scores:
        _check_array(layer.weights, "weights", shape, np.signedinteger)
        return
    _check_array(layer.weights, "weights", shape, np.int8 if quantised else np.floating)
    if quantised or layer.bias is not None:
        _check_array(layer.bias, "biases", shape[:1], np.int32 if quantised else np.floating)
    _check_requant(layer, quantised)
    if not isinstance(layer.ceiling, Real) or not layer.ceiling > 0:
        raise InputError(f"its ceiling must be a positive number, not {layer.ceiling!r}")
    if layer.requant and layer.scale > layer.ceiling / (2 ** (layer.requant.bits - 1) - 1):
        raise InputError(f"its scale is too large to saturate at its ceiling, {layer.ceiling}")


def _check_requant(layer: Layer, quantised: bool) -> None:
    _check_quantised(layer.requant, quantised)
    if layer.requant is not None:
        bias = np.zeros(layer.shape[0], np.int32) if layer.bias is None else layer.bias
        _layers.check_requant(bias, layer.requant, layer.shape[0])


def _check_quantised(part: object, quantised: bool) -> None:
    if (part is not None) != quantised:
        raise InputError("it is not quantised" if quantised else "it is already quantised")


def _check_array(array: Any, name: str, shape: tuple[int, ...], dtype: type[np.generic]) -> None:
    if not isinstance(array, np.ndarray):
        raise InputError(f"it has no {name}")
    if not np.issubdtype(array.dtype, dtype) or array.shape != shape:
        raise InputError(
            f"its {name} are {array.dtype} {array.shape}, and must be {dtype.__name__} {shape}"
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"its {name} include NaN or infinity")


def _check_window(window: Window, height: int, width: int, covers_input: bool = False) -> None:
    _layers.check_window(window, height, width, covers_input)
    if max(*window.kernel, *window.stride, *window.padding) > MAX_SIDE:
        raise InputError(f"its kernel, stride and padding are at most {MAX_SIDE}")


def _check_shape(shape: Shape, name: str) -> None:
    if len(shape) != 3 or not all(isinstance(n, Integral) and n > 0 for n in shape):
        raise InputError(f"{name} must be three positive integers, not {shape!r}")
    if math.prod(map(int, shape)) > MAX_VALUES or max(shape[1:]) > MAX_SIDE:
        raise InputError(
            f"{name} is {shape}; the limits are {MAX_VALUES:,} values and {MAX_SIDE} a side"
        )


def _check_scale(value: float, name: str) -> None:
    if not _is_finite(value) or value <= 0:
        raise InputError(f"{name} must be a positive number, not {value!r}")


def _check_text(text: str, name: str) -> None:
    if not isinstance(text, str) or len(text) > MAX_TEXT:
        raise InputError(f"{name} must be text of at most {MAX_TEXT} characters")


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
