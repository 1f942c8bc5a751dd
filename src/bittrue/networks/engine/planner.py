"""Places tensors in the engine's one shared buffer, by their lifetimes."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bittrue.errors import InputError
from bittrue.hls.conv import Capacity
from bittrue.networks.engine.commands import Program, runs_on_device
from bittrue.networks.engine.views import View
from bittrue.networks.network import Layer, Network, Shape

#: `copy` takes every layer's input and output through the host. `paper` leaves a convolution's
#: output in place if that was not split and one convolution alone reads it. `ours` leaves all in
#: place, and lays the parts of a concatenation inside it.
POLICIES = ("copy", "paper", "ours")
MAX_BUFFER_BYTES = 1 << 29
_ALIGNMENT = 64
# The paper's circuit holds rows of this many pixels, and their padding.
_PAPER_WIDTH = 160


@dataclass(frozen=True)
class Step:
    """One layer that the host does not compute."""

    #: Where it finds each of its inputs, and where its output goes.
    sources: tuple[View, ...]
    target: View


@dataclass(frozen=True)
class Plan:
    size_bytes: int
    steps: Mapping[str, Step]
    #: The tensors that stay in the buffer from their making to their last use.
    homes: Mapping[str, View]
    #: Those of them that go from one layer on the device to the next without the host.
    reused: tuple[str, ...]
    #: What the host copies in and out, without the weights and commands.
    written_bytes: int
    read_bytes: int


@dataclass(eq=False)
class _Block:
    shape: Shape
    #: The layers, by index, at which it is first written and last read.
    first: int
    last: int
    offset: int = 0

    @property
    def size_bytes(self) -> int:
        return -(-math.prod(self.shape) // _ALIGNMENT) * _ALIGNMENT


def plan(network: Network, layers: Sequence[Layer], policy: str) -> Plan:
    """Plan for `layers`, a range of the network's. The host gives what comes from before them."""
    placed = [x for x in layers if runs_on_device(x) or (x.op == "concat" and policy == "ours")]
    made, results = {x.name for x in placed}, network.results_of(layers)
    born = {layer.name: index for index, layer in enumerate(layers)}
    readers: dict[str, list[Layer]] = {}
    for layer in layers:
        for name in layer.inputs:
            readers.setdefault(name, []).append(layer)

    def life(name: str) -> tuple[int, int]:
        uses = [born[reader.name] for reader in readers.get(name, ())]
        return born.get(name, -1), len(layers) if name in results else max(uses)

    touched = list(dict.fromkeys(name for x in placed for name in (*x.inputs, x.name)))
    stays = {
        "copy": lambda name: False,
        "paper": lambda name: name in made and _qualifies(network, name, readers, results),
        "ours": lambda name: True,
    }[policy]
    resident = [name for name in touched if stays(name)]
    inside = _nesting(network, [layer for layer in placed if layer.op == "concat"])
    blocks: dict[object, _Block] = {}
    for name in resident:
        root, (first, last) = _root(name, inside)[0], life(name)
        block = blocks.setdefault(root, _Block(network.shape_of(root), first, last))
        block.first, block.last = min(block.first, first), max(block.last, last)
    # Any other tensor has a place of its own for each layer, while that runs.
    passing = [(x, name) for x in placed for name in (*x.inputs, x.name) if name not in resident]
    for layer, name in passing:
        blocks[layer.name, name] = _Block(
            network.shape_of(name), born[layer.name], born[layer.name]
        )
    size_bytes = _allocate(list(blocks.values()))

    def view(name: str, user: str = "") -> View:
        root, first = _root(name, inside)
        block = blocks[root if name in resident else (user, name)]
        channels = range(first, first + network.shape_of(name)[0])
        return View.dense(block.offset, block.shape).part(channels)

    def total(names: Callable[[str], bool], ends: bool) -> int:
        copied = [name for layer, name in passing if (name == layer.name) == ends]
        return sum(math.prod(network.shape_of(n)) for n in (*copied, *filter(names, resident)))

    def is_fetched(name: str) -> bool:
        on_host = any(reader.name not in made for reader in readers.get(name, ()))
        return name in made and (on_host or name in results)

    return Plan(
        size_bytes=size_bytes,
        steps={
            x.name: Step(tuple(view(n, x.name) for n in x.inputs), view(x.name, x.name))
            for x in placed
        },
        homes={name: view(name) for name in resident},
        reused=tuple(
            x.name
            for x in placed
            if x.op != "concat" and x.name in resident and not is_fetched(x.name)
        ),
        written_bytes=total(lambda name: name not in made, ends=False),
        read_bytes=total(is_fetched, ends=True),
    )


def _qualifies(
    network: Network, name: str, readers: Mapping[str, Sequence[Layer]], results: Sequence[str]
) -> bool:
    layer, users = network.layer(name), readers.get(name, ())
    if name in results or len(users) != 1 or layer.op != "conv" or users[0].op != "conv":
        return False
    shape, program = network.shape_of(layer.inputs[0]), Program(Capacity())
    program.add(layer, View.dense(0, shape), View.dense(0, layer.shape))
    return runs_on_device(users[0]) and max(shape[1:]) <= _PAPER_WIDTH and not program.is_split


def _nesting(network: Network, concats: Sequence[Layer]) -> dict[str, tuple[str, int]]:
    """Return the concatenation that a tensor lies in, and its first channel there.

    A tensor lies in the first that reads it. The device copies it into any other.
    """
    inside: dict[str, tuple[str, int]] = {}
    for layer in concats:
        channels = Counter[str]()
        for name in layer.inputs:
            inside.setdefault(name, (layer.name, channels.total()))
            channels[name] += network.shape_of(name)[0]
    return inside


def _root(name: str, inside: Mapping[str, tuple[str, int]]) -> tuple[str, int]:
    first = 0
    while name in inside:
        name, start = inside[name]
        first += start
    return name, first


def _allocate(blocks: list[_Block]) -> int:
    """Give the largest their places first, each the lowest that is free for all of its life."""
    done: list[_Block] = []
    for block in sorted(blocks, key=lambda block: -block.size_bytes):
        rivals = (
            other for other in done if other.first <= block.last and block.first <= other.last
        )
        for other in sorted(rivals, key=lambda other: other.offset):
            if block.offset + block.size_bytes <= other.offset:
                break
            block.offset = max(block.offset, other.offset + other.size_bytes)
        done.append(block)
    size_bytes = max((block.offset + block.size_bytes for block in blocks), default=0)
    if size_bytes > MAX_BUFFER_BYTES:
        raise InputError(
            f"the tensors need {size_bytes:,} bytes at once; the limit is {MAX_BUFFER_BYTES:,}. "
            "Try a smaller --size."
        )
    return size_bytes
