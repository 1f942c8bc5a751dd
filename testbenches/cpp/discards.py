"""Counts the drawn calls that the C++ could not take."""

from collections import Counter

from bittrue.testbenches.cpp.faults import CppFaultError

#: A run fails if over this share of its drawn calls were discarded.
MAX_SHARE = 0.9
#: A search is given up once so many calls have shown that.
ENOUGH_CALLS = 200


class Discards:
    def __init__(self) -> None:
        self.legal = 0
        self._counts: Counter[object] = Counter()
        self._examples: dict[object, CppFaultError] = {}

    def add(self, fault: CppFaultError) -> None:
        self._counts[fault.site] += 1
        self._examples.setdefault(fault.site, fault)

    @property
    def count(self) -> int:
        return self._counts.total()

    @property
    def drawn(self) -> int:
        return self.legal + self.count

    @property
    def is_hopeless(self) -> bool:
        return self.drawn >= ENOUGH_CALLS and self.problem is not None

    @property
    def notes(self) -> list[str]:
        return [self._summary] if self.count and not self.problem else []

    @property
    def problem(self) -> str | None:
        if self.count <= MAX_SHARE * self.drawn:
            return None
        return (
            f"too little was tested: {self._summary}.\nIf that is no fault of the C++, give a "
            "bench a strategy that draws legal calls."
        )

    @property
    def _summary(self) -> str:
        ((site, _),) = self._counts.most_common(1)
        return (
            f"{self.count:,} of {self.drawn:,} drawn calls ({self.count / self.drawn:.0%}) were "
            f"discarded. Most often the C++ {self._examples[site].cause}"
        )
