"""A profile in the Trace Event format, which Perfetto opens. A cycle is shown as a microsecond."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from bittrue.testbenches.analysis.profile import Profile
from bittrue.testbenches.run.processes.activity import Track
from bittrue.testbenches.run.processes.find import Bin

_MOST_EVENTS = 50_000


def to_trace(profile: Profile) -> str:
    tracks: list[tuple[str, Track, Mapping[int, str]]] = []
    for account in profile.accounts:
        bins = {int(kind): kind.name.lower() for kind in Bin if kind != Bin.IDLE}
        tracks.append((account.name, account.bin_track, bins))
        if loops := account.process.loops:
            names = (loop.label for loop in loops)
            tracks.append((f"{account.name} loops", account.loop_track, dict(enumerate(names))))
    events = [_named("process_name", 0, name=f"{profile.report.name} (1 us is 1 cycle)")]
    room = _MOST_EVENTS
    # What the short tracks leave of their share goes to the long ones.
    by_length = sorted(enumerate(tracks, 1), key=lambda pair: len(pair[1][1].labels))
    for done, (number, (name, track, labels)) in enumerate(by_length):
        shown = track.coarsened(max(room // (len(tracks) - done), 1))
        room -= len(shown.labels)
        events += _events(number, name, shown, labels, "" if shown is track else "mostly ")
    return json.dumps({"traceEvents": events}, separators=(",", ":")) + "\n"


def _events(
    number: int, name: str, track: Track, labels: Mapping[int, str], prefix: str
) -> Iterator[dict[str, Any]]:
    yield _named("thread_name", number, name=name)
    yield _named("thread_sort_index", number, sort_index=number)
    edges = track.edges.tolist()
    for start, end, label in zip(edges, edges[1:], track.labels.tolist(), strict=False):
        if label in labels:
            span = {"ts": start, "dur": end - start}
            yield {"ph": "X", "pid": 1, "tid": number, "name": prefix + labels[label], **span}


def _named(kind: str, number: int, **arguments: Any) -> dict[str, Any]:
    return {"ph": "M", "pid": 1, "tid": number, "name": kind, "args": arguments}
