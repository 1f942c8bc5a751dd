"""Generated Verilog, C and Python all come from the files in templates/."""

import functools

import jinja2


@functools.cache
def _environment() -> jinja2.Environment:
    # None of the output is HTML. Callers quote users' text for the language that it goes into.
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
