"""Finds a function's loops in its state machine, and pairs them with those of its report."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bittrue.testbenches.readers.vitis.schedule import Place, ReportedLoop, Schedule

STATE = "ap_CS_fsm"
_PIPELINE_STAGE = re.compile(r"pp(\d+)_st(?:age|g)(\d+)")
_ARM = re.compile(r"^[ \t]*(ap_ST_\w+)\s*:", re.M)


@dataclass(frozen=True)
class Loop:
    """A state is known by its value in `ap_CS_fsm`."""

    name: str
    place: Place | None
    reported: ReportedLoop | None
    #: How many loops of the same function hold it.
    depth: int
    #: With those of the loops inside it.
    states: frozenset[int]
    header: int
    #: The states from which it repeats.
    latches: frozenset[int]
    #: The N of `ap_enable_reg_ppN_iter0`, if it is a pipeline with stages.
    pipeline: int | None
    #: The whole function is this loop, so that each call runs it once.
    is_whole: bool
    #: A pipeline issues one more iteration than it runs, which only fails the exit test.
    issues_exit_test: bool

    @property
    def label(self) -> str:
        return f"{self.name} ({self.place})" if self.place else self.name

    @property
    def is_pipelined(self) -> bool:
        return self.pipeline is not None or len(self.states) == 1


def find_loops(text: str, states: Mapping[str, int], schedule: Schedule) -> tuple[Loop, ...]:
    """`text` is the module's. Outer loops come before those inside them."""
    machine = _Machine(text, states, schedule)
    if not machine.arms:
        return ()
    found = sorted(machine.loops(), key=lambda loop: (min(loop.states), -len(loop.states)))
    return tuple(_paired(machine, found, schedule.loops, ""))


class _Machine:
    def __init__(self, text: str, states: Mapping[str, int], schedule: Schedule) -> None:
        self._text, self._schedule = text, schedule
        self._names = {value: name for name, value in states.items()}
        case = re.search(rf"\bcase \({STATE}\)(.*?)\bendcase\b", text, re.S)
        _, *parts = _ARM.split(case[1]) if case else [""]
        #: The text that chooses each state's successor.
        self.arms = {
            states[name]: arm
            for name, arm in zip(parts[::2], parts[1::2], strict=True)
            if name in states
        }
        self._next = {
            state: {states[n] for n in re.findall(r"= *(ap_ST_\w+)", arm) if n in states} - {state}
            for state, arm in self.arms.items()
        }
        self._first = min(self.arms, default=0)

    def loops(self) -> Iterator[Loop]:
        stages: dict[int, set[int]] = {}
        for state in self.arms:
            if stage := _PIPELINE_STAGE.search(self._names[state]):
                stages.setdefault(int(stage[1]), set()).add(state)
        for number, own in stages.items():
            is_function = self._schedule.has_report and not self._schedule.loops
            if not is_function:
                yield self._loop(min(own), own, {max(own)}, number)
        staged = set[int]().union(*stages.values())
        for state in self.arms.keys() - staged:
            is_only = len(self.arms) == 1 and "ap_loop_init" in self._text
            # A state that only waits names itself last, in the `else`.
            repeats = self._names[state] in re.findall(r"= *(ap_ST_\w+)", self.arms[state])[:-1]
            if self._schedule.operations or state == self._first:
                repeats = bool(self._schedule.repeating_states.intersection(self._numbers(state)))
            if is_only or repeats:
                yield self._loop(state, {state}, {state}, None)
        for header, latches in self._latches().items():
            if latches := latches - staged if header in staged else latches:
                yield self._loop(header, self._body(header, latches), latches, None)

    def _latches(self) -> dict[int, set[int]]:
        """A step back to a state that every path has passed closes a loop, unless it returns."""
        import networkx

        graph = networkx.DiGraph((a, b) for a, targets in self._next.items() for b in targets)
        graph.add_node(self._first)
        dominator = networkx.immediate_dominators(graph, self._first)
        latches: dict[int, set[int]] = {}
        for state in dominator:
            above = state
            while above != self._first:
                if above in self._next.get(state, ()):
                    latches.setdefault(above, set()).add(state)
                above = dominator[above]
        return latches

    def _body(self, header: int, latches: set[int]) -> set[int]:
        body, unseen = {header}, list(latches)
        while unseen:
            if (state := unseen.pop()) not in body:
                body.add(state)
                unseen += [other for other, targets in self._next.items() if state in targets]
        return body

    def _loop(self, header: int, states: set[int], latches: set[int], number: int | None) -> Loop:
        test = rf"ap_condition_(pp{number or 0}_exit|exit_pp{number or 0})_iter"
        has_test = bool(re.search(test, self._text)) or (number is None and len(states) == 1)
        is_whole = self._first in states
        return Loop(
            "",
            None,
            None,
            0,
            frozenset(states),
            header,
            frozenset(latches),
            number,
            is_whole,
            has_test,
        )

    def _numbers(self, state: int) -> Sequence[int]:
        """Return the states of the schedule that run in a state of the Verilog."""
        name = self._names[state]
        if stage := _PIPELINE_STAGE.search(name):
            return self._schedule.pipelines.get(int(stage[1]), ())
        return [int(number) for number in re.findall(r"_st(?:ate)?(\d+)", name)[:1]]

    def place(self, loop: Loop, inner: Sequence[Loop], name: str) -> Place | None:
        """The exit test has the line of the `for`. Signals are named after that line too."""
        own = loop.states.difference(*(each.states for each in inner))
        exits = [state for state in own if self._next[state] - loop.states or loop.is_whole]
        tests = " ".join(self.arms[state] for state in exits)
        if loop.is_whole:
            tests += " ".join(re.findall(r"if (.*)\n\s*ap_condition_exit_pp\w+ = 1'b1", self._text))
        numbers = {number for state in own for number in self._numbers(state)}
        operations = [each for each in self._schedule.operations if each.state in numbers]
        tested = set(re.findall(r"\b(\w+?)_(?:fu|reg)_\d", tests))
        choices = (
            *(each for each in operations if each.condition in tested),
            *(each for each in operations if each.names_a_loop),
            *(each for each in operations if each.condition),
        )
        if choices:
            return choices[0].place
        named = re.search(r"VITIS_LOOP_(\d+)_|\bicmp_ln(\d+)", f"{name} {tests}")
        return Place(None, int(named[1] or named[2])) if named else None


def _paired(
    machine: _Machine, loops: Sequence[Loop], reported: Sequence[ReportedLoop], prefix: str
) -> Iterator[Loop]:
    """Both lists are in the order of the code. They are paired only if their shapes agree."""
    outermost = [a for a in loops if not any(a.states < b.states for b in loops)]
    agree = len(outermost) == len(reported) and all(map(_fits, outermost, reported))
    for index, loop in enumerate(outermost):
        inner = [each for each in loops if each.states < loop.states]
        own, number = reported[index] if agree else None, f"{prefix}{index + 1}"
        name = own.name if own else f"Loop {number}"
        place = machine.place(loop, inner, name)
        yield replace(loop, name=name, place=place, reported=own, depth=prefix.count("."))
        yield from _paired(machine, inner, own.inner if own else (), f"{number}.")


def _fits(loop: Loop, reported: ReportedLoop) -> bool:
    if loop.pipeline is None:
        # A pipeline whose iterations do not overlap has plain states, one for each cycle.
        return not reported.is_pipelined or len(loop.states) in (
            1,
            *(reported.interval_cycles or ()),
        )
    return reported.is_pipelined
