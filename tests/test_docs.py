"""The manual's snippets run, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import check_install
import pytest
from support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
#: These set up the environment or run the tests. `.ci/run` and `make nightly` do the same.
RUN_ELSEWHERE = (
    "pip install '.[all]'",
    "pip install './bittrue[cpp]'",
    "make sim     # Set up .venv, and run the example and the built-in accelerators",
    "make test    # Run the tests",
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def snippets(page):
    """Return the language and text of each block that runs, or that shows the output of one."""
    found = re.findall(r"^```(\w*)\n(.*?)^```\n(\n(?=```text))?", page.read_text(), re.M | re.S)
    befores = [("", "", ""), *found]
    return [
        (language, text)
        for (language, text, _), (before, _, is_next) in zip(found, befores, strict=False)
        if language in ("sh", "python", "toml", "yaml") or (before == "sh" and is_next)
    ]


def run_line(line):
    """A line that ends in the comment `# Fails` must give the verdict FAIL."""
    if line in RUN_ELSEWHERE:
        return ""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        line, shell=True, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == line.endswith("# Fails"), f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def check_shown(shown, printed):
    printed = " ".join(printed.split())
    for piece in re.split(r"\n|\.\.\.", shown):
        assert " ".join(piece.split()) in printed


@pytest.mark.parametrize("page", [*filter(snippets, PAGES)], ids=lambda page: page.name)
def test_the_snippets_run(page, tmp_path):
    for folder in ("examples", "vectors", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    namespace, printed = {}, ""
    for language, text in snippets(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "toml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        elif language == "text":
            check_shown(text, printed)
        else:
            lines = text.splitlines() if language == "sh" else re.findall("run: (.*)", text)
            printed = "".join(map(run_line, lines))


def test_pip_takes_the_git_install_line(tmp_path):
    """This is the pip that Python brings. `make nightly` installs from that line in full."""
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git clone")
    line = check_install.built("git", None, None, None)
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--no-deps", line]
    subprocess.run(command, check=True)


def transcripts(page):
    return [block for block in blocks(page, "text") if block.startswith("$ bittrue")]


@pytest.mark.parametrize("page", [*filter(transcripts, PAGES)], ids=lambda page: page.name)
def test_the_transcripts_are_what_the_commands_print(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for block in transcripts(page):
        for command, shown in re.findall(r"^\$ bittrue (.*)\n((?:[^$].*\n|\n)*)", block, re.M):
            printed = cli(*shlex.split(command), cwd=tmp_path, status=None)
            check_shown(shown, printed.replace(f"{tmp_path}/", ""))


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text()))
    assert linked == {page.name for page in PAGES[1:]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
