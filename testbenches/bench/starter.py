"""The bench that `bittrue init` writes."""

import keyword
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bittrue._templating import render
from bittrue.errors import InputError
from bittrue.testbenches.bench.guesses import LONGEST, Guess, guesses
from bittrue.testbenches.design.c_types import CType
from bittrue.testbenches.design.elements import Element
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.readers.gather import gather
from bittrue.testbenches.readers.vitis.loops import Loops

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# A scalar often selects a mode, and a draw from its whole range all but never hits one.
_LAST_MODE = 3
# Of a longer array, only this many values are drawn, and then repeated.
_MOST_DRAWN = 4096
# The names that the bench itself uses, which a size's variable must not hide.
_TAKEN = ("draw", "st", "np", "sizes", "tensors", "arrays", "struct", "fixed", "bittrue")


@dataclass(frozen=True)
class _Line:
    name: str
    #: The Python expression that draws it; None for a pure output.
    value: str | None
    remark: str
    is_output: bool


def starter_bench(
    export: Export, path: Path, bench_file: Path, options: Options, draws_outputs: bool = False
) -> str:
    """`draws_outputs` is for calls that no model completes, which must bring every buffer."""
    found = guesses(Ports(export, options), Loops(gather(path).home), draws_outputs)
    names = {guess.name: _python_name(export, guess) for guess in found}
    variables = {
        guess.name: f"{name}_" if name in _TAKEN else name
        for guess in found
        if guess.is_size and (name := names[guess.name])
    }
    # Where a loop's bound is not constant, any integer may be that bound.
    is_bounded = bool(export.estimate and not export.estimate.latency_cycles and not variables)
    lines = [
        _Line(
            names[guess.name],
            variables.get(guess.name)
            or (_value(guess, variables, is_bounded) if guess.is_input else None),
            _as_remark(guess.remark),
            guess.is_output,
        )
        for guess in found
    ]
    stated = {name: getattr(options, name) for name in ("top", "clock", "reset")}
    stated["framing"] = {names[guess.name]: "video" for guess in found if guess.is_video}
    scalars = (scalar for guess in found for scalar in guess.c_type.scalars())
    return render(
        "testbenches.bench/starter.py.j2",
        top=_as_remark(export.top),
        path=repr(os.path.relpath(path.absolute(), bench_file.absolute().parent)),
        inputs=[line for line in lines if line.value],
        outputs=[line for line in lines if line.is_output],
        sizes={variables[guess.name]: _longest(guess) for guess in found if guess.is_size},
        has_fixed_point=any(scalar.format for scalar in scalars),
        options={name: repr(value) for name, value in stated.items() if value},
    )


def _python_name(export: Export, guess: Guess) -> str:
    """A report's name for an argument may be any text, so it is used only if it is a name."""
    names = (guess.name, export.carriers(guess.name)[0].rtl_name)
    if (name := next((name for name in names if _NAME.fullmatch(name)), None)) is None:
        raise InputError(f"the argument {guess.name!r:.80} has no name that Python can spell")
    return f"{name}_" if keyword.iskeyword(name) and guess.is_input else name


def _as_remark(text: str) -> str:
    """Return an export's text as one line that can end neither a comment nor a docstring."""
    return re.sub(r'[^ -~]|["\\]', "?", " ".join(text.split()))


def _longest(size: Guess) -> int:
    assert size.c_type.scalar is not None
    return min(LONGEST, size.c_type.scalar.raw_range[1])


def _value(guess: Guess, variables: Mapping[str, str], is_bounded: bool) -> str:
    shape = [variables.get(str(extent), extent) for extent in guess.shape]
    scalar = guess.c_type.scalar
    if is_bounded and scalar and not scalar.is_real and not shape and scalar.raw_range[1] > LONGEST:
        return f"draw(st.integers(1, {LONGEST}))"
    return _drawn(guess.c_type, shape)


def _drawn(c_type: CType, outer: Sequence[int | str]) -> str:
    shape = [*outer, *c_type.shape]
    if c_type.is_complex:
        part = f"np.asarray({_drawn(c_type.fields[0].type, shape)})"
        return f"{part} + 1j * {part}"
    if c_type.fields:
        fields = (f"{field.name!r}: {_drawn(field.type, shape)}" for field in c_type.fields)
        return f"struct({_as_tuple(shape)}, {{{', '.join(fields)}}})"
    assert c_type.scalar is not None
    if math.prod(extent for extent in shape if isinstance(extent, int)) > _MOST_DRAWN:
        return f"np.resize(draw({_strategy(c_type.scalar, str(_MOST_DRAWN))}), {_as_tuple(shape)})"
    extents = str(shape[0]) if len(shape) == 1 else _as_tuple(shape) if shape else ""
    return f"draw({_strategy(c_type.scalar, extents)})"


def _as_tuple(shape: Sequence[int | str]) -> str:
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"


def _strategy(element: Element, shape: str) -> str:
    if element.layout is not None:
        floats = f"st.floats(-1000, 1000, width={element.bits}, allow_subnormal=False)"
        if not shape:
            return f"{floats}.map(np.{element.layout.name})"
        return f"arrays(np.{element.layout.name}, {shape}, elements={floats})"
    if element.format:
        kind = f'"{element.format}"'
    elif element.bits in (8, 16, 32, 64):
        kind = f"np.{'int' if element.signed else 'uint'}{element.bits}"
    else:
        kind = f'"ap_{"int" if element.signed else "uint"}<{element.bits}>"'
    if not shape and not element.format:
        low, high = element.raw_range
        modes = f"st.integers(0, {_LAST_MODE}) | " if high > _LAST_MODE else ""
        return f"{modes}st.integers({low}, {high})"
    return f"tensors({kind}, {shape})" if shape else f"tensors({kind})"
