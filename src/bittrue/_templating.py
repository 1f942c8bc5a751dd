"""Generated Verilog, C, Tcl and Python all come from a package's `templates` folder."""

import functools
from importlib import resources
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2


@functools.cache
def _environment(package: str) -> "jinja2.Environment":
    import jinja2  # Late, since a run whose builds are cached needs none.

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


@functools.cache
def package_texts(package: str) -> list[str]:
    """Return a package's source and templates, for the key of what it generates."""
    root = resources.files(package)
    folders = (root, *(each for each in root.iterdir() if each.name in ("templates", "native")))
    files = sorted((file for folder in folders for file in folder.iterdir()), key=str)
    return [f.read_text("utf-8") for f in files if f.name.endswith((".py", ".j2", ".h", ".cpp"))]
