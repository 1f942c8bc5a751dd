"""Flow graphs: the random campaign, the examples' overhead, and the time for a large graph."""

import argparse
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from bittrue import flow
from bittrue.vectors.images import photograph

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))
from flow_support import TIMINGS, large_graph, random_graph, trial  # noqa: E402

_MOST_SECONDS = 10


def campaign(graphs: int, first_seed: int) -> bool:
    trials = []
    for seed in range(first_seed, first_seed + graphs):
        try:
            trials.append(trial(random_graph(seed), seed))
        except AssertionError as error:
            print(f"random graph {seed}: {error}")
            return False
    overflowed = sum(each.overflowed for each in trials)
    repaired = [each for each in trials if each.outcome == "repaired"]
    print(
        f"{graphs:,} random graphs, {TIMINGS} timings each: every check held\n"
        f"  {overflowed:,} overflow before repair, under the first timing (target: a third)\n"
        f"  outcomes: {dict(Counter(each.outcome for each in trials))}\n"
        f"  repaired though no overflow was seen: {sum(not t.overflowed for t in repaired):,}\n"
        f"  methods: {dict(Counter(m for each in repaired for m in sorted(each.methods)))}\n"
        f"  median overhead: {statistics.median([t.overhead for t in repaired] or [0]):.1%}"
    )
    groups = {"before": [t.ratios for t in trials], "after": [t.repaired_ratios for t in repaired]}
    for when, group in groups.items():
        for queue in ("DMQ", "GQ", "DQ"):
            if ratios := [each[queue] for each in group if queue in each]:
                median, reached = statistics.median(ratios), ratios.count(1) / len(ratios)
                print(
                    f"  {queue} peak over bound, {when} repair: median {median:.0%}, "
                    f"reached in {reached:.1%}"
                )
    return 3 * overflowed >= graphs


def examples() -> bool:
    agree = True
    for path in sorted((ROOT / "examples" / "flow").glob("*.flow")):
        graph = flow.load(path)
        data = {node.name: photograph() for node in graph.nodes.values() if node.op == "memory"}
        repair = flow.repair(graph)
        before, after = flow.run(graph, data, unbounded=True), flow.run(repair.graph, data)
        agree &= after.outputs == before.outputs and after.work - before.work == repair.overhead
        print(
            f"{path.stem}: {repair.overhead:,} tokens on {graph.work:,}, "
            f"{repair.overhead / graph.work:.1%} (paper: about 5%); "
            f"{after.cycles / before.cycles - 1:.1%} more cycles than with endless queues\n"
            f"  peaks {before.peaks} before, {after.peaks} after"
        )
    return agree


def large() -> bool:
    graph, began = large_graph(1000), time.process_time()
    flow.analyze(graph)
    seconds = time.process_time() - began
    print(f"{len(graph.nodes):,} nodes in one feedback loop: analysed in {seconds:.1f} s of CPU")
    return seconds < _MOST_SECONDS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first graph")
    options = parser.parse_args()
    sys.exit(not all([large(), examples(), campaign(options.graphs, options.seed)]))
