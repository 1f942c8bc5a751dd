"""Random flow graphs, and the checks that hold the analysis and the repair to the model."""

import math
import random
from dataclasses import dataclass

from bittrue import flow
from bittrue.flow import Node

TIMINGS = 3
_MAX_TRAFFIC = 200


def graph_of(text):
    """Return the graph of `name op operands…` clauses with semicolons between."""
    nodes = []
    for words in map(str.split, text.split(";")):
        options = dict(word.split("=") for word in words if "=" in word)
        nodes.append(Node(*(word for word in words if "=" not in word), **options))
    return flow.Graph(nodes)


class _Grower:
    """Grows a graph at its open ends, each a result that nothing reads yet, and its traffic."""

    def __init__(self, rng):
        self.rng, self.nodes, self.ends = rng, [], []

    def add(self, op, *operands, **options):
        self.nodes.append(Node(f"n{len(self.nodes)}", op, *operands, **options))
        return self.nodes[-1].name

    def take(self, traffic=None):
        fitting = [i for i, end in enumerate(self.ends) if traffic in (None, end[1])]
        return self.ends.pop(self.rng.choice(fitting)) if fitting else None

    def tokens(self, most):
        return str([self.rng.randrange(9) for _ in range(self.rng.randint(1, most))])

    def divisor(self, number):
        return self.rng.choice([n for n in range(1, number + 1) if number % n == 0])

    def input(self, count):
        values = [self.rng.randrange(-99, 99) for _ in range(count)]
        self.ends.append((self.add("input", *values), count))

    def unary(self, end, traffic):
        op, *constant = self.rng.choice([("neg",), ("not",), ("mul", 3), ("xor", 5)])
        return [(self.add(op, end, *constant), traffic)]

    def copy(self, end, traffic):
        return [(self.add("copy", end), traffic)] * self.rng.choice((2, 2, 3, 4, 6))

    def generate(self, end, traffic):
        count = self.rng.choice(
            [n for n in (1, 2, 3, 4, 6, 8, 12, 24) if n * traffic <= _MAX_TRAFFIC]
        )
        name = self.add("generate", end, count=count, step=self.rng.randrange(-2, 4))
        return [(name, traffic * count)] + [(f"{name}.2", traffic)] * (self.rng.random() < 0.15)

    def generates(self, end, traffic):
        copy = self.add("copy", end)
        return [new for _ in range(self.rng.randint(2, 3)) for new in self.generate(copy, traffic)]

    def consume(self, end, traffic):
        count = self.divisor(traffic)
        return [
            (self.add(self.rng.choice(("consume", "output")), end, count=count), traffic // count)
        ]

    def join(self, end, traffic):
        if not (other := self.take(traffic)):
            return self.copy(end, traffic)
        delay = self.tokens(3) if self.rng.random() < 0.15 else ""
        op = self.rng.choice(("add", "sub", "xor", "max", "queue", "sync"))
        name = self.add(op, end, other[0] + delay)
        return [(name, traffic)] + [(f"{name}.2", traffic)] * (op == "sync")

    def loop(self, end, traffic):
        """A running sum or a window. Its body may count tokens, and may lack the tokens to."""
        place, head = len(self.nodes), self.add("copy", end)
        tail, rate = head, traffic
        for _ in range(self.rng.randrange(4)):
            step = self.rng.choice(
                (self.unary, self.generate, self.generate, self.consume, self.copy)
            )
            (tail, rate), *others = step(tail, rate)
            self.ends += others[:2]
        tail = self.add("copy", tail)
        self.ends.append((tail, rate))
        if (shared := math.gcd(rate, traffic)) < rate:
            tail = self.add("consume", tail, count=rate // shared)
        if shared < traffic:
            tail = self.add("generate", tail, count=traffic // shared)
        op = self.rng.choice(("add", "queue", "sync"))
        self.nodes[place] = Node(head, op, end, tail + self.tokens(self.rng.choice((1, 4, 12))))
        return [(f"{head}.2", traffic)] * (op == "sync")


def random_graph(seed):
    rng = random.Random(seed)
    grower = _Grower(rng)
    for _ in range(rng.choice((1, 1, 2, 3))):
        grower.input(rng.choice((1, 2, 4, 4, 6, 8, 12, 16)))
    kinds = {
        "unary": 2,
        "copy": 3,
        "generate": 3,
        "generates": 1,
        "consume": 1,
        "join": 5,
        "loop": 1,
    }
    for kind in rng.choices(list(kinds), list(kinds.values()), k=rng.randint(3, 8)):
        new = getattr(grower, kind)(*grower.take())
        grower.ends += new
    for end, _ in grower.ends:
        grower.add("output", end)
    return flow.Graph(grower.nodes)


def large_graph(size):
    """Return a tangle of forks, joins and generates, all inside one window."""
    grower = _Grower(random.Random(size))
    grower.nodes += [Node("start", "input", *range(8)), Node("gate", "queue", "start", "end[0 0]")]
    grower.ends.append(("gate", 8))
    while len(grower.nodes) + len(grower.ends) < size:
        end, _ = grower.take()
        kind = grower.rng.randrange(6)
        if kind == 0:
            grower.ends.append(
                (grower.add("consume", grower.add("generate", end, count=3), count=3), 8)
            )
        else:
            new = (grower.copy if kind == 1 else grower.join)(end, 8)
            grower.ends += new
    last, _ = grower.take()
    for end, _ in grower.ends:
        last = grower.add("add", last, end)
    return flow.Graph([*grower.nodes, Node("end", "output", last)])


@dataclass(frozen=True)
class Trial:
    """`ratios` holds each queue's highest peak over its bound, before and after repair."""

    outcome: str
    overflowed: bool
    ratios: dict
    repaired_ratios: dict
    methods: frozenset = frozenset()
    overhead: float = 0.0


def _within_bounds(analysis, runs):
    for run in runs:
        for queue, bound in analysis.bounds.items():
            assert run.peaks[queue] <= bound.tokens, f"{queue} exceeds its bound"
        pairs = zip(run.arc_peaks, analysis.maxflow, strict=True)
        assert all(peak <= most for peak, most in pairs), "an arc exceeds its Maxflow"
    return {
        queue: max(run.peaks[queue] for run in runs) / bound.tokens
        for queue, bound in analysis.bounds.items()
        if bound.tokens
    }


def _attempt(graph, seed, unbounded):
    try:
        return flow.run(graph, seed=seed, unbounded=unbounded), None
    except flow.RingError as error:
        return error.run, error.kind


def trial(graph, seed):
    """Check one graph under several timings. Queues are unbounded, so that no peak is hidden."""
    seeds = range(seed * TIMINGS, (seed + 1) * TIMINGS)
    analysis = flow.analyze(graph)
    runs, faults = zip(*(_attempt(graph, each, unbounded=True) for each in seeds), strict=True)
    ratios = _within_bounds(analysis, runs)
    assert set(faults) == {"deadlock" if analysis.starved else None}, "deadlock is mispredicted"
    overflowed = _attempt(graph, seeds[0], unbounded=False)[1] == "overflow"
    assert not (overflowed and analysis.safe), "a safe graph overflows"
    try:
        repair = flow.repair(graph)
    except flow.RepairError:
        return Trial("deadlocks" if analysis.starved else "refused", overflowed, ratios, {})
    after, faults = zip(*(_attempt(repair.graph, s, unbounded=False) for s in seeds), strict=True)
    assert not any(faults), "the repaired graph fails"
    for run in after:
        assert run.outputs == runs[0].outputs, "the results changed"
        assert run.work - runs[0].work == repair.overhead, "the overhead is mispredicted"
    return Trial(
        "repaired" if repair.changes else "safe",
        overflowed,
        ratios,
        _within_bounds(repair.analysis, after),
        frozenset(change.method for change in repair.changes),
        repair.overhead / graph.work,
    )
