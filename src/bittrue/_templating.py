"""Generated Verilog, C, Tcl and Python all come from a package's `templates` folder."""

import functools

import jinja2


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    # None of the output is HTML. Callers quote users' text for the language that it goes into.
    return jinja2.Environment(
        loader=jinja2.PackageLoader(f"bittrue.{package}"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **values: object) -> str:
    """Fill in a template, named as `package/file`."""
    package, name = template.split("/")
    return _environment(package).get_template(name).render(values)
