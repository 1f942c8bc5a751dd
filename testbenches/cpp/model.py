"""`bittrue.cpp_model`: C or C++ files as a golden model."""

import functools
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bittrue.errors import InputError
from bittrue.testbenches.cpp.predictor import Predictor, step_limit_for
from bittrue.testbenches.cpp.programs import Programs
from bittrue.testbenches.cpp.routes import plain_route
from bittrue.testbenches.cpp.twins import Twins
from bittrue.testbenches.readers.vitis.moved_files import CODE_SUFFIXES
from bittrue.testbenches.readers.vitis.project import PATH_FLAGS, Project, Source
from bittrue.testbenches.readers.vitis.project_files import words_of

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(eq=False)
class CppModel:
    """What the user states of a project. The rest comes from the project's own files."""

    sources: tuple[Path, ...] = ()
    top: str | None = None
    flags: tuple[str, ...] = ()
    test_bench: tuple[Path, ...] = ()

    def applied_to(self, project: Project) -> Project:
        """A stated file keeps the flags that the project has for it, or for its other sources."""
        listed = {source.path: source.flags for source in (*project.test_bench, *project.sources)}
        usual = project.sources[0].flags if project.sources else ()

        def code(stated: Sequence[Path], own: Sequence[Source]) -> tuple[Source, ...]:
            files = [path for path in stated if path.suffix.lower() in CODE_SUFFIXES]
            chosen = [Source(path, listed.get(path, usual)) for path in files] or own
            return tuple(replace(source, flags=(*source.flags, *self.flags)) for source in chosen)

        data = (path for path in self.test_bench if path.suffix.lower() not in CODE_SUFFIXES)
        return replace(
            project,
            top=self.top or project.top,
            sources=code(self.sources, project.sources),
            test_bench=code(self.test_bench, project.test_bench),
            data=(*project.data, *data),
        )

    def __call__(self, /, **arguments: Any) -> dict[str, Any]:
        """Call the C++ alone, and return what it wrote, by argument name. Static state is kept."""
        twins = self._twins
        # As for any model, `in_` stands for a name that Python keeps for itself.
        given = {
            name if name in self._names else name.removesuffix("_"): value
            for name, value in arguments.items()
        }
        if unknown := given.keys() - self._names:
            own = ", ".join(sorted(self._names))
            raise InputError(f"{self.top} has no argument `{min(unknown)}`; it has {own}")
        routes = [plain_route(slot, slot.name in given) for slot in twins.slots]
        predictor = Predictor(twins, routes, False, self._programs.function.place)
        frame = predictor.frame_of(given)
        try:
            call = predictor.call_of(predictor.predict(frame, step_limit_for(frame)))
        except InputError:
            twins.power_up()
            raise
        return {name: value for name, value in (call.expected or {}).items() if value is not None}

    def reset(self) -> None:
        """Start its static variables anew, as after a power-up."""
        self._twins.power_up()

    @functools.cached_property
    def _programs(self) -> Programs:
        if not self.sources or not self.top:
            raise InputError("with no export, cpp_model needs its sources and top=")
        return Programs(self.applied_to(Project(self.top)))

    @functools.cached_property
    def _twins(self) -> Twins:
        return Twins(self._programs)

    @property
    def _names(self) -> set[str]:
        return {slot.name for slot in self._twins.slots}


def cpp_model(
    sources: Paths = (),
    *,
    top: str | None = None,
    flags: str | Sequence[str] = (),
    test_bench: Paths = (),
) -> CppModel:
    """Return C or C++ as the model of a `Bench`, or as a function to call. See docs/cpp.md.

    In a `Bench`, what is not stated comes from the export's project. `flags` are added to the
    project's. `test_bench` names its code and data files. Paths are relative to the calling file.
    """
    caller = sys._getframe(1).f_globals.get("__file__")  # noqa: SLF001
    return stated_model(Path(caller).parent if caller else Path(), sources, top, flags, test_bench)


def stated_model(
    home: Path, sources: Paths, top: str | None, flags: str | Sequence[str], test_bench: Paths
) -> CppModel:
    if not isinstance(top, str | None):
        raise InputError(f"top must be a function's name, not {top!r}")
    words = words_of(flags) if isinstance(flags, str) else flags
    if not isinstance(words, list | tuple) or not all(isinstance(word, str) for word in words):
        raise InputError(f"flags must be text or a list of texts, not {flags!r}")
    return CppModel(_files(home, sources), top, _absolute(home, words), _files(home, test_bench))


def _files(home: Path, given: Paths) -> tuple[Path, ...]:
    paths = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(each, str | os.PathLike):
            raise InputError(f"a source is given by its path, not by a {type(each).__name__}")
        if not os.path.exists(path := home / os.path.expanduser(each)):  # noqa: PTH110, PTH111
            raise InputError(f"{path}: no such file")
        paths.append(path.resolve())
    return tuple(paths)


def _absolute(home: Path, words: Sequence[str]) -> tuple[str, ...]:
    """The compiler runs in another folder."""
    flags, rest = [], iter(words)
    for word in rest:
        word += next(rest, "") if word in ("-D", "-U", *PATH_FLAGS) else ""
        option = next((each for each in PATH_FLAGS if word.startswith(each)), None)
        flags.append(f"{option}{(home / word.removeprefix(option)).resolve()}" if option else word)
    return tuple(flags)
