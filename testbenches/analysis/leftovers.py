"""Finds the words that a call leaves in FIFOs. If they pile up, no depth is deep enough."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bittrue.testbenches.run.fifos.find import Fifo
from bittrue.testbenches.run.fifos.probes import Depths
from bittrue.testbenches.run.runner import Runner
from bittrue.vectors.case import Case

_REPEATS = (2, 3)


@dataclass(frozen=True)
class Leftovers:
    #: After one call.
    words: Mapping[Fifo, int] = field(default_factory=dict)
    #: Those that hold more after each call.
    growing: tuple[Fifo, ...] = ()

    def describe(self, fifo: Fifo) -> str:
        count = self.words[fifo]
        return f"{count:,} word{' is' if count == 1 else 's are'} left in {fifo.name} after a call"

    @property
    def fault(self) -> str | None:
        lines = [
            f"{self.describe(fifo)}, and more after each further call: "
            f"{fifo.producer or 'its producer'} writes more than {fifo.consumer or 'its consumer'} "
            "reads."
            for fifo in self.growing
        ]
        ending = "Later calls get stale words, and a deeper FIFO would only delay the hang."
        return "\n".join([*lines, ending]) if lines else None


def find_leftovers(runner: Runner, cases: Sequence[Case], depths: Depths) -> Leftovers:
    """Make each case's first call once, twice and three times. `runner` has a probed export."""
    found = Leftovers()
    for case in cases:
        call = replace(case.calls[0], gap_cycles=None, reset_after_cycles=None)
        outcome, usage = runner.run_probed(replace(case, calls=(call,)), depths)
        words = {fifo: used.held for fifo, used in usage.items() if used.held}
        if not words or not outcome.verdicts:
            continue
        held = words
        for count in _REPEATS:
            outcome, usage = runner.run_probed(replace(case, calls=(call,) * count), depths)
            # A call that has hung was still filling the FIFO.
            is_stuck = len(outcome.verdicts) < count
            held = {
                fifo: used.held
                for fifo, used in usage.items()
                if fifo in held and (used.held > held[fifo] or (is_stuck and used.is_full))
            }
            if outcome.failure:
                break
        if held:
            return Leftovers(words, tuple(held))
        found = Leftovers(words)
    return found
