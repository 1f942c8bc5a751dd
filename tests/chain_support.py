"""`devices/chain` as a solution with reports, and a bench for it."""

import shutil

from support import DEVICES

_REPORT = """<profile><PerformanceEstimates>
<SummaryOfOverallLatency><Best-caseLatency>81</Best-caseLatency>
<Worst-caseLatency>81</Worst-caseLatency></SummaryOfOverallLatency>
<SummaryOfLoopLatency><WORDS><TripCount>16</TripCount><Latency>80</Latency>
<IterationLatency>5</IterationLatency>
<WORK><TripCount><range><min>2</min><max>9</max></range></TripCount><Latency>2</Latency>
<PipelineII>1</PipelineII></WORK>
</WORDS></SummaryOfLoopLatency></PerformanceEstimates></profile>
"""
_SCHEDULE = """  Pipeline-0 : II = 1, D = 1, States = { 3 }
ST_2 : Operation 9 [1/1] (0.00ns)   --->   "br i1 %icmp_ln5, label %2, label %1" [src/chain.cpp:5]
ST_3 : Operation 12 [1/1] (0.00ns)   --->   "%icmp_ln7 = icmp eq i4 %j, %trips" [src/chain.cpp:7]
ST_3 : Operation 13 [1/1] (0.00ns)   --->   "br i1 %icmp_ln7, label %4, label %3" [src/chain.cpp:7]
"""
_BENCH = """import numpy as np
import bittrue

words = np.arange(16, dtype=np.uint8)
bench = bittrue.Bench(
    "solution",
    lambda x, slow: {"y": x + 3},
    cases={f"slow-{slow}": {"x": words, "slow": slow} for slow in range(4)},
)
"""


def chain_bench(folder, *edits, has_reports=True):
    """Return the bench's file. Each edit is `(old, new)`."""
    solution = folder / "solution"
    shutil.copytree(DEVICES / "chain", solution / "syn" / "verilog")
    source = solution / "syn" / "verilog" / "chain.v"
    for old, new in edits:
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, new))
    reports = {
        "syn/report/step_csynth.xml": _REPORT,
        ".autopilot/db/step.verbose.sched.rpt": _SCHEDULE,
    }
    for name, text in reports.items() if has_reports else ():
        (solution / name).parent.mkdir(parents=True)
        (solution / name).write_text(text)
    (folder / "bench.py").write_text(_BENCH)
    return folder / "bench.py"
