"""A pipeline's file: a `.hlpipe`, or a `.py` that defines `pipeline`."""

import contextlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bittrue._reading import read_bytes
from bittrue._user_code import describe_error, run_source
from bittrue.errors import InputError
from bittrue.halide import jit
from bittrue.halide.syntax import Parameter, Pipeline

MAX_BYTES = 64 << 20
# Python's frames, of which a level of an expression takes up to five.
_MOST_FRAMES = 10_000


@dataclass(frozen=True)
class Source:
    name: str
    #: As Halide serialised it.
    content: bytes
    pipeline: Pipeline


@contextlib.contextmanager
def deep_recursion() -> Iterator[None]:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _MOST_FRAMES))
    try:
        yield
    except RecursionError:
        raise InputError("its Funcs and expressions nest over about 2,000 deep") from None
    finally:
        sys.setrecursionlimit(usual)


def load(path: Path) -> Source:
    if path.suffix.lower() not in (".py", ".hlpipe"):
        raise InputError(f"{path}: a pipeline is a .hlpipe, or a .py that defines `pipeline`")
    jit.library()
    content = read_bytes(path, MAX_BYTES, "a pipeline")
    try:
        if path.suffix.lower() == ".py":
            return from_object(path.stem, _defined(path, content))
        return Source(path.stem, content, _read(content))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def from_object(name: str, pipeline: Any) -> Source:
    """`pipeline` is a Pipeline, a Func, or a list of Funcs."""
    hl = jit.library()
    funcs = list(pipeline) if isinstance(pipeline, list | tuple) else [pipeline]
    with jit.halide_errors():
        if funcs and all(isinstance(each, hl.Func) and each.defined() for each in funcs):
            pipeline = hl.Pipeline(funcs)
        if not isinstance(pipeline, hl.Pipeline) or not pipeline.defined():
            raise InputError("`pipeline` must be a defined Func, a list of them, or a Pipeline")
        content, stated = hl.serialize_pipeline(pipeline, get_params=True)
    found = _read(content)
    parameters = {name: _with_bounds(each, stated[name]) for name, each in found.parameters.items()}
    return Source(name, content, replace(found, parameters=parameters))


def _read(content: bytes) -> Pipeline:
    from bittrue.halide import serialized  # It needs the extra, which the caller has checked.

    with deep_recursion():
        return serialized.read(content)


def _defined(path: Path, content: bytes) -> Any:
    names = {"__name__": "bittrue_pipeline", "__file__": str(path.absolute())}
    sys.path.insert(0, folder := str(path.absolute().parent))
    try:
        run_source(content, path.absolute(), names)
    except (Exception, SystemExit) as error:
        raise InputError(describe_error(error)) from None
    finally:
        sys.path.remove(folder)
    if "pipeline" not in names:
        raise InputError("it must define `pipeline`, as its output Func")
    return names["pipeline"]


def _with_bounds(parameter: Parameter, stated: Any) -> Parameter:
    """The serialisation leaves these out."""
    if parameter.dimensions is None:
        low, high, default = _number(stated.min_value()), _number(stated.max_value()), None
        with contextlib.suppress(jit.library().HalideError):  # It has not been given a value.
            default = _number(stated.scalar_expr())
        return replace(parameter, low=low, high=high, default=default)
    extents = {
        n: _number(stated.extent_constraint(n)) or _number(stated.extent_constraint_estimate(n))
        for n in range(parameter.dimensions)
    }
    return replace(parameter, extents={n: extent for n, extent in extents.items() if extent})


def _number(expr: Any) -> int | None:
    """Python sees only an Expr's printout."""
    text = str(expr) if expr.defined() else ""
    found = re.fullmatch(r"(?:<halide\.Expr of type \w+: )?(?:\(u?int\d+\))?(-?\d+)>?", text)
    return int(found[1]) if found else None
